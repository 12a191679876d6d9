"""Holds the hardware's counters against what was counted, where both cannot be true."""

from collections.abc import Mapping, Sequence

from vkbench.model.findings import Report
from vkbench.profiling import roofs
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.limits.limit import OVERSHOOT, Limit
from vkbench.profiling.wording import format_share, label

# A counter's 100% is the data sheet's, and a roof is measured, so only a wide gap tells.
TOLERATED_RATIO = 2
TOLERATED_SHARE = 0.1
ROUTINE_OPERATIONS = 32  # at most, for a division or a special function


def contradictions(
    counters: Mapping[str, float],
    counted: Counted,
    limits: Sequence[Limit],
    time_ns: float,
    report: Report,
    *,
    spills: bool,
) -> dict[str, str]:
    """By counter, why it is not to be used. `counters` are percentages of the kernel's own time."""
    least = {
        each.counter: _least_share(each) for each in limits if each.firm and not each.passes_roof
    }
    if "arithmetic_percent" in counters:
        least.update(_least_of_pipes(limits).items())
    most, reasons = _most_shares(counted, time_ns, report, spills), {}
    for name, percent in counters.items():
        shown = f"the {label(name)} counter shows {percent:.0f}%"
        if percent / 100 < least.get(name, 0) / TOLERATED_RATIO - TOLERATED_SHARE:
            reasons[name] = f"{shown}, and the counted work needs {format_share(least[name])}"
        elif name in most and percent / 100 > most[name] * TOLERATED_RATIO + TOLERATED_SHARE:
            reasons[name] = f"{shown}, and the counted work explains {format_share(most[name])}"
    if "arithmetic_percent" in reasons and "special_percent" in counters:  # which is a part of it
        reasons.setdefault("special_percent", "nor is the special-function counter, a part of it")
    return reasons


def _least_share(limit: Limit) -> float:
    """Some counters count lanes and not warps, and a cache may keep some of DRAM's data."""
    share = limit.cured_share if limit.bound == "divergence" else limit.share or 0
    return share * OVERSHOOT / limit.most_share


def _least_of_pipes(limits: Sequence[Limit]) -> dict[str, float]:
    """Mali counts pipes, each of which does several kinds of work."""

    def least(*bounds: str) -> float:
        sure = (it for it in limits if it.firm and not it.passes_roof and it.bound in bounds)
        return max(map(_least_share, sure), default=0.0)

    arithmetic = least("compute", "divergence", "special")
    names = ("arithmetic_percent", "cores_active_percent")
    return {**dict.fromkeys(names, arithmetic), "special_percent": least("special")}


def _most_shares(
    counted: Counted, time_ns: float, report: Report, spills: bool
) -> dict[str, float]:
    """If the compiler removed nothing, and no cache held anything."""
    # Integers, moves and conversions may share the lanes, and a function is a routine on some.
    others = counted.integer_ops + counted.other_float_ops + counted.subgroup_ops
    routines = ROUTINE_OPERATIONS * counted.special_ops
    slots = 2 * (sum(counted.flops.values()) + others + routines) / counted.active_lane_share
    moved = sum(
        each.warps * each.pattern.requests * counted.geometry.line_bytes
        if each.pattern
        else each.executions * max(each.size_bytes, counted.geometry.line_bytes)
        for each in counted.accesses
        if each.memory != "shared"
    )
    work = {
        "fp32_percent": ("fp32", slots + 2 * counted.matrix_ops),
        "arithmetic_percent": ("fp32", slots + 2 * counted.matrix_ops),
        "fp64_percent": ("fp64", slots if counted.flops["fp64"] or counted.special_ops else 0),
        "matrix_percent": ("fp16 matrix", counted.matrix_ops + 2 * counted.flops["fp16"]),
    }
    work |= {} if spills else {"dram_percent": ("DRAM", moved)}
    found = roofs.roofs_for(report, "fp32")
    shares = {
        name: amount / time_ns / roof.value
        for name, (unit, amount) in work.items()
        if (roof := found.roof(unit))
    }
    used = {each.memory for each in counted.accesses}
    idle = ["texture_percent"] * ("image" not in used)
    idle += ["load_store_percent"] * (not used and not spills)
    return shares | dict.fromkeys(idle, 0.0)
