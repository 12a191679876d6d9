"""What makes a comparison unfair."""

from collections.abc import Iterator, Sequence

from vkbench.model.notices import Notice
from vkbench.reporting.comparison.inputs import Side
from vkbench.reporting.comparison.model import Row

# A warning names this many differences, and counts the rest.
MAX_NAMED = 4


def caveats(sides: Sequence[Side], rows: Sequence[Row]) -> Iterator[Notice]:
    base = sides[0]
    for index, side in enumerate(sides):
        for notice in side.warnings:
            yield Notice(notice.kind, f"{side.letter}: {notice.seen}", notice.cause)
        if index == 0:
            continue
        shared = base.shaders.keys() & side.shaders.keys()
        if names := sorted(name for name in shared if base.shaders[name] != side.shaders[name]):
            seen = f"{side.letter} ran other shaders than A: {_some(names)}."
            cause = "A change may come from vkbench's kernels, not from the device."
            yield Notice("shaders-differ", seen, cause, "Measure both with one vkbench.")
        loaded = base.sources.keys() & side.sources.keys()
        if names := sorted(
            name
            for name in loaded
            if base.sources[name].get("sha256") != side.sources[name].get("sha256")
        ):
            seen = f"{side.letter} loaded other code than A for {_some(names)}."
            cause = "A change may come from the aspect's file, not from the device."
            yield Notice("sources-differ", seen, cause, "Measure both with one file.")
        if differences := _other_settings(base, side):
            seen = f"{side.letter} has other settings than A: {_some(differences)}."
            yield Notice("settings-differ", seen)
        if not has_anything(rows, index):
            yield Notice(
                "nothing-to-compare", f"{side.letter} has no measurement in common with A."
            )
        elif is_copy(base, side):
            seen = f"{side.letter} has exactly A's figures."
            yield Notice("same-figures", seen, "It may be a copy of A, not another measurement.")


def is_copy(base: Side, side: Side) -> bool:
    """No two measurements agree to the last digit of every figure."""
    return base.findings == side.findings


def has_anything(rows: Sequence[Row], index: int) -> bool:
    """Whether something measured on both sides. What drivers say of themselves does not count."""
    pairs = ((row.entries[0].finding, row.entries[index].finding) for row in rows)
    return any(base and other and other.source != "driver" for base, other in pairs)


def _other_settings(base: Side, side: Side) -> list[str]:
    differences = []
    for name in dict.fromkeys([*base.settings, *side.settings]):
        both = name in base.settings and name in side.settings
        # An aspect or a sweep that only one side has is a lost finding, not a setting.
        if not both and (
            " of " in name or base.settings.get("origin") != side.settings.get("origin")
        ):
            continue
        before, after = (each.settings.get(name, "the default") for each in (base, side))
        if before != after:
            differences.append(f"{name} is {after} (A: {before})")
    return differences


def _some(items: Sequence[str]) -> str:
    more = f"; and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return "; ".join(items[:MAX_NAMED]) + more
