"""A heatmap's cells are many and have few rounds each, so the gate weighs them together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkbench.analysis.estimator import MIN_ROUNDS, estimate
from vkbench.atomics.rounds import PLACEMENT_FACTOR
from vkbench.model.findings import Finding
from vkbench.model.samples import Measurement, Sample
from vkbench.reporting.comparison.guarding import (
    Outcome,
    change_text,
    judged,
    loss,
    lost,
    proven_loss,
    unknown,
)
from vkbench.reporting.comparison.inputs import Key, Side
from vkbench.reporting.text import format_interval

PLACEMENT = PLACEMENT_FACTOR - 1  # a few allocations may agree, and the next differ by this much
CHANCE = 0.05  # of 95% intervals, this share misses
_UNCHANGED = Finding(1.0, "", 1.0, 1.0, better="higher")
_SECOND_NS = 1e9  # so long that the timer's resolution adds nothing


def less_chance(
    outcomes: Sequence[Outcome], base: Side, side: Side, threshold: float
) -> Iterator[Outcome]:
    """One sweep's outcomes, with the few cells let off that an unchanged device would give."""
    guarded = [each for each in outcomes if each.standing]
    wide, off = set(), set()
    for each in guarded:
        before, after = base.findings[each.key], side.findings.get(each.key)
        if each.standing == "held" or after is None:
            continue
        if not after.warning and loss(before, before.value, after.value) <= threshold:
            wide.add(each.key)
        else:
            off.add(each.key)
    for each in outcomes:
        if each.key in wide and 2 * len(wide) < len(guarded):
            yield Outcome(each.key, None, f"no worse in {side.letter}, but scattered there")
        elif (
            each.key in off
            and len(off) <= CHANCE * len(guarded)
            and proven_loss(base.findings[each.key], side.findings[each.key]) <= PLACEMENT
        ):
            why = f"worse or in doubt in {side.letter}, but as few as chance gives"
            yield Outcome(each.key, None, why)
        else:
            yield each


def without_samples(
    base: Side, side: Side, keys: Sequence[Key], threshold: float
) -> Iterator[Outcome]:
    """A cell's interval is then only assumed, but the cells together are evidence."""
    for key in keys:
        before, after = base.findings[key], side.findings.get(key)
        if after is None:
            yield lost(key, side) if key in side.broken else unknown(key, side)
        elif proven_loss(before, after) > threshold:
            yield Outcome(key, "worse", change_text(before, after))
    if keys and (whole := _median_cell(base, side, keys, threshold)):
        yield from (whole, Outcome((keys[0][0], "single cells"), None, "for want of samples"))
        if whole.standing != "worse":
            yield from _worse_lines(base, side, keys, threshold)


def _worse_lines(
    base: Side, side: Side, keys: Sequence[Key], threshold: float
) -> Iterator[Outcome]:
    """A loss at one contention or padding leaves the median alone. Lines are many, so only one
    that is proven worse counts."""
    lines: dict[str, list[Key]] = {}
    for key in keys:
        for line in key[1].split(", "):
            lines.setdefault(line, []).append(key)
    for line, cells in lines.items():
        ratio = _ratio(_pairs(base, side, cells))
        if ratio and proven_loss(_UNCHANGED, ratio) > threshold:
            key = cells[0][0], f"the median cell at {line}"
            yield Outcome(key, "worse", change_text(_UNCHANGED, ratio))


def _pairs(base: Side, side: Side, keys: Sequence[Key]) -> list[tuple[Finding, Finding]]:
    return [
        (before, after)
        for key in keys
        if not (before := base.findings[key]).warning and (after := side.findings.get(key))
    ]


def _ratio(pairs: Sequence[tuple[Finding, Finding]]) -> Finding | None:
    """Each cell that both measured is one round of the ratio between the two sweeps."""
    sound = [
        float(before.value) / float(after.value) for before, after in pairs if not after.warning
    ]
    if len(sound) < MIN_ROUNDS:
        return None
    rounds = [Measurement((Sample(1, _SECOND_NS * each),), "native") for each in sound]
    return replace(_UNCHANGED, **vars(estimate(rounds).inverted().scaled(_SECOND_NS)))


def _median_cell(base: Side, side: Side, keys: Sequence[Key], threshold: float) -> Outcome | None:
    pairs, key = _pairs(base, side, keys), (keys[0][0], "the median cell")
    if 2 * sum(not after.warning for _, after in pairs) < len(pairs):
        return Outcome(key, "unjudged", "most cells were taken while the device ran slow")
    if (ratio := _ratio(pairs)) is None:
        return None
    outcome = judged(key, _UNCHANGED, ratio, threshold)
    if outcome.standing == "unjudged":
        return replace(outcome, why=f"it is {format_interval(ratio)} times that of A")
    return outcome
