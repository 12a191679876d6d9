"""The Kompute engine: the worker protocol of docs/protocol.md, served with `kp`.

It runs as a script in a process of its own, and imports nothing else of vkbench.
"""

import base64
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TextIO

# numpy's BLAS would start a spinning thread for each core, and none of it is used here.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import kp
import numpy as np

IDLE_SECONDS = 900
MAX_CACHED = 64  # algorithms, and sequences: each holds driver objects


@dataclass(frozen=True)
class Pipeline:
    spirv: bytes
    constants: tuple[int, ...]


def _words(text: str) -> tuple[int, ...]:
    return () if text == "-" else tuple(int(item.split(":")[-1]) for item in text.split(","))


def _cached(cache: dict[Any, Any], key: Any, make: Callable[[], Any]) -> Any:
    cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > MAX_CACHED:
        del cache[next(iter(cache))]
    return cache[key]


class Engine:
    def __init__(self) -> None:
        self.deadline_seconds = 60
        self._manager: Any = None
        self._has_timestamps = False
        self._objects: dict[str, Any] = {}
        # Kompute fixes the grid and buffers in an algorithm, and push constants in a sequence.
        self._algorithms: dict[tuple[str, ...], Any] = {}
        self._sequences: dict[tuple[str, ...], Any] = {}
        self._unsent: set[str] = set()
        self._unfetched: set[str] = set()

    def step_deadline(self, seconds: str) -> None:
        self.deadline_seconds = int(seconds)

    def step_open(self, index: str) -> str:
        self._manager = kp.Manager(int(index))
        properties = self._manager.get_device_properties()
        self._has_timestamps = properties["timestamps_supported"]
        return str(properties["device_name"])

    def step_buffer(self, number: str, size_bytes: str, memory: str) -> None:
        if int(size_bytes) >= 1 << 32:
            raise MemoryError("Kompute's sizes wrap at 4 GiB")
        types = kp.TensorTypes
        kind = {"device": types.device, "private": types.storage, "host": types.host}[memory]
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

    def step_dispatch(
        self, pipeline: str, x: str, y: str, z: str, resources: str, push: str
    ) -> list[int]:
        buffers = resources.split(",")
        for buffer in self._unsent.intersection(buffers):
            self._sync(buffer, kp.OpTensorSyncDevice)
        self._unsent.difference_update(buffers)
        self._unfetched.update(buffers)
        key = (f"{x} {y} {z}", pipeline, *buffers)

        def make_algorithm() -> Any:
            source = self._objects[pipeline]
            return self._manager.algorithm(
                [self._objects[buffer] for buffer in buffers],
                source.spirv,
                (int(x), int(y), int(z)),
                np.array(source.constants, np.uint32),
                np.array(_words(push), np.uint32),
            )

        def record() -> Any:
            algorithm = _cached(self._algorithms, key, make_algorithm)
            operation = kp.OpAlgoDispatch(algorithm, np.array(_words(push), np.uint32))
            return self._manager.sequence(0, int(self._has_timestamps)).record(operation)

        sequence = _cached(self._sequences, (f"push {push}", *key), record)
        began_ns = time.perf_counter_ns()
        sequence.eval()
        host_ns = time.perf_counter_ns() - began_ns
        start, end = sequence.get_timestamps() if self._has_timestamps else (0, 0)
        return [start, end, host_ns]

    def step_free(self, number: str) -> None:
        for cache in (self._sequences, self._algorithms):
            for key in [key for key in cache if number in key]:
                del cache[key]
        self._unsent.discard(number)
        self._unfetched.discard(number)
        del self._objects[number]

    def _host_bytes(self, buffer: str) -> Any:
        tensor = self._objects[buffer]
        if tensor.tensor_type() == kp.TensorTypes.storage:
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
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # an ignored signal is inherited
        signal.alarm(seconds)


def serve(replies: TextIO) -> None:
    engine, failed = Engine(), False
    _die_after(IDLE_SECONDS)
    print("vkbench-worker 1", file=replies, flush=True)
    for line in map(str.strip, sys.stdin):
        _die_after(engine.deadline_seconds)
        if line == "end":
            reply, failed = "ok", False
        elif failed:
            reply = "skip"
        else:
            reply = _answer(engine, line)
            failed = reply.startswith("error")
        print(reply, file=replies, flush=True)
        _die_after(IDLE_SECONDS)
    os._exit(0)  # the driver frees everything; Kompute's own teardown is only slower


if __name__ == "__main__":
    # Drivers may print to standard output, so the protocol moves to a copy of it.
    protocol = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    serve(protocol)
