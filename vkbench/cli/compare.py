"""`vkbench compare`."""

from pathlib import Path

import vkbench
from vkbench.cli.display import plain, print_json, say

SHORT_FLAGS = {"o": "out", "v": "verbose"}


def command(
    *paths: Path,
    fail_over: float | None = None,
    allow_unjudged: bool = False,
    out: Path | None = None,
    units: tuple[str, ...] = (),
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Put runs, heatmaps, profiles or tunings side by side. Needs no GPU.

    The first is the baseline. Each finding of the others is judged against its interval: same,
    higher, lower or unclear.

    Args:
        paths: Two to twenty run folders, ArchProbe folders, latency tables, or saved output
            of clpeak or vkpeak; or as many saved heatmaps; or profiles and tunings.
        fail_over: Exit 1 if a rate or a latency is worse by more than this percentage, or cannot
            be judged; also on a failed aspect, a changed device or nothing to compare.
        allow_unjudged: With --fail-over, list what cannot be judged, but let it pass.
        out: Write a page with overlaid curves there, and the table as CSV and JSON.
        units: Those of a latency table that does not state its own, as in KiB or KiB,ns.
        verbose: With more than two inputs, also list the findings that are the same.
        json: Print the comparison as one JSON document.
    """
    from vkbench.reporting.comparison.terminal import comparison_lines

    comparison = vkbench.compare(
        *paths, fail_over=fail_over, allow_unjudged=allow_unjudged, out=out, units=units
    )
    where = f"Results: {out / 'compare.html'}" if out else "Add --out DIR for overlaid curves."
    if json:
        print_json(comparison.to_json())
        if out:
            say(where)
    else:
        print("\n".join([*comparison_lines(comparison, verbose), "", plain(where)]))
    return 0 if comparison.passed else 1
