"""The roof of a shader's atomics, which depends on where they land: measured by replaying that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkbench.analysis.estimator import estimate
from vkbench.device.steps import Buffer, Dispatch, Kernel, Write
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.flow import Statement
from vkbench.measure.bench import DeviceBench
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.measure.rounds import Point, Schedule, run_rounds
from vkbench.model.table import SampleTable
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.counting.graph import LANE
from vkbench.profiling.counting.patterns import IDLE, Table, samples_of
from vkbench.profiling.counting.program import Program
from vkbench.profiling.counting.recording import Recording
from vkbench.profiling.limits.limit import Limit, where
from vkbench.profiling.wording import format_share
from vkbench.reporting.text import format_number

# As in profile_atomics.comp.
WORKGROUP_SIZE = 128
HELD = 4  # addresses in each thread
SHARED_WORDS = 2048
COPIES = 16
APART, NONE = 1 << 30, 0xFFFFFFFF
ROWS = 512
BLOCK_WORDS = 64  # no GPU's line is longer, so moving whole blocks keeps who shares one
ROUNDS = 2
OVERFILL = 8  # times the threads that keep the arithmetic busy, since these wait on memory
# The replay knows only a sample of the addresses, and runs on a full chip.
MOST_SHARE = 3
_ADVICE = {
    "buffer": "Combine updates in a subgroup or shared memory first, and spread hot words apart.",
    "shared": "Combine updates in registers or a subgroup first, or keep copies of hot words.",
}
_INCREMENT = 232  # OpAtomicIIncrement


class Form(NamedTuple):
    uses_result: bool
    increments: bool


def replay_atomics(bench: DeviceBench, recordings: Sequence[Recording]) -> dict[str, float]:
    """By memory, the nanoseconds that the chip takes for a warp's add to such addresses."""
    points, table = {}, SampleTable()
    for memory in _ADVICE:
        if drawn := _draw(recordings, memory):
            rows, form = drawn
            job, warps = replay_job(rows, memory, form, OVERFILL * bench.busy_threads())
            job = job.pinned(bench.device, rows.shape[1], WORKGROUP_SIZE)
            points[memory] = Point(job, memory), warps
    if points:
        run_rounds(bench, [point for point, _ in points.values()], table, Schedule(ROUNDS))
    return {
        memory: estimate(table.rounds(point.label)).value / (HELD * warps)
        for memory, (point, warps) in points.items()
    }


def _draw(recordings: Sequence[Recording], memory: str) -> tuple[Table, Form] | None:
    """Sampled executions, each as often as it stands for, and the fastest form among them."""
    tables, weights, forms = [], [], []
    width = recordings[0].subgroup_size
    for recording in recordings:
        dependence = recording.copy.program.dependence
        for access, samples in samples_of(recording).items():
            if (access.memory, access.direction) == (memory, "atomic"):
                statement, addresses = access.statement, samples.addresses[:, :width]
                if not dependence.sources(statement.operands[0]) & LANE:  # a compiler merges them
                    addresses = addresses.max(axis=1, keepdims=True)
                # Each variable gets addresses of its own.
                words = np.where(addresses == IDLE, IDLE, addresses // 4 + (access.variable << 32))
                tables.append(
                    np.pad(words, ((0, 0), (0, width - words.shape[1])), constant_values=IDLE)
                )
                weights.append(
                    samples.weights / samples.weights.sum() * recording.warps(statement.block)
                )
                forms.append(_form_of(statement, recording.copy.program))
    if not tables:
        return None
    ends = np.cumsum(np.concatenate(weights))
    picked = np.searchsorted(ends, (np.arange(ROWS) + 0.5) / ROWS * ends[-1])
    words = np.vstack(tables)
    rows = words % SHARED_WORDS if memory == "shared" else _packed(words)
    form = Form(all(each.uses_result for each in forms), any(each.increments for each in forms))
    return np.where(words == IDLE, NONE, rows)[np.random.default_rng(0).permutation(picked)], form


def _form_of(atomic: Statement, program: Program) -> Form:
    term = program.module.constants.get(atomic.operands[-1])
    adds_one = atomic.op == Op.ATOMIC_I_ADD and term is not None and term.words[1:] == (1,)
    return Form(program.dependence.is_used(atomic.result), adds_one or atomic.op == _INCREMENT)


def _packed(words: Table) -> NDArray[np.int64]:
    """A block that only one sampled warp touched stands for many, so it is marked to be spread."""
    _, blocks = np.unique(words // BLOCK_WORDS, return_inverse=True)
    blocks = blocks.reshape(words.shape)
    touched_by = np.bincount(np.concatenate([np.unique(row) for row in blocks]))
    packed: NDArray[np.int64] = (
        blocks * BLOCK_WORDS + words % BLOCK_WORDS + APART * (touched_by[blocks] == 1)
    )
    return packed


def replay_job(rows: Table, memory: str, form: Form, threads: int) -> tuple[Job, int]:
    groups, width = max(1, threads // WORKGROUP_SIZE), rows.shape[1]
    span = int((rows[rows != NONE] % APART).max() // BLOCK_WORDS + 1) * BLOCK_WORDS
    table = Buffer(f"{memory} atomics' addresses", 4 * rows.size)
    words = Buffer(f"{memory} atomics' words", 4 * span * COPIES, "private")
    proof = Checksum(groups * WORKGROUP_SIZE, lambda iterations: iterations)
    kernel = Kernel("profile_atomics", (memory == "shared", *form))
    step = Dispatch(kernel, groups, (proof.buffer, table, words), (ROWS, width, span, 1, 0))
    setup = Write(table, rows.astype("<u4").tobytes())
    return Job(step, proof, (setup,), min_samples=3), groups * WORKGROUP_SIZE // width


def atomic_limits(
    counted: Counted, time_ns: float, replayed_ns: Mapping[str, float]
) -> Iterator[Limit]:
    for memory in (*_ADVICE, "image"):
        sites = [it for it in counted.accesses if (it.memory, it.direction) == (memory, "atomic")]
        if not sites:
            continue
        name = f"atomics in {'shared memory' if memory == 'shared' else f'{memory}s'}"
        if memory not in replayed_ns:
            yield Limit("atomics", name, None)
            continue
        share = sum(each.warps for each in sites) * replayed_ns[memory] / time_ns
        rate = format_number(1000 * sum(each.executions for each in sites) / time_ns)
        busiest = max(sites, key=lambda each: each.warps)
        yield Limit(
            "atomics",
            f"{name}, at {busiest.name}{where(busiest)}",
            share,
            f"It does {rate} {name} a microsecond, {format_share(share)} "
            "of what plain adds to the same addresses reach.",
            _ADVICE[memory],
            cause=memory,
            most_share=MOST_SHARE,
        )
