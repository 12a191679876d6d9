"""Advice on the tiles of a matrix product: in registers, in shared memory and in the caches.

A tile of side n does n * n multiply-adds for 2 * n operands, so it must be wide enough for the
memory that feeds it to keep up with the arithmetic, and narrow enough to fit its registers.
"""

import math
from collections.abc import Iterator

from vkbench.aspects.levels import PATHS, memory_levels
from vkbench.model.findings import Report
from vkbench.model.units import format_bytes
from vkbench.reporting.advice.piece import (
    WORD_BYTES,
    Advice,
    choice_formula,
    clear_winner,
    gain,
    inputs_of,
)
from vkbench.reporting.trusted import trusted

# A matrix product keeps a tile of each operand and one of the result.
TILES_HELD = 3
SLICES_HELD = 4  # one of each operand, and the next two on their way
SUM_SHARE = 0.75  # of a thread's registers; operands and addresses need the rest
HALF_BYTES = 2
_SHARED_RATE = "LocalMemBandwidth.max_read_gbps"


def shared_tiles(report: Report) -> Iterator[Advice]:
    peak, shared = trusted(report, "Gflops.fp32_gflops"), trusted(report, _SHARED_RATE)
    most = trusted(report, "RegCount.registers_per_thread", any_width=True)
    if not (peak and shared and most):
        return
    # The nearest power of two, since on many chips the ratio is one exactly.
    fed = round(math.log2(WORD_BYTES * peak.value / shared.value))
    side = 2 ** max(0, min(fed, math.floor(math.log2(SUM_SHARE * most.value) / 2)))
    formula = (
        f"2 ** max(0, min(round(log2({WORD_BYTES} * {peak.key} / {shared.key})), "
        f"floor(log2({SUM_SHARE} * {most.key}) / 2)))"
    )
    short = "with less, shared memory cannot feed the FMAs"
    why = short if side >= 2**fed else "more would spill, so shared memory stays the limit"
    text = f"In an fp32 matrix product, give each thread {side} × {side} sums: {why}."
    inputs = inputs_of(peak, shared, most)
    yield Advice("thread_tile", side, "words a side", text, formula, inputs)
    if report.origin != "vkbench":  # no driver gave the limits
        return
    across = 16 if report.device.max_workgroup_size >= 256 else 8
    tile, room_bytes = across * side, report.device.max_shared_bytes
    depth = 2 ** math.floor(math.log2(room_bytes / (SLICES_HELD * WORD_BYTES * tile)))
    text = (
        f"Give a workgroup of {across} × {across} threads a tile of {tile} × {tile}. Slices of "
        f"both operands, double-buffered and up to {depth} deep, fit its "
        f"{format_bytes(room_bytes)} of shared memory."
    )
    formula, inputs = f"{across} * thread_tile", {"thread_tile": side}
    if core := trusted(report, "SharedCapacity.shared_bytes_per_core"):
        resident = int(core.value // (SLICES_HELD * WORD_BYTES * tile * depth))
        text += f" A core's shared memory holds {resident} of them, or more if shallower."
        inputs |= inputs_of(core)
    yield Advice("shared_tile", tile, "words a side", text, formula, inputs)


def matrix_tiles(report: Report) -> Iterator[Advice]:
    matrix = trusted(report, "Matrix.fp16_matrix_gflops")
    plain = trusted(report, "Gflops.fp16_gflops") or trusted(report, "Gflops.fp32_gflops")
    if not (matrix and plain):
        return
    choice, text = "no", "Cooperative matrices are not clearly faster than plain FMAs."
    if clear_winner(matrix, plain) is matrix:
        choice = "yes"
        text = (
            f"Multiply fp16 tiles as cooperative matrices: {gain(matrix, plain)} as fast as FMAs."
        )
    formula, inputs = choice_formula(matrix, plain), inputs_of(matrix, plain)
    yield Advice("use_matrix_units", choice, "", text, formula, inputs)
    shared, width = trusted(report, _SHARED_RATE), report.device.subgroup_size
    most = trusted(report, "RegCount.registers_per_thread", any_width=True)
    if not (choice == "yes" and shared and most and width):
        return
    least = max((each.m for each in report.device.matrix_shapes), default=1)
    fed = math.ceil(math.log2(HALF_BYTES * matrix.value / shared.value))
    side = max(least, 2 ** min(fed, math.floor(math.log2(SUM_SHARE * width * most.value) / 2)))
    formula = (
        f"max({least}, 2 ** min(ceil(log2({HALF_BYTES} * {matrix.key} / {shared.key})), "
        f"floor(log2({SUM_SHARE} * {width} * {most.key}) / 2)))"
    )
    short = "with less, shared memory cannot feed the matrix units"
    why = short if side >= 2**fed else "more would spill, so shared memory stays the limit"
    text = (
        f"Give each subgroup {side} × {side} sums, which take {side * side // width} registers "
        f"a thread in fp32: {why}."
    )
    inputs = inputs_of(matrix, shared, most)
    yield Advice("matrix_tile", side, "elements a side", text, formula, inputs)


def cache_tiles(report: Report) -> Iterator[Advice]:
    tables = memory_levels(report.aspects)
    for path in ("buffer", "image"):
        for level in tables.get(path, ()):
            key = f"{PATHS[path][0]}.{level.key}_size_bytes"
            if not (size := trusted(report, key, any_width=True)):
                continue
            side = 4 * math.floor(math.sqrt(size.low / (TILES_HELD * WORD_BYTES)) / 4)  # in vec4s
            if side:
                held, near = f"low({size.key})", level.far_part_of
                name = f"level {near[5:]} with its far part" if near else level.label
                yield Advice(
                    f"{path}_{level.key}_tile",
                    side,
                    "words a side",
                    f"For the order of workgroups: three fp32 blocks of {side:,} × {side:,} fit in "
                    f"{path} cache {name}, which holds at least {format_bytes(size.low)}. "
                    "Workgroups that share it each get a part.",
                    f"4 * floor(sqrt({held} / ({TILES_HELD} * {WORD_BYTES})) / 4)",
                    {held: size.low},
                )
