"""A peak is the best of a short search over kernel shapes, measured again once it has won.

The fastest of many noisy trials is too fast by luck, so trials only choose; the figure comes from
later rounds.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from typing import Any

import pandas as pd

from vkbench.measure.job import Job
from vkbench.measure.rounds import ONCE, Fault, Point, Schedule
from vkbench.measure.sampler import AIM_NS
from vkbench.model.errors import PremiseError, ProofError, RefusedError, UnsupportedError
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.model.plots import Axis, Grid
from vkbench.model.samples import Measurement
from vkbench.probe.aspect import Context, Probe
from vkbench.probe.table import rate_estimate, remarks, select

Shapes = Mapping[str, tuple[Job | Callable[[int], Job], float]]

FINAL_STRETCH = 4  # a final dispatch over a trial's, to dilute its fixed cost
SAMPLES = 3  # in a round
FINAL_SCHEDULE = Schedule(3, 10, half_width=0.004, whole_half_width=0.0095)
CLOSE_RATIO = 0.98  # a trial cannot rank shapes that are closer than this
CEILING_SLACK = 1.03  # a ceiling is measured too, and the clock moves a little between aspects
TRIAL_SLACK = 1.1  # luck does not put a trial this far above its own shape's final rounds
INTERRUPTED = "A trial ran clearly faster than the final rounds: the device is shared or throttled."
FLAGGED = "The device was throttled or shared meanwhile, so the true figure may be better."


class PeakSearch:
    """The (job, work per iteration) of each shape. `traits` holds more columns for each label."""

    def __init__(
        self,
        series: str,
        shapes: Shapes,
        traits: Mapping[str, Mapping[str, Any]] | None = None,
        **columns: Any,
    ) -> None:
        self.series, self._shapes, self._traits = series, shapes, traits or {}
        self._columns = columns
        self.leaders = list(shapes)  # still in the race, the fastest first
        self.trials: dict[str, Measurement] = {}
        self.fault: Fault | None = None  # why it has no leader

    def point(self, label: str, stage: str) -> Point:
        given, work = self._shapes[label]

        def job(number: int) -> Job:
            made = given(number if stage == "final" else 0) if callable(given) else given
            made = replace(made, min_samples=SAMPLES, max_seconds=0.0)
            return made if stage == "trial" else _finalist(made, self.trials.get(label))

        extra = {**self._columns, **self._traits.get(label, {}), "shape": label, "stage": stage}
        return Point(job, self.series, work, **extra)

    def drop(self, label: str, fault: Fault) -> None:
        """A shape that compiles wrongly or not at all costs only itself; other faults cost all."""
        is_own = isinstance(fault, RefusedError | PremiseError)
        self.leaders = [each for each in self.leaders if is_own and each != label]
        self.fault = None if self.leaders else self.fault or fault


def _race(probe: Probe, searches: Sequence[PeakSearch], stage: str, schedule: Schedule) -> None:
    """Leaves each search its fastest shape, and after it those that are close."""
    entered = {it.point(label, stage): (it, label) for it in searches for label in it.leaders}

    def recover(point: Point, fault: Fault) -> bool:
        if not isinstance(fault, UnsupportedError | ProofError):
            raise fault
        search, label = entered[point]
        search.drop(label, fault)
        dropped.append((search, label, fault))
        return False

    dropped: list[tuple[PeakSearch, str, Fault]] = []
    probe.run(entered, schedule, recover)
    for search, label, fault in dropped:
        if search.leaders:
            probe.note(f"One shape of {search.series} was left out ({label}): {fault}.")
    for search in searches:
        ran = {
            label: point
            for point, (its_search, label) in entered.items()
            if its_search is search and label in search.leaders
        }
        search.trials |= {label: probe.rounds(each)[-1] for label, each in ran.items()}
        times = {label: probe.time_ns(each) for label, each in ran.items()}
        ranked = sorted(times, key=times.__getitem__)
        search.leaders = [it for it in ranked if CLOSE_RATIO * times[it] <= times[ranked[0]]]


def _choose(
    probe: Probe, searches: Sequence[PeakSearch], trial_rounds: int, contenders: int
) -> None:
    trials = Schedule(trial_rounds, first_in_order=True)
    for stage, schedule, kept in (("trial", trials, contenders), ("run-off", ONCE, 1)):
        _race(probe, [each for each in searches if len(each.leaders) > 1], stage, schedule)
        for search in searches:
            del search.leaders[kept:]


def search_peaks(
    probe: Probe, searches: Sequence[PeakSearch], *, trial_rounds: int = 1, contenders: int = 2
) -> None:
    """Side by side, which saves round trips. One that cannot run or prove keeps its `fault`."""
    _choose(probe, searches, trial_rounds, contenders)
    _race(probe, searches, "final", FINAL_SCHEDULE)


def search_optional_peaks(probe: Probe, searches: Sequence[PeakSearch], **options: int) -> None:
    """`search_peaks`, where one that the device cannot run is noted as `optional` does."""
    search_peaks(probe, searches, **options)
    _note_faults(probe, searches)


def choose_optional_peaks(
    probe: Probe, searches: Sequence[PeakSearch], contenders: int = 2
) -> list[Point]:
    """The winners of those that the device can run, as points for the final rounds."""
    _choose(probe, searches, 1, contenders)
    _note_faults(probe, searches)
    return [each.point(each.leaders[0], "final") for each in searches if not each.fault]


def _note_faults(probe: Probe, searches: Sequence[PeakSearch]) -> None:
    for search in searches:
        if search.fault:
            with optional(probe, search.series):
                raise search.fault


def choose_peak(
    probe: Probe,
    series: str,
    shapes: Shapes,
    *,
    traits: Mapping[str, Mapping[str, Any]] | None = None,
    trial_rounds: int = 1,
    contenders: int = 2,
    **columns: Any,
) -> Point:
    """Try each (job, work per iteration), and return the winner as a point for the final rounds.

    A trial takes the job's own `target_ms`. Up to `contenders` shapes that it cannot rank go to a
    run-off at full length. `traits` holds more columns for each label.
    """
    search = PeakSearch(series, shapes, traits, **columns)
    _choose(probe, [search], trial_rounds, contenders)
    if search.fault:
        raise search.fault
    return search.point(search.leaders[0], "final")


def search_peak(probe: Probe, series: str, shapes: Shapes, **options: Any) -> str:
    """`choose_peak`, and then the final rounds. Returns the winner's label."""
    winner = choose_peak(probe, series, shapes, **options)
    probe.run([winner], FINAL_SCHEDULE)
    return str(winner.label.params["shape"])


