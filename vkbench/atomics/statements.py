"""A sweep's findings as sentences, for the terminal, the picture and the JSON."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from vkbench.atomics.model import Sweep
from vkbench.atomics.numbers import rounded

if TYPE_CHECKING:
    from vkbench.atomics.findings import Extreme, Findings

_TOPICS = {
    "best": "Best layout",
    "worst": "Worst layout",
    "contention_break": "Break",
    "settled_padding": "Settled padding",
    "merge": "Merging",
}


def _spans(chosen: Iterable[int], axis: Sequence[int]) -> str:
    """As in "1, 32 to 256": neighbours on the axis are joined."""
    runs: list[list[int]] = []
    for index in sorted(map(axis.index, set(chosen))):
        if runs and runs[-1][-1] == index - 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    return ", ".join(
        f"{axis[run[0]]} to {axis[run[-1]]}" if len(run) > 1 else str(axis[run[0]]) for run in runs
    )


def _extreme(found: "Extreme", sweep: Sweep) -> str:
    text = (
        f"contention {found.contention}, padding {found.padding}, at "
        f"{rounded(found.throughput)} operations/µs"
    )
    if len(found.ties) == 1:
        return text
    contentions, paddings = zip(*found.ties, strict=True)
    return (
        f"{text}; one of {len(found.ties)} that tie, within contention "
        f"{_spans(contentions, sweep.contentions)} and padding {_spans(paddings, sweep.paddings)}"
    )


def statements(sweep: Sweep, found: "Findings") -> tuple[str, ...]:
    said = {name: f"none found; {why}" for name, why in found.unknown.items()}
    for name, extreme in (("best", found.best), ("worst", found.worst)):
        if extreme:
            said[name] = _extreme(extreme, sweep)
    if fall := found.contention_break:
        said["contention_break"] = (
            f"at padding {fall.padding}, throughput breaks at contention {fall.contention}, "
            f"to {fall.factor:.0%} of that at {fall.previous}"
        ) + (f"; it may start to fall at {fall.earliest}" if fall.earliest <= fall.previous else "")
    if level := found.settled_padding:
        everywhere = list(level.contentions) == sweep.contentions
        where = _spans(level.contentions, sweep.contentions)
        said["settled_padding"] = f"nothing changes past padding {level.padding}" + (
            "" if everywhere else f", at contention {where}"
        )
    if merge := found.merge:
        said["merge"] = (
            f"from contention {merge.contention}, operations on one word are merged (throughput "
            f"jumps {merge.factor:.3g}-fold), so far fewer reach memory than these figures count"
        )
    return tuple(f"{topic}: {said[name]}." for name, topic in _TOPICS.items())


def remarks(sweep: Sweep) -> list[str]:
    """What a reader must know of the cells themselves."""
    lines = [
        f"Blank ({len(cells)} {'cell' if len(cells) == 1 else 'cells'}): {reason}."
        for reason, cells in sweep.blanks.items()
    ]
    if flagged := sum(cell.flagged for cell in sweep.cells):
        lines.append(f"* ({flagged} of the cells): taken while the device ran slow.")
    if attempts := [cell.attempts_per_success for cell in sweep.cells if cell.attempts_per_success]:
        lines.append(
            f"Only successes count; each took {rounded(min(attempts))} to "
            f"{rounded(max(attempts))} attempts."
        )
    if sweep.timer and "host" in sweep.timer:
        lines.append("Timed by the host's clock, which includes the cost of submitting.")
    return lines
