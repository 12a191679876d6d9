"""Runs the real core, sweeps and readers on simulated chips, and scores them against the truth.

python -m tests.simulation.scoring FIRST_SEED END_SEED [CONDITION ...] [--aspects NAME,NAME]
                                   [--chips all|NAME,NAME]
"""

import logging
import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

import fire

from tests.simulation.chips import random_chip
from tests.simulation.conditions import CONDITIONS
from tests.simulation.gpu import run_aspects, simulated
from tests.simulation.kernels import BRANCH_INSTRUCTIONS, LOOP_REGISTERS, resident_groups
from tests.simulation.vendors import VENDOR_CHIPS
from vkbench.aspects.levels import PATHS
from vkbench.aspects.working_sets import DRAM_BYTES
from vkbench.kernels.paths import device_reach
from vkbench.probe import largest_workgroup, wave_widths

SCORED = (
    "Occupancy",
    "RegCount",
    "BufferVecWidth",
    "BufferCachelineSize",
    "ImageCachelineSize",
    "LocalMemBanks",
    "BufferBandwidth",
    "ConstCacheHierarchyPChase",
)
VERDICTS = RIGHT, WITHHELD, WRONG = "right", "withheld or bounded", "wrong and sure"
# How far from the truth a right answer may be; counts and words must be exact.
SIZE, SPEED, REGISTERS = 0.15, 0.1, 0.03
MOST_LEVELS = 8


@dataclass(frozen=True)
class Truth:
    aspect: str
    name: str
    value: float | str | None  # None: the chip has no such thing
    tolerance: float = 0
    most: float | None = None  # where anything from the value up to this is true


@dataclass(frozen=True)
class Outcome:
    seed: int
    condition: str
    aspect: str
    verdict: str
    text: str


