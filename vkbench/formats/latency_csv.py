"""A plain table of working-set size against latency, as any pointer-chase tool writes one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from vkbench.formats.numerals import looks_like_number, numbers_in
from vkbench.formats.sheets import Sheet, read_sheet
from vkbench.formats.table_units import (
    BYTES,
    NANOSECONDS,
    Scales,
    Units,
    split_unit,
    units_in_titles,
)
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice
from vkbench.model.units import KIB

# Without a stated unit, a table must make sense in bytes and nanoseconds.
POINTER_BYTES, LINE_BYTES = 4, 64
SMALLEST_CACHE_BYTES = 512
LARGEST_FIRST_CACHE_KIB = 8 * KIB
LATENCY_RANGE_NS = (0.5, 5000)  # of the fastest load: a CPU's L1, to host memory seen from a GPU
CACHE_EDGE_FACTOR = 1.25
_NOT_LATENCY = re.compile(r"bandwidth|throughput|b/s|bps\b|cycles|clocks", re.IGNORECASE)
_SIZE_WORDS = {"size", "range", "region", "working", "workingset", "footprint", "depth"}
_LATENCY_WORDS = {"latency", "lat"}
# Words that may stand beside those without being a unit.
_PLAIN_WORDS = {
    *("access", "array", "average", "avg", "buffer", "data", "in", "load", "mean", "median"),
    *("mem", "memory", "per", "read", "set", "t", "test", "time"),
}


def _words(name: str) -> set[str]:
    spaced = re.sub(r"^(size|range|latency)(?=[a-z]{1,5}$)", r"\1 ", name)  # as in "sizeKB"
    return set(re.findall(r"[^\W\d_]+", spaced))


def _candidates(header: list[str]) -> tuple[list[str], list[str]]:
    """The columns that may be the size, and those that may be the latency."""
    words = {name: _words(name) for name in header}
    latencies = [name for name in header if words[name] & _LATENCY_WORDS]
    sizes = [name for name in header if words[name] & _SIZE_WORDS and name not in latencies]
    if len(header) == 2:  # among more columns, a time may well be the total of many loads
        times = [name for name in header if words[name] <= {*_PLAIN_WORDS, *NANOSECONDS}]
        latencies = latencies or [name for name in times if words[name] & {"time", *NANOSECONDS}]
        sizes = sizes or [name for name in header if words[name] & BYTES.keys()]
    sizes = [name for name in sizes if name not in latencies and "stride" not in words[name]]
    return sizes, [name for name in latencies if words[name] & NANOSECONDS.keys()] or latencies


def fit_as_latency(header: list[str]) -> int:
    return 2 if all(_candidates(header)) else 0


def implied_latency_header(cells: list[str]) -> list[str] | None:
    if len(cells) != 2:
        return None
    numbers = (split_unit(cell, {**BYTES, **NANOSECONDS})[0] for cell in cells)
    return ["size", "latency"] if all(map(looks_like_number, numbers)) else None


def is_latency_table(path: Path) -> bool:
    try:
        return bool(read_sheet(path, fit_as_latency, implied_latency_header).header)
    except UsageError:
        return False


def read_latency(sheet: Sheet, given: Units) -> tuple[list[float], list[float], list[Notice]]:
    """Sizes in bytes, latencies in nanoseconds, and what had to be assumed.

    A cell's own unit comes first, then its header's, then the one `given`, then a title's.
    """
    where = f"{sheet.path}, line {sheet.header_line}"
    if given.latency is None and (other := _NOT_LATENCY.search(" ".join(sheet.titles))):
        fix = "if the rows are sizes and times, give their units, as in --units KiB,ns"
        raise UsageError(f"{sheet.path}: its title speaks of {other[0]!r}; {fix}")
    candidates = _candidates(sheet.header)
    for found, what in zip(candidates, ("size", "latency"), strict=True):
        if len(found) > 1:
            raise UsageError(f"{where}: {found[0]!r} or {found[1]!r} may be the {what}; keep one")
    names = [found[0] for found in candidates]
    headed = Units(
        _scale(names[0], BYTES, where, "B, KiB, MiB or GiB"),
        _scale(names[1], NANOSECONDS, where, "ns, us, ms or s"),
    )
    titled = units_in_titles(sheet.titles)
    size_cells, size_scales = _cells(
        sheet, names[0], BYTES, headed.size or given.size or titled.size
    )
    time_cells, time_scales = _cells(
        sheet, names[1], NANOSECONDS, headed.latency or given.latency or titled.latency
    )
    sizes, latencies = numbers_in(sheet, names, [size_cells, time_cells])
    for name, values in zip(names, (sizes, latencies), strict=True):
        if 0 in values:
            raise sheet.fault(values.index(0), f"{name!r} cannot be 0")
    sizes, latencies = _scaled(sizes, size_scales), _scaled(latencies, time_scales)
    _require_order(sheet, sizes, latencies)
    if not size_scales:
        _require_bytes(sheet, sizes, latencies)
    if not time_scales:
        _require_nanoseconds(sheet, latencies)
    warnings = _assumptions(sheet, not size_scales, not time_scales)
    pairs = ((size_scales, given.size), (time_scales, given.latency))
    if any(scale and scale not in scales for scales, scale in pairs):
        seen = f"{sheet.path.name} states other units than --units, and its own are used."
        warnings.append(Notice("units-stated", seen))
    return [round(size) for size in sizes], latencies, warnings


def _cells(
    sheet: Sheet, name: str, units: Scales, usual: float | None
) -> tuple[list[str], list[float]]:
    """A column's numbers and the scale of each; no scales if nothing states any."""
    split = [split_unit(cell, units) for cell in sheet.column(name)]
    scales = [scale or usual for _, scale in split]
    if any(scales) and not all(scales):
        row = scales.index(None)
        what = f"{split[row][0][:40]!r} lacks a unit that vkbench knows, and other rows have one"
        raise sheet.fault(row, what)
    return [number for number, _ in split], [scale for scale in scales if scale]


