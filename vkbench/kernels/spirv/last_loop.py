"""Gives a shader one more loop, after all of its own, that tells whether loops still run.

A driver that caps an invocation's turns lets each later loop turn only once. In GLSL:

    void main() {
        the_shaders_main();
        uint turn = 0;
        do turn++; while (turn < witness.turns);
        if (turn != witness.turns) witness.cut = 1;
    }
"""

import struct
from collections.abc import Sequence
from itertools import count, islice

from vkbench.kernels.spirv.codes import Decoration, Op, Storage
from vkbench.kernels.spirv.module import Instruction, Module

Code = list[Instruction]
_NO_CONTROL = 0


def with_last_loop(module: Module, binding: int) -> bytes:
    """`binding` is that of the witness: a buffer of two words, `turns` and `cut`."""
    magic, version, generator, bound, schema = struct.unpack_from("<5I", module.code)
    added = _Additions(module, bound, binding)
    code = [added.adapted(each) for each in module.instructions]
    types = _first(code, Op.LINE, *range(Op.TYPE_VOID, Op.CONSTANT_TRUE))
    functions = _first(code, Op.FUNCTION)
    code[functions:functions] = added.declarations
    code[types:types] = added.decorations
    code += added.new_main()
    words = [magic, version, generator, next(added.ids), schema]
    for each in code:
        words += [len(each.words) + 1 << 16 | each.op, *each.words]
    return struct.pack(f"<{len(words)}I", *words)


def _first(code: Code, *ops: int) -> int:
    return next(at for at, each in enumerate(code) if each.op in ops)


def _code(*rows: Sequence[int]) -> Code:
    return [Instruction(op, tuple(words)) for op, *words in rows]


class _Additions:
    def __init__(self, module: Module, bound: int, binding: int) -> None:
        self._module, self.ids = module, count(bound)
        self.declarations: Code = []
        self._bool, self._uint = self._scalar(Op.TYPE_BOOL), self._scalar(Op.TYPE_INT, 32, 0)
        self._old_main, self._witness, self._to_word, self._zero, self._one = islice(self.ids, 5)
        block, to_block = islice(self.ids, 2)
        storage, kind = Storage.STORAGE_BUFFER, Decoration.BLOCK
        if module.version < (1, 3):
            storage, kind = Storage.UNIFORM, Decoration.BUFFER_BLOCK
        self.declarations += _code(
            (Op.TYPE_STRUCT, block, self._uint, self._uint),
            (Op.TYPE_POINTER, to_block, storage, block),
            (Op.TYPE_POINTER, self._to_word, storage, self._uint),
            (Op.CONSTANT, self._uint, self._zero, 0),
            (Op.CONSTANT, self._uint, self._one, 1),
            (Op.VARIABLE, to_block, self._witness, storage),
        )
        self.decorations = _code(
            (Op.DECORATE, block, kind),
            (Op.MEMBER_DECORATE, block, 0, Decoration.OFFSET, 0),
            (Op.MEMBER_DECORATE, block, 1, Decoration.OFFSET, 4),
            (Op.DECORATE, self._witness, Decoration.DESCRIPTOR_SET, 0),
            (Op.DECORATE, self._witness, Decoration.BINDING, binding),
        )

    def adapted(self, instruction: Instruction) -> Instruction:
        """The new main takes the old one's id, and with it the execution modes."""
        op, words, main = instruction.op, instruction.words, self._module.main
        if op == Op.FUNCTION and words[1] == main:
            return Instruction(op, (words[0], self._old_main, *words[2:]))
        if op == Op.ENTRY_POINT and words[1] == main and self._module.version >= (1, 4):
            return Instruction(op, (*words, self._witness))
        return instruction

    def new_main(self) -> Code:
        main, uint = self._module.main, self._uint
        void, _, _, signature = next(f for f in self._module.find(Op.FUNCTION) if f[1] == main)
        entry, loop, again, after, tell, end = islice(self.ids, 6)
        called, to_turns, turns, before, turn, goes_on, is_cut, to_cut = islice(self.ids, 8)
        return _code(
            (Op.FUNCTION, void, main, _NO_CONTROL, signature),
            (Op.LABEL, entry),
            (Op.FUNCTION_CALL, void, called, self._old_main),
            (Op.ACCESS_CHAIN, self._to_word, to_turns, self._witness, self._zero),
            (Op.LOAD, uint, turns, to_turns),
            (Op.BRANCH, loop),
            (Op.LABEL, loop),
            (Op.PHI, uint, before, self._zero, entry, turn, again),
            (Op.I_ADD, uint, turn, before, self._one),
            (Op.U_LESS_THAN, self._bool, goes_on, turn, turns),
            (Op.LOOP_MERGE, after, again, _NO_CONTROL),
            (Op.BRANCH_CONDITIONAL, goes_on, again, after),
            (Op.LABEL, again),
            (Op.BRANCH, loop),
            (Op.LABEL, after),
            (Op.I_NOT_EQUAL, self._bool, is_cut, turn, turns),
            (Op.SELECTION_MERGE, end, _NO_CONTROL),
            (Op.BRANCH_CONDITIONAL, is_cut, tell, end),
            (Op.LABEL, tell),
            (Op.ACCESS_CHAIN, self._to_word, to_cut, self._witness, self._one),
            (Op.STORE, to_cut, self._one),
            (Op.BRANCH, end),
            (Op.LABEL, end),
            (Op.RETURN,),
            (Op.FUNCTION_END,),
        )

    def _scalar(self, op: int, *operands: int) -> int:
        """A module may declare each scalar type only once."""
        for number, declared in self._module.types.items():
            if declared == Instruction(op, operands):
                return number
        number = next(self.ids)
        self.declarations += _code((op, number, *operands))
        return number
