"""Children start, with the caller's variables, while another thread changes the environment."""

import os
import shutil
import threading
from contextlib import closing, contextmanager

import pytest

from tests.test_arch_command import wait_until
from vkbench.api.overlap import taking_turns
from vkbench.device.environment import child_environment
from vkbench.device.transports import tools
from vkbench.device.worker import Worker
from vkbench.kernels import glsl

STARTS = 40  # without a copy of the environment, nearly half of them fail
SHELL = shutil.which("sh")
pytestmark = pytest.mark.skipif(not SHELL, reason="the child is a shell")


@contextmanager
def changing_environment():
    names = [f"VKBENCH_TEST_{number}" for number in range(200)]
    done = threading.Event()

    def change():
        while not done.is_set():
            os.environ.update(dict.fromkeys(names, "1"))
            for name in names:
                del os.environ[name]

    thread = threading.Thread(target=change)
    thread.start()
    try:
        with taking_turns():
            yield
    finally:
        done.set()
        thread.join()


def worker_says(command):
    with closing(Worker(command)) as worker:
        wait_until(lambda: worker.stderr)
        return worker.stderr


@pytest.mark.parametrize(
    "says",
    [worker_says, lambda it: tools.run_tool(it, 60).stderr, lambda it: glsl.run_tool(it).stdout],
    ids=["worker", "adb or ssh", "compiler"],
)
def test_a_child_starts_while_a_thread_sets_variables(says, monkeypatch):
    monkeypatch.setenv("VKBENCH_TEST_KEPT", "a user's value")
    command = [SHELL, "-c", 'printf %s "$VKBENCH_TEST_KEPT" >&2']
    with changing_environment():
        assert {says(command) for _ in range(STARTS)} == {"a user's value"}


def test_the_copy_keeps_empty_variables_while_others_are_removed(monkeypatch):
    monkeypatch.setenv("VKBENCH_TEST_EMPTY", "")
    steady = dict(os.environ)
    with changing_environment():
        assert all(child_environment().items() >= steady.items() for _ in range(500))
