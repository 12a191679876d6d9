"""Profiles on lavapipe: outputs, sweeps, files and failures. Nothing here judges a time."""

import json
import os
import signal
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import vkbench
from tests.profile_support import EXAMPLES, glsl
from tests.test_profile_verdict import REPORT
from vkbench.api import profile as api
from vkbench.cli.profile_view import describe
from vkbench.device import session
from vkbench.measure.bench import open_bench
from vkbench.profiling import execution, trials

LAVAPIPE = vkbench.Target(device="llvmpipe", engine="native", max_dispatch_ms=5000)
SAXPY = EXAMPLES / "saxpy.comp"

QUICK = {"ceilings": False, "count": False}


def floats(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


@pytest.fixture(scope="module")
def native():
    with open_bench(LAVAPIPE, quick=True) as bench:
        yield bench


@pytest.fixture
def profile(native, monkeypatch):
    """`vkbench.profile`, on one device that stays open and warm."""
    monkeypatch.setattr(api, "open_bench", lambda _target: nullcontext(native))
    monkeypatch.setattr(trials, "ROUNDS", 2)
    native.notices.clear()
    return lambda shader, **given: vkbench.profile(shader, **{**QUICK, **given})


def kinds(result):
    return {notice.kind for notice in result.warnings}


@pytest.mark.parametrize("engine", ["native", "kompute"])
def test_saxpy_in_place_gives_the_output_of_one_dispatch(engine):
    if engine == "kompute":
        pytest.importorskip("kp")
    x, y = floats(1000), floats(10, 100)
    target = replace(LAVAPIPE, engine=engine)
    result = vkbench.profile(
        SAXPY, threads=1000, buffers=[x, y], push=2, ceilings=False, target=target
    )
    assert list(result.outputs) == [1]
    np.testing.assert_allclose(result.outputs[1], 2 * x.reshape(10, 100) + y, rtol=1e-6)
    assert np.array_equal(y, floats(10, 100))
    assert (result.engine, result.workgroups) == (engine, (4, 1, 1))
    assert result.time_ns.low <= result.time_ns.value <= result.time_ns.high
    assert {"counters", "compiler statistics", "temperature_c"} <= set(result.unavailable)


def test_fma_loop(profile):
    start, push = floats(256), {"turns": 2, "factor": 0.99, "term": 0.5}
    result = profile(EXAMPLES / "fma_loop.comp", workgroups=2, buffers=[start, 1024], push=push)
    chains = (start[:, None] + np.arange(8)) * 0.99**32 + 0.5 * (1 - 0.99**32) / 0.01
    np.testing.assert_allclose(result.outputs[1], chains.sum(axis=1), rtol=1e-5)


def test_underfilled(profile):
    table = floats(50, 100)
    result = profile(EXAMPLES / "underfilled.comp", workgroups=2, buffers=[table, 400])
    np.testing.assert_allclose(result.outputs[1], table.sum(axis=0), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "given"),
    [("naive", {"threads": (64, 64)}), ("tiled", {"workgroups": 3, "spec": {"BLOCK": [1, 2]}})],
)
def test_matrix_multiplies(profile, name, given):
    a, b = floats(2, 64, 64)
    buffers = [a, b, np.zeros_like(a)]
    result = profile(EXAMPLES / f"matmul_{name}.comp", buffers=buffers, push=64, **given)
    np.testing.assert_allclose(result.outputs[2], a @ b, rtol=1e-5)
    assert not {"sweep-outputs-differ", "sweep-work-differs"} & kinds(result)


def test_every_timed_dispatch_finds_the_given_inputs(profile, native, tmp_path, monkeypatch):
    # Binding 1 is never reset, since the shader only writes it: it keeps the last dispatch's view.
    body = """layout(binding = 0) buffer Q { uint next; };
    layout(binding = 1) buffer S { uint seen; };
    void main() { seen = atomicAdd(next, 1u); }"""
    seen, measure = [], native.measure

    def watched(job):
        measurement = measure(job)
        if job.name != "profile_empty":
            seen.extend(native.gpu.run([execution.Read(job.step.bindings[1], 4)], "native"))
        return measurement

    monkeypatch.setattr(native, "measure", watched)
    profile(glsl(tmp_path, body), workgroups=1, buffers=[np.array([7], np.uint32), "4:zeros"])
    assert seen == [(7).to_bytes(4, "little")] * 2


def test_random_data_suits_each_type_and_bindings_may_have_gaps(profile, tmp_path):
    body = """#extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(binding = 1) buffer A { float a[]; }; layout(binding = 3) buffer B { double b[]; };
    layout(binding = 4) buffer C { float16_t c[]; }; layout(binding = 5) buffer D { uint d[]; };
    layout(binding = 6) uniform U { float u; }; layout(binding = 9) buffer O { float o; };
    void main() { o = a[d[0]] + float(b[1]) + float(c[2]) + u; }"""
    result = profile(
        glsl(tmp_path, body), workgroups=1, buffers=[*["16KiB"] * 4, 4, 4], outputs=True
    )
    a, b, c, d, u = result.random_inputs.values()
    assert [each.dtype for each in (a, b, c, d)] == ["float32", "float64", "float16", "uint32"]
    for values in (a, b, c, 2 * d / len(d) - 1):
        assert -1 <= values.min() < -0.9 and 0.9 < values.max() < 1
        assert abs(values.mean(dtype=float)) < 0.1 and len(np.unique(values)) > 1500
    assert result.outputs[9][0] == pytest.approx(a[d[0]] + b[1] + c[2] + u[0], abs=1e-5)