def _finalist(job: Job, trial: Measurement | None) -> Job:
    """Longer than a trial. A job that left its iterations open takes them from its trial."""
    job = replace(job, target_ms=FINAL_STRETCH * job.target_ms, wants_best_clock=True)
    if not job.looped or trial is None or trial.flagged:
        return job
    if job.iterations:
        return replace(job, known_ns_per_iteration=trial.ns_per_iteration)
    target_ns = AIM_NS if trial.timer == "host" else job.target_ms * 1e6
    fitting = round(target_ns / trial.ns_per_iteration)
    # On a slow device one iteration already passes the target, and is mostly fixed cost.
    least = min(FINAL_STRETCH, int(AIM_NS / trial.ns_per_iteration))
    iterations = max(1, min(job.max_iterations, max(least, fitting)))
    return replace(job, iterations=iterations, known_ns_per_iteration=trial.ns_per_iteration)


def shape_rates(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Units of work in a nanosecond for each shape, in the order in which they were tried."""
    if rows.empty:
        return {}
    return {str(shape): rate_estimate(part) for shape, part in rows.groupby("shape", sort=False)}


def read_peak(
    table: pd.DataFrame, series: str, unit: str, meaning: str, **equal: Any
) -> Finding | None:
    """The winner's rate in its final rounds. An imported table has only trials to offer."""
    rows = select(table, series, stage="final", **equal)
    if rows.empty:
        rows = select(table, series, stage="trial", **equal)
    rates = shape_rates(rows)
    if not rates:
        return None
    shape = max(rates, key=lambda label: rates[label].value)
    best, warning = rates[shape], flagged_warning(rows[rows["shape"] == shape])
    if best.basis == "scatter":
        # The best of noisy rows is lucky, so all that may be as fast stand for the peak together.
        tied = median(each.value for each in rates.values() if each.high >= best.low)
        best = replace(best, value=max(tied, best.low))
    trials = select(table, series, stage="trial", shape=shape, **equal)
    fastest = max(
        (rate_estimate(each).value for _, each in trials.groupby("measurement")), default=0
    )
    if fastest > TRIAL_SLACK * best.high:
        warning = warning or INTERRUPTED
    return Finding(
        best.value,
        unit,
        best.low,
        # Another program also takes power and cache, by an amount that nothing here measures.
        None if warning else best.high,
        meaning=meaning,
        better="higher",
        shape=shape,
        warning=warning,
        basis=best.basis,
    )


def flagged_warning(rows: pd.DataFrame) -> str | None:
    """An estimate leaves flagged rows out, unless there are no others."""
    return FLAGGED if (rows["flagged"] > 0).all() else None


def shape_grid(table: pd.DataFrame, name: str, title: str, x: Axis, y: Axis, value: Axis) -> Grid:
    """The rate of each shape (across) in each series (down)."""
    timed = table[table["shape"].notna()]
    series, shapes = list(timed["series"].unique()), list(timed["shape"].unique())
    rates = [shape_rates(select(timed, each)) for each in series]
    cells = [[row[each].value if each in row else math.nan for each in shapes] for row in rates]
    return Grid(name, title, x, y, value, shapes, series, cells)


def at_most(finding: Finding, ceiling: float | None, what: str) -> Finding:
    """Warn of a peak clearly above a ceiling in its own unit; `what` is like "L2 delivers"."""
    if ceiling is None or finding.low is None or finding.low <= CEILING_SLACK * ceiling:
        return finding
    warning = f"Impossible: more than the {ceiling:,.0f} {finding.unit} that {what}."
    return replace(finding, warning=" ".join(filter(None, (warning, finding.warning))))


def upper_bound(context: Context, aspect: str, name: str) -> float | None:
    """The most that an earlier finding may be, if it can be trusted."""
    found = context.finding(aspect, name)
    return None if found is None or found.warning else found.high


def lane_ceiling_gops(context: Context) -> float | None:
    """One operation a cycle on every fp32 lane, at the clock that the shader clock showed."""
    lanes = upper_bound(context, "AluCount", "fp32_lanes_per_core")
    cores = upper_bound(context, "CoreCount", "cores")
    clock_mhz = upper_bound(context, "AluCount", "shader_clock_mhz")
    return lanes * cores * clock_mhz / 1000 if lanes and cores and clock_mhz else None


@contextmanager
def optional(probe: Probe, series: str) -> Iterator[None]:
    """Let the sweep go on when the device, or a forced engine, cannot run this series."""
    try:
        yield
    except UnsupportedError as error:
        probe.note(f"unsupported: {error}", f"no {series}")


def drop_if_unsupported(probe: Probe, point: Point, fault: Fault) -> bool:
    """`optional`, as the `recover` of points that run together."""
    with optional(probe, point.label.series):
        raise fault
    return False


def why_absent(table: pd.DataFrame, series: str) -> str:
    """What `optional` kept, for `Reading.unknown`."""
    return next(iter(remarks(table, f"no {series}")), "the table has no rows for it")
