"""The first contents that profile_buffer.comp makes on the device."""

import math
from dataclasses import dataclass

import numpy as np

from vkbench.device.texels import FORMATS
from vkbench.kernels.spirv.layout import Scalar, stored_as
from vkbench.model.units import KIB
from vkbench.profiling.buffers import Input

ZEROS, COPY, FLOAT32, FLOAT16, FLOAT64, INDEX32, INDEX64, BITS, MASKED = range(9)
MAX_MASKED_BYTES = 64 * KIB
_PLAIN = {
    "float32": FLOAT32,
    "float16": FLOAT16,
    "float64": FLOAT64,
    **dict.fromkeys(("int32", "uint32"), INDEX32),
    **dict.fromkeys(("int64", "uint64"), INDEX64),
    **dict.fromkeys(("int8", "uint8", "int16", "uint16"), BITS),
}
# The random bits to keep, and those to set: either sign, and a magnitude from 1/8 to 1/2.
_FLOAT_MASKS = {
    "float8_e4m3": (0x8F, 0x20),
    "float8_e5m2": (0x87, 0x30),
    "float16": (0x87FF, 0x3000),
    "bfloat16": (0x80FF, 0x3E00),
    "float32": (0x80FF_FFFF, 0x3E00_0000),
    "float64": (0x801F_FFFF_FFFF_FFFF, 0x3FC0_0000_0000_0000),
}
_SMALL_COUNT = 15


@dataclass(frozen=True)
class Pattern:
    number: int
    masks: bytes = b""  # a word to keep and a word to set, for each word of the head and the period
    head_words: int = 0
    period_words: int = 1


def pattern_of(given: Input) -> Pattern:
    if given.origin != "random":
        return Pattern(COPY if given.is_sent else ZEROS)
    slot = given.slot
    element = FORMATS[given.format].element if given.format else slot.element
    if element in _PLAIN:
        return Pattern(_PLAIN[element])
    if element:
        return _masked([Scalar("", element, 0)], 0, np.dtype(stored_as(element)).itemsize)
    if not slot.fields:  # behind an address
        return Pattern(FLOAT32)
    if slot.fixed_bytes + slot.stride_bytes > MAX_MASKED_BYTES:
        return Pattern(FLOAT16)  # which is finite as a float of any width
    return _masked(list(slot.fields), slot.fixed_bytes, slot.stride_bytes or 4)


def _masked(fields: list[Scalar], fixed_bytes: int, stride_bytes: int) -> Pattern:
    """Each field gets bits that suit its type. A wide integer before the open array is taken for
    a count, and is small; one inside it is packed data."""
    end = fixed_bytes + stride_bytes
    halves = np.array(_FLOAT_MASKS["float16"], "<u2")[:, None]  # for bytes that no field covers
    masks = np.repeat(halves, end, axis=1).view(np.uint8)[:, :end]
    for each in fields:
        size = np.dtype(stored_as(each.type)).itemsize
        is_count = each.offset < fixed_bytes and size >= 4
        pair = _FLOAT_MASKS.get(each.type, (_SMALL_COUNT if is_count else 256**size - 1, 0))
        if each.offset + size <= end:
            masks[:, each.offset : each.offset + size] = [
                list(mask.to_bytes(size, "little")) for mask in pair
            ]
    head_words, period_words = -(-fixed_bytes // 4), math.lcm(stride_bytes, 4) // 4
    whole = np.hstack([masks[:, :fixed_bytes], np.tile(masks[:, fixed_bytes:], 8)])
    words = np.ascontiguousarray(whole[:, : 4 * (head_words + period_words)]).view("<u4")
    return Pattern(MASKED, words.T.tobytes(), head_words, period_words)
