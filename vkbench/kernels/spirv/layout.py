"""Sizes of a module's types, and where their scalars lie. Scalar types have numpy's names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from vkbench.kernels.spirv.codes import Decoration, Op
from vkbench.kernels.spirv.constants import Constants
from vkbench.kernels.spirv.module import Module, damaged
from vkbench.model.errors import UsageError

_SCALARS = (Op.TYPE_BOOL, Op.TYPE_INT, Op.TYPE_FLOAT, Op.TYPE_POINTER)
ADDRESS = "address"  # the type of a buffer reference
# By a float's encoding. numpy has none of these, so they travel as their bits.
_ENCODED = {0: "bfloat16", 4214: "float8_e4m3", 4215: "float8_e5m2"}
_STORED_AS = {ADDRESS: "uint64", "bfloat16": "uint16", "bool": "uint32"}
_SHAPED = (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)
_COOPERATIVE = (Op.TYPE_COOPERATIVE_MATRIX, Op.TYPE_COOPERATIVE_VECTOR)
Member = tuple[int, int]  # a struct, and an index in it; it carries a matrix's layout


@dataclass(frozen=True)
class Scalar:
    name: str  # as in alpha, size.y, weights[2]
    type: str
    offset: int
    reads: bool = True  # what the shader may do through an address
    writes: bool = True


def stored_as(scalar_type: str) -> str:
    """The numpy type that holds it."""
    return "uint8" if scalar_type.startswith("float8") else _STORED_AS.get(scalar_type, scalar_type)


class Layout:
    def __init__(self, module: Module, constants: Constants) -> None:
        self._module, self._constants = module, constants

    def scalar_type(self, type_id: int) -> str:
        kind = self._module.types[type_id]
        if kind.op == Op.TYPE_BOOL:
            return "bool"
        if kind.op == Op.TYPE_POINTER:
            return ADDRESS
        if kind.op == Op.TYPE_FLOAT and len(kind.words) > 1:
            return _ENCODED.get(kind.words[1], "float8")
        prefix = "float" if kind.op == Op.TYPE_FLOAT else "int" if kind.words[1] else "uint"
        return f"{prefix}{kind.words[0]}"

    def scalar_types(self, type_id: int) -> set[str]:
        kind = self._module.types[type_id]
        if kind.op in _SCALARS:
            return {self.scalar_type(type_id)}
        if kind.op not in (Op.TYPE_STRUCT, *_SHAPED, *_COOPERATIVE):
            return set()
        inner = kind.words if kind.op == Op.TYPE_STRUCT else kind.words[:1]
        return set().union(*map(self.scalar_types, inner))

    def packed_bytes(self, type_id: int) -> int:
        """With no padding: the least that a driver can give it."""
        kind = self._module.types[type_id]
        if kind.op in _SCALARS:
            fixed = {Op.TYPE_BOOL.value: 4, Op.TYPE_POINTER.value: 8}
            return fixed.get(kind.op) or kind.words[0] // 8
        if kind.op == Op.TYPE_STRUCT:
            return sum(map(self.packed_bytes, kind.words))
        return self.length(type_id) * self.packed_bytes(kind.words[0])

    def shape(self, type_id: int) -> tuple[int, int]:
        """The rows and columns of a scalar, a vector or a matrix of either kind."""
        kind = self._module.types[type_id]
        if kind.op == Op.TYPE_COOPERATIVE_MATRIX:
            return self._constants.word(kind.words[2]), self._constants.word(kind.words[3])
        if kind.op == Op.TYPE_MATRIX:
            return self.length(kind.words[0]), kind.words[1]
        return kind.words[1] if kind.op == Op.TYPE_VECTOR else 1, 1

    def extent_bytes(self, type_id: int, member: Member | None = None) -> int:
        """To the end of its last scalar, where an open array is empty."""
        kind = self._module.types[type_id]
        if kind.op == Op.TYPE_STRUCT:
            ends = [
                self._offset(type_id, index) + self.extent_bytes(inner, (type_id, index))
                for index, inner in enumerate(kind.words)
            ]
            return max(ends, default=0)
        if kind.op == Op.TYPE_ARRAY:
            last = (self.length(type_id) - 1) * self._stride(type_id)
            return last + self.extent_bytes(kind.words[0], member)
        if kind.op == Op.TYPE_MATRIX:
            last = max(each.offset for each in self.scalars(type_id, member=member))
            return last + self.packed_bytes(self._module.types[kind.words[0]].words[0])
        return self.packed_bytes(type_id)

    def open_array(self, block: int) -> tuple[int, int]:
        """The stride of a block's last array if it has no length, and its element's packed size."""
        last = self._module.types[block].words[-1]
        kind = self._module.types[last]
        if kind.op != Op.TYPE_RUNTIME_ARRAY:
            return 0, 0
        return self._stride(last), self.packed_bytes(kind.words[0])

    def scalars(
        self, type_id: int, name: str = "", offset: int = 0, member: Member | None = None
    ) -> Iterator[Scalar]:
        kind = self._module.types[type_id]
        if kind.op == Op.TYPE_POINTER:
            barred = (Decoration.NON_READABLE, Decoration.NON_WRITABLE)
            reads, writes = (not self.all_members(kind.words[1], each) for each in barred)
            yield Scalar(name, ADDRESS, offset, reads, writes)
        elif kind.op in _SCALARS:
            yield Scalar(name, self.scalar_type(type_id), offset)
        elif kind.op == Op.TYPE_STRUCT:
            for index, inner in enumerate(kind.words):
                label = f"{name}.{self._module.name(type_id, index) or f'member{index}'}"
                at = offset + self._offset(type_id, index)
                yield from self.scalars(inner, label.lstrip("."), at, (type_id, index))
        elif kind.op == Op.TYPE_MATRIX:
            yield from self._matrix_scalars(type_id, name, offset, member or (0, 0))
        else:
            is_vector = kind.op == Op.TYPE_VECTOR
            stride = self.packed_bytes(kind.words[0]) if is_vector else self._stride(type_id)
            for index in range(self.length(type_id)):
                label = f"{name}.{'xyzw'[index]}" if is_vector else f"{name}[{index}]"
                yield from self.scalars(kind.words[0], label, offset + index * stride, member)

    def all_members(self, type_id: int, decoration: Decoration) -> bool:
        """Whether it is a struct, and each of its members has this decoration."""
        kind = self._module.types[type_id]
        return kind.op == Op.TYPE_STRUCT and all(
            self._module.decoration(type_id, decoration, index) is not None
            for index in range(len(kind.words))
        )

    def _matrix_scalars(
        self, type_id: int, name: str, offset: int, member: Member
    ) -> Iterator[Scalar]:
        column_type, columns = self._module.types[type_id].words
        scalar, rows = self._module.types[column_type].words
        decorations = self._module.decorations[member]
        across, down = decorations[Decoration.MATRIX_STRIDE], self.packed_bytes(scalar)
        if Decoration.ROW_MAJOR in decorations:
            across, down = down, across
        for column in range(columns):
            for row in range(rows):
                at = offset + column * across + row * down
                yield Scalar(f"{name}[{column}][{row}]", self.scalar_type(scalar), at)

    def length(self, type_id: int) -> int:
        kind = self._module.types[type_id]
        if kind.op == Op.TYPE_RUNTIME_ARRAY:
            return 0
        if kind.op == Op.TYPE_COOPERATIVE_MATRIX:
            return math.prod(self.shape(type_id))
        if kind.op != Op.TYPE_ARRAY:
            return kind.words[1]
        length = self._constants.word(kind.words[1])
        if not 0 < length < 1 << 31:
            raise UsageError("these specialization constants give an array a length of 0 or less")
        return length

    def _stride(self, array: int) -> int:
        if stride := self._module.decoration(array, Decoration.ARRAY_STRIDE):
            return stride
        raise damaged("an array in a buffer has no stride")

    def _offset(self, struct: int, index: int) -> int:
        return self._module.decorations[struct, index][Decoration.OFFSET]
