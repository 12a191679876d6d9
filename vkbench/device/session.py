"""An open device in one worker: turns steps into protocol lines, and owns what they allocate."""

import base64
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from vkbench.device.info import DeviceInfo
from vkbench.device.shaders import load_shader
from vkbench.device.steps import (
    Buffer,
    Copy,
    Dispatch,
    Engine,
    Fill,
    Image,
    Read,
    Result,
    Statistics,
    Step,
    Timing,
    Upload,
    Write,
    binding_kind,
    resources,
)
from vkbench.device.worker import Worker
from vkbench.errors import VkbenchError, WorkerError

CHUNK_BYTES = 3 << 20  # under the protocol's limit for one read or write
MAX_OBJECTS = 256  # well under the 4,096 allocations that Vulkan guarantees
MAX_ID = 4095
STEP_SECONDS = 10.0  # a step that compiles nothing, on a loaded machine
COMPILE_SECONDS = 60.0  # lavapipe compiles at the first dispatch, for seconds
# adb keeps one packet in flight, so replies that are sent one by one cost a second round trip.
GATHER_MS = 1000


@dataclass(frozen=True)
class Event:
    """One finished protocol step, on the clock of `time.perf_counter`."""

    verb: str
    subject: str
    engine: Engine
    start_s: float
    end_s: float
    timing: Timing | None


@dataclass(frozen=True)
class _Line:
    text: str
    subject: str = ""
    step_index: int | None = None
    slow: bool = False


def _list(items: Iterable[object]) -> str:
    return ",".join(map(str, items)) or "-"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


