"""How many threads run in lockstep? Method A: the order of shared atomic tickets.

A warp's lanes draw their tickets together and in order, while warps arrive in any order. So the
run of ascending tickets can break only between warps, and the greatest common divisor of the
places where it breaks is the warp size. The first run alone misleads: it may span several warps.
A device that runs its warps strictly in turn shows no break at all.

Warps that start together may draw in a fixed order, or by turns, and then the breaks mislead. So
unless they show the size that the driver promises, the warps draw again, made to arrive apart.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vkbench.aspects import by_width
from vkbench.probe import (
    Aspect,
    Axis,
    Buffer,
    Context,
    Curve,
    Dispatch,
    Fill,
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Point,
    Probe,
    Read,
    Reading,
    Schedule,
    Series,
    Step,
    Verdict,
    attempt,
    largest_workgroup,
    marker,
    select,
)

GROUPS = 48
ROUNDS = 2
MIN_BREAKS = 12  # fewer could all fall on multiples of two warps by chance
MIN_PLACES = 3  # warps that tend to arrive in pairs break the run in the same few places
STAGGERED = "staggered_"  # before the names of a second draw's series
PLOT = "warp_tickets"


@dataclass(frozen=True)
class TicketCheck:
    """Each workgroup must have drawn every ticket once. Observes where the runs break."""

    tickets: Buffer
    size: int
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return [Fill(self.tickets)]

    def after(self) -> Sequence[Step]:
        return [Read(self.tickets, self.tickets.size_bytes)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        tickets = np.frombuffer(reads[0], "<i4").reshape(-1, self.size)
        errors = int((np.sort(tickets) != np.arange(self.size)).sum())
        return Verdict(errors, tuple((np.nonzero(np.diff(tickets) != 1)[1] + 1).tolist()))


def sweep(probe: Probe) -> None:
    device = probe.device
    for width in by_width.widths_to_try(device):
        spacing = math.gcd(*draw_tickets(probe, width, staggered=False))
        claim = width or device.subgroup_size
        # Without size control, the driver's size is only the widest that it may choose.
        is_settled = spacing == claim and claim in device.subgroup_sizes
        # A CPU runs one warp to its end before the next, however long each waits.
        if claim and not is_settled and not device.is_software:
            draw_tickets(probe, width, staggered=True)


def draw_tickets(probe: Probe, width: int, staggered: bool) -> set[int]:
    """Returns the threads at which a run broke."""
    size = min(1024, largest_workgroup(probe.device, width))
    tickets = Buffer("tickets", 4 * size * GROUPS)
    step = Dispatch(Kernel("tickets", (size, 1) if staggered else (size,)), GROUPS, (tickets,))
    job = Job(step, TicketCheck(tickets, size), looped=False, min_samples=3, max_seconds=0)
    prefix, column = STAGGERED * staggered, by_width.width_column(width)
    job = job.pinned(probe.device, width, size)
    point = Point(job, f"{prefix}draw", 1, None, workgroup_size=size, **column)
    probe.run([point], Schedule(ROUNDS))
    places: set[int] = set()
    for number, taken in enumerate(probe.rounds(point)):
        breaks = Counter(thread for observed in taken.observed for thread in observed)
        places.update(breaks)
        for thread, count in sorted(breaks.items()):
            probe.add_row(
                f"{prefix}breaks", thread=thread, workgroups=count, round=number, **column
            )
    return places


def read(table: pd.DataFrame, context: Context) -> Reading:
    series = []

    def read_width(rows: pd.DataFrame, width: int) -> Reading:
        reading, staggered = Reading(), select(rows, f"{STAGGERED}breaks")
        breaks = staggered if len(staggered) else select(rows, "breaks")
        with attempt(reading, "warp_size"):
            threads, counts = _by_thread(breaks)
            series.append(Series(by_width.width_label("breaks", width), threads, counts))
            claim = width or context.device.subgroup_size or None
            _read_size(threads, counts, claim, bool(len(staggered)), reading)
        return reading

    reading = by_width.read_each_width(table, context.device, read_width)
    if not reading.findings:
        raise InconclusiveError(reading.unknown["warp_size"])
    reading.plots.append(
        Curve(
            PLOT,
            "Where the run of ascending tickets breaks",
            Axis("thread"),
            Axis("workgroups with a break there"),
            series,
            marker("warp", reading.findings.get("warp_size")),
        )
    )
    return reading


def _by_thread(breaks: pd.DataFrame) -> tuple[list[int], list[int]]:
    if breaks.empty:
        raise InconclusiveError(
            "the tickets always came in thread order: warps take strict turns, "
            "or one warp spans the largest workgroup"
        )
    counts = breaks.groupby("thread")["workgroups"].sum().astype(int)
    return counts.index.astype(int).tolist(), counts.tolist()


def _read_size(
    threads: list[int], counts: list[int], claim: int | None, staggered: bool, reading: Reading
) -> None:
    size = math.gcd(*threads)
    if size == 1:
        raise InconclusiveError("no group of neighbouring threads drew its tickets in order")
    certain = sum(counts) >= MIN_BREAKS and len(threads) >= MIN_PLACES and size & (size - 1) == 0
    if not certain:
        reading.notes.append("Too few breaks were seen for more than an upper bound.")
    elif claim and size > claim and not staggered:
        certain = False
        reading.notes.append("Warps that always draw in the same order would look like one.")
    meaning = "Threads that run in lockstep" + ("." if certain else ", or a multiple of that.")
    reading.findings["warp_size"] = Finding(
        size, "threads", size if certain else None, size, meaning=meaning, plot=PLOT, claim=claim
    )


ASPECTS = (
    Aspect(
        "WarpSizeMethodA",
        "warp size, from the order of shared atomic tickets",
        sweep,
        read,
        typical_seconds=0.2,
    ),
)
