"""`vkbench report`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import vkbench

SHORT_FLAGS = {"o": "out", "v": "verbose"}


def command(
    path: Path,
    *,
    out: Path | None = None,
    load: list[Path] | None = None,
    units: tuple[str, ...] = (),
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Analyse and draw a saved run, ours or ArchProbe's. Needs no GPU.

    Args:
        path: A run folder, an ArchProbe folder or one of its tables, or a CSV of size and latency.
        out: Where to write. Without it our own run folder is brought up to date, and anything
            else gets a new folder in runs/.
        load: Read the tables of this file's aspects again, with its readers as they are now.
        units: Those of a latency table that does not state its own, as in KiB or KiB,ns.
        verbose: Show every finding and note.
        json: Print report.json and nothing else.
    """
    from vkbench.cli.summary import show_report

    with redirect_stdout(sys.stderr):  # a loaded file may print
        report = vkbench.report(path, out=out, load=load or (), units=units)
    show_report(report, verbose=verbose, json=json)
    return 0
