"""The units of a latency table: their spellings, and where a file or a flag may state them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vkbench.formats.sheets import column_name
from vkbench.model.errors import UsageError
from vkbench.model.units import GIB, KIB, MIB

Scales = Mapping[str, float]


def _spellings(units: Scales) -> dict[str, float]:
    return {word: scale for words, scale in units.items() for word in words.split()}


# Tools that measure caches mean 1,024 by KB.
BYTES = _spellings(
    {
        "b byte bytes": 1,
        "k kb kib kbyte kbytes kilobytes kibibytes": KIB,
        "m mb mib mbyte mbytes megabytes mebibytes": MIB,
        "g gb gib gbyte gbytes gigabytes gibibytes": GIB,
    }
)
NANOSECONDS = _spellings(
    {
        "ps picoseconds": 1e-3,
        "ns nsec nanosecond nanoseconds": 1,
        "us usec microsecond microseconds": 1e3,
        "ms msec millisecond milliseconds": 1e6,
        "s sec second seconds": 1e9,
    }
)
_WITH_UNIT = re.compile(r"(.*[\d.])\s*([^\W\d_]+)\s*")
# As in "size in KB" and "latency (ns)". The 8 GB of a card's name is no column's unit.
_IN_TITLE = re.compile(r"(?:\bin |[(\[,;] ?)([a-z]+)(?= ?(?:[)\],;:.]|$| and\b| vs\b))")
# Chips and Cheese's OpenCL test heads its rows, which are in KiB, with "(up to 4096 K)".
_UP_TO_KIB = re.compile(r"\(up to \d+ k\)")


@dataclass(frozen=True)
class Units:
    """Bytes in a unit of size, and nanoseconds in one of latency. None where it is not stated."""

    size: float | None = None
    latency: float | None = None


def parse_units(given: Sequence[str] | str) -> Units:
    """The value of --units."""
    names = given.split(",") if isinstance(given, str) else given
    words = [column_name(str(name)) for name in names]
    sizes, times = ([each[word] for word in words if word in each] for each in (BYTES, NANOSECONDS))
    if len(sizes) > 1 or len(times) > 1 or len(sizes) + len(times) < len(words):
        raise UsageError(
            "--units takes a size (B, KiB, MiB or GiB), a time (ps, ns, us, ms or s) or both, "
            f"as in KiB,ns, not {','.join(map(str, names))!r}"
        )
    return Units(*(found[0] if found else None for found in (sizes, times)))


def units_in_titles(titles: Sequence[str]) -> Units:
    lines = [column_name(title) for title in titles]
    words = {word for line in lines for word in _IN_TITLE.findall(line) if len(word) > 1}
    words |= {"k" for line in lines if _UP_TO_KIB.search(line)}
    scales = ({each[word] for word in words if word in each} for each in (BYTES, NANOSECONDS))
    return Units(*(found.pop() if len(found) == 1 else None for found in scales))


def split_unit(cell: str, scales: Scales) -> tuple[str, float | None]:
    """A cell such as "2.0KiB" as its number and its unit's scale."""
    if cell.rstrip()[-1:].isalpha() and (found := _WITH_UNIT.fullmatch(cell)):
        scale = scales.get(column_name(found[2]))
        return (cell, None) if scale is None else (found[1], scale)
    return cell, None
