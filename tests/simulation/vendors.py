"""Chips shaped like AMD's, Intel's, Qualcomm's and Arm's, each with its driver's habits.

Wave widths and limits follow Mesa's drivers, except where a chip names another driver. Counts,
clocks and cache sizes are near those of the named part. Latencies, cache rates, replacement
policies, TLBs and an Adreno's engines are plausible values. None was measured on such a chip.
"""

from dataclasses import replace

from tests.simulation.caches import Cache, Tlb
from tests.simulation.chips import DISCRETE_MEMORY, PLAIN, UNIFIED_MEMORY, Chip
from tests.simulation.conditions import Clocking
from vkbench.model.device import DeviceInfo
from vkbench.model.units import GIB, KIB, MIB

UINT32_MAX = 2**32 - 1
SHARED = {"amd": 64 * KIB, "intel": 128 * KIB, "adreno": 32 * KIB, "mali": None}  # in a core
CLOCK = ("shaderSubgroupClock",)


def rdna_width(size, registers):
    """RADV: wave64, but for workgroups that fit a wave32."""
    return 32 if size <= 32 else 64


def xe_width(size, registers):
    """ANV: SIMD16, unless the workgroup fits SIMD8 or its values would spill."""
    return 8 if size <= 8 or (registers > 64 and size <= 512) else 16


def adreno_width(size, registers):
    """Turnip: doubled, unless the workgroup fits a single wave. Here the registers always fit."""
    return 64 if size <= 64 else 128


def _chip(family, info, levels, image=None, constant=None, **fields) -> Chip:
    """Images and constants take the buffers' path, unless they are given their own."""
    first, *rest = image or levels
    width, height = fields.get("image_patch", PLAIN.image_patch)
    caches = {
        "buffer": levels,
        "image": (replace(first, line_bytes=16 * width * height), *rest),
        "constant": constant or levels,
    }
    line_bytes = levels[0].line_bytes
    fields = {"line_bytes": line_bytes, "sector_bytes": line_bytes} | fields
    memory = DISCRETE_MEMORY if info.kind == "discrete" else UNIFIED_MEMORY
    info, fields = replace(info, memory_types=memory), {"shared_bytes": SHARED[family]} | fields
    return replace(PLAIN, family=family, info=info, caches=caches, **fields)


_RADV = DeviceInfo(
    "",
    kind="discrete",
    subgroup_size=64,
    max_workgroup_size=1024,
    max_workgroup_count=(UINT32_MAX, 65535, 65535),
    max_shared_bytes=64 * KIB,
    max_uniform_bytes=UINT32_MAX,
    max_storage_bytes=UINT32_MAX,
    max_allocation_bytes=4 * GIB - 4,
    max_image_size=16384,
    heap_bytes=8 * GIB,
    timestamp_period_ns=10,
    timestamp_bits=64,
    features=CLOCK,
)
# The firmware trims the clock all the time, to stay at a limit on power.
_RADEON_CLOCK = Clocking(ramp=(4, 2, 1.3, 1.1), ramp_step_seconds=0.02, wander=0.015)

GCN = _chip(
    "amd",
    replace(_RADV, name="like a Radeon RX Vega 56", timestamp_period_ns=1000 / 27),
    (Cache(16 * KIB, 85, 5_200, ways=64), Cache(4 * MIB, 165, 1_500, ways=16, index="hashed")),
    warp=64,
    cores=56,
    issue_cycles=4,
    clock_ghz=1.47,
    threads_per_core=2560,
    groups_per_core=16,
    registers=256,
    register_grain=4,
    shared_ns=42,
    dram_ns=310,
    dram_gbps=370,
    clocking=_RADEON_CLOCK,
)

_RDNA_INFO = replace(_RADV, subgroup_sizes=(32, 64), max_workgroup_subgroups=UINT32_MAX)


def _rdna_levels(sizes, gbps):
    latencies, indexes = (28, 48, 85, 145), ("linear", "linear", "hashed", "hashed")
    return tuple(
        Cache(size, ns, rate, 128, 16, index=index)
        for size, ns, rate, index in zip(sizes, latencies, gbps, indexes, strict=True)
    )


