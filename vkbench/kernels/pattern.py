"""Data that does not compress, made and checked on the device so that none crosses the link."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Step, in_parts
from vkbench.kernels.paths import VECTOR_BYTES
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Verdict
from vkbench.model.units import MIB

ALL_BITS = 0xFFFFFFFF
_GROUP_SIZE = 128
_GROUPS = 512
_PART_BYTES = 32 * MIB  # in one dispatch: 10 ms on a slow phone


def _parts(size_bytes: int) -> list[tuple[int, int]]:
    return [
        (at // VECTOR_BYTES, min(at + _PART_BYTES, size_bytes) // VECTOR_BYTES)
        for at in range(0, size_bytes, _PART_BYTES)
    ]


def fill_pattern(
    buffer: Buffer, size_bytes: int, random_bits: int = ALL_BITS, set_bits: int = 0
) -> tuple[Step, ...]:
    parts = [
        Dispatch(Kernel("pattern.fill"), _GROUPS, (buffer,), (*part, random_bits, set_bits))
        for part in _parts(size_bytes)
    ]
    return tuple(in_parts(parts))


@dataclass(frozen=True)
class PatternArrived:
    """Proves each copy by itself: the target is cleared before it and compared, whole, after."""

    target: Buffer  # its size is a power of two, from 2 KiB
    per_sample: bool = True

    @property
    def _count(self) -> Checksum:
        vectors = self.target.size_bytes // VECTOR_BYTES
        threads = min(vectors, _GROUP_SIZE * _GROUPS)
        return Checksum(threads, lambda _: vectors // threads)

    def before(self) -> Sequence[Step]:
        return [Fill(self.target), *self._count.before()]

    def after(self) -> Sequence[Step]:
        count = self._count
        groups, bindings = count.threads // _GROUP_SIZE, (count.buffer, self.target)
        compare = [
            Dispatch(Kernel("pattern.count"), groups, bindings, (*part, ALL_BITS, 0))
            for part in _parts(self.target.size_bytes)
        ]
        return [*compare, *count.after()]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        return self._count.judge([1], reads)
