"""All that can be told of a shader without running it."""

from collections.abc import Mapping
from functools import cached_property

from vkbench.kernels.glsl import COPY_NAME
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.constants import Constants
from vkbench.kernels.spirv.flow import Block, Flow, Function, Statement
from vkbench.kernels.spirv.layout import Layout
from vkbench.kernels.spirv.lines import Lines
from vkbench.kernels.spirv.module import Module
from vkbench.profiling.counting.accesses import CHAINS, MATRIX_STORES, OWN, Accesses
from vkbench.profiling.counting.dependence import Dependence
from vkbench.profiling.counting.graph import OTHER_GROUPS, RUNTIME
from vkbench.profiling.counting.operations import Operations

_UNROLL = 1  # of a loop's control
_TAKE_CALLBACKS = (5366, Op.COOPERATIVE_MATRIX_LOAD_TENSOR, 5369)  # a reduction, and per element


class Program:
    def __init__(self, module: Module, chosen: Mapping[int, int], name: str = "shader") -> None:
        """`chosen` holds words for specialization constants, by their ids. `name` is its file's."""
        self.module, self.flow = module, Flow(module, Lines(module, {COPY_NAME: name}))
        self.constants = Constants(module, chosen)
        layout = Layout(module, self.constants)
        self.accesses, self.operations = Accesses(self.flow, layout), Operations(self.flow, layout)
        self.dependence = Dependence(self.flow, self.accesses)

    @property
    def may_wait_for_other_groups(self) -> bool:
        loops = (block for block in self.flow.blocks if block.continues)
        return any(self.dependence.exit_sources(loop) & OTHER_GROUPS for loop in loops)

    def matrix_scope(self, statement: Statement) -> int | None:
        """Which invocations execute it together, if it acts on a cooperative matrix."""
        stored = statement.operands[1:2] if statement.op in MATRIX_STORES else ()
        declared = self.module.types.get(self.flow.type_of[stored[0]] if stored else statement.type)
        is_matrix = declared and declared.op == Op.TYPE_COOPERATIVE_MATRIX
        return self.constants.word(declared.words[1]) if declared and is_matrix else None

    def is_fixed(self, loop: Block) -> bool:
        """Whether the compiler knows how often it turns."""
        return not self.dependence.exit_sources(loop) & RUNTIME

    def is_unrolled(self, loop: Block) -> bool:
        return bool(loop.statements[-2].operands[2] & _UNROLL) and self.is_fixed(loop)

    @property
    def needlessly_unrolled(self) -> list[Block]:
        """The loops that index no array of the shader's own, which unrolling keeps in registers."""
        chains = (each for each in self.flow.statements if each.op in CHAINS)
        pointers = (self.accesses.pointer(each.result) for each in chains)
        indices = [index for each in pointers if each.storage in OWN for index in each.indices]
        return [
            loop
            for loop in self.flow.blocks
            if loop.continues and self.is_unrolled(loop)
            if not any(self.dependence.varies_in(index, loop) for index in indices)
        ]

    @property
    def has_callbacks(self) -> bool:
        """Functions that cooperative matrices call, where no subgroup operation is allowed."""
        functions = {words[1] for words in self.module.find(Op.FUNCTION)}
        takers = (each for each in self.flow.statements if each.op in _TAKE_CALLBACKS)
        return any(functions.intersection(each.operands) - {self.module.main} for each in takers)

    @cached_property
    def splitting(self) -> set[Function]:
        """The functions in which a warp can split."""
        found: set[Function] = set()
        for block in reversed(self.flow.blocks):
            if self.dependence.can_split(block) or found.intersection(self.flow.callees(block)):
                found.add(block.function)
        return found

    def may_change_lanes(self, block: Block) -> bool:
        """Whether a warp may enter it with other lanes than it had in the block before."""
        dependence, loops = self.dependence, block.loops
        joined = [block.ends, *(loop for loop in loops if block in (loop, loop.continues))]
        joined += block.within[-2:] if len(block.entrances) > 1 and not block.ends else ()
        return any(map(dependence.can_split, block.predecessors)) or any(
            dependence.has_split(header) for header in joined if header
        )

    @cached_property
    def counted_as(self) -> dict[Block, Block]:
        """For each block, the first that is known to run just as often and with the same lanes."""
        escaped = {
            header
            for block in self.flow.blocks
            for header in block.left
            if not block.successors
            or any(header not in it.within and it is not header.merge for it in block.successors)
        }
        same: dict[Block, Block] = {}
        for block in self.flow.blocks:
            before, header = None, block.ends
            if header and header not in escaped and block.predecessors:
                before = _only_way_in(header) if header.continues else header
            elif not block.continues:
                before = _only_way_in(block)
            if before and not self.may_change_lanes(block) and not self._calls_split(before):
                same[block] = same[before]
            else:
                same[block] = block
        return same

    def _calls_split(self, block: Block) -> bool:
        return not self.splitting.isdisjoint(self.flow.callees(block))


def _only_way_in(block: Block) -> Block | None:
    entrances = block.entrances
    return entrances[0] if len(entrances) == 1 and len(entrances[0].successors) == 1 else None
