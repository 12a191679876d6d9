"""What profiling a shader found."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from vkbench.device.readings import Counters
from vkbench.kernels.arguments import Number
from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate
from vkbench.model.notices import Notice
from vkbench.model.views import Viewed, value_columns
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.limits.limit import Bound, Limit, Occupancy
from vkbench.version import VERSION

FORMAT = 1


@dataclass(frozen=True)
class Verdict:
    bound: Bound
    summary: str
    evidence: tuple[str, ...] = ()
    advice: str = ""
    level: str | None = None  # of memory: "level 2", "DRAM"
    cause: str | None = None  # of low occupancy, of idle lanes, or of slow shared memory
    max_gain: float | None = None  # how many times as fast it could get before the next limit


@dataclass(frozen=True)
class Position:
    """The kernel under the roofs. A figure is None where its count or its roof is not known."""

    precision: str
    source: str | None = None  # the saved run, or "measured now"
    gflops: float | None = None
    gbps: float | None = None
    flops_per_byte: float | None = None
    working_set_bytes: float | None = None
    compute_roof_gflops: float | None = None
    compute_share: float | None = None
    memory_level: str | None = None
    memory_roof_gbps: float | None = None
    memory_share: float | None = None
    share_of_roof: float | None = None  # of the lower of the two, at this intensity


@dataclass(frozen=True)
class KernelCounters:
    """Counters and sensors from a second of back-to-back dispatches."""

    whole: Counters = field(default_factory=Counters)  # the gaps between dispatches included
    dispatches: int = 0
    time_ns: float | None = None  # of one of these dispatches
    duty: float | None = None  # the share of the time in which the shader ran
    while_running: Mapping[str, float] = field(default_factory=dict)  # counters over `duty`
    unused: Mapping[str, str] = field(default_factory=dict)  # by the verdict, with the reason
    external_gbps: float | None = None  # past the GPU's last cache, while the shader ran


@dataclass(frozen=True)
class SweepPoint:
    value: Number
    workgroups: tuple[int, ...]
    time_ns: Estimate | None = None
    samples_ns: tuple[tuple[float, ...], ...] = ()  # by round
    flagged: bool = False
    statistics: Mapping[str, float] = field(default_factory=dict)
    excluded: str | None = None  # why it cannot be the best


@dataclass(frozen=True)
class ConstantSweep:
    constant: str
    best: Number
    tied: tuple[Number, ...]  # values whose intervals overlap the best's
    points: tuple[SweepPoint, ...]


@dataclass(frozen=True)
class BufferUse:
    binding: int | None  # None behind an address
    name: str
    size_bytes: int
    origin: str
    read: bool
    written: bool
    set: int = 0
    kind: str = "storage"
    key: int | str = 0  # in `outputs` and `random_inputs`


@dataclass(frozen=True)
class LaunchTime:
    """One of a sequence, timed behind those that come before it."""

    shader: str
    workgroups: tuple[int, ...]
    workgroup_size: tuple[int, ...]
    time_ns: Estimate
    statistics: Mapping[str, float]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Profile(Viewed):
    """After a sweep, all but `sweep` describes its best value. Of a sequence, the times are of
    the whole, and the grid, constants and statistics are those of its longest launch."""

    shader: str
    shader_sha256: str  # of its SPIR-V
    device: DeviceInfo
    engine: str
    timer: str
    workgroups: tuple[int, ...]
    workgroup_size: tuple[int, ...]
    shared_bytes: int
    buffers: tuple[BufferUse, ...]
    push: Mapping[str, Number]
    spec: Mapping[str, Number]
    time_ns: Estimate  # of one dispatch
    samples_ns: tuple[tuple[float, ...], ...]  # by round
    flagged: bool
    empty_grid_ns: float  # the same grid with no work in it
    roofline: Position
    statistics: Mapping[str, float]  # the driver's
    counters: KernelCounters
    unavailable: Mapping[str, str]
    verdict: Verdict
    sweep: ConstantSweep | None
    warnings: tuple[Notice, ...]
    files: tuple[str, ...] = ()
    launches: tuple[LaunchTime, ...] = ()  # of a sequence
    params: Mapping[str, Any] = field(default_factory=dict)  # of a case file
    defines: tuple[str, ...] = ()
    cold: bool = False
    checked: bool = False  # against a case's `expect`
    counted: Counted | None = None  # if it could not be, `unavailable` says why
    limits: tuple[Limit, ...] = ()  # that the counted work was held against
    occupancy: Occupancy | None = None
    atomics_ns: Mapping[str, float] = field(default_factory=dict)  # a warp's, replayed, by memory
    # By key: what one dispatch left in the buffers it writes, and the random data it read.
    outputs: Mapping[int | str, NDArray[Any]] = field(default_factory=dict, repr=False)
    random_inputs: Mapping[int | str, NDArray[Any]] = field(default_factory=dict, repr=False)

    _COLUMNS = ("group", "figure", "value", "word", "low", "high")

    def _headline(self) -> str:
        time_us = self.time_ns.value / 1000
        return f"{self.shader} on {self.device.label}: {time_us:,.2f} us. {self.verdict.summary}"

    def _remarks(self) -> tuple[object, ...]:
        return (*self.verdict.evidence, *filter(None, [self.verdict.advice]), *self.warnings)

    def _rows(self) -> Iterator[dict[str, Any]]:
        yield {"group": "dispatch", "figure": "time_ns", **vars(self.time_ns)}
        groups: dict[str, Mapping[str, Any]] = {
            "dispatch": {"empty_grid_ns": self.empty_grid_ns, "bound": self.verdict.bound},
            "roofline": vars(self.roofline),
            "counted": self.counted.totals if self.counted else {},
            "statistics": self.statistics,
            "counters": self.counters.while_running,
        }
        for group, figures in groups.items():
            for name, value in figures.items():
                if value is not None:
                    yield {"group": group, "figure": name, **value_columns(value)}
        for number, each in enumerate(self.launches, 1):
            name = f"time_ns of {number}, {each.shader}"
            yield {"group": "sequence", "figure": name, **vars(each.time_ns)}
        for point in self.sweep.points if self.sweep else ():
            timed = vars(point.time_ns) if point.time_ns else {}
            name = f"time_ns at {point.value}"
            yield {"group": "sweep", "figure": name, "word": point.excluded, **timed}

    def to_json(self) -> dict[str, Any]:
        data = asdict(replace(self, outputs={}, random_inputs={}))
        del data["outputs"], data["random_inputs"]
        if data["counted"]:
            del data["counted"]["sources"]
        for group in ("push", "spec"):  # JSON has no word for an infinity
            data[group] = {
                name: value if math.isfinite(value) else str(value)
                for name, value in data[group].items()
            }
        return {"format": FORMAT, "vkbench": VERSION, **data, "device": self.device.to_json()}
