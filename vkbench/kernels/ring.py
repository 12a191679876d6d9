"""Pointer-chase rings, built on the device.

A ring is a row of blocks. Each points to the one a fixed stride further on, the stride being
near the golden section of the ring, so the chase visits every block once in a lap and never in
an order that a prefetcher could follow. Several lanes may chase side by side to cover a whole
block. With a hop, each block is visited twice: at its start, and then that far on.
"""

import math
from dataclasses import dataclass, replace

from vkbench.device.steps import Binding, Buffer, Dispatch, Kernel, Step, Uniform, Upload, in_parts
from vkbench.kernels.paths import TEXEL_BYTES, VECTOR_BYTES, Path, image_holding
from vkbench.kernels.spanning import ballast
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.device import AMD, QUALCOMM, DeviceInfo
from vkbench.model.samples import Measurement
from vkbench.model.units import MIB

LOADS_PER_ITERATION = 16
_PLACE_BYTES = {"buffer": 4, "constant": VECTOR_BYTES, "image": TEXEL_BYTES}
_NO_HOP = 0xFFFFFFFF
_BLOCKS_PER_SLOT_AND_TURN = 4
# Near caches start cold in each dispatch, and another program empties the far ones between two
# dispatches. So a ring is warmed in the dispatch that chases it, if that takes no longer than this.
WARMING_NS = 2e6
PILOT_BLOCKS = 1 << 15  # a GPU can afford these
SCOUT_BLOCKS = 1 << 11  # and a software driver these
_SCOUTED_SHARE = 1 / 8  # of the longest dispatch: a larger ring misses more, and a CPU stalls
_CPU_THREADS = 32  # two blocks of an image; each more adds to the start of a dispatch
_LAPS = 2  # the first only pushes out what was there before
_MAX_WARMING_TURNS = 20_000
_LOADS_PER_SETUP_DISPATCH = 1 << 20
_TWO_LAPS_BYTES = 128 * MIB  # a freshly written ring lingers in the last cache for a lap
_MIN_ITERATIONS = 64
_CHASED_SHARE = 1 / 3  # of the warming's time: a difference cancels that, but not its jitter
_STEERED = (("constant", AMD), ("buffer", QUALCOMM))  # see chase.comp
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


@dataclass(frozen=True)
class Warming:
    """What a pilot chase showed. Calibration would take a long warming for the chase itself."""

    most_blocks: int = PILOT_BLOCKS  # of a ring that is warmed in its own dispatch
    iterations: int | None = None
    ns_per_iteration: float | None = None
    setup_loads: int = _LOADS_PER_SETUP_DISPATCH
    most_threads: int = 1024
    iterations_per_block: float = 0.0  # the least that a ring's warming calls for

    @property
    def is_slow(self) -> bool:
        return self.most_blocks < PILOT_BLOCKS

    @classmethod
    def scouted(cls, scout: Measurement, lanes: int, max_dispatch_ms: float) -> "Warming":
        """The scout chases a dense ring of SCOUT_BLOCKS. It can only lower the defaults."""
        blocks = int(SCOUT_BLOCKS * _SCOUTED_SHARE * max_dispatch_ms * 1e6 / _warming_ns(scout))
        blocks = max(blocks, SCOUT_BLOCKS)
        loads = min(_LOADS_PER_SETUP_DISPATCH, _LAPS * blocks * lanes)
        return cls(min(PILOT_BLOCKS, blocks), setup_loads=loads)

    def on_a_cpu(self) -> "Warming":
        """Its caches outlast a dispatch, and its threads take turns: warming would hide a chase."""
        return replace(self, most_blocks=0, most_threads=_CPU_THREADS)

    def after(self, pilot: Measurement, max_dispatch_ms: float) -> "Warming":
        """The pilot chases a dense ring of PILOT_BLOCKS."""
        warming_ns, each_ns = _warming_ns(pilot), pilot.ns_per_iteration
        laps = min(WARMING_NS, max_dispatch_ms * 1e6 / 4) / warming_ns
        return Warming(
            int(PILOT_BLOCKS * max(1, laps)),
            pilot.samples[0].iterations,
            each_ns,
            self.setup_loads,
            iterations_per_block=_CHASED_SHARE * warming_ns / each_ns / PILOT_BLOCKS,
        )

    def iterations_for(self, blocks: int) -> int | None:
        return self.iterations and max(self.iterations, int(self.iterations_per_block * blocks))


