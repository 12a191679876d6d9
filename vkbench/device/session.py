"""An open device in one worker: turns steps into protocol lines, and owns what they allocate."""

import time
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from vkbench.device.shaders import load_shader
from vkbench.device.steps import (
    Buffer,
    Chain,
    Copy,
    Dispatch,
    Download,
    HostCopy,
    HostTiming,
    Image,
    Read,
    Result,
    Statistics,
    Step,
    Timing,
    Upload,
    View,
    Write,
    binding_kind,
    bound,
    is_host_timed,
    resources,
)
from vkbench.device.submissions import submissions
from vkbench.device.wire import (
    as_whole,
    decode_bytes,
    decode_timings,
    encode_bytes,
    encode_image,
    encode_layout,
    encode_list,
    transfer_lines,
)
from vkbench.device.worker import Worker
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import AllocationError, RefusedError, VkbenchError, WorkerError
from vkbench.model.samples import Engine
from vkbench.model.units import format_bytes

MAX_OBJECTS = 256  # well under the 4,096 allocations that Vulkan guarantees
MAX_ID = 4095
MAX_COMPILED = 128  # uses of a pipeline that Kompute keeps compiled
MAX_COMPILERS = 8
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


class _Line(NamedTuple):
    text: str
    subject: str = ""
    step_index: int | None = None
    slow: bool = False
    timed: tuple[str, ...] = ()  # the subjects of the times that it answers with, its own last
    by_host: bool = False


def _size_bytes(key: Hashable) -> int:
    return key.size_bytes if isinstance(key, Buffer | Image) else 0


def _use_of(step: Dispatch) -> Hashable:
    """Equal for the samples of one job. By identity, since hashing values would outlast the GPU."""
    shared = step.kernel, step.bindings, step.addresses, step.then
    return *map(id, shared), step.groups, len(step.push)


