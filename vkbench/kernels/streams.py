"""Jobs that move memory in tiles: repeated reads of a working set, and single passes over it."""

import math
from dataclasses import dataclass
from typing import Literal

from vkbench.device.steps import Binding, Buffer, Dispatch, Kernel, Step, Uniform, Upload, in_parts
from vkbench.kernels.paths import VECTOR_BYTES, Path, image_holding
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.units import KIB, MIB

Source = Path | Literal["shared"]
SHARED_BYTES = 16 * KIB  # which every device has
VECTOR_SUM = 0x2545F491  # odd, so that no count of vectors sums to the same as another
ALL_LANES = 0xFFFFFFFF
_SETUP_BYTES = 128 * MIB  # in one dispatch: 40 ms on a slow phone
_SETUP_GROUPS = 512


@dataclass(frozen=True)
class TileShape:
    workgroup_size: int
    loads: int  # 16 B vectors for each thread in an iteration
    tiles: int | None = None  # for each workgroup in a pass; None: workgroups just fill the chip
    waves: float = 1  # how many times they fill it

    @property
    def tile_bytes(self) -> int:
        return self.workgroup_size * self.loads * VECTOR_BYTES

    def __str__(self) -> str:
        grid = f"{self.tiles} tiles each" if self.tiles else f"{self.waves:g} x a full chip"
        return f"workgroups of {self.workgroup_size}, {self.loads} loads of 16 B, {grid}"

    def working_set(self, size_bytes: float) -> int:
        """The nearest smaller size that this shape can cover evenly."""
        if size_bytes >= self.tile_bytes:
            return int(size_bytes) // self.tile_bytes * self.tile_bytes
        return max(VECTOR_BYTES, 1 << int(size_bytes).bit_length() - 1)


_SETUP_SHAPE = TileShape(128, 4)


def storage(size_bytes: int, name: str = "stream") -> Buffer:
    return Buffer(name, max(SHARED_BYTES, size_bytes // SHARED_BYTES * SHARED_BYTES), "private")


def write_job(
    data: Buffer,
    size_bytes: int,
    shape: TileShape,
    groups: int,
    total: int,
    distance_bytes: int = 0,
) -> Job:
    """One pass that writes vectors adding up to `total`, or copies them so many bytes on."""
    tiles = math.ceil(size_bytes / shape.tile_bytes)
    proof = Checksum(groups, lambda iterations: iterations)
    kernel = Kernel("write", (shape.workgroup_size, shape.loads, distance_bytes > 0))
    push = (tiles, total, distance_bytes // VECTOR_BYTES)
    step = Dispatch(kernel, groups, (proof.buffer, data), push)
    return Job(step, proof, iterations=math.ceil(tiles / groups), resumes=True)


def untimed(job: Job, size_bytes: int) -> tuple[Step, ...]:
    """A pass as set-up steps, in dispatches short enough for any device."""
    total = job.iterations or 1
    part = max(1, total * _SETUP_BYTES // size_bytes)
    parts = [job.with_iterations(min(part, total - at), at) for at in range(0, total, part)]
    return tuple(in_parts([each for each in parts if isinstance(each, Dispatch)]))


def fill(data: Buffer, size_bytes: int, total: int = VECTOR_SUM) -> tuple[Step, ...]:
    return untimed(write_job(data, size_bytes, _SETUP_SHAPE, _SETUP_GROUPS, total), size_bytes)


def read_job(
    source: Source,
    data: Buffer,
    size_bytes: int,
    shape: TileShape,
    groups: int,
    *,
    one_pass: bool = False,
    broadcast: bool = False,
    image_name: str = "",
) -> tuple[Job, float]:
    """The job, and the bytes that an iteration reads. `size_bytes` is a shape's working set."""
    binding: Binding = Uniform(data) if source == "constant" else data
    setup = fill(data, max(size_bytes, SHARED_BYTES))
    if source == "image":
        binding = image = image_holding(image_name or data.name, size_bytes)
        setup = (*fill(data, image.size_bytes), Upload(image, data))
    tiles = max(1, size_bytes // shape.tile_bytes)
    # Tiles of a size that is not known when compiling cost the loads their constant offsets.
    masked = size_bytes < shape.tile_bytes
    vectors = data.size_bytes // VECTOR_BYTES if source in ("constant", "shared") else 1
    kernel = Kernel(
        f"read.{source}",
        (shape.workgroup_size, shape.loads, one_pass, masked, vectors),
        read_only=(1,),
    )
    proof = Checksum(groups, lambda count: count * shape.loads * VECTOR_SUM)
    push = (tiles, size_bytes // VECTOR_BYTES - 1, 0 if broadcast else ALL_LANES, VECTOR_SUM)
    job = Job(
        Dispatch(kernel, groups, (proof.buffer, binding), push),
        proof,
        setup,
        iterations=tiles // groups if one_pass else None,
        resumes=one_pass,
    )
    return job, groups * shape.tile_bytes
