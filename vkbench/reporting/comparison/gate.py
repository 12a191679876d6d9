"""`--fail-over`: which figures the baseline can guard, and how each other input stands on them."""

import math
from collections.abc import Iterator, Sequence

from vkbench.aspects.transfer import HOST_BOUND
from vkbench.model.findings import Finding
from vkbench.model.shell import quoted
from vkbench.reporting.comparison import guarding, sweeps
from vkbench.reporting.comparison.checks import has_anything, is_copy
from vkbench.reporting.comparison.guarding import Outcome
from vkbench.reporting.comparison.inputs import Key, Kind, Side
from vkbench.reporting.comparison.model import Figure, Gate, Row
from vkbench.reporting.comparison.wording import unjudged_lines

# Its rounds share one placement of the processes on the host's cores, and a rerun gets another.
OF_THE_HOST = {("DispatchLatency", "dispatch_round_trip_us")}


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
        outcomes = list(_outcomes(kind, base, side, percent / 100))
        guarded |= {each.key: None for each in outcomes if each.standing}
        unguarded |= {each.key: each.why for each in outcomes if not each.standing}
        failures += [
            f"{side.letter}: {each.key[0]}: {each.key[1]} {each.why}"
            for each in outcomes
            if each.standing == "worse"
        ]
        open_ = [Figure(*o.key, o.why, side.letter) for o in outcomes if o.standing == "unjudged"]
        if open_:
            advice += _rerun(kind, side, open_)
        elif not any(each.standing for each in outcomes) and not is_copy(base, side):
            open_ = [Figure("", "anything", f"A pins no figure down to {percent:g}%", side.letter)]
            advice.append(_better_baseline(base))
        unjudged += open_
    left_out = tuple(Figure(*key, why) for key, why in unguarded.items() if key not in guarded)
    gate = Gate(
        len(guarded), left_out, tuple(unjudged), allow_unjudged, tuple(dict.fromkeys(advice))
    )
    return gate, (*failures, *(() if allow_unjudged else unjudged_lines(gate)))


def _outcomes(kind: Kind, base: Side, side: Side, threshold: float) -> Iterator[Outcome]:
    if kind != "heatmap":
        yield from _figures(base, side, list(base.findings), threshold, threshold)
        return
    for group in base.curves:
        keys = [key for key in base.findings if key[0] == group]
        if base.has_samples and side.has_samples:
            cells = _figures(base, side, keys, threshold, max(threshold, sweeps.PLACEMENT))
            yield from sweeps.less_chance(list(cells), base, side, threshold)
        else:
            yield from sweeps.without_samples(base, side, keys, threshold)


def _figures(
    base: Side, side: Side, keys: Sequence[Key], threshold: float, gross: float
) -> Iterator[Outcome]:
    """A figure too wide to guard still fails if the intervals lie more than `gross` apart."""
    for key in keys:
        before, after = base.findings[key], side.findings.get(key)
        if after is None and before.source != "driver" and {key, (key[0], "")} & side.broken:
            yield guarding.lost(key, side)
        elif not guarding.is_speed(before):
            continue
        elif key in OF_THE_HOST:
            yield Outcome(key, None, "since it times the host more than the device")
        elif before.warning or key in base.unconfirmed:
            yield Outcome(key, None, "in doubt in A")
        elif after and _host_set_it(before, after):
            yield Outcome(key, None, f"since the host set it in {side.letter}")
        elif guarding.least_threshold(before) <= threshold:
            yield (
                guarding.judged(key, before, after, threshold)
                if after
                else guarding.unknown(key, side)
            )
        elif after and guarding.proven_loss(before, after) > gross:
            yield Outcome(key, "worse", guarding.change_text(before, after))
        else:
            yield Outcome(key, None, f"with an interval wider than {100 * threshold:g}% in A")


def _host_set_it(before: Finding, after: Finding) -> bool:
    """Within what the placement of a process's pages can cost. A slower link loses half."""
    by_host = after.basis == "host" or HOST_BOUND in (after.warning or "")
    return by_host and guarding.loss(before, before.value, after.value) <= sweeps.PLACEMENT


def _rerun(kind: Kind, side: Side, figures: Sequence[Figure]) -> list[str]:
    again = f"Measure {side.letter} again on an idle device"
    if kind == "heatmap":
        return [f"{again}, with A's options and a --budget, which buys more allocations."]
    groups = list(dict.fromkeys(each.group for each in figures))
    if side.folder is None:
        return [f"{again}: {', '.join(groups)}."]
    words = ["vkbench", "arch", "--clear", ",".join(groups), "--out", side.folder]
    # A run saves neither how its device was reached nor where a loaded file lies.
    files = dict.fromkeys(side.sources[name].get("file") for name in groups if name in side.sources)
    loads = "".join(f", and --load with the path of {file}" for file in files if file)
    command = " ".join(map(quoted, words))
    return [f"{again}, adding the flags that it was measured with{loads}:", command]


def _better_baseline(base: Side) -> str:
    speeds = [each for each in base.findings.values() if guarding.is_speed(each)]
    if not speeds:
        return "A has no rate and no latency; measure an aspect that gives one, such as Gflops."
    half = sorted(map(guarding.least_threshold, speeds))[(len(speeds) - 1) // 2]
    again = "Measure A again on an idle device"
    if half >= 1:
        return f"{again}."
    return (
        f"{again}, or give --fail-over {math.ceil(100 * half)}, which guards half of its figures."
    )
