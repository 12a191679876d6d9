"""What a module's code does: which variables it reads and writes, and in which number type."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from vkbench.kernels.spirv.codes import Op, Storage
from vkbench.kernels.spirv.constants import Constants
from vkbench.kernels.spirv.layout import Layout
from vkbench.kernels.spirv.module import Instruction, Module

REMEMBERED_MODULES = 64  # a tuning reflects each module for many settings of its constants
_FLOAT_ATOMICS = (Op.ATOMIC_F_MIN, Op.ATOMIC_F_MAX, Op.ATOMIC_F_ADD)
_FIRST_EXTENSION_OP = 4096
# Their result stands for the same variable as their first operand.
_FORWARDING = {
    *(Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.PTR_ACCESS_CHAIN, Op.COPY_OBJECT),
    *(Op.IMAGE_TEXEL_POINTER, Op.SAMPLED_IMAGE, Op.IMAGE, Op.ARRAY_LENGTH),
}
_READING = {
    *(Op.LOAD, Op.ATOMIC_LOAD, Op.COOPERATIVE_MATRIX_LOAD, Op.COOPERATIVE_MATRIX_LOAD_TENSOR),
    *range(Op.SAMPLED_IMAGE + 1, Op.IMAGE_READ + 1),
}
_WRITING = {
    *(Op.STORE, Op.ATOMIC_STORE, Op.IMAGE_WRITE),
    *(Op.COOPERATIVE_MATRIX_STORE, Op.COOPERATIVE_MATRIX_STORE_TENSOR),
}
_ARITHMETIC = (
    *(Op.F_ADD, Op.F_SUB, Op.F_MUL, Op.F_DIV, Op.EXT_INST),
    *range(Op.VECTOR_TIMES_SCALAR, Op.DOT + 1),
)


@dataclass
class Usage:
    read: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)
    used: set[int] = field(default_factory=set)  # if only for its size, or as a sampler
    atomics: set[tuple[int, int, int]] = field(default_factory=set)  # opcode, type, storage class


def _reachable(module: Module) -> Iterator[Instruction]:
    """The code of the entry point and of all that it calls."""
    bodies: dict[int, list[Instruction]] = defaultdict(list)
    function = 0
    for each in module.instructions:
        function = each.words[1] if each.op == Op.FUNCTION else function
        bodies[function].append(each)
    called = [module.main]
    for function in called:
        yield from bodies[function]
        calls = {each.words[2] for each in bodies[function] if each.op == Op.FUNCTION_CALL}
        called += calls.difference(called)


@lru_cache(REMEMBERED_MODULES)
def find_usage(module: Module) -> Usage:
    """Follows each pointer and image to its variable. One that is passed on may be anything."""
    usage, roots = Usage(), {variable: variable for variable in module.variables}
    handles = {at for at, (_, kind) in module.variables.items() if kind == Storage.UNIFORM_CONSTANT}
    for instruction in _reachable(module):
        op, words = instruction.op, instruction.words
        reads: tuple[int, ...] = ()
        writes: tuple[int, ...] = ()
        if op in _FORWARDING or (op == Op.LOAD and roots.get(words[2]) in handles):
            if words[2] in roots:
                usage.used.add(roots[words[2]])
                if op != Op.ARRAY_LENGTH:
                    roots[words[1]] = roots[words[2]]
        elif op in _READING:
            reads = words[2:3]
        elif op in _WRITING:
            writes = words[:1]
        elif op == Op.COPY_MEMORY:
            writes, reads = words[:1], words[1:2]
        elif Op.ATOMIC_EXCHANGE <= op <= Op.ATOMIC_XOR or op in _FLOAT_ATOMICS:
            reads = writes = words[2:3]
            known = module.variables.get(roots.get(words[2], 0), (0, Storage.STORAGE_BUFFER))
            usage.atomics.add((op, words[0], known[1]))
        elif op in (Op.FUNCTION_CALL, Op.SELECT, Op.PHI) or op >= _FIRST_EXTENSION_OP:
            reads = writes = words
        if reads or writes:
            usage.read.update(roots[each] for each in reads if each in roots)
            usage.written.update(roots[each] for each in writes if each in roots)
    usage.used |= usage.read | usage.written
    return usage


@lru_cache(REMEMBERED_MODULES)
def main_precision(module: Module) -> str:
    """The number type of most of its floating-point instructions, named as the roofs are."""
    layout = Layout(module, Constants(module, {}))
    if products := module.find(Op.COOPERATIVE_MATRIX_MUL_ADD):
        (result,) = layout.scalar_types(products[0][0])
        return "fp16_matrix" if "float" in result else "int8_matrix"
    counts = Counter(
        name.replace("float", "fp")
        for words in module.find(*_ARITHMETIC)
        for name in layout.scalar_types(words[0])
        if name in ("float16", "float32", "float64")
    )
    return counts.most_common(1)[0][0] if counts else "int32"
