"""`vkbench atomic`: the lines that scripts read, its refusals, and what it does with errors."""

import json
import re
from dataclasses import replace

import pytest

import vkbench
from tests.atomic_support import MADE_UP_GPU, MadeUpBench, faulty_spirv
from vkbench.atomics.numbers import compact, decimal
from vkbench.cli.main import main
from vkbench.device import session
from vkbench.model.errors import AllocationError

LAVAPIPE = ("-d", "llvmpipe")


def test_the_first_four_lines_are_the_ones_scripts_read(run_cli):
    done = run_cli("atomic", "-w", 2, "-c", 7, "-p", 4, "--latency", *LAVAPIPE)
    assert done.returncode == 0, done.stderr
    device, throughput, time, errors, *rest = done.stdout.splitlines()
    assert re.fullmatch(r"Device: llvmpipe.* \[CPU\], workgroups \(1024, 1\) x 2", device)
    rate = re.fullmatch(r"Throughput: (\d+\.\d+) atomic operations per microsecond", throughput)
    time_us = re.fullmatch(r"Time: (\d+\.\d+) microseconds", time)
    assert float(rate[1]) * float(time_us[1]) == pytest.approx(2 * 1024 * 128, rel=0.01)
    assert errors == "Kernel errors: 0"
    assert not any(re.search("Device|Throughput|Time|errors", line) for line in rest)
    assert done.stdout.count("Latency in") + done.stderr.count("No latency is given") == 2


@pytest.mark.parametrize("engine", ["kompute", "native"])
def test_both_engines_verify_work_past_lavapipes_loop_limit(run_cli, engine):
    flags = ("--workgroup-size", 8, "-c", 3, "-i", 70_000, "--engine", engine, "--json")
    found = json.loads(run_cli("atomic", *flags, *LAVAPIPE).stdout)
    assert (found["engine"], found["errors"], found["iterations"]) == (engine, 0, 70_000)
    assert found["throughput"] * found["time_us"] == pytest.approx(8 * 70_000)
    assert found["throughput_low"] < found["throughput"] < found["throughput_high"]
    assert len(found["rounds"]) >= 3


def test_a_wrong_result_prints_its_errors_and_no_throughput(monkeypatch, capsys):
    sound = session.load_shader
    monkeypatch.setattr(
        session,
        "load_shader",
        lambda name: faulty_spirv(name, "no work") if name.startswith("atomic.") else sound(name),
    )
    assert main(["atomic", "-c", "8", "--engine", "native", *LAVAPIPE]) == 1
    device, errors = capsys.readouterr().out.splitlines()
    assert device.startswith("Device: llvmpipe")
    assert errors == "Kernel errors: 128"


def test_the_interval_spans_what_placement_changes(monkeypatch):
    def placement(name):
        return (0.85, 1.0, 1.15)[int(name.split()[-1]) % 3]

    bench = MadeUpBench(placement=placement).stand_in(monkeypatch)
    result = vkbench.atomic(workgroups=46)
    assert len({job.step.bindings[0] for job in bench.jobs}) == len(result.rounds) == 11
    assert result.throughput == pytest.approx(200_000)
    assert result.throughput_low < 185_000 and result.throughput_high > 215_000


def test_latency_is_given_for_each_memory_unless_it_scatters(monkeypatch):
    bench = MadeUpBench().stand_in(monkeypatch)
    latencies = vkbench.atomic(latency=True).latency_ns
    assert {name: each.value for name, each in latencies.items()} == {"device": 250, "shared": 250}
    chain = bench.jobs[-1]
    assert chain.differential and chain.step.groups == 1
    MadeUpBench(placement=lambda name: 4 ** int(name.split()[-1])).stand_in(monkeypatch)
    result = vkbench.atomic(latency=True)
    assert not result.latency_ns
    assert "scatter too widely" in str(result.warnings[0])


def test_running_out_of_allocations_widens_the_interval(monkeypatch):
    def mishap(job):
        if job.step.bindings[0].name.endswith(" 1"):
            raise AllocationError("no memory")

    MadeUpBench(mishap=mishap).stand_in(monkeypatch)
    result = vkbench.atomic(iterations=4096)
    assert result.throughput_high == pytest.approx(1.2 * result.throughput)
    assert [notice.kind for notice in result.warnings] == ["few-allocations"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"contention": 0}, "--contention takes a whole number from 1"),
        ({"padding": 1.5}, "--padding takes a whole number"),
        ({"iterations": 10**10}, "--iterations takes"),
        ({"workgroups": True}, "--workgroups takes"),
        ({"seed": -1}, "--seed takes"),
        ({"op": "sub"}, "--op takes add, min"),
        ({"op": "xor", "type": "f32"}, "GLSL has no atomic xor on f32"),
        ({"type": "u64"}, "needs shaderInt64 and shaderBufferInt64Atomics"),
        ({"type": "f32", "op": "min", "memory": "shared"}, "shaderSharedFloat32AtomicMinMax"),
        ({"order": "acq-rel"}, "needs vulkanMemoryModel"),
        ({"workgroup_size": 2048}, "exceed the largest workgroup, 1,024"),
        ({"workgroups": 70_000}, "maxComputeWorkGroupCount"),
        ({"workgroups": 1024, "padding": 1024}, "maxStorageBufferRange"),
        ({"memory": "shared", "padding": 8}, "maxComputeSharedMemorySize"),
        ({"pattern": "cross-warp", "contention": 64}, "a full warp for each contender"),
        ({"op": "max", "contention": 1024, "iterations": 2**21}, "2\\^30 operations"),
    ],
)
def test_what_cannot_run_is_refused_by_name_before_any_work(monkeypatch, given, message):
    bench = MadeUpBench().stand_in(monkeypatch)
    with pytest.raises(vkbench.UsageError, match=message):
        vkbench.atomic(**given)
    assert not bench.jobs


def test_a_run_of_hours_is_refused_after_one_short_trial(monkeypatch):
    bench = MadeUpBench().stand_in(monkeypatch)
    with pytest.raises(vkbench.UsageError, match="the limit is 1 hour"):
        vkbench.atomic(workgroups=4096, iterations=10**9)
    assert [job.iterations for job in bench.jobs] == [None]


def test_more_contention_than_threads_is_said(monkeypatch):
    bench = MadeUpBench(replace(MADE_UP_GPU, max_workgroup_size=128)).stand_in(monkeypatch)
    assert "Only 128 threads" in str(vkbench.atomic(contention=500).warnings[0])
    assert bench.jobs[-1].step.push[0] == 128


@pytest.mark.parametrize(
    ("value", "for_scripts", "for_cells"),
    [
        (71_478.04, "71478.0", "71.5k"),
        (999_900, "999900.0", "1.00M"),
        (54.8178, "54.82", "54.8"),
        (0.00001234, "0.00001234", "0.000012"),
    ],
)
def test_numbers_have_no_exponent(value, for_scripts, for_cells):
    assert (decimal(value), compact(value)) == (for_scripts, for_cells)
