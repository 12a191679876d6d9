"""Outputs that differ element by element, and are the same result all the same. Plain numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.profiling.expectation import Tolerance


def is_reordered(found: NDArray[Any], wanted: NDArray[Any], tolerance: Tolerance) -> bool:
    """As when each thread takes its place in a list from an atomic counter."""
    return not tolerance.exceeded(np.sort(found, axis=None), np.sort(wanted, axis=None)).any()


def is_regrouped(
    found: NDArray[Any], wanted: NDArray[Any], before: NDArray[Any], tolerance: Tolerance
) -> bool:
    """Whether they hold more or fewer partial results of one sum, maximum or minimum, as when each
    workgroup leaves its own. `before` is what the buffer held before either run."""
    found, wanted, before = found.ravel(), wanted.ravel(), before.ravel()
    ours, theirs = found != before, wanted != before
    if wanted.dtype.kind not in "iuf" or ours.sum() == theirs.sum():
        return False
    if not tolerance.exceeded(found[ours & theirs], wanted[ours & theirs]).any():
        return False  # the same results, of which one run has only some
    found, wanted = found[ours], wanted[theirs]
    if found.max() == wanted.max() or found.min() == wanted.min():
        return True
    if wanted.dtype.kind != "f":
        return bool(found.sum(dtype=found.dtype) == wanted.sum(dtype=wanted.dtype))
    rtol, atol = tolerance.bounds(wanted.dtype)
    terms = wanted.astype(float)
    scale = max(abs(terms.sum()), float(np.linalg.norm(terms)))  # the terms may cancel
    return bool(abs(found.sum(dtype=float) - terms.sum()) <= atol + rtol * scale)
