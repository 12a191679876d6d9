"""Instructions: the throughput of each operation, and its latency when the next one needs it.

Expect rates in simple ratios to the fp32 FMA's. chains.py and its shaders say what keeps each
chain from being folded. An operation that the hardware lacks is timed as the driver emulates it,
but for a dot product or a shuffle whose machine code shows that.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from vkbench.kernels import chains
from vkbench.kernels.chains import ARITHMETIC, FUNCTIONS, TYPES, ChainShape, NumberType
from vkbench.kernels.listings import instruction_set_of
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import ProofError
from vkbench.probe import (
    Aspect,
    Axis,
    Context,
    Fault,
    Finding,
    Grid,
    Job,
    PeakSearch,
    Point,
    Probe,
    Reading,
    at_most,
    flagged_warning,
    lane_ceiling_gops,
    optional,
    read_peak,
    search_peaks,
    select,
    time_estimate,
    upper_bound,
    usual_width,
    wave_widths,
    why_absent,
)

RATE_PLOT, LATENCY_PLOT = "instruction_throughput", "instruction_latency"
TRIAL_MS = 0.3  # there are 35 searches; a dispatch's fixed cost is still under 1% of a final
FMA_TRIAL_MS = 1.25  # these are the headline peaks of their types
LATENCY_MS = 0.2
LATENCY_STEPS = 1 << 15  # at least, so that the jitter of starting a dispatch is small beside them
SAMPLES = 3
SOFTWARE_STEPS = 16  # a software device compiles slowly, and a CPU's loops cost little
CHAINS = 4
SUBGROUP_WIDTH = 32  # where there is a choice: RDNA shuffles 64 lanes only in halves
APPROXIMATE = ("_rsqrt", "_exp", "_sin")  # Vulkan allows them more error than the proof can


@dataclass(frozen=True)
class Instruction:
    name: str
    what: str  # one of them, in words
    job: Callable[[ChainShape, int | None], Job]
    serial: (
        ChainShape  # one chain: alone for latency, and in every thread as a shape for throughput
    )
    parallel: ChainShape
    operations: int = 1  # that one of them counts as
    # The most that any design does in a cycle for each fp32 lane, so that more means folding.
    per_lane: int = 2


def _numeric(number: NumberType, operation: str) -> Instruction:
    # A cheap operation needs a long body to hide the loop; a costly one would only compile slowly.
    width, hardware = 2 if number.bits == 16 else 1, number.name in ("fp16", "fp32")
    if operation not in ARITHMETIC:
        serial, parallel = (
            ChainShape(1, 32 if hardware else 8),
            ChainShape(4 if hardware else 2, 8, width),
        )
    elif hardware:
        serial, parallel = ChainShape(1, 128), ChainShape(8, 64, width)
    else:
        serial, parallel = (
            ChainShape(1, 128),
            ChainShape(4, 32 if number.name == "int64" else 64, width),
        )
    return Instruction(
        f"{number.name}_{operation}",
        f"{number.name} {'FMA' if operation == 'fma' else operation}",
        partial(chains.number_job, number, operation),
        serial,
        parallel,
        operations=2 if operation == "fma" else 1,
        per_lane=2 * width,
    )


def _subgroup(operation: str, what: str, steps: int, device: DeviceInfo) -> Instruction:
    widths = wave_widths(device)
    width = SUBGROUP_WIDTH if SUBGROUP_WIDTH in widths else usual_width(device)
    what += f" among {width} lanes" * bool(widths)

    def job(shape: ChainShape, groups: int | None) -> Job:
        if not groups:
            shape = replace(shape, workgroup_size=width or shape.workgroup_size)
        made = chains.subgroup_job(operation, shape, groups or 1)
        return made.pinned(device, width, shape.workgroup_size)

    return Instruction(
        f"subgroup_{operation}", what, job, ChainShape(1, steps), ChainShape(CHAINS, steps)
    )


def instructions(context: Context) -> list[Instruction]:
    device = context.device
    # A CPU has no fp16 exp or sin, and lavapipe 22 crashes where it is left to widen them itself.
    types = [
        replace(each, widened=device.is_software and each.bits == 16) for each in TYPES.values()
    ]
    # PanVK makes a loop of each shuffle, and its compile time leaps past four sums in a body.
    shuffles, sums = (3, 1) if instruction_set_of(device.driver_name) == "mali" else (65, 17)
    return [
        *(_numeric(number, each) for number in types for each in number.operations),
        Instruction(
            "int8_dot",
            "dot product of four int8 pairs, added to an int32",
            chains.dot_job,
            ChainShape(1, 128),
            ChainShape(CHAINS, 64),
            operations=8,
        ),
        _subgroup("shuffle", "32-bit subgroup shuffle", shuffles, device),
        _subgroup("reduce", "fp32 subgroup sum", sums, device),
        Instruction(
            "barrier",
            "workgroup barrier, with a shared write before it and a read after",
            lambda shape, groups: chains.barrier_job(shape, groups or 1),
            ChainShape(1, 16),
            ChainShape(1, 16, workgroup_size=min(256, device.max_workgroup_size)),
        ),
    ]


def sweep(probe: Probe) -> None:
    every = {each.name: each for each in instructions(probe.context)}
    searches = [_search(probe, each) for each in every.values()]
    search_peaks(probe, searches, contenders=1)
    for search in searches:
        if search.fault:
            _give_up(probe, every.pop(search.series), search.fault)
    latencies = [_latency(probe, each) for each in every.values()]
    probe.run(latencies, recover=lambda it, fault: _give_up(probe, every[it.label.series], fault))


def _give_up(probe: Probe, instruction: Instruction, fault: Fault) -> bool:
    if isinstance(fault, ProofError) and instruction.name.endswith(APPROXIMATE):
        why = f"the device's {instruction.what} is too imprecise to prove that it did the work"
        probe.note(why, f"no {instruction.name}")
        return False
    with optional(probe, instruction.name):
        raise fault
    return False


def _shapes(probe: Probe, instruction: Instruction) -> tuple[ChainShape, ChainShape]:
    serial, parallel = instruction.serial, instruction.parallel
    if probe.device.is_software:
        serial, parallel = (
            replace(shape, steps=min(shape.steps, SOFTWARE_STEPS + shape.steps % 2))
            for shape in (serial, parallel)
        )
    return serial, parallel


def _search(probe: Probe, instruction: Instruction) -> PeakSearch:
    serial, parallel = _shapes(probe, instruction)
    jobs, trial_ms = {}, FMA_TRIAL_MS if instruction.name.endswith("_fma") else TRIAL_MS
    for shape in (parallel,) if probe.quick and probe.device.is_software else (serial, parallel):
        groups = probe.filling_groups(shape.workgroup_size)
        job = replace(instruction.job(shape, groups), target_ms=trial_ms, min_samples=SAMPLES)
        work = instruction.operations * shape.threads(groups) * shape.values * shape.steps
        jobs[shape.label] = (job, float(work))
    return PeakSearch(instruction.name, jobs)


def _latency(probe: Probe, instruction: Instruction) -> Point:
    serial, _ = _shapes(probe, instruction)
    alone = replace(
        instruction.job(serial, None),
        differential=True,
        wants_best_clock=True,
        target_ms=LATENCY_MS,
        min_iterations=LATENCY_STEPS // serial.steps,
        min_samples=SAMPLES,
        max_seconds=0.0,
    )
    return Point(alone, instruction.name, serial.steps, shape=serial.label, stage="latency")


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading = Reading()
    lanes_gops = lane_ceiling_gops(context)
    for each in instructions(context):
        counted = f", each counting as {each.operations}" if each.operations > 1 else ""
        meaning = f"Operations in a second over all threads: {each.what}{counted}."
        rate = read_peak(table, each.name, "GOP/s", meaning)
        latency = _read_latency(select(table, each.name, stage="latency"), each, context)
        if len(select(table, f"no {each.name}")):
            rate = latency = None
        plotted = each.name.split("_")[0] in TYPES
        if rate:
            ceiling = lanes_gops and lanes_gops * each.per_lane * each.operations
            rate = at_most(rate, ceiling, "the lanes allow at the shader clock")
        for suffix, found, plot in (
            ("gops", rate, RATE_PLOT),
            ("latency_ns", latency, LATENCY_PLOT),
        ):
            name = f"{each.name}_{suffix}"
            if found is None:
                reading.unknown[name] = why_absent(table, each.name)
            else:
                reading.findings[name] = replace(found, plot=plot if plotted else None)
    reading.plots.append(_grid(reading, RATE_PLOT, "gops", Axis("Throughput", "GOP/s", log=True)))
    reading.plots.append(_grid(reading, LATENCY_PLOT, "latency_ns", Axis("Latency", "ns", True)))
    return reading


def _read_latency(rows: pd.DataFrame, instruction: Instruction, context: Context) -> Finding | None:
    if rows.empty:
        return None
    found = time_estimate(rows)
    warnings = [flagged_warning(rows)]
    clock_mhz = upper_bound(context, "AluCount", "shader_clock_mhz")
    # Half a cycle, not a whole one: a three-input adder does two dependent adds at once.
    if clock_mhz and found.high * clock_mhz / 1000 < 0.5:
        warnings.append("Impossible: well under one cycle of the shader clock.")
    return Finding(
        found.value,
        "ns",
        found.low,
        found.high,
        meaning=f"The time until the next one can use its result: {instruction.what}.",
        better="lower",
        basis=found.basis,
        warning=" ".join(filter(None, warnings)) or None,
    )


def _grid(reading: Reading, name: str, suffix: str, value: Axis) -> Grid:
    operations = ARITHMETIC + FUNCTIONS
    cells = [
        [
            float(found.value)
            if (found := reading.findings.get(f"{number}_{operation}_{suffix}"))
            else math.nan
            for operation in operations
        ]
        for number in TYPES
    ]
    title = f"{value.label} of each instruction"
    return Grid(name, title, Axis("Operation"), Axis("Type"), value, operations, list(TYPES), cells)


ASPECTS = (
    Aspect(
        "Instructions",
        "throughput and latency of arithmetic, subgroup operations and barriers",
        sweep,
        read,
        needs=("CoreCount", "AluCount"),
        typical_seconds=5.0,
    ),
)