RDNA2 = _chip(
    "amd",
    replace(_RDNA_INFO, name="like a Radeon RX 6700 XT"),
    _rdna_levels((16 * KIB, 128 * KIB, 3 * MIB, 96 * MIB), (12_000, 5_000, 3_000, 1_300)),
    warp=64,
    cores=20,
    shared_bytes=128 * KIB,
    issue_cycles=2,
    fma_cycles=5,
    clock_ghz=2.5,
    threads_per_core=4096,
    registers=256,
    register_file=131072,
    image_patch=(4, 2),
    shared_ns=18,
    dram_ns=260,
    dram_gbps=360,
    idle_lanes_skipped=32,
    other_widths={32: {"issue_cycles": 1, "threads_per_core": 2048, "register_grain": 16}},
    compiled_width=rdna_width,
    clocking=_RADEON_CLOCK,
)

# A wave64 issues to both halves of a SIMD at once; a wave32 whose FMAs are not paired uses one.
RDNA3 = _chip(
    "amd",
    replace(_RDNA_INFO, name="like a Radeon RX 7900 XTX", heap_bytes=24 * GIB),
    _rdna_levels((32 * KIB, 256 * KIB, 6 * MIB, 96 * MIB), (29_000, 14_000, 7_000, 2_700)),
    image_patch=(4, 2),
    warp=64,
    cores=48,
    shared_bytes=128 * KIB,
    fma_cycles=5,
    clock_ghz=2.4,
    threads_per_core=4096,
    registers=256,
    register_file=196608,
    register_grain=12,
    shared_ns=15,
    dram_ns=240,
    dram_gbps=900,
    other_widths={32: {"threads_per_core": 2048, "register_grain": 24}},
    compiled_width=rdna_width,
    clocking=_RADEON_CLOCK,
)

_XE_INFO = replace(
    _RADV,
    subgroup_size=32,
    subgroup_sizes=(8, 16, 32),
    max_workgroup_count=(65535, 65535, 65535),
    max_uniform_bytes=128 * MIB,
    timestamp_period_ns=1000 / 19.2,
    timestamp_bits=36,
)


def _xe(slots):
    """Sixteen engines of 8 lanes. A wave has 128 registers of 8 words, whatever its width."""

    def at(width):
        return {
            "issue_cycles": width // 8,
            "threads_per_core": 16 * slots * width,
            "registers": 128 * 8 // width,
        }

    return at(32) | {
        "engines": 16,
        "warp_issue_cycles": 2,
        "fma_cycles": 8,
        "register_file": None,
        "banks": 16,
        "other_widths": {8: at(8), 16: at(16)},
        "compiled_width": xe_width,
        "clocking": Clocking(ramp=(4, 3, 2.2, 1.7, 1.3, 1.1), ramp_step_seconds=0.016),
    }


XE_LP = _chip(
    "intel",
    replace(
        _XE_INFO,
        name="like an Iris Xe, with the buffer range of Intel's own driver",
        kind="integrated",
        max_workgroup_subgroups=64,
        max_storage_bytes=1_073_741_820,
    ),
    (Cache(64 * KIB, 75, 500), Cache(3840 * KIB, 150, 330, ways=16, index="hashed")),
    cores=6,
    clock_ghz=1.3,
    shared_ns=35,
    dram_ns=400,
    dram_gbps=55,
    **_xe(slots=7),
)

XE_HPG = _chip(
    "intel",
    replace(_XE_INFO, name="like an Arc A770", max_workgroup_subgroups=128, heap_bytes=16 * GIB),
    (Cache(192 * KIB, 40, 9_800), Cache(16 * MIB, 110, 2_400, ways=16, index="hashed")),
    cores=32,
    clock_ghz=2.4,
    shared_ns=22,
    dram_ns=380,
    dram_gbps=480,
    **_xe(slots=8),
)

_PHONE_INFO = DeviceInfo(
    "",
    kind="integrated",
    max_workgroup_size=1024,
    max_shared_bytes=32 * KIB,
    max_uniform_bytes=64 * KIB,
    max_storage_bytes=128 * MIB,
    max_image_size=16384,
    heap_bytes=8 * GIB,
    timestamp_period_ns=1000 / 19.2,
    timestamp_bits=48,
)
_PHONE = {
    "tlb": Tlb(512, 64 * KIB, 30),
    "launch_ns": 20,
    "start_ns": 10_000,
    "submit_ns": 500_000,
    "compile_seconds": 0.1,
    "fma_cycles": 6,
    "loop_instructions": 12,
    "clocking": Clocking(doze_seconds=0.08, ramp=(3, 2.2, 1.6, 1.2), ramp_step_seconds=0.05),
}


