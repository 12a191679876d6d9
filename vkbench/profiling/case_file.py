"""Runs a case file, and gives each of its mistakes a line."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from vkbench.files import read_text
from vkbench.model.errors import UsageError
from vkbench.model.json_values import key_of
from vkbench.model.notices import log
from vkbench.model.tracebacks import located
from vkbench.model.units import MIB
from vkbench.profiling.case import FOLDER, Case

MAX_FILE_BYTES = MIB
CaseFunction = Callable[..., Case | None]
Params = Mapping[str, Any]


@dataclass(frozen=True)
class CaseSource:
    """A function from parameters to a case, and the values that each may take."""

    name: str
    function: CaseFunction
    space: Any
    path: Path  # where the function is written
    folder: Path  # where its shaders' paths start
    code: str  # changes with what it does, and not with its comments or its SPACE

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @property
    def defaults(self) -> dict[str, Any]:
        return {
            name: it.default for name, it in self.parameters.items() if it.default is not it.empty
        }

    def require_taken(self, names: Params, subject: str) -> None:
        if any(each.kind is each.VAR_KEYWORD for each in self.parameters.values()):
            return
        if unknown := [name for name in names if name not in self.parameters]:
            known = ", ".join(self.parameters) or "none"
            raise UsageError(
                f"{self.path}: {subject} has {unknown[0]}, which is no parameter of case(); "
                f"it takes {known}"
            )

    def own(self, params: Params) -> dict[str, Any]:
        """The objects that --params stands for: `float16` is np.float16, if SPACE holds that."""
        self.require_taken(params, "--params")
        space, chosen = self.space if isinstance(self.space, Mapping) else {}, dict(params)
        for name, given in params.items():
            listed = space[name] if isinstance(space.get(name), list | tuple) else ()
            known = [*listed, self.defaults.get(name, given)] * isinstance(
                given, str | list | tuple
            )
            key = key_of({name: given})
            chosen[name] = next((it for it in known if key_of({name: it}) == key), given)
        return chosen

    def build(self, params: Params) -> Case | None:
        with _running(self.path, self.folder, self.function):
            case = self.function(**params)
            if case is not None and not isinstance(case, Case):
                raise UsageError(
                    f"case() returns a vkbench.Case or None, not {type(case).__name__}"
                )
        return case


def is_case_file(path: object) -> bool:
    return isinstance(path, Path | str) and Path(path).suffix.casefold() == ".py"


def case_source(given: Path | str | CaseFunction) -> CaseSource:
    if callable(given):
        compiled = getattr(given, "__code__", None)
        written = Path(compiled.co_filename if compiled else "case")
        code = compiled.co_code.hex() if compiled else ""
        return CaseSource(getattr(given, "__name__", "case"), given, None, written, Path(), code)
    if not is_case_file(given):
        raise UsageError(
            f"{given} is not a case file; `vkbench inspect SHADER` prints one to start from"
        )
    path = Path(given)
    text = read_text(path, MAX_FILE_BYTES)
    module = ModuleType(f"vkbench_case_{hashlib.sha256(text.encode()).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with _running(path, path.parent):
        exec(compile(text, str(path), "exec"), vars(module))
    if not callable(function := getattr(module, "case", None)):
        raise UsageError(f"{path} should define a function `case`, which returns a vkbench.Case")
    statements = map(ast.unparse, ast.parse(text).body)
    code = "\n".join(each for each in statements if not each.startswith(("SPACE = ", "SPACE: ")))
    return CaseSource(path.name, function, getattr(module, "SPACE", None), path, path.parent, code)


def case_to_profile(given: Any, params: Params) -> tuple[Case, str | None, dict[str, Any]]:
    """With its name, and all of its parameters."""
    if isinstance(given, Case):
        if params:
            raise UsageError("params is for a case file or a function, and this Case is built")
        return given, None, {}
    source = case_source(given)
    chosen = {**source.defaults, **source.own(params)}
    if (case := source.build(chosen)) is None:
        said = ", ".join(f"{name}={value}" for name, value in chosen.items())
        raise UsageError(f"{source.name}: case({said}) returns None; choose other --params")
    return case, source.name if is_case_file(given) else None, chosen


@contextmanager
def _running(path: Path, folder: Path, function: object = None) -> Iterator[None]:
    """It may import its neighbours, and what it prints stays out of a command's JSON."""
    token, neighbours = FOLDER.set(folder.absolute()), str(folder.absolute())
    sys.path.insert(0, neighbours)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        log.debug("in %s", path, exc_info=True)
        raise UsageError(located(error, path, function)) from error
    finally:
        sys.path.remove(neighbours)
        FOLDER.reset(token)
