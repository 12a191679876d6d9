"""Jobs that pass once over words, strided, misaligned or in a random order; or over texels."""

from dataclasses import dataclass

from vkbench.device.steps import Binding, Buffer, Dispatch, Image, Kernel, View
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job

WORD_BYTES = 4
WORKGROUP_SIZE = 128
ACCESSES = 8  # by each thread in an iteration
WAVES = 4  # how many times the workgroups fill the chip
TEXEL_BYTES = {"rgba16f": 8, "rgba32f": 16}


@dataclass(frozen=True)
class Pattern:
    stride: int = 1  # in words, a power of two
    offset: int = 0
    shuffled: bool = False
    workgroup_size: int = WORKGROUP_SIZE
    accesses: int = ACCESSES
    waves: int = WAVES

    @property
    def tile_bytes(self) -> int:
        """That a workgroup asks for in an iteration."""
        return WORD_BYTES * self.workgroup_size * self.accesses

    def tiles(self, data: Buffer) -> int:
        return data.size_bytes // (self.stride * self.tile_bytes)


def access_job(verb: str, data: Buffer, pattern: Pattern, groups: int, salt: int = 0) -> Job:
    """A "read" or a "write". The buffer's size and `groups` are powers of two."""
    words = data.size_bytes // WORD_BYTES
    bits = (words // pattern.stride).bit_length() - 1
    constants = (pattern.workgroup_size, pattern.accesses, pattern.shuffled)
    kernel = Kernel(f"access.{verb}", constants, read_only=(1,) if verb == "read" else ())
    proof = Checksum(groups, lambda iterations: iterations)
    push = (pattern.stride, pattern.offset, words - 1, bits, salt)
    step = Dispatch(kernel, groups, (proof.buffer, data), push)
    return Job(step, proof, iterations=pattern.tiles(data) // groups, resumes=True)


def texel_tiles(texel: str, size_bytes: int) -> int:
    return size_bytes // (TEXEL_BYTES[texel] * WORKGROUP_SIZE * ACCESSES)


def texel_job(verb: str, texel: str, data: Buffer | None, size_bytes: int, groups: int) -> Job:
    """In the start of `data`, or with None in an image that shaders both sample and store to."""
    bits = (size_bytes // TEXEL_BYTES[texel]).bit_length() - 1
    image = Image(texel, 1 << (bits + 1) // 2, 1 << bits // 2, texel, use="both")
    binding: Binding = data or (image if verb == "read" else View(image, "storage-image"))
    name = f"texels.{'buffer' if data else 'image'}_{texel}_{verb}"
    kernel = Kernel(name, (WORKGROUP_SIZE, ACCESSES), read_only=(1,) if verb == "read" else ())
    proof = Checksum(groups, lambda iterations: iterations)
    step = Dispatch(kernel, groups, (proof.buffer, binding))
    return Job(step, proof, iterations=texel_tiles(texel, size_bytes) // groups, resumes=True)
