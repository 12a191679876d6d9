"""Warnings from a kernel's inputs and shape, the compiler's statistics and the counters."""

import re
from collections.abc import Iterator, Mapping, Sequence

from vkbench.device.drivers.source import UNPROVEN
from vkbench.model.findings import Report
from vkbench.model.notices import Notice
from vkbench.profiling.buffers import Input
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.limits.arithmetic import DIVERGENT_SHARE, lane_loss
from vkbench.profiling.limits.limit import OVERSHOOT, Limit
from vkbench.profiling.result import KernelCounters, Position
from vkbench.profiling.roofs import trusted_number
from vkbench.profiling.wording import counted as count_of
from vkbench.profiling.wording import format_time

MAX_DRIFT = 1.25  # beyond this the repeated dispatches are not the work that was timed
MAX_OWN_PERCENT = 115  # the shader alone cannot pass 100, give or take the duty cycle's error
THROTTLED_PERCENT = 50
_SPILL = re.compile(r"spill|scratch|^local memory size$", re.IGNORECASE)


def input_warnings(inputs: Sequence[Input]) -> Iterator[Notice]:
    """Random data suits an array of samples, but not a block of counts, strides or indices."""
    blocks = [
        str(slot)
        for slot in (each.slot for each in inputs if each.is_generated)
        if any("int" in each.type and each.offset < slot.fixed_bytes for each in slot.fields)
        or (slot.kind == "uniform" and "int" in (slot.element or ""))
    ]
    if blocks:
        yield Notice(
            "random-parameters",
            f"The shader reads random values from {' and '.join(blocks)}.",
            "A count or an index among them changes how much work it does.",
            "Give the real values as a .npy file; a record array holds mixed types.",
        )


def shape_warnings(launch: BoundLaunch, report: Report, driver_warp: int) -> Iterator[Notice]:
    measured = trusted_number(report, "WarpSizeMethodB", "warp_size")
    measured = measured or trusted_number(report, "WarpSizeMethodA", "warp_size")
    warp, threads = int(measured or driver_warp), launch.workgroup_threads
    warp = min([warp, *report.device.subgroup_sizes])  # the compiler may choose the narrowest
    if warp and threads % warp:
        padded = -(-threads // warp) * warp
        whose = "the warp" if measured else "the driver's subgroup"
        yield Notice(
            "partial-warp",
            f"A workgroup of {threads} is no multiple of {whose} of {warp}.",
            f"That leaves {1 - threads / padded:.0%} of its lanes idle.",
            f"Try {padded}.",
        )
    cores = int(trusted_number(report, "CoreCount", "cores") or 0)
    if launch.workgroups < cores:
        yield Notice(
            "few-workgroups",
            f"The grid has {count_of(launch.workgroups, 'workgroup')} for {cores} cores.",
            "A workgroup runs on one core, so the others idle.",
        )


def spill_warnings(statistics: Mapping[str, float]) -> Iterator[Notice]:
    spills = [
        f"{name} {value:g}" for name, value in statistics.items() if _SPILL.search(name) and value
    ]
    if spills:
        yield Notice(
            "spills",
            f"The compiler keeps some of a thread's values in memory ({', '.join(spills)}).",
            "Too many are live at once, or an array is indexed by a variable.",
        )


def count_warnings(
    counted: Counted, position: Position, limits: Sequence[Limit]
) -> Iterator[Notice]:
    """`position` is that of the counts alone."""
    shares = {f"{position.precision} operations": position.compute_share}
    if position.memory_level == "level 1":  # a farther level may be outrun by way of a nearer
        shares["buffer traffic"] = position.memory_share
    passing = {name: share for name, share in shares.items() if (share or 0) > OVERSHOOT}
    passing |= {each.name: each.share for each in limits if each.firm and each.passes_roof}
    if passing:
        listed = ", ".join(f"{name} at {share:.1f} times" for name, share in passing.items())
        yield Notice(
            "count-passes-roof",
            f"A counted rate passes its roof: {listed}.",
            "Counts are of the SPIR-V: the driver removed work, or served many lanes at once.",
        )
    if counted.branches and counted.active_lane_share <= DIVERGENT_SHARE:
        cause, advice = lane_loss(counted)
        idle = f"{1 - counted.active_lane_share:.0%} of each warp's lanes are idle"
        if counted.branches[0].kind != "workgroup":  # partial-warp says that
            yield Notice("idle-lanes", f"On average {idle}, {cause}.", advice=advice)


def distrust(counters: KernelCounters, time_ns: float, start_ns: float = 0.0) -> Notice | None:
    """Why the verdict must do without these counters, if it must. Back to back, dispatches save
    up to `start_ns` each."""
    if not counters.while_running and counters.external_gbps is None:
        return None
    least_ns, most_ns = (time_ns - start_ns) / MAX_DRIFT, time_ns * MAX_DRIFT
    if counters.time_ns is not None and not least_ns <= counters.time_ns <= most_ns:
        return Notice(
            "counters-drift",
            f"While counters were read a dispatch took {format_time(counters.time_ns)}, "
            f"not {format_time(time_ns)}, so the verdict does without them.",
            "The clock changed, or the shader's work depends on what it wrote before.",
        )
    if max(counters.while_running.values(), default=0) > MAX_OWN_PERCENT:
        return Notice(
            "counters-shared",
            "The counters show more work than this shader can have done, so the verdict does "
            "without them.",
            "Another program is using the GPU.",
        )
    return None


def sensor_warnings(counters: KernelCounters) -> Iterator[Notice]:
    if source := next((it for it in counters.whole.sources.values() if UNPROVEN in it), None):
        yield Notice("counters-unproven", f"The counters come from {source}.")
    if counters.whole.sensors.get("throttled_percent", 0) >= THROTTLED_PERCENT:
        seen = "Under this shader, power or heat held the GPU's clock down."
        yield Notice("throttled", seen, "Long runs of it may be slower than the time given.")
