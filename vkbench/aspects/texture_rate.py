"""TextureRate: how many RGBA8 samples a second do the texture units give, nearest and bilinear?

The image is 1 KiB, so memory plays no part. Most GPUs filter at full rate, and the two agree. The
coordinates move in every iteration, and the sum tells a blended sample from a plain one.
"""

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from vkbench.kernels.chains import float_words
from vkbench.probe import (
    Aspect,
    Axis,
    Buffer,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Image,
    Job,
    Kernel,
    PeakSearch,
    Probe,
    Reading,
    Upload,
    Write,
    points,
    read_peak,
    search_optional_peaks,
    select,
    why_absent,
)

PLOT = "texture_rate"
SIDE = 16  # texels: 1 KiB fits the smallest texture cache known
FILTERS: dict[str, Literal["nearest", "linear"]] = {"nearest": "nearest", "bilinear": "linear"}
_TEXELS = (b"\xff\xff\x00\x00", b"\x00\x00\xff\xff")
_BOARD = b"".join(_TEXELS[(x + y) % 2] for y in range(SIDE) for x in range(SIDE))


@dataclass(frozen=True)
class SamplingShape:
    samples: int
    layout: Literal["squares", "rows"]  # of the texels that neighbouring threads sample
    workgroup_size: int = 128

    @property
    def label(self) -> str:
        return f"{self.samples} samples, threads in {self.layout}"


SHAPES = (
    SamplingShape(8, "squares"),
    SamplingShape(16, "squares"),
    SamplingShape(8, "rows"),
    SamplingShape(16, "rows"),
)


def texture_job(name: str, shape: SamplingShape, groups: int) -> Job:
    image, texels = Image("board", SIDE, SIDE, "rgba8", FILTERS[name]), Buffer("board", len(_BOARD))
    # From a texel's centre for nearest; from the corner between four for bilinear.
    offset, square = (0.5, 2) if name == "nearest" else (1.0, 1)
    proof = Checksum(shape.workgroup_size * groups, lambda count: square * shape.samples * count)
    kernel = Kernel(
        "texture_rate", (shape.workgroup_size, shape.samples, shape.layout == "squares")
    )
    step = Dispatch(kernel, groups, (proof.buffer, image), float_words(1 / SIDE, offset))
    return Job(step, proof, setup=(Write(texels, _BOARD), Upload(image, texels)))


def sweep(probe: Probe) -> None:
    searches = []
    for name in FILTERS:
        jobs = {}
        for shape in SHAPES[: 1 if probe.quick and probe.device.is_software else None]:
            groups = probe.filling_groups(shape.workgroup_size)
            work = float(groups * shape.workgroup_size * shape.samples)
            jobs[shape.label] = (texture_job(name, shape, groups), work)
        traits = {each.label: {"samples": each.samples, "layout": each.layout} for each in SHAPES}
        searches.append(PeakSearch(name, jobs, traits))
    search_optional_peaks(probe, searches, contenders=1)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading = Reading()
    for name in FILTERS:
        meaning = f"{name.capitalize()} samples of a cached RGBA8 image in a second."
        if peak := read_peak(table, name, "Gtexel/s", meaning):
            reading.findings[f"{name}_gtexels"] = replace(peak, plot=PLOT)
        else:
            reading.unknown[f"{name}_gtexels"] = why_absent(table, name)
    if reading.findings:
        x, y = Axis("samples in an iteration", log=True), Axis("rate", "Gtexel/s")
        curves = [
            points(rows, "samples", rate=True).series(f"{name}, threads in {layout}")
            for name in FILTERS
            for layout in ("squares", "rows")
            if len(rows := select(table, name, layout=layout))
        ]
        reading.plots.append(Curve(PLOT, "Texture sampling rate", x, y, curves))
    return reading


ASPECTS = (
    Aspect(
        "TextureRate",
        "texture samples in a second, nearest and bilinear",
        sweep,
        read,
        needs=("CoreCount",),
        typical_seconds=0.6,
    ),
)
