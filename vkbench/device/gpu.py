"""One device behind its two engines: picks the engine, and replaces a worker that failed."""

import base64
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vkbench.device.limits import require_supported
from vkbench.device.session import Event, Session
from vkbench.device.steps import Buffer, Image, Result, Step, beyond_kompute
from vkbench.device.transports import open_transport
from vkbench.device.transports.base import Transport
from vkbench.device.worker import Worker
from vkbench.model.device import ARM, DeviceInfo, select_device
from vkbench.model.errors import (
    DeviceLostError,
    UnsupportedError,
    UsageError,
    VkbenchError,
    WorkerError,
)
from vkbench.model.notices import Notice, Notices
from vkbench.model.samples import Engine
from vkbench.model.target import Target
from vkbench.model.units import format_bytes

KOMPUTE_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("kompute_worker.py"))]
GET_KOMPUTE = "To get it, run `make setup` in vkbench's source, or install the `kompute` extra."
MAX_LOSSES = 2


class EngineChangedError(WorkerError):
    """Kompute was given up; the same work can be tried again on the native engine."""


def _describe(worker: Worker, transport: Transport) -> list[DeviceInfo]:
    try:
        described = worker.ask("devices")
    except WorkerError as error:
        raise transport.explain_loss(worker.stderr) or error from None
    except UsageError as error:
        raise UsageError(f"on {transport.place}: {error}") from None
    if not described:
        advice = "a phone needs Vulkan 1.1, and a computer its GPU's Vulkan driver, or lavapipe"
        raise UsageError(f"no Vulkan device found on {transport.place}; {advice}")
    platform = transport.platform()
    return [replace(DeviceInfo.from_json(each), platform=platform) for each in described]


def list_devices(target: Target) -> list[DeviceInfo]:
    transport = open_transport(target)
    with closing(Worker(transport.runner_command())) as worker:
        return _describe(worker, transport)


