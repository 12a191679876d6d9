"""Counts a timed trial's work, measures whichever roofs that calls for, and has it assessed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import MeasurementError, UsageError
from vkbench.model.findings import Report
from vkbench.model.progress import Progress
from vkbench.profiling import execution, roofs
from vkbench.profiling.assessment import Assessment, Observed, assess, geometry_of
from vkbench.profiling.counting.recording import Recording, following_spirv, record
from vkbench.profiling.counting.tally import tally
from vkbench.profiling.limits.atomics import replay_atomics
from vkbench.profiling.limits.occupancy import ASPECTS as OCCUPANCY_ASPECTS
from vkbench.profiling.result import KernelCounters
from vkbench.profiling.roofs import Work
from vkbench.profiling.trials import Trial
from vkbench.profiling.verdict import is_near_a_roof
from vkbench.profiling.workspace import Workspace

FIRST_SHARE = 0.7  # of the progress bar, for the roofs that every verdict needs


@dataclass(frozen=True)
class Diagnosis:
    observed: Observed
    assessment: Assessment
    report: Report
    unavailable: Mapping[str, str]


def diagnose(
    bench: DeviceBench,
    trial: Trial,
    workspace: Workspace,
    *,
    given: Work,
    empty_grid_ns: float,
    counters: KernelCounters,
    saved: Report | None,
    count: bool,
    ceilings: bool,
    progress: Progress,
) -> Diagnosis:
    """`given` has an empty precision where the user chose none."""
    progress("counting", 0.0)
    recordings, unavailable = _record_all(bench, trial, workspace) if count else ([], {})
    report, counted_with = saved or Report(bench.device, {}), cache(partial(tally, recordings))
    try:
        with following_spirv():
            if recordings:
                counted_with(geometry_of(report))
    except UsageError as error:
        recordings, unavailable = [], {"counted work": _uncounted(trial.plan.name, error)}
    has_roofs = saved is not None or ceilings
    atomics_ns = _replay(bench, recordings, unavailable) if has_roofs else {}
    launch = trial.launch
    bare = Observed(
        time_ns=trial.time_ns.value,
        empty_grid_ns=empty_grid_ns,
        workgroups=launch.workgroups,
        workgroup_threads=launch.workgroup_threads,
        shared_bytes=launch.interface.shared_bytes,
        statistics=trial.statistics,
        given=given,
        counted=None,
        atomics_ns=atomics_ns,
        counters=counters.while_running,
        external_gbps=counters.external_gbps,
        has_proven_counters=any("NVML" in each for each in counters.whole.sources.values()),
        flagged=trial.flagged,
        is_sequence=len(trial.plan.launches) > 1,
    )

    def observe(report: Report) -> Observed:
        counted = counted_with(geometry_of(report)) if recordings else None
        commonest = counted and not given.flops and counted.commonest_precision
        precision = given.precision or commonest or launch.interface.precision
        return replace(bare, counted=counted, given=replace(given, precision=precision))

    source = (saved.path or "a run in memory") if saved else None
    if saved is None and ceilings:
        report, source = _measure_roofs(bench, observe, report, progress), roofs.MEASURED_NOW
    observed = observe(report)
    assessment = assess(observed, report, source)
    if observed.is_sequence and recordings and not (given.flops or given.bytes):
        assessment = _of_longest(bench, trial, recordings, observed, assessment, report)
    return Diagnosis(observed, assessment, report, unavailable)


def _record_all(
    bench: DeviceBench, trial: Trial, workspace: Workspace
) -> tuple[list[Recording], dict[str, str]]:
    recordings = []
    for index, time_ns in enumerate(trial.launch_times_ns or [trial.time_ns]):
        try:
            recordings.append(record(bench, workspace, index, time_ns.value))
        except (UsageError, MeasurementError) as error:
            name = trial.plan.launches[index].shader.name
            return [], {"counted work": _uncounted(name, error)}
    return recordings, {}


def _uncounted(name: str, error: Exception) -> str:
    return f"{name} cannot be counted: {error}"


def _replay(
    bench: DeviceBench, recordings: Sequence[Recording], unavailable: dict[str, str]
) -> dict[str, float]:
    try:
        return replay_atomics(bench, recordings) if recordings else {}
    except (UsageError, MeasurementError) as error:
        unavailable["the roof of its atomics"] = str(error)
        return {}


def _measure_roofs(
    bench: DeviceBench, observe: Callable[[Report], Observed], report: Report, progress: Progress
) -> Report:
    """First those of the units that it uses. Occupancy matters only if it is near none of them."""

    def measure(names: Iterable[str], start: float, share: float) -> Report:
        return roofs.measure_findings(
            bench, names, report, lambda label, done: progress(label, start + share * done)
        )

    observed = observe(report)
    limits = assess(observed, report).facts.limits or ()
    names = [*roofs.aspects_for(observed.work), *(each.aspect for each in limits if each.aspect)]
    if observed.counted is None or bench.device.is_software:  # a CPU has no banks or occupancy
        return measure(names, 0, 1)
    sampled = {each.memory for each in observed.counted.accesses if each.pattern}
    names += ["BufferCachelineSize"] * ("buffer" in sampled)
    report = measure(names + ["LocalMemBanks"] * ("shared" in sampled), 0, FIRST_SHARE)
    if is_near_a_roof(assess(observe(report), report).facts):
        return report
    return measure(["Gflops", *OCCUPANCY_ASPECTS], FIRST_SHARE, 1 - FIRST_SHARE)


def _of_longest(
    bench: DeviceBench,
    trial: Trial,
    recordings: Sequence[Recording],
    whole: Observed,
    assessment: Assessment,
    report: Report,
) -> Assessment:
    """A sequence that is near no one roof has launches with different limits."""
    if is_near_a_roof(assessment.facts):
        return assessment
    times = [each.value for each in trial.launch_times_ns]
    index, launch = times.index(max(times)), trial.launch
    alone = replace(
        whole,
        time_ns=times[index],
        empty_grid_ns=execution.time_empty(bench, [launch]),
        counted=tally([recordings[index]], geometry_of(report)),
        counters={},
        external_gbps=None,
        is_sequence=False,
        neighbours=whole.counted,
    )
    found = assess(alone, report)
    share = times[index] / sum(times)
    subject = f"launch {index + 1}, {launch.shader.name}, takes {share:.0%} of the time"
    verdict = replace(found.verdict, summary=f"{found.verdict.summary} ({subject})")
    return replace(assessment, facts=found.facts, verdict=verdict)
