"""Many dispatches in one submission, and many points in one request."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import pytest

from tests.faults.fake_gpu import DEVICE, FakeGpu, work
from tests.faults.tap import tap  # noqa: F401
from tests.probe_support import SHADER
from tests.runner_support.harness import VALIDATION, every_kind_of_object, talk
from tests.simulation.chips import PLAIN
from tests.simulation.gpu import run_aspects, simulated
from vkbench.aspects.registry import STANDARD
from vkbench.device.gpu import Gpu
from vkbench.device.shaders import load_shader
from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, Timing, expecting, in_parts
from vkbench.device.stopwatch import Stopwatch
from vkbench.device.submissions import submissions
from vkbench.kernels.spirv.codes import Decoration
from vkbench.kernels.spirv.module import Module
from vkbench.kernels.spirv.reflection import reflect
from vkbench.measure import lockstep
from vkbench.measure.bench import DeviceBench
from vkbench.measure.busy import busy_job
from vkbench.measure.rounds import Point, Schedule, run_rounds
from vkbench.measure.setups import SetupTimes
from vkbench.measure.verdict_slots import reading_proofs_together
from vkbench.model.table import SampleTable
from vkbench.model.target import Target
from vkbench.model.units import MIB
from vkbench.probe import Shader

# ruff: noqa: F811 - fixtures
SMALL, LARGE = Buffer("small", 64), Buffer("large", 64 * MIB)


def step(milliseconds, *buffers, read_only=()):
    dispatch = Dispatch(Kernel("work", read_only=read_only), 1, buffers or (SMALL,))
    return expecting(dispatch, milliseconds and milliseconds * 1e6)


def lengths(steps, engine="native", max_ms=200):
    return [len(each) for each in submissions(steps, engine, max_ms * 1e6)]


def test_a_submission_ends_before_the_watchdog_and_at_anything_of_unknown_length():
    assert lengths([step(10)] * 5) == [2, 2, 1]
    assert lengths([step(1)] * 5, max_ms=4) == [2, 2, 1]
    assert lengths([step(0.001)] * 100) == [64, 36]
    assert lengths([step(1), step(1), step(None), step(1), Fill(SMALL), step(1)]) == [2, 1, 1, 1, 1]


def test_kompute_joins_only_where_its_copy_makes_a_barrier():
    assert lengths([step(1, SMALL, LARGE)] * 3, "kompute") == [1, 1, 1]
    assert lengths([step(1, SMALL, LARGE, read_only=(1,))] * 3, "kompute") == [3]
    assert lengths([step(1, replace(LARGE, coherent=True))] * 3, "kompute") == [3]
    assert lengths([*in_parts([step(1, LARGE)] * 3), step(1, LARGE)], "kompute") == [3, 1]


def test_a_setup_is_taken_for_slow_until_one_of_its_whole_parts_was_timed():
    times, parts = SetupTimes(Stopwatch(DEVICE)), [step(None, LARGE)] * 16

    def ran(count):
        return [Timing(at * 100_000, at * 100_000 + 50_000, 10**6) for at in range(count)]

    times.learn(parts[:1], ran(1))  # a lone part may be far shorter than others
    assert not times.is_brief(parts)
    assert lengths(times.announced(parts)) == [3, 3, 3, 3, 3, 1]
    times.learn(parts, ran(17)[1:])
    assert times.is_brief(parts)
    assert lengths(times.announced(parts)) == [16]


@pytest.mark.parametrize("engine", ["native", "kompute"])
def test_joined_dispatches_see_each_other_and_are_timed_one_by_one(tap, monkeypatch, engine):
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
    job, verbs = busy_job(4, 1), Counter()
    adds = [replace(job.with_iterations(count), bindings=(SMALL,)) for count in (1, 20, 300, 20)]
    tap.on_step = lambda _, line: verbs.update(line.split(" ")[:1])
    with closing(Gpu(Target(device="llvmpipe", engine=engine))) as gpu:
        joined = [expecting(each, 1000) for each in adds]
        _, *timings, data = gpu.run([Fill(SMALL), *joined, Read(SMALL, 4)], engine)
    assert (verbs["enqueue"], verbs["dispatch"]) == (3, 1)
    assert int.from_bytes(data, "little") == 128 * 341
    ticks = [tick for each in timings for tick in (each.start_ticks, each.end_ticks)]
    assert ticks[0] > 0
    assert all(earlier <= later for earlier, later in pairwise(ticks))
    # Kompute's copies race for their staging buffer, which is fetched anew before it is read.
    hazards = [line for line in tap.printed(engine) if "SYNC-HAZARD" in line]
    assert all("WRITE-AFTER-WRITE" in it and "vkCmdDispatch" not in it for it in hazards)
    assert engine == "kompute" or tap.printed(engine) == []


def test_only_a_dispatch_may_follow_an_enqueue():
    objects = every_kind_of_object()
    dispatch = next(line for line in objects if line.startswith("dispatch "))
    enqueue = dispatch.replace("dispatch", "enqueue")
    replies = talk(["open 0", *objects, enqueue, "free 1", "end", dispatch]).replies
    assert replies[-3].startswith("error usage")
    assert replies[-1].count(",") == 2  # nothing was left over for it


def test_more_points_take_no_more_requests(monkeypatch):
    def requests(count):
        gpu, asked = FakeGpu(monkeypatch), []
        bench, table = DeviceBench(gpu), SampleTable()
        bench.busy_threads()
        gpu.run = lambda steps, engine, run=gpu.run: asked.append(steps) or run(steps, engine)
        points = [Point(work(1000 + x), "line", x=x) for x in range(count)]
        run_rounds(bench, points, table, Schedule(2))
        for x, point in enumerate(points):
            assert table.rounds(point.label)[1].ns_per_iteration == pytest.approx(1000 + x, abs=3)
        return len(asked)

    assert requests(30) == requests(1)


@pytest.fixture(scope="module")
def whole_chip():
    """The steps of each request."""
    with simulated(PLAIN) as bench:
        asked, run = [], bench.gpu.run
        bench.gpu.run = lambda steps, engine: asked.append(steps) or run(steps, engine)
        results = run_aspects(bench, STANDARD)
    assert results["CoreCount"].findings["cores"].value == PLAIN.cores
    return asked


def test_the_whole_chip_takes_few_requests(whole_chip):
    assert len(whole_chip) < 900


def test_shaders_keep_the_promises_that_spare_kompute_a_barrier(whole_chip):
    dispatches = [each for steps in whole_chip for each in steps if isinstance(each, Dispatch)]
    read_only = {(each.kernel.shader, at) for each in dispatches for at in each.kernel.read_only}
    coherent = {
        (each.kernel.shader, at)
        for each in dispatches
        for at, bound in enumerate(each.bindings)
        if isinstance(bound, Buffer) and bound.coherent
    }
    assert {("in_flight", 1), ("intensity", 1)} <= read_only
    for shader, at in read_only:
        writes = reflect(Module(load_shader(shader)), {}).slots[at].writes
        assert writes == (shader == "chase.buffer"), shader  # its store never runs
    only_by_atomics = {shader.split(".")[0] for shader, at in coherent - declared(coherent)}
    assert only_by_atomics == {"atomic", "link"}


def test_a_users_shader_is_not_taken_to_declare_its_proof_coherent(tmp_path):
    own = "layout(binding = 0) buffer P { uint p[]; };\n#define prove(it) p[0] += it"
    (tmp_path / "own.comp").write_text(SHADER.replace('#include "proof.glsl"', own))
    given = {"push": [16], "constants": {0: 32}, "buffers": [SMALL]}
    job = Shader(tmp_path / "own.comp").job(DEVICE, 1, proves=lambda count: count, **given)
    assert not job.step.bindings[0].coherent
    assert job.check.after()[0].bindings[0] == job.step.bindings[0]


def declared(bindings):
    """Those of these pairs of a shader and a binding that it declares `coherent`."""
    found = set()
    for shader in {shader for shader, _ in bindings}:
        module = Module(load_shader(shader))
        for variable, (block, *_) in module.variables.items():
            if Decoration.COHERENT in module.decorations.get((block, 0), ()):
                found.add((shader, module.decoration(variable, Decoration.BINDING)))
    return found


@pytest.mark.parametrize("most_steps", [7, 11])
def test_a_request_that_is_cut_keeps_each_proof_its_own(monkeypatch, most_steps):
    monkeypatch.setattr(lockstep, "MAX_REQUEST_STEPS", most_steps)
    job = busy_job(4, 1)

    def proving(count):
        steps = [*job.check.before(), job.with_iterations(count), *job.check.after()]
        answer = yield lockstep.Turn((), steps)
        return job.check.judge([count], answer.results[-1:]).errors

    with closing(Gpu(Target(device="llvmpipe", engine="native"))) as gpu:
        turns = lockstep.Lockstep(gpu, "native", Mock())
        errors = turns.run({count: proving(count) for count in range(1, 9)})
    assert errors == dict.fromkeys(range(1, 9), 0)


def test_proofs_that_are_read_together_stay_each_its_own():
    jobs = [busy_job(4 + index % 3, 1) for index in range(70)]
    steps = [
        each
        for index, job in enumerate(jobs)
        for each in (*job.check.before(), job.with_iterations(1 + index), *job.check.after())
    ]
    with closing(Gpu(Target(device="llvmpipe", engine="native"))) as gpu:
        sent = []
        results = reading_proofs_together(
            lambda it: sent.extend(it) or gpu.run(it, "native"), steps
        )
    assert sum(isinstance(each, Read) for each in sent) == 2
    for index, (job, read) in enumerate(zip(jobs, results[3::4], strict=True)):
        assert not job.check.judge([1 + index], [read]).errors
        assert job.check.judge([2 + index], [read]).errors
