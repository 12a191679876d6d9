"""`profile.html`: the verdict, the limits, and the source with each line's counts."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from vkbench.model.units import format_bytes
from vkbench.profiling.counting import wording
from vkbench.profiling.counting.counted import Counted, LineCount
from vkbench.profiling.limits.limit import Limit
from vkbench.profiling.result import Profile
from vkbench.profiling.wording import format_reading, format_share, format_time, label
from vkbench.reporting.text import format_number

CONTEXT_LINES = 3  # kept around those with code, where a file is mostly other things
WHOLE_FILE_LINES = 400
_COLUMNS = {
    "flops": "Flops",
    "integer_ops": "Integer",
    "special_ops": "Special",
    "matrix_ops": "Matrix",
    "load_bytes": "Loaded",
    "store_bytes": "Stored",
    "shared_bytes": "Shared",
    "atomics": "Atomics",
    "barriers": "Barriers",
}


@dataclass(frozen=True)
class Row:
    number: int
    text: str
    count: LineCount | None
    cells: Sequence[str]
    remarks: Sequence[str]
    follows_gap: bool


def profile_page(profile: Profile, pictures: Mapping[str, bytes]) -> str:
    """One file that opens offline. `pictures` are PNGs, by name."""
    from vkbench.reporting.templating import render

    counted = profile.counted
    lines = counted.lines if counted else ()
    columns = [name for name in _COLUMNS if any(getattr(each, name) for each in lines)]
    counters = profile.counters
    return render(
        "profile.html",
        profile=profile,
        counted=counted,
        limits=_shown(profile.limits),
        listings=dict(_listings(counted, columns, bool(profile.launches))) if counted else {},
        headings=[_COLUMNS[name] for name in columns],
        readings={
            format_reading(name, value): counters.unused.get(name)
            for name, value in counters.whole.values.items()
        },
        pictures={name: base64.b64encode(data).decode() for name, data in pictures.items()},
        words=wording,
        time=format_time,
        share=format_share,
        number=format_number,
        label=label,
    )


def _shown(limits: Sequence[Limit]) -> list[Limit]:
    """Latency has no roof, and an unsure share that equals a sure one adds nothing."""
    sure = {(each.name, each.share) for each in limits if each.firm}
    kept = [
        each
        for each in limits
        if each.bound != "latency" and (each.firm or (each.name, each.share) not in sure)
    ]
    return sorted(kept, key=lambda each: -(each.share or 0))


def _listings(
    counted: Counted, columns: Sequence[str], is_sequence: bool
) -> Iterator[tuple[str, list[Row]]]:
    by_file: dict[tuple[int, str], dict[int, LineCount]] = defaultdict(dict)
    for each in counted.lines:
        by_file[each.launch, each.file or ""][each.line or 0] = each
    for (launch, file), counts in by_file.items():
        source = counted.sources.get((launch, file), "").rstrip()
        texts = dict(enumerate(source.split("\n"), 1)) if source else {}
        near = {at + step for at in counts for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
        shown = {*counts, *(at for at in texts if at in near or len(texts) <= WHOLE_FILE_LINES)}
        rows = [
            Row(
                at,
                texts.get(at, "").rstrip().expandtabs(4),
                count,
                [_cell(name, getattr(count, name, 0)) for name in columns],
                wording.remarks_on(count, counted) if count else (),
                at > 1 and at - 1 not in shown,
            )
            for at in sorted(shown)
            for count in [counts.get(at)]
        ]
        yield f"Launch {launch + 1}: " * is_sequence + file, rows


def _cell(name: str, amount: int) -> str:
    if not amount:
        return ""
    return format_bytes(amount) if name.endswith("bytes") else wording.format_count(amount)
