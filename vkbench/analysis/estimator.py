"""The one way from samples to a value with an interval; docs/timing.md gives the reasons.

Plain Python, so that a quick command need not import scipy.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median

from vkbench.model.estimate import Estimate
from vkbench.model.samples import Measurement, Sample

MIN_ROUNDS = 3  # the fewest whose scatter gives an interval
TIMER_RESOLUTION_NS = 200  # two timestamps, on the coarsest tick that a GPU is known to have
ASSUMED_HALF_WIDTH = 0.02  # stands in for that scatter, where there are fewer rounds
SUBMISSION_DOUBT = 0.5  # work may cost this much more or less to submit than an empty dispatch
STEADY_HALF_WIDTH = 0.01
DISAGREEMENT = 1.1  # of two rounds this far apart, the slower was disturbed
_REFERENCE_JITTER = 0.015  # a larger slowdown is real, whatever a single round shows
# An interruption adds more than this share of a dispatch, and than so many spreads of the fastest.
_MIN_INTERRUPTION, _FENCE_SPREADS = 0.01, 6
# Student's t at 95%, by degrees of freedom; beyond these, 2.2 is near enough.
_STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31}


def _fence(times_ns: Sequence[float]) -> tuple[float, float]:
    """The slowest of the fastest third, and how far above it an interruption begins."""
    fastest = sorted(times_ns)[: max(2, math.ceil(len(times_ns) / 3))]
    spread = fastest[-1] - fastest[0]
    return fastest[-1], max(_MIN_INTERRUPTION * fastest[0], _FENCE_SPREADS * spread)


def undisturbed(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Those that nothing interrupted. Another program only ever adds time to a dispatch, so where
    the fastest agree closely, the rest are outliers. Both halves of a difference must be clean."""
    top_ns, slack_ns = _fence([each.time_ns for each in samples])
    base_top_ns, base_slack_ns = _fence([each.base_time_ns for each in samples])
    # The halves share the jitter of a start. Leaving it out of only one would bias the difference.
    slack_ns = max(slack_ns, base_slack_ns)
    fence_ns, base_fence_ns = top_ns + slack_ns, base_top_ns + slack_ns
    return [
        each for each in samples if each.time_ns <= fence_ns and each.base_time_ns <= base_fence_ns
    ] or samples


def trusted(rounds: Sequence[Measurement]) -> Sequence[Measurement]:
    """The rounds that were not flagged, if there are any."""
    return [each for each in rounds if not each.flagged] or rounds


def clean_times(taken: Measurement) -> list[float]:
    return [sample.ns_per_iteration for sample in undisturbed(taken.samples)]


def _clean_times_by_round(rounds: Sequence[Measurement]) -> list[list[float]]:
    """Where most of a round was interrupted, only the other rounds show which samples were not.
    A round with no sample as fast as theirs differs for another reason, and is judged alone."""
    alike: dict[float, list[Sample]] = {}
    for sample in (sample for each in rounds for sample in each.samples):
        alike.setdefault(sample.iterations, []).append(sample)
    clean = {sample for each in alike.values() for sample in undisturbed(each)}
    kept = [[it for it in each.samples if it in clean] or each.samples for each in rounds]
    return [[sample.ns_per_iteration for sample in undisturbed(each)] for each in kept]


