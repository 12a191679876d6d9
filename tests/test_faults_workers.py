"""Real workers that hang, crash or lose the device, and hosts that are stopped meanwhile."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import vkbench
from tests.faults.tap import command, endless, kinds, tap  # noqa: F401
from tests.made_aspects import saved
from tests.runner_support.harness import fake_loader
from tests.test_arch_command import has_ended, state, wait_until
from vkbench.device import gpu
from vkbench.device.worker import Worker
from vkbench.measure.bench import open_bench
from vkbench.measure.busy import busy_job
from vkbench.model.errors import DeviceLostError, WorkerError
from vkbench.reporting import page

# ruff: noqa: F811 - fixtures
AUTO, NATIVE = vkbench.Target(device="llvmpipe"), vkbench.Target(device="llvmpipe", engine="native")
ARCH = ("arch", "WarpSizeMethodA", "BufferVecWidth", "DispatchLatency", "--quick")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(page, "write_page", lambda *_: None)


def inject(tap, fault, shaders, engine):
    """Every worker of this engine meets the fault in its first dispatch of these shaders."""

    def hit(worker, line):
        return worker.engine == engine and worker.shader(line).startswith(shaders)

    def on_step(worker, line):
        if fault == "crash" and hit(worker, line):
            os.kill(worker.pid, signal.SIGSEGV)
        return endless(line) if fault == "hang" and hit(worker, line) else None

    replies = {"lost": "error lost VK_ERROR_DEVICE_LOST", "garbled": "ok [1, 2"}
    tap.on_step = on_step
    tap.on_reply = lambda worker, line, _: replies.get(fault) if hit(worker, line) else None


def statuses(folder):
    return [aspect["status"] == "failed" for aspect in saved(folder)["aspects"].values()]


@pytest.mark.parametrize(
    ("fault", "engine", "said"),
    [("hang", "native", "hung"), ("hang", "kompute", "hung"), ("crash", "native", "died")],
)
def test_one_loss_fails_one_aspect_and_the_rest_are_measured(
    tap, command, tmp_path, fault, engine, said
):
    inject(tap, fault, "vec_width", engine)
    code, out, _ = command(*ARCH, "--engine", engine, "--out", tmp_path)
    assert (code, statuses(tmp_path)) == (1, [False, True, False])
    assert f"BufferVecWidth: failed: the worker {said}" in out
    assert saved(tmp_path)["aspects"]["DispatchLatency"]["findings"]["dispatch_round_trip_us"]
    first, _ = (worker for worker in tap.workers if worker.engine == engine)
    assert fault != "hang" or first.hung_deadline < 70


def test_a_second_loss_stops_the_run_and_it_resumes(tap, command, tmp_path):
    words = (*ARCH, "--engine", "native", "--out", tmp_path)
    inject(tap, "lost", ("tickets", "vec_width"), "native")
    code, _, err = command(*words)
    assert (code, saved(tmp_path)["pending"]) == (1, ["DispatchLatency"])
    assert "lost a second time" in err
    inject(tap, None, (), "native")
    assert (command(*words)[0], statuses(tmp_path)) == (0, [False] * 3)


def test_a_driver_that_loses_the_device_is_reopened_once(tap, monkeypatch):
    for name, value in fake_loader("lost").items():
        monkeypatch.setenv(name, value)
    with open_bench(NATIVE) as bench:
        for error in (WorkerError, DeviceLostError):
            with pytest.raises(error, match="DEVICE_LOST"):
                bench.measure(busy_job(128, 1))
    assert len(tap.workers) == 2


def test_a_loss_between_experiments_is_said_and_counts(tap):
    with open_bench(NATIVE, quick=True) as bench:
        bench.measure(busy_job(128, 1))
        os.kill(tap.workers[-1].pid, signal.SIGKILL)
        bench.start_afresh()
        assert "worker-replaced" in kinds(bench.notices)
        assert bench.measure(busy_job(128, 1)).samples
        os.kill(tap.workers[-1].pid, signal.SIGKILL)
        with pytest.raises(DeviceLostError):
            bench.start_afresh()


@pytest.mark.parametrize("fault", ["hang", "crash", "garbled"])
def test_the_native_engine_takes_over_from_kompute(tap, command, fault):
    inject(tap, fault, "atomic.", "kompute")
    code, out, err = command("atomic", "--json")
    result = json.loads(out)
    assert (code, result["engine"], result["errors"]) == (0, "native", 0)
    assert err.count("Kompute failed, so the native engine takes over.") == 1


@pytest.mark.parametrize("kp", ["raise ImportError('libfmt.so.9')", "Manager = None"])
def test_a_broken_kompute_is_left(tmp_path, monkeypatch, kp):
    (tmp_path / "kp.py").write_text(kp)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with open_bench(AUTO, quick=True) as bench:
        assert bench.measure(busy_job(128, 1)).engine == "native"
    assert bench.notices[0].kind == "kompute-failed"
    assert ("libfmt" if "libfmt" in kp else "not callable") in bench.notices[0].cause


def test_kompute_never_measures_another_device(tap):
    tap.describe(name="llvmpipe's neighbour")
    with open_bench(AUTO, quick=True) as bench:
        assert bench.measure(busy_job(128, 1)).engine == "native"
    assert "and not llvmpipe's neighbour" in bench.notices[0].cause


def test_a_missing_kompute_is_said_once(tap, command, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "find_spec", lambda name: None)
    code, _, err = command("arch", "WarpSizeMethodA", "DispatchLatency", "--out", tmp_path)
    assert (code, err.count("Kompute (kp) is not installed"), err.count("make setup")) == (0, 1, 1)
    assert [worker.engine for worker in tap.workers] == ["native"]
    assert "Kompute" not in command("atomic", "--engine", "native")[2]
    assert command("atomic", "--engine", "kompute")[0] == 2


def test_a_full_disk_leaves_no_worker_and_a_run_that_resumes(tap, command, monkeypatch, tmp_path):
    words = ("arch", "WarpSizeMethodA", "DispatchLatency", "--engine", "native", "--out", tmp_path)
    fsync = os.fsync

    def fill_up(descriptor):
        if (tmp_path / "report.json").exists() and saved(tmp_path)["aspects"]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        code, _, err = command(*words)
    assert (code, saved(tmp_path)["pending"]) == (1, ["DispatchLatency"])
    assert "No space left" in err
    assert all(worker.has_ended for worker in tap.workers)
    code, _, err = command(*words)
    assert code == 0
    assert "Reusing WarpSizeMethodA" in err


@pytest.mark.parametrize("engine", ["native", "kompute"])
@pytest.mark.parametrize("presses", [["before"], ["before", "after"]])
def test_ctrl_c_while_a_failed_worker_is_being_ended_still_ends_it(
    tap, monkeypatch, engine, presses
):
    def interrupted(worker):
        if not (press := next(left, None)) or press == "after":
            close(worker)
        if press:
            raise KeyboardInterrupt

    close, left = Worker.close, iter(presses)
    monkeypatch.setattr(Worker, "close", interrupted)
    tap.on_reply = lambda worker, line, _: "ok" if worker.shader(line) else None  # and no time
    with open_bench(vkbench.Target(device="llvmpipe", engine=engine), quick=True) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.measure(busy_job(128, 1))
        assert [worker.has_ended for worker in tap.workers if worker.engine == engine] == [True]
        tap.on_reply = lambda *_: None
        assert bench.measure(busy_job(128, 1)).samples


@pytest.mark.parametrize("engine", ["native", "kompute"])
@pytest.mark.parametrize(("stop", "own_seconds"), [(signal.SIGINT, 300), (signal.SIGKILL, 5)])
def test_no_worker_outlives_its_host_even_in_a_hung_driver(engine, stop, own_seconds):
    """Ctrl-C must end the worker long before it would itself; after SIGKILL only it can."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.faults.stuck_host", engine, str(own_seconds)],
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        text=True,
    ) as host:
        pids = list(map(int, host.stdout.readline().split()))
        try:
            assert pids
            # Python misses a signal that comes just as it begins to wait.
            wait_until(lambda: state(host.pid) == "S")
            host.send_signal(stop)
            wait_until(lambda: all(map(has_ended, [host.pid, *pids])))
        finally:
            for pid in [host.pid, *pids]:
                if not has_ended(pid):
                    os.kill(pid, signal.SIGKILL)
    assert host.returncode == (130 if stop == signal.SIGINT else -stop)
