"""Runs or heatmaps side by side, each judged against the first."""

from collections.abc import Sequence
from pathlib import Path

from vkbench.formats.documents import is_number
from vkbench.formats.table_units import parse_units
from vkbench.model.errors import UsageError
from vkbench.model.notices import log
from vkbench.reporting.comparison.checks import caveats
from vkbench.reporting.comparison.gate import run_gate
from vkbench.reporting.comparison.inputs import MAX_INPUTS, load_sides
from vkbench.reporting.comparison.model import Comparison, Input
from vkbench.reporting.comparison.verdicts import judge_all

MAX_FAIL_OVER = 100


def compare(
    *paths: Path | str,
    fail_over: float | None = None,
    allow_unjudged: bool = False,
    out: Path | str | None = None,
    units: Sequence[str] | str = (),
) -> Comparison:
    """Compare saved runs, heatmaps, or profiles and tunings with the first of them. Needs no GPU.

    Args:
        paths: Two to twenty of what `report` reads and of what clpeak or vkpeak saved, or of what
            `heatmap` saved, or of what `profile` and `tune` saved.
        fail_over: A percentage. A figure that is worse by more, one that cannot be judged, a
            failed aspect, a changed device or nothing to compare is then listed in `failures`,
            and `passed` is false. `gate` says what was not guarded, and what to rerun.
        allow_unjudged: What cannot be judged is listed in `gate`, but is no failure.
        out: A folder for the page with overlaid curves, the CSV and the JSON. Without it
            nothing is written.
        units: Those of a latency table that does not state its own, as in KiB or KiB,ns.
    """
    _validate(paths, fail_over, out)
    if not isinstance(allow_unjudged, bool):
        raise UsageError(f"allow_unjudged takes True or False, not {allow_unjudged!r}")
    if allow_unjudged and fail_over is None:
        raise UsageError("--allow-unjudged needs --fail-over")
    kind, sides = load_sides([Path(path) for path in paths], parse_units(units))
    rows = judge_all(sides)
    gate, failures = (
        (None, ()) if fail_over is None else run_gate(kind, sides, rows, fail_over, allow_unjudged)
    )
    comparison = Comparison(
        kind,
        tuple(Input(side.letter, side.path, side.device, side.driver) for side in sides),
        rows,
        tuple(caveats(sides, rows)),
        fail_over,
        failures,
        None if out is None else str(out),
        gate,
    )
    if out is not None:
        from vkbench.reporting.comparison.writing import write_comparison

        write_comparison(comparison, sides, Path(out))
    for warning in comparison.warnings:
        log.warning("%s", warning)
    return comparison


def _validate(paths: tuple[object, ...], fail_over: float | None, out: object) -> None:
    if not 2 <= len(paths) <= MAX_INPUTS:
        raise UsageError(f"compare takes 2 to {MAX_INPUTS} runs or heatmaps, not {len(paths)}")
    for path in paths if out is None else (*paths, out):
        if not isinstance(path, Path | str) or path == "":
            raise UsageError(f"compare takes paths, not {path!r}")
    if fail_over is not None and not (is_number(fail_over) and 0 <= fail_over <= MAX_FAIL_OVER):
        raise UsageError(
            f"--fail-over takes a percentage from 0 to {MAX_FAIL_OVER}, not {fail_over!r}"
        )
