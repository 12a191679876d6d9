"""What can be asked of a GPU.

Resources are values: two equal ones are the same object on the device, made when a step first
names it. A new name therefore means a fresh allocation.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

Memory = Literal["device", "private", "host", "staging"]
TEXEL_BYTES = {"rgba32ui": 16, "rgba32f": 16, "rgba8": 4}


@dataclass(frozen=True)
class Kernel:
    shader: str  # NAME or NAME.VARIANT in shaders/
    constants: tuple[int, ...] = ()  # 32-bit words, for constant_id 0, 1, ...
    features: tuple[str, ...] = ()  # as DeviceInfo.features names them
    # The rest is for a shader that is not ours.
    spirv: bytes | None = field(default=None, repr=False)
    constant_ids: tuple[int, ...] | None = None
    bindings: tuple[int, ...] | None = None
    # For any shader; `device.waves.pinned` sets them.
    subgroup_size: int = 0  # required of the compiler; 0 leaves it the choice
    full_subgroups: bool = False
    read_only: tuple[int, ...] = ()  # bindings; Kompute needs no barrier for them


@dataclass(frozen=True)
class Buffer:
    name: str
    size_bytes: int
    memory: Memory = "device"  # only shaders and uploads can touch a "private" buffer
    flags: int | None = None  # in place of `memory`: exactly these VkMemoryPropertyFlags


@dataclass(frozen=True)
class Uniform:
    """A buffer, bound as a uniform buffer."""

    buffer: Buffer


@dataclass(frozen=True)
class Image:
    name: str
    width: int
    height: int
    format: Literal["rgba32ui", "rgba32f", "rgba8"] = "rgba32ui"
    filter: Literal["nearest", "linear"] = "nearest"

    @property
    def size_bytes(self) -> int:
        return self.width * self.height * TEXEL_BYTES[self.format]


Binding = Buffer | Uniform | Image


@dataclass(frozen=True)
class Dispatch:
    kernel: Kernel
    groups: int | tuple[int, int, int]
    bindings: tuple[Binding, ...]
    push: tuple[int, ...] = ()  # 32-bit words
    # About the most that it will take. Neighbours that say so may share a submission.
    expected_ns: float | None = field(default=None, compare=False)

    @property
    def grid(self) -> tuple[int, int, int]:
        return (self.groups, 1, 1) if isinstance(self.groups, int) else self.groups


@dataclass(frozen=True)
class Copy:
    source: Buffer
    target: Buffer
    size_bytes: int


@dataclass(frozen=True, kw_only=True)
class Chain(Dispatch):
    """The dispatch `length` times over, timed as one. The host times a chain of submissions."""

    length: int
    between: Literal["nothing", "barrier", "submission"]


@dataclass(frozen=True)
class HostCopy(Copy):
    """Between two mappings, by way of the host's own memory. The host times one half."""

    timed: Literal["read", "write"]


@dataclass(frozen=True)
class Write:
    buffer: Buffer
    data: bytes = field(repr=False)
    offset: int = 0


@dataclass(frozen=True)
class Fill:
    buffer: Buffer
    word: int = 0


@dataclass(frozen=True)
class Read:
    buffer: Buffer
    size_bytes: int
    offset: int = 0


@dataclass(frozen=True)
class Upload:
    image: Image
    source: Buffer


@dataclass(frozen=True)
class Statistics:
    """Asks what the compiler says of this dispatch's pipeline."""

    dispatch: Dispatch


Step = Dispatch | Copy | Write | Fill | Read | Upload | Statistics


@dataclass(frozen=True)
class Timing:
    start_ticks: int
    end_ticks: int
    host_ns: int  # in a shared submission, less the time of the other dispatches


@dataclass(frozen=True)
class HostTiming(Timing):
    """Of a step that no timestamps span."""


# A Timing for Dispatch and Copy, bytes for Read, a list for Statistics, otherwise None.
Result = Timing | bytes | list[dict[str, Any]] | None


def expecting(step: Step, time_ns: float | None) -> Step:
    if time_ns is None or not isinstance(step, Dispatch) or isinstance(step, Chain):
        return step
    return Dispatch(step.kernel, step.groups, step.bindings, step.push, time_ns)


def brief(steps: Iterable[Step]) -> list[Step]:
    """Lets dispatches that take next to no time, such as a proof's, share a submission."""
    return [expecting(each, 0.0) for each in steps]


def is_host_timed(step: Step) -> bool:
    return isinstance(step, HostCopy) or (isinstance(step, Chain) and step.between == "submission")


def binding_kind(binding: Binding) -> str:
    return {Buffer: "storage", Uniform: "uniform", Image: "image"}[type(binding)]


def resources(step: Step) -> list[Buffer | Image]:
    match step:
        case Dispatch():
            return [each.buffer if isinstance(each, Uniform) else each for each in step.bindings]
        case Copy():
            return [step.source, step.target]
        case Upload():
            return [step.image, step.source]
        case Statistics():
            return []
        case _:
            return [step.buffer]


def beyond_kompute(steps: Iterable[Step]) -> str | None:
    """The first thing in these steps that Kompute cannot do."""
    for step in steps:
        if isinstance(step, Chain):
            return "chains of dispatches"
        if any(isinstance(each, Buffer) and each.flags is not None for each in resources(step)):
            return "a choice of memory type"
        if isinstance(step, Copy | Upload | Statistics):
            return {Copy: "timed copies", Upload: "images"}.get(type(step), "compiler statistics")
        if any(isinstance(each, Buffer) and each.memory == "staging" for each in resources(step)):
            return "staging memory"
        if isinstance(step, Dispatch) and (missing := _dispatch_beyond_kompute(step)):
            return missing
    return None


def _dispatch_beyond_kompute(dispatch: Dispatch) -> str | None:
    kernel = dispatch.kernel
    if kernel.subgroup_size:
        return "a required subgroup size"
    for feature in kernel.features:
        if not feature.startswith("subgroup"):  # these are core, with nothing to enable
            return feature
    for binding in dispatch.bindings:
        if not isinstance(binding, Buffer):
            return "sampled images" if isinstance(binding, Image) else "uniform buffers"
    if not dispatch.bindings:
        return "kernels with no buffer"
    for numbers in (kernel.constant_ids, kernel.bindings):
        if numbers is not None and numbers != tuple(range(len(numbers))):
            return "bindings or constants that do not count up from 0"
    return None
