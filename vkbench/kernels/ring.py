"""Pointer-chase rings, built on the device.

A ring is a row of blocks. Each points to the one a fixed stride further on, the stride being
near the golden section of the ring, so the chase visits every block once in a lap and never in
an order that a prefetcher could follow. Several lanes may chase side by side to cover a whole
block. With a hop, each block is visited twice: at its start, and then that far on.
"""

import math
from dataclasses import dataclass

from vkbench.device.steps import Binding, Buffer, Dispatch, Kernel, Step, Uniform, Upload
from vkbench.kernels.paths import TEXEL_BYTES, VECTOR_BYTES, Path, image_holding
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.device import DeviceInfo
from vkbench.model.units import MIB

LOADS_PER_ITERATION = 16
_PLACE_BYTES = {"buffer": 4, "constant": VECTOR_BYTES, "image": TEXEL_BYTES}
_NO_HOP = 0xFFFFFFFF
_BLOCKS_PER_SLOT_AND_TURN = 4
# Near caches start cold in each dispatch, so a small ring is warmed in the dispatch that chases
# it. Past this many blocks that would swamp the chase, and the large caches keep their contents.
_WARM_INSIDE_BLOCKS = 1 << 15
_LOADS_PER_SETUP_DISPATCH = 1 << 20
_TWO_LAPS_BYTES = 128 * MIB  # a freshly written ring lingers in the last cache for a lap
_MIN_ITERATIONS = 64
_CURSOR = Buffer("cursor", 4, "private")


@dataclass(frozen=True)
class Ring:
    path: Path
    blocks: int
    pitch_bytes: int
    lanes: int = 1
    lane_pitch_bytes: int = 0
    hop_bytes: int | None = None

    @property
    def size_bytes(self) -> int:
        return self.blocks * self.pitch_bytes

    @property
    def stride(self) -> int:
        stride = max(1, round(self.blocks * (math.sqrt(5) - 1) / 2))
        while math.gcd(stride, self.blocks) != 1:
            stride += 1
        return stride % self.blocks

    @property
    def words(self) -> tuple[int, ...]:
        """As ring.glsl lays it out."""
        unit = _PLACE_BYTES[self.path]
        hop = _NO_HOP if self.hop_bytes is None else self.hop_bytes // unit
        pitch, lane_pitch = self.pitch_bytes // unit, self.lane_pitch_bytes // unit
        return (self.blocks, self.stride, pitch, self.lanes, lane_pitch, hop)


def dense_ring(path: Path, size_bytes: int) -> Ring:
    """A ring that touches every line of its range, whatever the lines' size and shape."""
    pitch_bytes, lanes = DENSE_BLOCKS[path]
    return Ring(path, max(1, size_bytes // pitch_bytes), pitch_bytes, lanes, pitch_bytes // lanes)


# Bytes in a block, and its lanes. Constant caches serve one address at a time, so one lane.
DENSE_BLOCKS = {"buffer": (128, 4), "image": (256, 16), "constant": (64, 1)}


def chase_job(ring: Ring, device: DeviceInfo, storage_bytes: int) -> tuple[Job, float]:
    """The job, and the loads in an iteration. Rings of equal `storage_bytes` share a buffer."""
    image = image_holding("ring", ring.size_bytes) if ring.path == "image" else None
    storage = Buffer("ring", image.size_bytes if image else storage_bytes, "private")
    links: Binding = image or (Uniform(storage) if ring.path == "constant" else storage)
    size = min(256, device.max_workgroup_size)
    slots = size // ring.lanes
    vectors = storage_bytes // VECTOR_BYTES if ring.path == "constant" else 1
    kernel = Kernel(f"chase.{ring.path}", (size, vectors))
    blocks_per_iteration = LOADS_PER_ITERATION // (1 if ring.hop_bytes is None else 2)
    stride = ring.stride
    proof = Checksum(
        ring.lanes, lambda count: count * blocks_per_iteration * stride % ring.blocks + count
    )

    def chase(warm_blocks: int, *loop: int) -> Dispatch:
        turns = math.ceil(warm_blocks / (slots * _BLOCKS_PER_SLOT_AND_TURN))
        push = (*loop, turns, slots * stride % ring.blocks, 0, 0, *ring.words)
        return Dispatch(kernel, 1, (proof.buffer, links, _CURSOR), push)

    chunk = _LOADS_PER_SETUP_DISPATCH // ring.lanes
    layout = (_PLACE_BYTES[ring.path] // 4, image.width if image else 0, *ring.words)
    setup: list[Step] = [
        Dispatch(
            Kernel("build_ring"),
            256,
            (storage, _CURSOR),
            (first, min(first + chunk, ring.blocks), *layout),
        )
        for first in range(0, ring.blocks, chunk)
    ]
    if image:
        setup.append(Upload(image, storage))
    warm_inside = ring.blocks <= _WARM_INSIDE_BLOCKS
    if not warm_inside:
        laps = 2 if ring.size_bytes <= _TWO_LAPS_BYTES else 1
        setup += [chase(min(chunk, ring.blocks), 0, 0)] * math.ceil(laps * ring.blocks / chunk)
    job = Job(
        chase(ring.blocks if warm_inside else 0),
        proof,
        tuple(setup),
        min_iterations=_MIN_ITERATIONS,
        max_iterations=40_000,  # leaves room for the warming loop in lavapipe's count
        differential=True,
        target_ms=0.7,
        max_seconds=0.015,
    )
    return job, LOADS_PER_ITERATION
