"""How many words should a thread read at a time?

One workgroup reads from the nearest cache, each thread taking 1 to 16 neighbouring words. The
rate climbs while a wider read still costs one instruction, and falls once it is split into
several with gaps between the lanes. The address moves in every iteration, so no load is hoisted.
"""

import math
from functools import partial

import pandas as pd

from vkbench.model.device import DeviceInfo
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
    Points,
    Probe,
    Reading,
    Sweep,
    exact,
    marker,
    points,
    select,
)
from vkbench.probe.table import imported_margin

WIDTHS = (1, 2, 4, 8, 16)
READS_PER_ITERATION = 8
TIE = 0.02  # rates this close are the same, beyond what their samples' scatter allows
PLOT = "vector_width"
_DATA = Buffer("ones", 16 * KIB)


def read_job(device: DeviceInfo, words: int) -> tuple[Job, float]:
    """The job, and the bytes that an iteration reads."""
    size, vector = min(1024, device.max_workgroup_size), min(words, 4)
    proof = Checksum(size, lambda iterations: READS_PER_ITERATION * words * iterations)
    kernel = Kernel(f"vec_width.{vector}", (size, words // vector))
    mask = _DATA.size_bytes // 2 // (4 * vector) - 1
    step = Dispatch(kernel, 1, (proof.buffer, _DATA), (mask,))
    job = Job(step, proof, (Fill(_DATA, 1),), differential=True)
    return job, size * READS_PER_ITERATION * 4 * words


def sweep(probe: Probe) -> None:
    Sweep(probe, "read", "width_words", partial(read_job, probe.device)).cover(WIDTHS, FIGURES)


def read(table: pd.DataFrame, context: Context) -> Reading:
    rows = select(table, "read")
    curve = points(rows, "width_words", rate=True)
    if len(curve.trusted()) < max(len(curve), 2):
        raise InconclusiveError("not every width has a clean measurement")
    reading = Reading()
    width = reading.findings["vector_width_words"] = _best(curve, imported_margin(rows), reading)
    plot = Curve(
        PLOT,
        "One workgroup's read rate against the width of a read",
        Axis("width", "words", log=True),
        Axis("read rate", "GB/s"),
        [curve.series("cached buffer")],
        marker("best", width),
    )
    reading.plots.append(plot)
    return reading


def _best(curve: Points, row_margin: float, reading: Reading) -> Finding:
    best = int(curve.y.argmax())
    doubt = 2 * (curve.error + curve.error[best]) + math.sqrt(2) * row_margin
    close = curve.y * (1 + TIE + doubt) >= curve.y[best]
    tied, is_noisy = curve.x[close].astype(int).tolist(), bool(doubt[close].max() > 2 * TIE)
    if close.all():
        why = ": the times scatter too much" * is_noisy
        raise InconclusiveError(f"no width is clearly faster than another{why}")
    if tied == [curve.x[-1]] != [WIDTHS[-1]] or tied == [curve.x[0]] != [WIDTHS[0]]:
        raise InconclusiveError(f"the table ends at its best width, {tied[-1]} words")
    meaning = "The read width, in 32-bit words for each thread, that moves the most bytes."
    if len(tied) == 1 or not close[-1]:
        # The fall that follows shows a read being split, so the widest is still one instruction.
        return Finding(tied[-1], "words", tied[0], tied[-1], meaning=meaning, plot=PLOT)
    if is_noisy:
        raise InconclusiveError(f"the times scatter too much to rank {tied[0]} words and more")
    # With no fall, nothing shows that a wider read saves anything.
    reading.notes.append(f"Reads of up to {tied[-1]} words move no more than those of {tied[0]}.")
    return exact(tied[0], "words", meaning, plot=PLOT)


ASPECTS = (
    Aspect(
        "BufferVecWidth",
        "the read width that moves the most bytes",
        sweep,
        read,
        typical_seconds=0.4,
    ),
)