class Gpu:
    def __init__(self, target: Target, transport: Transport | None = None) -> None:
        self.target = target
        self.transport = transport or open_transport(target)
        self.notices = Notices()
        self.listeners: list[Callable[[Event], None]] = []
        self._workers: dict[Engine, Worker] = {}
        self._sessions: dict[Engine, Session] = {}
        self._losses = 0
        self.lost_pipelines = False  # a worker was ended, and what it had compiled went with it
        wanted = target.engine != "native" and not target.is_remote
        self._use_kompute = wanted and find_spec("kp") is not None
        if target.engine == "kompute" and not self._use_kompute:
            raise UsageError(f"Kompute (kp) is not installed. {GET_KOMPUTE}")
        try:
            if self._use_kompute:
                self._worker("kompute")  # it imports while the runner describes the devices
            devices = _describe(self._worker("native"), self.transport)
            self.info = select_device(devices, target.device)
            if self.info.api_version.startswith("1.0."):
                raise UsageError(
                    f"the driver of {self.info.name} has only Vulkan 1.0, and vkbench needs 1.1; "
                    "update the system or its GPU driver"
                )
            if self.info.vendor_id == ARM:
                from vkbench.device.drivers.mali import with_claims

                self.info = with_claims(self.info, self.ask)
        except BaseException:
            self.close()
            raise
        if wanted and not self._use_kompute:
            seen = "Kompute (kp) is not installed, so the native engine runs everything."
            self.notices.add(Notice("kompute-missing", seen, advice=GET_KOMPUTE))
        if self._use_kompute and 0 < self.info.first_heap_bytes < self.info.heap_bytes:
            self._avoid_small_heap()

    def _avoid_small_heap(self) -> None:
        first, real = map(format_bytes, (self.info.first_heap_bytes, self.info.heap_bytes))
        seen = f"Kompute allocates from a heap of {first}, and not from the device's {real}."
        advice = "Leave --engine out."
        if self.target.engine != "kompute":
            self._use_kompute, advice = False, "So the native engine runs everything."
            self._drop("kompute")
        self.notices.add(Notice("kompute-small-heap", seen, advice=advice))

    def engine_for(self, steps: Sequence[Step]) -> Engine:
        """The engine for work made of these steps. Buffers belong to one engine."""
        require_supported(steps, self.info)
        missing = beyond_kompute(steps)
        if missing and self.target.engine == "kompute":
            raise UnsupportedError(f"Kompute does not support {missing}; leave --engine out")
        return "kompute" if self._use_kompute and not missing else "native"

    def run(
        self, steps: Sequence[Step], engine: Engine, seconds: float | None = None
    ) -> list[Result]:
        """One request, with a result for each step. One that takes over `seconds` has hung."""
        with self._guard(engine):
            if engine not in self._sessions:
                self._sessions[engine] = Session(
                    self._worker(engine),
                    engine,
                    self.info,
                    self.target.max_dispatch_ms,
                    self.listeners,
                    # A trace times each step by when its reply arrives.
                    gather=self.target.is_remote and self.target.trace is None,
                )
            return self._sessions[engine].run(steps, seconds)

    def sense(self, paths: Sequence[str]) -> list[str | None]:
        """The start of each of these files on the target; None where it cannot be read."""
        encoded = ",".join(base64.b64encode(path.encode()).decode() for path in paths)
        answers = self.ask(f"sense {encoded or '-'}")
        return [each and base64.b64decode(each).decode(errors="replace") for each in answers]

    def ask(self, line: str) -> Any:
        """A step of the native runner that needs no open device, and its answer."""
        with self._guard("native"):
            return self._worker("native").ask(line)

    def process_ids(self) -> list[int]:
        """Of the workers, on the device's own machine."""
        if self.target.is_remote:
            return [self.ask("fdinfo -")[-1]]
        return [worker.pid for worker in self._workers.values()]

    def give_up_kompute(self, why: str) -> bool:
        """Move to the native engine, unless Kompute was forced."""
        if self.target.engine == "kompute":
            return False
        self._use_kompute = False
        self._drop("kompute")
        seen = "Kompute failed, so the native engine takes over."
        self.notices.add(Notice("kompute-failed", seen, f"The cause: {why}."))
        return True

    def forgive_losses(self) -> None:
        """The workers lost so far fell to a user's shader, and say nothing of the device."""
        self._losses = 0

    def release(self, keep: Collection[Buffer | Image] = ()) -> None:
        """Free every other buffer and image."""
        for engine, session in list(self._sessions.items()):
            try:
                with self._guard(engine):
                    session.release(keep)
            except EngineChangedError:
                pass  # ending the worker freed them too
            except WorkerError as error:
                seen = "A worker was lost between two experiments, and is replaced."
                self.notices.add(Notice("worker-replaced", seen, f"The cause: {error}."))
        self.note_sleep()

    def note_sleep(self) -> None:
        """Warn if the target is a phone that has slept since it was first reached."""
        if notice := self.transport.sleep_notice():
            self.notices.add(notice)

    def close(self) -> None:
        with ExitStack() as stack:  # each is ended, even if waiting for another is interrupted
            for engine, worker in self._workers.items():
                worker.hang_up()
                stack.callback(self._drop, engine)

    @contextmanager
    def _guard(self, engine: Engine) -> Iterator[None]:
        try:
            with self._counting_losses(engine):
                yield
        except BaseException as error:
            # After Ctrl-C or a bug, nobody knows how much of the request the worker has seen.
            worker = self._workers.get(engine)
            if worker and (worker.is_busy or not isinstance(error, VkbenchError)):
                self._drop(engine)
            raise

    @contextmanager
    def _counting_losses(self, engine: Engine) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            stderr = self._workers[engine].stderr if engine in self._workers else ""
            self._drop(engine)
            if engine == "kompute" and self.give_up_kompute(str(error)):
                raise EngineChangedError(str(error)) from error
            if unreachable := self.transport.explain_loss(stderr):
                raise unreachable from error
            self._losses += 1
            if self._losses >= MAX_LOSSES:
                raise DeviceLostError(f"the device was lost a second time: {error}") from error
            raise

    def _worker(self, engine: Engine) -> Worker:
        if engine in self._workers and self._workers[engine].is_hung_up:
            self._drop(engine)  # a Ctrl-C cut that short
        if engine not in self._workers:
            native = engine == "native"
            self._workers[engine] = Worker(
                self.transport.runner_command() if native else KOMPUTE_COMMAND
            )
        return self._workers[engine]

    def _drop(self, engine: Engine) -> None:
        self._sessions.pop(engine, None)
        if worker := self._workers.get(engine):
            self.lost_pipelines = True
            worker.close()
            del self._workers[engine]  # last, so that a Ctrl-C cannot leave it running unseen
