"""Runs a profiled shader: once for what it writes, and in rounds for its time."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from vkbench.analysis.estimator import estimate
from vkbench.device.steps import Dispatch, Fill, Kernel, Read, Result, Step
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Job, Verdict
from vkbench.measure.rounds import Point, Schedule, run_rounds
from vkbench.model.errors import MeasurementError, WorkerError
from vkbench.model.table import SampleTable
from vkbench.profiling.buffers import Input
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.workspace import TALLY, Workspace

EMPTY_ROUNDS = 2  # one disturbed round must not make a kernel look launch-bound

Arrays = dict[int | str, NDArray[Any]]  # by the input's key


@dataclass(frozen=True)
class Footprint:
    """What one dispatch left in the buffers that it can write."""

    changed_words: int
    digest: int


@dataclass(frozen=True)
class Restoring:
    """Only its author knows what a shader should write, so nothing is judged. Each dispatch gets
    the given inputs again, or a sort would find them sorted and a queue empty."""

    steps: tuple[Step, ...]
    per_sample: bool = True

    def before(self) -> Sequence[Step]:
        return self.steps

    def after(self) -> Sequence[Step]:
        return ()

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        return Verdict(0)


@dataclass(frozen=True)
class Counting:
    launches: int
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return [Fill(TALLY)]

    def after(self) -> Sequence[Step]:
        return [Read(TALLY, 4)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        return Verdict(int.from_bytes(reads[0], "little") != self.launches * len(dispatched))


class ShaderFaultError(MeasurementError):
    """The profiled shader took the worker down."""


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        raise ShaderFaultError(
            f"{subject} hung or crashed the driver ({error}); look for a loop that does not end, "
            "or an access past the end of a buffer"
        ) from error


def run_steps(
    bench: DeviceBench, workspace: Workspace, steps: Sequence[Step], seconds: float | None = None
) -> list[Result]:
    """On the engine that the shader's own dispatch takes, which holds its buffers."""
    return bench.gpu.run(steps, bench.gpu.engine_for([workspace.sequence()]), seconds)


def run_once(bench: DeviceBench, workspace: Workspace) -> Footprint:
    steps = [*workspace.reset(), workspace.sequence(), *workspace.survey()]
    tally = run_steps(bench, workspace, steps)[-1]
    assert isinstance(tally, bytes)
    return Footprint(*struct.unpack("<II", tally))


def read_bytes(
    bench: DeviceBench, workspace: Workspace, inputs: Sequence[Input], first: Sequence[Step]
) -> list[bytes]:
    reads = [Read(workspace.buffer(each), 4 * each.words) for each in inputs]
    results = run_steps(bench, workspace, [*first, *reads])[len(first) :]
    return [data for data in results if isinstance(data, bytes)]


def read_back(bench: DeviceBench, workspace: Workspace) -> tuple[Arrays, Arrays]:
    """The random inputs that the launches read, and the outputs of one run."""

    def read(inputs: Sequence[Input], first: Sequence[Step]) -> Arrays:
        found = zip(inputs, read_bytes(bench, workspace, inputs, first), strict=True)
        return {each.key: each.as_array(data) for each, data in found}

    before = read([each for each in workspace.plan.inputs if each.is_generated], workspace.reset())
    written = workspace.written
    return before, read(written, [workspace.sequence(), *workspace.fetch(written)])


def timing_job(workspace: Workspace, index: int | None = None) -> Job:
    """Of all the launches, or of one, behind those that come before it."""
    before = [*workspace.reset(workspace.in_place), *workspace.flush()]
    step = workspace.sequence()
    if index is not None:
        before += workspace.lead_up(index)
        step = workspace.dispatch(workspace.plan.launches[index])
    setup = (*workspace.reset(), *workspace.fill_ballast())
    return Job(step, Restoring(tuple(before)), setup, looped=False)


def time_empty(bench: DeviceBench, launches: Sequence[BoundLaunch]) -> float:
    """Nanoseconds for the same grids of workgroups, with nothing to do."""
    first, *later = (
        Dispatch(Kernel("profile_empty", each.interface.workgroup_size), each.grid, (TALLY,))
        for each in launches
    )
    point = Point(Job(replace(first, then=tuple(later)), Counting(len(launches)), looped=False))
    run_rounds(bench, [point], table := SampleTable(), Schedule(EMPTY_ROUNDS))
    return estimate(table.rounds(point.label)).value
