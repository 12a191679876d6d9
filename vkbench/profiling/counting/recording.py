"""Runs the instrumented copy of a dispatch, untimed, and reads back what it counted."""

import math
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import NDArray

from vkbench.device.steps import Buffer, Fill, Kernel, Read, Timing, Write
from vkbench.device.waves import largest_workgroup, usual_width, wave_widths
from vkbench.kernels.glsl import MAX_SHADER_BYTES
from vkbench.kernels.source import load_shader
from vkbench.kernels.spirv.constants import NotEvaluatedError
from vkbench.kernels.spirv.flow import Block, Statement
from vkbench.measure.bench import DeviceBench
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import ProofError, UnsupportedError
from vkbench.model.units import MIB, format_bytes
from vkbench.profiling.buffers import Input
from vkbench.profiling.counting.instrument import HEADER, REPLICAS, Instrumented, instrument
from vkbench.profiling.counting.program import Program
from vkbench.profiling.execution import run_steps
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.workspace import Workspace

# The copy is taken to be at most this much slower than the shader, and more for each counter that
# an invocation has to add up at its end.
SLOWDOWN, SLOWDOWN_PER_COUNTER = 32, 0.25
BUDGET_NS = 1e9  # for the parts after the first, which also compiles
MAX_SAMPLED_THREADS = 8192
MAX_ROWS_BYTES = 2 * MIB
_WORKGROUP_SCOPE = 2


@dataclass(frozen=True)
class Recording:
    copy: Instrumented
    totals: dict[Block, tuple[int, int]]  # lanes and warps, for the whole grid
    rows: NDArray[np.uint32]  # by sampled workgroup, then invocation
    subgroup_size: int
    workgroup_share: float
    inputs: Mapping[tuple[int, int], Input]  # by set and binding

    def lanes(self, block: Block) -> int:
        return self.totals[self.copy.program.counted_as[block]][0]

    def warps(self, block: Block) -> int:
        return self.totals[self.copy.program.counted_as[block]][1]

    def executions(self, statement: Statement) -> int:
        """One for each lane, or for all that share a cooperative matrix."""
        scope, block = self.copy.program.matrix_scope(statement), statement.block
        if scope == _WORKGROUP_SCOPE:
            return self.lanes(block) // int(self.rows.shape[1])
        return self.lanes(block) if scope is None else self.warps(block)


