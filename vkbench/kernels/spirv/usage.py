"""What a module's code does: which variables it reads and writes, and in which number type."""

from collections import Counter
from dataclasses import dataclass, field

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.layout import Layout
from vkbench.kernels.spirv.module import Module

_FLOAT_ATOMICS = (Op.ATOMIC_F_MIN, Op.ATOMIC_F_MAX, Op.ATOMIC_F_ADD)
_POINTER_MAKERS = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.COPY_OBJECT)
_ARITHMETIC = (
    *(Op.F_ADD, Op.F_SUB, Op.F_MUL, Op.F_DIV, Op.EXT_INST),
    *range(Op.VECTOR_TIMES_SCALAR, Op.DOT + 1),
)


@dataclass
class Usage:
    read: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)
    atomics: set[tuple[int, int, int]] = field(default_factory=set)  # opcode, type, variable

    @property
    def used(self) -> set[int]:
        return self.read | self.written


def find_usage(module: Module) -> Usage:
    """Follows each pointer to its variable. One that is passed to a function may be anything."""
    usage, roots = Usage(), {variable: variable for variable in module.variables}
    for instruction in module.instructions:
        op, words = instruction.op, instruction.words
        reads: tuple[int, ...] = ()
        writes: tuple[int, ...] = ()
        if op in _POINTER_MAKERS and words[2] in roots:
            roots[words[1]] = roots[words[2]]
        elif op in (Op.LOAD, Op.ATOMIC_LOAD, Op.COOPERATIVE_MATRIX_LOAD, Op.IMAGE_TEXEL_POINTER):
            reads = words[2:3]
        elif op in (Op.STORE, Op.ATOMIC_STORE, Op.COOPERATIVE_MATRIX_STORE):
            writes = words[:1]
        elif op == Op.COPY_MEMORY:
            writes, reads = words[:1], words[1:2]
        elif op == Op.FUNCTION_CALL:
            reads = writes = words[3:]
        elif Op.ATOMIC_EXCHANGE <= op <= Op.ATOMIC_XOR or op in _FLOAT_ATOMICS:
            reads = writes = words[2:3]
            if words[2] in roots:
                usage.atomics.add((op, words[0], roots[words[2]]))
        usage.read.update(roots[each] for each in reads if each in roots)
        usage.written.update(roots[each] for each in writes if each in roots)
    return usage


def main_precision(module: Module, layout: Layout) -> str:
    """The number type of most of its floating-point instructions, named as the roofs are."""
    if products := module.find(Op.COOPERATIVE_MATRIX_MUL_ADD):
        (result,) = layout.scalar_types(products[0][0])
        return "fp16_matrix" if result.startswith("float") else "int8_matrix"
    counts = Counter(
        name.replace("float", "fp")
        for words in module.find(*_ARITHMETIC)
        for name in layout.scalar_types(words[0])
        if name.startswith("float")
    )
    return counts.most_common(1)[0][0] if counts else "int32"
