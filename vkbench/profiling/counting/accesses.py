"""The instructions that reach memory: which memory, how many bytes, and at which address."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from vkbench.kernels.spirv.codes import Decoration, Op, Storage
from vkbench.kernels.spirv.flow import Flow, Statement
from vkbench.kernels.spirv.layout import Layout

Memory = Literal["buffer", "shared", "uniform", "image"]
Direction = Literal["load", "store", "atomic"]
OWN = (Storage.FUNCTION, Storage.PRIVATE)  # of one invocation
CHAINS = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN)
ATOMICS = (
    *range(Op.ATOMIC_EXCHANGE, Op.ATOMIC_XOR + 1),
    *(Op.ATOMIC_F_MIN, Op.ATOMIC_F_MAX, Op.ATOMIC_F_ADD),
)
IMAGE_READS = range(87, 99)  # OpImageSampleImplicitLod to OpImageRead
_TO_IMAGE = (Op.LOAD, Op.IMAGE_TEXEL_POINTER, 86, 100)  # OpSampledImage, OpImage
MATRIX_LOADS = (Op.COOPERATIVE_MATRIX_LOAD, Op.COOPERATIVE_MATRIX_LOAD_TENSOR)
MATRIX_STORES = (Op.COOPERATIVE_MATRIX_STORE, Op.COOPERATIVE_MATRIX_STORE_TENSOR)
_MEMORIES: dict[int, Memory] = {
    Storage.STORAGE_BUFFER: "buffer",
    Storage.PHYSICAL_STORAGE_BUFFER: "buffer",
    Storage.UNIFORM: "uniform",
    Storage.WORKGROUP: "shared",
    Storage.IMAGE: "image",
}


@dataclass(frozen=True)
class Pointer:
    root: int  # a variable, a parameter, or an address that the shader computed
    storage: int
    indices: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Access:
    statement: Statement
    memory: Memory
    direction: Direction
    size_bytes: int  # for each lane; of a cooperative matrix, for all that share it
    variable: int  # 0 if it is not known
    pointer: Pointer | None = None  # None where lanes have no address of their own

    @property
    def is_cooperative(self) -> bool:
        return self.statement.op in (*MATRIX_LOADS, *MATRIX_STORES)


@dataclass(frozen=True)
class Address:
    """In bytes from the root: an offset, and indices that each have a stride."""

    offset: int
    strides: tuple[tuple[int, int], ...]


class Accesses:
    def __init__(self, flow: Flow, layout: Layout) -> None:
        self._flow, self._module, self._layout = flow, flow.module, layout
        self.all = [access for each in flow.statements for access in self._of(each)]

    def pointer(self, name: int) -> Pointer:
        made = self._flow.definitions.get(name)
        if made and made.op in (*CHAINS, Op.COPY_OBJECT):
            base = self.pointer(made.operands[0])
            return replace(base, indices=base.indices + made.operands[1:])
        return Pointer(name, self._module.types[self._flow.type_of[name]].words[0])

    def address(self, pointer: Pointer) -> Address:
        """Shared memory has no declared layout, and is taken to be packed."""
        types, decorations = self._module.types, self._module.decorations
        inside, offset, strides = self._pointee(pointer.root), 0, []
        member: dict[int, int] = {}
        for index in pointer.indices:
            kind = types[inside]
            if kind.op == Op.TYPE_STRUCT:
                number = self._module.constants[index].words[1]
                member = decorations[inside, number]
                packed = sum(map(self._bytes, kind.words[:number]))
                offset, inside = offset + member.get(Decoration.OFFSET, packed), kind.words[number]
                continue
            stride = decorations[inside, None].get(Decoration.ARRAY_STRIDE)
            inside = kind.words[0]
            if kind.op == (Op.TYPE_VECTOR if Decoration.ROW_MAJOR in member else Op.TYPE_MATRIX):
                stride = member.get(Decoration.MATRIX_STRIDE)
            elif kind.op == Op.TYPE_MATRIX:
                stride = self._bytes(types[inside].words[0])
            strides.append((index, stride or self._bytes(inside)))
        return Address(offset, tuple(strides))

    def name(self, access: Access) -> str:
        """That of the variable, or of its member where a block has no name."""
        module, pointer = self._module, access.pointer
        if access.variable not in module.variables:
            return "a buffer reference" if access.memory == "buffer" else access.memory
        block = module.variables[access.variable][0]
        first = module.constants.get(pointer.indices[0]) if pointer and pointer.indices else None
        member = module.name(block, first.words[-1] if first else 0)
        return module.name(access.variable) or member or module.name(block) or access.memory

    def _of(self, statement: Statement) -> Iterator[Access]:
        op, operands, type_of = statement.op, statement.operands, self._flow.type_of
        if op in (Op.LOAD, Op.ATOMIC_LOAD, *MATRIX_LOADS):
            yield from self._through(statement, operands[0], "load", statement.type)
        elif op in (Op.STORE, *MATRIX_STORES):
            yield from self._through(statement, operands[0], "store", type_of[operands[1]])
        elif op in (Op.ATOMIC_STORE, Op.COPY_MEMORY):
            copied = self._pointee(operands[0])
            yield from self._through(statement, operands[0], "store", copied)
            if op == Op.COPY_MEMORY:
                yield from self._through(statement, operands[1], "load", copied)
        elif op in ATOMICS:
            yield from self._through(statement, operands[0], "atomic", statement.type)
        elif op in IMAGE_READS:
            texel = self._bytes(statement.type)
            yield Access(statement, "image", "load", texel, self._image(operands[0]))
        elif op == Op.IMAGE_WRITE:
            texel = self._bytes(type_of[operands[2]])
            yield Access(statement, "image", "store", texel, self._image(operands[0]))

    def _through(
        self, statement: Statement, name: int, direction: Direction, moved: int
    ) -> Iterator[Access]:
        pointer = self.pointer(name)
        if (memory := _MEMORIES.get(pointer.storage)) is None:
            return
        if memory == "uniform" and self._is_buffer_block(pointer.root):
            memory = "buffer"
        variable = self._image(name) if memory == "image" else pointer.root
        variable = variable if variable in self._module.variables else 0
        access = Access(statement, memory, direction, self._bytes(moved), variable)
        is_located = variable or pointer.storage == Storage.PHYSICAL_STORAGE_BUFFER
        has_address = is_located and memory in ("buffer", "shared") and not access.is_cooperative
        yield replace(access, pointer=pointer) if has_address else access

    def _is_buffer_block(self, root: int) -> bool:
        """Before SPIR-V 1.3, a storage buffer has the storage class of a uniform one."""
        block = self._pointee(root)
        if self._module.types[block].op != Op.TYPE_STRUCT:
            block = self._module.types[block].words[0]
        return self._module.decoration(block, Decoration.BUFFER_BLOCK) is not None

    def _image(self, name: int) -> int:
        while (made := self._flow.definitions.get(name)) and made.op in (*_TO_IMAGE, *CHAINS):
            name = made.operands[0]
        return name if name in self._module.variables else 0

    def _pointee(self, name: int) -> int:
        return self._module.types[self._flow.type_of[name]].words[1]

    def _bytes(self, type_id: int) -> int:
        return self._layout.packed_bytes(type_id)
