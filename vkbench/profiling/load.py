"""Keeps the GPU full of a profiled shader while its counters and sensors are read."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields, replace
from statistics import median

from vkbench.device.counters import Recorder
from vkbench.device.steps import Chain, Dispatch, Step, Timing, expecting
from vkbench.device.stopwatch import Stopwatch
from vkbench.device.submissions import MAX_SUBMISSION_NS
from vkbench.measure.bench import DeviceBench
from vkbench.model.samples import Timer
from vkbench.model.units import KIB
from vkbench.profiling.cautions import MAX_DRIFT
from vkbench.profiling.execution import run_steps
from vkbench.profiling.result import KernelCounters
from vkbench.profiling.workspace import Workspace

SETTLE_SECONDS = 0.15  # counters lag by their refresh of 0.1 s; the timing has warmed the clock
WINDOW_SECONDS = 0.35  # three refreshes
BATCH_SECONDS = 0.05  # between looks at the sensors
MAX_TURNS = 2048
MAX_CHAIN = 4096  # the protocol's limit
# Refilling more than this between dispatches would show in the counters.
SMALL_BUFFER_BYTES = 64 * KIB
MIN_DUTY = 0.1  # dividing by less would magnify what the counters saw between dispatches
_EXTERNAL_RATES = ("dram_read_gbps", "dram_write_gbps")


@dataclass(frozen=True)
class _Batch:
    began_s: float
    ended_s: float
    runs: int
    times_ns: Sequence[float]  # of one run each, where its timestamps held


class _Load:
    """A chain has no gaps, but repeats just one dispatch. Anything else shares submissions."""

    def __init__(
        self, bench: DeviceBench, workspace: Workspace, timer: Timer, time_ns: float
    ) -> None:
        self._bench, self._workspace, self._stopwatch = bench, workspace, Stopwatch(bench.device)
        self._stopwatch.timer = timer
        self.batches: list[_Batch] = []
        parts = [replace(each, then=()) for each in workspace.sequence().parts]
        small = [each for each in workspace.in_place if each.size_bytes <= SMALL_BUFFER_BYTES]
        refills = workspace.reset(small)
        self._turn: list[Step] = [expecting(each, 0.0) for each in refills]
        self._turn += [expecting(each, time_ns / len(parts)) for each in parts]
        self._timed, self._length, self._turns = len(parts), 1, 1
        run_steps(bench, workspace, workspace.reset())
        longest_ns = min(MAX_SUBMISSION_NS, bench.max_dispatch_ms * 1e6 / 2)
        length = min(MAX_CHAIN, int(longest_ns / time_ns))
        can_chain = len(parts) == 1 and length > 1 and bench.gpu.target.engine != "kompute"
        if can_chain and (not refills or self._is_steady(parts[0], time_ns)):
            same = {each.name: getattr(parts[0], each.name) for each in fields(Dispatch)}
            self._turn = [*refills, Chain(**same, length=length, between="barrier")]
            self._length = length

    def _is_steady(self, step: Dispatch, time_ns: float) -> bool:
        """Whether it takes as long on what it wrote itself as on its inputs."""
        timings = run_steps(self._bench, self._workspace, [step] * 4)[1:]
        times = [self._stopwatch.read(it) or math.inf for it in timings if isinstance(it, Timing)]
        return 1 / MAX_DRIFT <= median(times) / time_ns <= MAX_DRIFT

    def run_batch(self) -> None:
        began_s, size = time.perf_counter(), len(self._turn)
        results = run_steps(self._bench, self._workspace, self._turn * self._turns)
        times = []
        for end in range(size, len(results) + 1, size):
            timings = results[end - self._timed : end]
            read = [self._stopwatch.read(each) for each in timings if isinstance(each, Timing)]
            times += [sum(filter(None, read)) / self._length] * all(read)
        ended_s = time.perf_counter()
        self.batches.append(_Batch(began_s, ended_s, self._turns * self._length, times))
        fitting = self._turns * BATCH_SECONDS / (ended_s - began_s)
        self._turns = max(1, min(MAX_TURNS, 8 * self._turns, round(fitting)))


@contextmanager
def _running(load: _Load, *, on_a_thread: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that waits while one more batch runs. On a thread, batches go on while
    the sources are read, which takes some of them longer than a batch."""
    if not on_a_thread:
        yield load.run_batch
        return
    stop, ran = threading.Event(), threading.Event()

    def keep_running() -> None:
        while not stop.is_set():
            load.run_batch()
            ran.set()

    def wait() -> None:
        ran.clear()
        while not ran.wait(BATCH_SECONDS):
            if running.done():
                running.result()

    with ThreadPoolExecutor(1, "vkbench load") as pool:
        running = pool.submit(keep_running)
        try:
            yield wait
        finally:
            stop.set()
    running.result()


def count_while_running(
    bench: DeviceBench, workspace: Workspace, timer: Timer, time_ns: float
) -> KernelCounters:
    """Repeat the dispatch for half a second. Counters average over any gaps between dispatches
    too, so they are also given over the share of that time in which the shader ran."""
    with closing(Recorder(bench.gpu)) as recorder:
        if not recorder.has_sources:
            return KernelCounters(replace(recorder.finish(), seconds=0.0))
        load = _Load(bench, workspace, timer, time_ns)
        with _running(load, on_a_thread=not recorder.asks_the_worker) as wait:
            settled_s = time.perf_counter() + SETTLE_SECONDS
            while time.perf_counter() < settled_s:
                wait()
            recorder.start()
            first = len(load.batches)
            while (
                len(load.batches) == first
                or time.perf_counter() - recorder.start_s < WINDOW_SECONDS
            ):
                wait()
                recorder.poll()
            whole = recorder.finish()
    batches = load.batches[first:]
    runs, known = sum(each.runs for each in batches), [ns for it in batches for ns in it.times_ns]
    moved = [whole.derived[name] for name in _EXTERNAL_RATES if name in whole.derived]
    external_gbps = sum(moved) * whole.seconds * 1e9 / (runs * time_ns) if moved else None
    own = whole.counters if whole.of_active_cycles else {}  # these have no gaps in them
    if not known or timer == "host":  # the host's clock counts the gaps as well
        return KernelCounters(whole, runs, while_running=own, external_gbps=external_gbps)
    seconds = max(whole.seconds, batches[-1].ended_s - batches[0].began_s)
    duty = min(1.0, sum(known) / len(known) * runs / (seconds * 1e9))
    scaled = {name: value / duty for name, value in whole.counters.items() if duty >= MIN_DUTY}
    return KernelCounters(
        whole, runs, median(known), duty, own or scaled, external_gbps=external_gbps
    )
