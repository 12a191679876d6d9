"""The Kompute engine: the worker protocol of docs/protocol.md, served with `kp`.

It runs as a script in a process of its own, and imports nothing else of vkbench.
"""

import base64
import json
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, TextIO

# numpy's BLAS would start a spinning thread for each core, and none of it is used here.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import kp
import numpy as np

IDLE_SECONDS = 900
MAX_CACHED = 256  # algorithms, and sequences: each holds driver objects
MAX_COPIED_BYTES = 4 << 20  # a buffer up to this size is copied to the host to get a barrier
FETCHED_BYTES = 16 << 10  # and one up to this size in the submission before it is read
TOKEN_WORDS = 1 << 16  # after a smaller copy, NVIDIA's driver adds 3 us to the next dispatch


@dataclass(frozen=True)
class Pipeline:
    spirv: bytes
    constants: tuple[int, ...]


def _words(text: str) -> tuple[int, ...]:
    return () if text == "-" else tuple(int(item.split(":")[-1]) for item in text.split(","))


def _dispatch(pipeline: str, x: str, y: str, z: str, buffers: str, push: str) -> tuple[str, ...]:
    return (f"{x} {y} {z}", f"push {push}", pipeline, *buffers.split(","))


def _read_next(lines: Iterable[str]) -> list[str]:
    return [line.split(" ")[1] for line in takewhile(lambda it: it.startswith("read "), lines)]


def _cached(cache: dict[Any, Any], key: Any, make: Callable[[], Any]) -> Any:
    cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > MAX_CACHED:
        del cache[next(iter(cache))]
    return cache[key]


