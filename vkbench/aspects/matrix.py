"""Matrix: how fast are the cooperative matrix products that the driver lists?

Operands stay in registers, so this is the ceiling of the matrix units as Vulkan reaches them, not
the rate of a whole product. Most operands are zeros and ones, which draw little power: real data
may meet a power limit first.
"""

from dataclasses import dataclass, replace

import pandas as pd

from vkbench.model.device import DeviceInfo, MatrixShape
from vkbench.model.errors import UnsupportedError
from vkbench.probe import (
    MAX_LOOP_TURNS,
    Aspect,
    Axis,
    Buffer,
    Checksum,
    Context,
    Dispatch,
    Estimate,
    Finding,
    Job,
    Kernel,
    PeakSearch,
    Probe,
    Reading,
    Write,
    choose_optional_peaks,
    read_peak,
    remarks,
    select,
    shape_grid,
    shape_rates,
    usual_width,
    why_absent,
)
from vkbench.probe.peak import FINAL_SCHEDULE as PEAK_SCHEDULE

PLOT = "matrix_shapes"
# Input and sum types, as matrix.comp's variants name them.
KINDS = {
    ("f16", "f16"): "fp16",
    ("f16", "f32"): "fp16",
    ("s8", "s32"): "int8",
    ("u8", "u32"): "int8",
    ("bf16", "f32"): "bf16",
    ("e4m3", "f32"): "fp8",
    ("e5m2", "f32"): "fp8",
}
_FLOATS = "gflops", "GFLOP/s"
RATES = {"fp16": _FLOATS, "int8": ("gops", "GOP/s"), "bf16": _FLOATS, "fp8": _FLOATS}
# Only the largest shape of these is timed, since fp16's already show what a shape costs.
BY_LARGEST = ("bf16", "fp8")
FEATURES = {
    "fp16": ("shaderFloat16",),
    "int8": ("shaderInt8",),
    "bf16": ("shaderBFloat16Type", "shaderBFloat16CooperativeMatrix"),
    "fp8": ("shaderFloat8", "shaderFloat8CooperativeMatrix"),
}
ONES = {
    "f16": b"\x00\x3c",
    "bf16": b"\x80\x3f",
    "e4m3": b"\x38",
    "e5m2": b"\x3c",
    "s8": b"\x01",
    "u8": b"\x01",
}
FP16_EXACT = 2048  # the last of the whole numbers that fp16 can count to
FP16_WAVES = 4  # more workgroups lengthen a dispatch whose iterations that limits
MAX_UNROLLING_GAIN = 1.8  # moving A's tiles costs up to a quarter; keeping products gains far more
SUBGROUPS = 4  # in a workgroup: one for each scheduler of the usual core
TRIAL_MS = 1.0
SAMPLES = 3
# Under this load a clock climbs for about a second, by 4% on Hopper. So the winners run a while
# before they count, and then share their rounds, so that each is spread over the whole time.
WARMING_LAPS = 5
FINAL_SCHEDULE = replace(PEAK_SCHEDULE, least=5)


@dataclass(frozen=True)
class Blocking:
    rows: int
    columns: int
    steps: int = 1

    @property
    def label(self) -> str:
        return f"{self.rows} x {self.columns} tiles, unrolled {self.steps} x"

    @property
    def products(self) -> int:
        return self.rows * self.columns * self.steps


GUARDED = Blocking(2, 4)  # the only one that never repeats a product; see matrix.comp
BLOCKINGS = (GUARDED, Blocking(2, 2, 8))


def shape_name(shape: MatrixShape) -> str:
    return f"{shape.a}_{shape.c}_{shape.m}x{shape.n}x{shape.k}"


def usable_shapes(device: DeviceInfo) -> list[MatrixShape]:
    listed = [
        shape
        for shape in dict.fromkeys(device.matrix_shapes)
        if shape.a == shape.b and shape.c == shape.result and (shape.a, shape.c) in KINDS
    ]
    largest = {it.a: it for it in sorted(listed, key=lambda each: each.m * each.n * each.k)}
    return [it for it in listed if KINDS[it.a, it.c] not in BY_LARGEST or it == largest[it.a]]


def _none_listed(kind: str) -> str:
    return f"unsupported: the driver lists no {kind} shape for cooperativeMatrix"


