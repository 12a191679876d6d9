"""One atomic configuration, measured on a series of fresh allocations."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from vkbench.analysis.estimator import MIN_ROUNDS, estimate
from vkbench.atomics.latency import (
    CHAIN_SCHEDULE,
    SCATTERED,
    chain_point,
    is_sharp,
)
from vkbench.atomics.rounds import (
    AtomicPoints,
    attempts_per_success,
    require_bearable,
    require_runnable,
    round_of,
    throughput,
)
from vkbench.kernels.atomic import Case, allocation
from vkbench.measure.job import Bench
from vkbench.measure.rounds import Fault, Point, Schedule, run_rounds
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import AllocationError, ProofError, UnsupportedError
from vkbench.model.estimate import Estimate
from vkbench.model.notices import Notice
from vkbench.model.samples import Measurement, Round
from vkbench.model.table import SampleTable
from vkbench.model.views import Viewed, counted
from vkbench.version import VERSION

SCHEDULE = Schedule(
    most=11, half_width=0, spare_seconds=0.5
)  # the interval narrows little after 11
SAMPLING_MS = 10.0  # in one round


@dataclass(frozen=True, repr=False)
class AtomicResult(Viewed):
    """With errors above 0 there is no throughput and no time."""

    device: DeviceInfo
    variant: Variant
    launch: Launch
    layout: Layout
    iterations: int
    errors: int = 0
    throughput: float | None = None  # operations in a microsecond
    throughput_low: float | None = None
    throughput_high: float | None = None
    time_us: float | None = None  # of all the iterations, however they were split
    attempts_per_success: float | None = None  # of cas-loop
    engine: str | None = None
    timer: str | None = None
    longest_dispatch_ms: float | None = None
    latency_ns: Mapping[str, Estimate] = field(default_factory=dict)  # by memory
    rounds: tuple[Round, ...] = ()
    warnings: tuple[Notice, ...] = ()

    _COLUMNS = ("figure", "value", "unit", "low", "high")

    def _headline(self) -> str:
        rate = self.throughput
        outcome = counted(self.errors, "error") if rate is None else f"{rate:,.1f} ops/us"
        layout = f"contention {self.layout.contention}, padding {self.layout.padding}"
        return f"{self.device.label}: {self.variant}, {layout}: {outcome}"

    def _rows(self) -> Iterator[dict[str, Any]]:
        interval = {"low": self.throughput_low, "high": self.throughput_high}
        yield {"figure": "throughput", "value": self.throughput, "unit": "ops/us", **interval}
        yield {"figure": "time", "value": self.time_us, "unit": "us"}
        yield {"figure": "errors", "value": self.errors}
        if self.attempts_per_success is not None:
            yield {"figure": "attempts_per_success", "value": self.attempts_per_success}
        for memory, latency in self.latency_ns.items():
            yield {"figure": f"{memory}_latency", "unit": "ns", **vars(latency)}

    def to_json(self) -> dict[str, Any]:
        document = asdict(self)
        settings = {
            name: value
            for part in ("variant", "launch", "layout")
            for name, value in document.pop(part).items()
        }
        device = self.device.to_json()
        return {"format": 1, "vkbench": VERSION, **settings, **document, "device": device}


def measure_single(bench: Bench, case: Case, iterations: int, latency: bool) -> AtomicResult:
    require_runnable(bench, case.variant)
    if obstacle := case.obstacle(bench.device, iterations):
        raise UnsupportedError(
            f"contention {case.layout.contention}, padding {case.layout.padding}: {obstacle}"
        )
    if case.contenders < case.layout.contention:
        seen = f"Only {case.contenders:,} threads can share a word, so that is the contention."
        bench.notices.add(Notice("few-threads", seen))
    asked = (bench.device, case.variant, case.launch, case.layout, iterations)
    try:
        taken = _take_rounds(bench, case, iterations)
        latency_ns = _latencies(bench, case.variant) if latency else {}
    except ProofError as error:
        bench.notices.add(Notice("kernel-errors", f"No time is given, because {error}."))
        return AtomicResult(*asked, errors=error.errors, warnings=tuple(bench.notices))
    operations = case.launch.threads * iterations
    rate, attempts = throughput(taken, case.launch.threads), attempts_per_success(taken)
    return AtomicResult(
        *asked,
        throughput=rate.value,
        throughput_low=rate.low,
        throughput_high=rate.high,
        time_us=operations / (attempts or 1) / rate.value,
        attempts_per_success=attempts,
        engine=taken[-1].engine,
        timer=taken[-1].timer,
        longest_dispatch_ms=max(each.longest_dispatch_ns for each in taken) / 1e6,
        latency_ns=latency_ns,
        rounds=tuple(map(round_of, taken)),
        warnings=tuple(bench.notices),
    )


def _take_rounds(bench: Bench, case: Case, iterations: int) -> list[Measurement]:
    table = SampleTable()
    atomics, words = (
        AtomicPoints(bench, table),
        partial(allocation, case.variant, case.buffer_bytes),
    )
    require_bearable(MIN_ROUNDS * iterations * atomics.pilot(case, words(0)) / 1e9)
    point = atomics.point(case, words, iterations, SAMPLING_MS)

    def make_do(_: Point, fault: Fault) -> bool:
        if not (isinstance(fault, AllocationError) and len(table)):
            raise fault
        seen = f"There was memory for only {len(table)} of the allocations."
        bench.notices.add(Notice("few-allocations", seen))
        return False

    run_rounds(bench, [point], table, SCHEDULE, recover=make_do)
    return table.rounds(point.label)


def _latencies(bench: Bench, variant: Variant) -> dict[str, Estimate]:
    table, found = SampleTable(), {}
    chains = {
        each: chain_point(bench.device, each) for each in ("device", "shared", variant.memory)
    }
    run_rounds(bench, list(chains.values()), table, CHAIN_SCHEDULE)
    for memory, point in chains.items():
        latency = estimate(table.rounds(point.label)).scaled(1 / point.label.work)
        if is_sharp(latency):
            found[memory] = latency
        else:
            seen = f"No latency is given for {memory} memory: {SCATTERED}."
            bench.notices.add(Notice(f"{memory}-latency", seen))
    return found
