"""A sweep's findings as sentences, for the terminal, the picture and the JSON."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from vkbench.atomics.numbers import rounded
from vkbench.model.heatmap import LayoutSweep

if TYPE_CHECKING:
    from vkbench.atomics.findings import Change, Extreme, Findings, Settling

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


def _extreme(found: "Extreme", sweep: LayoutSweep) -> str:
    layout = f"contention {found.contention}, padding {found.padding}"
    if len(found.ties) == 1:
        return f"{layout}, at {rounded(found.throughput)} operations/µs"
    rates = [sweep.cell(*tie).throughput or 0 for tie in found.ties]
    span = " to ".join(dict.fromkeys((rounded(min(rates)), rounded(max(rates)))))
    return (
        f"no single one; {len(found.ties)} cannot be told apart, at {span} operations/µs. "
        f"One is {layout}"
    )


def _break(fall: "Change", sweep: LayoutSweep) -> str:
    first = min(each for each in sweep.contentions if each >= fall.earliest)
    text = f"at padding {fall.padding}, throughput "
    share = f"{rounded(100 * fall.factor) if fall.factor < 0.01 else round(100 * fall.factor)}%"
    if first == fall.contention:
        return f"{text}breaks at contention {first}, to {share} of that at {fall.previous}"
    return (
        f"{text}breaks between contention {first} and {fall.contention}; at {fall.contention} "
        f"it is {share} of that at {fall.previous}"
    )


def _settling(level: "Settling", sweep: LayoutSweep, min_step: float) -> str:
    text = f"past padding {level.padding}, nothing changes by more than {min_step:.0%}"
    if list(level.contentions) != sweep.contentions:
        text += f", at contention {_spans(level.contentions, sweep.contentions)}"
    if (first := min(each for each in sweep.paddings if each >= level.earliest)) < level.padding:
        text += f"; on some allocations, past {first} already"
    if level.unsettled:
        text += f"; contention {_spans(level.unsettled, sweep.contentions)} may need more"
    return text if level.has_passes else f"{text} (one pass)"


def statements(sweep: LayoutSweep, found: "Findings", min_step: float) -> tuple[str, ...]:
    if len(found.unknown) == len(_TOPICS) and len(set(found.unknown.values())) == 1:
        return (f"Findings: none; {found.unknown['best']}.",)
    said = {name: f"none found; {why}" for name, why in found.unknown.items()}
    for name, extreme in (("best", found.best), ("worst", found.worst)):
        if extreme:
            said[name] = _extreme(extreme, sweep)
            if extreme.unranked:
                said[name] += f". Too scattered to rank: {extreme.unranked} more"
    if fall := found.contention_break:
        said["contention_break"] = _break(fall, sweep)
    if level := found.settled_padding:
        said["settled_padding"] = _settling(level, sweep, min_step)
    if merge := found.merge:
        said["merge"] = (
            f"from contention {merge.contention}, operations on one word are merged (throughput "
            f"jumps {merge.factor:.3g}-fold), so far fewer reach memory than these figures count"
        )
    return tuple(f"{topic}: {said[name]}." for name, topic in _TOPICS.items())


def remarks(sweep: LayoutSweep) -> list[str]:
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
        lines.append("Timed by the host's clock, which is less exact than timestamps.")
    return lines
