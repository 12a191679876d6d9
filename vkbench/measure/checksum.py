"""The usual proof of work: every thread must end with the same, predictable word.

A kernel includes proof.glsl, binds `Checksum.buffer` first, and calls `prove`, which adds to the
thread's own word. The words are compared on the device, so little crosses a slow link.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Kernel, Read, Step
from vkbench.measure.job import Verdict

_GROUPS = 32
_MIN_WORDS = 1 << 16  # one size for most kernels, so that one buffer serves them all
_RANGES = Buffer("proof ranges", 8 * _GROUPS)
_UNREAD_RANGES = Buffer("unread ranges", 8 * _GROUPS, "private")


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
        return [self._collect(_RANGES), Read(_RANGES, _RANGES.size_bytes)]

    def _collect(self, ranges: Buffer) -> Dispatch:
        """It clears the words as it reads them."""
        return Dispatch(Kernel("collect_proof"), _GROUPS, (self.buffer, ranges), (self.threads,))

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        wanted = sum(map(self.expected, dispatched)) & 0xFFFFFFFF
        # A workgroup with no words to look at reports a lowest above its highest.
        ranges = [pair for pair in struct.iter_unpack("<II", reads[0]) if pair[0] <= pair[1]]
        return Verdict(sum(pair != (wanted, wanted) for pair in ranges) if ranges else 1)
