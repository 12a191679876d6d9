"""A profile's files: its JSON, page, plots and arrays."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from vkbench.formats.folders import OutputFolder, open_folder
from vkbench.model.errors import UsageError
from vkbench.model.plots import Axis, Curve, Marker, Series
from vkbench.profiling.buffers import Input
from vkbench.profiling.page import profile_page
from vkbench.profiling.result import ConstantSweep, Position, Profile
from vkbench.profiling.wording import time_unit
from vkbench.reporting.figures.files import curve_png
from vkbench.reporting.painter import Painter
from vkbench.reporting.roofline import Ceilings, Point, roofline_image

DOCUMENT = "profile.json"
PAGE = "profile.html"
ROOFLINE = "profile_roofline.png"
SWEEP = "profile_sweep.png"
LOG_AXIS_SPAN = 8  # values that span this factor are usually powers of two


@contextmanager
def open_output(
    out: Path | str | None, inputs: Sequence[Input], *, with_arrays: bool
) -> Iterator[OutputFolder | None]:
    """Whatever has the name of a profile's file is replaced, unless it is an input."""
    if out is None:
        yield None
        return
    arrays = [f"output_{each.key}.npy" for each in inputs if each.slot.writes]
    arrays += [f"input_{each.key}.npy" for each in inputs if each.is_generated]
    with open_folder(out) as folder:
        folder.expect([DOCUMENT, PAGE, ROOFLINE, SWEEP, *arrays], lambda _: True)
        targets = [folder.path / name for name in arrays]
        for source in (each.path for each in inputs if each.path and with_arrays):
            if any(target.exists() and target.samefile(source) for target in targets):
                raise UsageError(
                    f"saving the outputs would replace the input {source}; change --out"
                )
        yield folder


Figures = dict[str, Callable[[], bytes]]  # a painter's tasks, by the name of the file


def roofline_figure(shader: str, place: Position, roofs: Ceilings) -> Figures:
    if not (place.gflops and place.flops_per_byte and roofs.compute and roofs.memory):
        return {}
    point = Point(shader, place.flops_per_byte, place.gflops)
    return {ROOFLINE: partial(roofline_image, roofs, [point], "png")}


def figures_of(profile: Profile, roofs: Ceilings) -> Figures:
    figures = roofline_figure(profile.shader, profile.roofline, roofs)
    if profile.sweep:
        curve = _sweep_curve(profile, profile.sweep)
        figures[SWEEP] = partial(curve_png, curve, profile.device.label)
    return figures


def write_files(
    profile: Profile, figures: Figures, folder: OutputFolder, painter: Painter
) -> Profile:
    written = []
    for prefix, arrays in (("input", profile.random_inputs), ("output", profile.outputs)):
        for key, array in arrays.items():
            stream = io.BytesIO()
            np.save(stream, array)
            written.append(f"{prefix}_{key}.npy")
            folder.write({written[-1]: stream.getvalue()})
    pictures = {name: painter.result(task) for name, task in figures.items()}
    folder.write({**pictures, PAGE: profile_page(profile, pictures)})
    written += pictures
    folder.remove({ROOFLINE, SWEEP} - {*written})  # an earlier profile's would pass for this one's
    files = tuple(str(folder.path / name) for name in (DOCUMENT, PAGE, *written))
    profile = replace(profile, files=files)
    folder.write({DOCUMENT: json.dumps(profile.to_json(), indent=2) + "\n"})
    return profile


def _sweep_curve(profile: Profile, sweep: ConstantSweep) -> Curve:
    scale, unit = time_unit(profile.time_ns.value)
    ordered = sorted(sweep.points, key=lambda point: point.value)
    timed = [(point, point.time_ns) for point in ordered if point.time_ns]
    values = [float(point.value) for point, _ in timed]
    samples = [(each.value, ns) for each in ordered for taken in each.samples_ns for ns in taken]
    series = Series(
        "median",
        values,
        [time_ns.value / scale for _, time_ns in timed],
        [point.flagged or bool(point.excluded) for point, _ in timed],
        [float(value) for value, _ in samples],
        [ns / scale for _, ns in samples],
    )
    best = float(sweep.best)
    return Curve(
        "profile_sweep",
        f"{profile.shader}: time against {sweep.constant}",
        Axis(sweep.constant, log=values[0] > 0 and values[-1] >= LOG_AXIS_SPAN * values[0]),
        Axis("time of a dispatch", unit),
        [series],
        [Marker("best", best, best, best)],
    )
