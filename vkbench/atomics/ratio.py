"""One saved sweep over another, cell by cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from vkbench.atomics.numbers import rounded
from vkbench.model.atomic_options import Variant
from vkbench.model.errors import UsageError
from vkbench.model.heatmap import LayoutSweep
from vkbench.model.notices import Notice, Notices


@dataclass(frozen=True)
class RatioCell:
    contention: int
    padding: int
    ratio: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return not self.low <= 1 <= self.high


@dataclass(frozen=True)
class Ratio:
    """The throughput of A over that of B, in the layouts that both measured."""

    a: str
    b: str
    cells: tuple[RatioCell, ...]
    statements: tuple[str, ...]


def describe(sweep: LayoutSweep) -> str:
    return f"{sweep.device}; {sweep.variant}; {sweep.launch_label}, {sweep.iterations_label}"


def ratios(
    first: Sequence[LayoutSweep], second: Sequence[LayoutSweep], notices: Notices
) -> list[Ratio]:
    pairs = _pair(first, second)
    for a, b in pairs:
        if "unknown" in (a.variant.memory, b.variant.memory):
            seen = "A result.txt does not say where its words were: memory unknown, probably host."
            cause = "Host memory can be a hundred times slower than the device's own."
            advice = "Compare it with a sweep taken with --memory host."
            notices.add(Notice("memory-unknown", seen, cause, advice))
        launches = [(each.workgroup_size, each.workgroups) for each in (a, b)]
        if launches[0] != launches[1]:
            seen = f"The sweeps ran on {a.launch_label} and on {b.launch_label}."
            cause = "Throughput also depends on the number of threads."
            notices.add(Notice("launch-differs", seen, cause))
    return [_ratio(a, b) for a, b in pairs]


def _pair(
    first: Sequence[LayoutSweep], second: Sequence[LayoutSweep]
) -> list[tuple[LayoutSweep, LayoutSweep]]:
    if len(first) == 1 or len(second) == 1:
        return [(a, b) for a in first for b in second]

    def anywhere(variant: Variant) -> Variant:
        return replace(variant, memory="", seed=0)

    for key in (str, anywhere):
        others = {key(sweep.variant): sweep for sweep in second}
        if len(others) == len(second) and {key(each.variant) for each in first} == set(others):
            return [(sweep, others[key(sweep.variant)]) for sweep in first]
    if len(first) != len(second):
        raise UsageError(
            f"A holds {len(first)} sweeps and B holds {len(second)}; a ratio takes as many in "
            "each, or one in either"
        )
    return list(zip(first, second, strict=True))


def _ratio(a: LayoutSweep, b: LayoutSweep) -> Ratio:
    cells = [
        RatioCell(cell.contention, cell.padding, ratio.value, ratio.low, ratio.high)
        for cell in a.cells
        if (ours := cell.estimate) and (theirs := b.cell(cell.contention, cell.padding).estimate)
        for ratio in [ours.over(theirs)]
    ]
    if not cells:
        raise UsageError("the two sweeps have no measured layout in common")
    faster, slower = sum(cell.low > 1 for cell in cells), sum(cell.high < 1 for cell in cells)
    said = [
        f"A is clearly faster in {faster} of {len(cells)} layouts, and clearly slower in {slower}; "
        f"the geometric mean of A / B is {rounded(geometric_mean(cell.ratio for cell in cells))}."
    ]
    clear = sorted((cell for cell in cells if cell.is_clear), key=lambda cell: cell.ratio)
    for count, word, at in ((faster, "Highest", -1), (slower, "Lowest", 0)):
        if count:
            said.append(
                f"{word}: {rounded(clear[at].ratio)}, at contention {clear[at].contention}, "
                f"padding {clear[at].padding}."
            )
    return Ratio(describe(a), describe(b), tuple(cells), tuple(said))
