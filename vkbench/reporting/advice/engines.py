"""Advice for the code around the kernels: where data lives, what to fuse, and when to submit."""

import math
from collections.abc import Iterator

from vkbench.aspects.memory_types import KINDS, kind_of, largest_heaps
from vkbench.model.findings import Report
from vkbench.model.units import format_bytes
from vkbench.reporting.advice.piece import WORTHWHILE, Advice, gain, inputs_of
from vkbench.reporting.text import format_number
from vkbench.reporting.trusted import Trusted, trusted

OVERHEAD_PARTS = 10  # an overhead of one part in so many is not worth more work


def dispatches(report: Report) -> Iterator[Advice]:
    link = trusted(report, "DispatchChain.next_barrier_dispatch_us")
    if link and (dram := trusted(report, "BufferBandwidth.dram_read_gbps")):
        size_bytes = round(OVERHEAD_PARTS * 1000 * link.value * dram.value)
        text = (
            f"Fuse a kernel that moves less than {format_bytes(size_bytes)} with its neighbour: "
            f"its dispatch and barrier, {format_number(link.value)} us, add over a tenth to that."
        )
        formula = f"round({OVERHEAD_PARTS} * 1000 * {link.key} * {dram.key})"
        yield Advice("fuse_below", size_bytes, "B", text, formula, inputs_of(link, dram))
    if link and (alone := trusted(report, "DispatchChain.next_submission_us")):
        count = max(1, math.ceil(OVERHEAD_PARTS * (alone.value / link.value - 1)))
        text = (
            f"Put {count:,} or more short dispatches in a submission, which then adds under a "
            "tenth to their time. Longer ones need fewer."
        )
        formula = f"max(1, ceil({OVERHEAD_PARTS} * ({alone.key} / {link.key} - 1)))"
        inputs = inputs_of(alone, link)
        yield Advice("dispatches_per_submission", count, "dispatches", text, formula, inputs)


def _rates(report: Report, move: str) -> dict[str, Trusted]:
    """By kind of memory. None if a kind that was tried is in doubt, since it may be the best."""
    result, names = report.aspects.get("MemoryTypes"), {it: f"{it}_{move}_gbps" for it in KINDS}
    tried = [kind for kind, name in names.items() if result and name in result.findings]
    found = {kind: it for kind in tried if (it := trusted(report, f"MemoryTypes.{names[kind]}"))}
    return found if len(found) == len(tried) else {}


def _fastest(rates: dict[str, Trusted]) -> str:
    return max(rates, key=lambda kind: rates[kind].value)


def placement(report: Report) -> Iterator[Advice]:
    reads = _rates(report, "gpu_read")
    mapped = {kind: it for kind, it in reads.items() if kind not in ("device", "host_unmapped")}
    if mapped:
        unmapped = {kind: it for kind, it in reads.items() if kind not in mapped} or reads
        kind, best = _fastest(mapped), unmapped[_fastest(unmapped)]
        words, rate = kind.replace("_", " "), mapped[kind]
        heaps = {kind_of(flags): size for flags, size in largest_heaps(report.device).items()}
        heap = f"its heap of {format_bytes(heaps[kind])}" if kind in heaps else "its heap"
        choice = "map"
        text = (
            f"Write what the GPU will read straight into {words} memory, while {heap} has room: "
            "no type is clearly faster for a shader, so staging only adds a copy."
        )
        if best.low > WORTHWHILE * rate.high:
            choice = "stage"
            text = (
                "Stage what the GPU will read more than once: a shader reads device memory "
                f"{gain(best, rate)} as fast as any that can be mapped."
            )
        formula = f"stage if low({best.key}) > {WORTHWHILE} * high({rate.key})"
        yield Advice("stage_or_map", choice, "", text, formula, inputs_of(best, rate))
    if len(back := _rates(report, "cpu_read")) > 1:
        tied = [kind for kind, it in back.items() if it.high >= back[_fastest(back)].low]
        kind = max(tied, key=lambda each: ("cached" in each, back[each].value))
        slowest = min(back.values(), key=lambda each: each.value)
        if back[kind].low > WORTHWHILE * slowest.high:
            text = (
                f"Read results back from {kind.replace('_', ' ')} memory: the host reads it "
                f"{gain(back[kind], slowest)} as fast as the slowest type."
            )
            formula = "the kind with the highest cpu_read_gbps; of those that tie, a cached one"
            inputs = inputs_of(*back.values())
            yield Advice("readback_memory", kind, "", text, formula, inputs)
