"""Gflops: how fast are fp32 and fp16 FMAs, and must they be written as vectors?

The rate against vector width is flat on a scalar machine, and rises up to the native width on a
SIMD one. The operands are known only to the host, so no step can be folded. A compiler that packs
scalars into vectors by itself makes a SIMD machine look scalar, as it is to a kernel's author.
"""

from dataclasses import replace

import pandas as pd

from vkbench.kernels.chains import TYPES, ChainShape, number_job
from vkbench.model.device import DeviceInfo
from vkbench.probe import (
    DISTURBED,
    Aspect,
    Axis,
    Context,
    Curve,
    Estimate,
    Finding,
    Probe,
    Reading,
    Series,
    at_most,
    lane_ceiling_gops,
    optional,
    read_peak,
    search_peak,
    select,
    sensitivity,
    shape_rates,
    why_absent,
)

PLOT = "gflops_by_width"
WIDTHS = (1, 2, 4)  # GLSL has no wider vectors
# For each fp32 lane: fp16 runs in pairs, and on some chips on a second set of units too.
FMAS_PER_LANE = {"fp32": 1, "fp16": 4}
VALUES = 8  # independent numbers in a thread: more than any FMA's latency in issue slots
STEPS = 128  # a loop's own three instructions are then 0.3% of its body
TRIAL_MS = 1.25
WIDTH_ROUNDS = 3  # the trials also decide between scalar and SIMD, which needs their intervals


def shapes_to_try(device: DeviceInfo, name: str) -> list[ChainShape]:
    if device.is_software:  # it compiles slowly, and a CPU's loops cost little
        return [ChainShape(VALUES // width, 16, width) for width in WIDTHS]
    size = min(256, device.max_workgroup_size)
    # Two fp16 components share an instruction, so their vectors need twice the values.
    by_width = [
        ChainShape(VALUES * (2 if name == "fp16" and width > 1 else 1) // width, STEPS, width, size)
        for width in WIDTHS
    ]
    # A short body suits a small instruction cache, and more chains a long pipeline.
    return [*by_width, ChainShape(4, 16, 4)]


def sweep(probe: Probe) -> None:
    for name in FMAS_PER_LANE:
        shapes = shapes_to_try(probe.device, name)
        traits = {shape.label: {"vector_width": shape.width} for shape in shapes}
        jobs = {}
        for shape in shapes:
            groups = probe.filling_groups(shape.workgroup_size)
            job = replace(number_job(TYPES[name], "fma", shape, groups), target_ms=TRIAL_MS)
            jobs[shape.label] = (job, 2.0 * shape.threads(groups) * shape.values * shape.steps)
        with optional(probe, name):
            search_peak(probe, name, jobs, traits=traits, trial_rounds=WIDTH_ROUNDS)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    lanes_gops = lane_ceiling_gops(context)
    for name, per_lane in FMAS_PER_LANE.items():
        meaning = f"The most {name} operations in a second, an FMA counting as two."
        peak = read_peak(table, name, "GFLOP/s", meaning)
        if peak is None:
            absent = (f"{name}_{part}" for part in ("gflops", "arch", "vector_width"))
            reading.unknown.update(dict.fromkeys(absent, why_absent(table, name)))
            continue
        disturbed = peak.warning
        ceiling = lanes_gops and 2 * per_lane * lanes_gops
        peak = at_most(peak, ceiling, "the lanes allow at the shader clock")
        reading.findings[f"{name}_gflops"] = replace(peak, plot=PLOT)
        trials = select(table, name, stage="trial")
        best = {
            int(width): max(shape_rates(rows).values(), key=lambda rate: rate.value)
            for width in sorted(trials["vector_width"].unique())
            if len(rows := trials[trials["vector_width"] == width])
        }
        if disturbed:
            reading.unknown.update(
                dict.fromkeys((f"{name}_arch", f"{name}_vector_width"), DISTURBED)
            )
        else:
            _read_width(reading, name, best, context.settings["sensitivity"])
        curves.append(Series(name, list(best), [rate.value for rate in best.values()]))
    if curves:
        x, y = Axis("Vector width", "components", log=True), Axis("FMA rate", "GFLOP/s")
        reading.plots.append(Curve(PLOT, "The best kernel at each vector width", x, y, curves))
    return reading


def _read_width(reading: Reading, name: str, best: dict[int, Estimate], margin: float) -> None:
    """The narrowest width that is within the margin of the fastest."""
    names = (f"{name}_arch", f"{name}_vector_width")
    if 1 not in best or len(best) < 2:
        reading.unknown.update(dict.fromkeys(names, "scalars and vectors were not both tried"))
        return
    top = max(best.values(), key=lambda rate: rate.value)
    width = min(each for each, rate in best.items() if rate.value * (1 + margin) >= top.value)
    may_suffice = any(rate.high >= top.low for each, rate in best.items() if each < width)
    beaten = (1 + 2 * margin) * best[width].low
    if may_suffice or any(rate.high > beaten for each, rate in best.items() if each > width):
        reading.unknown.update(
            dict.fromkeys(names, "the times scatter too much to rank the widths")
        )
        return
    meaning = f"Whether {name} code must use vectors to reach the peak (SIMD) or not (scalar)."
    arch = "scalar" if width == 1 else "SIMD"
    reading.findings[names[0]] = Finding(arch, "", meaning=meaning, plot=PLOT)
    meaning = f"The narrowest {name} vector that comes near the peak."
    reading.findings[names[1]] = Finding(
        width, "components", width, width, meaning=meaning, plot=PLOT
    )


ASPECTS = (
    Aspect(
        "Gflops",
        "fp32 and fp16 peak, scalar or SIMD, best vector width",
        sweep,
        read,
        needs=("CoreCount", "AluCount"),
        settings={"sensitivity": sensitivity(0.25)},
        typical_seconds=1.5,
    ),
)
