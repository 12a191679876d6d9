"""The usual proof of work: every thread must end with the same, predictable word.

A kernel includes proof.glsl, binds `Checksum.buffer` first, and calls `prove`, which adds to the
thread's own word. The words are compared on the device, so little crosses a slow link.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from vkbench.device.steps import Buffer, Dispatch, Kernel, Read, Result, Step
from vkbench.measure.job import Verdict

_GROUPS = 32
_MIN_WORDS = 1 << 16  # one size for most kernels, so that one buffer serves them all
_SLOT_BYTES = 8 * _GROUPS
_SLOTS = 64
_RANGES = Buffer("proof ranges", _SLOTS * _SLOT_BYTES)
_READ = Read(_RANGES, _SLOT_BYTES)
_COLLECT = Kernel("collect_proof")
_UNREAD_RANGES = Buffer("unread ranges", _SLOT_BYTES, "private")


@dataclass(frozen=True)
class Checksum:
    threads: int
    expected: Callable[[int], int]  # what one thread proves in a dispatch of so many iterations
    per_sample: bool = False

    @property
    def buffer(self) -> Buffer:
        return Buffer("proof", 4 * max(_MIN_WORDS, 1 << (self.threads - 1).bit_length()), "private")

    def before(self) -> Sequence[Step]:
        return [self._collect(_UNREAD_RANGES)]

    def after(self) -> Sequence[Step]:
        return [self._collect(_RANGES), _READ]

    def _collect(self, ranges: Buffer) -> Dispatch:
        """It clears the words as it reads them."""
        return Dispatch(_COLLECT, _GROUPS, (self.buffer, ranges), (self.threads, 0))

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        wanted = sum(map(self.expected, dispatched)) & 0xFFFFFFFF
        # A workgroup with no words to look at reports a lowest above its highest.
        ranges = [pair for pair in struct.iter_unpack("<II", reads[0]) if pair[0] <= pair[1]]
        return Verdict(sum(pair != (wanted, wanted) for pair in ranges) if ranges else 1)


def reading_proofs_together(
    run: Callable[[Sequence[Step]], list[Result]], steps: Sequence[Step]
) -> list[Result]:
    """The results of `run(steps)`. A read ends a submission, so proofs wait in slots for one."""
    sent: list[Step] = []
    places: list[tuple[int, int]] = []  # of each step: in `sent`, and its slot or 0
    waiting: list[int] = []

    def read_waiting() -> None:
        for slot, index in enumerate(waiting, 1):
            places[index] = len(sent), slot
        if waiting:
            sent.append(Read(_RANGES, (1 + len(waiting)) * _SLOT_BYTES))
        waiting.clear()

    for index, step in enumerate(steps):
        places.append((len(sent), 0))
        last = sent[-1] if sent else None
        if step is _READ and isinstance(last, Dispatch) and last.kernel is _COLLECT:
            waiting.append(index)
            sent[-1] = replace(last, push=(last.push[0], len(waiting) * _GROUPS))
        else:
            sent.append(step)
        if 1 + len(waiting) == _SLOTS:
            read_waiting()
    read_waiting()
    results = run(sent)
    return [_slot_of(results[at], slot) if slot else results[at] for at, slot in places]


def _slot_of(data: Result, slot: int) -> Result:
    return data[slot * _SLOT_BYTES : (slot + 1) * _SLOT_BYTES] if isinstance(data, bytes) else data
