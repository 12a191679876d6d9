"""How many threads run in lockstep? Method A: the order of shared atomic tickets.

A warp's lanes draw their tickets together and in order, while warps arrive in any order. So the
run of ascending tickets can break only between warps, and the greatest common divisor of the
places where it breaks is the warp size. The first run alone misleads: it may span several warps.
A device that runs its warps strictly in turn shows no break at all.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
    marker,
    select,
)

GROUPS = 48
ROUNDS = 2
MIN_BREAKS = 12  # fewer could all fall on multiples of two warps by chance
MIN_PLACES = 3  # warps that tend to arrive in pairs break the run in the same few places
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
    size = min(1024, probe.device.max_workgroup_size)
    tickets = Buffer("tickets", 4 * size * GROUPS)
    step = Dispatch(Kernel("tickets", (size,)), GROUPS, (tickets,))
    job = Job(step, TicketCheck(tickets, size), looped=False, min_samples=3, max_seconds=0)
    point = Point(job, "draw", workgroup_size=size)
    probe.run([point], Schedule(ROUNDS))
    for number, taken in enumerate(probe.rounds(point)):
        breaks = Counter(thread for observed in taken.observed for thread in observed)
        for thread, count in sorted(breaks.items()):
            probe.add_row("breaks", thread=thread, workgroups=count, round=number)


def read(table: pd.DataFrame, context: Context) -> Reading:
    breaks = select(table, "breaks")
    if breaks.empty:
        raise InconclusiveError(
            "the tickets always came in thread order: warps take strict turns, "
            "or one warp spans the largest workgroup"
        )
    by_thread = breaks.groupby("thread")["workgroups"].sum().astype(int)
    threads, counts = by_thread.index.astype(int).tolist(), by_thread.tolist()
    size = math.gcd(*threads)
    if size == 1:
        raise InconclusiveError("no group of neighbouring threads drew its tickets in order")
    certain = sum(counts) >= MIN_BREAKS and len(threads) >= MIN_PLACES and size & (size - 1) == 0
    meaning = "Threads that run in lockstep" + ("." if certain else ", or a multiple of that.")
    claim = context.device.subgroup_size or None
    warp = Finding(
        size, "threads", size if certain else None, size, meaning=meaning, plot=PLOT, claim=claim
    )
    curve = Curve(
        PLOT,
        "Where the run of ascending tickets breaks",
        Axis("thread"),
        Axis("workgroups with a break there"),
        [Series("breaks", threads, counts)],
        marker("warp", warp),
    )
    notes = [] if certain else ["Too few breaks were seen for more than an upper bound."]
    return Reading({"warp_size": warp}, notes=notes, plots=[curve])


ASPECTS = (
    Aspect(
        "WarpSizeMethodA",
        "warp size, from the order of shared atomic tickets",
        sweep,
        read,
        typical_seconds=0.2,
    ),
)
