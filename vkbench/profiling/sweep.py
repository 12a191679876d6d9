"""Picks the best value of a swept constant, among those that do the same work."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from vkbench.kernels.arguments import Number, constant_value
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.reflection import spec_constants
from vkbench.measure.bench import DeviceBench
from vkbench.model.notices import Notice
from vkbench.profiling.checking import find_mismatch, matching, read_results
from vkbench.profiling.equivalence import is_regrouped, is_reordered
from vkbench.profiling.execution import blaming, run_once, run_steps
from vkbench.profiling.result import ConstantSweep, SweepPoint
from vkbench.profiling.trials import Trial, alive
from vkbench.profiling.workspace import Workspace

SAME_WORK_SHARE = 0.99  # a word may keep its value by chance


def choose(
    bench: DeviceBench, trials: Sequence[Trial], *, check: bool
) -> tuple[Trial, ConstantSweep | None]:
    living, notices = alive(trials), bench.notices
    fullest = max(living, key=lambda trial: trial.footprint.changed_words)
    if not fullest.footprint.changed_words and not fullest.plan.expectations:
        seen = "One dispatch changed no buffer, so the time may be of nothing."
        advice = "Check the push constants and the grid; a compiler drops work that is not stored."
        notices.add(Notice("no-output", seen, advice=advice))
    if fullest.plan.swept is None:
        return fullest, None
    constant = fullest.plan.swept[0]
    excluded = {trial: why for trial in living if (why := _shortfall(trial, fullest))}
    if excluded:
        seen = f"Some values of {constant} write less than others, and cannot be the best."
        advice = "If it sizes the workgroup, give --threads in place of --workgroups."
        notices.add(Notice("sweep-work-differs", seen, advice=advice))
    rivals = [trial for trial in living if trial not in excluded]
    if check and (dissent := _dissent(bench, rivals)):
        excluded |= dissent
        seen = f"Some values of {constant} give other outputs, and cannot be the best."
        advice = "If they are meant to, give --no-check; a case file can state a tolerance."
        notices.add(Notice("sweep-outputs-differ", seen, advice=advice))
    elif not check and len({trial.footprint.digest for trial in rivals}) > 1:
        seen = f"The outputs are not the same, bit for bit, for all values of {constant}."
        notices.add(Notice("sweep-outputs-differ", seen, "That is rounding, or different work."))
    rivals = [trial for trial in living if trial not in excluded]
    best = min(rivals, key=lambda trial: trial.time_ns.value)
    tied = [each for each in rivals if each is not best and each.time_ns.low <= best.time_ns.high]
    points = tuple(_point(trial, excluded.get(trial)) for trial in trials)
    return best, ConstantSweep(constant, _value(best), tuple(map(_value, tied)), points)


def _shortfall(trial: Trial, fullest: Trial) -> str | None:
    mine, most = trial.footprint.changed_words, fullest.footprint.changed_words
    # Another grid may rightly write less, as with one partial sum for each workgroup.
    if mine < SAME_WORK_SHARE * most and trial.launch.grid == fullest.launch.grid:
        return f"it changes {mine:,} words, and another value {most:,}"
    return None


def _dissent(bench: DeviceBench, rivals: Sequence[Trial]) -> dict[Trial, str]:
    """Those whose output is not that of the shader's default value. Where that is not among them,
    the output that most values give is taken for right, and of equals the first."""
    fewest: dict[Trial, str] | None = None
    untried = [each for each in rivals if _is_default(each)] or list(rivals)
    while untried:
        dissent = _differing(bench, untried[0], rivals)
        fewest = dissent if fewest is None or len(dissent) < len(fewest) else fewest
        untried = [each for each in untried if each in dissent]
    return fewest or {}


def _differing(bench: DeviceBench, model: Trial, rivals: Sequence[Trial]) -> dict[Trial, str]:
    others = [each for each in rivals if each.footprint.digest != model.footprint.digest]
    if not others:
        return {}
    with blaming(model.subject):
        run_once(bench, workspace := Workspace(model.plan))
        reference = read_results(bench, workspace)
    found = {}
    for each in others:
        with blaming(each.subject):
            run_once(bench, workspace := Workspace(each.plan))
            wrong = find_mismatch(bench, workspace, matching(each.plan, reference) or ())
            if wrong and not _is_equivalent(bench, workspace, model, reference):
                found[each] = f"its output is not that of {_value(model)}: {wrong}"
    return found


def _is_equivalent(
    bench: DeviceBench, workspace: Workspace, model: Trial, reference: Sequence[NDArray[Any]]
) -> bool:
    """After a run: whether its output is the model's, in another order or other partial results."""
    (launch,), tolerance = workspace.plan.launches, workspace.plan.tolerance
    may_reorder = bool(launch.shader.module.find(Op.ATOMIC_I_ADD))
    threads = model.launch.workgroups * model.launch.workgroup_threads
    may_regroup = launch.grid != model.launch.grid and model.footprint.changed_words <= threads / 2
    if not (may_reorder or may_regroup):
        return False
    results = read_results(bench, workspace)
    run_steps(bench, workspace, workspace.reset())
    return all(
        not tolerance.exceeded(found.ravel(), wanted.ravel()).any()
        or (may_reorder and is_reordered(found, wanted, tolerance))
        or (may_regroup and is_regrouped(found, wanted, before, tolerance))
        for found, wanted, before in zip(
            results, reference, read_results(bench, workspace), strict=True
        )
    )


def _is_default(trial: Trial) -> bool:
    declared = spec_constants(trial.launch.shader.module, {})
    return trial.plan.swept in [(it.label, constant_value(it)) for it in declared if it.is_settable]


def _value(trial: Trial) -> Number:
    assert trial.plan.swept is not None
    return trial.plan.swept[1]


def _point(trial: Trial, excluded: str | None) -> SweepPoint:
    if trial.error:
        return SweepPoint(_value(trial), trial.launch.grid, excluded=str(trial.error))
    return SweepPoint(
        _value(trial),
        trial.launch.grid,
        trial.time_ns,
        trial.samples_ns,
        trial.flagged,
        trial.statistics,
        excluded,
    )
