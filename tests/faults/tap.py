"""Listens in on the real workers, and changes what they are told or what they answer."""

import base64
import json
import logging
import signal
from collections import deque
from functools import cache
from pathlib import Path

import pytest

import vkbench
from vkbench.cli.main import main
from vkbench.device import gpu
from vkbench.device.worker import Worker
from vkbench.measure import governor
from vkbench.model.notices import log

HUNG_SECONDS = 0.5  # stands in for the deadline of a step that will never end
SHADERS = Path(vkbench.__file__).parent / "_built" / "shaders"


@cache
def _shader_names():
    return {base64.b64encode(path.read_bytes()).decode(): path.stem for path in SHADERS.iterdir()}


class TappedWorker(Worker):
    def __init__(self, tap, command):
        self.engine = "kompute" if command == gpu.KOMPUTE_COMMAND else "native"
        self.printed, self.hung_deadline = [], None
        self._tap, self._asked, self._names = tap, deque(), {}
        super().__init__(command)
        tap.workers.append(self)

    @property
    def has_ended(self):
        return self._process.poll() is not None

    def shader(self, line):
        """The name of the shader that this line dispatches; empty for any other line."""
        return self._names[line.split(" ")[1]] if line.startswith("dispatch ") else ""

    def exchange(self, lines, deadlines):
        told = []
        for line in lines:
            verb, *words = line.split(" ")
            if verb in ("shader", "pipeline"):
                known = _shader_names() if verb == "shader" else self._names
                self._names[words[0]] = known.get(words[1], "unknown")
            told.append(self._tap.on_step(self, line) or line)
        self._asked += [*told, "end"]
        return super().exchange(told, deadlines)

    def _next(self, step, seconds):
        if step == "start":
            return super()._next(step, seconds)
        line = self._asked.popleft()
        if is_endless(line):
            self.hung_deadline, seconds = seconds, HUNG_SECONDS
        reply = super()._next(step, seconds)
        return self._tap.on_reply(self, line, reply) or reply

    def _collect(self, stream):
        with stream:
            self.printed += stream.read().decode(errors="replace").splitlines()


class Tap:
    """Set `on_step(worker, line)` and `on_reply(worker, line, reply)`; None changes nothing."""

    def __init__(self, monkeypatch):
        self.workers = []
        self.on_step = self.on_reply = lambda *_: None
        monkeypatch.setattr(gpu, "Worker", lambda command: TappedWorker(self, command))
        monkeypatch.setattr(governor, "MAX_WARM_SECONDS", 0)  # a CPU needs none

    def retime(self, change):
        """`change(worker, line, start, end, host_ns)` gives the three numbers to answer with."""

        def on_reply(worker, line, reply):
            if not (worker.shader(line) and reply.startswith("ok ")):
                return None
            timing = change(worker, line, *json.loads(reply[3:]))
            return timing and f"ok {json.dumps([int(number) for number in timing])}"

        self.on_reply = on_reply

    def describe(self, **changes):
        """Change what the runner says of every device, on top of any other change of replies."""
        other = self.on_reply

        def on_reply(worker, line, reply):
            if line != "devices":
                return other(worker, line, reply)
            return f"ok {json.dumps([each | changes for each in json.loads(reply[3:])])}"

        self.on_reply = on_reply

    def refuse_buffers(self, above_bytes):
        """The worker is asked for a petabyte instead, so the refusal is its own."""

        def on_step(_, line):
            verb, *words = line.split(" ")
            large = verb == "buffer" and int(words[1]) > above_bytes
            return f"buffer {words[0]} {1 << 50} {words[2]}" if large else None

        self.on_step = on_step

    def printed(self, engine):
        for worker in self.workers:
            worker._stderr_reader.join(60)
        return [line for each in self.workers if each.engine == engine for line in each.printed]


def iterations(line):
    return int(line.split(" ")[-1].split(",")[0])


def with_iterations(line, count):
    head, _, push = line.rpartition(" ")
    return f"{head} {','.join([str(count), *push.split(',')[1:]])}"


def endless(line):
    """The same kernel with hours of work, so that the driver really does not come back."""
    verb, pipeline, _, _, _, resources, push = with_iterations(line, 60_000).split(" ")
    return f"{verb} {pipeline} 16 4096 7 {resources} {push}"


def is_endless(line):
    return line.startswith("dispatch ") and " 16 4096 7 " in line


def kinds(notices):
    return [notice.kind for notice in notices]


@pytest.fixture
def tap(monkeypatch):
    tapped = Tap(monkeypatch)
    yield tapped
    running = [worker for worker in tapped.workers if not worker.has_ended]
    for worker in running:
        worker.close()
    assert not running


@pytest.fixture
def command(capsys, monkeypatch):
    """The command line on lavapipe, in this process so that the tap reaches its workers."""
    monkeypatch.setattr(log, "handlers", [])
    before = signal.getsignal(signal.SIGTERM)

    def run(*words):
        code = main([*map(str, words), "-d", "llvmpipe"])
        return code, *capsys.readouterr()

    yield run
    signal.signal(signal.SIGTERM, before)
    log.setLevel(logging.NOTSET)
