"""Carries a second step of the clock, which shows only at a run's end, into all its intervals.

Heat moves some cards between neighbouring steps, for longer than a run can wait. A rerun may then
take any figure at either step, however well this run's rounds agreed.
"""

from collections.abc import Collection
from contextlib import suppress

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

CLOCK_ASPECT, CLOCK_FINDING = "AluCount", "shader_clock_mhz"


def with_clock_steps(
    report: Report, measured: Collection[str], bench: Bench, folder: RunFolder, catalog: Catalog
) -> Report:
    """Aspects that an earlier process measured keep their tables."""
    if not isinstance(bench, ClockWatching):
        return report
    span, seen = max(_held_steps(bench), _above_rated(report, measured, bench))
    if not span:
        return report
    cause = "A rerun may meet either clock, so the intervals of rates and latencies cover both."
    bench.notices.add(Notice("clock-steps", seen, cause))
    for name in measured:
        with suppress(UsageError):  # reading it again says why not
            table = read_table(folder.table(name))
            if "wander" in table:
                wander = table["wander"].clip(lower=round(span, 5))
                folder.save_table(name, table.assign(wander=wander))
    return with_warnings(reread_all(report, folder, catalog), tuple(bench.notices))


def _held_steps(bench: ClockWatching) -> tuple[float, str]:
    span = bench.clock_step_span
    return span, f"The GPU's clock held steps {span:.1%} apart, each for seconds."


def _above_rated(
    report: Report, measured: Collection[str], bench: ClockWatching
) -> tuple[float, str]:
    """The only sign of a higher step that lasted all the run."""
    findings = report.aspects[CLOCK_ASPECT].findings if CLOCK_ASPECT in measured else {}
    counted = findings.get(CLOCK_FINDING)
    if not counted or not (rated_mhz := bench.rated_clock_mhz()):
        return 0.0, ""
    span = float(counted.value) / rated_mhz - 1
    seen = (
        f"The GPU ran at {counted.value:,.0f} MHz, above its rated {rated_mhz:,.0f}, "
        f"so a peak may pass the rated one by up to {span:.1%}."
    )
    # Further above, the card is overclocked, and will be again.
    return (span, seen) if EXCURSION_TOLERANCE < span <= VOTE_TOLERANCE else (0.0, "")