def matrix_job(shape: MatrixShape, blocking: Blocking, size: int, groups: int) -> Job:
    one = ONES[shape.a]
    a_bytes = one * (shape.m * shape.k)
    b_bytes = one.ljust(len(one) * shape.k, b"\0") * shape.n  # by column
    data = a_bytes + b_bytes + bytes(4 * shape.m * shape.n)
    operands = Buffer(f"matrix {shape_name(shape)}", len(data))
    kernel = Kernel(
        f"matrix.{shape.a}_{shape.c}",
        (
            size,
            blocking.rows,
            blocking.columns,
            blocking.steps,
            shape.m,
            shape.n,
            shape.k,
        ),
        ("cooperativeMatrix", "vulkanMemoryModel", *FEATURES[KINDS[shape.a, shape.c]]),
    )
    proof = Checksum(size * groups, lambda count: blocking.products * count)
    push = (0, len(a_bytes) // 4, len(a_bytes + b_bytes) // 4)
    return Job(
        Dispatch(kernel, groups, (proof.buffer, operands), push),
        proof,
        setup=(Write(operands, data),),
        max_iterations=FP16_EXACT // blocking.steps if shape.c == "f16" else MAX_LOOP_TURNS,
        moves_clock=True,
        target_ms=TRIAL_MS,
        min_samples=SAMPLES,
    )


def workgroup_size(device: DeviceInfo) -> int:
    width = usual_width(device)
    return min(SUBGROUPS, device.max_workgroup_size // width) * width


def blocked_jobs(device: DeviceInfo, shape: MatrixShape, groups: int) -> dict[Blocking, Job]:
    """Held to one wave width, since the work is counted in waves."""
    size = workgroup_size(device)
    return {
        blocking: matrix_job(shape, blocking, size, groups).pinned(
            device, usual_width(device), size
        )
        for blocking in BLOCKINGS
    }


def sweep(probe: Probe) -> None:
    device = probe.device
    if "cooperativeMatrix" not in device.features:
        raise UnsupportedError("the device lacks cooperativeMatrix (VK_KHR_cooperative_matrix)")
    if not usable_shapes(device):
        raise UnsupportedError("the driver lists no shape for cooperativeMatrix that vkbench times")
    for kind in sorted(set(BY_LARGEST) - {KINDS[it.a, it.c] for it in usable_shapes(device)}):
        probe.note(_none_listed(kind), f"no {kind}")
    size = workgroup_size(device)
    searches = []
    for shape in usable_shapes(device):
        is_brief = shape.c == "f16" and not device.is_software  # a CPU emulates fp16 slowly
        groups = probe.filling_groups(size, FP16_WAVES if is_brief else 1)
        work = 2.0 * shape.m * shape.n * shape.k * groups * size / usual_width(device)
        jobs = {
            blocking.label: (job, work * blocking.products)
            for blocking, job in blocked_jobs(device, shape, groups).items()
        }
        searches.append(PeakSearch(shape_name(shape), jobs))
    winners = choose_optional_peaks(probe, searches, contenders=1)
    probe.try_out_each([winner.job_after([]) for winner in winners * WARMING_LAPS])
    probe.run(winners, FINAL_SCHEDULE)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading = Reading()
    for kind, (suffix, unit) in RATES.items():
        peaks = {}
        shapes = [each for each in usable_shapes(context.device) if KINDS[each.a, each.c] == kind]
        for shape in shapes:
            meaning = (
                f"{shape.m}x{shape.n}x{shape.k} products of {shape.a} matrices, summed in "
                f"{shape.c}; a multiply and an add count as two."
            )
            if peak := read_peak(table, shape_name(shape), unit, meaning):
                guarded = shape_rates(select(table, shape_name(shape))).get(GUARDED.label)
                peaks[shape_name(shape)] = replace(_credible(peak, guarded), plot=PLOT)
            else:
                reading.unknown[f"{shape_name(shape)}_{suffix}"] = why_absent(
                    table, shape_name(shape)
                )
        if not shapes and kind in BY_LARGEST and not remarks(table, f"no {kind}"):
            continue  # an older run, whose description of the device left such shapes out
        if not peaks:
            why = why_absent(table, shape_name(shapes[0])) if shapes else _none_listed(kind)
            reading.unknown[f"{kind}_matrix_{suffix}"] = why
            continue
        best = max(peaks, key=lambda name: float(peaks[name].value))
        reading.findings[f"{kind}_matrix_{suffix}"] = replace(
            peaks[best],
            meaning=f"The fastest {kind} matrix product, with its operands in registers.",
            shape=f"{best}, {peaks[best].shape}",
        )
        reading.findings.update({f"{name}_{suffix}": peak for name, peak in peaks.items()})
    if reading.findings:
        axes = Axis("tiles of a subgroup"), Axis("types and shape"), Axis("rate", "GOP/s")
        reading.plots.append(shape_grid(table, PLOT, "Cooperative matrix throughput", *axes))
    return reading


def _credible(peak: Finding, guarded: Estimate | None) -> Finding:
    """A driver that emulates matrices may keep a repeated product, and only add it up."""
    # By the values: on a shared device the intervals are wide enough to excuse any gain.
    if guarded is None or float(peak.value) <= MAX_UNROLLING_GAIN * guarded.value:
        return peak
    warning = (
        f"A kernel that repeats its products ran {float(peak.value) / guarded.value:.1f} times as "
        "fast. It is not counted, since the driver may have kept them."
    )
    return replace(
        peak,
        value=guarded.value,
        low=guarded.low,
        high=None,
        basis="bound",
        shape=GUARDED.label,
        warning=warning,
    )


ASPECTS = (
    Aspect(
        "Matrix",
        "cooperative matrix throughput, in fp16, bf16, fp8 and int8",
        sweep,
        read,
        needs=("CoreCount",),
        typical_seconds=2.0,
    ),
)
