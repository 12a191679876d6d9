"""Seeded random chips, each family drawn from the ranges of one vendor's published parts."""

import random
from dataclasses import dataclass

from vkbench.model.device import DeviceInfo
from vkbench.model.units import GIB, KIB, MIB


@dataclass(frozen=True)
class Cache:
    size_bytes: int
    latency_ns: float
    gbps: float
    miss_curve: str  # "cliff" (LRU), "ramp" (hashed sets), "smooth" (S-shaped) or "tail" (random)


@dataclass(frozen=True)
class Chip:
    family: str
    info: DeviceInfo
    warp: int
    cores: int
    engines: int
    issue_cycles: int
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
    translation: tuple[int, float]  # the span from which it costs, and its share of DRAM's latency
    noise: float = 0.05
    throttles: bool = True

    @property
    def lanes(self):
        return self.engines * self.warp // self.issue_cycles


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


def random_chip(seed):
    rng = random.Random(seed)
    family = list(FAMILIES)[seed % len(FAMILIES)]
    warps, cores, engines, threads, registers, pools, sizes = FAMILIES[family]
    warp, mobile = rng.choice(warps), family in MOBILE
    core_count, clock_ghz = rng.randint(*cores), rng.uniform(0.5, 1.0) * (1 if mobile else 2.6)
    sizes = sizes[: rng.randint(max(1, len(sizes) - 1), len(sizes))]
    near_gbps = core_count * clock_ghz * rng.choice((32, 64, 128))
    buffer = _levels(rng, [rng.choice(each) * KIB for each in sizes], clock_ghz, near_gbps)
    line_bytes = rng.choice((64, 128))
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
        vector_words=rng.choice((2, 4, 4, 8)),
        line_bytes=line_bytes,
        sector_bytes=rng.choice((32, line_bytes)),
        image_patch=rng.choice(((2, 1), (2, 2), (4, 1), (1, 4), (4, 2))),
        banks=None if family == "mali" else rng.choice((16, 32, 32, 64)),
        shared_ns=buffer[0].latency_ns * (1 if family == "mali" else rng.uniform(0.4, 0.7)),
        caches={
            "buffer": buffer,
            "image": _in_front(rng, rng.choice((1, 2, 4)) * KIB, buffer) if mobile else buffer,
            "constant": _in_front(rng, rng.choice((1, 2)) * KIB, buffer),
        },
        dram_ns=buffer[-1].latency_ns * rng.uniform(1.4, 3),
        dram_gbps=buffer[-1].gbps / rng.uniform(1.5, 4),
        translation=(rng.choice((4, 16, 64)) * MIB, rng.choice((0, 0, 0.1, 0.25))),
    )


def _levels(rng, sizes, clock_ghz, gbps):
    levels, latency_ns = [], rng.uniform(30, 80) / clock_ghz
    for size_bytes in sizes:
        curve = rng.choice(("cliff", "ramp", "ramp", "smooth", "tail"))
        levels.append(Cache(size_bytes, latency_ns, gbps, curve))
        latency_ns *= rng.uniform(1.4, 4)
        gbps /= rng.uniform(1.3, 3)
    return tuple(levels)


def _in_front(rng, size_bytes, levels):
    first = levels[0]
    return (Cache(size_bytes, first.latency_ns / rng.uniform(1.4, 3), first.gbps, "ramp"), *levels)
