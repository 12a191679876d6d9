"""Adds declarations and code to a module, and gives it a new entry point around the old one."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from vkbench.kernels.spirv.codes import BuiltIn, Decoration, Op, Storage
from vkbench.kernels.spirv.module import Instruction, Module

NO_CONTROL = 0
_MODES = (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID)
_TYPES = (Op.LINE, *range(Op.TYPE_VOID, Op.CONSTANT_TRUE))


class Editor:
    def __init__(self, module: Module, version: tuple[int, int] = (1, 0)) -> None:
        """`version` is the oldest SPIR-V that has all that will be added."""
        self._module, self._version = module, max(module.version, version)
        self._ids: Iterator[int] = count(struct.unpack_from("<I", module.code, 12)[0])
        self._declared = {(each.op, *each.words): name for name, each in module.types.items()}
        self._capabilities: list[Instruction] = []
        self._decorations: list[Instruction] = []
        self._declarations: list[Instruction] = []
        self._inserted: dict[int, list[Instruction]] = defaultdict(list)
        self._replaced: dict[int, Instruction] = {}
        self._functions: list[Instruction] = []
        self._code, self._interface = self._functions, list[int]()
        self._main = module.main
        self.bool, self.uint = self.type(Op.TYPE_BOOL), self.type(Op.TYPE_INT, 32, 0)

    def new_id(self) -> int:
        return next(self._ids)

    def require(self, capability: int) -> None:
        if (capability,) not in self._module.find(Op.CAPABILITY):
            self._capabilities.append(Instruction(Op.CAPABILITY, (capability,)))

    def type(self, op: int, *operands: int) -> int:
        """A module may declare most types only once."""
        if (op, *operands) not in self._declared:
            self._declared[op, *operands] = self.new_type(op, *operands)
        return self._declared[op, *operands]

    def new_type(self, op: int, *operands: int) -> int:
        """An array or a struct that shares no other's decorations."""
        self._declarations.append(Instruction(op, (name := self.new_id(), *operands)))
        return name

    def constant(self, word: int) -> int:
        if (Op.CONSTANT, word) not in self._declared:
            name = self._declared[Op.CONSTANT, word] = self.new_id()
            self._declarations.append(Instruction(Op.CONSTANT, (self.uint, name, word)))
        return self._declared[Op.CONSTANT, word]

    def variable(self, type_id: int, storage: Storage, *initial: int) -> int:
        pointer, name = self.type(Op.TYPE_POINTER, storage, type_id), self.new_id()
        self._declarations.append(Instruction(Op.VARIABLE, (pointer, name, storage, *initial)))
        if storage == Storage.INPUT or self._version >= (1, 4):
            self._interface.append(name)
        return name

    def word_buffer(self, binding: int) -> int:
        """A storage buffer in set 0 that holds an open array of words. It needs SPIR-V 1.3."""
        array = self.new_type(Op.TYPE_RUNTIME_ARRAY, self.uint)
        block = self.new_type(Op.TYPE_STRUCT, array)
        buffer = self.variable(block, Storage.STORAGE_BUFFER)
        self._decorations += [
            Instruction(Op.DECORATE, (array, Decoration.ARRAY_STRIDE, 4)),
            Instruction(Op.DECORATE, (block, Decoration.BLOCK)),
            Instruction(Op.MEMBER_DECORATE, (block, 0, Decoration.OFFSET, 0)),
            Instruction(Op.DECORATE, (buffer, Decoration.DESCRIPTOR_SET, 0)),
            Instruction(Op.DECORATE, (buffer, Decoration.BINDING, binding)),
        ]
        return buffer

    def word_at(self, buffer: int, index: int) -> int:
        pointer = self.type(Op.TYPE_POINTER, Storage.STORAGE_BUFFER, self.uint)
        return self.value(Op.ACCESS_CHAIN, pointer, buffer, self.constant(0), index)

    def built_in(self, which: BuiltIn, type_id: int) -> int:
        """Its value. An entry point may not have two variables for one built-in."""
        module, listed = self._module, self._old_entry()[self._name_end() :]
        for name in listed:
            if module.decoration(name, Decoration.BUILT_IN) == which:
                declared = module.variables[name][0]
                value = self.value(Op.LOAD, declared, name)
                return value if declared == type_id else self.value(Op.BITCAST, type_id, value)
        name = self.variable(type_id, Storage.INPUT)
        self._decorations.append(Instruction(Op.DECORATE, (name, Decoration.BUILT_IN, which)))
        return self.value(Op.LOAD, type_id, name)

    def write_after(self, position: int) -> None:
        """Later code goes after this one of the module's instructions, and what was put there."""
        self._code = self._inserted[position]

    def replace(self, position: int, op: int, *operands: int) -> None:
        self._replaced[position] = Instruction(op, operands)

    def emit(self, op: int, *operands: int) -> None:
        self._code.append(Instruction(op, operands))

    def value(self, op: int, type_id: int, *operands: int) -> int:
        self.emit(op, type_id, name := self.new_id(), *operands)
        return name

    def word(self, op: int, *operands: int) -> int:
        return self.value(op, self.uint, *operands)

    def test(self, op: int, *operands: int) -> int:
        return self.value(op, self.bool, *operands)

    @contextmanager
    def new_main(self) -> Iterator[None]:
        """Its body is what the block emits, which may `call_old_main`."""
        void = self.type(Op.TYPE_VOID)
        self._code = self._functions
        self._main = self.value(Op.FUNCTION, void, NO_CONTROL, self.type(Op.TYPE_FUNCTION, void))
        self.emit(Op.LABEL, self.new_id())
        yield
        self.emit(Op.RETURN)
        self.emit(Op.FUNCTION_END)

    def call_old_main(self) -> None:
        self.value(Op.FUNCTION_CALL, self.type(Op.TYPE_VOID), self._module.main)

    @contextmanager
    def when(self, condition: int) -> Iterator[None]:
        then, end = self.new_id(), self.new_id()
        self.emit(Op.SELECTION_MERGE, end, NO_CONTROL)
        self.emit(Op.BRANCH_CONDITIONAL, condition, then, end)
        self.emit(Op.LABEL, then)
        yield
        self._go_on_at(end)

    @contextmanager
    def repeat(self, turns: int, control: int = NO_CONTROL) -> Iterator[tuple[int, int]]:
        """A loop that is tested at its end. Yields the turns done before this one, and with it."""
        before, header, again, end, done = (self.new_id() for _ in range(5))
        self._go_on_at(before)
        self._go_on_at(header)
        turn = self.word(Op.PHI, self.constant(0), before, done, again)
        self.emit(Op.I_ADD, self.uint, done, turn, self.constant(1))
        self.emit(Op.LOOP_MERGE, end, again, control)
        self._go_on_at(self.new_id())
        yield turn, done
        self._go_on_at(again)
        self.emit(Op.BRANCH_CONDITIONAL, self.test(Op.U_LESS_THAN, done, turns), header, end)
        self.emit(Op.LABEL, end)

    def assemble(self) -> bytes:
        """Other entry points are left out, since they would have to list the new variables."""
        old = [self._replaced.get(at, each) for at, each in enumerate(self._module.instructions)]
        before = {
            0: self._capabilities,
            next(at for at, each in enumerate(old) if each.op in _TYPES): self._decorations,
            next(at for at, each in enumerate(old) if each.op == Op.FUNCTION): self._declarations,
        }
        code: list[Instruction] = []
        for at, each in enumerate(old):
            code += (*before.get(at, ()), *self._adapted(each), *self._inserted.get(at, ()))
        magic, _, generator, _, schema = struct.unpack_from("<5I", self._module.code)
        major, minor = self._version
        words = [magic, major << 16 | minor << 8, generator, self.new_id(), schema]
        for each in code + self._functions:
            words += (len(each.words) + 1 << 16 | each.op, *each.words)
        return struct.pack(f"<{len(words)}I", *words)

    def _go_on_at(self, label: int) -> None:
        self.emit(Op.BRANCH, label)
        self.emit(Op.LABEL, label)

    def _old_entry(self) -> tuple[int, ...]:
        return next(it for it in self._module.find(Op.ENTRY_POINT) if it[1] == self._module.main)

    def _name_end(self) -> int:
        """A string ends with the first word whose last byte is 0."""
        return next(at for at, word in enumerate(self._old_entry()[2:], 3) if not word >> 24)

    def _adapted(self, instruction: Instruction) -> Sequence[Instruction]:
        op, words = instruction.op, instruction.words
        if op == Op.ENTRY_POINT:
            renamed = Instruction(op, (words[0], self._main, *words[2:], *self._interface))
            return [renamed] * (words == self._old_entry())
        if op in _MODES:
            return [Instruction(op, (self._main, *words[1:]))] * (words[0] == self._module.main)
        return [instruction]
