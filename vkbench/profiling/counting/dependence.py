"""What each value depends on, and what depends on it.

That tells which branches can split a warp, and which work a compiler is free to remove. Where
it cannot tell, a value depends on more.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.flow import Block, Flow, Statement
from vkbench.profiling.counting.accesses import Accesses
from vkbench.profiling.counting.graph import LANE, PURE, Edges, Graph, Node

# The last are composites, a conversion between floats, and a negation.
_COPIES = (Op.LOAD, Op.VARIABLE, Op.PHI, Op.FUNCTION_CALL, Op.SELECT, *range(77, 85), 115, 127)


class Dependence:
    def __init__(self, flow: Flow, accesses: Accesses) -> None:
        self._flow, graph = flow, Graph(flow, accesses)
        self._graph = graph
        self._propagate()
        self._stored = _reached(graph.effects, graph.values)
        conditions = [block.condition for block in flow.blocks]
        self._live = _reached([*graph.effects, *conditions], graph.values, graph.guides)

    def sources(self, node: Node) -> int:
        return self._graph.sources.get(node, 0)

    def varies_in(self, node: Node, loop: Block) -> bool:
        return bool(self.sources(node) & self._graph.bits[loop])

    def can_split(self, block: Block) -> bool:
        return bool(self.sources(block.condition) & LANE)

    def has_split(self, header: Block) -> bool:
        """Whether a warp can split anywhere in this construct, its calls aside."""
        return bool(self.sources(("conditions", header)) & LANE)

    def exit_sources(self, loop: Block) -> int:
        return self.sources(("exits", loop))

    def is_live(self, node: Node) -> bool:
        return node in self._live

    def is_used(self, name: int) -> bool:
        """Whether a result that is live in any case, such as an atomic's, goes into anything."""
        return any(name in self._graph.values.get(node, ()) for node in self._live)

    def is_data(self, node: Node) -> bool:
        """Whether it goes into a value that is stored, not just into addresses or conditions."""
        return node in self._stored

    def origins(self, name: int) -> list[Statement]:
        """The instructions whose results it may be, by way of variables, calls and composites."""
        made, seen, waiting = [], set[Node]([name]), list[Node]([name])
        for node in waiting:
            statement = self._flow.definitions.get(node) if isinstance(node, int) else None
            if statement and statement.op not in _COPIES:
                made.append(statement)
                continue
            fresh = [each for each in self._graph.values.get(node, ()) if each not in seen]
            seen.update(fresh)
            waiting += fresh
        return made

    def first_equals(self) -> dict[int, int]:
        """For each result, the first in its block that is computed from the same values."""
        first: dict[int, int] = {}
        seen: dict[Hashable, int] = {}
        for each in self._flow.statements:
            if each.result and (each.op in PURE or each.op == Op.LOAD):
                operands = tuple(first.get(name, name) for name in each.operands)
                key = (
                    each.block,
                    each.op,
                    each.type,
                    operands,
                    self._graph.read_from.get(each.result),
                )
                first[each.result] = seen.setdefault(key, each.result)
        return first

    def _propagate(self) -> None:
        users: Edges = defaultdict(list)
        for edges in (self._graph.values, self._graph.guides):
            for node, inputs in edges.items():
                for each in inputs:
                    users[each].append(node)
        sources, waiting = self._graph.sources, dict.fromkeys(self._graph.sources)
        while waiting:
            changed, waiting = waiting, {}
            for node in changed:
                for user in users[node]:
                    if sources[node] & ~sources[user]:
                        sources[user] |= sources[node]
                        waiting[user] = None


def _reached(roots: Iterable[Node], *graphs: Edges) -> set[Node]:
    seen = set(roots)
    waiting = list(seen)
    for node in waiting:
        for each in (each for graph in graphs for each in graph.get(node, ())):
            if each not in seen:
                seen.add(each)
                waiting.append(each)
    return seen
