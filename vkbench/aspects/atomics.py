"""How should the words of an atomic counter be laid out, and how long does one atomic take?

The sweep is `vkbench heatmap`'s: a relaxed add, over contention and padding. Expect throughput to
fall as threads share a word or a line, to jump where a warp's adds are merged into one, and to
level off with padding. Every word's final count is checked. What could mislead: where a buffer
lands moves a figure by 20%, so each round has a fresh allocation; and merging is the compiler's
doing, so those cells count far more operations than reach memory.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from vkbench.atomics.findings import MIN_STEP, Change, Extreme, Findings, Settling, read_findings
from vkbench.atomics.latency import (
    CHAIN_SCHEDULE,
    SCATTERED,
    chain_point,
    is_sharp,
)
from vkbench.atomics.rounds import PLACEMENT_FACTOR, cell_of
from vkbench.atomics.sweep import Plan, Sweeper
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.model.atomic_options import Layout, Variant
from vkbench.model.errors import MeasurementError
from vkbench.model.heatmap import LayoutSweep
from vkbench.probe import (
    NO_ROWS,
    Aspect,
    Axis,
    Context,
    Estimate,
    Finding,
    Grid,
    InconclusiveError,
    Job,
    Point,
    Probe,
    Reading,
    Schedule,
    drop_if_unsupported,
    estimated,
    rate_estimate,
    rounds_by,
    select,
    sensitivity,
    time_estimate,
    why_absent,
)

PLOT = "atomics_heatmap"
EXTREME_SCHEDULE = Schedule(7, 15, half_width=0.01)
SAME_RATE = 0.005  # half of what the final rounds resolve
ROUNDS = 4  # two in each pass
QUICK_ROUNDS = 2
SAMPLE_MS = 0.2  # at the densest layout; a dispatch's fixed cost is a few percent of this
_NAMES = {
    "best": ("best_contention", "best_padding", "best_ops_per_us"),
    "worst": ("worst_contention", "worst_padding", "worst_ops_per_us"),
    "contention_break": ("break_contention",),
    "settled_padding": ("settled_padding",),
    "merge": ("merge_contention",),
}


def sweep(probe: Probe) -> None:
    plan = Plan(
        rounds=QUICK_ROUNDS if probe.quick else ROUNDS, spare_seconds=0, sample_ms=SAMPLE_MS
    )
    sweeper = Sweeper(probe.bench, plan, probe.samples)
    sweeper.run(lambda _label, _done: None)
    (swept,) = sweeper.sweeps()
    for reason, cells in swept.blanks.items():
        if cells[0].failed:
            raise MeasurementError(reason)
        probe.note(f"{len(cells)} of the layouts were left out: {reason}.")
    found = read_findings(swept, probe.context.settings["sensitivity"])
    chosen = [("best", each) for each in _contenders(found.best, max)] if found.best else []
    chosen += [("worst", each) for each in _contenders(found.worst, min)] if found.worst else []
    extremes = [
        _extreme_point(probe, name, Case(swept.variant, sweeper.launch, layout))
        for name, layout in chosen
    ]
    probe.run(extremes, EXTREME_SCHEDULE)
    chains = [chain_point(probe.device, each) for each in ("device", "shared")]
    probe.run(chains, CHAIN_SCHEDULE, partial(drop_if_unsupported, probe))


def _contenders(named: Extreme, furthest: Callable[[list[int]], int]) -> list[Layout]:
    """It may owe its rank to its placement, so the widest or the most compact tie is timed too."""
    tied = [padding for contention, padding in named.ties if contention == named.contention]
    return [Layout(named.contention, each) for each in sorted({named.padding, furthest(tied)})]


def _final_rate(name: str, rows: pd.DataFrame) -> tuple[int, Estimate]:
    """The best is the least padding whose rounds rule out that a wider one is faster."""
    rates = [(int(at), rate_estimate(each).scaled(1000)) for at, each in rows.groupby("padding")]
    if name == "worst":
        return min(rates, key=lambda each: each[1].value)
    compact, widest = rates[0], rates[-1]
    return compact if compact[1].low >= (1 - SAME_RATE) * widest[1].low else widest


def _extreme_point(probe: Probe, name: str, case: Case) -> Point:
    """The sweep only chooses it: there it was the luckiest of many, and too short to time well."""

    def job(number: int) -> Job:
        words = allocation(case.variant, case.buffer_bytes, number)
        return replace(atomic_job(case, words, probe.device), min_samples=3, max_seconds=0)

    return Point(job, name, case.launch.threads, None, **vars(case.layout))


def read(table: pd.DataFrame, context: Context) -> Reading:
    adds = select(table, "add")
    if adds.empty:
        raise InconclusiveError(NO_ROWS)
    swept = _as_sweep(adds, context.device.label)
    found = read_findings(swept, context.settings["sensitivity"], steps_are_confirmed=True)
    findings = _layout_findings(found, swept.paddings)
    for name in ("best", "worst"):
        if f"{name}_ops_per_us" in findings and len(rows := select(table, name)):
            padding, rate = _final_rate(name, rows)
            if rows["padding"].nunique() > 1:
                findings[f"{name}_padding"] = replace(findings[f"{name}_padding"], value=padding)
            if name == "worst":  # one process's allocations lie alike, and another's elsewhere
                rate = rate.assuming(PLACEMENT_FACTOR)
            findings[f"{name}_ops_per_us"] = replace(findings[f"{name}_ops_per_us"], **vars(rate))
    unknown = {name: why for key, why in found.unknown.items() for name in _NAMES[key]}
    for memory in ("device", "shared"):
        if (rows := select(table, f"{memory}_latency")).empty:
            unknown[f"{memory}_latency_ns"] = why_absent(table, f"{memory}_latency")
            continue
        if not is_sharp(time := time_estimate(rows)):
            unknown[f"{memory}_latency_ns"] = SCATTERED
            continue
        meaning = f"An atomic add in {memory} memory that waits for the one before it."
        findings[f"{memory}_latency_ns"] = estimated(time, "ns", meaning, better="lower")
    note = f"Measured with {swept.variant}; {swept.launch_label}, {swept.iterations_label}."
    return Reading(findings, unknown, [note], [_grid(swept)])


def _as_sweep(rows: pd.DataFrame, device: str) -> LayoutSweep:
    first, by_layout = rows.iloc[0], rounds_by(rows, "contention", "padding")
    cells = [cell_of(Layout(*map(int, layout)), each, 1) for layout, each in by_layout.items()]
    sizes = (int(first[name]) for name in ("workgroup_size", "workgroups", "iterations"))
    return LayoutSweep(device, Variant(), tuple(cells), next(sizes), next(sizes), next(sizes))


def _layout_findings(found: Findings, paddings: Sequence[int]) -> dict[str, Finding]:
    findings: dict[str, Finding] = {}
    for name, extreme in (("best", found.best), ("worst", found.worst)):
        if extreme:
            findings |= _extreme(name, extreme)
    if fall := found.contention_break:
        meaning = f"At padding {fall.padding}, the contention at which throughput first falls."
        findings["break_contention"] = _contention(fall, meaning)
    if merge := found.merge:
        meaning = "From this contention, adds to one word are merged before they reach memory."
        findings["merge_contention"] = _contention(merge, meaning)
    if level := found.settled_padding:
        findings["settled_padding"] = _settled(level, paddings)
    return findings


def _settled(level: Settling, paddings: Sequence[int]) -> Finding:
    """Its passes keep the rounds that a placement made slow, which the general check drops."""
    meaning = "Wider padding than this changes little."
    basis = "edge" if level.has_passes else None
    found = Finding(level.padding, "words", level.earliest, level.padding, plot=PLOT, basis=basis)
    if not level.unsettled:
        return replace(found, meaning=meaning)
    others = ", ".join(map(str, level.unsettled))
    meaning = (
        f"Padding matters up to this at least; at contention {others} it is not seen to settle."
    )
    first = min(each for each in paddings if each >= level.earliest)
    return replace(found, value=first, high=None, meaning=meaning)


def _contention(change: Change, meaning: str) -> Finding:
    value, low = change.contention, change.earliest
    return Finding(
        value, "threads", low, value, meaning=meaning, plot=PLOT, confidence=change.confidence
    )


def _extreme(name: str, found: Extreme) -> dict[str, Finding]:
    contentions, paddings = zip(*found.ties, strict=True)
    findings = {
        f"{name}_{axis}": Finding(
            value,
            unit,
            min(tied),
            max(tied),
            meaning=f"The {axis} of the {name} layout; the interval spans those that tie with it.",
            plot=PLOT,
            basis="rounds",  # ranked by intervals, which half of the rounds are too few to give
        )
        for axis, value, unit, tied in (
            ("contention", found.contention, "threads", contentions),
            ("padding", found.padding, "words", paddings),
        )
    }
    meaning = f"Relaxed atomic adds in a microsecond, in the {name} layout."
    figures = Estimate(found.throughput, found.low, found.high, "rounds")
    rate = estimated(figures, "ops/us", meaning, better="higher", plot=PLOT)
    findings[f"{name}_ops_per_us"] = rate
    return findings


def _grid(swept: LayoutSweep) -> Grid:
    return Grid(
        PLOT,
        "Atomic adds by contention and padding",
        Axis("Contention", "threads on each word"),
        Axis("Padding", "words apart"),
        Axis("Throughput", "ops/us", log=True),
        swept.contentions,
        swept.paddings,
        [
            [swept.cell(each, row).throughput or math.nan for each in swept.contentions]
            for row in swept.paddings
        ],
    )


ASPECTS = [
    Aspect(
        "Atomics",
        "best and worst layouts of atomic adds, where they merge, and their latency",
        sweep,
        read,
        settings={"sensitivity": sensitivity(MIN_STEP)},
        typical_seconds=2.0,
    )
]