def record(bench: DeviceBench, workspace: Workspace, index: int, time_ns: float) -> Recording:
    """Of the launch at this index, which takes `time_ns`, behind those that come before it.

    A long one is counted in parts, each a workgroup in so many, for as long as the budget lasts.
    """
    launch = workspace.plan.launches[index]
    copy, groups, threads = (
        _copy_of(launch, bench.device),
        launch.workgroups,
        launch.workgroup_threads,
    )
    parts = _parts(copy, groups, time_ns / (bench.max_dispatch_ms * 1e6))
    in_first = len(range(0, groups, parts))
    wanted = min(MAX_SAMPLED_THREADS, MAX_ROWS_BYTES // (4 * copy.row_words)) // threads
    spacing = _coprime(math.ceil(in_first / max(1, wanted)), groups)
    sampled = len(range(0, in_first, spacing)) * bool(copy.sampled)
    buffer = Buffer("counts", 4 * (copy.rows_at + sampled * threads * copy.row_words))
    step = workspace.changed_copy(launch, copy.code, buffer)
    kernel = replace(step.kernel, shader=f"{step.kernel.shader}, counting")
    step = replace(step, kernel=_held_to_a_width(kernel, workspace, launch, bench))
    run = partial(run_steps, bench, workspace)
    run([*workspace.reset(), *workspace.lead_up(index), Fill(buffer)])
    counted, spent_ns = 0, 0
    for part in range(parts):
        header = struct.pack(f"<{len(HEADER)}I", *launch.grid[:2], threads, parts, part, spacing)
        timing = run([Write(buffer, header), step])[-1]
        assert isinstance(timing, Timing)
        counted += len(range(part, groups, parts))
        if (spent_ns := spent_ns + timing.host_ns * bool(part)) > BUDGET_NS:
            break
    (data,) = run([Read(buffer, buffer.size_bytes)])
    assert isinstance(data, bytes)
    words = np.frombuffer(data, "<u4")
    totals = _totals(copy, words, counted * threads)
    scaled = [(total * groups + counted // 2) // counted for total in totals]
    return Recording(
        copy,
        dict(zip(copy.blocks, zip(scaled[::2], scaled[1::2], strict=True), strict=True)),
        words[copy.rows_at :].reshape(sampled, threads, copy.row_words),
        step.kernel.subgroup_size or bench.device.subgroup_size,
        counted / groups,
        {(slot.set, slot.binding): workspace.plan.by_given[given] for slot, given in launch.bound},
    )


@contextmanager
def following_spirv() -> Iterator[None]:
    """A module may hold anything, and what is not understood must cost only the count."""
    try:
        yield
    except (LookupError, ValueError, RecursionError, NotEvaluatedError) as error:
        raise UnsupportedError(f"vkbench cannot follow its SPIR-V ({error!r})") from error


def _copy_of(launch: BoundLaunch, device: DeviceInfo) -> Instrumented:
    shader, module = launch.shader, launch.shader.module
    if (binding := launch.free_binding) is None:
        raise UnsupportedError("it leaves no binding free for the counters")
    if "subgroupBasic" not in device.features:
        raise UnsupportedError("the device has no subgroup operations in compute shaders")
    if shader.source and shader.compilation:  # what is timed stays as the user would build it
        module = load_shader(shader.source, replace(shader.compilation, with_lines=True)).module
    chosen = {each.number: each.word for each in launch.interface.constants}
    with following_spirv():
        program = Program(module, chosen, shader.name)
        copy = instrument(
            program,
            binding,
            with_samples="subgroupBallot" in device.features,
            rolled=not device.is_software,  # lavapipe allows loops only so many turns
        )
    if len(copy.code) > MAX_SHADER_BYTES:
        raise UnsupportedError(f"its copy would pass the limit of {format_bytes(MAX_SHADER_BYTES)}")
    return copy


def _held_to_a_width(
    kernel: Kernel, workspace: Workspace, launch: BoundLaunch, bench: DeviceBench
) -> Kernel:
    """Where the compiler chooses the width of a warp, it might choose another for the copy. If
    the driver does not tell the shader's, the narrowest shows the fewest idle lanes."""
    device, threads = bench.device, launch.workgroup_threads
    widths = [each for each in wave_widths(device) if threads <= largest_workgroup(device, each)]
    if kernel.subgroup_size or not widths:
        return kernel
    if any(feature.startswith("subgroup") for feature in kernel.features):
        widths = [usual_width(device)]
    told = bench.compiled(workspace.dispatch(launch)).subgroup_size
    return replace(kernel, subgroup_size=told or widths[0])


def _parts(copy: Instrumented, groups: int, share_of_limit: float) -> int:
    dispatches = share_of_limit * (SLOWDOWN + SLOWDOWN_PER_COUNTER * copy.counters)
    if dispatches > 1 and copy.program.may_wait_for_other_groups:
        raise UnsupportedError(
            "its workgroups may wait for each other, so it cannot be counted in parts, and whole "
            "it might pass --max-dispatch-ms; raise that, or give it less work"
        )
    return min(groups, _coprime(math.ceil(dispatches), groups))


def _coprime(least: int, groups: int) -> int:
    """A step that does not keep to a few of the grid's columns."""
    return next(each for each in count(max(1, least)) if math.gcd(each, groups) == 1)


def _totals(copy: Instrumented, words: NDArray[np.uint32], invocations: int) -> list[int]:
    halves = words[len(HEADER) : copy.rows_at].reshape(REPLICAS, copy.counters, 2)
    sums = halves.sum(axis=0, dtype=np.uint64).tolist()
    *totals, wrapped, finished = (low + (high << 32) for low, high in sums)
    if finished != invocations:
        raise ProofError(
            f"{finished:,} of the copy's {invocations:,} invocations reached its end; "
            "lavapipe stops one after 65,535 turns of its loops, of which counting takes a few"
        )
    if wrapped:
        raise ProofError("one invocation ran a block 2^31 times or more")
    return totals
