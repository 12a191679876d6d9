"""`--fail-over`: which figures the baseline can guard, and how each other input stands on them."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vkbench.analysis.estimator import MIN_ROUNDS, estimate
from vkbench.model.findings import Finding
from vkbench.model.samples import Measurement, Sample
from vkbench.reporting.comparison import guarding
from vkbench.reporting.comparison.checks import has_anything, is_copy
from vkbench.reporting.comparison.inputs import Key, Kind, Side
from vkbench.reporting.comparison.model import Figure, Gate, Row
from vkbench.reporting.comparison.wording import unjudged_lines
from vkbench.reporting.text import format_finding, format_interval

WHOLE = "the median cell"
_UNCHANGED = Finding(1.0, "", 1.0, 1.0, better="higher")


@dataclass(frozen=True)
class _Outcome:
    key: Key
    standing: guarding.Standing | None  # None for a figure that is not guarded
    why: str = ""


def run_gate(
    kind: Kind, sides: Sequence[Side], rows: Sequence[Row], percent: float, allow_unjudged: bool
) -> tuple[Gate, tuple[str, ...]]:
    """What was guarded, and the reasons to fail."""
    base, guarded = sides[0], dict[Key, None]()
    unguarded: dict[Key, str] = {}
    failures, unjudged, advice = list[str](), list[Figure](), list[str]()
    for index, side in enumerate(sides[1:], 1):
        if side.identity != base.identity:
            failures.append(
                f"{side.letter}: the device changed from {base.device} to {side.device}"
            )
        if not has_anything(rows, index):
            failures.append(f"{side.letter}: there is nothing to compare with A")
            continue
        outcomes = list(_outcomes(base, side, percent / 100))
        guarded |= {each.key: None for each in outcomes if each.standing}
        unguarded |= {each.key: each.why for each in outcomes if not each.standing}
        failures += [
            f"{side.letter}: {each.key[0]}: {each.key[1]} {each.why}"
            for each in outcomes
            if each.standing == "worse"
        ]
        open_ = [Figure(*o.key, o.why, side.letter) for o in outcomes if o.standing == "unjudged"]
        if open_:
            advice.append(_rerun(kind, side, open_))
        elif not any(each.standing for each in outcomes) and not is_copy(base, side):
            open_ = [Figure("", "anything", f"A pins no figure down to {percent:g}%", side.letter)]
            advice.append(_better_baseline(base))
        unjudged += open_
    left_out = tuple(Figure(*key, why) for key, why in unguarded.items() if key not in guarded)
    gate = Gate(
        len(guarded), left_out, tuple(unjudged), allow_unjudged, tuple(dict.fromkeys(advice))
    )
    return gate, (*failures, *(() if allow_unjudged else unjudged_lines(gate)))


def _outcomes(base: Side, side: Side, threshold: float) -> Iterator[_Outcome]:
    # Without samples a cell's interval is only assumed, but the cells together are evidence.
    pooled = not (base.has_samples and side.has_samples)
    for key, before in base.findings.items():
        if before.source == "driver":
            continue
        after = side.findings.get(key)
        if after is None and {key, (key[0], "")} & side.broken:
            yield _Outcome(key, "worse", f"is lost ({side.why_missing(key)})")
        elif not guarding.is_speed(before):
            continue
        elif after is None and pooled and not before.warning:
            yield _Outcome(key, "unjudged", side.why_missing(key))
        elif why := _why_unguarded(base, key, threshold, pooled):
            # However loose a figure is, a change can be too large for that to explain it.
            steady = key not in base.unconfirmed
            if after and steady and guarding.proven_loss(before, after) > threshold:
                yield _Outcome(key, "worse", _change(before, after))
            else:
                yield _Outcome((key[0], "single cells") if pooled else key, None, why)
        elif after is None:
            yield _Outcome(key, "unjudged", side.why_missing(key))
        else:
            yield _judged(key, before, after, threshold)
    if pooled and not is_copy(base, side):
        for group in base.curves:
            if ratio := _median_ratio(base, side, group):
                yield _judged((group, WHOLE), _UNCHANGED, ratio, threshold)


def _why_unguarded(base: Side, key: Key, threshold: float, pooled: bool) -> str | None:
    found = base.findings[key]
    if pooled:
        return "for want of samples"
    if found.warning or key in base.unconfirmed:
        return "in doubt in A"
    if found.low is None or found.high is None:
        return "only a bound in A"
    if guarding.least_threshold(found) > threshold:
        return f"wider than ±{100 * threshold / guarding.RUNS:g}% in A"
    return None


def _judged(key: Key, before: Finding, after: Finding, threshold: float) -> _Outcome:
    standing = guarding.standing(before, after, threshold)
    if standing != "unjudged":
        return _Outcome(key, standing, _change(before, after))
    if before.unit != after.unit:
        return _Outcome(key, standing, f"it is in {after.unit}, against {before.unit}")
    if after.warning:
        return _Outcome(key, standing, after.warning.rstrip("."))
    if after.low is None or after.high is None:
        return _Outcome(key, standing, f"it is only a {format_interval(after) or 'value'}")
    if key[1] == WHOLE:
        return _Outcome(key, standing, f"it is {format_interval(after)} times that of A")
    return _Outcome(key, standing, f"{format_interval(after)}, against {format_finding(before)}")


def _change(before: Finding, after: Finding) -> str:
    size = 100 * guarding.loss(before, before.value, after.value)
    way = "lower" if before.better == "higher" else "higher"
    return f"is {size:.1f}% {way}" if math.isfinite(size) else f"is {way}"


def _median_ratio(base: Side, side: Side, group: str) -> Finding | None:
    """Each cell that both measured is one round of the ratio between the two sweeps."""
    pairs = [
        (before, after)
        for key, before in base.findings.items()
        if key[0] == group and not before.warning and (after := side.findings.get(key))
    ]
    if len(pairs) < MIN_ROUNDS:
        return None
    second_ns = 1e9  # so long that the timer's resolution adds nothing
    samples = (Sample(1, second_ns * float(a.value) / float(b.value)) for a, b in pairs)
    ratio = estimate([Measurement((each,), "native") for each in samples]).inverted()
    warning = next((after.warning for _, after in pairs if after.warning), None)
    return replace(_UNCHANGED, **vars(ratio.scaled(second_ns)), warning=warning)


def _rerun(kind: Kind, side: Side, figures: Sequence[Figure]) -> str:
    again = f"Measure {side.letter} again on an idle device"
    if kind == "heatmap":
        return f"{again}, with A's options and a --budget, which buys more allocations."
    groups = list(dict.fromkeys(each.group for each in figures))
    if side.folder is None:
        return f"{again}: {', '.join(groups)}."
    files = dict.fromkeys(side.sources[name]["file"] for name in groups if name in side.sources)
    words = ["--clear", ",".join(groups), *(word for file in files for word in ("--load", file))]
    return f"{again}: {shlex.join(['vkbench', 'arch', *words, '--out', side.folder])}"


def _better_baseline(base: Side) -> str:
    speeds = [each for each in base.findings.values() if guarding.is_speed(each)]
    if not speeds:
        return "A has no rate and no latency; measure an aspect that gives one, such as Gflops."
    half = sorted(map(guarding.least_threshold, speeds))[(len(speeds) - 1) // 2]
    wider = f", or give --fail-over {math.ceil(100 * half)}, which guards half of its figures"
    return f"Measure A again on an idle device{wider if half < 1 else ''}."
