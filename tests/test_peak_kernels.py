"""On lavapipe: each kernel's proof holds, and fails when the kernel skips work."""

from dataclasses import replace

import pytest

from tests.peak_support import run_aspect
from vkbench.aspects.dispatch_latency import empty_job
from vkbench.aspects.instructions import instructions
from vkbench.aspects.registry import ASPECTS
from vkbench.aspects.roofline import intensity_job
from vkbench.aspects.texture_rate import SHAPES, texture_job
from vkbench.aspects.transfer import copy_job
from vkbench.device.steps import Buffer
from vkbench.kernels import chains
from vkbench.kernels.chains import TYPES, ChainShape
from vkbench.measure.job import Job
from vkbench.model.errors import ProofError
from vkbench.model.units import KIB

SHAPE = ChainShape(chains=2, steps=8)
CHAINS, STEPS, LAP_STEPS = 1, 2, 4  # constant ids


def number(name, operation, shape=SHAPE):
    return chains.number_job(TYPES[name], operation, shape, 2)


def intensity():
    return intensity_job(Buffer("test", 64 * KIB), 64 * KIB, 2, 2, one_pass=False)[0]


def run(bench, job, iterations=5):
    fixed = {"iterations": iterations, "known_ns_per_iteration": 1.0} if job.looped else {}
    return bench.measure(replace(job, min_samples=1, max_seconds=0, **fixed))


def one_less(job, constant_id):
    constants = list(job.step.kernel.constants)
    constants[constant_id] -= 1
    kernel = replace(job.step.kernel, constants=tuple(constants))
    return replace(job, step=replace(job.step, kernel=kernel))


class StopsEarly(Job):
    def with_iterations(self, iterations, done=0):
        return super().with_iterations(iterations - 1, done)


# Each job, and the constant that sets how much it does in an iteration.
KERNELS = {
    **{
        f"{name} {operation}": (number(name, operation), STEPS)
        for name in ("fp16", "fp32", "int16", "int64")
        for operation in chains.ARITHMETIC
    },
    **{f"fp32 {each}": (number("fp32", each), LAP_STEPS) for each in chains.FUNCTIONS},
    "fp16 pairs": (number("fp16", "fma", replace(SHAPE, width=2)), STEPS),
    "int32 div": (number("int32", "div"), LAP_STEPS),
    "dead chain": (number("fp64", "fma"), CHAINS),
    "dead chain of sines": (number("fp32", "sin"), CHAINS),
    "dot": (chains.dot_job(SHAPE, 2), STEPS),
    "shuffle": (chains.subgroup_job("shuffle", ChainShape(2, 9), 2), STEPS),
    "reduce": (chains.subgroup_job("reduce", ChainShape(2, 3), 2), STEPS),
    "barrier": (chains.barrier_job(ChainShape(1, 4), 2), 1),
    "nearest": (texture_job("nearest", SHAPES[0], 2), 1),
    "bilinear": (texture_job("bilinear", SHAPES[0], 2), 1),
    "intensity loads": (intensity(), 1),
    "intensity FMAs": (intensity(), 2),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_that_skips_work_is_caught(bench, name):
    job, constant_id = KERNELS[name]
    assert run(bench, job).samples
    fewer_groups = replace(job, step=replace(job.step, groups=1))
    for cheat in (one_less(job, constant_id), StopsEarly(**vars(job)), fewer_groups):
        with pytest.raises(ProofError):
            run(bench, cheat)


@pytest.mark.parametrize("operation", chains.ARITHMETIC)
def test_fp16_counts_exactly_up_to_the_longest_dispatch(bench, operation):
    job = number("fp16", operation)
    assert run(bench, job, job.max_iterations).samples[0].iterations == job.max_iterations
    beyond = job.max_iterations + 2 * SHAPE.steps
    with pytest.raises(ProofError):
        run(bench, replace(job, max_iterations=beyond), beyond)


def test_a_sampler_that_does_not_filter_is_caught(bench):
    job = texture_job("bilinear", SHAPES[0], 2)
    plain = texture_job("nearest", SHAPES[0], 2)
    cheat = replace(job, step=replace(job.step, bindings=plain.step.bindings), setup=plain.setup)
    with pytest.raises(ProofError):
        run(bench, cheat)


@pytest.mark.parametrize("direction", ["host_to_device", "device_to_host"])
def test_a_copy_that_stops_short_is_caught(bench, direction):
    job = copy_job(direction, 32 * KIB)
    assert run(bench, job).samples
    with pytest.raises(ProofError):
        run(bench, replace(job, step=replace(job.step, size_bytes=32 * KIB - 4)))


def test_an_empty_dispatch_must_still_run_every_workgroup(bench):
    job = empty_job(16)
    assert run(bench, job).samples
    with pytest.raises(ProofError):
        run(bench, replace(job, step=replace(job.step, groups=15)))


def test_every_instruction_proves_its_work_alone_and_in_parallel(bench):
    for each in instructions(ASPECTS["Instructions"].context(bench.device, {})):
        steps = 8 + each.serial.steps % 2
        assert run(bench, each.job(replace(each.parallel, steps=steps), 2)).samples, each.name
        if each.name.endswith(("fma", "div", "dot", "shuffle", "reduce", "barrier")):
            assert run(bench, each.job(replace(each.serial, steps=steps), None)).samples, each.name


@pytest.mark.parametrize(
    ("aspect", "names"),
    [
        ("Gflops", {"fp32_gflops", "fp16_gflops"}),
        ("TextureRate", {"nearest_gtexels", "bilinear_gtexels"}),
        ("Transfer", {"host_to_device_gbps", "device_to_host_gbps"}),
        ("DispatchLatency", {"dispatch_gpu_us", "dispatch_round_trip_us"}),
        ("Roofline", {"near_kernel_gbps", "last_kernel_gflops"}),
    ],
)
def test_the_aspect_measures(bench, aspect, names):
    result = run_aspect(aspect, bench)
    assert result.status == "measured", result.reason
    for finding in (result.findings[name] for name in names):
        ends = [end for end in (finding.low, finding.value, finding.high) if end is not None]
        assert ends == sorted(ends)
        assert ends[0] > 0
        assert len(ends) == (2 if finding.basis == "bound" else 3)  # load on the host gives bounds
        assert finding.plot in {plot.name for plot in result.plots}


def test_fp32_goes_through_kompute(bench):
    assert run(bench, number("fp32", "fma")).engine == "kompute"
    assert run(bench, number("fp16", "fma")).engine == "native"