class Engine:
    def __init__(self) -> None:
        self.deadline_seconds = 60
        self._manager: Any = None
        self._token: Any = None  # copied for its barrier, where no buffer need be
        self._has_timestamps = False
        self._objects: dict[str, Any] = {}
        # Kompute fixes the grid and buffers in an algorithm, and push constants in a sequence.
        self._algorithms: dict[tuple[str, ...], Any] = {}
        self._sequences: dict[tuple[str, ...], Any] = {}
        self._unsent: set[str] = set()
        self._unfetched: set[str] = set()
        self._private: set[str] = set()
        self.enqueued: list[tuple[str, ...]] = []
        self.later: deque[str] = deque()  # the lines of the request that are still to come

    def step_deadline(self, seconds: str) -> None:
        self.deadline_seconds = int(seconds)

    def step_open(self, index: str) -> str:
        self._manager = kp.Manager(int(index))
        properties = self._manager.get_device_properties()
        self._has_timestamps = properties["timestamps_supported"]
        self._token = self._manager.tensor_t(
            np.zeros(TOKEN_WORDS, np.uint32), kp.TensorTypes.device
        )
        return str(properties["device_name"])

    def step_buffer(self, number: str, size_bytes: str, memory: str) -> None:
        if int(size_bytes) >= 1 << 32:
            raise MemoryError("Kompute's sizes wrap at 4 GiB")
        types = kp.TensorTypes
        kind = {"device": types.device, "host": types.host}.get(memory, types.storage)
        if memory in ("private", "coherent"):
            self._private.add(number)
        if memory == "private" and int(size_bytes) <= MAX_COPIED_BYTES:
            kind = types.device
        # A storage tensor never reads this array, so its pages are never touched.
        data = np.zeros((int(size_bytes) + 3) // 4, np.uint32)
        self._objects[number] = self._manager.tensor_t(data, kind)

    def step_shader(self, number: str, spirv: str) -> None:
        self._objects[number] = base64.b64decode(spirv)

    def step_pipeline(
        self, number: str, shader: str, _bindings: str, _push_words: str, constants: str
    ) -> None:
        self._objects[number] = Pipeline(self._objects[shader], _words(constants))

    def step_write(self, buffer: str, offset: str, data: str) -> None:
        values = np.frombuffer(base64.b64decode(data), np.uint8)
        self._host_bytes(buffer)[int(offset) : int(offset) + values.size] = values
        self._unsent.add(buffer)

    def step_fill(self, buffer: str, offset: str, size_bytes: str, word: str) -> None:
        if int(size_bytes) == 4 * self._objects[buffer].size():
            self._unfetched.discard(buffer)
        span = self._host_bytes(buffer)[int(offset) : int(offset) + int(size_bytes)]
        span.view(np.uint32)[:] = int(word)
        self._unsent.add(buffer)

    def step_read(self, buffer: str, offset: str, size_bytes: str) -> str:
        span = self._host_bytes(buffer)[int(offset) : int(offset) + int(size_bytes)]
        return base64.b64encode(span.tobytes()).decode("ascii")

    def step_enqueue(self, *words: str) -> None:
        self.enqueued.append(_dispatch(*words))

    def step_dispatch(self, *words: str) -> list[int]:
        dispatches, self.enqueued = [*self.enqueued, _dispatch(*words)], []
        used = {buffer for each in dispatches for buffer in each[3:]}
        for buffer in self._unsent & used:
            self._sync(buffer, kp.OpTensorSyncDevice)
        self._unsent -= used
        sequence, fetched = self._sequence(dispatches, _read_next(self.later))
        self._unfetched = (self._unfetched | used) - fetched
        began_ns = time.perf_counter_ns()
        sequence.eval()  # Python's eval_async waits too, so nothing can be recorded meanwhile
        host_ns = time.perf_counter_ns() - began_ns
        count = 2 * len(dispatches)
        ticks = sequence.get_timestamps() if self._has_timestamps else [0] * count
        return [*ticks[:count], host_ns]

    def step_free(self, number: str) -> None:
        for cache in (self._sequences, self._algorithms):
            for key in [key for key in cache if number in key]:
                del cache[key]
        for numbers in (self._unsent, self._unfetched, self._private):
            numbers.discard(number)
        del self._objects[number]

    def _sequence(self, dispatches: list[tuple[str, ...]], read: list[str]) -> tuple[Any, set[str]]:
        key = (*(word for each in dispatches for word in each), "read", *read)
        made: tuple[Any, set[str]] = _cached(
            self._sequences, key, lambda: self._record(dispatches, read)
        )
        return made

    def _record(self, dispatches: list[tuple[str, ...]], read: list[str]) -> tuple[Any, set[str]]:
        """A sequence, and the buffers whose last contents it brings to the host.

        Python's `kp` has no barrier of its own. A copy to the host waits for a dispatch's writes,
        and the next dispatch waits for the copy.
        """
        operations, copied = list[Any](), set[str]()
        for grid, push, pipeline, *buffers in dispatches:
            if operations:
                before = self._small(dispatches[len(operations) // 2][3:], MAX_COPIED_BYTES)
                tensors = [self._objects[each] for each in before] or [self._token]
                operations.append(kp.OpTensorSyncLocal(tensors))
                copied |= before
            words = np.array(_words(push.removeprefix("push ")), np.uint32)
            make = partial(self._algorithm, grid, pipeline, buffers, words)
            algorithm = _cached(self._algorithms, (grid, pipeline, *buffers), make)
            operations.append(kp.OpAlgoDispatch(algorithm, words))
        # Two copies of one buffer in a submission would land in no certain order.
        if fetched := self._small(dispatches[-1][3:], FETCHED_BYTES) & set(read) - copied:
            operations.append(kp.OpTensorSyncLocal([self._objects[each] for each in fetched]))
        sequence = self._manager.sequence(0, len(operations) * self._has_timestamps)
        for operation in operations:
            sequence.record(operation)
        return sequence, fetched

    def _small(self, buffers: Sequence[str], most_bytes: int) -> set[str]:
        return {
            each
            for each in buffers
            if 4 * self._objects[each].size() <= most_bytes
            and self._objects[each].tensor_type() == kp.TensorTypes.device
        }

    def _algorithm(self, grid: str, pipeline: str, buffers: list[str], push: Any) -> Any:
        source = self._objects[pipeline]
        return self._manager.algorithm(
            [self._objects[buffer] for buffer in buffers],
            source.spirv,
            tuple(map(int, grid.split(" "))),
            np.array(source.constants, np.uint32),
            push,
        )

    def _host_bytes(self, buffer: str) -> Any:
        tensor = self._objects[buffer]
        if buffer in self._private:
            raise ValueError("only shaders can touch a private buffer")
        if buffer in self._unfetched:
            self._sync(buffer, kp.OpTensorSyncLocal)
            self._unfetched.discard(buffer)
        return tensor.data().view(np.uint8)

    def _sync(self, buffer: str, operation: Any) -> None:
        def record() -> Any:
            return self._manager.sequence().record(operation([self._objects[buffer]]))

        if self._objects[buffer].tensor_type() != kp.TensorTypes.host:  # mapped, and coherent
            _cached(self._sequences, (operation.__name__, buffer), record).eval()


def _answer(engine: Engine, line: str) -> str:
    verb, *arguments = line.split(" ")
    if not (step := getattr(engine, f"step_{verb}", None)):
        return f"error usage Kompute has no step `{verb[:40]}`"
    if engine.enqueued and verb not in ("enqueue", "dispatch"):
        return "error usage only a dispatch can follow an enqueue"
    try:
        result = step(*arguments)
    except (KeyError, ValueError) as error:
        return f"error usage Kompute cannot take `{verb}`: {error!r}"
    except Exception as error:  # a release of kp with other names, too
        text = " ".join(str(error).split())
        kind = "memory" if isinstance(error, MemoryError) or "OutOf" in text else "lost"
        return f"error {kind} Kompute failed in `{verb}`: {text}"
    return "ok" if result is None else f"ok {json.dumps(result)}"


def _die_after(seconds: int) -> None:
    # The default action needs no interpreter lock, which a hung driver call would be holding.
    if sys.platform != "win32":
        signal.alarm(seconds)


def _serve_request(engine: Engine, replies: TextIO) -> None:
    failed = False
    while engine.later:
        line = engine.later.popleft()
        if not engine.enqueued:
            _die_after(engine.deadline_seconds)
        reply = "skip" if failed else _answer(engine, line)
        failed = failed or reply.startswith("error")
        print(reply, file=replies, flush=not engine.enqueued)
    engine.enqueued.clear()
    print("ok", file=replies, flush=True)
    _die_after(IDLE_SECONDS)


def serve(replies: TextIO) -> None:
    engine = Engine()
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # an ignored signal is inherited
    _die_after(IDLE_SECONDS)
    print("vkbench-worker 1", file=replies, flush=True)
    for line in map(str.strip, sys.stdin):
        if line == "end":
            _serve_request(engine, replies)
        else:
            engine.later.append(line)
    os._exit(0)  # the driver frees everything; Kompute's own teardown is only slower


if __name__ == "__main__":
    # Drivers may print to standard output, so the protocol moves to a copy of it.
    protocol = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    serve(protocol)
