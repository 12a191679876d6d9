"""Carries a second step of the clock, which shows only at a run's end, into all its intervals.

Some cards move between neighbouring steps, and hold each for longer than a run can wait. A rerun
may then take any figure at either step, however well this run's rounds agreed.
"""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from vkbench.api.reading import with_warnings
from vkbench.api.resuming import reread_all
from vkbench.aspects.registry import Catalog
from vkbench.formats.run_folder import RunFolder
from vkbench.formats.tables import read_table
from vkbench.measure.clock_log import EXCURSION_TOLERANCE, VOTE_TOLERANCE
from vkbench.measure.job import Bench, ClockWatching
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import Notice

KIND = "clock-steps"
CAUSE = "A rerun may meet either clock, so the intervals of rates and latencies cover both."
CLOCK_ASPECT, CLOCK_FINDING = "AluCount", "shader_clock_mhz"


class ClockSteps:
    def __init__(self, bench: Bench) -> None:
        self._notices = bench.notices
        self._bench = bench if isinstance(bench, ClockWatching) else None
        self._rise_since_count: Callable[[], float] = lambda: 1.0

    def after_sweep(self, aspect: str) -> None:
        if self._bench and aspect == CLOCK_ASPECT:
            self._rise_since_count = self._bench.rise_check()

    def covered(self, report: Report, folder: RunFolder, catalog: Catalog) -> Report:
        span, seen = max(self._held(), self._above_rated(report))
        has_warned = any(each.kind == KIND for each in report.warnings)
        if not (span or has_warned):
            return report
        tables = _tables(report, folder, catalog)
        # What an earlier process of this run saw is the floor of its tables.
        floors = [table["wander"].min() for table in tables.values()] if has_warned else []
        earlier = max(filter(_is_a_step, floors), default=0.0)
        if span > earlier:
            self._notices.add(Notice(KIND, seen, CAUSE))
            report = with_warnings(report, tuple(self._notices))
            folder.save_report(report)  # first, so that a resumed run finishes the tables
        floor = round(max(span, earlier), 5)
        narrower = {name: table for name, table in tables.items() if table["wander"].min() < floor}
        for name, table in narrower.items():
            folder.save_table(name, table.assign(wander=table["wander"].clip(lower=floor)))
        return reread_all(report, folder, catalog) if narrower else report

    def _held(self) -> tuple[float, str]:
        span = self._bench.clock_step_span if self._bench else 0.0
        return span, f"The GPU held clocks {span:.1%} apart, each for seconds."

    def _above_rated(self, report: Report) -> tuple[float, str]:
        """The only sign of a higher step that lasted all the run, or nearly."""
        result = report.aspects.get(CLOCK_ASPECT)
        counted = result.findings.get(CLOCK_FINDING) if result else None
        if not (counted and self._bench and (rated_mhz := self._bench.rated_clock_mhz())):
            return 0.0, ""
        clock_mhz = float(counted.value) * max(1.0, self._rise_since_count())
        span = clock_mhz / rated_mhz - 1
        seen = (
            f"The GPU ran at {clock_mhz:,.0f} MHz, above its rated {rated_mhz:,.0f}, "
            f"so a peak may pass the rated one by up to {span:.1%}."
        )
        return (span, seen) if _is_a_step(span) else (0.0, "")


def _is_a_step(share: float) -> bool:
    """A card further above its rated clock is overclocked, and will be again."""
    return EXCURSION_TOLERANCE < share <= VOTE_TOLERANCE


def _tables(report: Report, folder: RunFolder, catalog: Catalog) -> dict[str, pd.DataFrame]:
    tables = {}
    for name in (name for name in report.aspects if name in catalog):
        with suppress(UsageError):  # reading it again says why not
            tables[name] = read_table(folder.table(name))
    return {name: table for name, table in tables.items() if "wander" in table}
