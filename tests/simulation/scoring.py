"""Runs the real sweeps and readers on simulated chips, and scores them against the truth.

For the full score: python -m tests.simulation.scoring 1000 1200 (the first seed, and the end)
"""

import sys
from collections import Counter

from tests.simulation.chips import random_chip
from tests.simulation.gpu import LOOP_REGISTERS, SimulatedBench
from vkbench.aspects.levels import PATHS
from vkbench.aspects.registry import with_prerequisites
from vkbench.aspects.working_sets import DRAM_BYTES
from vkbench.kernels.paths import device_reach
from vkbench.probe.running import read_aspect, sweep_aspect

SIMULATED = (
    "Occupancy",
    "RegCount",
    "BufferVecWidth",
    "BufferCachelineSize",
    "ImageCachelineSize",
    "LocalMemBanks",
    "BufferBandwidth",
    "ConstCacheHierarchyPChase",
)
# How far from the truth a right answer may be; counts and words must be exact.
SIZE, LATENCY, RATE, REGISTER_FILE = 0.35, 0.15, 0.1, 0.12


def run_aspects(bench, names=SIMULATED):
    results = {}
    for aspect in with_prerequisites(names):
        context = aspect.context(bench.device, results)
        results[aspect.name] = read_aspect(aspect, sweep_aspect(aspect, bench, context), context)
    return results


def truths(chip):
    """(aspect, finding, true value, tolerance) for all that this chip lets anyone see."""
    width, height = chip.image_patch
    direction = "square" if width == height else "xy"[height > width]
    bench = SimulatedBench(chip)
    live = chip.registers - LOOP_REGISTERS
    pooled = bench._resident(128, chip.registers // 2) > bench._resident(128, chip.registers)
    sizes = [size for size in (64, 128, 256, 512, 1024) if size <= chip.info.max_workgroup_size]
    rows = [
        ("WarpSizeMethodA", "warp_size", chip.warp, 0),
        ("WarpSizeMethodB", "warp_size", chip.warp, 0),
        ("CoreCount", "cores", chip.cores, 0),
        ("AluCount", "engines_per_core", chip.engines, 0),
        ("AluCount", "fp32_lanes_per_core", chip.lanes, 0),
        ("AluCount", "clock_mhz", chip.clock_ghz * 1000, 0.05),
        ("Occupancy", "threads_per_core", max(n * bench._resident(n, 8) for n in sizes), 0),
        ("RegCount", "registers_per_thread", live, 0.03),
        ("RegCount", "register_file", "pooled" if pooled else "dedicated", 0),
        ("BufferVecWidth", "vector_width_words", chip.vector_words, 0),
        ("BufferCachelineSize", "line_bytes", chip.line_bytes, 0),
        ("BufferCachelineSize", "sector_bytes", chip.sector_bytes, 0),
        ("ImageCachelineSize", "line_bytes", width * height * 16, 0),
        ("ImageCachelineSize", "line_direction", direction, 0),
        ("LocalMemBanks", "banks", chip.banks, 0),
        ("LocalMemBanks", "faster_than_cache", "yes" if chip.banks else "no", 0),
        ("BufferBandwidth", "level1_read_gbps", chip.caches["buffer"][0].gbps, RATE),
    ]  # fmt: skip
    if pooled:
        rows.append(("RegCount", "registers_per_core", chip.register_file, REGISTER_FILE))
    for path, (aspect, _) in PATHS.items():
        reach = min(DRAM_BYTES, device_reach(chip.info, path)[0])
        seen = [cache for cache in chip.caches[path] if 2 * cache.size_bytes <= reach]
        for number, cache in enumerate(seen, 1):
            rows.append((aspect, f"level{number}_size_bytes", cache.size_bytes, SIZE))
            rows.append((aspect, f"level{number}_latency_ns", *_translated(chip, cache.latency_ns)))
        # A cache about as large as the sweep may show or not, so its count is not scored.
        if all(each in seen or each.size_bytes > 2 * reach for each in chip.caches[path]):
            rows.append((aspect, "cache_levels", len(seen), 0))
        dram = _translated(chip, chip.dram_ns) if reach == DRAM_BYTES else (None, 0)
        rows.append((aspect, "dram_latency_ns", *dram))
    if chip.info.buffer_limit()[0] >= DRAM_BYTES:
        rows.append(("BufferBandwidth", "dram_read_gbps", chip.dram_gbps, RATE))
    return rows


def _translated(chip, latency_ns):
    """A load really takes anything from the bare latency to that plus address translation."""
    return latency_ns * (1 + chip.translation[1] / 2), LATENCY + chip.translation[1] / 2


def verdict(finding, truth, tolerance):
    """A miss whose interval owns up to it, by holding the truth, is inconclusive and not wrong."""
    if truth is None or finding is None:
        return "inconclusive" if truth is not None else "wrong" if finding else "right"
    if isinstance(truth, str):
        return "right" if finding.value == truth else "wrong"
    if max(finding.value / truth, truth / finding.value) <= 1 + tolerance:
        return "right"
    covered = (finding.low or 0) <= truth <= (finding.high or float("inf"))
    return "inconclusive" if covered else "wrong"


def score(seeds):
    """How many findings got each verdict, and a line for each that was not right."""
    counts, misses = Counter(), []
    for seed in seeds:
        chip = random_chip(seed)
        results = run_aspects(SimulatedBench(chip, seed))
        for aspect, name, truth, tolerance in truths(chip):
            result = results[aspect]
            finding = result.findings.get(name)
            outcome = verdict(finding, truth, tolerance)
            counts[outcome] += 1
            if outcome != "right":
                said = finding.value if finding else result.unknown.get(name, result.reason)
                misses.append(f"{outcome} {aspect}.{name} seed {seed}: {said}, truly {truth}")
    return counts, misses


if __name__ == "__main__":
    tally, lines = score(range(*map(int, sys.argv[1:])))
    print(*sorted(lines), sep="\n")
    print({outcome: f"{count} ({count / tally.total():.2%})" for outcome, count in tally.items()})
