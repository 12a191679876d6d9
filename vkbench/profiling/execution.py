"""Runs a profiled shader: once for what it writes, in rounds for its time, and on for counters."""

import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from numpy.typing import NDArray

from vkbench.analysis.estimator import estimate
from vkbench.device.counters import Recorder
from vkbench.device.steps import Dispatch, Fill, Kernel, Read, Result, Step, Timing
from vkbench.device.stopwatch import Stopwatch
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Job, Verdict
from vkbench.measure.rounds import Point, Schedule, run_rounds
from vkbench.model.errors import MeasurementError, WorkerError
from vkbench.model.samples import Timer
from vkbench.model.table import SampleTable
from vkbench.model.units import KIB
from vkbench.profiling.buffers import Input
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.result import KernelCounters
from vkbench.profiling.workspace import TALLY, Workspace

SETTLE_SECONDS = 0.15  # counters lag by their refresh of 0.1 s; the timing has warmed the clock
WINDOW_SECONDS = 0.35  # three refreshes
BATCH_SECONDS = 0.05  # between looks at the sensors
MAX_BATCH = 2048
EMPTY_ROUNDS = 2  # one disturbed round must not make a kernel look launch-bound
# Refilling more than this between dispatches would show in the counters.
SMALL_BUFFER_BYTES = 64 * KIB
MIN_DUTY = 0.1  # dividing by less would magnify what the counters saw between dispatches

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


def count_while_running(bench: DeviceBench, workspace: Workspace, timer: Timer) -> KernelCounters:
    """Repeat the dispatch for half a second. Counters average over the gaps between dispatches
    too, so they are also given over the share of that time in which the shader ran."""
    stopwatch = Stopwatch(bench.device)
    stopwatch.timer = timer
    small = [each for each in workspace.in_place if each.size_bytes <= SMALL_BUFFER_BYTES]
    turn = [*workspace.reset(small), workspace.sequence()]
    turns = 1

    def batch() -> list[float | None]:
        nonlocal turns
        began = time.perf_counter()
        timings = run_steps(bench, workspace, turn * turns)[len(turn) - 1 :: len(turn)]
        fitting = turns * BATCH_SECONDS / (time.perf_counter() - began)
        turns = max(1, min(MAX_BATCH, 8 * turns, int(fitting)))
        return [stopwatch.read(each) for each in timings if isinstance(each, Timing)]

    with closing(Recorder(bench.gpu)) as recorder:
        if not recorder.has_sources:
            return KernelCounters(replace(recorder.finish(), seconds=0.0))
        run_steps(bench, workspace, workspace.reset())
        settled = time.perf_counter() + SETTLE_SECONDS
        while time.perf_counter() < settled:
            batch()
        recorder.start()
        times: list[float | None] = []
        while not times or time.perf_counter() - recorder.start_s < WINDOW_SECONDS:
            times += batch()
            recorder.poll()
        whole = recorder.finish()
    known = [each for each in times if each]
    if not known or timer == "host":  # the host's clock counts the gaps as well
        return KernelCounters(whole, len(times))
    duty = min(1.0, sum(known) * len(times) / len(known) / (whole.seconds * 1e9))
    scaled = {name: value / duty for name, value in whole.counters.items() if duty >= MIN_DUTY}
    return KernelCounters(whole, len(times), median(known), duty, scaled)
