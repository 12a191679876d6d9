"""`--load`: runs a user's file of aspects, and gives each of its mistakes a line."""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import pandas as pd

from vkbench.aspects.registry import ASPECTS, YIELDING, Catalog, find_aspect
from vkbench.aspects.user_values import checked_aspect, checked_reading
from vkbench.files import read_text
from vkbench.model.errors import (
    DeviceLostError,
    MeasurementError,
    UnsupportedError,
    UsageError,
)
from vkbench.model.notices import log
from vkbench.model.table import ClockChangedError
from vkbench.model.tracebacks import located, place
from vkbench.model.units import MIB
from vkbench.probe import NO_ROWS, Aspect, Context, InconclusiveError, Probe, Reading
from vkbench.probe.shader import recording_shaders

MAX_FILE_BYTES = MIB
_SWEEP_ENDINGS = (ClockChangedError, UnsupportedError, DeviceLostError)

Files = Sequence[Path | str] | Path | str


def load_catalog(files: Files) -> Catalog:
    """The built-in aspects, and after them those of these files."""
    catalog = dict(ASPECTS)
    paths = map(Path, [files] if isinstance(files, Path | str) else files)
    for path in {each.absolute(): each for each in paths}.values():
        if path.suffix.casefold() in (".comp", ".glsl", ".spv"):
            raise UsageError(f"--load takes the Python file of a probe, and {path} is a shader")
        text = read_text(path, MAX_FILE_BYTES)
        module, digest = _run(text, path)
        aspects = getattr(module, "ASPECTS", None)
        if not aspects or not isinstance(aspects, list | tuple):
            raise UsageError(f"{path} should end with a list: ASPECTS = [Aspect(...)]")
        for given in aspects:
            try:
                aspect = _admit(checked_aspect(given), catalog)
            except UsageError as error:
                raise UsageError(f"{place(path, _line_of_list(text))}: {error}") from None
            source = {"file": path.name, "sha256": digest}
            catalog[aspect.name] = _guarded(replace(aspect, source=source), path)
    return catalog


def _run(text: str, path: Path) -> tuple[ModuleType, str]:
    """The file as a module, and a hash of it and of the shaders that it made."""
    digest = hashlib.sha256(text.encode())
    module = ModuleType(f"vkbench_probe_{digest.hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        with recording_shaders() as shaders:
            exec(compile(text, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(_located(error, path)) from error
    for shader in shaders:
        digest.update(shader.spirv)
    return module, digest.hexdigest()


def _admit(aspect: Aspect, catalog: dict[str, Aspect]) -> Aspect:
    """With what it needs as the catalog spells it. Makes room for it, where a name yields."""
    for other in [
        each for each in catalog.values() if each.name.casefold() == aspect.name.casefold()
    ]:
        if other.name in YIELDING and not other.source:
            del catalog[other.name]
        else:
            owner = other.source["file"] if other.source else "vkbench"
            raise UsageError(f"{owner} already has an aspect {other.name}; choose another name")
    return replace(aspect, needs=tuple(find_aspect(name, catalog).name for name in aspect.needs))


def _line_of_list(text: str) -> int | None:
    names = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))
    return min((node.lineno for node in names if node.id == "ASPECTS"), default=None)


def _located(error: BaseException, path: Path, function: object = None) -> str:
    return located(error, path, function, InconclusiveError)


@contextmanager
def _blaming(path: Path, function: object, *endings: type[Exception]) -> Iterator[None]:
    try:
        yield
    except endings:
        raise
    except InconclusiveError as error:
        if str(error) != NO_ROWS:
            raise
        # Most often a series or a column is misspelt.
        raise InconclusiveError(_located(error, path, function)) from error
    except (Exception, SystemExit) as error:
        log.debug("in %s", path, exc_info=True)
        raise MeasurementError(_located(error, path, function)) from error


def _guarded(aspect: Aspect, path: Path) -> Aspect:
    def sweep(probe: Probe) -> None:
        with _blaming(path, aspect.sweep, *_SWEEP_ENDINGS):
            run: Callable[[Probe], object] = aspect.sweep
            if run(probe) is not None and not len(probe.samples):
                raise UsageError("a sweep returns nothing; give its points to probe.run()")

    def read(table: pd.DataFrame, context: Context) -> Reading:
        with _blaming(path, aspect.read):
            # A copy, since the same table is read again to confirm the findings.
            return checked_reading(aspect.read(table.copy(), context), aspect.name)

    return replace(aspect, sweep=sweep, read=read)
