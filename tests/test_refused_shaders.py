"""A shader that the driver's compiler refuses costs its own findings, and no more."""

import json

import pytest

from tests.faults.tap import command  # noqa: F401
from tests.runner_support.harness import every_kind_of_object, fake_loader, talk
from tests.simulation.chips import PLAIN
from tests.simulation.gpu import run_aspects, simulated
from vkbench.device.steps import Dispatch
from vkbench.model.errors import RefusedError

# ruff: noqa: F811 - fixtures


@pytest.mark.parametrize("compilers", [1, 4])
@pytest.mark.parametrize("mode", ["incomplete", "uncompiled"])
def test_the_runner_names_a_refusal_and_goes_on(mode, compilers):
    objects = every_kind_of_object()
    made = objects.index(next(line for line in objects if line.startswith("pipeline ")))
    refused = objects[made].replace("pipeline 6", "pipeline 9").replace("7:1000", "7:64")
    steps = [f"compilers {compilers}", "open 0", *objects[:made], refused, "statistics 9", "end"]
    result = talk([*steps, *objects[made:]], fake_loader(mode))
    (error,) = [each for each in result.replies if each.startswith("error")]
    assert error.startswith("error refused")
    assert (result.replies[-1][:4], result.status) == ('ok "', 0)


def test_a_run_with_a_refused_shader_ends_well_and_resumes(command, monkeypatch, tmp_path):
    for name, value in fake_loader("incomplete").items():
        monkeypatch.setenv(name, value)
    words = ("arch", "Occupancy", "DispatchLatency", "--engine", "native", "--out", tmp_path)
    for again in ((), ("--clear", "Occupancy")):
        code, _, errors = command(*words, "--quick", *again)
        assert code == 0, errors
        aspects = json.loads((tmp_path / "report.json").read_text())["aspects"]
        assert "compiler refused" in aspects["Occupancy"]["reason"]
        assert aspects["DispatchLatency"]["status"] == "measured"


@pytest.mark.parametrize(
    ("name", "is_refused", "lost"),
    [
        ("Gflops", lambda it: it.shader == "arithmetic.fp32x2", set()),
        ("AluCount", lambda it: it.shader == "shader_clock", {"shader_clock_mhz"}),
        (
            "Instructions",
            lambda it: it.shader == "barrier_chain",
            {"barrier_gops", "barrier_latency_ns"},
        ),
        ("Atomics", lambda it: "shared" in it.shader, {"shared_latency_ns"}),
        (
            "BufferBandwidth",
            lambda it: it.shader == "write" and it.constants[2],
            {"dram_copy_gbps"},
        ),
    ],
)
def test_the_rest_of_an_aspect_stands(name, is_refused, lost):
    def measured(refusing):
        with simulated(PLAIN) as bench:
            run = bench.gpu.run

            def refuse(steps, engine):
                if refusing and any(
                    isinstance(it, Dispatch) and is_refused(it.kernel) for it in steps
                ):
                    raise RefusedError("the driver's compiler refused the shader")
                return run(steps, engine)

            bench.gpu.run = refuse
            return run_aspects(bench, [name])[name]

    whole, rest = measured(False), measured(True)
    assert rest.status == "measured"
    assert set(whole.findings) - set(rest.findings) == lost
    assert name == "AluCount" or "refused" in " ".join([*rest.unknown.values(), *rest.notes])
