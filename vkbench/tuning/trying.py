"""Takes candidates from parameters to trials: compile in parallel, check, time; and the finals."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from vkbench.analysis.estimator import estimate
from vkbench.device.steps import Statistics
from vkbench.measure.bench import DeviceBench, tidy_statistics
from vkbench.measure.job import Job
from vkbench.measure.rounds import ONCE, Fault, Point, Schedule, run_rounds
from vkbench.model.compiled import Compiled
from vkbench.model.errors import (
    MeasurementError,
    ProofError,
    UnsupportedError,
    UsageError,
    WorkerError,
)
from vkbench.model.json_values import json_params
from vkbench.model.samples import Measurement
from vkbench.model.table import SampleTable
from vkbench.profiling.case import Case
from vkbench.profiling.execution import timing_job
from vkbench.profiling.plan import Plan, Shaders, plan_case
from vkbench.profiling.workspace import Workspace
from vkbench.tuning.judging import Judge, NoReferenceError
from vkbench.tuning.result import Status, Trial
from vkbench.tuning.space import Params

CONTENDER = 1.25  # times the best so far; such a one gets a second round
HOPELESS = 4.0  # a first run this many times the best earns one sample, and others a few
FEW_SAMPLES = 3
FINAL_ROUNDS, MOST_FINAL_ROUNDS = 5, 15
FINAL_HALF_WIDTH = 0.005


@dataclass(eq=False)
class Candidate:
    params: Params
    case: Case | None = None
    workspace: Workspace | None = None
    statistics: dict[str, float] | None = None  # None until its pipelines are compiled
    rounds: list[Measurement] = field(default_factory=list)
    error: Exception | None = None
    seconds: float = 0.0

    @property
    def plan(self) -> Plan:
        assert self.workspace
        return self.workspace.plan

    def trial(self, *, finalist: bool = False) -> Trial:
        params, seconds = json_params(self.params), round(self.seconds, 4)
        if self.error:
            return Trial(params, _status(self.error), reason=str(self.error), seconds=seconds)
        flagged, time_ns = all(each.flagged for each in self.rounds), estimate(self.rounds)
        return Trial(params, "ok", time_ns, None, finalist, flagged, seconds, self.statistics or {})


def _status(error: Exception) -> Status:
    if isinstance(error, WorkerError):
        return "crashed"
    return "wrong" if isinstance(error, ProofError) else "refused"


class Trier:
    def __init__(
        self, bench: DeviceBench, shaders: Shaders, flush_bytes: int, timeout: float | None
    ) -> None:
        self._bench, self._shaders, self._flush_bytes = bench, shaders, flush_bytes
        self._judge = Judge(bench, timeout)
        self._needs_recovery = False
        self.best_ns = math.inf
        self.compile_seconds = self.run_seconds = 0.0
        self._flushes_seconds: list[float] = []

    @property
    def sample_seconds(self) -> float:
        """What a sample of the best candidate costs, with emptying the caches before it."""
        return self.best_ns / 1e9 + min(self._flushes_seconds, default=0.0)

    def plan(self, candidates: Sequence[Candidate]) -> None:
        """Compiles their GLSL, and refuses those that pass a limit of the device."""
        due = [each for each in candidates if each.case and not each.workspace and not each.error]
        launches = [launch for each in due if each.case for launch in each.case.launches]
        requests = {request for launch in launches if (request := self._shaders.request(launch))}
        with self._compiling(due), ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self._shaders.prepare, requests))
        for each in due:
            with self._blaming(each):
                assert each.case
                workspace = Workspace(plan_case(each.case, self._shaders), 0, self._flush_bytes)
                each.workspace = workspace.admitted(self._bench.gpu)

    def take_reference(self, default: Candidate) -> None:
        if default.workspace and not default.plan.expectations:
            with self._blaming(default):
                self._compile([default])
                self._judge.take_reference(default.workspace)
        if default.error or not default.case:
            self._judge.forget_reference(str(default.error or "case() returns None for them"))

    def screen(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """Each as soon as it is judged. Only a contender is timed with care."""
        self.plan(candidates)
        for each in self._compiled(candidates):
            if each.workspace and not each.error:
                with self._blaming(each):
                    self._screen(each)
            yield each

    def _screen(self, each: Candidate) -> None:
        assert each.workspace
        first_ns, job = self._judge.check(each.workspace), timing_job(each.workspace)
        self.run_seconds += first_ns / 1e9
        if first_ns < self._bench.max_dispatch_ms * 1e6:  # else the core looks, and may refuse it
            job = replace(job, known_ns_per_iteration=first_ns)
        is_hopeless = first_ns > HOPELESS * self.best_ns and not self._bench.device.is_software
        brief = replace(job, min_samples=1 if is_hopeless else FEW_SAMPLES, max_seconds=0)
        for _ in range(2):
            began = time.monotonic()
            run_rounds(self._bench, [point := Point(brief)], table := SampleTable(), ONCE)
            (taken,) = table.rounds(point.label)
            each.rounds.append(taken)
            self.run_seconds += (timed := sum(sample.time_ns for sample in taken.samples) / 1e9)
            if self._flush_bytes:
                untimed = time.monotonic() - began - timed
                self._flushes_seconds.append(untimed / len(taken.samples))
            if taken.ns_per_iteration > CONTENDER * taken.slowdown * self.best_ns:
                break
            brief = replace(job, max_seconds=0)
        self.best_ns = min(self.best_ns, estimate(each.rounds).value)

    def finals(
        self,
        finalists: Sequence[Candidate],
        spare_seconds: float,
        announce: Callable[[int, float], None],
    ) -> None:
        """New rounds, shuffled together: among many candidates the fastest was also the luckiest.
        Outputs are checked again before and after, which gives a race two more chances to show."""

        def job(workspace: Workspace, number: int) -> Job:
            return timing_job(replace(workspace, round=number))

        def exclude(point: Point, fault: Fault) -> bool:
            with self._blaming(points[point]):
                raise fault
            self._recover()
            return False

        self.plan(finalists)
        self._check_all(finalists)
        points = {
            Point(partial(job, each.workspace), number=at): each
            for at, each in enumerate(finalists)
            if each.workspace and not each.error
        }
        schedule = Schedule(FINAL_ROUNDS, MOST_FINAL_ROUNDS, FINAL_HALF_WIDTH, spare_seconds)
        table = SampleTable()
        run_rounds(self._bench, list(points), table, schedule, recover=exclude, announce=announce)
        for point, each in points.items():
            each.rounds = table.rounds(point.label)
        self._check_all(finalists)

    def _check_all(self, candidates: Sequence[Candidate]) -> None:
        for each in self._compiled(candidates):
            if each.workspace and not each.error:
                with self._blaming(each):
                    self._judge.check(each.workspace)

    def _compiled(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """Each once its pipelines are made. If making them together fails, each is made alone."""
        together = True
        for at, each in enumerate(candidates):
            if self._recover():  # the pipelines went with the worker
                for later in candidates[at:]:
                    later.statistics = None
            if together:
                try:
                    self._compile(candidates[at:])
                except (MeasurementError, UnsupportedError) as error:
                    together, self._needs_recovery = False, isinstance(error, WorkerError)
                    self._recover()
            with self._blaming(each):
                self._compile([each])
            yield each

    def _compile(self, candidates: Sequence[Candidate]) -> None:
        due = [it for it in candidates if it.workspace and not it.error and it.statistics is None]
        if not due or self._bench.gpu.target.engine == "kompute":
            return
        parts = [(it, part) for it in due if it.workspace for part in it.workspace.sequence().parts]
        with self._compiling(due):
            asked = [Statistics(replace(part, then=())) for _, part in parts]
            answers = self._bench.gpu.run(asked, "native")
        for (each, _), listed in zip(parts, answers, strict=True):
            found = Compiled.from_json(listed if isinstance(listed, list) else []).statistics
            each.statistics = tidy_statistics(found) if len(each.plan.launches) == 1 else {}

    def _recover(self) -> bool:
        if needed := self._needs_recovery:
            self._needs_recovery = False
            self._judge.recover()
        return needed

    @contextmanager
    def _compiling(self, candidates: Sequence[Candidate]) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.compile_seconds += (seconds := time.monotonic() - began)
            for each in candidates:
                each.seconds += seconds / len(candidates)

    @contextmanager
    def _blaming(self, candidate: Candidate) -> Iterator[None]:
        """What goes wrong in here is the candidate's fault, and the search goes on."""
        began, earlier = time.monotonic(), candidate.seconds
        try:
            yield
        except NoReferenceError:
            raise
        except (MeasurementError, UsageError) as error:
            candidate.error = error.with_traceback(None)
            self._needs_recovery |= isinstance(error, WorkerError)
        finally:
            candidate.seconds = earlier + time.monotonic() - began
