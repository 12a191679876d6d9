"""A shader's values as a graph: what each is computed from, and what chooses it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from vkbench.kernels.spirv.codes import BuiltIn, Decoration, Op, Storage
from vkbench.kernels.spirv.flow import Block, Flow, Function, Statement
from vkbench.profiling.counting.accesses import ATOMICS, MATRIX_LOADS, OWN, Accesses, Pointer
from vkbench.profiling.counting.operations import PACKED_DOTS

# A value's sources are bits: these three, and one for each loop in whose turns it varies.
LANE = 1  # it may differ between a warp's lanes
RUNTIME = 2  # the compiler cannot know it
OTHER_GROUPS = 4  # other workgroups may change it meanwhile
_SAME_IN_A_WARP = (
    *(BuiltIn.NUM_WORKGROUPS, BuiltIn.WORKGROUP_ID),
    *(BuiltIn.SUBGROUP_SIZE, BuiltIn.NUM_SUBGROUPS, BuiltIn.SUBGROUP_ID),
)
# Composites, images, conversions and arithmetic, then OpCopyLogical.
PURE = {*range(Op.ACCESS_CHAIN, Op.CONTROL_BARRIER), 400, Op.EXT_INST, *PACKED_DOTS}
_BARRIERS = (Op.CONTROL_BARRIER, Op.MEMORY_BARRIER)
# Where an instruction has literals, the operands that are values.
_VALUES: dict[int, slice] = {
    Op.EXT_INST: slice(2, None),
    Op.COMPOSITE_EXTRACT: slice(1),
    Op.COMPOSITE_INSERT: slice(2),
    Op.VECTOR_SHUFFLE: slice(2),
    Op.ARRAY_LENGTH: slice(1),
    Op.PHI: slice(None, None, 2),
    Op.VARIABLE: slice(1, None),
    Op.LOAD: slice(0),
    Op.STORE: slice(1, 2),
    Op.COPY_MEMORY: slice(0),
    Op.FUNCTION_CALL: slice(0),
}
_CONTROL = range(Op.LOOP_MERGE, Op.UNREACHABLE + 1)
Node = Hashable  # an id, a statement with no result, or a tuple that names something between them
Versions = dict[int, Node]  # what each of a function's variables holds
Edges = dict[Node, list[Node]]


class Graph:
    def __init__(self, flow: Flow, accesses: Accesses) -> None:
        self._flow, self._accesses = flow, accesses
        loops = (block for block in flow.blocks if block.continues)
        self.bits = {loop: OTHER_GROUPS << at for at, loop in enumerate(loops, 1)}
        self.sources: dict[Node, int] = defaultdict(int)
        self.values: Edges = defaultdict(list)  # what each node is computed from
        self.guides: Edges = defaultdict(list)  # the addresses and conditions that choose it
        self.effects: list[Node] = []
        self.read_from: dict[Node, Node] = {}  # the version that each load of a variable sees
        self._called_in: dict[Function, int] = {}
        self._changed: dict[Function, set[int]] = {}  # the variables that each stores to
        for function in flow.functions.values():
            self._called_in[function] = _union(self._around(each.block) for each in function.calls)
        self._link_memory()
        for function in reversed(flow.functions.values()):
            self._link_control(function)
            self._link_variables(function)

    def _around(self, block: Block) -> int:
        return _union(self.bits[loop] for loop in block.loops) | self._called_in[block.function]

    def _link_memory(self) -> None:
        """A load varies in each loop that may change what it reads."""
        flow = self._flow
        barriers = (each for each in flow.statements if each.op in _BARRIERS)
        with_barriers = _union(self._around(each.block) for each in barriers)
        changing: dict[int, int] = defaultdict(int)
        for access in self._accesses.all:
            if access.direction != "load":
                changing[access.variable] |= with_barriers | self._around(access.statement.block)
                self.effects.append(node_of(access.statement))
        for access in self._accesses.all:
            statement = access.statement
            node, around = node_of(statement), self._around(statement.block)
            self.sources[node] |= RUNTIME | (around & changing[access.variable])
            self.guides[node].append(statement.operands[0])
            if access.direction != "load":
                self.sources[node] |= around
            if statement.op in (*ATOMICS, Op.ATOMIC_LOAD) or self._is_coherent(access.variable):
                self.sources[node] |= LANE | around | OTHER_GROUPS * (access.memory != "shared")

    def _is_coherent(self, variable: int) -> bool:
        module = self._flow.module
        if variable not in module.variables:
            return False
        block = module.variables[variable][0]
        members = range(len(module.types[block].words))
        keys = [(variable, None), *((block, member) for member in members)]
        wanted = {Decoration.COHERENT, Decoration.VOLATILE}
        return any(wanted & module.decorations.get(key, {}).keys() for key in keys)

    def _link_control(self, function: Function) -> None:
        for block in function.blocks:
            self.guides["conditions", function].append(block.condition)
            for header in block.within:
                self.guides["conditions", header].append(block.condition)
            for loop in (header for header in block.left if header.continues):
                inner = block.within[block.within.index(loop) + 1 :]
                self.guides["exits", loop] += [each.condition for each in (*inner, block)]
            if block.continues:
                self.sources["turn", block] |= self.bits[block]
                self.guides["turn", block].append(("exits", block))

    def _link_variables(self, function: Function) -> None:
        """Puts a function's variables into SSA form. A pointer parameter is one of them."""
        stored_in: dict[Block, set[int]] = defaultdict(set)
        changed = self._changed[function] = set()
        for each in function.statements:
            for pointer in self._written_by(each):
                changed.add(pointer.root)
                for loop in each.block.loops:
                    stored_in[loop].add(pointer.root)
        after: dict[Block, Versions] = {}
        for block in function.blocks:
            versions = self._join(block, [after[each] for each in block.entrances])
            for variable in stored_in[block]:
                self.values[block, variable].append(versions.get(variable, variable))
                self.guides[block, variable].append(("turn", block))
                versions[variable] = (block, variable)
            for each in block.statements:
                self._link(each, versions)
            for loop in (each for each in block.successors if each.order <= block.order):
                for variable in stored_in[loop]:
                    self.values[loop, variable].append(versions.get(variable))
            after[block] = versions

    def _join(self, block: Block, arriving: list[Versions]) -> Versions:
        versions = dict(arriving[0]) if arriving else {}
        for variable in set[int]().union(*arriving) if len(arriving) > 1 else ():
            if len(held := {each.get(variable, variable) for each in arriving}) > 1:
                versions[variable] = ("joined", block, variable)
                self.values[versions[variable]] += held
                self.guides[versions[variable]].append(_chooser(block))
        return versions

    def _written_by(self, statement: Statement) -> list[Pointer]:
        """The shader's own variables that it may change."""
        op, operands = statement.op, statement.operands
        if op == Op.FUNCTION_CALL:
            callee = self._flow.functions[operands[0]]
            given = zip(callee.parameters, operands[1:], strict=True)
            names = [argument for name, argument in given if name in self._changed[callee]]
        elif op == Op.EXT_INST:  # modf and frexp
            names = [name for name in operands[2:] if self._is_pointer(name)]
        else:
            names = [operands[0]] if op in (Op.STORE, Op.COPY_MEMORY) else []
        return [each for each in map(self._accesses.pointer, names) if each.storage in OWN]

    def _is_pointer(self, name: int) -> bool:
        declared = self._flow.module.types.get(self._flow.type_of.get(name, 0))
        return declared is not None and declared.op == Op.TYPE_POINTER

    def _link(self, statement: Statement, versions: Versions) -> None:
        op, operands, block = statement.op, statement.operands, statement.block
        node, function = node_of(statement), block.function
        if op in (Op.RETURN, Op.RETURN_VALUE):
            self.values["result", function] += operands
            self.guides["result", function].append(("conditions", function))
            for name in function.parameters:
                self.values["left in", name].append(versions.get(name, name))
                self.guides["left in", name].append(("conditions", function))
        if op in _CONTROL:
            return
        self.values[node] += operands[_VALUES.get(op, slice(None))]
        if op in (Op.LOAD, Op.COPY_MEMORY):
            self._read(node, operands[op == Op.COPY_MEMORY], versions)
        elif op == Op.PHI:
            self.guides[node].append(("turn", block) if block.continues else _chooser(block))
        elif op == Op.FUNCTION_CALL:
            self._link_call(statement, versions)
        elif op == Op.ARRAY_LENGTH:
            self.sources[node] |= RUNTIME
        elif op not in PURE and op not in (Op.STORE, Op.VARIABLE):
            is_repeatable = op in (*MATRIX_LOADS, Op.UNDEF)
            self.sources[node] |= LANE | RUNTIME | (0 if is_repeatable else self._around(block))
        for pointer in self._written_by(statement) if op != Op.FUNCTION_CALL else ():
            self._write(statement, pointer, node, versions)

    def _link_call(self, call: Statement, versions: Versions) -> None:
        callee = self._flow.functions[call.operands[0]]
        self.values[call.result].append(("result", callee))
        for name, argument in zip(callee.parameters, call.operands[1:], strict=True):
            self.values[name].append(argument)
            if self._is_pointer(argument):
                self._read(name, argument, versions)
            if name in self._changed[callee]:
                self._write(call, self._accesses.pointer(argument), ("left in", name), versions)

    def _read(self, node: Node, name: int, versions: Versions) -> None:
        pointer = self._accesses.pointer(name)
        self.guides[node].append(name)
        if pointer.storage in OWN:
            self.read_from[node] = versions.get(pointer.root, pointer.root)
            self.values[node].append(self.read_from[node])
        elif pointer.storage == Storage.INPUT:
            built_in = self._flow.module.decoration(pointer.root, Decoration.BUILT_IN)
            self.sources[node] |= RUNTIME | LANE * (built_in not in _SAME_IN_A_WARP)
        else:
            self.sources[node] |= RUNTIME

    def _write(
        self, statement: Statement, pointer: Pointer, value: Node, versions: Versions
    ) -> None:
        root, block = pointer.root, statement.block
        if pointer.storage == Storage.PRIVATE and root in self._flow.module.variables:
            # Any function may reach a global, so it holds all that is ever stored to it.
            self.values[root].append(value)
            self.guides[root] += pointer.indices
            self.guides[root] += [("conditions", header) for header in block.within]
            self.sources[root] |= self._around(block) | (LANE | RUNTIME) * bool(
                block.function.calls
            )
            return
        version = ("stored", statement, root)
        self.values[version].append(value)
        if pointer.indices:
            self.values[version].append(versions.get(root, root))
            self.guides[version] += pointer.indices
        versions[root] = version


def node_of(statement: Statement) -> Node:
    return statement.result or statement


def _chooser(block: Block) -> Node:
    """The conditions that decide from where this block is entered."""
    headers = [each for each in block.within if each is not block]
    return "conditions", block.ends or (headers[-1] if headers else block.function)


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union
