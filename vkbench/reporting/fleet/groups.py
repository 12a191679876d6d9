"""Groups identical models, and finds the devices that stand apart from their own kind."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median

from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.reporting.fleet.model import Group, Outlier, Row

MIN_PEERS = 3  # of two that differ, nothing says which is the odd one
MIN_DISTANCE = 0.1  # chips of one model differ by a few percent
MAX_DEVIATIONS = 3.5 * 1.4826  # in median absolute deviations: 3.5 sigma of a normal scatter


def grouped(rows: Iterable[Row]) -> tuple[Group, ...]:
    alike: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    rows = sorted(rows, key=lambda row: (not row.model, *map(_natural, (row.model, row.name))))
    works = {(row.kind, row.model): row.work for row in rows if row.work}
    for row in rows:  # one that failed early goes with its model
        alike[row.kind, row.model, row.work or works.get((row.kind, row.model), "")].append(row)
    return tuple(_group(*key, members) for key, members in alike.items())


def _natural(name: str) -> list[tuple[int, str]]:
    """node2 comes before node10."""
    parts = re.findall(r"[0-9]+|[^0-9]+", name.casefold())
    return [(len(part) if part.isdecimal() else 0, part) for part in parts]


def _group(kind: str, model: str, work: str, rows: Sequence[Row]) -> Group:
    typical, outliers = {}, defaultdict(list)
    for title in dict.fromkeys(title for row in rows for title in row.figures):
        firm = {at: it for at, row in enumerate(rows) if (it := _firm(row.figures.get(title)))}
        if not firm:
            continue
        values, first = [each.value for each in firm.values()], rows[min(firm)].figures[title]
        middle = median(values)
        typical[title] = Finding(middle, first.unit, min(values), max(values))
        for at in _apart(firm, is_count=first.better is None):
            is_higher = firm[at].value > middle
            is_worse = first.better and is_higher == (first.better == "lower")
            outliers[at].append(Outlier(title, firm[at].value, middle, is_worse))
    usual = _usual_conditions(rows)
    judged = (
        replace(
            row,
            outliers=tuple(outliers[at]),
            unlike={key: it for key, it in row.conditions.items() if usual.get(key, it) != it},
        )
        for at, row in enumerate(rows)
    )
    return Group(kind, model, work, tuple(judged), typical)


def _firm(found: Finding | None) -> Estimate | None:
    """A word, a bound and a figure in doubt make no outlier, and move no median."""
    if found is None or isinstance(found.value, str) or found.is_in_doubt:
        return None
    if found.low is None or found.high is None:
        return None
    return Estimate(found.value, found.low, found.high)


def _apart(firm: Mapping[int, Estimate], is_count: bool) -> list[int]:
    """Those beyond the group's own scatter, whose intervals are clear of the typical one."""
    if len(firm) < MIN_PEERS:
        return []
    middle = median(each.value for each in firm.values())
    low, high = median(e.low for e in firm.values()), median(e.high for e in firm.values())
    scatter = MAX_DEVIATIONS * median(abs(each.value - middle) for each in firm.values())
    is_exact = is_count and low == high  # one core fewer is news
    limit = max(scatter, 0 if is_exact else MIN_DISTANCE * abs(middle))
    return [
        at
        for at, each in firm.items()
        if abs(each.value - middle) > limit and (each.low > high or each.high < low)
    ]


def _usual_conditions(rows: Sequence[Row]) -> dict[str, str]:
    """Those that more than half of the rows with any share."""
    counts = Counter(item for row in rows for item in row.conditions.items())
    known = sum(bool(row.conditions) for row in rows)
    return {key: value for (key, value), count in counts.items() if 2 * count > known}
