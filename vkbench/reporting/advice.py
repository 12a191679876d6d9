"""Advice for kernel authors. Each piece is a formula over this device's findings.

A piece whose inputs are missing, only bounded or in doubt is left out, never guessed.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from vkbench.aspects.levels import PATHS, memory_levels
from vkbench.model.findings import Report
from vkbench.model.units import format_bytes
from vkbench.reporting.text import format_number

WORD_BYTES = 4
# A matrix product keeps a tile of each operand and one of the result.
TILES_HELD = 3
# Under this gain, a choice matters less than the rest of the kernel.
WORTHWHILE = 1.1
# After these warnings, speeds taken at different moments of a run cannot be set against each other.
_DISTURBANCES = ("busy", "clock-rose")


@dataclass(frozen=True)
class Advice:
    name: str
    value: float | str
    unit: str
    text: str
    formula: str
    inputs: dict[str, float | str] = field(default_factory=dict)  # by "Aspect.finding"
    source: str = "derived"


@dataclass(frozen=True)
class _Input:
    key: str
    value: float
    low: float
    high: float


def advise(report: Report) -> list[Advice]:
    disturbed = any(notice.kind in _DISTURBANCES for notice in report.warnings)
    rules = (rule for rule in _RULES if not (disturbed and rule in _WEIGHING_SPEEDS))
    return [piece for rule in rules for piece in rule(report)]


def _read(report: Report, key: str, *, any_width: bool = False) -> _Input | None:
    """`any_width` is for an interval whose low end is used, or which spans values that tie."""
    found = report.finding(*key.split("."))
    if (
        found is None
        or found.source == "driver"
        or (found.warning if any_width else found.is_in_doubt)
    ):
        return None
    if isinstance(found.value, str) or found.low is None or found.high is None:
        return None
    return _Input(key, found.value, found.low, found.high) if found.low > 0 else None


def _values(*inputs: _Input) -> dict[str, float | str]:
    return {each.key: each.value for each in inputs}


def _workgroups(report: Report) -> Iterator[Advice]:
    warps = [_read(report, f"WarpSizeMethod{method}.warp_size") for method in "AB"]
    if known := [warp for warp in warps if warp]:
        size = math.lcm(*(round(warp.value) for warp in known))
        text = f"Make workgroups a multiple of {size} threads; a part of a warp costs a whole one."
        formula = f"lcm({', '.join(warp.key for warp in known)})" if known[1:] else known[0].key
        yield Advice("workgroup_multiple", size, "threads", text, formula, _values(*known))
    if resident := _read(report, "Occupancy.resident_threads"):
        count = round(resident.value)
        text = f"Launch at least {count:,} threads to reach full occupancy."
        yield Advice("threads_to_fill", count, "threads", text, resident.key, _values(resident))


def _registers(report: Report) -> Iterator[Advice]:
    if most := _read(report, "RegCount.registers_per_thread", any_width=True):
        limit = math.floor(most.low)
        text = f"Keep at most {limit} words live in a thread; past that, registers spill to memory."
        formula = f"low({most.key})"
        yield Advice("register_limit", limit, "registers", text, formula, {formula: most.low})
    if full := _read(report, "RegCount.full_occupancy_registers", any_width=True):
        budget = math.floor(full.low)
        text = f"Keep at most {budget} words live in a thread where a kernel needs full occupancy."
        formula = f"low({full.key})"
        yield Advice("register_budget", budget, "registers", text, formula, {formula: full.low})


def _accesses(report: Report) -> Iterator[Advice]:
    if width := _read(report, "BufferVecWidth.vector_width_words"):
        words = round(width.value)
        text = f"Load {words * WORD_BYTES} bytes at a time in each thread, which moves the most."
        yield Advice("vector_width", words, "words", text, width.key, _values(width))
    if line := _read(report, "BufferCachelineSize.line_bytes"):
        size = round(line.value)
        text = f"Align rows to {size} B, and let neighbouring threads read neighbouring words."
        yield Advice("buffer_alignment", size, "B", text, line.key, _values(line))
    if banks := _read(report, "LocalMemBanks.banks"):
        stride = round(banks.value) + 1
        text = f"Pad a shared array's rows from {stride - 1} to {stride} words to read its columns."
        yield Advice("shared_row_words", stride, "words", text, f"{banks.key} + 1", _values(banks))


def _tiles(report: Report) -> Iterator[Advice]:
    tables = memory_levels(report.aspects)
    for path in ("buffer", "image"):
        for level in tables.get(path, ()):
            key = f"{PATHS[path][0]}.{level.key}_size_bytes"
            if not (size := _read(report, key, any_width=True)):
                continue
            side = 4 * math.floor(math.sqrt(size.low / (TILES_HELD * WORD_BYTES)) / 4)  # in vec4s
            if side:
                held = f"low({size.key})"
                yield Advice(
                    f"{path}_{level.key}_tile",
                    side,
                    "words a side",
                    f"Three fp32 tiles of {side:,} × {side:,} fit in {path} cache {level.label}, "
                    f"which holds at least {format_bytes(size.low)}. Workgroups that share it "
                    "each get a part.",
                    f"4 * floor(sqrt({held} / ({TILES_HELD} * {WORD_BYTES})) / 4)",
                    {held: size.low},
                )


def _winner(first: _Input, second: _Input) -> _Input | None:
    """The faster, if the intervals part and the gain is worth having."""
    slower, faster = sorted((first, second), key=lambda each: each.value)
    return faster if faster.low > slower.high * WORTHWHILE else None


def _choice_formula(first: _Input, second: _Input) -> str:
    return f"whichever of {first.key} and {second.key} has low > {WORTHWHILE} * the other's high"


def _image_or_buffer(report: Report) -> Iterator[Advice]:
    image = _read(report, "ImageBandwidth.max_read_gbps")
    buffer = _read(report, "BufferBandwidth.max_read_gbps")
    if not (image and buffer):
        return
    choice, text = "either", "Neither images nor buffers are clearly faster to read from cache."
    if winner := _winner(image, buffer):
        choice, other = ("image", "buffers") if winner is image else ("buffer", "images")
        gain = format_number(round(winner.value / min(image.value, buffer.value), 1))
        text = f"Keep reused data in {choice}s: from cache they read {gain}× as fast as {other}."
    formula = _choice_formula(image, buffer)
    yield Advice("image_or_buffer", choice, "", text, formula, _values(image, buffer))


def _arithmetic(report: Report) -> Iterator[Advice]:
    single, half = (_read(report, f"Gflops.fp{bits}_gflops") for bits in (32, 16))
    if single and half:
        choice, text = "either", "fp16 arithmetic is not clearly faster; it saves only bytes."
        if winner := _winner(half, single):
            choice, other = ("fp16", "fp32") if winner is half else ("fp32", "fp16")
            gain = format_number(round(winner.value / min(single.value, half.value), 1))
            text = f"Compute in {choice} where it will do: it runs {gain}× as fast as {other}."
        formula = _choice_formula(half, single)
        yield Advice("float_type", choice, "", text, formula, _values(half, single))
    if single and (dram := _read(report, "BufferBandwidth.dram_read_gbps")):
        ridge = single.value / dram.value
        text = (
            f"Under {format_number(ridge)} fp32 operations a byte from DRAM, memory is the limit."
        )
        formula = f"{single.key} / {dram.key}"
        yield Advice("dram_ridge", ridge, "FLOP/B", text, formula, _values(single, dram))


def _atomics(report: Report) -> Iterator[Advice]:
    if breaks := _read(report, "Atomics.break_contention", any_width=True):
        limit, formula = round(breaks.low) - 1, f"low({breaks.key}) - 1"
        span = " to ".join(dict.fromkeys(f"{end:.0f}" for end in (breaks.low, breaks.high)))
        text = f"With packed atomic words, throughput starts to fall at contention {span}."
        inputs: dict[str, float | str] = {f"low({breaks.key})": breaks.low}
        yield Advice("atomic_contention_limit", limit, "threads", text, formula, inputs)
    if settled := _read(report, "Atomics.settled_padding"):
        words = round(settled.value)
        text = (
            f"Put atomic words at most {words * WORD_BYTES} B apart; more seldom changes a thing."
        )
        yield Advice("atomic_padding_limit", words, "words", text, settled.key, _values(settled))
    sharing, padding = (
        _read(report, f"Atomics.best_{part}", any_width=True) for part in ("contention", "padding")
    )
    if sharing and padding:
        layout = f"contention {sharing.value:.0f}, padding {padding.value:.0f}"
        text, inputs = (
            f"No layout of atomic adds ran faster than {layout}.",
            _values(sharing, padding),
        )
        if (merge := _read(report, "Atomics.merge_contention")) and sharing.value >= merge.value:
            text += " There a warp's adds to one word are merged into a single operation."
            inputs |= _values(merge)
        yield Advice("atomic_layout", layout, "", text, f"{sharing.key}, {padding.key}", inputs)


_RULES: tuple[Callable[[Report], Iterator[Advice]], ...] = (
    _workgroups,
    _registers,
    _accesses,
    _tiles,
    _image_or_buffer,
    _arithmetic,
    _atomics,
)
_WEIGHING_SPEEDS = (_image_or_buffer, _arithmetic)
