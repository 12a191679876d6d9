"""A simulated chip as slow as the Pixel 4's."""

from tests.simulation.caches import Cache, Tlb
from tests.simulation.chips import UNIFIED_MEMORY, Chip
from vkbench.model.device import DeviceInfo
from vkbench.model.units import GIB, KIB, MIB

CACHE = Cache(128 * KIB, 113, 96)
PIXEL_4 = Chip(
    family="adreno",
    info=DeviceInfo(
        "as slow as a Pixel 4",
        kind="integrated",
        subgroup_size=64,
        max_workgroup_size=1024,
        max_shared_bytes=32 * KIB,
        max_uniform_bytes=64 * KIB,
        max_storage_bytes=GIB // 2,
        max_image_size=16384,
        heap_bytes=6 * GIB,
        timestamp_bits=48,
        features=("shaderFloat16", "shaderInt16", "subgroupShuffle", "subgroupArithmetic"),
        memory_types=UNIFIED_MEMORY,
    ),
    warp=64,
    cores=3,
    engines=4,
    issue_cycles=1,
    fma_cycles=6,
    clock_ghz=0.58,  # 768 lanes: 890 GFLOP/s
    threads_per_core=2048,
    groups_per_core=32,
    registers=184,
    register_file=98304,
    vector_words=4,
    line_bytes=64,
    sector_bytes=64,
    image_patch=(2, 1),
    banks=32,
    shared_ns=60,
    caches={
        "buffer": (CACHE,),
        "image": (Cache(KIB, 70, 96, line_bytes=32), CACHE),
        "constant": (Cache(2 * KIB, 60, 96), CACHE),
    },
    dram_ns=350,
    dram_gbps=30,
    tlb=Tlb(512, 2 * MIB, 0),
    shared_bytes=32 * KIB,
)
