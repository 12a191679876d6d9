"""A case with its shaders compiled and its arguments checked: all that is needed to run it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

import numpy as np

from vkbench.kernels.arguments import Number
from vkbench.kernels.glsl import Compilation, TargetEnv, spelt_defines
from vkbench.kernels.source import ShaderFile, load_shader
from vkbench.kernels.spirv.slots import Slot
from vkbench.model.errors import UsageError
from vkbench.profiling.buffers import Input, make_input
from vkbench.profiling.case import Buffer, Case, Launch
from vkbench.profiling.expectation import Expectation, Tolerance, expecting
from vkbench.profiling.launch import BoundLaunch, bind_launch

Request = tuple[Path | str | bytes, Compilation]


@dataclass
class Shaders:
    """Compiles each shader once. These defines and folders come on top of a launch's own."""

    target_env: TargetEnv = "vulkan1.1"
    defines: Mapping[str, object] = field(default_factory=dict)
    includes: Sequence[Path | str] = ()
    _loaded: dict[Request, ShaderFile | UsageError] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.target_env not in (known := get_args(TargetEnv)):
            raise UsageError(f"--target-env takes {', '.join(known)}, not {self.target_env!r}")
        spelt_defines(self.defines)
        if isinstance(self.includes, Path | str):
            self.includes = [self.includes]

    def request(self, launch: Launch) -> Request | None:
        if isinstance(launch.shader, ShaderFile):
            return None
        defines = spelt_defines({**launch.defines, **self.defines})
        includes = tuple(map(Path, (*launch.includes, *self.includes)))
        return launch.shader, Compilation(defines, includes, self.target_env, launch.entry)

    def prepare(self, request: Request) -> ShaderFile | UsageError:
        """Threads may call it, each with another request."""
        if request not in self._loaded:
            try:
                self._loaded[request] = load_shader(*request)
            except UsageError as error:
                self._loaded[request] = error
        return self._loaded[request]

    def of(self, launch: Launch) -> ShaderFile:
        loaded = self.prepare(request) if (request := self.request(launch)) else launch.shader
        if isinstance(loaded, UsageError):
            raise type(loaded)(*loaded.args)
        assert isinstance(loaded, ShaderFile)
        return loaded


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    launches: tuple[BoundLaunch, ...]
    by_given: Mapping[Buffer, Input]
    expectations: tuple[Expectation, ...]
    tolerance: Tolerance
    swept: tuple[str, Number] | None = None  # the constant that tells it from its neighbours

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(self.by_given.values())

    @property
    def results(self) -> list[Input]:
        return [each for each in self.inputs if each.is_result]


@contextmanager
def _at(place: str) -> Iterator[None]:
    """In the terms of the Python that made the mistake, which has no flags."""
    try:
        yield
    except UsageError as error:
        if place:
            said = str(error)
            for name in ("push", "spec", "entry"):
                said = said.replace(f"--{name}", name)
            error.args = (f"{place}: {said}",)
        raise


def plan_case(case: Case, shaders: Shaders, name: str | None = None) -> Plan:
    launches = []
    uses: dict[Buffer, list[tuple[int, Slot]]] = defaultdict(list)
    for number, launch in enumerate(case.launches):
        with _at(launch.place):
            launches.append(bind_launch(launch, shaders.of(launch)))
        for slot, given in (*launches[-1].bound, *launches[-1].addressed):
            uses[given].append((number, slot))
    inputs: dict[Buffer, Input] = {}
    for given, its in uses.items():
        with _at(case.launches[its[0][0]].place):
            inputs[given] = _named(make_input(given, its), given.name, list(inputs.values()))
    tolerance, expectations = Tolerance(case.rtol, case.atol), []
    with _at(case.place):
        for given, array in (case.expect or {}).items():
            if given not in inputs:
                raise UsageError("expect has a Buffer or an Image that no launch is given")
            expectations.append(expecting(inputs[given], np.asarray(array), tolerance))
        written = [each for each in inputs.values() if each.slot.writes]
        if expectations and written and not any(it.input.slot.writes for it in expectations):
            raise UsageError(
                f"expect has only {expectations[0].input.slot}, which no launch writes, so it "
                f"checks nothing; the output is in {written[-1].slot}"
            )
    name = name or " + ".join(dict.fromkeys(each.shader.name for each in launches))
    return Plan(name, tuple(launches), inputs, tuple(expectations), tolerance)


def _named(made: Input, name: str | None, earlier: Sequence[Input]) -> Input:
    """Its key is its name, or its binding's number, with a count where that is taken."""
    slot, keys = made.slot, {str(each.key) for each in earlier}
    key: int | str = f"{slot.set}_{slot.binding}" if slot.set else slot.binding
    if name or slot.kind == "address":
        key = name or "".join(each if each.isalnum() else "_" for each in slot.name)
    stem, count = key, 1
    while str(key) in keys:
        key, count = f"{stem}-{count + 1}", count + 1
    is_plain = count == 1 and not name
    return replace(made, key=key, label=str(slot) if is_plain else f"{slot}, {key}")
