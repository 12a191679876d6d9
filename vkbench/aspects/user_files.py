"""`--load`: runs a user's file of aspects, and gives each of its mistakes a line."""

import hashlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import pandas as pd

from vkbench.aspects.registry import ASPECTS, Catalog, find_aspect
from vkbench.files import read_text
from vkbench.model.errors import (
    DeviceLostError,
    MeasurementError,
    UnsupportedError,
    UsageError,
    VkbenchError,
)
from vkbench.model.findings import ASPECT_NAME
from vkbench.model.notices import log
from vkbench.model.plots import require_drawable
from vkbench.model.table import ClockChangedError
from vkbench.model.units import MIB
from vkbench.probe import Aspect, Context, Finding, InconclusiveError, Probe, Reading, Shader

MAX_FILE_BYTES = MIB
_ENDINGS = (InconclusiveError, ClockChangedError, UnsupportedError, DeviceLostError)

Files = Sequence[Path | str] | Path | str


def load_catalog(files: Files) -> Catalog:
    """The built-in aspects, and after them those of these files."""
    catalog = dict(ASPECTS)
    for file in dict.fromkeys([files] if isinstance(files, Path | str) else files):
        path = Path(file)
        module, digest = _run(path)
        aspects = getattr(module, "ASPECTS", None)
        if not aspects or not isinstance(aspects, list | tuple):
            raise UsageError(f"{path} should end with a list: ASPECTS = [Aspect(...)]")
        for aspect in aspects:
            try:
                needs = _admit(aspect, catalog)
            except UsageError as error:
                raise UsageError(f"{path}: ASPECTS: {error}") from None
            source = {"file": path.name, "sha256": digest}
            catalog[aspect.name] = _guarded(replace(aspect, needs=needs, source=source), path)
    return catalog


def _run(path: Path) -> tuple[ModuleType, str]:
    """The file as a module, and a hash of it and its shaders."""
    text = read_text(path, MAX_FILE_BYTES)
    digest = hashlib.sha256(text.encode())
    module = ModuleType(f"vkbench_probe_{digest.hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(text, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(_located(error, path)) from error
    for value in vars(module).values():
        digest.update(value.spirv if isinstance(value, Shader) else b"")
    return module, digest.hexdigest()


def _admit(aspect: object, catalog: Catalog) -> tuple[str, ...]:
    """Returns what it needs, as the catalog spells it."""
    if not isinstance(aspect, Aspect):
        raise UsageError(f"{aspect!r} is not an Aspect")
    if not isinstance(aspect.name, str) or not ASPECT_NAME.fullmatch(aspect.name):
        raise UsageError(f"a name is up to 60 letters, digits and _, unlike {aspect.name!r}")
    if aspect.name.casefold() in map(str.casefold, catalog):
        raise UsageError(f"there is already an aspect {aspect.name}; choose another name")
    needs = [aspect.needs] if isinstance(aspect.needs, str) else aspect.needs
    return tuple(find_aspect(str(name), catalog).name for name in needs)


def _located(error: BaseException, path: Path) -> str:
    lines = [
        at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)
    ]
    said = str(error) if isinstance(error, VkbenchError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == str(path):
        lines, said = [error.lineno], f"SyntaxError: {error.msg}"
    return f"{path}, line {lines[-1]}: {said}" if lines else f"{path}: {said}"


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except _ENDINGS:
        raise
    except (Exception, SystemExit) as error:
        log.debug("in %s", path, exc_info=True)
        raise MeasurementError(_located(error, path)) from error


def _guarded(aspect: Aspect, path: Path) -> Aspect:
    def sweep(probe: Probe) -> None:
        with _blaming(path):
            aspect.sweep(probe)

    def read(table: pd.DataFrame, context: Context) -> Reading:
        with _blaming(path):
            return _checked(aspect.read(table, context), aspect.name)

    return replace(aspect, sweep=sweep, read=read)


def _checked(reading: object, aspect: str) -> Reading:
    """Its plots take the aspect's name, so that none replaces another aspect's file."""
    if not isinstance(reading, Reading):
        raise UsageError(f"{aspect}'s reader returned {reading!r:.40}, and not a Reading")
    for name, finding in reading.findings.items():
        if not isinstance(finding, Finding):
            raise UsageError(f"{name} is {finding!r:.40}, and not a Finding; see estimated()")
    for plot in reading.plots:
        require_drawable(plot)
    findings = {
        str(name): replace(each, plot=each.plot and f"{aspect}-{each.plot}")
        for name, each in reading.findings.items()
    }
    plots = [replace(plot, name=f"{aspect}-{plot.name}") for plot in reading.plots]
    return replace(reading, findings=findings, plots=plots)