def _adreno(info, levels, **fields):
    texture, constant = Cache(KIB, 65, 2 * levels[0].gbps), Cache(2 * KIB, 55, levels[0].gbps)
    fields = _PHONE | {"registers": 192, "register_file": 49152, "image_patch": (2, 1)} | fields
    return _chip("adreno", info, levels, (texture, *levels), (constant, *levels), **fields)


# Qualcomm's driver lets no width be required. ArchProbe's tickets here run on for two waves.
ADRENO_640 = _adreno(
    replace(_PHONE_INFO, name="like an Adreno 640, with Qualcomm's driver", subgroup_size=64),
    (Cache(128 * KIB, 113, 96),),
    warp=64,
    cores=3,
    clock_ghz=0.585,
    threads_per_core=1024,
    shared_ns=60,
    dram_ns=350,
    dram_gbps=30,
    warps_in_step=2,
)

ADRENO_740 = _adreno(
    replace(
        _PHONE_INFO,
        name="like an Adreno 740",
        subgroup_size=128,
        subgroup_sizes=(64, 128),
        max_workgroup_subgroups=16,
        max_workgroup_size=2048,
    ),
    (Cache(256 * KIB, 105, 420), Cache(6 * MIB, 210, 130, ways=16, index="hashed")),
    warp=128,
    cores=6,
    issue_cycles=2,
    clock_ghz=0.68,
    shared_ns=45,
    dram_ns=380,
    dram_gbps=60,
    warps_in_step=2,
    other_widths={64: {"issue_cycles": 1, "threads_per_core": 1024}},
    compiled_width=adreno_width,
)


def _mali(info, near, far, **fields):
    """Shared memory is the load/store cache. Past 32 registers a core holds half its threads."""
    usual = {"registers": 64, "register_grain": 32, "banks": None, "shared_ns": near.latency_ns}
    fields = _PHONE | usual | fields
    texture = replace(near, latency_ns=1.3 * near.latency_ns)
    file = 32 * fields["threads_per_core"]
    return _chip("mali", info, (near, far), (texture, far), register_file=file, **fields)


BIFROST = _mali(
    replace(
        _PHONE_INFO,
        name="like a Mali-G52 MC2, with Arm's driver",
        subgroup_size=8,
        max_workgroup_size=384,
        heap_bytes=4 * GIB,
        timestamp_period_ns=1000 / 13,
    ),
    Cache(16 * KIB, 38, 54, ways=4),
    Cache(128 * KIB, 95, 27, index="hashed"),
    warp=8,
    cores=2,
    engines=3,
    clock_ghz=0.85,
    threads_per_core=768,
    dram_ns=330,
    dram_gbps=11,
)

# PanVK has no timestamps, so this one is timed by the host.
VALHALL = _mali(
    replace(
        _PHONE_INFO,
        name="like a Mali-G610 MP4",
        subgroup_size=16,
        subgroup_sizes=(16,),
        max_workgroup_subgroups=64,
        max_uniform_bytes=MIB,
        max_storage_bytes=UINT32_MAX,
        max_allocation_bytes=UINT32_MAX,
        timestamp_period_ns=1,
        timestamp_bits=0,
    ),
    Cache(32 * KIB, 30, 256, ways=4),
    Cache(MIB, 85, 128, index="hashed"),
    warp=16,
    cores=4,
    clock_ghz=1.0,
    threads_per_core=2048,
    dram_ns=300,
    dram_gbps=24,
)

VENDOR_CHIPS = {
    "gcn": GCN,
    "rdna2": RDNA2,
    "rdna3": RDNA3,
    "xe-lp": XE_LP,
    "xe-hpg": XE_HPG,
    "adreno640": ADRENO_640,
    "adreno740": ADRENO_740,
    "bifrost": BIFROST,
    "valhall": VALHALL,
}
