"""The one setting that loses least, where one binary must serve every device."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.reporting.fleet.model import Compromise, Row, SharedSetting

SHOWN_SETTINGS = 5
NONE_IN_COMMON = (
    "no setting was timed, with the right output, on every device; `vkbench fleet tune` times one "
    "shortlist on all"
)


def ranked_settings(times: Mapping[str, Mapping[str, Estimate]]) -> list[SharedSetting]:
    """Those that every device has a time for, by the most that any loses to its own fastest."""
    bests = {name: min(its, key=lambda key: its[key].value) for name, its in times.items()}
    settings = []
    for key in set.intersection(*map(set, times.values())) if times else ():
        ratios = {
            name: Estimate(1, 1, 1) if key == bests[name] else its[key].over(its[bests[name]])
            for name, its in times.items()
        }
        losses = {name: 100 * (each.value - 1) for name, each in ratios.items()}
        settings.append(
            SharedSetting(
                key,
                max(losses.values()),
                100 * (max(1, *(each.low for each in ratios.values())) - 1),
                100 * (max(each.high for each in ratios.values()) - 1),
                fmean(losses.values()),
                max(losses, key=losses.__getitem__),
                losses,
            )
        )
    return sorted(settings, key=lambda it: (it.worst_percent, it.mean_percent, it.params))


def with_compromises(rows: Sequence[Row]) -> tuple[list[Row], tuple[Compromise, ...]]:
    """One for each case that several devices tuned; their rows gain what it costs them."""
    tuned: dict[str, list[Row]] = defaultdict(list)
    for row in (each for each in rows if each.times):
        tuned[row.work].append(row)
    found = tuple(_compromise(work, own) for work, own in tuned.items() if len(own) > 1)
    losses = {
        (each.work, name): loss
        for each in found
        for name, loss in (each.settings[0].loss_percent if each.settings else {}).items()
    }
    return [_with_loss(row, losses.get((row.work, row.name))) for row in rows], found


def _compromise(work: str, rows: Sequence[Row]) -> Compromise:
    settings = ranked_settings({row.name: row.times for row in rows})[:SHOWN_SETTINGS]
    if not settings:
        return Compromise(work, len(rows), reason=NONE_IN_COMMON)
    is_final = all(settings[0].params in row.finalists for row in rows)
    return Compromise(work, len(rows), tuple(settings), is_final)


def _with_loss(row: Row, percent: float | None) -> Row:
    if percent is None:
        return row
    figures = {**row.figures, "Shared setting loses": Finding(round(percent, 1), "%")}
    return replace(row, figures=figures, facts={**row.facts, "shared_loss_percent": percent})
