"""Measures aspects one after another, and saves and draws each as it ends."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd

from vkbench.api.clock_steps import ClockSteps
from vkbench.api.overlap import host_is_free, taking_turns
from vkbench.api.pacing import Pace
from vkbench.api.publishing import publish
from vkbench.api.reading import RunReader, Swept, with_warnings
from vkbench.api.request import Request
from vkbench.api.resuming import plan_run, reread_all
from vkbench.aspects.registry import Catalog
from vkbench.formats.run_folder import RunFolder, claim
from vkbench.measure.job import Bench, ClockWatching
from vkbench.model.errors import DeviceLostError, VkbenchError, advising
from vkbench.model.findings import Report
from vkbench.model.notices import Notice, log
from vkbench.model.progress import Progress
from vkbench.model.shell import quoted
from vkbench.probe.aspect import Aspect
from vkbench.probe.running import sweep_aspect
from vkbench.reporting.page import figure_tasks, plot_tasks
from vkbench.reporting.painter import Painter


def run_request(
    request: Request,
    bench: Bench,
    progress: Progress | None = None,
    on_activity: Callable[[Callable[[object], None]], None] | None = None,
    painter: Painter | None = None,
    close_device: Callable[[], None] = lambda: None,
) -> Report:
    """`on_activity` takes a function to call while the device works, to keep progress moving."""
    painter = painter or Painter()
    with claim(request.out, request.catalog, bench.device.label) as folder:
        plan = plan_run(request, bench.device, folder)
        aspects = [request.catalog[name] for name in plan.to_measure]
        pace = Pace(aspects, bench.effort, request.settings["budget_seconds"], progress)
        if progress and on_activity:
            on_activity(pace.tick)
        for notice in request.warnings:
            bench.notices.add(notice)
        folder.save_report(plan.report)
        folder.drop_stale(keep=plan.report.aspects)
        log.info("Measuring %s into %s", bench.device.label, folder.path)
        steps = ClockSteps(bench)
        with advising(_how_to_resume(folder, request)):
            report = _measure_all(
                aspects, plan.report, bench, folder, pace, request.catalog, painter, steps
            )
            bench.start_afresh()  # which also asks a phone whether it slept
            _judge_budget(request, bench, pace)
            report = with_warnings(report, tuple(bench.notices))
            pace.announce("Drawing the report")
            painter.begin(*figure_tasks(report))
            # While the painter draws, since NVML is slow to start.
            report = steps.covered(report, folder, request.catalog)
            close_device()  # a driver takes a moment to let go
            report = publish(report, folder, painter)
    if progress:
        progress("Done", 1.0)
    return report


def _how_to_resume(folder: RunFolder, request: Request) -> str:
    without = " without --fresh or --clear," if request.fresh or request.clear else ""
    either = "--resume, or with " if request.out is None else ""
    return f"To resume, repeat the command{without} with {either}--out {quoted(folder.path)}"


def _measure_all(
    aspects: Sequence[Aspect],
    report: Report,
    bench: Bench,
    folder: RunFolder,
    pace: Pace,
    catalog: Catalog,
    painter: Painter,
    steps: ClockSteps,
) -> Report:
    if reused := [name for name, result in report.aspects.items() if result.status != "failed"]:
        log.info("Reusing %s.", ", ".join(reused))
    with ThreadPoolExecutor(1, "vkbench reader") as thread, taking_turns():
        reader = RunReader(report, folder, thread)
        repeated = _sweep_all(bench, reader, pace, catalog, painter, steps, undrawn=reused.copy())
        report = reader.report()
    order = list(report.aspects)
    if repeated or (aspects and reused and order.index(aspects[0].name) < order.index(reused[-1])):
        # Findings such as latency in cycles follow from aspects that were just redone.
        return reread_all(report, folder, catalog)
    return report


def _sweep_all(
    bench: Bench,
    reader: RunReader,
    pace: Pace,
    catalog: Catalog,
    painter: Painter,
    steps: ClockSteps,
    undrawn: list[str],
) -> set[str]:
    """Returns the aspects that were measured twice."""
    repeated, was_surge = set[str](), dict[str, Callable[[], bool]]()

    def draw(names: Sequence[str], report: Report) -> None:
        painter.begin(*(task for name in names for task in plot_tasks(report, name)))

    def may_overlap(aspect: Aspect | None) -> bool:
        return aspect is not None and not aspect.host_timed and host_is_free(bench)

    while aspect := pace.next_aspect:
        if not may_overlap(aspect):
            reader.report()
            painter.wait()
        swept = _sweep(aspect, bench, reader, pace)
        steps.after_sweep(aspect.name)
        undrawn.append(aspect.name)
        # Ctrl-C could not end a user's reader on another thread.
        if may_overlap(pace.next_aspect) and not aspect.source:
            reader.read_meanwhile(swept, then=partial(draw, undrawn))
            undrawn = []
        else:
            reader.read(swept)
        if aspect.name not in repeated and isinstance(bench, ClockWatching):
            was_surge[aspect.name] = bench.surge_check()
        for name in reversed([name for name, check in was_surge.items() if check()]):
            del was_surge[name]
            findings = reader.report().aspects[name].findings.values()
            if any(each.basis == "rounds" for each in findings) and pace.put_first(catalog[name]):
                repeated.add(name)
                log.info("%s met a passing surge of the clock, and is measured again.", name)
    return repeated


def _sweep(aspect: Aspect, bench: Bench, reader: RunReader, pace: Pace) -> Swept:
    bench.effort, began = pace.begin(), time.monotonic()

    def swept(table: pd.DataFrame) -> Swept:
        return Swept(aspect, table, round(time.monotonic() - began, 3), tuple(bench.notices))

    try:
        table = sweep_aspect(aspect, bench, reader.context(aspect))
    except DeviceLostError as error:
        reader.read(swept(_failure(str(error))))
        raise
    except VkbenchError:
        raise
    except Exception as error:  # a bug in one aspect should not cost the others
        log.debug("sweeping %s", aspect.name, exc_info=True)
        table = _failure(f"a fault in vkbench ({error!r})")
    pace.end()
    return swept(table)


def _failure(reason: str) -> pd.DataFrame:
    return pd.DataFrame({"series": ["failed"], "note": [reason]})


def _judge_budget(request: Request, bench: Bench, pace: Pace) -> None:
    budget, spent = request.settings["budget_seconds"], pace.elapsed_seconds
    if budget is not None and spent > budget:
        seen = f"The budget of {budget:g} s could not be met: measuring took {spent:.1f} s."
        cause = "Compiling and calibrating take a time that no loss of precision shortens."
        bench.notices.add(Notice("over-budget", seen, cause, "Name fewer aspects."))
    elif pace.hurried:
        seen = f"To keep to the budget, {len(pace.hurried)} aspects were measured less precisely."
        bench.notices.add(Notice("hurried", seen))
