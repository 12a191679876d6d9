"""What an output must hold, and how closely. Plain numpy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.device.texels import FORMATS
from vkbench.kernels.spirv.layout import stored_as
from vkbench.model.errors import UsageError
from vkbench.profiling.buffers import Input, require_convertible

# By a float's bytes: room for a long sum that is taken in another order.
DEFAULT_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-10}
# A sum that cancels keeps its terms' rounding, and its neighbours show how large those were.
NEIGHBOURS = 32


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None = None
    atol: float | None = None

    @property
    def is_default(self) -> bool:
        return self.rtol is None and self.atol is None

    def bounds(self, dtype: np.dtype[Any]) -> tuple[float, float]:
        if dtype.kind not in "fc":  # an rtol that is meant for floats must not excuse a wrong count
            return 0.0, self.atol or 0.0
        usual = DEFAULT_RTOL.get(np.finfo(dtype).bits // 8, 0.0)
        return usual if self.rtol is None else self.rtol, self.atol or 0.0

    def exceeded(self, found: NDArray[Any], wanted: NDArray[Any]) -> Any:
        """For each element of two flat arrays of one type."""
        if names := wanted.dtype.names:
            fields = [self.exceeded(found[name].ravel(), wanted[name].ravel()) for name in names]
            return np.column_stack([it.reshape(len(wanted), -1) for it in fields]).any(axis=1)
        rtol, atol = self.bounds(wanted.dtype)
        differs = found != wanted
        if not (rtol or atol or wanted.dtype.kind in "fc"):
            return differs
        wide = np.result_type(wanted.dtype, np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            ours, theirs = found.astype(wide), wanted.astype(wide)
            scale = np.where(np.isfinite(theirs), np.abs(theirs), 0.0)
            if self.is_default:
                largest = np.maximum.reduceat(scale, np.arange(0, len(scale), NEIGHBOURS))
                scale = np.repeat(largest, NEIGHBOURS)[: len(scale)]
            close = np.abs(ours - theirs) <= atol + rtol * scale
            return differs & ~close & ~(np.isnan(ours) & np.isnan(theirs))


@dataclass(frozen=True, eq=False)
class Expectation:
    input: Input
    array: NDArray[Any]
    dtype: np.dtype[Any]  # in which the two are compared
    tolerance: Tolerance

    def wanted(self, first: int = 0, count: int | None = None) -> NDArray[Any]:
        part = self.array.reshape(-1)[first : None if count is None else first + count]
        return self.input.stored(part, self.dtype)

    def mismatch(self, data: bytes, offset_bytes: int = 0) -> str | None:
        """The first wrong element among these bytes of the output."""
        first = offset_bytes // self.dtype.itemsize
        wanted = self.wanted(first, len(data) // self.dtype.itemsize)
        found = np.frombuffer(data, self.dtype, len(wanted))
        wrong = np.flatnonzero(self.tolerance.exceeded(found, wanted))
        if not len(wrong):
            return None
        at = wrong[0]
        index = ", ".join(map(str, np.unravel_index(first + at, self.array.shape or (1,))))
        return f"{self.input.slot} holds {found[at]!s} at [{index}], not {wanted[at]!s}"


def expecting(given: Input, array: NDArray[Any], tolerance: Tolerance) -> Expectation:
    """In the output's own type if it has as many elements, and otherwise byte for byte."""
    own = given.dtype
    if array.dtype.hasobject or array.dtype.kind not in "biufcV":
        raise UsageError(f"expect takes numbers for {given.slot}, not {array.dtype}")
    is_as_long = array.size * own.itemsize == given.size_bytes
    if is_as_long and given.shape:
        require_convertible(array, given.format, str(given.slot))
        if FORMATS[given.format].normalized:  # rounding to a step may go either way
            steps = max(1.0, (tolerance.atol or 0) * (array.dtype.kind == "f") * np.iinfo(own).max)
            tolerance = Tolerance(tolerance.rtol, steps)
        return Expectation(given, array, own, tolerance)
    is_whole = array.dtype.kind in "biu" and own.kind in "biu"
    if is_as_long and (is_whole or np.can_cast(array.dtype, own, "same_kind")):
        return Expectation(given, array, own, tolerance)
    if array.nbytes != given.size_bytes:
        raise UsageError(
            f"expect has {array.size:,} of {array.dtype} for {given.slot}, which holds "
            f"{given.size_bytes // own.itemsize:,} of {own}"
        )
    return Expectation(given, array, array.dtype.newbyteorder("<"), tolerance)


def as_reference(given: Input, data: bytes) -> NDArray[Any]:
    """An output that others are to match, in the types that the shader declares."""
    array, slot = given.as_array(data), given.slot
    if array.dtype != np.uint8 or given.format:
        return array
    types = {slot.element} if slot.element else {each.type for each in slot.fields}
    if len(types) == 1:
        dtype = np.dtype(stored_as(types.pop()))
    elif slot.fields and not slot.fixed_bytes:
        fields = {str(each.offset): (stored_as(each.type), each.offset) for each in slot.fields}
        formats, offsets = zip(*fields.values(), strict=True)
        layout: Any = {"names": [*fields], "formats": formats, "offsets": offsets}
        layout["itemsize"] = slot.stride_bytes
        dtype = np.dtype(layout)
    else:
        return array
    return array if given.size_bytes % dtype.itemsize else array.reshape(-1).view(dtype)
