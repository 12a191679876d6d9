"""How many words should a thread read at a time?

One workgroup reads from the nearest cache, each thread taking 1 to 16 neighbouring words. The
rate climbs while a wider read still costs one instruction, and falls once it is split into
several with gaps between the lanes. The address moves in every iteration, so no load is hoisted.
"""

import pandas as pd

from vkbench.model.units import KIB
from vkbench.probe import (
    FIGURES,
    Aspect,
    Axis,
    Buffer,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Fill,
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Probe,
    Reading,
    Sweep,
    marker,
    points,
    select,
)

WIDTHS = (1, 2, 4, 8, 16)
READS_PER_ITERATION = 8
TIE = 0.02  # rates this close are the same, beyond what their samples' scatter allows
PLOT = "vector_width"
_DATA = Buffer("ones", 16 * KIB)


def sweep(probe: Probe) -> None:
    size = min(1024, probe.device.max_workgroup_size)

    def make(words: int) -> tuple[Job, float]:
        vector = min(words, 4)
        proof = Checksum(size, lambda iterations: READS_PER_ITERATION * words * iterations)
        kernel = Kernel(f"vec_width.{vector}", (size, words // vector))
        mask = _DATA.size_bytes // 2 // (4 * vector) - 1
        step = Dispatch(kernel, 1, (proof.buffer, _DATA), (mask,))
        job = Job(step, proof, (Fill(_DATA, 1),), differential=True)
        return job, size * READS_PER_ITERATION * 4 * words

    Sweep(probe, "read", "width_words", make).cover(WIDTHS, FIGURES)


def read(table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "read"), "width_words", rate=True)
    if len(curve.trusted()) < max(len(curve), 2):
        raise InconclusiveError("not every width has a clean measurement")
    best = int(curve.y.argmax())
    margin = TIE + 2 * (curve.error + curve.error[best])
    tied = curve.x[curve.y >= curve.y[best] * (1 - margin)].astype(int).tolist()
    if len(tied) == len(curve):
        raise InconclusiveError("no width is clearly faster than another")
    if tied[-1] == curve.x[-1] < WIDTHS[-1] or tied[-1] == curve.x[0] > WIDTHS[0]:
        raise InconclusiveError(f"the table ends at its best width, {tied[-1]} words")
    # Of equal rates the widest wins, since it takes the fewest instructions.
    meaning = "The read width, in 32-bit words for each thread, that moves the most bytes."
    width = Finding(tied[-1], "words", tied[0], tied[-1], meaning=meaning, plot=PLOT)
    plot = Curve(
        PLOT,
        "One workgroup's read rate against the width of a read",
        Axis("width", "words", log=True),
        Axis("read rate", "GB/s"),
        [curve.series("cached buffer")],
        marker("best", width),
    )
    return Reading({"vector_width_words": width}, plots=[plot])


ASPECTS = (
    Aspect(
        "BufferVecWidth",
        "the read width that moves the most bytes",
        sweep,
        read,
        typical_seconds=0.4,
    ),
)
