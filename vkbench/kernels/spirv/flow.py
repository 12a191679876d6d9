"""The functions that an entry point reaches, as blocks within structured constructs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.lines import Lines, Place
from vkbench.kernels.spirv.module import Module


@dataclass(eq=False)
class Statement:
    """An instruction in a block. Its operands are those after the type and the result."""

    op: int
    operands: tuple[int, ...]
    type: int
    result: int  # 0, like the type, if it has none
    block: "Block"
    place: Place | None
    position: int  # among the module's instructions


@dataclass(eq=False, repr=False)
class Block:
    label: int
    function: "Function"
    start: int  # the position after which code may be added
    statements: list[Statement] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    predecessors: list["Block"] = field(default_factory=list)
    merge: "Block | None" = None  # of the construct that this block heads
    continues: "Block | None" = None  # its continue target, if that is a loop
    ends: "Block | None" = None  # the header of the construct that merges here
    within: tuple["Block", ...] = ()  # headers, outermost first; a header is within its own
    order: int = -1

    @property
    def loops(self) -> tuple["Block", ...]:
        return tuple(header for header in self.within if header.continues)

    @property
    def entrances(self) -> list["Block"]:
        """Its predecessors, less a loop's back edge."""
        return [each for each in self.predecessors if each.order < self.order]

    @property
    def condition(self) -> int | None:
        return self.statements[-1].operands[0] if len(self.successors) > 1 else None

    @property
    def left(self) -> tuple["Block", ...]:
        """The headers of the constructs that its last instruction can leave."""
        if not self.successors:
            return self.within
        return tuple(
            header
            for header in self.within
            if any(header not in each.within for each in self.successors)
        )


@dataclass(eq=False, repr=False)
class Function:
    id: int
    parameters: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)  # each construct's are together
    calls: list[Statement] = field(default_factory=list)  # of this function

    @property
    def statements(self) -> Iterator[Statement]:
        return (each for block in self.blocks for each in block.statements)


class Flow:
    def __init__(self, module: Module, lines: Lines) -> None:
        self.module, self.lines = module, lines
        self.type_of = {name: each.words[0] for name, each in module.constants.items()}
        self.definitions: dict[int, Statement] = {}
        self.functions = self._reached(self._read())  # callers first
        self.blocks = [block for each in self.functions.values() for block in each.blocks]
        self.statements = [each for block in self.blocks for each in block.statements]

    def callees(self, block: Block) -> list[Function]:
        calls = (each for each in block.statements if each.op == Op.FUNCTION_CALL)
        return [self.functions[each.operands[0]] for each in calls]

    def _read(self) -> dict[int, Function]:
        functions: dict[int, Function] = {}
        function, block, place = Function(0), None, None
        for position, instruction in enumerate(self.module.instructions):
            op, words, type_id, result = instruction.op, instruction.words, 0, 0
            if self.lines.is_debug(instruction):
                place = self.lines.after(instruction, place)
                continue
            # An instruction has a result if it starts with a type, but for declarations.
            if len(words) > 1 and words[0] in self.module.types and (block or op in _DECLARING):
                type_id, result, words = words[0], words[1], words[2:]
                self.type_of[result] = type_id
            if op == Op.FUNCTION:
                function = functions[result] = Function(result)
            elif op == Op.FUNCTION_PARAMETER:
                function.parameters.append(result)
            elif op == Op.FUNCTION_END:
                block = place = None
            elif op == Op.LABEL:
                function.blocks.append(block := Block(words[0], function, position))
            elif block:
                block.statements.append(
                    Statement(op, words, type_id, result, block, place, position)
                )
                self.definitions[result] = block.statements[-1]
                block.start = position if op in (Op.PHI, Op.VARIABLE) else block.start
        self.definitions.pop(0, None)
        return functions

    def _reached(self, functions: dict[int, Function]) -> dict[int, Function]:
        callers: dict[int, set[int]] = {self.module.main: set()}
        waiting = [functions[self.module.main]]
        for function in waiting:
            self._link(function)
            for call in (each for each in function.statements if each.op == Op.FUNCTION_CALL):
                callee = functions[call.operands[0]]
                waiting += [callee] * (callee.id not in callers)
                callers.setdefault(callee.id, set()).add(function.id)
                callee.calls.append(call)
        return {each: functions[each] for each in TopologicalSorter(callers).static_order()}

    def _link(self, function: Function) -> None:
        by_label = {block.label: block for block in function.blocks}
        for block in function.blocks:
            targets = dict.fromkeys(self._targets(block.statements[-1]))
            block.successors = [by_label[label] for label in targets]
            for each in block.statements[-2:-1]:
                if each.op in (Op.LOOP_MERGE, Op.SELECTION_MERGE):
                    block.merge = by_label[each.operands[0]]
                    block.merge.ends = block
                if each.op == Op.LOOP_MERGE:
                    block.continues = by_label[each.operands[1]]
        function.blocks = _in_structured_order(function.blocks[0])
        headers: tuple[Block, ...] = ()
        for order, block in enumerate(function.blocks):
            if block.ends in headers:
                headers = headers[: headers.index(block.ends)]
            headers += (block,) * (block.merge is not None)
            block.order, block.within = order, headers
            for successor in block.successors:
                successor.predecessors.append(block)

    def _targets(self, last: Statement) -> tuple[int, ...]:
        if last.op == Op.SWITCH:
            literal_words = -(-self.module.types[self.type_of[last.operands[0]]].words[0] // 32)
            return last.operands[1 :: literal_words + 1]
        if last.op == Op.BRANCH_CONDITIONAL:
            return last.operands[1:3]
        return last.operands if last.op == Op.BRANCH else ()


_DECLARING = (Op.VARIABLE, Op.FUNCTION, Op.FUNCTION_PARAMETER, Op.UNDEF)


def _in_structured_order(entry: Block) -> list[Block]:
    """Reverse postorder, with a construct's merge block and continue target visited first."""

    def onward(block: Block) -> Iterator[Block]:
        return filter(None, (block.merge, block.continues, *reversed(block.successors)))

    finished, seen, path = [], {entry}, [(entry, onward(entry))]
    while path:
        if following := next((each for each in path[-1][1] if each not in seen), None):
            seen.add(following)
            path.append((following, onward(following)))
        else:
            finished.append(path.pop()[0])
    return finished[::-1]
