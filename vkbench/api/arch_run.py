"""Measures aspects one after another, and saves and draws each as it ends."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from vkbench.api.overlap import host_is_free
from vkbench.api.pacing import Pace
from vkbench.api.publishing import publish
from vkbench.api.request import Request
from vkbench.api.resuming import plan_run, reread
from vkbench.aspects.inference import ReaderError, context_for, infer, with_result
from vkbench.aspects.registry import Catalog
from vkbench.formats.run_folder import RunFolder, claim
from vkbench.measure.job import Bench, ClockWatching
from vkbench.model.errors import DeviceLostError, VkbenchError
from vkbench.model.findings import AspectResult, Report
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
        with _saying_how_to_resume(folder, request):
            report = _measure_all(
                aspects, plan.report, bench, folder, pace, request.catalog, painter
            )
            bench.start_afresh()  # which also asks a phone whether it slept
            _judge_budget(request, bench, pace)
            report = _with_warnings(report, bench)
            pace.announce("Drawing the report")
            painter.begin(*figure_tasks(report))
            close_device()  # a driver takes a moment to let go
            report = publish(report, folder, painter)
    if progress:
        progress("Done", 1.0)
    return report


@contextmanager
def _saying_how_to_resume(folder: RunFolder, request: Request) -> Iterator[None]:
    without = " without --fresh or --clear," if request.fresh or request.clear else ""
    either = "--resume, or with " if request.out is None else ""
    resume = f"To resume, repeat the command{without} with {either}--out {quoted(folder.path)}"
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note(resume)
        raise
    except VkbenchError as error:
        error.args = (f"{str(error).rstrip('.')}. {resume}",)
        raise


def _measure_all(
    aspects: Sequence[Aspect],
    report: Report,
    bench: Bench,
    folder: RunFolder,
    pace: Pace,
    catalog: Catalog,
    painter: Painter,
) -> Report:
    if reused := [name for name, result in report.aspects.items() if result.status != "failed"]:
        log.info("Reusing %s.", ", ".join(reused))
    undrawn, repeated = reused.copy(), set[str]()
    was_surge: dict[str, Callable[[], bool]] = {}
    while aspect := pace.next_aspect:
        if aspect.host_timed or not host_is_free(bench):
            painter.wait()
        else:
            painter.begin(*(task for name in undrawn for task in plot_tasks(report, name)))
            undrawn.clear()
        undrawn.append(aspect.name)
        report = _measure(aspect, report, bench, folder, pace)
        is_timed = any(it.basis == "rounds" for it in report.aspects[aspect.name].findings.values())
        if is_timed and aspect.name not in repeated and isinstance(bench, ClockWatching):
            was_surge[aspect.name] = bench.surge_check()
        for name in reversed([name for name, check in was_surge.items() if check()]):
            del was_surge[name]
            if pace.put_first(catalog[name]):
                repeated.add(name)
                log.info("%s met a passing surge of the clock, and is measured again.", name)
    order = list(report.aspects)
    if repeated or (aspects and reused and order.index(aspects[0].name) < order.index(reused[-1])):
        # Findings such as latency in cycles follow from aspects that were just redone.
        done = {
            name: each.seconds for name, each in report.aspects.items() if each.status != "failed"
        }
        return reread(report, folder, done, catalog)
    return report


def _measure(aspect: Aspect, report: Report, bench: Bench, folder: RunFolder, pace: Pace) -> Report:
    bench.effort = pace.begin()
    began, lost = time.monotonic(), None
    try:
        table = sweep_aspect(aspect, bench, context_for(aspect, report))
    except DeviceLostError as error:
        table, lost = _failure(str(error)), error
    except VkbenchError:
        raise
    except Exception as error:  # a bug in one aspect should not cost the others
        log.debug("sweeping %s", aspect.name, exc_info=True)
        table = _failure(f"a fault in vkbench ({error!r})")
    seconds = round(time.monotonic() - began, 3)
    folder.save_table(aspect.name, table)
    try:
        result = infer(aspect, table, report, seconds)
    except ReaderError as error:
        result = AspectResult("failed", str(error), seconds=seconds, source=aspect.source)
    report = _with_warnings(with_result(report, aspect.name, result), bench)
    folder.save_report(report)
    if lost:
        raise lost
    pace.end()
    if result.status == "failed":
        log.warning("%s failed: %s", aspect.name, result.reason)
    else:
        log.debug("%s: %s in %.1f s", aspect.name, result.status, seconds)
    return report


def _failure(reason: str) -> pd.DataFrame:
    return pd.DataFrame({"series": ["failed"], "note": [reason]})


def _with_warnings(report: Report, bench: Bench) -> Report:
    by_kind = {notice.kind: notice for notice in (*report.warnings, *bench.notices)}
    return replace(report, warnings=tuple(by_kind.values()))


def _judge_budget(request: Request, bench: Bench, pace: Pace) -> None:
    budget, spent = request.settings["budget_seconds"], pace.elapsed_seconds
    if budget is not None and spent > budget:
        seen = f"The budget of {budget:g} s could not be met: measuring took {spent:.1f} s."
        cause = "Compiling and calibrating take a time that no loss of precision shortens."
        bench.notices.add(Notice("over-budget", seen, cause, "Name fewer aspects."))
    elif pace.hurried:
        seen = f"To keep to the budget, {len(pace.hurried)} aspects were measured less precisely."
        bench.notices.add(Notice("hurried", seen))
