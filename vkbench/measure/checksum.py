"""The usual proof of work: every thread must end with the same, predictable word.

A kernel includes proof.glsl, binds `Checksum.buffer` first, and calls `prove`, which adds to the
thread's own word. The words are compared on the device, so little crosses a slow link.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from vkbench.device.steps import Buffer, Dispatch, Kernel, Read, Step
from vkbench.measure.job import Verdict
from vkbench.measure.verdict_slots import VERDICTS

_GROUPS = 32
_MIN_WORDS = 1 << 16  # one size for most kernels, so that one buffer serves them all
_READ = Read(VERDICTS, 8 * _GROUPS)
_COLLECT = Kernel("collect_proof")


@lru_cache
def _words(threads: int, coherent: bool) -> Buffer:
    count = max(_MIN_WORDS, 1 << (threads - 1).bit_length())
    return Buffer("proof", 4 * count, "private", coherent=coherent)


@lru_cache
def _collecting(threads: int, coherent: bool) -> Dispatch:
    return Dispatch(_COLLECT, _GROUPS, (_words(threads, coherent), VERDICTS), (threads, 0))


@dataclass(frozen=True)
class Checksum:
    threads: int
    expected: Callable[[int], int]  # what one thread proves in a dispatch of so many iterations
    per_sample: bool = False
    _COHERENT: ClassVar[bool] = True  # as proof.glsl declares it

    @property
    def buffer(self) -> Buffer:
        return _words(self.threads, self._COHERENT)

    def before(self) -> Sequence[Step]:
        """Collecting clears the words."""
        return [_collecting(self.threads, self._COHERENT)]

    def after(self) -> Sequence[Step]:
        return [*self.before(), _READ]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        wanted = sum(map(self.expected, dispatched)) & 0xFFFFFFFF
        # A workgroup with no words to look at reports a lowest above its highest.
        ranges = [pair for pair in struct.iter_unpack("<II", reads[0]) if pair[0] <= pair[1]]
        return Verdict(sum(pair != (wanted, wanted) for pair in ranges) if ranges else 1)
