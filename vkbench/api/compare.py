"""Runs or heatmaps side by side, each judged against the first."""

from pathlib import Path

from vkbench.formats.documents import is_number
from vkbench.model.errors import UsageError
from vkbench.model.notices import log
from vkbench.reporting.comparison.checks import caveats, failures
from vkbench.reporting.comparison.inputs import MAX_INPUTS, load_sides
from vkbench.reporting.comparison.model import Comparison, Input
from vkbench.reporting.comparison.verdicts import judge_all

MAX_FAIL_OVER = 100


def compare(
    *paths: Path | str, fail_over: float | None = None, out: Path | str | None = None
) -> Comparison:
    """Compare saved runs, or saved heatmaps, with the first of them. Needs no GPU.

    Args:
        paths: Two to twenty of what `report` reads, or of what `heatmap` saved.
        fail_over: A percentage. A clear regression beyond it, a changed device, a lost finding
            or nothing to compare is then listed in `failures`, and `passed` is false.
        out: A folder for the page with overlaid curves, the CSV and the JSON. Without it
            nothing is written.
    """
    _validate(paths, fail_over, out)
    kind, sides = load_sides([Path(path) for path in paths])
    rows = judge_all(sides)
    comparison = Comparison(
        kind,
        tuple(Input(side.letter, side.path, side.device, side.driver) for side in sides),
        rows,
        tuple(caveats(sides, rows)),
        fail_over,
        () if fail_over is None else tuple(failures(sides, rows, fail_over)),
        None if out is None else str(out),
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
