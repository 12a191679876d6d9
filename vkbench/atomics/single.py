"""One atomic configuration, measured on a series of fresh allocations."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from vkbench.analysis.statistics import estimate
from vkbench.atomics.latency import (
    CHAIN_WORDS,
    SCATTERED,
    chain_rounds,
    is_sharp,
    with_rerun_spread,
)
from vkbench.atomics.rounds import (
    MIN_ROUNDS,
    Rig,
    attempts_per_success,
    outdate,
    require_bearable,
    round_of,
    throughput,
)
from vkbench.kernels.atomic import Case, allocation
from vkbench.measure.job import Bench
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import AllocationError, ProofError, UnsupportedError
from vkbench.model.estimate import Estimate
from vkbench.model.notices import Notice
from vkbench.model.samples import Measurement, Round
from vkbench.version import VERSION

MAX_ROUNDS = 11  # the interval narrows little after this
ROUNDS_SECONDS = 0.5  # rounds beyond the least are taken while they fit in this
SAMPLING_MS = 10.0  # in one round


@dataclass(frozen=True)
class AtomicResult:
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
    case.variant.require_on(bench.device)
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
    rounds = tuple(map(round_of, taken))
    operations = case.launch.threads * iterations
    rate, attempts = throughput(rounds, operations), attempts_per_success(rounds)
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
        rounds=rounds,
        warnings=tuple(bench.notices),
    )


def _take_rounds(bench: Bench, case: Case, iterations: int) -> list[Measurement]:
    rig, taken = Rig(bench), list[Measurement]()
    cost_ns = rig.pilot(case, allocation(case.variant, case.buffer_bytes, 0))
    require_bearable(MIN_ROUNDS * iterations * cost_ns / 1e9)
    began = time.monotonic()
    for number in range(MAX_ROUNDS):
        if number >= MIN_ROUNDS and time.monotonic() - began > ROUNDS_SECONDS:
            break
        words = allocation(case.variant, case.buffer_bytes, number)
        try:
            latest = rig.measure(case, words, iterations, SAMPLING_MS)
        except AllocationError:
            if not taken:
                raise
            seen = f"There was memory for only {len(taken)} of the allocations."
            bench.notices.add(Notice("few-allocations", seen))
            break
        if latest.outdates_earlier:
            outdate(taken)
        taken.append(latest)
    return taken


def _latencies(bench: Bench, variant: Variant) -> dict[str, Estimate]:
    found = {}
    for memory in dict.fromkeys(("device", "shared", variant.memory)):
        rounds = chain_rounds(bench, memory)
        times_ns = [[each.ns_per_iteration for each in taken.samples] for taken in rounds]
        latency = estimate(times_ns).scaled(1 / CHAIN_WORDS)
        if is_sharp(latency):
            found[memory] = with_rerun_spread(latency, memory)
        else:
            seen = f"No latency is given for {memory} memory: {SCATTERED}."
            bench.notices.add(Notice(f"{memory}-latency", seen))
    return found
