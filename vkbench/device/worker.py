"""A worker process, and the exchange of request and reply lines with it under deadlines."""

import contextlib
import json
import queue
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO, Any

from vkbench.device.environment import child_environment
from vkbench.model.errors import (
    AllocationError,
    MeasurementError,
    RefusedError,
    UnsupportedError,
    UsageError,
    VkbenchError,
    WorkerError,
)

GREETING = "vkbench-worker 1"
# Leaves time to type a passphrase for ssh.
START_SECONDS = 120.0
_ERRORS: dict[str, type[VkbenchError]] = {
    "loader": UsageError,
    "unsupported": UnsupportedError,
    "refused": RefusedError,
    "memory": AllocationError,
    "lost": WorkerError,
}


class Worker:
    """Each pipe has its own thread, so that no state of the child can block the caller."""

    def __init__(self, command: Sequence[str]) -> None:
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=child_environment(),
            )
        except OSError as error:
            raise UsageError(f"cannot start {command[0]}: {error.strerror}") from error
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._stderr: deque[str] = deque(maxlen=20)
        self._greeted = False
        self._busy = False
        self.is_hung_up = False
        self._start(self._send, self._process.stdin)
        self._start(self._receive, self._process.stdout)
        self._stderr_reader = self._start(self._collect, self._process.stderr)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def stderr(self) -> str:
        return "\n".join(self._stderr)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_busy(self) -> bool:
        """Whether replies are still owed, which a new request would take for its own."""
        return self._busy

    def exchange(self, lines: Sequence[str], deadlines: Sequence[float]) -> Iterator[Any]:
        """Send one request; yield each step's answer, waiting its deadline for it at most."""
        self._busy = True
        self._requests.put("\n".join([*lines, "end\n"]).encode("ascii"))
        start_by = time.monotonic() + START_SECONDS
        while not self._greeted:
            if (seconds := start_by - time.monotonic()) <= 0:
                raise self._fail(f"the worker did not start in {START_SECONDS:.0f} s")
            self._greeted = self._next("start", seconds) == GREETING
        failure = None
        for line, seconds in zip([*lines, "end"], [*deadlines, 30.0], strict=True):
            step = line[:16].split(" ")[0]
            status, _, rest = self._next(step, seconds).partition(" ")
            if status == "error" and not failure:
                kind, _, text = rest.partition(" ")
                failure = _ERRORS.get(kind, MeasurementError)(text)
            elif status != ("skip" if failure and step != "end" else "ok"):
                raise self._fail(f"the worker's reply to `{step}` makes no sense")
            elif not failure and step != "end":
                yield self._decode(step, rest)
        self._busy = False
        if failure:
            raise failure

    def ask(self, line: str, seconds: float = 60.0) -> Any:
        return list(self.exchange([line], [seconds]))[0]  # noqa: RUF015 - reads `end` too

    def hang_up(self) -> None:
        """End the worker's input, which lets it exit, without waiting for that."""
        self.is_hung_up = True
        self._requests.put(None)

    def close(self) -> None:
        self.hang_up()
        try:
            if not self._busy and self._greeted:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(2.0)
        finally:  # a second Ctrl-C must not leave it running
            self._process.kill()
        # A process stuck inside a driver may not die at once; that must not hold us.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2.0)

    def _decode(self, step: str, text: str) -> Any:
        try:
            return json.loads(text) if text else None
        except ValueError:
            raise self._fail(f"the worker's reply to `{step}` is cut short") from None

    def _next(self, step: str, seconds: float) -> str:
        try:
            line = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise self._fail(f"the worker hung in `{step}` for {seconds:.0f} s") from None
        if line is None:
            self._replies.put(None)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1.0)
            raise self._fail(f"the worker died in `{step}` (status {self._process.returncode})")
        return line

    def _fail(self, what: str) -> WorkerError:
        self.close()
        self._stderr_reader.join(0.5)
        return WorkerError(f"{what}: {self._stderr[-1][:200]}" if self._stderr else what)

    @staticmethod
    def _start(job: Any, stream: IO[bytes] | None) -> threading.Thread:
        thread = threading.Thread(target=job, args=(stream,), daemon=True)
        thread.start()
        return thread

    def _send(self, stream: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stream:
            while (request := self._requests.get()) is not None:
                stream.write(request)
                stream.flush()

    def _receive(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._replies.put(line.decode(errors="replace").strip())
        self._replies.put(None)

    def _collect(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                if line.strip():
                    self._stderr.append(line.decode(errors="replace").strip())