def test_a_sweep_leaves_out_values_that_do_less_or_do_not_fit(profile, tmp_path):
    given = {"buffers": ["4KiB", "4KiB"], "push": 2, "spec": {"local_size_x": [32, 64, 4096]}}
    result = profile(SAXPY, workgroups=16, out=tmp_path, **given)
    half, whole, huge = result.sweep.points
    assert (result.sweep.best, result.spec, whole.excluded) == (64, {"local_size_x": 64}, None)
    assert "changes 512 words" in half.excluded
    assert "maxComputeWorkGroupInvocations" in huge.excluded and huge.time_ns is None
    assert "sweep-work-differs" in kinds(result)
    assert any("local_size_x=64" in line and "best" in line for line in describe(result))
    assert (tmp_path / "profile_sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_shader_that_writes_nothing_is_pointed_out(profile, tmp_path):
    assert "no-output" in kinds(profile(glsl(tmp_path, "void main() {}"), workgroups=1))


def test_the_roofline_is_drawn_against_a_saved_run(profile, native, tmp_path):
    (tmp_path / "profile_sweep.png").write_text("from an earlier profile")
    given = {"workgroups": 4, "buffers": ["4KiB"] * 2, "push": 2, "flops": 2048, "bytes": 12288}
    result = profile(SAXPY, arch=replace(REPORT, device=native.device), out=tmp_path, **given)
    place = result.roofline
    assert place.gbps == pytest.approx(12288 / result.time_ns.value)
    assert (place.memory_level, place.compute_roof_gflops) == ("level 1", 10_000)
    assert "few-workgroups" in kinds(result)
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "profile.html",
        "profile.json",
        "profile_roofline.png",
    ]
    with pytest.raises(vkbench.UsageError, match="is of made up"):
        profile(SAXPY, arch=REPORT, **given)


def test_the_ceilings_are_measured_where_no_run_is_given(profile):
    given = {"workgroups": 4, "buffers": ["4KiB"] * 2, "push": 2, "flops": 2048}
    place = profile(SAXPY, ceilings=True, **given).roofline
    assert place.source == "measured now"
    assert place.gflops > 0 and place.gbps is None


def test_limits_are_named_before_anything_runs(profile, native, monkeypatch):
    monkeypatch.setattr(native.gpu, "run", None)
    with pytest.raises(vkbench.UnsupportedError, match="maxStorageBufferRange"):
        profile(SAXPY, workgroups=1, buffers=["3GiB", 4], push=1)
    with pytest.raises(vkbench.UnsupportedError, match="maxComputeWorkGroupCount"):
        profile(SAXPY, workgroups=(1, 1, 10**6), buffers=[4, 4], push=1)


@pytest.mark.parametrize(("fate", "words"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_a_crash_or_hang_is_blamed_on_the_shader(monkeypatch, tmp_path, fate, words):
    run_once = execution.run_once

    def doomed(bench, *rest):
        bench.gpu.run([], "native")  # opens the device
        if fate == signal.SIGSTOP:
            monkeypatch.setattr(session, "COMPILE_SECONDS", 0.2)
        os.kill(bench.gpu._workers["native"].pid, fate)
        return run_once(bench, *rest)

    monkeypatch.setattr(execution, "run_once", doomed)
    target = replace(LAVAPIPE, max_dispatch_ms=1, trace=tmp_path / "trace.json")
    with pytest.raises(
        vkbench.MeasurementError, match=f"saxpy.comp hung or crashed.*{words}"
    ) as end:
        vkbench.profile(SAXPY, workgroups=1, buffers=[4, 4], push=1, target=target)
    assert end.value.exit_code == 1
    assert "stopped: saxpy.comp hung or crashed" in (tmp_path / "trace.json").read_text()


def test_the_command_saves_outputs_and_a_trace(run_cli, tmp_path):
    np.save(tmp_path / "y.npy", floats(512))
    arguments = "-w 2 --buffers 2KiB,y.npy --push alpha=-3 --no-ceilings --save-outputs -d llvmpipe"
    done = run_cli(
        "profile", SAXPY, *arguments.split(), "--json", "--trace", "t.json", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert json.loads(done.stdout) == json.loads((folder / "profile.json").read_text())
    expected = -3 * np.load(folder / "input_0.npy") + floats(512)
    np.testing.assert_allclose(np.load(folder / "output_1.npy"), expected, atol=1e-6)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    names = {event["name"] for event in events}
    assert {"compile saxpy.comp", "upload binding 1 (y), as given", "saxpy.comp"} <= names


def test_the_command_names_a_mismatch_and_leaves_nothing(run_cli, tmp_path):
    done = run_cli("profile", SAXPY, "-w", 1, "--buffers", "1KiB", "--push", 1, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("takes 2: binding 0 (x), binding 1 (y)\n")
    assert not list(tmp_path.glob("runs/*"))
