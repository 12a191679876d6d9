"""Jobs that pass over a buffer a word at a time: strided, misaligned or in a random order."""

from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Kernel
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job

WORD_BYTES = 4
WORKGROUP_SIZE = 128
ACCESSES = 8  # by each thread in an iteration


@dataclass(frozen=True)
class Pattern:
    stride: int = 1  # in words, a power of two
    offset: int = 0
    shuffled: bool = False

    def tiles(self, data: Buffer) -> int:
        return data.size_bytes // (WORD_BYTES * self.stride * WORKGROUP_SIZE * ACCESSES)


def access_job(verb: str, data: Buffer, pattern: Pattern, groups: int, salt: int = 0) -> Job:
    """A "read" or a "write". The buffer's size and `groups` are powers of two."""
    words = data.size_bytes // WORD_BYTES
    bits = (words // pattern.stride).bit_length() - 1
    constants = (WORKGROUP_SIZE, ACCESSES, pattern.shuffled)
    kernel = Kernel(f"access.{verb}", constants, read_only=(1,) if verb == "read" else ())
    proof = Checksum(groups, lambda iterations: iterations)
    push = (pattern.stride, pattern.offset, words - 1, bits, salt)
    step = Dispatch(kernel, groups, (proof.buffer, data), push)
    return Job(step, proof, iterations=pattern.tiles(data) // groups, resumes=True)
