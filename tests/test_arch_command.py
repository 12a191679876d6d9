"""The real command on lavapipe, stopped in each way that users stop it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.made_aspects import saved
from vkbench.aspects.registry import ASPECTS

WORDS = ["arch", "corecount", "BUFFERVECWIDTH", "-d", "llvmpipe", "--engine", "native", "--quick"]
TIMEOUT_SECONDS = 120
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def workers(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def has_ended(pid):
    try:
        return state(pid) == "Z"
    except OSError:
        return True


@contextmanager
def measuring(out, done=1):
    """A run whose worker is frozen, which keeps it in the aspect after those `done`."""
    command = [sys.executable, "-m", "vkbench", *WORDS, "--out", str(out)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            wait_until(
                lambda: (out / "report.json").exists() and len(saved(out)["aspects"]) >= done
            )
            (worker,) = map(int, workers(process))
            os.kill(worker, signal.SIGSTOP)
            yield process, worker
        finally:
            process.kill()


def test_list_needs_no_device(run_cli):
    done = run_cli("arch", "--list", "--json", "-d", "no such GPU")
    assert [aspect["name"] for aspect in json.loads(done.stdout)["aspects"]] == list(ASPECTS)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_and_its_worker_cleanly(tmp_path, number, code):
    with measuring(tmp_path) as (process, worker):
        process.send_signal(number)
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, out) == (code, "")
    assert err.endswith(f"interrupted. To resume, repeat the command with --out {tmp_path}\n")
    assert "Traceback" not in err
    assert has_ended(worker)
    assert saved(tmp_path)["pending"] == ["BufferVecWidth"]


def test_a_killed_run_resumes_and_report_finds_the_same(tmp_path, run_cli):
    with measuring(tmp_path) as (process, worker):
        process.kill()
        os.kill(worker, signal.SIGCONT)
    wait_until(lambda: has_ended(worker))
    done = run_cli(*WORDS, "--out", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    assert "Reusing CoreCount." in done.stderr
    document = json.loads(done.stdout)
    assert document == saved(tmp_path)
    assert (list(document["aspects"]), document["pending"]) == (["CoreCount", "BufferVecWidth"], [])
    again = run_cli("report", tmp_path, "--json", env={"VK_ICD_FILENAMES": os.devnull})
    assert json.loads(again.stdout) == document


def test_a_worker_that_dies_fails_its_aspect_and_the_exit_code_is_1(tmp_path):
    with measuring(tmp_path, done=0) as (process, worker):
        os.kill(worker, signal.SIGKILL)
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1, err
    assert "CoreCount: failed: the worker died" in out
    assert saved(tmp_path)["aspects"]["BufferVecWidth"]["status"] != "failed"
    assert "[CPU]" in out
    assert (tmp_path / "report.html").exists()