def _warming_ns(chase: Measurement) -> float:
    each_ns = chase.ns_per_iteration
    return max(1, min(each.time_ns - each.iterations * each_ns for each in chase.samples))


def dense_ring(path: Path, size_bytes: int) -> Ring:
    """A ring that touches every line of its range, whatever the lines' size and shape."""
    pitch_bytes, lanes = DENSE_BLOCKS[path]
    return Ring(path, max(1, size_bytes // pitch_bytes), pitch_bytes, lanes, pitch_bytes // lanes)


# Bytes in a block, and its lanes. Constant caches serve one address at a time, so one lane.
DENSE_BLOCKS = {"buffer": (128, 4), "image": (256, 16), "constant": (64, 1)}


def chase_job(
    ring: Ring,
    device: DeviceInfo,
    storage_bytes: int,
    warming: Warming | None = None,
    name: str = "ring",
    ballast_bytes: int = 0,
) -> tuple[Job, float]:
    """The job, and the loads in an iteration. Rings of equal `storage_bytes` share a buffer.

    Ballast is read between two laps, so that the caches meet a ring that much larger.
    """
    image = image_holding(name, ring.size_bytes) if ring.path == "image" else None
    storage = Buffer(name, image.size_bytes if image else storage_bytes, "private")
    links: Binding = image or (Uniform(storage) if ring.path == "constant" else storage)
    warming = warming or Warming()
    # Many threads warm a large ring sooner, but have as much in flight as a near cache holds.
    size = min(
        1024 if ring.blocks >= PILOT_BLOCKS else 256,
        warming.most_threads,
        1 << device.max_workgroup_size.bit_length() - 1,
    )
    slots = size // ring.lanes
    vectors = storage_bytes // VECTOR_BYTES if ring.path == "constant" else 1
    steered = (ring.path, device.vendor_id) in _STEERED
    kernel = Kernel(f"chase.{ring.path}", (size, vectors, steered), read_only=(1,))
    blocks_per_iteration = LOADS_PER_ITERATION // (1 if ring.hop_bytes is None else 2)
    stride, image_width = ring.stride, image.width if image else 0
    proof = Checksum(
        ring.lanes, lambda count: count * blocks_per_iteration * stride % ring.blocks + count
    )

    def chase(warm_blocks: int, *loop: int) -> Dispatch:
        turns = math.ceil(warm_blocks / (slots * _BLOCKS_PER_SLOT_AND_TURN))
        push = (*loop, turns, slots * stride % ring.blocks, 0, image_width, *ring.words)
        return Dispatch(kernel, 1, (proof.buffer, links, _CURSOR), push)

    chunk = warming.setup_loads // ring.lanes
    layout = (_PLACE_BYTES[ring.path] // 4, image_width, *ring.words)
    building = [
        Dispatch(
            Kernel("build_ring"),
            256,
            (storage, _CURSOR),
            (first, min(first + chunk, ring.blocks), *layout),
        )
        for first in range(0, ring.blocks, chunk)
    ]
    setup: list[Step] = [*in_parts(building)]
    if image:
        setup.append(Upload(image, storage))
    loop_blocks = _MAX_WARMING_TURNS * slots * _BLOCKS_PER_SLOT_AND_TURN // _LAPS
    warm_inside = ring.blocks <= min(warming.most_blocks, loop_blocks) and not ballast_bytes
    known = warming if warm_inside and ring.blocks > PILOT_BLOCKS else Warming()
    if not warm_inside:
        laps = _LAPS if ring.size_bytes <= _TWO_LAPS_BYTES else 1
        setup += [chase(min(chunk, ring.blocks), 0, 0)] * math.ceil(laps * ring.blocks / chunk)
    if ballast_bytes:
        # The ballast also displaces the ring's page tables, which a stretch of a lap brings back.
        setup += [*ballast(ballast_bytes), chase(min(chunk, ring.blocks // 8), 0, 0)]
    job = Job(
        chase(_LAPS * ring.blocks if warm_inside else 0),
        proof,
        tuple(setup),
        iterations=known.iterations_for(ring.blocks),
        known_ns_per_iteration=known.ns_per_iteration,
        min_iterations=_MIN_ITERATIONS,
        max_iterations=40_000,  # leaves room for the warming loop in lavapipe's count
        differential=True,
        target_ms=0.7,
        max_seconds=0.008,
    )
    return job, LOADS_PER_ITERATION