class Session:
    def __init__(
        self,
        worker: Worker,
        engine: Engine,
        device: DeviceInfo,
        max_dispatch_ms: float,
        listeners: Sequence[Callable[[Event], None]],
        gather: bool = False,
    ) -> None:
        self.worker = worker
        self._gather = gather
        self._engine = engine
        self._budget_bytes = device.memory_budget_bytes
        self._listeners = listeners
        self._slack_seconds = 5 * max_dispatch_ms / 1000
        self._ids: dict[Hashable, int] = {}  # least recently used first
        self._unused_ids = list(range(MAX_ID, 0, -1))
        self._dispatched: set[Hashable] = set()
        self._lines: list[_Line] = []
        self._needed: set[Hashable] = set()
        self._fresh: dict[int, Hashable] = {}  # by the line that makes it
        worker.ask(f"deadline {int(COMPILE_SECONDS + self._slack_seconds) + 5}")
        if gather:
            self._lines.append(_Line(f"gather {GATHER_MS}"))
        self._lines.append(_Line(f"open {device.index}", device.name, slow=True))
        self._flush()

    def run(self, steps: Sequence[Step]) -> list[Result]:
        self._needed = {resource for step in steps for resource in resources(step)}
        for index, step in enumerate(steps):
            self._encode(index, step)
        results: list[Result] = [None] * len(steps)
        chunks: dict[int, list[bytes]] = {}
        for line, answer in self._flush():
            if line.step_index is None:
                continue
            step = steps[line.step_index]
            if isinstance(step, Read):
                chunks.setdefault(line.step_index, []).append(base64.b64decode(answer))
            else:
                timed = isinstance(step, Dispatch | Copy)
                results[line.step_index] = Timing(*answer) if timed else answer
        for index, parts in chunks.items():
            results[index] = b"".join(parts)
        return results

    def release(self) -> None:
        """Free every buffer and image. Pipelines stay: they are small, and slow to make."""
        for key in [key for key in self._ids if isinstance(key, Buffer | Image)]:
            self._free(key)
        self._flush()

    def _flush(self) -> list[tuple[_Line, Any]]:
        lines, fresh = self._lines, self._fresh
        self._lines, self._fresh = [], {}
        deadlines = [
            (COMPILE_SECONDS if line.slow else STEP_SECONDS) + self._slack_seconds for line in lines
        ]
        if self._gather and lines:  # a reply may then wait for any later step
            deadlines = [max(deadlines) + GATHER_MS / 1000] * len(lines)
        answers: list[Any] = []
        start = time.perf_counter()
        try:
            for answer in self.worker.exchange([line.text for line in lines], deadlines):
                if self._listeners:
                    start = self._announce(lines[len(answers)], answer, start)
                answers.append(answer)
        except WorkerError:
            raise
        except VkbenchError:
            self._undo(lines, fresh, len(answers))
            raise
        return list(zip(lines, answers, strict=True))

    def _undo(self, lines: list[_Line], fresh: dict[int, Hashable], failed: int) -> None:
        """Forget what the skipped lines would have made, and free what they would have freed."""
        unmade = set()
        for position in range(failed, len(lines)):
            verb, number = [*lines[position].text[:16].split(" "), ""][:2]
            if position in fresh:
                unmade.add(number)
                if fresh[position] in self._ids:
                    self._unused_ids.insert(0, self._ids.pop(fresh[position]))
            elif verb == "free" and number not in unmade and position > failed:
                self._lines.append(lines[position])

    def _announce(self, line: _Line, answer: Any, start: float) -> float:
        verb, end = line.text[:16].split(" ")[0], time.perf_counter()
        timing = Timing(*answer) if verb in ("dispatch", "copy") else None
        for listener in self._listeners:
            listener(Event(verb, line.subject, self._engine, start, end, timing))
        return end

    def _encode(self, index: int, step: Step) -> None:
        ids = [self._resource(resource) for resource in resources(step)]
        slow = not isinstance(step, Dispatch)
        match step:
            case Dispatch():
                pipeline = self._pipeline(step)
                x, y, z = step.grid
                # Kompute compiles again for each grid and set of buffers.
                use = (pipeline, step.grid, tuple(ids))
                slow = use not in self._dispatched
                self._dispatched.add(use)
                push = _list(word & 0xFFFFFFFF for word in step.push)
                subject = step.kernel.shader
                texts = [f"dispatch {pipeline} {x} {y} {z} {_list(ids)} {push}"]
            case Copy():
                subject, texts = step.target.name, [f"copy {ids[0]} {ids[1]} {step.size_bytes}"]
            case Upload():
                subject, texts = step.image.name, [f"upload {ids[0]} {ids[1]}"]
            case Statistics():
                subject = step.dispatch.kernel.shader
                texts = [f"statistics {self._pipeline(step.dispatch)}"]
            case _:
                subject, texts = step.buffer.name, _transfer_lines(step, ids[0])
        self._lines += [_Line(text, subject, index, slow) for text in texts]

    def _resource(self, resource: Buffer | Image) -> int:
        if isinstance(resource, Buffer):
            verb, rest = "buffer", f"{resource.size_bytes} {resource.memory}"
        else:
            verb = "image"
            rest = f"{resource.width} {resource.height} {resource.format} {resource.filter}"
        return self._object(resource, verb, resource.name, lambda: rest)

    def _pipeline(self, dispatch: Dispatch) -> int:
        kernel = dispatch.kernel
        kinds = tuple(map(binding_kind, dispatch.bindings))

        def describe() -> str:
            spirv = kernel.spirv or load_shader(kernel.shader)
            shader = self._object(spirv, "shader", kernel.shader, lambda: _base64(spirv))
            slots = zip(kernel.bindings or range(len(kinds)), kinds, strict=True)
            numbers = kernel.constant_ids or range(len(kernel.constants))
            constants = zip(numbers, kernel.constants, strict=True)
            return (
                f"{shader} {_list(f'{slot}:{kind}' for slot, kind in slots)} {len(dispatch.push)} "
                + _list(f"{number}:{word & 0xFFFFFFFF}" for number, word in constants)
            )

        key = (kernel, kinds, len(dispatch.push))
        return self._object(key, "pipeline", kernel.shader, describe)

    def _object(self, key: Hashable, verb: str, subject: str, describe: Callable[[], str]) -> int:
        self._needed.add(key)
        if key in self._ids:
            number = self._ids.pop(key)
        else:
            description = describe()
            self._make_room(key.size_bytes if isinstance(key, Buffer | Image) else 0)
            number = self._unused_ids.pop()
            self._fresh[len(self._lines)] = key
            self._lines.append(_Line(f"{verb} {number} {description}", subject, slow=True))
        self._ids[key] = number
        return number

    def _make_room(self, size_bytes: int) -> None:
        sizes = {key: key.size_bytes for key in self._ids if isinstance(key, Buffer | Image)}
        excess_bytes = sum(sizes.values()) + size_bytes - self._budget_bytes
        for key in [key for key in self._ids if key not in self._needed]:
            if len(self._ids) >= MAX_OBJECTS or (excess_bytes > 0 and key in sizes):
                excess_bytes -= key.size_bytes if isinstance(key, Buffer | Image) else 0
                self._free(key)

    def _free(self, key: Hashable) -> None:
        number = self._ids.pop(key)
        self._unused_ids.insert(0, number)
        self._dispatched.clear()
        self._lines.append(_Line(f"free {number}", slow=True))


def _transfer_lines(step: Write | Read | Fill, buffer: int) -> list[str]:
    if isinstance(step, Fill):
        return [f"fill {buffer} 0 {step.buffer.size_bytes} {step.word & 0xFFFFFFFF}"]
    if isinstance(step, Write):
        return [
            f"write {buffer} {step.offset + at} {_base64(step.data[at : at + CHUNK_BYTES])}"
            for at in range(0, len(step.data), CHUNK_BYTES)
        ]
    return [
        f"read {buffer} {step.offset + at} {min(CHUNK_BYTES, step.size_bytes - at)}"
        for at in range(0, step.size_bytes, CHUNK_BYTES)
    ]
