"""AccessPatterns: what is left of the bandwidth when threads do not touch neighbouring words?

Each pattern is one pass over a set that no cache holds, and only the bytes that threads asked for
count. The rate halves with each doubling of the stride until a word has the memory's least transfer
to itself. A gather and a scatter touch the words of the widest stride in a random order. Reads
compare every word, and each write is read back. Texels of four floats are passed over in the same
way, in a buffer and in an image.

Misaligned warps each write a part of one sector. What that costs depends on how far apart in time
the parts arrive, and so on the launch: it is also timed in large workgroups that soon end.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from vkbench.aspects import uncached
from vkbench.kernels.access import (
    TEXEL_BYTES,
    WAVES,
    WORD_BYTES,
    WORKGROUP_SIZE,
    Pattern,
    access_job,
    texel_job,
    texel_tiles,
)
from vkbench.kernels.streams import storage
from vkbench.model.device import DeviceInfo
from vkbench.model.units import format_bytes
from vkbench.probe import (
    NO_ROWS,
    Aspect,
    Axis,
    Buffer,
    Context,
    Curve,
    Grid,
    InconclusiveError,
    Job,
    Point,
    Probe,
    Reading,
    halvings,
    optional,
    points,
    rate_finding,
    select,
    why_absent,
)

PLOT, TEXEL_PLOT = "access_strides", "access_texels"
HOLDERS = ("buffer", "image")
STRIDES = (1, 2, 4, 8, 16, 32)  # the last leaves each word a line of 128 B
VERBS = {"read": "gather", "write": "scatter"}
# By their offsets. The aligned one shows where the launch itself sets the rate.
LARGE_GROUPS = {"large_groups_write": 0, "misaligned_large_groups_write": 1}
LARGE_SIZE, LARGE_WAVES = 1024, 128
NOTABLE_RATIO = 1.2


def patterns(verb: str) -> dict[str, tuple[Pattern, str]]:
    """By the name of its series, each with what its threads touch."""
    strided = {
        f"stride{each}_{verb}": (Pattern(each), f"words {each * WORD_BYTES} B apart")
        for each in STRIDES
    }
    return strided | {
        f"misaligned_{verb}": (Pattern(offset=1), "neighbouring words, one word off alignment"),
        VERBS[verb]: (Pattern(STRIDES[-1], shuffled=True), "single words at random places"),
    }


def large_groups(device: DeviceInfo, offset: int) -> Pattern:
    size = uncached.floor_power_of_two(min(LARGE_SIZE, device.max_workgroup_size))
    return Pattern(offset=offset, workgroup_size=size, accesses=1, waves=LARGE_WAVES)


def _job(probe: Probe, verb: str, data: Buffer, pattern: Pattern, salt: int = 0) -> Job:
    groups = uncached.even_groups(probe, pattern.workgroup_size, pattern.tiles(data), pattern.waves)
    return uncached.briefly(access_job(verb, data, pattern, groups, salt))


def _reader(probe: Probe, data: Buffer, pattern: Pattern, written: Pattern, salt: int = 0) -> Job:
    setup = uncached.as_setup(_job(probe, "write", data, written, salt))
    return replace(_job(probe, "read", data, pattern, salt), setup=setup)


def _read_back(probe: Probe, data: Buffer, pattern: Pattern, salt: int) -> Job:
    """With its own salt, what an earlier write left cannot pass for this one's work."""
    return replace(_reader(probe, data, pattern, pattern, salt), min_samples=1)


def _point(job: Job, series: str, data: Buffer, pattern: Pattern) -> Point:
    work = pattern.tiles(data) * pattern.tile_bytes / (job.iterations or 1)
    return Point(job, series, work, size_bytes=data.size_bytes, stride_words=pattern.stride)


def _large_group_points(probe: Probe, data: Buffer) -> Iterator[Point]:
    for series, offset in LARGE_GROUPS.items():
        pattern, salt = large_groups(probe.device, offset), LARGE_SIZE + offset
        with optional(probe, series):  # a compiler may refuse the largest workgroup
            probe.try_out(_read_back(probe, data, pattern, salt))
            yield _point(_job(probe, "write", data, pattern), series, data, pattern)


def _texel_points(probe: Probe, data: Buffer) -> Iterator[Point]:
    side = uncached.floor_power_of_two(probe.device.max_image_size)
    size_bytes = min(data.size_bytes, side * side * min(TEXEL_BYTES.values()))
    for holder, texel in product(HOLDERS, TEXEL_BYTES):
        groups = uncached.even_groups(probe, WORKGROUP_SIZE, texel_tiles(texel, size_bytes), WAVES)
        reader, writer = (
            texel_job(verb, texel, data if holder == "buffer" else None, size_bytes, groups)
            for verb in VERBS
        )
        reader = replace(reader, setup=uncached.as_setup(writer))  # which proves the writer too
        for verb, job in zip(VERBS, map(uncached.briefly, (reader, writer)), strict=True):
            work = size_bytes / (job.iterations or 1)
            yield Point(job, f"{holder}_{texel}_{verb}", work, size_bytes=size_bytes)


