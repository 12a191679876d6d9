"""The user's buffers, by size or as arrays, checked against the shader's bindings."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.kernels.spirv.reflection import Slot
from vkbench.model.errors import UsageError
from vkbench.model.units import GIB, KIB, MIB

BufferArgument = NDArray[Any] | Path | str | int
MAX_BUFFER_BYTES = 4 * GIB - 4  # a binding's range has 32 bits
_SIZE = re.compile(r"(\d+(?:\.\d+)?(?:e\d\d?)?) ?([a-z]{0,3})(:zeros)?", re.IGNORECASE)
_UNITS = {"": 1, "b": 1, "kib": KIB, "mib": MIB, "gib": GIB, "kb": 1e3, "mb": 1e6, "gb": 1e9}
_FORMS = "a size such as 64MiB or 4KiB:zeros, or a .npy file"


@dataclass(frozen=True, eq=False)
class Input:
    slot: Slot
    size_bytes: int
    origin: str  # "random", "zeros", "array", or a file's path
    array: NDArray[Any] | None = None

    @property
    def words(self) -> int:
        return -(-self.size_bytes // 4)

    @property
    def path(self) -> Path | None:
        return None if self.origin in ("random", "zeros", "array") else Path(self.origin)

    @property
    def is_generated(self) -> bool:
        """Whether the shader reads data that the user has not seen."""
        return self.origin == "random" and self.slot.reads

    def content(self) -> bytes:
        """In C order and little-endian, however the array was stored, and in whole words."""
        assert self.array is not None
        plain = self.array.astype(self.array.dtype.newbyteorder("<"), copy=False)
        return plain.tobytes().ljust(4 * self.words, b"\0")

    def as_array(self, data: bytes) -> NDArray[Any]:
        """In the given array's type and shape, or else flat in the shader's type."""
        if self.array is not None:
            dtype, shape = self.array.dtype.newbyteorder("<"), self.array.shape
            return np.frombuffer(data, dtype, self.array.size).reshape(shape).copy()
        dtype = np.dtype(self.slot.element or "uint8")
        return np.frombuffer(data, dtype, self.size_bytes // dtype.itemsize).copy()


def bind_buffers(buffers: Sequence[BufferArgument], slots: Sequence[Slot]) -> tuple[Input, ...]:
    """One argument for each binding, in rising order of binding numbers."""
    if not isinstance(buffers, list | tuple):
        raise UsageError("buffers takes a list, with an array, file or size for each binding")
    if len(buffers) != len(slots):
        wanted = f"{len(slots)}: {', '.join(map(str, slots))}" if slots else "none"
        raise UsageError(f"--buffers has {len(buffers)}, and the shader takes {wanted}")
    return tuple(_input(argument, slot) for argument, slot in zip(buffers, slots, strict=True))


def _input(argument: BufferArgument, slot: Slot) -> Input:
    if isinstance(argument, np.ndarray):
        return _from_array(argument, slot, "array")
    if isinstance(argument, Integral):
        return _from_size(int(argument), slot, "random")
    if not isinstance(argument, Path | str):
        raise UsageError(f"{slot} takes a numpy array, {_FORMS}; not a {type(argument).__name__}")
    if isinstance(argument, str) and (size := _SIZE.fullmatch(argument)):
        number, unit, zeros = size.groups()
        if unit.casefold() not in _UNITS:
            raise UsageError(
                f"{slot}: the unit of {argument} is not B, KiB, MiB, GiB, kB, MB or GB"
            )
        size_bytes = round(min(float(number) * _UNITS[unit.casefold()], 1e18))
        return _from_size(size_bytes, slot, "zeros" if zeros else "random")
    path = Path(os.path.expanduser(argument))  # noqa: PTH111 - Path's own raises on "~name"
    if path.suffix.casefold() != ".npy":
        raise UsageError(f"{slot} takes {_FORMS}, not {str(argument)!r}")
    return _from_array(_load(path), slot, str(path))


def _load(path: Path) -> NDArray[Any]:
    try:
        # Mapped, so that one too large is refused unread; this never unpickles.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # a damaged header fails in many ways
        raise UsageError(f"{path} is not a whole .npy file of numbers: {error}") from error


def _from_size(size_bytes: int, slot: Slot, origin: str) -> Input:
    if not 0 < size_bytes <= MAX_BUFFER_BYTES:
        raise UsageError(f"{slot} must hold over 0 bytes and under 4 GiB, not {size_bytes:,} bytes")
    return Input(slot, size_bytes, origin)


def _from_array(array: NDArray[Any], slot: Slot, origin: str) -> Input:
    subject = "the array" if origin == "array" else origin
    if array.dtype.hasobject or array.dtype.kind not in "biufcV":
        raise UsageError(f"{slot} takes numbers, and {subject} holds {array.dtype}")
    if slot.element and not _is_compatible(array.dtype, np.dtype(slot.element)):
        raise UsageError(
            f"{slot} holds {slot.element}, and {subject} holds {array.dtype.name}; convert it with "
            f".astype('{slot.element}'), or pass its bytes as they are with .view('uint8')"
        )
    row_bytes = array.itemsize * array.shape[-1] if array.ndim > 1 else 0
    if 0 < row_bytes == slot.packed_bytes < slot.stride_bytes:
        raise UsageError(
            f"the elements of {slot} lie {slot.stride_bytes} bytes apart, and the rows of "
            f"{subject} {row_bytes}; pad each row"
        )
    return Input(slot, _from_size(array.nbytes, slot, origin).size_bytes, origin, array)


def _is_compatible(given: np.dtype[Any], element: np.dtype[Any]) -> bool:
    if given.kind == "V" or given == np.uint8:  # records, or plain bytes
        return True
    if element.kind == "f":
        return given.kind in "fc" and np.finfo(given).bits == 8 * element.itemsize
    packed = element == np.uint32 and given.itemsize < 4 and given.kind != "b"
    return packed or (given.kind in "iub" and given.itemsize == element.itemsize)


def require_room(inputs: Sequence[Input], slots: Sequence[Slot]) -> None:
    """`slots` may differ from the inputs' own, where a swept constant sizes an array."""
    for given, slot in zip(inputs, slots, strict=True):
        least_bytes = slot.fixed_bytes + slot.packed_bytes
        if given.size_bytes < least_bytes:
            problem = f"{slot} needs at least {least_bytes:,} bytes"
            raise UsageError(f"{problem}, and was given {given.size_bytes:,}")
