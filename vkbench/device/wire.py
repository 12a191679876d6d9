"""Values as the words of docs/protocol.md, and a worker's answers as values."""

import base64
import binascii
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby, zip_longest
from typing import Any

from vkbench.device.steps import Fill, Image, Kernel, Read, Timing, Write
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import WorkerError

CHUNK_BYTES = 3 << 20  # under the protocol's limit for one read or write


def encode_list(items: Iterable[object]) -> str:
    return ",".join(map(str, items)) or "-"


def encode_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def encode_layout(kernel: Kernel, kinds: Sequence[str]) -> str:
    numbers = kernel.bindings or range(len(kinds))
    words = []
    for (number, kind, group), run in groupby(zip_longest(numbers, kinds, kernel.sets)):
        count = len(list(run))
        place = f":{group or 0}:{count}" if group or count > 1 else ""
        words.append(f"{number}:{kind}{place}")
    return encode_list(words)


def encode_image(image: Image) -> tuple[str, str]:
    """The verb that makes it, and the words after its id."""
    if image == Image(image.name, image.width, image.height, image.format, image.filter):
        return "image", f"{image.width} {image.height} {image.format} {image.filter}"
    extent, sampler = f"{image.width},{image.height},{image.depth}", f"{image.filter}:{image.wrap}"
    return "texture", f"{image.shape} {extent} {image.format} {image.use} {sampler}"


def transfer_lines(step: Write | Read | Fill, buffer: int) -> list[str]:
    if isinstance(step, Fill):
        return [f"fill {buffer} 0 {step.buffer.size_bytes} {step.word & 0xFFFFFFFF}"]
    if isinstance(step, Write):
        return [
            f"write {buffer} {step.offset + at} {encode_bytes(step.data[at : at + CHUNK_BYTES])}"
            for at in range(0, len(step.data), CHUNK_BYTES)
        ]
    return [
        f"read {buffer} {step.offset + at} {min(CHUNK_BYTES, step.size_bytes - at)}"
        for at in range(0, step.size_bytes, CHUNK_BYTES)
    ]


def elapsed_ns(start_ticks: int, end_ticks: int, device: DeviceInfo) -> float:
    """Masking the difference gives the right time across a wrap, and a huge one going backwards."""
    mask = (1 << device.timestamp_bits) - 1
    return ((end_ticks - start_ticks) & mask) * device.timestamp_period_ns


def decode_timings(answer: Any, count: int, device: DeviceInfo) -> list[Timing]:
    """Of the dispatches of one submission."""
    numbers = answer if isinstance(answer, list) else []
    if len(numbers) != 2 * count + 1 or any(type(each) is not int for each in numbers):
        raise WorkerError("the worker's reply holds no time")
    *ticks, host_ns = numbers

    def others_ns(start: int, end: int) -> int:
        return round(elapsed_ns(ticks[0], start, device) + elapsed_ns(end, ticks[-1], device))

    pairs = zip(ticks[::2], ticks[1::2], strict=True)
    return [Timing(start, end, host_ns - others_ns(start, end)) for start, end in pairs]


def as_whole(timings: Sequence[Timing], device: DeviceInfo) -> Timing:
    """Of a sequence, from its first dispatch's start to its last one's end."""
    first, *_, last = timings
    host_ns = first.host_ns + round(elapsed_ns(first.end_ticks, last.end_ticks, device))
    return Timing(first.start_ticks, last.end_ticks, host_ns)


def decode_bytes(chunks: Sequence[Any], size_bytes: int) -> bytes:
    with suppress(TypeError, binascii.Error):
        if len(data := b"".join(map(base64.b64decode, chunks))) == size_bytes:
            return data
    raise WorkerError("the worker's reply to `read` is not the bytes asked for")