def truths(chip, step=1.0):
    """All that this chip lets anyone see. After a step of the clock, either speed is true."""

    def rate(aspect, name, value):
        return Truth(aspect, name, value / step, SPEED, value)

    width, height = chip.image_patch
    direction = "square" if width == height else "xy"[height > width]
    narrow = chip.at(chip.widths[0])  # the width with the most registers for a thread
    full, half = (resident_groups(narrow, 128, narrow.registers // share) for share in (1, 2))
    rows = [
        *_widths(chip),
        Truth("CoreCount", "cores", chip.cores),
        Truth("AluCount", "engines_per_core", chip.engines),
        Truth("AluCount", "fp32_lanes_per_core", chip.lanes),
        rate("AluCount", "clock_mhz", chip.clock_ghz * 1000),
        rate("Gflops", "fp32_gflops", 2 * chip.cores * chip.lanes * chip.clock_ghz),
        Truth("RegCount", "registers_per_thread", narrow.registers - LOOP_REGISTERS, REGISTERS),
        Truth("RegCount", "register_file", "pooled" if half > full else "dedicated"),
        Truth("BufferVecWidth", "vector_width_words", chip.vector_words),
        Truth("BufferCachelineSize", "line_bytes", chip.line_bytes),
        Truth("BufferCachelineSize", "sector_bytes", chip.sector_bytes),
        Truth("ImageCachelineSize", "line_bytes", width * height * 16),
        Truth("ImageCachelineSize", "line_direction", direction),
        Truth("LocalMemBanks", "banks", chip.banks),
        Truth("LocalMemBanks", "faster_than_cache", "yes" if chip.banks else "no"),
        rate("BufferBandwidth", "level1_read_gbps", chip.caches["buffer"][0].gbps),
    ]
    if half > full:
        rows.append(Truth("RegCount", "registers_per_core", chip.register_file, SIZE))
    if chip.info.buffer_limit()[0] >= DRAM_BYTES:
        rows.append(rate("BufferBandwidth", "dram_read_gbps", chip.dram_gbps))
    return rows + [row for path in PATHS for row in _levels(chip, path, step)]


def decision_truths(chip):
    """Of the aspects that answer a kernel author's choices."""
    yield Truth("SharedCapacity", "shared_bytes_per_core", chip.shared_bytes, SIZE)
    for between, name in (("nothing", "dispatch"), ("barrier", "barrier_dispatch")):
        yield Truth("DispatchChain", f"next_{name}_us", chip.link_ns[between] / 1000, SPEED)
    yield Truth("DispatchChain", "next_submission_us", chip.link_ns["submission"] / 1000, SPEED)
    yield Truth("AccessPatterns", "stride1_read_gbps", chip.dram_gbps, SPEED)
    yield Truth("AccessPatterns", "buffer_rgba16f_read_gbps", chip.dram_gbps, SPEED)
    yield Truth("AccessPatterns", "image_rgba32f_write_gbps", chip.dram_gbps / 2, SPEED)
    sparse_gbps = chip.dram_gbps * 4 / chip.sector_bytes
    yield Truth("AccessPatterns", "stride32_read_gbps", sparse_gbps, SPEED)
    for ways in (2, 32):
        slowdown = (64 * min(ways, chip.warp) + BRANCH_INSTRUCTIONS) / (64 + BRANCH_INSTRUCTIONS)
        yield Truth("Divergence", f"slowdown_{ways}_ways", slowdown, SPEED)
    if chip.info.memory_types:
        yield Truth("MemoryTypes", "device_gpu_read_gbps", chip.dram_gbps, SPEED)
        yield Truth("MemoryTypes", "device_mapped_cpu_write_gbps", chip.host_gbps, SPEED)
        yield Truth("MemoryTypes", "device_mapped_cpu_read_gbps", chip.uncached_read_gbps, SPEED)
    # Anything from the warps that reach nine tenths to twice those that fill the engines.
    waiting = max(chip.fma_cycles, chip.warp_issue_cycles) / chip.issue_cycles
    warps = chip.engines * max(1, waiting)
    yield Truth("LatencyHiding", "fma_warps_ilp1", math.floor(0.9 * warps), most=2 * warps)


def _widths(chip):
    """Where no width can be required, the truth is that of large workgroups."""
    pinnable = wave_widths(chip.info)
    for width in pinnable or [chip.compiled_width(1024, 16) if chip.other_widths else chip.warp]:
        suffix = f"_at_{width}" if pinnable and width != chip.warp else ""
        most = largest_workgroup(chip.info, width)
        sizes = [size for size in (64, 128, 256, 512, 1024) if size <= most]
        threads = max(size * resident_groups(chip.at(width), size, 8) for size in sizes)
        yield Truth("WarpSizeMethodA", f"warp_size{suffix}", width)
        yield Truth("WarpSizeMethodB", f"warp_size{suffix}", width)
        yield Truth("Occupancy", f"threads_per_core{suffix}", threads)


def _levels(chip, path, step):
    aspect, levels, tlb = PATHS[path][0], chip.caches[path], chip.tlb
    reach = min(DRAM_BYTES, device_reach(chip.info, path)[0])

    def latency(name, bare_ns, size_bytes):
        walk_ns = tlb.walk_ns * (size_bytes > tlb.entries * tlb.page_bytes)
        return Truth(aspect, name, bare_ns, SPEED, (bare_ns + walk_ns) * step)

    # A cache about as large as the sweep may show or not.
    seen = [each for each in levels if 2 * each.size_bytes <= reach]
    possible = sum(each.size_bytes <= 2 * reach for each in levels)
    for number, level in enumerate(seen, 1):
        yield Truth(aspect, f"level{number}_size_bytes", level.size_bytes, SIZE)
        yield latency(f"level{number}_latency_ns", level.latency_ns, level.size_bytes)
    for number in range(possible + 1, MOST_LEVELS):
        yield Truth(aspect, f"level{number}_size_bytes", None)
    yield Truth(aspect, "cache_levels", len(seen), most=possible)
    if reach == DRAM_BYTES:
        yield latency("dram_latency_ns", chip.dram_ns, reach)


def verdict(finding, truth):
    """None for a thing that is neither there nor stated. A miss that owns up to it, by a warning
    or by an interval that holds the truth, is not wrong."""
    if finding is None:
        return None if truth.value is None else WITHHELD
    if finding.warning:
        return WITHHELD
    if truth.value is None or isinstance(truth.value, str):
        return RIGHT if finding.value == truth.value else WRONG
    least, most, slack = truth.value, truth.most or truth.value, 1 + truth.tolerance
    if least / slack <= finding.value <= most * slack:
        return WITHHELD if finding.is_in_doubt else RIGHT
    return WITHHELD if (finding.low or 0) <= most and least <= (finding.high or math.inf) else WRONG


def run_chip(chip, conditions, names, seed=0, quiet=None, tables=None):
    """An unseen step, up or down, falls somewhere in each sweep: `quiet` says how long they are."""
    with simulated(chip, conditions, seed) as bench:
        gpu = bench.gpu

        def plan_step(name):
            rng = random.Random(f"{seed} {name}")
            onset = gpu.clock.now + rng.uniform(0.1, 0.9) * quiet[name].seconds
            end = onset + conditions.unseen_share * quiet[name].seconds
            usual, changed = rng.sample((1, conditions.unseen_step), 2)
            gpu.unseen = lambda now: changed if onset <= now < end else usual

        stepped = conditions.unseen_step != 1
        return run_aspects(bench, names, plan_step if stepped else lambda name: None, tables)


def score(seed, conditions=tuple(CONDITIONS), names=SCORED, chip=None):
    """An outcome for each finding of one chip, by default the seed's, under each condition."""
    chip, quiet = chip or random_chip(seed), None
    if any(each == "quiet" or CONDITIONS[each].unseen_step != 1 for each in conditions):
        quiet = run_chip(chip, CONDITIONS["quiet"], names, seed)
    for condition in conditions:
        given = CONDITIONS[condition]
        results = quiet if condition == "quiet" else run_chip(chip, given, names, seed, quiet)
        for truth in truths(chip, given.unseen_step):
            result = results.get(truth.aspect)
            if result and (judged := verdict(result.findings.get(truth.name), truth)):
                yield Outcome(seed, condition, truth.aspect, judged, _described(result, truth))


def _described(result, truth):
    def shown(value):
        return f"{value:.5g}" if isinstance(value, float) else value

    if found := result.findings.get(truth.name):
        said = f"{shown(found.value)} ({shown(found.low)} to {shown(found.high)})"
    else:
        said = result.unknown.get(truth.name, result.reason)
    return f"{truth.aspect}.{truth.name} is {shown(truth.value)}: {said}"


def listed(names):
    """Fire makes a tuple of NAME,NAME only where each could be a Python name."""
    return names.split(",") if isinstance(names, str) else names


def main(first, end, *conditions, aspects=SCORED, chips=()):
    """Score the seeds from `first` up to `end`, by default under every condition.

    Each seed draws a random chip, unless `chips` names vendors' chips, or is `all` of them.
    """
    counts, names = defaultdict(Counter), VENDOR_CHIPS if chips == "all" else listed(chips)
    logging.disable()
    for seed, name in product(range(first, end), names or [None]):
        chip, where = name and VENDOR_CHIPS[name], f"{name or 'random'}, seed {seed}"
        for each in score(seed, conditions or tuple(CONDITIONS), listed(aspects), chip):
            counts[each.condition][each.verdict] += 1
            if each.verdict != RIGHT:
                print(f"{each.verdict}, {each.condition}, {where}: {each.text}", flush=True)
    print("| Condition | Findings |", " | ".join(map(str.capitalize, VERDICTS)), "|")
    for condition, count in counts.items():
        shares = (f"{count[each] / count.total():.1%}" for each in VERDICTS)
        print(f"| {condition} | {count.total():,} |", " | ".join(shares), "|")


if __name__ == "__main__":
    fire.Fire(main)
