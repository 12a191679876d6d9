"""A run's steps and readings, in the Chrome trace format that Perfetto opens."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vkbench.device.readings import Counters
from vkbench.device.session import Event
from vkbench.device.stopwatch import Stopwatch
from vkbench.files import require_writable, write_atomically
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import log
from vkbench.version import VERSION

MAX_STEPS = 500_000  # about 120 MB, which a browser still opens
_TRACKS = {"device": 1, "kompute": 2, "native": 3}
_CATEGORIES = {
    "shader": "compile",
    "pipeline": "compile",
    "pinned": "compile",
    "buffer": "allocate",
    "image": "allocate",
    "texture": "allocate",
    "write": "upload",
    "fill": "upload",
    "read": "download",
}


class Timeline:
    def __init__(self, device: DeviceInfo) -> None:
        self._device = device
        self._origin_s = time.perf_counter()
        self._steps: list[Event] = []
        self._steps_left_out = 0
        self._counters = Counters()
        self._failures: list[tuple[float, str]] = []

    def add_step(self, event: Event) -> None:
        if len(self._steps) < MAX_STEPS:
            self._steps.append(event)
        else:
            self._steps_left_out += 1

    def add_counters(self, counters: Counters) -> None:
        self._counters = counters

    def add_failure(self, message: str) -> None:
        self._failures.append((time.perf_counter(), message))

    def to_json(self) -> dict[str, Any]:
        events = [*self._host_slices(), *self._device_slices(), *self._counter_values()]
        events += [
            {"ph": "i", "s": "g", "name": f"stopped: {message}", "ts": self._us(at_s)}
            for at_s, message in self._failures
        ]
        events.sort(key=lambda event: event["ts"])
        return {
            "traceEvents": [{"pid": 1, "tid": 1, **event} for event in (*self._names(), *events)],
            "displayTimeUnit": "ns",
            "otherData": {
                "vkbench": VERSION,
                "device": self._device.label,
                "driver": self._device.driver,
                "steps_left_out": self._steps_left_out,
                "sources": dict(self._counters.sources),
                "unavailable": dict(self._counters.unavailable),
            },
        }

    def _us(self, at_s: float) -> float:
        return round((at_s - self._origin_s) * 1e6, 3)

    def _slice(self, track: str, start_s: float, end_s: float, **rest: Any) -> dict[str, Any]:
        # A nanosecond short, so that rounding never makes two neighbours overlap.
        duration = max(0.0, round(self._us(end_s) - self._us(start_s) - 0.001, 3))
        return {"ph": "X", "tid": _TRACKS[track], "ts": self._us(start_s), "dur": duration, **rest}

    def _names(self) -> Iterator[dict[str, Any]]:
        yield {"ph": "M", "name": "process_name", "args": {"name": self._device.label}}
        for track in ("device", *sorted({step.engine for step in self._steps})):
            name = track if track == "device" else f"host, {track} engine"
            yield {"ph": "M", "name": "thread_name", "tid": _TRACKS[track], "args": {"name": name}}

    def _host_slices(self) -> Iterator[dict[str, Any]]:
        for step in self._steps:
            category = _CATEGORIES.get(step.verb, step.verb)
            name = f"{category} {step.subject}".strip()
            yield self._slice(step.engine, step.start_s, step.end_s, name=name, cat=category)

    def _device_slices(self) -> Iterator[dict[str, Any]]:
        """Lengths are the device's own; each ends by the time its reply came and the next began."""
        stopwatch, latest_s = Stopwatch(self._device), float("inf")
        for step in reversed(self._steps):
            if step.timing and (time_ns := stopwatch.read(step.timing)):
                end_s = min(step.end_s, latest_s)
                latest_s = end_s - time_ns / 1e9
                args = {"time_ns": time_ns, "host_ns": step.timing.host_ns}
                yield self._slice(
                    "device", latest_s, end_s, name=step.subject, cat=step.verb, args=args
                )

    def _counter_values(self) -> Iterator[dict[str, Any]]:
        for reading in self._counters.readings:
            at = self._us(self._counters.start_s + reading.time_s)
            for name, value in reading.values.items():
                yield {"ph": "C", "name": name, "ts": at, "args": {"value": value}}


@contextmanager
def written_at_the_end(timeline: Timeline, path: Path | str) -> Iterator[None]:
    """Refuse an unwritable path at once; write the timeline however the block ends."""
    path = Path(path)
    require_writable(path.parent)
    if path.exists() and not path.is_file():
        raise UsageError(f"--trace takes the name of a file, and {path} is not one")
    try:
        yield
    except BaseException as error:
        timeline.add_failure(str(error) or type(error).__name__)
        try:
            _write(timeline, path)
        except VkbenchError as second:  # the first error is the one to end with
            log.warning("%s", second)
        raise
    _write(timeline, path)


def _write(timeline: Timeline, path: Path) -> None:
    write_atomically(path, json.dumps(timeline.to_json(), separators=(",", ":")))
