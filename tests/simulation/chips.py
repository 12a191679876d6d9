"""Seeded random chips, each family drawn from the ranges of one vendor's published parts."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tests.simulation.caches import Cache, Tlb
from tests.simulation.conditions import Clocking
from vkbench.model.device import DeviceInfo, MemoryType
from vkbench.model.units import GIB, KIB, MIB


@dataclass(frozen=True)
class Chip:
    family: str
    info: DeviceInfo
    warp: int
    cores: int
    engines: int
    issue_cycles: int  # that an engine takes for a warp's instruction
    fma_cycles: int
    clock_ghz: float
    threads_per_core: int
    groups_per_core: int
    registers: int
    register_file: int | None  # None: dedicated
    vector_words: int
    line_bytes: int
    sector_bytes: int
    image_patch: tuple[int, int]
    banks: int | None  # None: shared memory is the cache
    shared_ns: float
    caches: dict
    dram_ns: float
    dram_gbps: float
    tlb: Tlb
    warp_issue_cycles: int = 1  # between two instructions of one warp
    warp_jitter: float = 2  # how far a warp may stray from its place in the order, in warps
    loop_instructions: int = 3  # in each turn, beside its body
    register_grain: int = 8  # a thread's registers are handed out in blocks of so many
    spill_instructions: int = 8  # for each value that has no register
    launch_ns: float = 20  # for each workgroup
    start_ns: float = 2_000  # for each dispatch
    slice_ns: float = 2e6
    submit_ns: float = 500_000
    compile_seconds: float = 0.3
    clocking: Clocking = field(default_factory=Clocking)
    warps_in_step: int = 1  # so many neighbours start together, and draw tickets in order
    ticket_lanes: int | None = None  # if they draw by turns instead, the lanes in a turn
    idle_lanes_skipped: int | None = None  # a part of a warp this wide costs nothing if it is idle
    shared_bytes: int | None = 100 * KIB  # in a core; None: as much as anyone asks for
    shared_reserve_bytes: int = 0  # kept back for each workgroup
    # For a further dispatch in a chain, by what comes between two.
    link_ns: dict = field(
        default_factory=lambda: {"nothing": 600, "barrier": 2_200, "submission": 9_000}
    )
    bus_gbps: float = 24  # a discrete GPU's way to the host's memory
    host_gbps: float = 12  # the host's memcpy, but for reads of memory that it does not cache
    uncached_read_gbps: float = 0.05
    # The fields above describe the driver's default width; these say how other widths differ.
    other_widths: dict = field(default_factory=dict)
    compiled_width: Callable | None = None  # from a kernel's workgroup size and its registers

    @property
    def widths(self):
        return sorted({self.warp, *self.other_widths})

    def at(self, width):
        """The chip as a kernel of this width meets it."""
        changes = {} if width == self.warp else self.other_widths[width]
        return replace(self, warp=width, other_widths={}, compiled_width=None, **changes)

    @property
    def lanes(self):
        return max(self.engines * each // self.at(each).issue_cycles for each in self.widths)


DISCRETE_MEMORY = tuple(
    MemoryType(flags, heap_bytes)
    for flags, heap_bytes in ((1, 8 * GIB), (6, 16 * GIB), (14, 16 * GIB), (7, 256 * MIB))
)
UNIFIED_MEMORY = tuple(MemoryType(flags, 6 * GIB) for flags in (1, 7, 11, 17))

_NEAR = Cache(128 * KIB, 20, 10_000, line_bytes=128)
_FAR = Cache(4 * MIB, 120, 3_000, line_bytes=128, ways=16, index="hashed")
# For tests that change one thing: a desktop chip with nothing hard about it.
PLAIN = Chip(
    family="nvidia",
    info=DeviceInfo(
        "simulated",
        kind="discrete",
        max_workgroup_size=1024,
        max_storage_bytes=4 * GIB - 1,
        max_allocation_bytes=4 * GIB,
        max_uniform_bytes=64 * KIB,
        max_image_size=16384,
        heap_bytes=8 * GIB,
        timestamp_bits=48,
        features=("shaderSubgroupClock",),
        max_shared_bytes=48 * KIB,
        memory_types=DISCRETE_MEMORY,
    ),
    warp=32,
    cores=46,
    engines=4,
    issue_cycles=1,
    fma_cycles=4,
    clock_ghz=1.7,
    threads_per_core=2048,
    groups_per_core=32,
    registers=255,
    register_file=65536,
    vector_words=4,
    line_bytes=128,
    sector_bytes=32,
    image_patch=(2, 2),
    banks=32,
    shared_ns=14,
    caches={
        "buffer": (_NEAR, _FAR),
        "image": (replace(_NEAR, line_bytes=64), _FAR),
        "constant": (Cache(2 * KIB, 12, 10_000), _NEAR, _FAR),
    },
    dram_ns=300,
    dram_gbps=450,
    tlb=Tlb(4096, 2 * MIB, 0),
    launch_ns=2,
    submit_ns=50_000,
    compile_seconds=0.02,
)

# Warps, cores, engines, threads in a core, registers, pool; then each buffer level's sizes in KiB.
FAMILIES = {
    "adreno": ((64, 128), (1, 6), (1, 2, 3), (1024, 2048), (128, 184), (49152, 98304),
               [(128, 256, 384, 512, 1024), (2048, 3072, 6144)]),
    "mali": ((4, 8, 16), (1, 24), (2, 3, 4), (768, 1024, 2048), (64,), (32768, 65536, None),
             [(16, 32, 64), (256, 512, 1024, 2048), (6144, 8192)]),
    "amd": ((32, 64), (4, 120), (2, 4), (1024, 2048, 2560), (256,), (65536, 98304, 131072),
            [(16, 32), (128, 256), (2048, 3072, 4096, 6144), (32768, 65536, 98304, 262144)]),
    "intel": ((8, 16, 32), (2, 32), (4, 8, 16), (1024, 2048), (64, 128), (None,),
              [(48, 64, 192), (1536, 3840, 16384), (98304,)]),
    "apple": ((32,), (4, 76), (4,), (1536, 3072), (128,), (53248,),
              [(8, 12), (256, 768, 1536), (8192, 24576, 49152)]),
    "nvidia": ((32,), (10, 200), (2, 4), (1024, 1536, 2048), (255,), (65536,),
               [(48, 96, 120, 216), (2048, 5632, 20480), (61440, 98304)]),
}  # fmt: skip
MOBILE = ("adreno", "mali")
# Entries, and the size of a page.
TLBS = ((16, 2 * MIB), (64, 2 * MIB), (256, 64 * KIB), (4096, 2 * MIB))
MOBILE_TLBS = ((512, 4 * KIB), (64, 64 * KIB), (64, 2 * MIB))


def random_chip(seed):
    rng = random.Random(seed)
    family = list(FAMILIES)[seed % len(FAMILIES)]
    warps, cores, engines, threads, registers, pools, sizes = FAMILIES[family]
    warp, mobile = rng.choice(warps), family in MOBILE
    core_count, clock_ghz = rng.randint(*cores), rng.uniform(0.5, 1.0) * (1 if mobile else 2.6)
    sizes = sizes[: rng.randint(max(1, len(sizes) - 1), len(sizes))]
    near_gbps = core_count * clock_ghz * rng.choice((32, 64, 128))
    line_bytes = rng.choice((64, 128))
    sizes = [rng.choice(each) * KIB for each in sizes]
    buffer = _levels(rng, sizes, line_bytes, clock_ghz, near_gbps)
    dram_ns = buffer[-1].latency_ns * rng.uniform(1.4, 3)
    patch = rng.choice(((2, 1), (2, 2), (4, 1), (1, 4), (4, 2)))
    image = _in_front(rng, rng.choice((1, 2, 4)) * KIB, buffer) if mobile else buffer
    entries, page_bytes = rng.choice(MOBILE_TLBS if mobile else TLBS)
    threads_per_core = rng.choice(threads)
    issue_cycles = rng.choice((1, 1, 2)) if family in ("amd", "nvidia", "intel") else 1
    info = DeviceInfo(
        name=f"simulated {family} {seed}",
        kind="integrated" if mobile else "discrete",
        max_workgroup_size=min(rng.choice((512, 1024)) if mobile else 1024, threads_per_core),
        max_storage_bytes=rng.choice((128 * MIB, 2 * GIB)) if mobile else 4 * GIB - 1,
        max_allocation_bytes=4 * GIB,
        max_uniform_bytes=64 * KIB,
        max_image_size=16384,
        heap_bytes=8 * GIB,
        timestamp_bits=48,
        features=("shaderSubgroupClock",) if issue_cycles > 1 or rng.random() < 0.7 else (),
        memory_types=UNIFIED_MEMORY if mobile else DISCRETE_MEMORY,
    )
    return Chip(
        family=family,
        info=info,
        warp=warp,
        cores=core_count,
        engines=rng.choice(engines),
        issue_cycles=issue_cycles,
        fma_cycles=rng.choice((4, 5, 6, 8)),
        clock_ghz=clock_ghz,
        threads_per_core=threads_per_core,
        groups_per_core=rng.choice((16, 32, 64)),
        registers=rng.choice(registers),
        register_file=rng.choice(pools),
        vector_words=rng.choice((2, 4, 4)),
        line_bytes=line_bytes,
        sector_bytes=rng.choice((32, line_bytes)),
        image_patch=patch,
        banks=None if family == "mali" else rng.choice((16, 32, 32, 64)),
        shared_ns=buffer[0].latency_ns * (1 if family == "mali" else rng.uniform(0.4, 0.7)),
        caches={
            "buffer": buffer,
            "image": (replace(image[0], line_bytes=16 * patch[0] * patch[1]), *image[1:]),
            "constant": _in_front(rng, rng.choice((1, 2)) * KIB, buffer),
        },
        dram_ns=dram_ns,
        dram_gbps=buffer[-1].gbps / rng.uniform(1.5, 4),
        tlb=Tlb(
            entries, page_bytes, dram_ns * rng.uniform(0.02, 0.2), rng.choice(("lru", "random"))
        ),
        warp_issue_cycles=rng.choice((1, 1, 2)),
        warp_jitter=rng.choice((0.4, 2, 8)),
        spill_instructions=rng.choice((4, 8, 16)),
        launch_ns=rng.uniform(10, 40) if mobile else rng.uniform(1, 4),
        start_ns=rng.uniform(2_000, 20_000 if mobile else 6_000),
        slice_ns=rng.choice((1e6, 2e6, 2e6)),
        submit_ns=500_000 if mobile else 50_000,
        compile_seconds=0.1 if mobile else 0.02,
        shared_bytes=None if family == "mali" else rng.choice((32, 64, 100, 128)) * KIB,
    )


def _levels(rng, sizes, line_bytes, clock_ghz, gbps):
    levels, latency_ns = [], rng.uniform(30, 80) / clock_ghz
    for size_bytes in sizes:
        ways = rng.choice((8, 16, 16) if levels else (4, 8, 16))
        policy = rng.choice(("lru", "lru", "lru", "random", "bimodal"))
        index = rng.choice(("paged", "hashed") if levels else ("linear", "linear", "hashed"))
        levels.append(Cache(size_bytes, latency_ns, gbps, line_bytes, ways, policy, index))
        latency_ns *= rng.uniform(1.4, 4)
        gbps /= rng.uniform(1.3, 3)
    return tuple(levels)


def _in_front(rng, size_bytes, levels):
    latency_ns = levels[0].latency_ns / rng.uniform(1.4, 3)
    return (Cache(size_bytes, latency_ns, levels[0].gbps, ways=rng.choice((4, 8))), *levels)
