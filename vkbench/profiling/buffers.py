"""A case's buffers and images, each checked against the bindings that it is given to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.device import steps
from vkbench.device.texels import FORMATS
from vkbench.kernels.spirv.layout import stored_as
from vkbench.kernels.spirv.slots import Slot
from vkbench.model.errors import UsageError
from vkbench.profiling.case import Buffer, Image
from vkbench.profiling.data import ZEROS, digest, sized

_BUFFER_KINDS = ("storage", "uniform", "address")
_AXES = {
    "1d": ["width"],
    "1d-array": ["layers", "width"],
    "2d": ["height", "width"],
    "2d-array": ["layers", "height", "width"],
    "3d": ["depth", "height", "width"],
}


@dataclass(frozen=True, eq=False)
class Input:
    """A buffer or an image. Its slot is the first that takes it, with all that launches do."""

    slot: Slot
    size_bytes: int
    origin: str  # "random", "zeros", "array", or a file's path
    array: NDArray[Any] | None = None
    key: int | str = 0  # among a profile's outputs
    label: str = ""  # no other input of its plan has it
    in_place: bool = False  # one run of the launches would find what the last one left
    is_result: bool = False  # written, and read by no later launch
    format: str = ""  # of its texels
    shape: tuple[int, ...] = ()
    image: steps.Image | None = None
    memory: steps.Memory = "device"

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

    @property
    def is_sent(self) -> bool:
        return self.array is not None and digest(self.array) != ZEROS

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.format and (self.shape or self.array is None):
            return np.dtype(FORMATS[self.format].element)
        if self.array is not None:
            return self.array.dtype.newbyteorder("<")
        return np.dtype(stored_as(self.slot.element or "uint8"))

    def stored(self, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        """As the device holds it. A normalized format takes floats as fractions."""
        if array.dtype.kind == "f" and dtype.kind in "iu":
            most = np.iinfo(dtype).max
            array = np.rint(np.clip(array * float(most), -most * (dtype.kind == "i"), most))
        with np.errstate(over="ignore"):
            return array.astype(dtype, copy=False)

    def content(self) -> bytes:
        """In C order and little-endian, however the array was stored, and in whole words."""
        assert self.array is not None
        return self.stored(self.array, self.dtype).tobytes().ljust(4 * self.words, b"\0")

    def as_array(self, data: bytes) -> NDArray[Any]:
        """In the given array's type and shape, or else flat in the shader's type."""
        flat = np.frombuffer(data, self.dtype, self.size_bytes // self.dtype.itemsize)
        return flat.reshape(self.shape or getattr(self.array, "shape", (-1,))).copy()


def make_input(given: Buffer, uses: Sequence[tuple[int, Slot]]) -> Input:
    """`uses` are its slots, each after the number of its launch."""
    slots = [slot for _, slot in uses]
    readers = [number for number, slot in uses if slot.reads]
    writers = [number for number, slot in uses if slot.writes]
    first = next((slot for slot in slots if slot.kind != "sampler"), slots[0])
    made = Input(
        replace(first, reads=bool(readers), writes=bool(writers)),
        given.data.size_bytes,
        given.data.origin or ("zeros" if writers else "random"),
        given.data.array,
        in_place=bool(readers and writers) and min(readers) <= max(writers),
        is_result=bool(writers) and max(writers) >= max(readers, default=0),
        memory="general" if any(it.is_texels or it.kind == "address" for it in slots) else "device",
    )
    if isinstance(given, Image):
        return _as_image(made, given, slots)
    for slot in slots:
        if slot.is_texels:
            made = replace(made, format=_format(given, slot, getattr(made.array, "shape", ())))
            _require_texels(made, slot)
        elif slot.kind not in _BUFFER_KINDS:
            raise UsageError(f"{slot} takes an Image, not a Buffer")
        elif slot.used:
            _require_suited(made, slot)
    return made


def _as_image(made: Input, given: Image, slots: Sequence[Slot]) -> Input:
    first, shape = made.slot, given.shape
    for slot in slots:
        if slot.kind in _BUFFER_KINDS:
            raise UsageError(f"{slot} takes a Buffer, not an Image")
        if slot.kind != "sampler" and slot.shape != first.shape:
            raise UsageError(f"one Image cannot serve both {first} and {slot}: their shapes differ")
    axes = _AXES["1d" if first.is_texels else first.shape or "2d"]
    declaring = next((slot for slot in slots if slot.format), first)
    name = _format(given, declaring, shape if len(shape) > len(axes) else ())
    texel, sides = FORMATS[name], shape[: len(axes)]
    if len(sides) < len(axes) or (shape[len(axes) :] or (1,)) != (texel.channels,):
        wanted = " x ".join([*axes, str(texel.channels)])
        raise UsageError(f"{first} takes {wanted} of {name}, not {' x '.join(map(str, shape))}")
    for slot in slots:
        _require_number(name, slot)
    if made.array is not None:
        require_convertible(made.array, name, str(first))
    size_bytes = sized(math.prod(sides) * texel.texel_bytes, None).size_bytes
    made = replace(made, size_bytes=size_bytes, format=name, shape=shape)
    if first.is_texels:
        return made
    side, stores = dict(zip(axes, sides, strict=True)), {it.kind == "storage-image" for it in slots}
    image = steps.Image(
        "",
        side["width"],
        side.get("height", 1),
        name,
        given.filter,
        side.get("depth") or side.get("layers", 1),
        first.shape or "2d",
        "both" if len(stores) > 1 else "storage" if any(stores) else "sampled",
        given.wrap,
    )
    return replace(made, image=image)


def _format(given: Buffer, slot: Slot, shape: Sequence[int]) -> str:
    if given.format or slot.format:
        return given.format or slot.format
    channels = shape[-1] if len(shape) > 1 and shape[-1] in (2, 4) else 1
    array, element = given.data.array, slot.element or "float32"
    if array is not None and array.itemsize <= 4:
        element = array.dtype.name
    number = (slot.element or "float").rstrip("0123456789")
    for name, texel in FORMATS.items():
        if (texel.channels, texel.element, texel.number) == (channels, element, number):
            return name
    raise UsageError(f"{slot} reads {number}s, and the array holds {element}; give a format")


def _require_number(name: str, slot: Slot) -> None:
    if slot.format and slot.format != name:
        raise UsageError(f"{slot} is declared as {slot.format}, not {name}")
    if slot.element and not slot.element.startswith(FORMATS[name].number):
        raise UsageError(f"{slot} reads {slot.element}, which the format {name} does not give")


def require_convertible(array: NDArray[Any], name: str, subject: str) -> None:
    texel, kind = FORMATS[name], array.dtype.kind
    if texel.element.startswith("float") or (texel.normalized and kind == "f"):
        fits = kind in "biuf"
    else:
        limits = np.iinfo(texel.element)
        fits = array.dtype == texel.element or (
            kind in "biu" and limits.min <= array.min() and array.max() <= limits.max
        )
    if not fits:
        raise UsageError(f"{subject} is {name}, which cannot hold this array of {array.dtype}")


def _require_texels(given: Input, slot: Slot) -> None:
    _require_number(given.format, slot)
    element = FORMATS[given.format].element
    if given.array is not None and given.dtype not in (element, "uint8"):
        raise UsageError(
            f"{slot} is {given.format}, and the array holds {given.dtype.name}; "
            f"convert it with .astype('{element}')"
        )


def _require_suited(given: Input, slot: Slot) -> None:
    least_bytes = slot.fixed_bytes + slot.packed_bytes
    if (array := given.array) is not None:
        subject, element = given.path or "the array", slot.element and stored_as(slot.element)
        if element and not _is_compatible(array.dtype, np.dtype(element)):
            raise UsageError(
                f"{slot} holds {slot.element}, and {subject} holds {array.dtype.name}; convert it "
                f"with .astype('{element}'), or pass its bytes as they are with .view('uint8')"
            )
        row_bytes = array.itemsize * array.shape[-1] if array.ndim > 1 else 0
        if 0 < row_bytes == slot.packed_bytes < slot.stride_bytes:
            raise UsageError(
                f"the elements of {slot} lie {slot.stride_bytes} bytes apart, and the rows of "
                f"{subject} {row_bytes}; pad each row"
            )
    if given.size_bytes < least_bytes:
        problem = f"{slot} needs at least {least_bytes:,} bytes"
        raise UsageError(f"{problem}, and was given {given.size_bytes:,}")


def _is_compatible(given: np.dtype[Any], element: np.dtype[Any]) -> bool:
    if given.kind == "V" or given == np.uint8:  # records, or plain bytes
        return True
    if element.kind == "f":
        return given.kind in "fc" and np.finfo(given).bits == 8 * element.itemsize
    packed = element.kind in "iu" and element.itemsize == 4 > given.itemsize and given.kind != "b"
    return packed or (given.kind in "iub" and given.itemsize == element.itemsize)
