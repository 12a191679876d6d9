"""What counting found. It is the work of the SPIR-V, before a driver optimizes that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vkbench.profiling.counting.accesses import Direction, Memory


@dataclass(frozen=True)
class Geometry:
    """What accesses are held against. No verdict rests on a size that is only assumed."""

    sector_bytes: int = 32
    line_bytes: int = 128
    banks: int = 32
    assumed: tuple[str, ...] = ("sector_bytes", "line_bytes", "banks")


@dataclass(frozen=True)
class Pattern:
    """Means over the sampled executions of an access, each by one warp.

    Segments are sectors of a buffer, and passes through the banks of shared memory. Requests are
    a buffer's lines, and those same passes.
    """

    samples: int
    segments: float
    least_segments: float  # if the same bytes lay side by side
    span_bytes: int  # from the lowest address seen to the highest
    repeated_share: float  # of executions in which each lane has its last address again
    # The rest leave those executions out.
    distinct_bytes: float
    new_segments: float  # that the warp's last access to this variable did not touch
    requests: float
    least_requests: float
    merged_requests: float  # if the compiler joins accesses to the same 16 bytes


@dataclass(frozen=True, kw_only=True)
class Located:
    launch: int = 0  # its place in the case
    file: str | None = None
    line: int | None = None

    @property
    def place(self) -> tuple[int, str | None, int | None]:
        return self.launch, self.file, self.line


@dataclass(frozen=True, kw_only=True)
class AccessCount(Located):
    name: str
    resource: str | None  # the key of the buffer or image, where it has a binding
    resource_bytes: int | None
    memory: Memory
    direction: Direction
    size_bytes: int
    executions: int
    warps: int
    needed_warps: float  # less those that a compiler can hoist or drop
    least_bytes: float  # that one warp moves in memory, where there is no pattern to tell
    is_uniform: bool  # the compiler can see that all lanes have one address
    in_fixed_loop: bool  # its address varies in a loop that the compiler can unroll
    pattern: Pattern | None = None


@dataclass(frozen=True, kw_only=True)
class BranchCount(Located):
    kind: str  # branch, loop, or workgroup where that does not fill its warps
    idle_share: float  # of all the lanes of all instructions


@dataclass(frozen=True, kw_only=True)
class LineCount(Located):
    text: str = ""
    executions: int  # by all invocations, of the part of it that ran most often
    active_lane_share: float
    issue_share: float  # of the instructions that a compiler cannot remove, and their replays
    flops: int = 0
    integer_ops: int = 0
    special_ops: int = 0
    matrix_ops: int = 0
    load_bytes: int = 0
    store_bytes: int = 0
    shared_bytes: int = 0
    atomics: int = 0
    barriers: int = 0


@dataclass(frozen=True)
class Need:
    """Operations that no compiler is known to remove."""

    lanes: float
    slots: float  # with the idle lanes of their warps


@dataclass(frozen=True, kw_only=True)
class Counted:
    flops: Mapping[str, int]
    integer_ops: int
    special_ops: int  # division, roots, exponentials, logarithms and trigonometry
    matrix_ops: int  # of cooperative matrices; a multiply-add counts 2
    other_float_ops: int  # comparisons, minima, rounding and conversions
    subgroup_ops: int
    load_bytes: int  # of storage buffers
    store_bytes: int
    memory: Mapping[str, Mapping[str, int]]  # load_bytes, store_bytes and atomics, by its kind
    atomics: int
    barriers: int  # each invocation's
    active_lane_share: float
    subgroup_size: int
    workgroup_share: float  # under 1, the counts are scaled up from that share of the grid
    geometry: Geometry
    lines: tuple[LineCount, ...]
    branches: tuple[BranchCount, ...]
    accesses: tuple[AccessCount, ...]
    needed: Mapping[str, Need]  # by number type and kind, as in "fp32 fma"
    notes: tuple[str, ...] = ()  # what the counts leave out
    # By launch and file, for the page; not in the JSON.
    sources: Mapping[tuple[int, str], str] = field(default_factory=dict, repr=False)

    @property
    def totals(self) -> dict[str, float]:
        plain = {
            name: value for name, value in vars(self).items() if isinstance(value, int | float)
        }
        return {f"{name}_flops": count for name, count in self.flops.items()} | plain

    @property
    def commonest_precision(self) -> str:
        """As the roofs are named. Integers are mostly addresses, so floats go before them."""
        if self.matrix_ops:
            return "int8_matrix" if "int8 matrix" in self.needed else "fp16_matrix"
        return max(self.flops, key=self.flops.__getitem__) if any(self.flops.values()) else "int32"

    def operations_in(self, precision: str) -> int:
        if precision.endswith("matrix"):
            return self.matrix_ops
        return self.flops.get(precision, self.integer_ops)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Counted":
        def access(given: Mapping[str, Any]) -> AccessCount:
            pattern = given["pattern"] and Pattern(**given["pattern"])
            return AccessCount(**{**given, "pattern": pattern})

        geometry = {**data["geometry"], "assumed": tuple(data["geometry"]["assumed"])}
        nested: dict[str, Any] = {
            "geometry": Geometry(**geometry),
            "notes": tuple(data["notes"]),
            "lines": tuple(LineCount(**each) for each in data["lines"]),
            "branches": tuple(BranchCount(**each) for each in data["branches"]),
            "accesses": tuple(map(access, data["accesses"])),
            "needed": {name: Need(**each) for name, each in data["needed"].items()},
        }
        return cls(**{**data, **nested})