class Session:
    """It stays in step with its worker through any VkbenchError but a WorkerError."""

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
        self._engine, self._device, self._max_ns = engine, device, max_dispatch_ms * 1e6
        self._budget_bytes = device.memory_budget_bytes
        self._listeners = listeners
        self._slack_seconds = 5 * max_dispatch_ms / 1000
        self._ids: dict[Hashable, int] = {}  # least recently used first
        self._unused_ids = list(range(MAX_ID, 0, -1))
        self._dispatched: set[Hashable] = set()
        self._lines: list[_Line] = []
        self._needed: set[Hashable] = set()
        self._uses: dict[Hashable, str] = {}  # in this request
        self._texts: dict[int, tuple[str, str]] = {}  # and by the id of each dispatch in it
        self._was_used = False  # since the last release
        self._fresh: dict[int, Hashable] = {}  # by the line that makes it
        self._usual_deadline = f"deadline {int(COMPILE_SECONDS + self._slack_seconds) + 5}"
        self._hurried = False
        worker.ask(self._usual_deadline)
        if engine == "native":  # a phone would only heat up with more
            compilers = MAX_COMPILERS if device.kind == "discrete" else 2
            self._lines.append(_Line(f"compilers {compilers}"))
        if gather:
            self._lines.append(_Line(f"gather {GATHER_MS}"))
        self._lines.append(_Line(f"open {device.index}", device.name, slow=True))
        _, opened = self._flush()[-1]
        # Kompute's own instance may list fewer devices than the runner's, which shifts the index.
        if opened not in (None, device.name):
            raise WorkerError(f"it opened {opened} and not {device.name}")

    def run(self, steps: Sequence[Step], seconds: float | None = None) -> list[Result]:
        """A step that takes longer than `seconds` counts as hung."""
        if seconds or self._hurried:  # a remote worker must end itself, or it would hold the GPU
            hurry = f"deadline {int(seconds or 0) + 2}"
            self._lines.append(_Line(hurry if seconds else self._usual_deadline))
        self._uses, self._texts, self._was_used = {}, {}, True
        once = {id(step): step for step in steps}.values()
        distinct = {_use_of(it) if isinstance(it, Dispatch) else id(it): it for it in once}
        self._needed = {resource for step in distinct.values() for resource in resources(step)}
        try:
            for step in distinct.values():  # all first, so that they compile side by side
                if isinstance(step, Dispatch | Statistics):
                    for part in (step if isinstance(step, Dispatch) else step.dispatch).parts:
                        self._pipeline(part)
            for together in submissions(steps, self._engine, self._max_ns):
                if isinstance(steps[together[0]], Dispatch):
                    self._encode_dispatches(together[-1], [steps[at] for at in together])
                else:
                    self._encode(together[0], steps[together[0]])
        except VkbenchError:
            self._undo(*self._take_lines(), 0)
            raise
        results: list[Result] = [None] * len(steps)
        chunks: dict[int, list[Any]] = {}
        self._hurried = bool(seconds)
        for line, answer in self._flush(seconds):
            if line.step_index is None:
                continue
            if isinstance(last := steps[line.step_index], Dispatch) and last.then:
                results[line.step_index] = as_whole(answer, self._device)
            elif line.timed:
                end, count = line.step_index + 1, len(line.timed)
                results[end - count : end] = answer
            elif isinstance(steps[line.step_index], Read):
                chunks.setdefault(line.step_index, []).append(answer)
            else:
                results[line.step_index] = answer
        for index, step in enumerate(steps):
            if isinstance(step, Read):
                results[index] = decode_bytes(chunks.get(index, ()), step.size_bytes)
        return results

    def release(self, keep: Collection[Buffer | Image] = ()) -> None:
        """Free the other buffers and images. Pipelines stay: they are small, and slow to make."""
        for key in [key for key in self._ids if isinstance(key, Buffer | Image)]:
            if key not in keep:
                self._free(key)
        # A worker lost since the last experiment must show now, and not cost the next.
        if self._lines or self._was_used or not self.worker.is_alive:
            self._was_used = False
            self._flush()

    def _timings(self, line: _Line, answer: Any) -> list[Timing]:
        timings = decode_timings(answer, len(line.timed), self._device)
        return [HostTiming(0, 0, timings[0].host_ns)] if line.by_host else timings

    def _take_lines(self) -> tuple[list[_Line], dict[int, Hashable]]:
        taken = self._lines, self._fresh
        self._lines, self._fresh = [], {}
        return taken

    def _flush(self, seconds: float | None = None) -> list[tuple[_Line, Any]]:
        lines, fresh = self._take_lines()
        deadlines = [
            seconds or (COMPILE_SECONDS if line.slow else STEP_SECONDS) + self._slack_seconds
            for line in lines
        ]
        if self._gather and lines:  # a reply may then wait for any later step
            deadlines = [max(deadlines) + GATHER_MS / 1000] * len(lines)
        answers: list[Any] = []
        start = time.perf_counter()
        try:
            for reply in self.worker.exchange([line.text for line in lines], deadlines):
                line = lines[len(answers)]  # decoded now, while the device does the next step
                answer = self._timings(line, reply) if line.timed else reply
                if self._listeners and not line.text.startswith("enqueue "):
                    start = self._announce(line, answer, start)
                answers.append(answer)
        except VkbenchError as error:
            failed = len(answers)
            self._undo(lines, fresh, failed, refused=True)
            if isinstance(error, RefusedError):
                error.args = (f"{lines[failed].subject}: {error}",)
            if size_bytes := _size_bytes(fresh.get(failed)):
                self._name_the_limit(error, size_bytes)
            raise
        return list(zip(lines, answers, strict=True))

    def _name_the_limit(self, error: VkbenchError, size_bytes: int) -> None:
        wanted, held = format_bytes(size_bytes), format_bytes(self._held_bytes())
        room = f"room for {wanted} beside the {held} that vkbench holds"
        if isinstance(error, AllocationError):
            error.args = (f"the device's free memory has no {room} ({error})",)
        elif isinstance(error, WorkerError) and self._engine == "kompute":
            # It ignores the result of an allocation, and goes on to bind nothing.
            error.args = (f"{error}, as Kompute does if the device's free memory has no {room}",)

    def _undo(
        self, lines: list[_Line], fresh: dict[int, Hashable], first: int, refused: bool = False
    ) -> None:
        """Forget what the lines from `first` on would have made, and free later what they would."""
        self._dispatched.clear()
        unmade = set()
        for position in range(first, len(lines)):
            verb, number = [*lines[position].text[:16].split(" "), ""][:2]
            if position in fresh:
                unmade.add(number)
                if self._ids.get(fresh[position]) == int(number):
                    self._unused_ids.insert(0, self._ids.pop(fresh[position]))
            elif verb == "free" and number not in unmade and not (refused and position == first):
                self._lines.append(lines[position])

    def _announce(self, line: _Line, answer: Any, start: float) -> float:
        verb, end = line.text[:16].split(" ")[0], time.perf_counter()
        timings = answer if line.timed else [None]
        for subject, timing in zip(line.timed or [line.subject], timings, strict=True):
            for listener in self._listeners:
                listener(Event(verb, subject, self._engine, start, end, timing))
            start = end
        return end

    def _encode_dispatches(self, last_index: int, dispatches: Sequence[Any]) -> None:
        """One submission, after the lines that make what it needs."""
        texts, slow = [], False
        dispatches = [part for step in dispatches for part in step.parts]
        for step in dispatches:
            use, text = self._texts.get(id(step)) or self._encode_dispatch(step)
            # Kompute compiles again for each grid and set of buffers.
            if use not in self._dispatched:
                slow = True
                if len(self._dispatched) >= MAX_COMPILED:
                    self._dispatched.clear()
                self._dispatched.add(use)
            texts.append(text)
        names = tuple(step.kernel.shader for step in dispatches)
        self._lines += [
            _Line(f"enqueue {text}", name, slow=slow)
            for text, name in zip(texts[:-1], names, strict=False)
        ]
        last, text = dispatches[-1], f"dispatch {texts[-1]}"
        if isinstance(last, Chain):
            text = f"chain {texts[-1]} {last.length} {last.between}"
        self._lines.append(_Line(text, names[-1], last_index, slow, names, is_host_timed(last)))

    def _encode_dispatch(self, step: Dispatch) -> tuple[str, str]:
        """Its words without the push constants, and with them."""
        use, push = self._encode_use(step), list[object](word & 0xFFFFFFFF for word in step.push)
        for at, buffer in step.addresses:
            push[at : at + 2] = (f"{half}{self._resource(buffer)}" for half in "@^")
        self._texts[id(step)] = use, f"{use} {encode_list(push)}"
        return self._texts[id(step)]

    def _encode_use(self, step: Dispatch) -> str:
        if (key := _use_of(step)) not in self._uses:
            ids = encode_list(
                f"{self._resource(bound(each))}:{each.format}"
                if isinstance(each, View) and each.format
                else self._resource(bound(each))
                for each in step.bindings
            )
            x, y, z = step.grid
            self._uses[key] = f"{self._pipeline(step)} {x} {y} {z} {ids}"
        return self._uses[key]

    def _encode(self, index: int, step: Any) -> None:
        ids = [self._resource(resource) for resource in resources(step)]
        match step:
            case HostCopy():
                subject = step.target.name
                texts = [f"hostcopy {ids[0]} {ids[1]} {step.size_bytes} {step.timed}"]
            case Copy():
                subject, texts = step.target.name, [f"copy {ids[0]} {ids[1]} {step.size_bytes}"]
            case Upload():
                subject, texts = step.image.name, [f"upload {ids[0]} {ids[1]}"]
            case Download():
                subject, texts = step.image.name, [f"download {ids[0]} {ids[1]}"]
            case Statistics():
                subject = step.dispatch.kernel.shader
                texts = [f"statistics {self._pipeline(step.dispatch)}"]
            case _:
                subject, texts = step.buffer.name, transfer_lines(step, ids[0])
        timed = (subject,) if isinstance(step, Copy) else ()
        self._lines += [
            _Line(text, subject, index, True, timed, is_host_timed(step)) for text in texts
        ]

    def _resource(self, resource: Buffer | Image) -> int:
        if isinstance(resource, Image):
            verb, rest = encode_image(resource)
            return self._object(resource, verb, resource.name, lambda: rest)
        verb, kind = "buffer", str(resource.memory)
        if resource.flags is not None:
            verb, kind = "typed", str(resource.flags)
        elif self._engine == "kompute" and resource.coherent and kind == "private":
            kind = "coherent"
        is_new, words = resource not in self._ids, f"{resource.size_bytes} {kind}"
        number = self._object(resource, verb, resource.name, lambda: words)
        if is_new and resource.content:
            texts = transfer_lines(Write(resource, resource.content.read()), number)
            self._lines += [_Line(text, resource.name, slow=True) for text in texts]
        return number

    def _pipeline(self, dispatch: Dispatch) -> int:
        kernel = dispatch.kernel
        kinds = tuple(map(binding_kind, dispatch.bindings))

        def describe() -> str:
            spirv = kernel.spirv or load_shader(kernel.shader)
            shader = self._object(spirv, "shader", kernel.shader, lambda: encode_bytes(spirv))
            numbers = kernel.constant_ids or range(len(kernel.constants))
            constants = zip(numbers, kernel.constants, strict=True)
            fixed = encode_list(f"{number}:{word & 0xFFFFFFFF}" for number, word in constants)
            words = f"{shader} {encode_layout(kernel, kinds)} {len(dispatch.push)} {fixed}"
            filled = "full" if kernel.full_subgroups else "partial"
            return f"{words} {kernel.subgroup_size}:{filled}" if kernel.subgroup_size else words

        key = (kernel, kinds, len(dispatch.push))
        verb = "pinned" if kernel.subgroup_size else "pipeline"
        return self._object(key, verb, kernel.shader, describe)

    def _object(self, key: Hashable, verb: str, subject: str, describe: Callable[[], str]) -> int:
        self._needed.add(key)
        if key in self._ids:
            number = self._ids.pop(key)
        else:
            description = describe()
            self._make_room(_size_bytes(key))
            number = self._unused_ids.pop()
            self._fresh[len(self._lines)] = key
            self._lines.append(_Line(f"{verb} {number} {description}", subject, slow=True))
        self._ids[key] = number
        return number

    def _held_bytes(self) -> int:
        return sum(map(_size_bytes, self._ids))

    def _make_room(self, size_bytes: int) -> None:
        excess_bytes = size_bytes and self._held_bytes() + size_bytes - self._budget_bytes
        if excess_bytes <= 0 and len(self._ids) < MAX_OBJECTS:
            return
        for key in [key for key in self._ids if key not in self._needed]:
            # A pipeline takes no memory from the budget, so making one must cost no data.
            if len(self._ids) >= MAX_OBJECTS or min(size_bytes, excess_bytes, _size_bytes(key)) > 0:
                excess_bytes -= _size_bytes(key)
                self._free(key)

    def _free(self, key: Hashable) -> None:
        number = self._ids.pop(key)
        self._unused_ids.insert(0, number)
        self._dispatched.clear()
        self._lines.append(_Line(f"free {number}", slow=True))