def _scaled(values: list[float], scales: Sequence[float]) -> list[float]:
    return [each * scale for each, scale in zip(values, scales, strict=True)] if scales else values


def _require_order(sheet: Sheet, sizes: Sequence[float], latencies: Sequence[float]) -> None:
    """A sweep steps through its sizes, and its latencies wander."""

    def rises(values: Sequence[float]) -> bool:
        return all(before < after for before, after in pairwise(values))

    if (
        len(sizes) > 9
        and rises(latencies)
        and not rises(sizes)
        and latencies[-1] > 100 * latencies[0]
    ):
        fix = "head the columns with their names, as in 'size (KiB),latency (ns)'"
        raise UsageError(f"{sheet.path}: its sizes and latencies seem to be swapped; {fix}")


def _require_bytes(sheet: Sheet, sizes: Sequence[float], latencies: Sequence[float]) -> None:
    fix = "give the sizes' unit, as in --units KiB, or name it in the header"
    if odd := [size for size in sizes if not size.is_integer()]:
        raise sheet.fault(sizes.index(odd[0]), f"{odd[0]:g} is no number of bytes; {fix}")
    curve = sorted(zip(sizes, latencies, strict=True))
    smallest, fast = curve[0]
    edge = max(size for size, latency in curve if latency < CACHE_EDGE_FACTOR * fast)
    # A sweep that starts inside one cache line, and has left a cache so soon, fits KiB as well.
    may_be_kib = smallest < LINE_BYTES and edge <= LARGEST_FIRST_CACHE_KIB
    if smallest < POINTER_BYTES or edge < SMALLEST_CACHE_BYTES or may_be_kib:
        raise UsageError(
            f"{sheet.path} gives no unit for its sizes, and bytes are unlikely: they start at "
            f"{smallest:g}, and the first cache would end at {edge:g}; {fix}"
        )


def _require_nanoseconds(sheet: Sheet, latencies: Sequence[float]) -> None:
    if not LATENCY_RANGE_NS[0] <= min(latencies) <= LATENCY_RANGE_NS[1]:
        raise UsageError(
            f"{sheet.path} gives no unit for its latencies, and no load takes {min(latencies):g} "
            "ns; give their unit, as in --units us, or name it in the header"
        )


def _assumptions(sheet: Sheet, in_bytes: bool, in_nanoseconds: bool) -> list[Notice]:
    assumed = ["sizes are in bytes"] * in_bytes + ["latencies are in nanoseconds"] * in_nanoseconds
    seen = (
        f"{sheet.path.name} does not say its units; vkbench assumes that {' and '.join(assumed)}."
    )
    advice = "If not, give them, as in --units KiB,ns."
    return [Notice("units-assumed", seen, advice=advice)] if assumed else []


def _scale(name: str, units: Scales, where: str, expected: str) -> float | None:
    bracketed = re.search(r"[(\[].*", name)
    words = _words(bracketed[0] if bracketed else name)
    strange = words - units.keys() - _SIZE_WORDS - _LATENCY_WORDS - _PLAIN_WORDS
    scales = {units[word] for word in words if word in units}
    if len(scales) == 1 and not (bracketed and strange):
        return scales.pop()
    if scales or strange:
        raise UsageError(f"{where}: cannot use the unit of {name!r}; it should be {expected}")
    return None
