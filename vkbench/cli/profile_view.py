"""A profile as lines for the terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from vkbench.model.estimate import Estimate
from vkbench.model.units import format_bytes
from vkbench.profiling.cautions import spill_warnings
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.counting.wording import remarks_on, summary_lines
from vkbench.profiling.result import ConstantSweep, KernelCounters, Position, Profile
from vkbench.profiling.wording import format_reading, format_share, format_time, label
from vkbench.reporting.text import format_number, format_rate

HEADING_WIDTH = 10
READINGS_WIDTH = 110  # a phone has twenty
HOTTEST_LINES = 5
HOT_SHARE = 0.03
SOURCE_WIDTH = 70


def describe(profile: Profile) -> Iterator[str]:
    verdict, sensors = profile.verdict, profile.counters.whole.sensors
    sections = {
        "Dispatch": _dispatch(profile),
        "Sweep": _sweep(profile.sweep) if profile.sweep else [],
        "Sequence": _sequence(profile),
        "Time": [_time(profile.time_ns, flagged=profile.flagged) + ", cold" * profile.cold],
        "Output": ["as expected"] * profile.checked,
        "Counted": summary_lines(profile.counted) if profile.counted else [],
        "Hottest": _hottest(profile.counted) if profile.counted else [],
        "Roofline": _position(profile.roofline),
        "Compiler": _rows([f"{name} {value:,}" for name, value in profile.statistics.items()]),
        "Counters": _counters(profile.counters),
        "Sensors": [_readings(sensors)] if sensors else [],
        "Not read": _unavailable(profile.unavailable),
        "Verdict": [verdict.summary, *(f"- {line}" for line in verdict.evidence), verdict.advice],
        "Saved": profile.files,
    }
    yield f"{profile.shader} on {profile.device.label} ({profile.engine} engine)"
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            yield f"{'' if number else heading:{HEADING_WIDTH}}{line}"


def _shape(counts: Sequence[int]) -> str:
    used = max(axis for axis, count in enumerate(counts) if count > 1 or axis == 0)
    return " x ".join(f"{count:,}" for count in counts[: used + 1])


def _dispatch(profile: Profile) -> list[str]:
    noun = "workgroup" if max(profile.workgroups) == 1 else "workgroups"
    grid = f"{_shape(profile.workgroups)} {noun} of {_shape(profile.workgroup_size)}"
    if profile.shared_bytes:
        grid += f", each with {format_bytes(profile.shared_bytes)} of shared memory"
    buffers = [
        f"{each.name or each.binding} {format_bytes(each.size_bytes)} ({each.origin})"
        for each in profile.buffers
    ]
    constants = [
        f"{name}={value}" for name, value in (*profile.push.items(), *profile.spec.items())
    ]
    params = [f"{name}={value}" for name, value in profile.params.items()]
    return [grid, *_rows(buffers), *_rows([*constants, *profile.defines]), *_rows(params)]


def _sequence(profile: Profile) -> list[str]:
    return [
        f"{number}. {each.shader}, {_shape(each.workgroups)} of {_shape(each.workgroup_size)}: "
        + _time(each.time_ns, flagged=False)
        for number, each in enumerate(profile.launches, 1)
    ]


def _rows(items: Sequence[str], length: int = 4) -> list[str]:
    return [", ".join(items[at : at + length]) for at in range(0, len(items), length)]


def _time(time_ns: Estimate, *, flagged: bool) -> str:
    interval = f"{format_time(time_ns.low)} to {format_time(time_ns.high)}"
    return f"{format_time(time_ns.value)} ({interval}){', flagged' * flagged}"


def _sweep(sweep: ConstantSweep) -> list[str]:
    names = [f"{sweep.constant}={point.value}" for point in sweep.points]
    lines = []
    for name, point in zip(names, sweep.points, strict=True):
        parts = [_time(point.time_ns, flagged=point.flagged)] if point.time_ns else []
        parts += ["best"] * (point.value == sweep.best)
        parts += ["ties with the best"] * (point.value in sweep.tied)
        parts += ["spills" for _ in spill_warnings(point.statistics)]
        parts += [f"left out: {point.excluded}"] if point.excluded else []
        lines.append(f"{name:{max(map(len, names))}}  {'  '.join(parts)}")
    return lines


def _hottest(counted: Counted) -> list[str]:
    ranked = sorted(counted.lines, key=lambda each: -each.issue_share)[:HOTTEST_LINES]
    lines = []
    for each in (each for each in ranked if each.issue_share >= HOT_SHARE):
        source = (
            each.text if len(each.text) <= SOURCE_WIDTH else f"{each.text[: SOURCE_WIDTH - 3]}..."
        )
        lines.append(f"{each.issue_share:4.0%}  {each.file}:{each.line}  {source}".rstrip())
        lines += [f"      {remark}" for remark in remarks_on(each, counted)]
    return lines


def _position(place: Position) -> list[str]:
    parts = []
    if place.gflops is not None:
        unit = "GOP/s" if place.precision.startswith("int") else "GFLOP/s"
        parts.append(f"{format_rate(place.gflops, unit)} in {place.precision}")
    if place.gbps is not None:
        parts.append(format_rate(place.gbps, "GB/s"))
    if place.flops_per_byte is not None:
        parts.append(f"{format_number(place.flops_per_byte)} FLOP/B")
    if place.share_of_roof is not None:
        parts.append(f"{format_share(place.share_of_roof)} of the roof")
    return [", ".join(parts), f"ceilings: {place.source or 'not measured'}"] if parts else []


def _readings(values: Mapping[str, float]) -> str:
    return ", ".join(format_reading(name, value) for name, value in values.items())


def _counters(counters: KernelCounters) -> list[str]:
    if not (read := {**counters.whole.counters, **counters.whole.derived}):
        return []
    ran = "" if counters.duty is None else f", in which it ran {counters.duty:.0%} of the time"
    return [
        f"as read over {counters.whole.seconds:.1f} s{ran}:",
        *textwrap.wrap(_readings(read), READINGS_WIDTH),
        *(f"not used: {reason}" for reason in counters.unused.values()),
    ]


def _unavailable(reasons: Mapping[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(label(name))
    return [f"{', '.join(group)}: {reason}" for reason, group in names.items()]
