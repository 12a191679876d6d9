"""Saves and reads each aspect's table, where it can while the next aspect is measured."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace

import pandas as pd

from vkbench.aspects.inference import ReaderError, context_for, infer, with_result
from vkbench.formats.run_folder import RunFolder
from vkbench.model.findings import AspectResult, Report
from vkbench.model.notices import Notice, log
from vkbench.probe.aspect import Aspect, Context


@dataclass(frozen=True)
class Swept:
    aspect: Aspect
    table: pd.DataFrame
    seconds: float
    warnings: tuple[Notice, ...]  # of the run so far


def with_warnings(report: Report, warnings: tuple[Notice, ...]) -> Report:
    by_kind = {notice.kind: notice for notice in (*report.warnings, *warnings)}
    return replace(report, warnings=tuple(by_kind.values()))


class _Awaiting(Mapping[str, AspectResult]):
    """Earlier results, of which one is waited for only by a sweep that asks for it."""

    def __init__(
        self,
        known: Mapping[str, AspectResult],
        unread: str,
        whole: Callable[[], Mapping[str, AspectResult]],
    ) -> None:
        self._known, self._unread, self._whole = known, unread, whole

    def __getitem__(self, name: str) -> AspectResult:
        return (self._whole() if name == self._unread else self._known)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())


class RunReader:
    def __init__(self, report: Report, folder: RunFolder, thread: Executor) -> None:
        self._report, self._folder, self._thread = report, folder, thread
        self._unread: tuple[str, Future[Report]] | None = None

    def report(self) -> Report:
        """With every table that was handed over."""
        if self._unread:
            self._report, self._unread = self._unread[1].result(), None
        return self._report

    def context(self, aspect: Aspect) -> Context:
        context = context_for(aspect, self._report)
        if not self._unread:
            return context
        earlier = _Awaiting(
            context.earlier, self._unread[0], lambda: context_for(aspect, self.report()).earlier
        )
        return replace(context, earlier=earlier)

    def read(self, swept: Swept) -> None:
        self._report = self._with(self.report(), swept)

    def read_meanwhile(self, swept: Swept, then: Callable[[Report], None]) -> None:
        def read(report: Report) -> Report:
            then(report := self._with(report, swept))
            return report

        self._unread = swept.aspect.name, self._thread.submit(read, self.report())

    def _with(self, report: Report, swept: Swept) -> Report:
        aspect, seconds = swept.aspect, swept.seconds
        self._folder.save_table(aspect.name, swept.table)
        try:
            result = infer(aspect, swept.table, report, seconds)
        except ReaderError as error:
            result = AspectResult("failed", str(error), seconds=seconds, source=aspect.source)
        report = with_warnings(with_result(report, aspect.name, result), swept.warnings)
        self._folder.save_report(report)
        if result.status == "failed":
            log.warning("%s failed: %s", aspect.name, result.reason)
        else:
            log.debug("%s: %s in %.1f s", aspect.name, result.status, seconds)
        return report
