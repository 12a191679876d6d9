"""Gives a module's matrices a number type that PyPI's glslang cannot spell.

The shader is compiled with a stand-in of the same width, which it may use for nothing but the
elements of matrices that it loads and multiplies. Numbers are from SPV_KHR_bfloat16 and
SPV_EXT_float8.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_HEADER_WORDS = 5
_EXTENSION, _CAPABILITY, _TYPE_INT, _TYPE_FLOAT, _MULTIPLY_ADD = 10, 17, 21, 22, 4459


@dataclass(frozen=True)
class _Type:
    stand_in: tuple[int, int]  # the opcode that declares it, and its width
    unneeded: int  # the stand-in's capability
    encoding: int
    capabilities: tuple[int, int]  # for the type, and for matrices of it
    extension: str


TYPES = {
    "bf16": _Type((_TYPE_FLOAT, 16), 9, 0, (5116, 5118), "SPV_KHR_bfloat16"),
    "e4m3": _Type((_TYPE_INT, 8), 39, 4214, (4212, 4213), "SPV_EXT_float8"),
    "e5m2": _Type((_TYPE_INT, 8), 39, 4215, (4212, 4213), "SPV_EXT_float8"),
}


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 4}I", data)


def _changed(words: tuple[int, ...], new: _Type) -> Iterator[tuple[int, ...]]:
    """Each instruction as its opcode and its operands."""
    at, has_extension = _HEADER_WORDS, False
    while at < len(words):
        opcode, operands = words[at] & 0xFFFF, words[at + 1 : at + (words[at] >> 16)]
        at += 1 + len(operands)
        if opcode != _CAPABILITY and not has_extension:
            yield from ((_CAPABILITY, each) for each in new.capabilities)
            name = new.extension.encode()
            yield _EXTENSION, *_words(name + bytes(4 - len(name) % 4))
            has_extension = True
        if (opcode, *operands[1:2]) == new.stand_in:
            yield _TYPE_FLOAT, *operands[:2], new.encoding
        elif opcode == _MULTIPLY_ADD:
            yield opcode, *operands[:5]  # without what says that integers are signed
        elif (opcode, *operands) != (_CAPABILITY, new.unneeded):
            yield opcode, *operands


def retyped(spirv: bytes, name: str) -> bytes:
    words = _words(spirv)
    changed = list(words[:_HEADER_WORDS])
    for opcode, *operands in _changed(words, TYPES[name]):
        changed += [1 + len(operands) << 16 | opcode, *operands]
    return struct.pack(f"<{len(changed)}I", *changed)
