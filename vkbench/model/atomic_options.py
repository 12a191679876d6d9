"""Which atomic to measure and on how many threads, and the limits on both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError, UsageError

# The shaders number these in the same order.
Op = Literal["add", "min", "max", "and", "or", "xor", "exchange", "cas", "cas-loop"]
WordType = Literal["u32", "u64", "f32"]
Pattern = Literal["contiguous", "cross-warp", "branched", "random"]
AtomicMemory = Literal["device", "shared", "host"]
Order = Literal["relaxed", "acq-rel"]
CHOICES: dict[str, tuple[str, ...]] = {
    "op": get_args(Op),
    "type": get_args(WordType),
    "pattern": get_args(Pattern),
    "memory": get_args(AtomicMemory),
    "order": get_args(Order),
}

POWERS_OF_TWO = tuple(1 << exponent for exponent in range(11))  # the default of both axes
MAX_THREADS = 1 << 26  # 250 times what the largest GPU holds at once
MAX_CONTENTION = 1 << 20  # a float must count this many threads exactly, several times over
MAX_PADDING = 1 << 20
MAX_ITERATIONS = 1_000_000_000  # a thread counts its turns in 32 bits
MAX_SEED = (1 << 32) - 1

# For each float operation: its shader, and the end of the name of the feature that it needs.
_FLOAT_OPS = {
    "add": ("f32-add", "AtomicAdd"),
    "min": ("f32-minmax", "AtomicMinMax"),
    "max": ("f32-minmax", "AtomicMinMax"),
    "exchange": ("f32-exchange", "Atomics"),
}


def require_count(flag: str, value: object, maximum: int, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not minimum <= value <= maximum:
        raise UsageError(
            f"--{flag} takes a whole number from {minimum} to {maximum:,}, not {value!r}"
        )


def either(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


@dataclass(frozen=True)
class Variant:
    """An operation and the way threads use it. The defaults are the plain relaxed add."""

    op: str = "add"
    type: str = "u32"
    pattern: str = "contiguous"
    memory: str = "device"
    order: str = "relaxed"
    use_result: bool = False
    seed: int = 0

    def __str__(self) -> str:
        result = "used" if self.reads_result else "unused"
        return (
            f"{self.op} {self.type}, {self.order}, {self.pattern}, {self.memory_label}, "
            f"result {result}"
        )

    @property
    def memory_label(self) -> str:
        return {
            "device": "device-local memory",
            "host": "host-visible memory",
            "shared": "shared memory",
        }.get(self.memory, "memory unknown, probably host")

    @property
    def reads_result(self) -> bool:
        return self.use_result or self.op == "cas-loop"

    @property
    def word_bytes(self) -> int:
        return 8 if self.type == "u64" else 4

    @property
    def shader(self) -> str:
        kind = _FLOAT_OPS[self.op][0] if self.type == "f32" else self.type
        return f"atomic.{kind}-{'shared' if self.memory == 'shared' else 'buffer'}-{self.order}"

    @property
    def features(self) -> tuple[str, ...]:
        prefix = "shaderShared" if self.memory == "shared" else "shaderBuffer"
        names = ["vulkanMemoryModel"] if self.order == "acq-rel" else []
        if self.type == "u64":
            names += ["shaderInt64", f"{prefix}Int64Atomics"]
        if self.type == "f32":
            names.append(f"{prefix}Float32{_FLOAT_OPS[self.op][1]}")
        return tuple(names)

    def validate(self) -> None:
        """Refuse a value that is no option at all."""
        for flag, allowed in CHOICES.items():
            if (value := getattr(self, flag)) not in allowed:
                raise UsageError(f"--{flag} takes {either(allowed)}, not {value!r}")
        if not isinstance(self.use_result, bool):
            raise UsageError(f"--use-result is true or false, not {self.use_result!r}")
        require_count("seed", self.seed, MAX_SEED, minimum=0)

    def require_in_glsl(self) -> None:
        if self.type == "f32" and self.op not in _FLOAT_OPS:
            raise UnsupportedError(
                f"GLSL has no atomic {self.op} on f32; f32 takes {either(list(_FLOAT_OPS))}"
            )

    def require_on(self, device: DeviceInfo) -> None:
        self.require_in_glsl()
        if missing := [name for name in self.features if name not in device.features]:
            raise UnsupportedError(
                f"{self.order} {self.op} on {self.type} in {self.memory_label} needs "
                f"{' and '.join(missing)}, which {device.label} lacks"
            )


@dataclass(frozen=True, order=True)
class Layout:
    contention: int  # threads on each word
    padding: int  # words from one used word to the next


@dataclass(frozen=True)
class Launch:
    workgroup_size: int
    workgroups: int

    @property
    def threads(self) -> int:
        return self.workgroup_size * self.workgroups


def launch_on(device: DeviceInfo, workgroup_size: int | None, workgroups: int) -> Launch:
    """Workgroups are as large as the device allows, unless a size is given."""
    launch = Launch(workgroup_size or device.max_workgroup_size, workgroups)
    for amount, unit, limit, name in (
        (launch.workgroup_size, "threads", device.max_workgroup_size, "the largest workgroup"),
        (workgroups, "workgroups", device.max_workgroup_count[0], "maxComputeWorkGroupCount"),
        (launch.threads, "threads", MAX_THREADS, "vkbench's limit"),
    ):
        if amount > limit:
            raise UnsupportedError(f"{amount:,} {unit} exceed {name}, {limit:,}")
    return launch
