"""Advice that weighs one speed against another."""

from collections.abc import Iterator

from vkbench.model.findings import Report
from vkbench.reporting.advice.piece import Advice, choice_formula, clear_winner, gain, inputs_of
from vkbench.reporting.text import format_number
from vkbench.reporting.trusted import trusted


def image_or_buffer(report: Report) -> Iterator[Advice]:
    image = trusted(report, "ImageBandwidth.max_read_gbps")
    buffer = trusted(report, "BufferBandwidth.max_read_gbps")
    if not (image and buffer):
        return
    choice, text = "either", "Neither images nor buffers are clearly faster to read from cache."
    if winner := clear_winner(image, buffer):
        choice, other = ("image", "buffers") if winner is image else ("buffer", "images")
        times = gain(image, buffer)
        text = f"Keep reused data in {choice}s: from cache they read {times} as fast as {other}."
    formula = choice_formula(image, buffer)
    yield Advice("image_or_buffer", choice, "", text, formula, inputs_of(image, buffer))


def arithmetic(report: Report) -> Iterator[Advice]:
    single, half = (trusted(report, f"Gflops.fp{bits}_gflops") for bits in (32, 16))
    if single and half:
        choice, text = "either", "fp16 arithmetic is not clearly faster; it saves only bytes."
        if winner := clear_winner(half, single):
            choice, other = ("fp16", "fp32") if winner is half else ("fp32", "fp16")
            times = gain(single, half)
            text = f"Compute in {choice} where it will do: it runs {times} as fast as {other}."
        formula = choice_formula(half, single)
        yield Advice("float_type", choice, "", text, formula, inputs_of(half, single))
    if single and (dram := trusted(report, "BufferBandwidth.dram_read_gbps")):
        ridge = single.value / dram.value
        text = (
            f"Under {format_number(ridge)} fp32 operations a byte from DRAM, memory is the limit."
        )
        formula = f"{single.key} / {dram.key}"
        yield Advice("dram_ridge", ridge, "FLOP/B", text, formula, inputs_of(single, dram))