def _median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The order statistics that hold the median 95% of the time (the range, below 9)."""
    ordered = sorted(values)
    rank = max(0, math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2))
    return ordered[rank], ordered[-1 - rank]


def is_steady(samples: Sequence[Sample]) -> bool:
    values = [sample.ns_per_iteration for sample in undisturbed(samples)] if samples else []
    if len(values) < 3:
        return False
    low, high = _median_interval(values)
    return high - low <= 2 * STEADY_HALF_WIDTH * median(values)


def is_confirmed(rounds: Sequence[Measurement]) -> bool:
    """Whether two clean rounds agree on the value."""
    values = [median(clean_times(each)) for each in rounds if not each.flagged]
    if len(values) < 2:
        return False
    value = _middle(values)
    return sum(value / DISAGREEMENT <= each <= value * DISAGREEMENT for each in values) >= 2


def _middle(values: Sequence[float]) -> float:
    ordered = sorted(values)
    lower, upper = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return lower if upper > DISAGREEMENT * lower else (lower + upper) / 2


def _margin(values: Sequence[float]) -> float:
    """The factor within which the middle of as many new rounds would lie (Tukey and McLaughlin's
    winsorized t, on logarithms, so that one round in five may be an outlier)."""
    logs, cut = sorted(map(math.log, values)), len(values) // 5
    kept = logs[cut : len(logs) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    # Not `stdev`, whose exact fractions take longer than all the rest of an estimate.
    deviation = math.dist(winsorized, [fmean(winsorized)] * len(logs)) / math.sqrt(len(logs) - 1)
    error = deviation * math.sqrt(len(logs)) / len(kept)
    off_centre = abs(fmean(kept) - median(kept))
    return math.exp(_STUDENT_T.get(len(kept) - 1, 2.2) * error + off_centre)


def _submitting_ns(rounds: Sequence[Measurement]) -> float:
    """What was taken off a sample on the host's clock. A difference cancels it instead."""
    firsts = [each.samples[0] for each in rounds]
    return median(0.0 if each.base_iterations else each.base_time_ns for each in firsts)


def _slowdown(rounds: Sequence[Measurement], shares: Sequence[float], most_share: float) -> float:
    """The most that a slow clock added to the value, of which each round's time is a share.

    The reference jitters by as much as a step of the clock. Each round that is no outlier gives a
    bound, and one that was no faster at a better clock shows that the clock cost no more.
    """
    usual = median(each.slowdown for each in rounds)
    if len(rounds) < MIN_ROUNDS or usual > 1 + _REFERENCE_JITTER:
        return usual
    pairs = zip(rounds, shares, strict=True)
    bounds = sorted(it.slowdown / min(1, share) for it, share in pairs if share <= most_share)
    return min(usual, bounds[len(bounds) // 5])  # as in the margin, one in five may be an outlier


def estimate(
    rounds: Sequence[Measurement],
    assumed: float = ASSUMED_HALF_WIDTH,
    submission_doubt: float = SUBMISSION_DOUBT,
) -> Estimate:
    """Nanoseconds for an iteration, from separate rounds of one point.

    Back-to-back samples share whatever a rerun would change, so the interval comes from how the
    rounds differ. With too few of them, it is at least `assumed` of the value on either side.
    """
    rounds = trusted(rounds)
    times = _clean_times_by_round(rounds)
    medians = [median(each) for each in times]
    value = _middle(medians)
    if len(rounds) >= MIN_ROUNDS:
        margin = _margin(medians)
        low, high, basis = value / margin, value * margin, "rounds"
    else:
        low, high = _median_interval([time for each in times for time in each])
        low, high = min(low, *medians, value / (1 + assumed)), max(high, *medians)
        high, basis = max(high, value * (1 + assumed)), "assumed"
    span_ns = median(each.samples[0].time_ns - each.samples[0].base_time_ns for each in rounds)
    tick = 1 + TIMER_RESOLUTION_NS / max(span_ns, TIMER_RESOLUTION_NS)
    if doubt_ns := submission_doubt * _submitting_ns(rounds):
        doubt = 1 + doubt_ns / span_ns
        low, high, basis = low / doubt, high * doubt, "assumed"
    # Where the reference kernel ran slow, the truth may be that much faster.
    slowdown = _slowdown(rounds, [each / value for each in medians], high / value)
    # Rounds of one second share a clock that a rerun will not have.
    wander = 1 + max(each.wander for each in rounds)
    low, high = min(low, value / tick) / slowdown / wander, max(high, value * tick) * wander
    return Estimate(value, low, high, basis)


def standard_error(rounds: Sequence[Measurement], value: float) -> float:
    """Of a curve's point, as a share of its value; 0 where one sample shows none."""
    times = [time for each in trusted(rounds) for time in clean_times(each)]
    # 1.86: from a median absolute deviation to the standard error of a median, less the root.
    error = 1.86 * median(abs(each / value - 1) for each in times) / math.sqrt(len(times))
    return max(error, 1e-4) if len(times) > 1 else 0.0
