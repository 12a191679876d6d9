"""Whether runs of one card bear out each other's intervals. Each check gives a line and faults."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from statistics import median

import vkbench
from vkbench.model.findings import Finding, Report

MAX_DISJOINT_SHARE = 0.02
PEAK_HALF_WIDTH, LATENCY_HALF_WIDTH = 0.01, 0.03
LEVEL_TOLERANCE = 0.15
GATE_PERCENT = 5
HIERARCHY = "BufferCacheHierarchyPChase"

Runs = Mapping[str, Report]


@dataclass(frozen=True)
class Outcome:
    summary: str
    faults: Sequence[str] = ()
    remarks: Sequence[str] = ()


def findings_of(run: Report) -> dict[str, Finding]:
    return {
        f"{aspect}.{name}": finding
        for aspect, result in run.aspects.items()
        for name, finding in result.findings.items()
        if finding.source != "driver"
    }


def are_disjoint(first: Finding, second: Finding) -> bool:
    if isinstance(first.value, str) or isinstance(second.value, str):
        return first.value != second.value
    highest_low = max(first.low or 0, second.low or 0)
    return highest_low > min(first.high or math.inf, second.high or math.inf)


def _half_width(finding: Finding) -> float:
    """Its wider side, as a share of the value."""
    value = float(finding.value)
    return max((finding.high or math.inf) - value, value - (finding.low or 0)) / value


def overlap(idle: Runs) -> Outcome:
    pairs, disjoint = 0, Counter[str]()
    for first, second in combinations(map(findings_of, idle.values()), 2):
        shared = first.keys() & second.keys()
        pairs += len(shared)
        disjoint.update(name for name in shared if are_disjoint(first[name], second[name]))
    share = disjoint.total() / max(pairs, 1)
    summary = f"{disjoint.total():,} of {pairs:,} pairs of intervals are disjoint ({share:.2%})"
    worst = [f"{name}: {count} pairs" for name, count in disjoint.most_common(8)]
    return Outcome(summary, worst) if share > MAX_DISJOINT_SHARE else Outcome(summary, (), worst)


def widths(idle: Runs, kind: str) -> Outcome:
    """A peak is a finding that won a search over kernel shapes."""
    most = PEAK_HALF_WIDTH if kind == "peak" else LATENCY_HALF_WIDTH
    found: dict[str, list[float]] = {}
    for run in idle.values():
        for name, finding in findings_of(run).items():
            if finding.shape if kind == "peak" else name.endswith("latency_ns"):
                found.setdefault(name, []).append(_half_width(finding))
    every = [width for each in found.values() for width in each]
    wide = [
        f"{name}: up to ±{max(each):.1%}, in {sum(width > most for width in each)} runs"
        for name, each in found.items()
        if max(each) > most
    ]
    within = sum(width <= most for width in every)
    typical = f"median ±{median(every):.2%}" if every else "none measured"
    return Outcome(
        f"{within} of {len(every)} {kind} intervals are within ±{most:.0%} ({typical})", wide
    )


def limits(runs: Runs, highest: Mapping[str, float]) -> Outcome:
    tops = {
        name: max(
            float(found[name].value) for found in map(findings_of, runs.values()) if name in found
        )
        for name in highest
        if any(name in findings_of(run) for run in runs.values())
    }
    faults = [f"{name} was never measured" for name in highest if name not in tops]
    faults += [f"{name} reached {top:,.0f}" for name, top in tops.items() if top > highest[name]]
    shown = ", ".join(f"{name} {top / highest[name]:.2%}" for name, top in tops.items())
    return Outcome(
        f"peaks at their highest, of the hardware's limit: {shown or 'none given'}", faults
    )


def beside_neighbour(name: str, run: Report, idle: Runs, *, is_light: bool) -> Outcome:
    """Nothing stated may contradict every idle run. A light load may cost no count."""
    found, references = findings_of(run), [findings_of(each) for each in idle.values()]
    faults, withheld = [], 0
    for key in dict.fromkeys(key for each in references for key in each):
        usual = [each[key] for each in references if key in each]
        is_count = len(usual) == len(idle) and all(each.basis == "exact" for each in usual)
        finding = found.get(key)
        withheld += finding is None
        if is_light and is_count and (finding is None or finding.basis != "exact"):
            faults.append(f"{key} is not exact")
        elif finding and all(are_disjoint(finding, each) for each in usual):
            faults.append(f"{key} is {finding.value}, and idle {usual[0].value}")
        if is_light and key.startswith(HIERARCHY) and key.endswith("size_bytes"):
            size = median(float(each.value) for each in usual)
            if finding is None or abs(float(finding.value) / size - 1) > LEVEL_TOLERANCE:
                faults.append(f"{key} is not within {LEVEL_TOLERANCE:.0%} of idle")
    bounds = sum(each.basis == "bound" for each in found.values())
    summary = f"{name}: {len(found)} findings stated, {bounds} of them bounds; {withheld} withheld"
    return Outcome(summary, faults)


def gate(idle: Runs, heavy: Runs) -> Outcome:
    def failures(base: Report, other: Report) -> Sequence[str]:
        return vkbench.compare(str(base.path), str(other.path), fail_over=GATE_PERCENT).failures

    pairs = list(permutations(idle, 2))
    alarms = [f"{a} to {b}: {each[0]}" for a, b in pairs if (each := failures(idle[a], idle[b]))]
    base = next(iter(idle.values()))
    passed = [f"{name} passes" for name, run in heavy.items() if not failures(base, run)]
    return Outcome(
        f"the {GATE_PERCENT}% gate passes {len(pairs) - len(alarms)} of {len(pairs)} idle pairs, "
        f"and fails {len(heavy) - len(passed)} of {len(heavy)} runs beside the heavy load",
        [*alarms, *passed],
    )
