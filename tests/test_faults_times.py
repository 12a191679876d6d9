"""Real workers whose timestamps lie, whose kernels shirk, or whose device is shared."""

import json
from itertools import count

import pytest

import vkbench
from tests.faults.tap import command, iterations, kinds, tap, with_iterations  # noqa: F401
from vkbench.aspects.registry import ASPECTS
from vkbench.device.stopwatch import Stopwatch
from vkbench.measure.bench import open_bench
from vkbench.measure.busy import busy_job
from vkbench.measure.reference import Reference
from vkbench.model.errors import ProofError
from vkbench.probe.running import read_aspect, sweep_aspect

# ruff: noqa: F811 - fixtures
AUTO, NATIVE = vkbench.Target(device="llvmpipe"), vkbench.Target(device="llvmpipe", engine="native")
JOB = busy_job(64, 3)
LIES = {
    "equal": lambda start, end: (start, start),
    "zero": lambda start, end: (0, 0),
    "backwards": lambda start, end: (end, start),
    "stale": lambda start, end: (1000, 51_000),
    "slow period": lambda start, end: (start, start + (end - start) // 10),
    "fast period": lambda start, end: (start, start + (end - start) * 1000),
}


def lie(tap, name, engine):
    tap.retime(
        lambda worker, _, start, end, host_ns: (
            (*LIES[name](start, end), host_ns) if worker.engine == engine else None
        )
    )


@pytest.mark.parametrize("name", LIES)
def test_wrong_timestamps_give_way_to_the_hosts_clock(tap, name):
    lie(tap, name, "native")
    with open_bench(NATIVE, quick=True) as bench:
        taken = bench.measure(JOB)
    assert (taken.timer, "host-timing" in kinds(bench.notices)) == ("host", True)
    assert all(sample.time_ns == sample.host_ns > 0 for sample in taken.samples)


@pytest.mark.parametrize(("pace", "is_faulted"), [(0.1, True), (1.0, False)])
@pytest.mark.parametrize("turn_ns", [12_000_000, 30_000_000])
def test_timestamps_are_judged_where_the_load_is_as_short_as_the_reference(
    tap, pace, is_faulted, turn_ns
):
    serial = count(1)

    def by_turns(worker, line, *_):
        start, host_ns = next(serial) << 32, iterations(line) * turn_ns
        return start, start + pace * host_ns, host_ns

    tap.describe(timestamp_bits=64, timestamp_period_ns=1.0)
    with open_bench(NATIVE, quick=True) as bench:
        tap.retime(by_turns)
        unsized = Reference(bench.gpu, "native", Stopwatch(bench.device))
        assert bool(unsized.timestamp_fault()) == is_faulted


@pytest.mark.parametrize("name", ["equal", "backwards", "stale"])
def test_timestamps_that_go_wrong_in_mid_run_are_left_too(tap, name):
    with open_bench(NATIVE, quick=True) as bench:
        bench.measure(JOB)
        lie(tap, name, "native")
        taken = bench.measure(JOB)
    assert taken.timer == "host"
    assert all(sample.time_ns == sample.host_ns > 0 for sample in taken.samples)


@pytest.mark.parametrize("name", ["stale", "slow period"])
def test_komputes_wrong_timestamps_move_the_work_to_the_native_engine(tap, command, name):
    lie(tap, name, "kompute")
    code, out, err = command("atomic", "--json")
    assert (code, json.loads(out)["engine"]) == (0, "native")
    assert "native engine takes over. The cause: its timestamps" in err


def test_a_forced_kompute_keeps_the_work_and_says_it_is_timed_by_the_host(tap, command):
    lie(tap, "equal", "kompute")
    code, out, err = command("atomic", "--engine", "kompute", "--json")
    result = json.loads(out)
    assert (code, result["engine"], result["timer"]) == (0, "kompute", "host")
    assert 0 < result["throughput"] < 1e4
    assert "host's clock" in err


def test_a_counter_that_wraps_in_every_dispatch_gives_the_true_time(tap):
    serial = count(1)

    def wrap(worker, line, start, end, host_ns):
        start = (1 << 36) - next(serial)
        return start, (start + host_ns - 100) % (1 << 36), host_ns

    tap.retime(wrap)
    tap.describe(timestamp_bits=36, timestamp_period_ns=1.0)
    with open_bench(NATIVE, quick=True) as bench:
        taken = bench.measure(JOB)
    assert taken.timer == "gpu"
    assert {sample.host_ns - sample.time_ns for sample in taken.samples} == {100}


def shirk(tap, shader, engines=("kompute", "native")):
    def on_step(worker, line):
        hit = worker.engine in engines and worker.shader(line).startswith(shader)
        return with_iterations(line, iterations(line) // 2) if hit else None

    tap.on_step = on_step


def test_an_atomic_kernel_that_does_less_has_errors_and_no_throughput(tap, command):
    shirk(tap, "atomic.")
    code, out, err = command("atomic", "--json")
    result = json.loads(out)
    assert (code, result["throughput"], result["time_us"]) == (1, None, None)
    assert result["errors"] > 0
    assert "though on the native engine it did" not in err


def run_aspect(bench, name):
    context = ASPECTS[name].context(bench.device, {})
    table = sweep_aspect(ASPECTS[name], bench, context)
    return read_aspect(ASPECTS[name], table, context), table


def test_an_aspect_whose_kernel_does_less_fails_and_keeps_no_time(tap):
    shirk(tap, "vec_width")
    with open_bench(NATIVE, quick=True) as bench:
        result, table = run_aspect(bench, "BufferVecWidth")
    assert (result.status, result.findings, "time_ns" in table) == ("failed", {}, False)
    assert "did not do the work" in result.reason


@pytest.mark.parametrize("shader", ["atomic.", "busy"])
def test_work_that_is_wrong_only_under_kompute_moves_to_the_native_engine(tap, shader):
    shirk(tap, shader, ["kompute"])
    result = vkbench.atomic(target=AUTO)
    assert (result.engine, result.errors) == ("native", 0)
    assert "kompute-failed" in kinds(result.warnings)


def test_a_forced_kompute_is_not_left_for_a_wrong_result(tap):
    shirk(tap, "busy", ["kompute"])
    target = vkbench.Target(device="llvmpipe", engine="kompute")
    with open_bench(target) as bench, pytest.raises(ProofError):
        bench.measure(JOB)


def four_cores(tap, disturb):
    """Work and proofs are real; times are a four-core chip's, so that the truth is known."""
    serial = count(1)

    def timing(worker, line, start, end, host_ns):
        groups, time_ns = int(line.split(" ")[2]), 1000
        if worker.shader(line) == "busy":
            time_ns = disturb(groups, 1000 + 100_000 * iterations(line) * -(-groups // 4))
        start = next(serial) << 32
        return start, start + time_ns, time_ns + 20_000

    tap.retime(timing)
    tap.describe(timestamp_period_ns=1.0, max_workgroup_size=128)


def test_a_shared_device_gives_a_warning_and_no_edge(tap):
    slices = []
    four_cores(tap, lambda _, ns: ns + sum(ns // each * each for each in slices) * 2)
    with open_bench(NATIVE) as bench:
        assert run_aspect(bench, "CoreCount")[0].findings["cores"].value == 4
        assert not bench.notices
        slices.append(1_000_000)
        result, _ = run_aspect(bench, "CoreCount")
    assert (result.status, kinds(bench.notices)) == ("inconclusive", ["busy"])


def test_throttling_in_mid_sweep_is_not_taken_for_an_edge(tap):
    hot = []

    def throttle(groups, time_ns):
        if groups == 2:  # where the sweep would see a chip of one core
            hot.append(True)
        return time_ns * (2 if hot else 1)

    four_cores(tap, throttle)
    with open_bench(NATIVE, quick=True) as bench:
        result, _ = run_aspect(bench, "CoreCount")
    assert (result.status, result.findings) == ("inconclusive", {})
    assert "clock-sag" in kinds(bench.notices)
