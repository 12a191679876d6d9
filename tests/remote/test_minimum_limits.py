"""Every aspect, `atomic` and `heatmap` on a phone that has only what Vulkan 1.1 guarantees."""

import base64
from contextlib import closing
from dataclasses import replace

import pytest

import vkbench
from tests.remote.minimum_device import DESCRIPTION, Audit
from tests.simulation.chips import random_chip
from tests.simulation.gpu import run_aspects, simulated
from vkbench.aspects.registry import STANDARD
from vkbench.device.gpu import Gpu
from vkbench.device.shaders import load_shader
from vkbench.device.steps import Timing
from vkbench.kernels.glsl import compile_glsl
from vkbench.measure.bench import DeviceBench
from vkbench.measure.sampler import QUICK_EFFORT
from vkbench.model.errors import UnsupportedError
from vkbench.model.samples import Measurement, Sample
from vkbench.model.target import Target

ANDROID = Target(android=True)
# The kernels whose times decide what a sweep asks for next.
STEERING = ("busy", "tickets", "registers", "vec_width", "chase", "shared_chase", "read", "write")


class OnceBench(DeviceBench):
    """Runs and verifies each distinct job once, but takes times from a simulated chip where it can.

    On lavapipe's own times many sweeps give up early, before they ask for their largest sizes.
    """

    def __init__(self, gpu, simulated_bench):
        super().__init__(gpu)
        self.effort, self.refused, self._taken = QUICK_EFFORT, set(), {}
        self._simulated, simulated_bench.effort = simulated_bench, QUICK_EFFORT

    def busy_threads(self):
        return self._simulated.busy_threads()

    def measure(self, job):
        steps = tuple(job.all_steps)
        if steps not in self._taken:
            self._taken[steps] = self._run_once(job)
        if job.name.partition(".")[0] in STEERING:
            return self._simulated.measure(job)
        return self._taken[steps]

    def _run_once(self, job):
        try:
            engine = self.gpu.engine_for(job.all_steps)
        except UnsupportedError as error:
            self.refused.add(str(error))
            raise
        results = self.gpu.run(job.all_steps, engine)
        *_, timing = results[: len(results) - len(job.check.after())]
        reads = [each for each in results[len(job.setup) :] if isinstance(each, bytes)]
        verdict = job.check.judge([1], reads)
        assert isinstance(timing, Timing)
        assert not verdict.errors, job.name
        samples = (Sample(1, timing.host_ns, host_ns=timing.host_ns),) * job.min_samples
        observed = (verdict.observed,) if verdict.observed else ()
        return Measurement(samples, engine, "host", observed=observed)


@pytest.fixture
def steps(phone):
    """All that the runner is asked, on the smallest phone."""
    lines = []
    phone.description, phone.on_step = DESCRIPTION, lines.append
    return lines


def test_every_aspect_keeps_within_the_limits(steps):
    with closing(Gpu(ANDROID)) as gpu:
        info = replace(gpu.info, kind="integrated", timestamp_bits=48, timestamp_period_ns=1)
        with simulated(replace(random_chip(1), info=info, warp=16, cores=2)) as simulated_bench:
            bench = OnceBench(gpu, simulated_bench)
            results = run_aspects(bench, STANDARD)
    ended_early = {
        name: (result.status, result.reason)
        for name, result in results.items()
        if result.status in ("failed", "unsupported")
    }
    assert ended_early.pop("Matrix")[0] == "unsupported"
    assert not ended_early
    assert not {reason for reason in bench.refused if "lacks" not in reason}
    audit = Audit(steps)
    assert not audit.excesses
    assert audit.pipelines > len(STANDARD)


def test_atomic_and_heatmap_keep_within_the_limits(steps, tmp_path):
    single = vkbench.atomic(workgroups=3, contention=8, padding=4, memory="shared", target=ANDROID)
    assert (single.errors, single.timer, single.launch.workgroup_size) == (0, "host", 128)
    corners = {"contention": (1, 128, 1024), "padding": (1, 1024)}
    drawn = vkbench.heatmap(**corners, quick=True, out=tmp_path / "out", target=ANDROID).to_json()
    cells = drawn["sweeps"][0]["cells"]
    assert all(cell["throughput"] for cell in cells if cell["contention"] <= 128)
    assert not any(cell["failed"] for cell in cells)
    assert not Audit(steps).excesses


def test_an_optional_feature_is_refused_by_name(steps):
    with pytest.raises(UnsupportedError, match="shaderBufferInt64Atomics"):
        vkbench.atomic(type="u64", target=ANDROID)
    assert not Audit(steps).excesses


@pytest.mark.parametrize(
    ("shader", "constants", "excess"),
    [
        ("busy", "0:256", "max_workgroup_invocations: 256 over 128"),
        ("arithmetic.fp64x1", "-", "capability 10"),
    ],
)
def test_the_audit_sees_an_excess_inside_a_shader(shader, constants, excess):
    assert excess in excesses_of(load_shader(shader), constants)


def test_the_audit_sees_too_much_shared_memory(tmp_path):
    source = tmp_path / "large.comp"
    source.write_text("#version 450\nshared uint words[8192];\nvoid main() { words[0] = 1u; }\n")
    assert "max_shared_bytes: 32768 over 16384" in excesses_of(compile_glsl(source), "-")


def excesses_of(spirv, constants):
    encoded = base64.b64encode(spirv).decode()
    return Audit([f"shader 1 {encoded}", f"pipeline 2 1 0:storage 2 {constants}"]).excesses
