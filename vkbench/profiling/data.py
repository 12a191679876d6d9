"""What a buffer starts with: an array, a .npy file, or only a size."""

import hashlib
import os
import re
import weakref
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.model.errors import UsageError
from vkbench.model.units import GIB, KIB, MIB

BufferArgument = NDArray[Any] | Path | str | int
MAX_BUFFER_BYTES = 4 * GIB - 4  # a binding's range has 32 bits
ZEROS = "zeros"  # the digest of an array of them, which need not be sent
SPOT_CHECKS = 256  # elements that tell whether an array is still what it was
_SIZE = re.compile(r"(\d+(?:\.\d+)?(?:e\d\d?)?) ?([a-z]{0,3})(:zeros)?", re.IGNORECASE)
_UNITS = {"": 1, "b": 1, "kib": KIB, "mib": MIB, "gib": GIB, "kb": 1e3, "mb": 1e6, "gb": 1e9}
_FORMS = "a size such as 64MiB or 4KiB:zeros, or a .npy file"
_DIGESTS: dict[int, tuple[bytes, str]] = {}  # by the id of a living array


@dataclass(frozen=True, eq=False)
class Data:
    size_bytes: int
    origin: str | None  # "random", "zeros", "array" or a file's path; None leaves the fill open
    array: NDArray[Any] | None = None


def data_of(argument: BufferArgument, folder: Path, fill: str | None) -> Data:
    if isinstance(argument, np.ndarray):
        return _from_array(argument, "array")
    if isinstance(argument, Integral):
        return sized(int(argument), fill)
    if not isinstance(argument, Path | str):
        raise UsageError(f"a buffer takes a numpy array, {_FORMS}; not a {type(argument).__name__}")
    if isinstance(argument, str) and (size := _SIZE.fullmatch(argument)):
        number, unit, zeros = size.groups()
        if unit.casefold() not in _UNITS:
            raise UsageError(f"the unit of {argument} is not B, KiB, MiB, GiB, kB, MB or GB")
        size_bytes = round(min(float(number) * _UNITS[unit.casefold()], 1e18))
        return sized(size_bytes, "zeros" if zeros else fill)
    path = folder / os.path.expanduser(argument)  # noqa: PTH111 - Path's own raises on "~name"
    if path.suffix.casefold() != ".npy":
        raise UsageError(f"a buffer takes {_FORMS}, not {str(argument)!r}")
    return _from_array(_load(path), str(path))


def _load(path: Path) -> NDArray[Any]:
    try:
        # Mapped, so that one too large is refused unread; this never unpickles.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # a damaged header fails in many ways
        raise UsageError(f"{path} is not a whole .npy file of numbers: {error}") from error


def sized(size_bytes: int, origin: str | None) -> Data:
    if not 0 < size_bytes <= MAX_BUFFER_BYTES:
        raise UsageError(f"a buffer holds over 0 bytes and under 4 GiB, not {size_bytes:,} bytes")
    return Data(size_bytes, origin)


def _from_array(array: NDArray[Any], origin: str) -> Data:
    if array.dtype.hasobject or array.dtype.kind not in "biufcV":
        subject = "the array" if origin == "array" else origin
        raise UsageError(f"a buffer takes numbers, and {subject} holds {array.dtype}")
    return Data(sized(array.nbytes, origin).size_bytes, origin, array)


def forget_digests() -> None:
    """Between two calls of the API a user may change an array in place."""
    _DIGESTS.clear()


def digest(array: NDArray[Any]) -> str:
    """Of its type and values. A tuning asks for each candidate, so an array is read only once."""
    spots = array.flat[:: max(1, array.size // SPOT_CHECKS) | 1].tobytes()
    if id(array) not in _DIGESTS:
        weakref.finalize(array, _DIGESTS.pop, id(array), None)
    elif _DIGESTS[id(array)][0] == spots:
        return _DIGESTS[id(array)][1]
    plain = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    is_zeros = not any(spots) and not plain.any()
    found = ZEROS if is_zeros else f"{array.dtype.str} {hashlib.sha256(plain.data).hexdigest()}"
    _DIGESTS[id(array)] = spots, found
    return found
