"""What patch of an image does one miss bring into the texture cache?

After a fetch that misses, a second one a few texels along x or y hits while it is in the same
patch. The first distance that misses, in each direction, is the patch's side. Texels are 16 B;
a driver may lay other formats out differently.
"""

import pandas as pd

from vkbench.analysis.changepoints import Edge, first_step
from vkbench.aspects.buffer_line import is_main_step, nearest_cache_bytes
from vkbench.kernels.paths import TEXEL_BYTES, device_reach
from vkbench.kernels.ring import Ring, chase_job
from vkbench.probe import (
    Aspect,
    Axis,
    Context,
    Curve,
    Finding,
    InconclusiveError,
    Job,
    Marker,
    Points,
    Probe,
    Reading,
    Sweep,
    attempt,
    exact,
    points,
    select,
    sensitivity,
)

HIERARCHY = "ImageCacheHierarchyPChase"
AXES = ("x", "y")
DISTANCES = (0, 1, 2, 3, 4, 5, 7, 8, 9, 12)
TILE_BYTES = 16 * 16 * TEXEL_BYTES
BLOCKS_PER_CACHE_BYTE = 1 / 12  # overflows the cache even if a block takes only 32 B of it
PLOT = "image_line"


def _z_order(distance: int, axis: str) -> int:
    return int(f"{distance:b}", 4) << AXES.index(axis)


def sweep(probe: Probe) -> None:
    wanted = nearest_cache_bytes(probe.context, HIERARCHY) * BLOCKS_PER_CACHE_BYTE
    blocks = min(int(wanted), device_reach(probe.device, "image")[0] // TILE_BYTES)
    for axis in AXES:

        def make(span: int, axis: str = axis) -> tuple[Job, float]:
            hop_bytes = _z_order(span - 1, axis) * TEXEL_BYTES
            return chase_job(
                Ring("image", blocks, TILE_BYTES, hop_bytes=hop_bytes), probe.device, 0
            )

        pairs = Sweep(probe, "pairs", "span_texels", make, axis=axis)
        pairs.gradual().cover(distance + 1 for distance in DISTANCES)


def read(table: pd.DataFrame, context: Context) -> Reading:
    # ArchProbe's experiment has a row of threads read side by side until the cache overflows.
    side_by_side = not select(table, "threads").empty
    series = "threads" if side_by_side else "pairs"
    rows = {axis: select(table, series, axis=axis) for axis in AXES}
    curves = {axis: points(each, "span_texels") for axis, each in rows.items()}
    min_step = max(context.settings["sensitivity"], 0.2 * side_by_side)
    reading, markers = Reading(), []
    with attempt(reading, "line_bytes", "line_direction"):
        steps = {axis: _step(curve, axis, min_step) for axis, curve in curves.items()}
        markers = [Marker(f"along {axis}", s.low, s.low, s.high) for axis, s in steps.items()]
        width, height = (int(steps[axis].low) for axis in AXES)
        texels = max(width, height) // min(width, height) if side_by_side else width * height
        if texels & (texels - 1):
            raise InconclusiveError(f"steps after {width} and {height} texels fit no line")
        confidence = min(step.confidence for step in steps.values())
        reading.findings["line_bytes"] = exact(
            texels * TEXEL_BYTES,
            "B",
            "The bytes of an image that one miss brings into the texture cache.",
            plot=PLOT,
            confidence=confidence,
        )
        reading.findings["line_direction"] = Finding(
            "square" if width == height else AXES[height > width],
            "",
            meaning="The direction in which those bytes reach furthest.",
            plot=PLOT,
            confidence=confidence,
        )
    reading.plots.append(
        Curve(
            PLOT,
            "Time for image fetches against the texels that they span",
            Axis("span", "texels"),
            Axis("time for a fetch", "ns"),
            [curve.series(f"along {axis}") for axis, curve in curves.items()],
            markers,
        )
    )
    return reading


def _step(curve: Points, axis: str, min_step: float) -> Edge:
    trusted = curve.rising()
    step = first_step(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
    if step is None or step.high != step.low + 1 or not is_main_step(step, trusted):
        raise InconclusiveError(f"fetches along {axis} show no clear step with distance")
    return step


ASPECTS = (
    Aspect(
        "ImageCachelineSize",
        "size and direction of a texture cache line",
        sweep,
        read,
        needs=(HIERARCHY,),
        settings={"sensitivity": sensitivity(0.06)},
    ),
)
