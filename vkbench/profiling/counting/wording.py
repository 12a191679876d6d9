"""Counted work as the terminal and the page both put it."""

from collections.abc import Iterator

from vkbench.model.units import format_bytes
from vkbench.profiling.counting.counted import AccessCount, Counted, Geometry, LineCount
from vkbench.profiling.wording import format_share
from vkbench.reporting.text import format_number

BEFORE_OPTIMIZING = "These are counts of the SPIR-V, before the driver optimizes it."
NOTABLE_RATIO = 1.5  # of segments to the least; one more than that can be a misaligned start
NOTABLE_IDLE_SHARE = 0.01
_SEGMENTS = {"buffer": "sectors", "shared": "passes through the banks"}


def format_count(count: float) -> str:
    scale, prefix = next(
        each
        for each in ((1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k"), (0, ""))
        if count >= each[0]
    )
    return format_number(count / (scale or 1)) + prefix


def totals(counted: Counted) -> dict[str, str]:
    """By heading, all that is not 0."""
    operations = {
        **counted.flops,
        "integer": counted.integer_ops,
        "special functions": counted.special_ops,
        "matrix": counted.matrix_ops,
        "other float": counted.other_float_ops,
        "subgroup": counted.subgroup_ops,
    }
    found = {"operations": [f"{name} {format_count(n)}" for name, n in operations.items() if n]}
    for memory, sums in counted.memory.items():
        moved = (("loaded", sums["load_bytes"]), ("stored", sums["store_bytes"]))
        found[memory] = [f"{format_bytes(size)} {verb}" for verb, size in moved if size]
        found[memory] += [f"{format_count(sums['atomics'])} atomics"] * bool(sums["atomics"])
    found["barriers"] = [format_count(counted.barriers)] * bool(counted.barriers)
    found["lanes"] = [
        f"{counted.active_lane_share:.0%} active, in warps of {counted.subgroup_size}"
    ]
    return {name: ", ".join(parts) for name, parts in found.items() if parts}


def summary_lines(counted: Counted) -> list[str]:
    rows = [f"{name}: {text}" for name, text in totals(counted).items()]
    return [*rows, BEFORE_OPTIMIZING, *counted.notes]


def geometry_text(geometry: Geometry) -> str:
    sizes = {
        "sector_bytes": f"sectors of {geometry.sector_bytes} B",
        "banks": f"{geometry.banks} banks",
    }
    return " and ".join(
        f"{text} ({'assumed' if name in geometry.assumed else 'measured'})"
        for name, text in sizes.items()
    )


def remarks_on(line: LineCount, counted: Counted) -> list[str]:
    """What is wasted on this line."""
    return list(dict.fromkeys(_remarks(line, counted)))


def _remarks(line: LineCount, counted: Counted) -> Iterator[str]:
    for branch in counted.branches:
        if branch.place == line.place and branch.idle_share >= NOTABLE_IDLE_SHARE:
            yield f"this {branch.kind} leaves {format_share(branch.idle_share)} of all lanes idle"
    for access in counted.accesses:
        if access.place == line.place and is_wasteful(access):
            size = "banks" if access.memory == "shared" else "sector_bytes"
            yield spread_text(access) + " (of an assumed size)" * (size in counted.geometry.assumed)


def is_wasteful(access: AccessCount) -> bool:
    pattern = access.pattern
    return bool(pattern and pattern.segments > max(NOTABLE_RATIO * pattern.least_segments, 1))


def spread_text(access: AccessCount) -> str:
    assert access.pattern
    taken, least = (
        format_number(round(each, 1))
        for each in (access.pattern.segments, access.pattern.least_segments)
    )
    return (
        f"a warp's {access.direction} of {access.name} takes {taken} {_SEGMENTS[access.memory]}, "
        f"where {least} would do"
    )
