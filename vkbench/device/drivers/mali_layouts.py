"""Where each Mali keeps the counters that a compute kernel needs, and what follows from them.

Indices and formulas are those of Arm's counter specification, in libGPUCounters.
"""

from collections.abc import Mapping

from vkbench.device.drivers.source import Figures, Tally, ratios

FRONT_END, TILER, MEMORY, CORE = range(4)
CORE_BEAT_BYTES = 16  # between a core and the L2
SPECIAL_CYCLES = 4  # that the special-function unit takes for a warp
# The product numbers of each architecture. Midgard's counters count other things, and are not read.
PRODUCTS = {
    6: (0, 1),  # G71, G72
    7: (0, 1, 2, 3),  # G51, G76, G52, G31
    9: (0, 1, 2, 3, 4, 5),  # G77, G57, G78, G57, G68, G78AE
    10: (2, 3, 4, 7),  # G710, G510, G310, G610
    11: (2, 3),  # G715, G615
    12: (0, 1),  # G720, G620
    13: (0, 1),  # G725, G625
    14: (0, 1, 3),  # G1 Ultra, Premium, Pro
}
_MEMORY = {
    "l2_lookups": 26,
    "dram_reads": 29,
    "dram_read_beats": 32,
    "dram_stalls": 33,
    "dram_write_beats": 47,
}
_CORE = {
    "fragment_warps": 9,
    "compute_warps": 24,
    "core_cycles": 26,
    "full_reads": 44,
    "partial_reads": 45,
    "full_writes": 46,
    "partial_writes": 47,
    "atomics": 48,
    "load_beats": 56,
    "texture_beats": 58,
    "store_beats": 61,
}
_TEXTURE_STAGES = (35, 43, 88, 89, 90, 92, 93, 94)  # from the G720 on, any may be the slowest

Layout = Mapping[int, Mapping[str, int]]  # by type of block, each counter's index


def layout_of(architecture: int, product: int) -> Layout:
    core = dict(_CORE)
    if architecture <= 7:  # Bifrost
        core |= {"instructions": 28, "diverged": 29, "texture": 40 if architecture == 6 else 43}
    else:
        core |= {"fma": 27, "convert": 28, "special": 29, "diverged": 31, "texture": 39}
    if architecture >= 9 or (architecture, product) in ((7, 1), (7, 2)):
        core |= {"wide_warps": 17, "full_warps": 21}
    if 7 <= architecture <= 13:
        core["other_store_beats"] = 63
    if architecture >= 11:
        core["narrow"] = 5
    if architecture >= 12:
        core |= {f"texture_{index}": index for index in _TEXTURE_STAGES}
    if architecture >= 13:
        core["second_slot"] = 118
    cycles = 4 if architecture == 10 or architecture >= 12 else 6
    return {FRONT_END: {"gpu_cycles": cycles}, MEMORY: _MEMORY, CORE: core}


def figures_of(tally: Tally, architecture: int, cores: int, slices: int, bus_bytes: int) -> Figures:
    """Streamline divides a unit's work by the cycles in which its own core was active. Dividing
    by the whole chip's keeps one busy core from passing for a busy GPU."""
    top, own = tally["top_clock"], tally["core_clock"]
    cycles = cores * tally["gpu_cycles"] * (own / top if own and top else 1)
    busy = {"cores_active": tally["core_cycles"], **_arithmetic_cycles(tally, architecture)}
    reads = tally["full_reads"] + tally["partial_reads"]
    busy["load_store"] = reads + tally["full_writes"] + tally["partial_writes"] + tally["atomics"]
    stages = (tally.get(f"texture_{index}", 0) for index in _TEXTURE_STAGES)
    busy["texture"] = max(tally["texture"], *stages)
    issued = sum(tally.get(name, 0) for name in ("instructions", "fma", "convert", "special"))
    warps, ns = tally["compute_warps"] + tally["fragment_warps"], tally["ns"]
    stored = tally["store_beats"] + tally.get("other_store_beats", 0)
    derived = {
        "gpu_active_percent": (tally["gpu_cycles"], top),
        "active_cycles_mhz": (1e3 * tally["gpu_cycles"], ns),
        "dram_read_gbps": (bus_bytes * tally["dram_read_beats"], ns),
        "dram_write_gbps": (bus_bytes * tally["dram_write_beats"], ns),
        "dram_stall_percent": (tally["dram_stalls"], slices * tally["gpu_cycles"]),
        "l2_read_gbps": (CORE_BEAT_BYTES * (tally["load_beats"] + tally["texture_beats"]), ns),
        "l2_write_gbps": (CORE_BEAT_BYTES * stored, ns),
        "l2_miss_percent": (tally["dram_reads"], tally["l2_lookups"]),
        "partial_reads_percent": (tally["partial_reads"], reads),
        "diverged_percent": (tally["diverged"], issued),
        "narrow_percent": (tally.get("narrow"), issued),
        "full_warps_percent": (tally.get("full_warps"), warps),
        "over_32_registers_percent": (tally.get("wide_warps"), warps),
    }
    units = {f"{name}_percent": (each, cycles) for name, each in busy.items()}
    has_cores = tally["core_cycles"] > 0  # a block that the driver withholds reads as zeros
    return Figures(ratios(units) if has_cores else {}, ratios(derived))


def _arithmetic_cycles(tally: Tally, architecture: int) -> dict[str, float]:
    """Which pipes share an issue slot changes with each generation."""
    if architecture <= 7:
        return {"arithmetic": tally["instructions"]}
    fma, convert, special = tally["fma"], tally["convert"], tally["special"]
    if architecture == 9:
        issue = max(fma, convert)
    elif architecture == 10:
        issue = fma + convert + special
    elif architecture <= 12:
        issue = convert + special + max(0, fma - convert - special) / 2
    else:
        issue = max(fma + convert + special - tally["second_slot"], tally["second_slot"])
    return {
        "arithmetic": max(issue, SPECIAL_CYCLES * special),
        "fma": fma / (2 if architecture >= 11 else 1),
        "convert": convert / (2 if architecture >= 13 else 1),
        "special": SPECIAL_CYCLES * special,
    }
