"""The speed benchmark's targets, and its results beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.tables import PEAKS, markdown, peak_table
from vkbench.model.units import MIB

DELAY_MS = 10
# Each row's title, and its target in seconds on an H100 or H200.
TIMES = {
    "cold": ("`arch --all`, no shader cache", 25.0),
    "cached": ("`arch --all`, shaders cached", 18.0),
    "quick": ("`arch --all --quick`, cached", 8.0),
    "heatmap": ("`heatmap -w 46 -i 4096`", 3.0),
    "atomic": ("`atomic -w 46 -c 8 -p 4`", 1.2),
    "profile": ("`profile`, with `--arch`", 2.5),
    "report": ("`report` of a full run", 3.0),
}
# What the aspects that the release lacks may add. These rows must also halve the release's time.
NEWER_SECONDS = {"cold": 10.0, "cached": 10.0, "quick": 5.0}
MAX_REQUESTS, MAX_LINK_SECONDS, MAX_MEMORY_MIB, MAX_PEAK_DROP = 800, 10.0, 1024, 0.005


@dataclass(frozen=True)
class Timed:
    seconds: float
    process_bytes: Sequence[int] = ()
    fault: str | None = None
    requests: int = 0  # 0 where they were not counted
    aspect_seconds: Mapping[str, float] = field(default_factory=dict)
    peaks: Mapping[str, float] = field(default_factory=dict)
    remarks: Sequence[str] = ()

    @property
    def peak_bytes(self) -> int:
        return sum(self.process_bytes)


@dataclass(frozen=True)
class Row:
    """A figure is None where its run failed."""

    title: str
    before: float | None
    after: float | None
    target: float
    form: str = "{:.2f} s"

    @property
    def is_reached(self) -> bool:
        return self.after is not None and self.after <= self.target

    def cells(self) -> list[str]:
        figures = (self.before, self.after, self.target)
        shown = ["-" if each is None else self.form.format(each) for each in figures]
        return [self.title, *shown, "yes" if self.is_reached else "NO"]


Runs = Mapping[str, Timed]


def judge(before: Runs, after: Runs) -> tuple[list[str], bool]:
    """The tables and remarks, and whether every run ended well and every target was reached."""
    rows = [*_time_rows(before, after), *_link_rows(before, after), *_memory_rows(before, after)]
    header = ["Whole process", "First release", "Now", "Target", "Reached"]
    parts, faults = [markdown(header, [row.cells() for row in rows])], []
    if ours := _full_runs(after):
        theirs = _median_peaks(_full_runs(before))
        parts.append(peak_table(ours, {"release": theirs}))
        now = _median_peaks(ours)
        dropped = [name for name in theirs if now.get(name, 0) < (1 - MAX_PEAK_DROP) * theirs[name]]
        faults += [f"{name} is missing, or down by over {MAX_PEAK_DROP:.1%}." for name in dropped]
    if fullest := max(after, key=lambda row: after[row].peak_bytes, default=None):
        sizes = " + ".join(f"{each / MIB:.0f}" for each in after[fullest].process_bytes)
        parts += [f"Host memory was highest in {fullest}: {sizes} MiB."] if sizes else []
    for side, runs in (("The release", before), ("Now", after)):
        faults += [f"{side}, {row}: it {run.fault}" for row, run in runs.items() if run.fault]
        parts += [f"{side}: {remark}" for run in runs.values() for remark in run.remarks]
    return [*parts, *faults], not faults and all(row.is_reached for row in rows)


def _seconds(runs: Runs, row: str) -> float | None:
    return runs[row].seconds if row in runs and not runs[row].fault else None


def _time_rows(before: Runs, after: Runs) -> Iterator[Row]:
    for row in [row for row in TIMES if row in after]:
        (title, target), then, now = TIMES[row], _seconds(before, row), _seconds(after, row)
        if row not in NEWER_SECONDS or then is None or now is None:
            yield Row(title, then, now, target)
            continue
        released, measured = before[row].aspect_seconds, after[row].aspect_seconds
        newer = sum(seconds for name, seconds in measured.items() if name not in released)
        if newer:
            yield Row(title, then, now, min(target, then / 2) + NEWER_SECONDS[row])
            title = "- less the newer aspects' sweeps"
        yield Row(title, then, now - newer, min(target, then / 2))


def _link_rows(before: Runs, after: Runs) -> Iterator[Row]:
    if "cached" in after:
        then, now = (
            (not runs["cached"].fault and runs["cached"].requests) or None
            for runs in (before, after)
        )
        yield Row("Requests in `arch --all`", then, now, MAX_REQUESTS, "{:,.0f}")
    if "link" in after:
        title, added = f"Added by {DELAY_MS} ms a round trip", _added_seconds(before)
        if "link" not in before:
            title += " (the release's: from its requests)"
            added = before["cached"].requests * DELAY_MS / 1000 or None
        yield Row(title, added, _added_seconds(after), MAX_LINK_SECONDS)


def _added_seconds(runs: Runs) -> float | None:
    slow, usual = _seconds(runs, "link"), _seconds(runs, "cached")
    return slow - usual if slow and usual and runs["link"].requests else None


def _memory_rows(before: Runs, after: Runs) -> Iterator[Row]:
    then, now = (
        max((run.peak_bytes for run in runs.values()), default=0) / MIB for runs in (before, after)
    )
    if now:
        yield Row("Host memory of all processes", then, now, MAX_MEMORY_MIB, "{:,.0f} MiB")


def _full_runs(runs: Runs) -> list[Mapping[str, float]]:
    return [runs[row].peaks for row in ("cold", "cached") if row in runs]


def _median_peaks(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    found = {name: [run[name] for run in runs if name in run] for name in PEAKS}
    return {name: median(values) for name, values in found.items() if values}
