"""`vkbench.report`. Light to import, so that seaborn loads elsewhere while the tables are read."""

from collections.abc import Sequence
from pathlib import Path

from vkbench.model.findings import Report
from vkbench.reporting.painter import open_painter

PAINTERS = 4  # drawing takes two or three times as long as reading the tables


def report(
    path: Path | str,
    *,
    out: Path | str | None = None,
    load: Sequence[Path | str] | Path | str = (),
    units: Sequence[str] | str = (),
) -> Report:
    """Infer the findings from the tables at `path`, and write report.json and report.html.

    Without `out`, one of our run folders is brought up to date in place, and anything else gets a
    new folder. The source's tables are never written to. The result's `path` says where it went.
    A loaded aspect keeps its saved findings, unless `load` names its file again.
    `units`, such as "KiB,ns", are those of a latency table that does not state its own.
    """
    with open_painter(PAINTERS) as painter:
        from vkbench.api.publishing import report_again

        return report_again(path, out, load, painter, units)
