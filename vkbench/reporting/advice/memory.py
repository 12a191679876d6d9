"""Advice on how to lay out data and read it."""

from collections.abc import Iterator

from vkbench.aspects.levels import PATHS, memory_levels
from vkbench.model.findings import Report
from vkbench.reporting.advice.piece import (
    WORD_BYTES,
    Advice,
    choice_formula,
    clear_winner,
    gain,
    inputs_of,
)
from vkbench.reporting.trusted import trusted


def accesses(report: Report) -> Iterator[Advice]:
    if width := trusted(report, "BufferVecWidth.vector_width_words"):
        words = round(width.value)
        text = f"Load {words * WORD_BYTES} bytes at a time in each thread, which moves the most."
        yield Advice("vector_width", words, "words", text, width.key, inputs_of(width))
    if line := trusted(report, "BufferCachelineSize.line_bytes"):
        size = round(line.value)
        text = f"Align rows to {size} B, and let neighbouring threads read neighbouring words."
        yield Advice("buffer_alignment", size, "B", text, line.key, inputs_of(line))
    if banks := trusted(report, "LocalMemBanks.banks"):
        stride = round(banks.value) + 1
        text = f"Pad a shared array's rows from {stride - 1} to {stride} words to read its columns."
        yield Advice(
            "shared_row_words", stride, "words", text, f"{banks.key} + 1", inputs_of(banks)
        )


def far_parts(report: Report) -> Iterator[Advice]:
    hierarchy, bandwidth = PATHS["buffer"]
    for level in memory_levels(report.aspects).get("buffer", ()):
        if not (near := level.far_part_of):
            continue
        waits = [trusted(report, f"{hierarchy}.{key}_latency_ns") for key in (near, level.key)]
        rates = [trusted(report, f"{bandwidth}.{key}_read_gbps") for key in (near, level.key)]
        if len(known := [each for each in (*waits, *rates) if each]) < 4:
            continue
        text = (
            f"Cache levels {near[5:]} and {level.key[5:]} differ in latency "
            f"({known[0].value:.0f} and {known[1].value:.0f} ns) but not in bandwidth. That "
            "suggests one cache with a near and a far part: block for the whole of it, unless "
            "a kernel waits on dependent loads."
        )
        formula = f"{known[3].key} is about {known[2].key}"
        value = f"far part of level {near[5:]}"
        yield Advice(f"buffer_{level.key}_kind", value, "", text, formula, inputs_of(*known))


def scattered(report: Report) -> Iterator[Advice]:
    gather, scatter = (trusted(report, f"AccessPatterns.{it}_gbps") for it in ("gather", "scatter"))
    if gather and scatter:
        choice, text = "either", "Random reads of words cost about as much as random writes."
        if winner := clear_winner(gather, scatter):
            choice, other = ("gather", "scatter") if winner is gather else ("scatter", "gather")
            times = gain(gather, scatter)
            text = f"To permute words, {choice} them: that is {times} as fast as to {other} them."
        formula, inputs = choice_formula(gather, scatter), inputs_of(gather, scatter)
        yield Advice("gather_or_scatter", choice, "", text, formula, inputs)
