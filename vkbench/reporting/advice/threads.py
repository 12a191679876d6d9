"""Advice on workgroups, and on what registers cost in resident threads."""

import math
from collections.abc import Iterator
from dataclasses import replace

from vkbench.kernels.paths import VECTOR_BYTES
from vkbench.model.findings import Report
from vkbench.model.plots import Curve
from vkbench.model.units import format_bytes
from vkbench.reporting.advice.piece import Advice, inputs_of
from vkbench.reporting.trusted import Trusted, trusted, trusted_word

_SHARES = {"half": 2, "quarter": 4}


def workgroups(report: Report) -> Iterator[Advice]:
    warps = [trusted(report, f"WarpSizeMethod{method}.warp_size") for method in "AB"]
    if known := [warp for warp in warps if warp]:
        size = math.lcm(*(round(warp.value) for warp in known))
        text = f"Make workgroups a multiple of {size} threads; a part of a warp costs a whole one."
        formula = f"lcm({', '.join(warp.key for warp in known)})" if known[1:] else known[0].key
        yield Advice("workgroup_multiple", size, "threads", text, formula, inputs_of(*known))
    if resident := trusted(report, "Occupancy.resident_threads"):
        count = round(resident.value)
        text = f"Launch at least {count:,} threads to reach full occupancy."
        yield Advice("threads_to_fill", count, "threads", text, resident.key, inputs_of(resident))


def registers(report: Report) -> Iterator[Advice]:
    if most := trusted(report, "RegCount.registers_per_thread", any_width=True):
        limit = math.floor(most.low)
        text = f"Keep at most {limit} words live in a thread; past that, registers spill to memory."
        formula = f"low({most.key})"
        yield Advice("register_limit", limit, "registers", text, formula, {formula: most.low})
    pool, resident = trusted(report, "RegCount.registers_per_core"), _counted_threads(report)
    seen = trusted(report, "RegCount.full_occupancy_registers", any_width=True)
    counted = _counted_budget(seen) if seen else None
    if pool and resident and trusted_word(report, "RegCount.register_file") == "pooled":
        budget, *shares = _shares_of_pool(pool, resident, most.value if most else math.inf)
        if counted:
            inputs = {**budget.inputs, **counted.inputs}
            budget = replace(budget, text=f"{budget.text} {counted.text}", inputs=inputs)
        yield from (budget, *shares)
    elif counted:
        yield counted


def _counted_budget(seen: Trusted) -> Advice:
    words, formula = math.floor(seen.low), f"low({seen.key})"
    text = f"The probe kept full occupancy with {words} live words beside its own registers."
    if seen.value > words:
        text += f" It did with {seen.value:.0f} too, but the compiler may take more than it needs."
    return Advice("register_budget", words, "registers", text, formula, {formula: seen.low})


def _counted_threads(report: Report) -> Trusted | None:
    """At the narrowest wave width, where the registers were counted."""
    key, narrowest = "Occupancy.threads_per_core", min(report.device.subgroup_sizes, default=0)
    is_usual = narrowest in (0, report.device.subgroup_size)
    return trusted(report, key if is_usual else f"{key}_at_{narrowest}")


def _shares_of_pool(pool: Trusted, resident: Trusted, most: float) -> Iterator[Advice]:
    inputs, budget = inputs_of(pool, resident), round(pool.value / resident.value)
    text = (
        f"About {budget} registers a thread, as the compiler counts them, keep full occupancy: "
        f"{resident.value:,.0f} threads in a core. Addresses and counters are among them."
    )
    formula = f"round({pool.key} / {resident.key})"
    yield Advice("register_budget", budget, "registers", text, formula, inputs)
    for share, parts in _SHARES.items():
        if (count := round(parts * pool.value / resident.value)) <= most:
            text = f"About {count} registers leave {resident.value / parts:,.0f} threads in a core."
            formula = f"round({parts} * {pool.key} / {resident.key})"
            name = f"registers_at_{share}_occupancy"
            yield Advice(name, count, "registers", text, formula, inputs)


def occupancy_steps(report: Report) -> Iterator[Advice]:
    """The steps as they were counted, which the register probe's plot holds."""
    seen = trusted(report, "RegCount.full_occupancy_registers", any_width=True)
    plots = report.aspects["RegCount"].plots if seen else ()
    counted = [it for it in plots if isinstance(it, Curve) and it.name == "register_occupancy"]
    if not (seen and counted):
        return
    (curve,) = counted[0].series
    # From the heavy end, so that a dip where the compiler was wasteful makes no step.
    steps: list[tuple[float, float]] = []
    for live, threads in sorted(zip(curve.x, curve.y, strict=True), reverse=True):
        if not steps or threads > steps[0][1]:
            steps.insert(0, (live, threads))
    if len(steps) > 1:
        listed = ", ".join(f"{threads / steps[0][1]:.0%} at {live:.0f}" for live, threads in steps)
        text = f"Occupancy against the words live in a thread, as counted: {listed}."
        formula = f"the most live values at each count in the plot of {seen.key}"
        yield Advice("occupancy_steps", f"{len(steps)} steps", "", text, formula, inputs_of(seen))


def enough_occupancy(report: Report) -> Iterator[Advice]:
    if flying := trusted(report, "LatencyHiding.bytes_in_flight_per_core"):
        loads = round(flying.high / VECTOR_BYTES)
        text = (
            f"To stream from DRAM, keep {loads:,} loads of {VECTOR_BYTES} B under way in each "
            "core: so many threads, or fewer with several independent loads each."
        )
        inputs: dict[str, float | str] = {f"high({flying.key})": flying.high}
        formula = f"high({flying.key}) / {VECTOR_BYTES}"
        yield Advice("loads_in_flight", loads, "loads", text, formula, inputs)
    shared = trusted(report, "SharedCapacity.shared_bytes_per_core")
    if shared and (resident := trusted(report, "Occupancy.threads_per_core")):
        each = math.floor(shared.value / resident.value)
        text = (
            f"Up to about {each} B of shared memory for each thread, or "
            f"{format_bytes(256 * each)} for a workgroup of 256, leave full occupancy: the "
            f"driver gives a core {format_bytes(shared.value)}, whatever the chip has."
        )
        formula = f"floor({shared.key} / {resident.key})"
        yield Advice("shared_budget", each, "B", text, formula, inputs_of(shared, resident))
