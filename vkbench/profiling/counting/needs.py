"""How much of the counted work is left once a compiler has folded, hoisted and dropped what it can.

A verdict needs the least that the device can have done. SPIR-V holds far more: the counters of
loops that get unrolled, and loads and arithmetic that do not change from turn to turn.
"""

from collections.abc import Iterator
from functools import cache

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.flow import Block, Function, Statement
from vkbench.profiling.counting.graph import LANE, RUNTIME, Node, node_of
from vkbench.profiling.counting.operations import Operation
from vkbench.profiling.counting.recording import Recording

MAX_HELD_VALUES = 128  # of an unrolled loop, kept in registers while an outer one turns
_DIVISIONS = range(Op.U_DIV, Op.VECTOR_TIMES_SCALAR)


class Needs:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._program = recording, recording.copy.program
        self._dependence = self._program.dependence
        self._first = self._dependence.first_equals()
        self._divisors: set[tuple[Block, int]] = set()
        self._turns, self._loops_around = cache(self._mean_turns), cache(self._always_around)

    def share(self, statement: Statement) -> float:
        """Of its executions."""
        node = node_of(statement)
        is_repeat = self._first.get(statement.result, statement.result) != statement.result
        if is_repeat or not self._is_wanted(statement):
            return 0.0
        return self._share_of(node, statement.block)

    def operations(self, statement: Statement) -> Iterator[tuple[Operation, float]]:
        """What each execution of it needs, on average. Ask once for each, in order."""
        share = self.share(statement)
        for operation, count in self._program.operations.of(statement).items() if share else ():
            kind: str | None = operation.kind
            if kind == "div" and statement.op in _DIVISIONS:
                yield operation, self._reciprocals(statement, count)
                kind = "mul"
            if operation.number.startswith("int") and kind in ("add", "mul", "other"):
                kind = self._integer_kind(statement, kind)
            if statement.op in (Op.F_ADD, Op.F_SUB) and not self._may_fuse(statement):
                kind = "lone_add"
            if kind:
                yield operation._replace(kind=kind), share * count

    def _may_fuse(self, addition: Statement) -> bool:
        origins = (each for name in addition.operands for each in self._dependence.origins(name))
        kinds = (it.kind for each in origins for it in self._program.operations.of(each))
        return any(kind in ("mul", "div") for kind in kinds)

    def _is_wanted(self, statement: Statement) -> bool:
        return statement.op == Op.CONTROL_BARRIER or self._dependence.is_live(node_of(statement))

    def _share_of(self, node: Node, block: Block) -> float:
        if not self._dependence.sources(node) & RUNTIME:
            return 0.0
        share, held = 1.0, 1.0
        for loop in reversed((*self._loops_around(block.function), *block.loops)):
            if not self._dependence.varies_in(node, loop):
                share /= self._turns(loop)
            elif self._program.is_fixed(loop) and held * self._turns(loop) <= MAX_HELD_VALUES:
                held *= self._turns(loop)
            else:
                break
        return share

    def _reciprocals(self, division: Statement, components: int) -> float:
        """The costly part of a division depends on the divisor alone."""
        divisor = division.operands[1]
        made = self._program.flow.definitions.get(divisor)
        if made and made.op == Op.COMPOSITE_CONSTRUCT and len({*made.operands}) == 1:
            divisor, components = made.operands[0], 1
        if (key := (division.block, self._first.get(divisor, divisor))) in self._divisors:
            return 0.0
        self._divisors.add(key)
        return components * self._share_of(divisor, division.block)

    def _integer_kind(self, statement: Statement, kind: str | None) -> str | None:
        """Arithmetic on addresses and loop counters is kept apart, since most of it is folded."""
        dependence, node, loops = self._dependence, statement.result, statement.block.loops
        if not dependence.sources(node) & LANE:  # many GPUs have a scalar unit for it
            return None
        if not dependence.is_data(node):
            varying = [loop for loop in loops if dependence.varies_in(node, loop)]
            return None if varying and self._program.is_fixed(varying[-1]) else "index"
        is_shift = statement.op in _DIVISIONS or any(map(self._is_power_of_two, statement.operands))
        return "other" if kind == "mul" and is_shift else kind

    def _is_power_of_two(self, name: int) -> bool:
        constant = self._program.module.constants.get(name)
        is_number = constant and constant.op in (Op.CONSTANT, Op.SPEC_CONSTANT)
        return bool(constant and is_number and constant.words[1].bit_count() == 1)

    def _mean_turns(self, loop: Block) -> float:
        assert loop.continues
        entered = sum(map(self._recording.lanes, loop.entrances))
        return max(1.0, self._recording.lanes(loop.continues) / max(1, entered))

    def _always_around(self, function: Function) -> tuple[Block, ...]:
        """The loops that enclose every call of it, outermost first."""
        around = [
            (*self._loops_around(call.block.function), *call.block.loops) for call in function.calls
        ]
        return tuple(loop for loop in (*around, ())[0] if all(loop in each for each in around))
