"""The share of lanes that were active, and the branches at which the others were lost."""

from collections import defaultdict

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.flow import Block
from vkbench.profiling.counting.counted import BranchCount
from vkbench.profiling.counting.recording import Recording

_FREE = (Op.VARIABLE, Op.PHI, Op.LOOP_MERGE, Op.SELECTION_MERGE)
_ROUNDING = 1e-9
Losses = dict[Block | None, float]  # shares of a warp, by the block that ends in their branch


def instructions(block: Block) -> int:
    return sum(each.op not in _FREE for each in block.statements)


def lane_use(recording: Recording) -> tuple[float, float]:
    """Over all instructions, the lanes that ran them and the lanes that their warps have."""
    blocks = recording.copy.program.flow.blocks
    lanes = sum(instructions(each) * recording.lanes(each) for each in blocks)
    warps = sum(instructions(each) * recording.warps(each) for each in blocks)
    return lanes, max(lanes, warps * recording.subgroup_size)


def idle_lanes(recording: Recording) -> list[BranchCount]:
    """A block inherits the losses of the one before it, and what more it has lost goes to the
    branch between them."""
    losses: dict[Block, Losses] = {}
    idle: Losses = defaultdict(float)
    for block in filter(recording.warps, recording.copy.program.flow.blocks):
        slots = recording.warps(block) * recording.subgroup_size
        lost, before = 1 - recording.lanes(block) / slots, _before(block, recording)
        inherited = losses.get(before, {}) if before else {}
        if (more := lost - sum(inherited.values())) > _ROUNDING:
            culprit = _culprit(block, before, recording) if before else None
            losses[block] = inherited | {culprit: inherited.get(culprit, 0) + more}
        else:
            kept = max(0, lost) / max(_ROUNDING, lost - more)
            losses[block] = {culprit: share * kept for culprit, share in inherited.items()}
        for culprit, share in losses[block].items():
            idle[culprit] += share * slots * instructions(block)
    total = lane_use(recording)[1]
    return [_branch(culprit, slots / total) for culprit, slots in idle.items() if slots > 0]


def _before(block: Block, recording: Recording) -> Block | None:
    """A construct's merge block follows what came before the construct."""
    if block.ends and not block.ends.continues:
        return block.ends
    callers = [call.block for call in block.function.calls]
    return max((block.ends or block).entrances or callers, key=recording.lanes, default=None)


def _culprit(block: Block, before: Block, recording: Recording) -> Block:
    can_split = recording.copy.program.dependence.can_split
    construct = block if block.continues else block.ends
    inside = [each for each in block.function.blocks if construct in each.within]
    leaving = [each for each in inside if construct in each.left and not block.ends]
    return next(filter(can_split, (*leaving, *inside, before)), before)


def _branch(block: Block | None, share: float) -> BranchCount:
    if block is None:
        return BranchCount(kind="workgroup", idle_share=share)
    kind = "loop" if any(header.continues for header in block.left) else "branch"
    file, line = block.statements[-1].place or (None, None)
    return BranchCount(file=file, line=line, kind=kind, idle_share=share)
