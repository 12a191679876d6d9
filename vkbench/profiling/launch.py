"""A launch, checked against its shader and turned into what a dispatch takes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vkbench.device.gpu import Gpu
from vkbench.device.steps import Kernel
from vkbench.device.waves import pinned, wave_widths
from vkbench.kernels import arguments
from vkbench.kernels.arguments import Number
from vkbench.kernels.glsl import TargetEnv
from vkbench.kernels.source import ShaderFile, kernel_of, require_fit
from vkbench.kernels.spirv.layout import ADDRESS, Scalar
from vkbench.kernels.spirv.reflection import Interface, reflect, spec_constants
from vkbench.kernels.spirv.slots import MAX_BINDING_NUMBER, MAX_BINDINGS, Slot
from vkbench.model.errors import UnsupportedError, UsageError
from vkbench.profiling.case import Buffer, Image, Launch

# The newest SPIR-V that each Vulkan takes.
_NEWEST_SPIRV = {"vulkan1.1": (1, 3), "vulkan1.2": (1, 5), "vulkan1.3": (1, 6)}


@dataclass(frozen=True)
class BoundLaunch:
    """One dispatch to time."""

    shader: ShaderFile
    kernel: Kernel
    interface: Interface
    grid: tuple[int, int, int]
    push: tuple[int, ...]
    push_values: Mapping[str, Number]  # but for addresses
    bound: tuple[tuple[Slot, Buffer], ...]  # in the kernel's order
    addressed: tuple[tuple[Slot, Buffer], ...]  # a slot's binding is the index of its push word
    subgroup_size: int = 0

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def workgroup_threads(self) -> int:
        return math.prod(self.interface.workgroup_size)

    @property
    def free_binding(self) -> int | None:
        """One in set 0 that a changed copy of the shader may take."""
        taken = {slot.binding for slot in self.interface.slots if not slot.set}
        free = set(range(MAX_BINDING_NUMBER)) - taken
        return min(free) if len(self.bound) < MAX_BINDINGS else None

    def admitted(self, gpu: Gpu) -> "BoundLaunch":
        """Checked against the device's limits, and held to its subgroup size."""
        device, version = gpu.info, self.shader.module.version
        if version > (newest := _NEWEST_SPIRV[target_env_of(gpu)]):
            given, most = (f"{major}.{minor}" for major, minor in (version, newest))
            taker = "Kompute" if gpu.target.engine == "kompute" else "the device"
            raise UnsupportedError(f"the shader is SPIR-V {given}, and {taker} takes up to {most}")
        require_fit(self.interface, device)
        if not (size := self.subgroup_size):
            return self
        if not wave_widths(device) and size != device.subgroup_size:
            raise UnsupportedError(
                f"the device's subgroups hold {device.subgroup_size}, not {size}"
            )
        kernel = pinned(self.kernel, device, size, self.workgroup_threads)
        is_full = kernel.full_subgroups and self.interface.workgroup_size[0] % size == 0
        return replace(self, kernel=replace(kernel, full_subgroups=is_full))


def target_env_of(gpu: Gpu) -> TargetEnv:
    """The newest that the device takes. Kompute asks for Vulkan 1.1, and the runner for 1.3."""
    minor = 1 if gpu.target.engine == "kompute" else int(gpu.info.api_version.split(".")[1])
    return "vulkan1.3" if minor >= 3 else "vulkan1.2" if minor == 2 else "vulkan1.1"


def bind_launch(launch: Launch, shader: ShaderFile) -> BoundLaunch:
    swept, choices = arguments.spec_choices(launch.spec, spec_constants(shader.module, {}))
    if swept:
        raise UsageError(f"a Launch takes one value of {swept}; list the others in SPACE")
    interface = reflect(shader.module, choices[0].words)
    counts = launch.workgroups if launch.threads is None else launch.threads
    per_group = (1, 1, 1) if launch.threads is None else interface.workgroup_size
    sides = zip(arguments.parse_grid(counts, "the grid"), per_group, strict=True)
    x, y, z = (-(-count // size) for count, size in sides)
    given = arguments.in_order(launch.push, interface.push, Buffer)
    addressed = [
        (_address_slot(scalar, interface.push), value)
        for value, scalar in zip(given, interface.push, strict=True)
        if isinstance(value, Buffer)
    ]
    plain = [0 if isinstance(value, Buffer) else value for value in given]
    values = arguments.push_values(plain, interface.push)
    bound = tuple(_bind(launch.bindings, interface.slots))
    kernel = replace(
        kernel_of(shader, interface),
        bindings=tuple(slot.binding for slot, _ in bound),
        sets=tuple(slot.set for slot, _ in bound),
    )
    taken = {slot.binding + half for slot, _ in addressed for half in (0, 1)}
    named = zip(interface.push, values, strict=True)
    return BoundLaunch(
        shader,
        kernel,
        interface,
        (x, y, z),
        arguments.push_words(values, interface),
        {scalar.name: value for scalar, value in named if scalar.offset // 4 not in taken},
        bound,
        tuple(addressed),
        int(launch.subgroup_size or 0),
    )


def _address_slot(scalar: Scalar, scalars: Sequence[Scalar]) -> Slot:
    is_pair = any((each.offset, each.type) == (scalar.offset + 4, "uint32") for each in scalars)
    if scalar.type not in (ADDRESS, "uint64") and not (scalar.type == "uint32" and is_pair):
        raise UsageError(f"the push constant {scalar.name} is {scalar.type}, and not an address")
    word = scalar.offset // 4
    return Slot(word, scalar.name, "address", None, reads=scalar.reads, writes=scalar.writes)


def _bind(bindings: Mapping[Any, Any], slots: Sequence[Slot]) -> Iterator[tuple[Slot, Buffer]]:
    """A slot that the code never uses needs nothing, and a sampler comes with an image."""
    given: dict[Slot, list[Buffer]] = {}
    for key, value in bindings.items():
        if (slot := _find(key, slots)) in given:
            raise UsageError(f"bindings gives {slot} twice")
        given[slot] = list(value) if isinstance(value, list | tuple) else [value]
    sampled = [it for slot in given if slot.kind == "sampled-image" for it in given[slot]]
    for slot in slots:
        if slot.kind == "sampler" and slot not in given and sampled:
            if len({(it.filter, it.wrap) for it in sampled if isinstance(it, Image)}) > 1:
                raise UsageError(f"give {slot} the Image whose filter and wrap it should have")
            given[slot] = sampled[:1] * (slot.count or 1)
        if slot not in given:
            if slot.used:
                raise UsageError(f"bindings lacks {slot}")
            continue
        if not given[slot] or len(given[slot]) != (slot.count or len(given[slot])):
            raise UsageError(f"{slot} takes {slot.count or 'one or more'}, not {len(given[slot])}")
        yield from ((slot, each) for each in given[slot])


def _find(key: Any, slots: Sequence[Slot]) -> Slot:
    for slot in slots:
        if key in (slot.name, (slot.set, slot.binding)) or (not slot.set and key == slot.binding):
            return slot
    if aliased := [slot for slot in slots if key in slot.aliases]:
        return aliased[0]
    known = ", ".join(map(str, slots)) or "none"
    raise UsageError(f"the shader has no binding {key!r}; it has {known}")
