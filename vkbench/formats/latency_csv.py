"""A plain table of working-set size against latency, as any pointer-chase tool writes one."""

import re
from collections.abc import Mapping

from vkbench.formats.numerals import looks_like_number, numeric_columns
from vkbench.formats.sheets import Sheet
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice
from vkbench.model.units import GIB, KIB, MIB


def _spellings(units: Mapping[str, float]) -> dict[str, float]:
    return {word: scale for words, scale in units.items() for word in words.split()}


# Tools that measure caches mean 1,024 by KB.
_BYTES = _spellings(
    {
        "b byte bytes": 1,
        "k kb kib kbyte kbytes kilobytes kibibytes": KIB,
        "mb mib mbyte mbytes megabytes mebibytes": MIB,
        "gb gib gbyte gbytes gigabytes gibibytes": GIB,
    }
)
_NANOSECONDS = _spellings(
    {
        "ps picoseconds": 1e-3,
        "ns nsec nanosecond nanoseconds": 1,
        "us usec microsecond microseconds": 1e3,
        "ms msec millisecond milliseconds": 1e6,
        "s sec second seconds": 1e9,
    }
)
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
        times = [name for name in header if words[name] <= {*_PLAIN_WORDS, *_NANOSECONDS}]
        latencies = latencies or [name for name in times if words[name] & {"time", *_NANOSECONDS}]
        sizes = sizes or [name for name in header if words[name] & _BYTES.keys()]
    sizes = [name for name in sizes if name not in latencies and "stride" not in words[name]]
    return sizes, [name for name in latencies if words[name] & _NANOSECONDS.keys()] or latencies


def fit_as_latency(header: list[str]) -> int:
    return 2 if all(_candidates(header)) else 0


def implied_latency_header(cells: list[str]) -> list[str] | None:
    return ["size", "latency"] if len(cells) == 2 and all(map(looks_like_number, cells)) else None


def read_latency(sheet: Sheet) -> tuple[list[float], list[float], list[Notice]]:
    """Sizes in bytes, latencies in nanoseconds, and what had to be assumed."""
    where = f"{sheet.path}, line {sheet.header_line}"
    candidates = _candidates(sheet.header)
    for names, what in zip(candidates, ("size", "latency"), strict=True):
        if len(names) > 1:
            raise UsageError(f"{where}: {names[0]!r} or {names[1]!r} may be the {what}; keep one")
    size_name, latency_name = (names[0] for names in candidates)
    size_scale = _scale(size_name, _BYTES, where, "B, KiB, MiB or GiB")
    latency_scale = _scale(latency_name, _NANOSECONDS, where, "ns, us, ms or s")
    sizes, latencies = numeric_columns(sheet, [size_name, latency_name])
    for name, values in ((size_name, sizes), (latency_name, latencies)):
        if 0 in values:
            raise sheet.fault(values.index(0), f"{name!r} cannot be 0")
    if size_scale is None and (odd := [size for size in sizes if not size.is_integer()]):
        fix = "name the unit in the header, as in 'size (KiB)'"
        raise sheet.fault(sizes.index(odd[0]), f"{odd[0]:g} is no number of bytes; {fix}")
    assumed = ["sizes are in bytes"] * (size_scale is None)
    assumed += ["latencies are in nanoseconds"] * (latency_scale is None)
    seen = (
        f"{sheet.path.name} does not say its units; vkbench assumes that {' and '.join(assumed)}."
    )
    advice = "If not, name them in the header, as in 'size (KiB),latency (ns)'."
    return (
        [round(size * (size_scale or 1)) for size in sizes],
        [latency * (latency_scale or 1) for latency in latencies],
        [Notice("units-assumed", seen, advice=advice)] if assumed else [],
    )


def _scale(name: str, units: Mapping[str, float], where: str, expected: str) -> float | None:
    bracketed = re.search(r"[(\[].*", name)
    words = _words(bracketed[0] if bracketed else name)
    strange = words - units.keys() - _SIZE_WORDS - _LATENCY_WORDS - _PLAIN_WORDS
    scales = {units[word] for word in words if word in units}
    if len(scales) == 1 and not (bracketed and strange):
        return scales.pop()
    if scales or strange:
        raise UsageError(f"{where}: cannot use the unit of {name!r}; it should be {expected}")
    return None
