"""Fewer points that look the same, so that a dense curve stays a small vector drawing."""

import numpy as np
from numpy.typing import NDArray

from vkbench.reporting.figures.axes import Scale

Floats = NDArray[np.float64]
# About one for each point of an axis's length.
MAX_VERTICES = 320


def drawable(x: Floats, y: Floats, x_scale: Scale, y_scale: Scale) -> NDArray[np.bool_]:
    keep = np.isfinite(x) & np.isfinite(y)
    return keep & ((x > 0) | (not x_scale.log)) & ((y > 0) | (not y_scale.log))


def thin_line(x: Floats, y: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """The median of each thin column of the plot, which keeps an edge where it is."""
    if len(x) <= MAX_VERTICES:
        return x, y
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    cuts = np.flatnonzero(np.diff(np.floor(_shares(x, scale) * MAX_VERTICES))) + 1
    xs, ys = ([np.median(part) for part in np.split(each, cuts)] for each in (x, y))
    return np.array(xs), np.array(ys)


def thin_cloud(
    x: Floats, y: Floats, x_scale: Scale, y_scale: Scale, limit: int
) -> tuple[Floats, Floats]:
    """One point for each cell of a grid just coarse enough, so a lone outlier always stays."""
    across, up = _shares(x, x_scale), _shares(y, y_scale)
    cells = 200.0
    while True:
        places = np.floor(across * cells) * 1000 + np.floor(up * cells / 2)
        kept = np.unique(places, return_index=True)[1]
        if len(kept) <= limit or cells < 4:
            return x[kept], y[kept]
        cells /= 1.3


def _shares(values: Floats, scale: Scale) -> Floats:
    values = np.clip(values, scale.low, scale.high)
    if scale.log:
        return np.asarray(np.log(values / scale.low) / np.log(scale.high / scale.low))
    return (values - scale.low) / (scale.high - scale.low)
