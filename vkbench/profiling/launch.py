"""A shader with all of its arguments: checked against itself first, then against the device."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkbench.device.gpu import Gpu
from vkbench.device.steps import Buffer, Dispatch, Kernel, Uniform
from vkbench.kernels import arguments
from vkbench.kernels.arguments import Number, Values
from vkbench.kernels.source import ShaderFile, kernel_of
from vkbench.kernels.spirv.reflection import Interface, reflect, spec_constants
from vkbench.model.errors import UnsupportedError, UsageError
from vkbench.profiling.buffers import BufferArgument, Input, bind_buffers, require_room

# The newest SPIR-V that each Vulkan takes; Kompute asks for Vulkan 1.1.
_NEWEST_SPIRV = {1: (1, 3), 2: (1, 5), 3: (1, 6)}


@dataclass(frozen=True)
class Launch:
    """One dispatch to time."""

    kernel: Kernel
    interface: Interface
    grid: tuple[int, int, int]
    push: tuple[int, ...]
    swept: Number | None

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def workgroup_threads(self) -> int:
        return math.prod(self.interface.workgroup_size)

    def dispatch(self, buffers: Sequence[Buffer]) -> Dispatch:
        bindings = tuple(
            Uniform(buffer) if slot.kind == "uniform" else buffer
            for slot, buffer in zip(self.interface.slots, buffers, strict=True)
        )
        return Dispatch(self.kernel, self.grid, bindings, self.push)


@dataclass(frozen=True)
class Plan:
    shader: ShaderFile
    inputs: tuple[Input, ...]
    push: Mapping[str, Number]
    swept: str | None  # the constant's name
    launches: tuple[Launch, ...]


def make_plan(
    shader: ShaderFile,
    *,
    workgroups: int | Sequence[int] | None,
    threads: int | Sequence[int] | None,
    buffers: Sequence[BufferArgument],
    push: Values | Mapping[str, Values],
    spec: Mapping[Any, Values],
) -> Plan:
    if (workgroups is None) == (threads is None):
        raise UsageError("give the grid as either --workgroups or --threads")
    flag, counts = ("--workgroups", workgroups) if threads is None else ("--threads", threads)
    grid = arguments.parse_grid(counts, flag)
    swept, choices = arguments.spec_choices(spec, spec_constants(shader.module, {}))
    interfaces = [reflect(shader.module, choice.words) for choice in choices]
    inputs = bind_buffers(buffers, interfaces[0].slots)
    launches = []
    for choice, interface in zip(choices, interfaces, strict=True):
        require_room(inputs, interface.slots)
        values = arguments.push_values(push, interface.push)
        per_group = (1, 1, 1) if threads is None else interface.workgroup_size
        x, y, z = (-(-count // size) for count, size in zip(grid, per_group, strict=True))
        words = arguments.push_words(values, interface)
        launches.append(
            Launch(kernel_of(shader, interface), interface, (x, y, z), words, choice.swept)
        )
    names = [scalar.name for scalar in interfaces[-1].push]
    return Plan(shader, inputs, dict(zip(names, values, strict=True)), swept, tuple(launches))


def require_version(shader: ShaderFile, gpu: Gpu) -> None:
    on_kompute = gpu.target.engine == "kompute"
    minor = 1 if on_kompute else min(3, max(1, int(gpu.info.api_version.split(".")[1])))
    if shader.module.version > _NEWEST_SPIRV[minor]:
        given, newest = (f"{a}.{b}" for a, b in (shader.module.version, _NEWEST_SPIRV[minor]))
        taker = "Kompute" if on_kompute else "the device"
        raise UnsupportedError(f"the shader is SPIR-V {given}, and {taker} takes up to {newest}")
