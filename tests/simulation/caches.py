"""Set-associative caches and a TLB. Miss rates come from running the replacement policy.

Sets do not affect each other, and a ring visits a set's lines in turn. So one set is run for each
number of lines, once, and a cache's rate follows from how its index spreads a ring over the sets.
"""

import math
import random
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

HOPELESS = 8  # times the capacity: past this, a set is not run
BIMODAL_SHARE = 1 / 32  # of new lines that such a cache protects


@dataclass(frozen=True)
class Cache:
    size_bytes: int
    latency_ns: float
    gbps: float
    line_bytes: int = 64
    ways: int = 8
    policy: str = "lru"  # or "random", or "bimodal": most new lines are the next to go
    index: str = "linear"  # or "hashed", or "paged": by physical address, on scattered pages

    @property
    def sets(self):
        return max(1, self.size_bytes // self.line_bytes // self.ways)


@dataclass(frozen=True)
class Tlb:
    entries: int
    page_bytes: int
    walk_ns: float
    policy: str = "lru"


class CacheSet:
    def __init__(self, policy, ways):
        self.policy, self.ways, self.rng = policy, ways, random.Random(0)
        self.lines = []  # the next victim first

    def misses(self, trace):
        lines, count, chance = self.lines, 0, self.rng.random
        for line in trace:
            if line in lines:
                lines.remove(line)
                lines.append(line)
                continue
            count += 1
            full = len(lines) == self.ways
            if full:
                del lines[int(chance() * self.ways) if self.policy == "random" else 0]
            unprotected = full and self.policy == "bimodal" and chance() > BIMODAL_SHARE
            lines.insert(0 if unprotected else len(lines), line)
        return count


@cache
def set_miss_rate(policy, ways, lines, foreign):
    """In a lap over so many lines, with so many of another program's before each lap."""
    if lines + foreign <= ways or not lines:
        return 0.0
    if lines > HOPELESS * ways:
        return max(0.0, 1 - (ways - 1) / lines) if policy == "bimodal" else 1.0
    one, own, theirs = CacheSet(policy, ways), range(lines), range(-foreign, 0)
    laps = 1 if policy == "lru" else max(4, 1500 // (2 * lines + foreign))
    one.misses([*own] * 3)
    missed = 0
    for _ in range(laps):
        one.misses(theirs)
        missed += one.misses(own)
        one.misses(own if foreign else ())
    return missed / (laps * lines)


@lru_cache(64)
def _colours(allocation, colours):
    """Which part of the sets each page of an allocation falls on."""
    return np.random.default_rng(zlib.crc32(allocation.encode())).integers(colours, size=1 << 15)


def _split(load):
    """A mean, as the two whole numbers around it and their shares."""
    return (int(load), 1 - load % 1), (int(load) + 1, load % 1)


@lru_cache(4096)
def set_loads(level, blocks, pitch_bytes, offsets, page_bytes, allocation):
    """How many lines a set gets, and the share of all lines that lie in such sets."""
    line_bytes, sets = level.line_bytes, level.sets
    spanned = math.ceil(blocks * pitch_bytes / line_bytes)
    lines = min(spanned, blocks * len({each // line_bytes for each in offsets}))
    mean = lines / sets
    if mean > HOPELESS * level.ways:
        return ((int(mean) + 1, 1.0),)
    loads, colours = Counter(), sets * line_bytes // page_bytes
    if lines == spanned and level.index == "paged" and colours > 1:
        pages = _colours(allocation, colours)[: math.ceil(lines * line_bytes / page_bytes)]
        loads.update(np.bincount(pages).tolist())
    elif lines == spanned and level.index != "hashed":
        loads.update(dict(_split(mean)))
    elif level.index == "linear":
        touched = np.unique((np.arange(blocks)[:, None] * pitch_bytes + offsets) // line_bytes)
        loads.update(np.bincount(touched % sets).tolist())
    else:  # each line falls on a set of its own choosing
        for load in range(1, int(mean + 5 * mean**0.5) + 3):
            loads[load] = math.exp(load * math.log(mean) - mean - math.lgamma(load + 1))
    total = sum(load * weight for load, weight in loads.items())
    return tuple((load, load * weight / total) for load, weight in loads.items() if load)


def lap_miss_rate(level, loads, foreign_bytes=0):
    """Of a chase, in the lap after another program has pushed so many bytes through."""
    foreign = min(foreign_bytes / level.size_bytes, HOPELESS) * level.ways
    return sum(
        share * weight * set_miss_rate(level.policy, level.ways, load, count)
        for count, weight in _split(foreign)
        if weight
        for load, share in loads
    )


def random_miss_rate(level, loads):
    """Of reads at random, for which every policy keeps a full set."""
    return sum(share * max(0.0, 1 - level.ways / load) for load, share in loads)


@lru_cache(4096)
def tlb_miss_rate(tlb, blocks, stride, pitch_bytes):
    if blocks * pitch_bytes <= tlb.entries * tlb.page_bytes:
        return 0.0
    ways = min(tlb.entries, 16)
    sets = tlb.entries // ways
    pages = np.arange(640 * sets) * stride % blocks * pitch_bytes // tlb.page_bytes
    trace, one = pages[pages % sets == 0].tolist(), CacheSet(tlb.policy, ways)
    warm = len(trace) // 5
    one.misses(trace[:warm])
    return one.misses(trace[warm:]) / (len(trace) - warm)
