"""Tells an edge made by address translation from one made by a cache.

A sparse chase spans as many pages as a dense one and touches a fraction of the lines. What it
costs beyond a dense chase of the same few lines is the cost of the pages.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from vkbench.analysis.changepoints import Edge
from vkbench.aspects.level_intervals import may_be_translation
from vkbench.aspects.levels import PATHS
from vkbench.kernels.ring import DENSE_BLOCKS, Warming, chase_job, dense_ring
from vkbench.model.units import KIB
from vkbench.probe import (
    CURVE,
    Axis,
    Context,
    Grid,
    Point,
    Points,
    Probe,
    geometric,
    points,
    select,
)

BLOCK_BYTES = DENSE_BLOCKS["buffer"][0]
# Odd, so that the blocks spread over all of a cache's sets; the last is over a 4 KiB page.
SPARSENESS = (5, 33)
FIRST_SPAN_BYTES = 32 * KIB
EXPLAINED_SHARE = 0.7  # of an edge's rise
FLAT_SHARE = 0.1  # the few lines must stay in one level, or their own edge would be counted
TELLING_SHARE = 0.4  # of a tail's rise
SAME_LEVEL_RATIO = 1.5  # between the edges that one cache shows on two paths
TAIL_SLACK = 1.3  # of sizes, around those at which the few lines must stay in their level


def sweep(probe: Probe, largest: int, warming: Warming | None) -> None:
    chases = []
    for sparseness in SPARSENESS[-1:] if probe.quick else SPARSENESS:
        pitch_bytes = sparseness * BLOCK_BYTES
        for span in geometric(FIRST_SPAN_BYTES, largest, 1) if largest > FIRST_SPAN_BYTES else ():
            ring = replace(dense_ring("buffer", span // sparseness), pitch_bytes=pitch_bytes)
            job, loads = chase_job(ring, probe.device, largest, warming)
            chases.append(Point(job, "sparse", loads, size_bytes=span, stride_bytes=pitch_bytes))
    probe.run(chases, CURVE)


def explains(table: pd.DataFrame, dense: Points, edge: Edge) -> bool:
    sparseness = SPARSENESS[-1]
    rows = select(table, "sparse", stride_bytes=sparseness * BLOCK_BYTES)
    sparse = points(rows, "size_bytes").unflagged()
    below, above = sparse.x[sparse.x <= edge.low], sparse.x[sparse.x >= edge.high]
    if not len(below) or not len(above):
        return False

    def rises_alike(span: float, rise: float, slack: float) -> bool:
        least, most = below[-1] / sparseness / slack, span / sparseness * slack
        few = dense.y[(dense.x >= least) & (dense.x <= most)]
        if len(few) < 2 or np.median(few[-2:]) - np.median(few[:2]) > FLAT_SHARE * rise:
            return False
        # Translation only gets dearer with the span, so one slow point cannot stand for it.
        after = sparse.y[sparse.x >= span].min()
        return bool(after - sparse.at(below[-1]) >= EXPLAINED_SHARE * rise)

    whole = edge.after - edge.before
    # Along a tail the few lines outgrow their own level, so its first part must tell.
    spans = sparse.x[(sparse.x > edge.low) & (sparse.x <= above[0])]
    parts = {span: dense.at(span) - edge.before for span in spans}
    return rises_alike(above[0], whole, 2) or any(
        rises_alike(span, rise, TAIL_SLACK)
        for span, rise in parts.items()
        if rise >= TELLING_SHARE * whole
    )


def is_missing_from_buffers(edge: Edge, context: Context) -> bool:
    """For the paths with no sparse chase: a cache so far out would serve buffers too."""
    buffers = context.earlier.get(PATHS["buffer"][0])
    if not (may_be_translation(edge) and buffers and "dram_latency_ns" in buffers.findings):
        return False
    sizes = [each for name, each in buffers.findings.items() if name.endswith("_size_bytes")]
    return not any(
        (each.low or 0) / SAME_LEVEL_RATIO <= edge.value <= (each.high or 0) * SAME_LEVEL_RATIO
        for each in sizes
    )


def grid(table: pd.DataFrame, dense: Points) -> list[Grid]:
    rows = select(table, "sparse")
    if rows.empty or not len(dense):
        return []
    spans = sorted(rows["size_bytes"].unique().tolist())
    curves = {BLOCK_BYTES: dense} | {
        int(stride): points(each, "size_bytes") for stride, each in rows.groupby("stride_bytes")
    }
    return [
        Grid(
            "buffer_latency_by_stride",
            "Latency against working set and stride",
            Axis("working set", "B"),
            Axis("stride", "B"),
            Axis("latency", "ns", log=True),
            spans,
            list(curves),
            [[curve.at(span) for span in spans] for curve in curves.values()],
        )
    ]