def sweep(probe: Probe) -> None:
    def trial(size_bytes: int) -> Job:
        return _job(probe, "write", storage(size_bytes), Pattern())

    data = storage(
        probe.largest_allocation(halvings(uncached.uncached_bytes(probe.context)), trial)
    )
    timed, read_back = [], []
    for series, (pattern, _) in patterns("read").items():
        timed.append(_point(_reader(probe, data, pattern, Pattern()), series, data, pattern))
    for salt, (series, (pattern, _)) in enumerate(patterns("write").items(), 1):
        timed.append(_point(_job(probe, "write", data, pattern), series, data, pattern))
        read_back.append(_read_back(probe, data, pattern, salt))
    probe.try_out_each(read_back)
    timed += [*_large_group_points(probe, data), *_texel_points(probe, data)]
    probe.run(timed, uncached.schedule(probe), partial(uncached.drop_if_refused, probe))


def _read_rate(
    table: pd.DataFrame, context: Context, reading: Reading, series: str, what: str, plot: str
) -> float:
    """Adds the finding, or why there is none."""
    if (rows := select(table, series)).empty:
        reading.unknown[f"{series}_gbps"] = why_absent(table, series)
        return float("nan")
    meaning = f"{what}, in one pass over {format_bytes(rows['size_bytes'].iloc[0])}."
    found = rate_finding(rows, "GB/s", meaning, plot, uncached.cache_warning(rows, context))
    reading.findings[f"{series}_gbps"] = found
    return float(found.value)


def _read_texels(table: pd.DataFrame, context: Context, reading: Reading) -> Grid:
    def rate(holder: str, texel: str, verb: str) -> float:
        what = f"Bytes when threads {verb} neighbouring {texel} texels of {holder}s"
        return _read_rate(table, context, reading, f"{holder}_{texel}_{verb}", what, TEXEL_PLOT)

    cases = list(product(TEXEL_BYTES, VERBS))
    cells = [[rate(holder, *case) for case in cases] for holder in HOLDERS]
    axes = Axis("texels"), Axis("held in"), Axis("bandwidth", "GB/s")
    columns = list(map(" ".join, cases))
    return Grid(TEXEL_PLOT, "Buffers against images", *axes, columns, HOLDERS, cells)


def _read_large_groups(table: pd.DataFrame, context: Context, reading: Reading) -> None:
    launch = f"in workgroups of {large_groups(context.device, 0).workgroup_size} that soon end"
    for series, offset in LARGE_GROUPS.items():
        words = "one word off alignment" if offset else "aligned"
        what = f"Useful bytes when threads write neighbouring words, {words}, {launch}"
        _read_rate(table, context, reading, series, what, PLOT)
    small = reading.findings.get("misaligned_write_gbps")
    large = reading.findings.get("misaligned_large_groups_write_gbps")
    if small and large and (large.low or 0) > NOTABLE_RATIO * (small.high or math.inf):
        ratio = float(large.value) / float(small.value)
        reading.notes.append(
            f"What a misaligned write costs depends on the launch: {launch}, it is {ratio:.1f} "
            f"times as fast as in workgroups of {WORKGROUP_SIZE} that loop."
        )


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    for verb, random in VERBS.items():
        for series, (_, what) in patterns(verb).items():
            useful = f"Useful bytes when threads {verb} {what}"
            _read_rate(table, context, reading, series, useful, PLOT)
        strided = table[table["series"].str.fullmatch(rf"stride\d+_{verb}")]
        for label, rows in ((verb, strided), (random, select(table, random))):
            if len(rows):
                curves.append(points(rows, "stride_words", rate=True).series(label))
    if not curves:
        raise InconclusiveError(next(iter(reading.unknown.values()), NO_ROWS))
    _read_large_groups(table, context, reading)
    x, y = Axis("stride", "words", log=True), Axis("useful bandwidth", "GB/s", log=True)
    reading.plots.append(Curve(PLOT, "Bandwidth against the stride between threads", x, y, curves))
    reading.plots.append(_read_texels(table, context, reading))
    return reading


ASPECTS = (
    Aspect(
        "AccessPatterns",
        "bandwidth by stride, misalignment, gather and scatter; buffers against images",
        sweep,
        read,
        needs=("CoreCount", uncached.HIERARCHY),
        typical_seconds=0.9,
    ),
)
