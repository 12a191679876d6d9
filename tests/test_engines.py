"""The two engines on lavapipe: the same outputs, and what the validation layer says of each."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import vkbench
from tests.faults.phone import PIXEL_4
from tests.faults.tap import SHADERS, tap  # noqa: F401
from tests.runner_support.harness import VALIDATION
from tests.simulation.gpu import SimulatedBench, SimulatedGpu
from tests.test_atomic_kernel import EVERY, LAUNCH, RAGGED
from vkbench.aspects.registry import ASPECTS, STANDARD
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, beyond_kompute, resources
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.kernels.pattern import PatternArrived, fill_pattern
from vkbench.measure.bench import open_bench
from vkbench.measure.busy import busy_job
from vkbench.model.units import KIB, MIB
from vkbench.probe.running import read_aspect, sweep_aspect
from vkbench.profiling.limits.atomics import ROWS, Form, replay_job

# ruff: noqa: F811 - fixtures
# Shaders that need an optional feature, an image or a uniform buffer.
NATIVE_ONLY = re.compile(
    r"(fp|int)(16|64)|int8|matrix|shader_clock|texture|image|constant|f32-|u64|acq-rel|link"
)
SHARED = sorted(path.stem for path in SHADERS.iterdir() if not NATIVE_ONLY.search(path.stem))
ITERATIONS = 3


def steps_of(job):
    return [*job.setup, *job.check.before(), job.with_iterations(ITERATIONS), *job.check.after()]


def jobs_of_every_aspect():
    """As the real sweeps make them, for a chip with little memory."""
    jobs, results = [], {}

    class Recorder(SimulatedBench):
        def measure(self, job):
            jobs.append(job)
            return super().measure(job)

    with pytest.MonkeyPatch.context() as monkeypatch:
        phone = SimulatedGpu(monkeypatch, PIXEL_4)
        phone.info = replace(phone.info, max_storage_bytes=2 * MIB, subgroup_size=8)
        bench = Recorder(phone)
        bench.effort = 0.3
        for aspect in map(ASPECTS.get, STANDARD):
            context = aspect.context(phone.info, results)
            table = sweep_aspect(aspect, bench, context)
            results[aspect.name] = read_aspect(aspect, table, context)
    return jobs


def readable(step):
    def plain(each):
        return replace(each, memory="device") if isinstance(each, Buffer) else each

    if isinstance(step, Dispatch):
        return replace(step, bindings=tuple(map(plain, step.bindings)))
    return replace(step, buffer=plain(step.buffer)) if hasattr(step, "buffer") else step


@pytest.fixture(scope="module")
def programs():
    """For each shader, real steps that end with its dispatch."""
    cases = [Case(variant, LAUNCH, RAGGED) for variant in EVERY]
    atomics = [
        atomic_job(case, allocation(case.variant, case.buffer_bytes, 0), PIXEL_4.info)
        for case in cases
    ]
    words, tally = Buffer("words", 4 * KIB), Buffer("tally", 8)
    other = Buffer("other words", 4 * KIB)
    arrived = PatternArrived(words)
    candidates = [
        [*arrived.before(), *fill_pattern(words, words.size_bytes), *arrived.after()],
        *map(steps_of, jobs_of_every_aspect() + atomics),
        steps_of(busy_job(8, 2, chains=16)),
        [
            random := Dispatch(
                Kernel("profile_buffer"), 2, (words, tally, tally), (1024, 2, 1, 0, 1)
            )
        ],
        [
            random,
            Dispatch(Kernel("profile_compare"), 2, (words, other, tally), (1024, 32, 8, 0, 0)),
        ],
        steps_of(
            replay_job(np.arange(ROWS * 8).reshape(ROWS, 8) % 99, "buffer", Form(True, False), 256)[
                0
            ]
        ),
        [Dispatch(Kernel("profile_empty", (4, 2, 1)), (3, 2, 1), (tally,))],
    ]
    found = {}
    for candidate in candidates:
        steps = [step for step in map(readable, candidate) if not beyond_kompute([step])]
        for end, step in enumerate(steps, 1):
            if isinstance(step, Dispatch):
                found.setdefault(step.kernel.shader, steps[:end])
    return found


@pytest.fixture(scope="module")
def gpu():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LP_NUM_THREADS", "1")  # so that racing workgroups race alike
        with closing(Gpu(vkbench.Target(device="llvmpipe", engine="kompute"))) as opened:
            yield opened


def test_every_shader_that_kompute_can_run_is_compared(programs):
    assert sorted(programs) == SHARED


@pytest.mark.parametrize("shader", SHARED)
def test_both_engines_leave_the_same_bytes(gpu, programs, shader):
    *earlier, last = steps = programs[shader]
    buffers = list(dict.fromkeys(each for step in steps for each in resources(step)))
    reads = [Read(buffer, buffer.size_bytes) for buffer in buffers]
    outputs = {}
    for engine in ("native", "kompute"):
        # Not 0, so that a shader which only clears shows too.
        before = gpu.run([*(Fill(each, 1) for each in buffers), *earlier, *reads], engine)
        outputs[engine] = gpu.run([last, *reads], engine)[1:]
        assert outputs[engine] != before[-len(reads) :]
        for index in last.kernel.read_only:  # Kompute puts no barrier on these
            at = buffers.index(last.bindings[index])
            assert outputs[engine][at] == before[-len(reads) :][at]
    assert [name for name, a, b in zip(buffers, *outputs.values(), strict=True) if a != b] == []


def validate(monkeypatch, engine, names):
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
    target = vkbench.Target(device="llvmpipe", engine=engine)
    with open_bench(target) as bench:
        bench.effort = 0.1
        for aspect in map(ASPECTS.get, names):
            small = {"min_bytes": 8 * KIB, "max_bytes": 16 * KIB}
            table = sweep_aspect(aspect, bench, aspect.context(bench.device, {}, small))
            assert not {"failed", "unsupported"} & set(table["series"]), table["note"].dropna()
            assert set(table["engine"].dropna()) == {engine}
    for memory in ("device", "shared"):
        assert vkbench.atomic(memory=memory, target=target).errors == 0


def test_the_validation_layer_is_silent_on_the_native_engine(tap, monkeypatch):
    paths = ("ImageBandwidth", "ConstMemBandwidth", "LocalMemBandwidth", "BufferBandwidth")
    validate(
        monkeypatch, "native", (*paths, "ImageCacheHierarchyPChase", "TextureRate", "Transfer")
    )
    assert tap.printed("native") == []


def test_it_is_silent_on_typed_memory_and_storage_images_too(tap, monkeypatch):
    validate(monkeypatch, "native", ("MemoryTypes", "AccessPatterns"))
    assert tap.printed("native") == []


def test_the_validation_layer_finds_only_komputes_unreset_queries(tap, monkeypatch):
    validate(monkeypatch, "kompute", ("WarpSizeMethodA", "LocalMemBandwidth", "BufferBandwidth"))
    printed = "\n".join(tap.printed("kompute"))
    messages = set(re.findall(r"Validation [\w ]+: \[ (\S+) \]", printed))
    assert messages
    assert [name for name in messages if "QueryNotReset" not in name] == []
