"""What can be asked of a GPU.

Resources are values: two equal ones are the same object on the device, made when a step first
names it. A new name therefore means a fresh allocation.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from vkbench.device.texels import FORMATS

# Only a "general" buffer has an address, or can be bound as texels.
Memory = Literal["device", "private", "host", "staging", "general"]


@dataclass(frozen=True)
class Kernel:
    shader: str  # NAME or NAME.VARIANT in shaders/
    constants: tuple[int, ...] = ()  # 32-bit words, for constant_id 0, 1, ...
    features: tuple[str, ...] = ()  # as DeviceInfo.features names them
    # The rest is for a shader that is not ours.
    spirv: bytes | None = field(default=None, repr=False)
    constant_ids: tuple[int, ...] | None = None
    bindings: tuple[int, ...] | None = None  # one for each resource; an array's number repeats
    # For any shader; `device.waves.pinned` sets them.
    subgroup_size: int = 0  # required of the compiler; 0 leaves it the choice
    full_subgroups: bool = False
    read_only: tuple[int, ...] = ()  # bindings; Kompute needs no barrier for them
    sets: tuple[int, ...] = ()  # beside `bindings`; those that it leaves out are in set 0


@dataclass(frozen=True)
class Content:
    """Bytes that are sent whenever their buffer is made, so they outlive a worker."""

    digest: str
    read: Callable[[], bytes] = field(compare=False, repr=False)


@dataclass(frozen=True)
class Buffer:
    name: str
    size_bytes: int
    memory: Memory = "device"  # only shaders and uploads can touch a "private" buffer
    flags: int | None = None  # in place of `memory`: exactly these VkMemoryPropertyFlags
    content: Content | None = None
    # Every shader declares it `coherent` or uses atomics, so its writes need no flushing.
    coherent: bool = False


@dataclass(frozen=True)
class Uniform:
    """A buffer, bound as a uniform buffer."""

    buffer: Buffer


@dataclass(frozen=True)
class Image:
    name: str
    width: int
    height: int
    format: str = "rgba32ui"  # one of FORMATS
    filter: Literal["nearest", "linear"] = "nearest"
    depth: int = 1  # or layers
    shape: str = "2d"  # 1d, 2d, 3d, 1d-array or 2d-array
    use: Literal["sampled", "storage", "both"] = "sampled"
    wrap: str = "repeat"  # or mirror, clamp or border

    @property
    def size_bytes(self) -> int:
        return self.width * self.height * self.depth * FORMATS[self.format].texel_bytes


@dataclass(frozen=True)
class View:
    """An image or a buffer, bound as another of the protocol's kinds than its usual one."""

    resource: Buffer | Image
    kind: str
    format: str = ""  # of a buffer's texels


Binding = Buffer | Uniform | Image | View


@dataclass(frozen=True)
class Dispatch:
    kernel: Kernel
    groups: int | tuple[int, int, int]
    bindings: tuple[Binding, ...]
    push: tuple[int, ...] = ()  # 32-bit words
    # About the most that it will take. Neighbours that say so may share a submission.
    expected_ns: float | None = field(default=None, compare=False)
    addresses: tuple[tuple[int, Buffer], ...] = ()  # each takes two push words, from this index
    then: tuple["Dispatch", ...] = ()  # in its submission, each behind a barrier; timed as one
    # The next step is the next part of the same work, and touches none of this part's data.
    continued: bool = field(default=False, compare=False, kw_only=True)

    @property
    def parts(self) -> tuple["Dispatch", ...]:
        return (self, *self.then)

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
class Download:
    image: Image
    target: Buffer


@dataclass(frozen=True)
class Statistics:
    """Asks what the compiler says of this dispatch's pipeline."""

    dispatch: Dispatch


Step = Dispatch | Copy | Write | Fill | Read | Upload | Download | Statistics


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
    if time_ns is None or not isinstance(step, Dispatch) or isinstance(step, Chain) or step.then:
        return step
    return replace(step, expected_ns=time_ns)


def in_parts(parts: Sequence[Dispatch]) -> list[Dispatch]:
    """Dispatches that each write their own part of a buffer."""
    return [*(replace(each, continued=True) for each in parts[:-1]), *parts[-1:]]


def brief(steps: Iterable[Step]) -> list[Step]:
    """Lets dispatches that take next to no time, such as a proof's, share a submission."""
    return [expecting(each, 0.0) for each in steps]


def is_host_timed(step: Step) -> bool:
    return isinstance(step, HostCopy) or (isinstance(step, Chain) and step.between == "submission")


def binding_kind(binding: Binding) -> str:
    if isinstance(binding, View):
        return binding.kind
    return {Buffer: "storage", Uniform: "uniform", Image: "image"}[type(binding)]


def bound(binding: Binding) -> Buffer | Image:
    if isinstance(binding, Uniform):
        return binding.buffer
    return binding.resource if isinstance(binding, View) else binding


def resources(step: Step) -> list[Buffer | Image]:
    match step:
        case Dispatch():
            own = [*map(bound, step.bindings), *(buffer for _, buffer in step.addresses)]
            return own + [each for later in step.then for each in resources(later)]
        case Copy():
            return [step.source, step.target]
        case Upload():
            return [step.image, step.source]
        case Download():
            return [step.image, step.target]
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
        if isinstance(step, Upload | Download):
            return "images"
        if isinstance(step, Copy | Statistics):
            return "timed copies" if isinstance(step, Copy) else "compiler statistics"
        if any(isinstance(each, Buffer) and each.memory == "staging" for each in resources(step)):
            return "staging memory"
        if isinstance(step, Dispatch) and (missing := _dispatch_beyond_kompute(step)):
            return missing
    return None


def _dispatch_beyond_kompute(dispatch: Dispatch) -> str | None:
    kernel = dispatch.kernel
    if kernel.subgroup_size:
        return "a required subgroup size"
    if dispatch.then or dispatch.addresses:
        return "sequences" if dispatch.then else "buffer addresses"
    for feature in kernel.features:
        if not feature.startswith("subgroup"):  # these are core, with nothing to enable
            return feature
    for binding in dispatch.bindings:
        if isinstance(binding, View):
            return "images or texel buffers"
        if not isinstance(binding, Buffer):
            return "sampled images" if isinstance(binding, Image) else "uniform buffers"
    if not dispatch.bindings:
        return "kernels with no buffer"
    if any(kernel.sets):
        return "several descriptor sets"
    for numbers in (kernel.constant_ids, kernel.bindings):
        if numbers is not None and numbers != tuple(range(len(numbers))):
            return "bindings or constants that do not count up from 0"
    return None
