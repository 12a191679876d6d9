"""One table of memory levels for each path, joined from its latency and bandwidth aspects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vkbench.model.findings import AspectResult, Finding

PATHS = {
    "buffer": ("BufferCacheHierarchyPChase", "BufferBandwidth"),
    "image": ("ImageCacheHierarchyPChase", "ImageBandwidth"),
    "constant": ("ConstCacheHierarchyPChase", "ConstMemBandwidth"),
}
# A cache further out delivers far less; two parts of one differ by a few percent.
SAME_BANDWIDTH = 1.1


@dataclass(frozen=True)
class Level:
    # "level1", "level2", ...; last "dram", or "last" where a limit ended the sweep before that.
    key: str
    size: Finding | None
    latency: Finding | None
    cycles: Finding | None
    bandwidth: Finding | None
    # The key of the level before, where the two seem to be one cache.
    far_part_of: str | None = field(default=None, kw_only=True)

    @property
    def label(self) -> str:
        return {"dram": "DRAM", "last": "last level reached"}.get(self.key, f"level {self.key[5:]}")


def memory_levels(aspects: Mapping[str, AspectResult]) -> dict[str, list[Level]]:
    """The levels of each path that has any, nearest first."""
    tables = {}
    for path, names in PATHS.items():
        found = {
            key: finding
            for name in names
            if name in aspects
            for key, finding in aspects[name].findings.items()
        }
        caches = sum(key.startswith("level") and key.endswith("_size_bytes") for key in found)
        keys = [*(f"level{number + 1}" for number in range(caches)), "last", "dram"]
        levels = [
            Level(key, *(found.get(f"{key}_{part}") for part in _PARTS))
            for key in keys
            if any(f"{key}_{part}" in found for part in _PARTS)
        ]
        if levels:
            pairs = zip([None, *levels], levels, strict=False)
            tables[path] = [
                replace(level, far_part_of=near.key) if near and _are_one(near, level) else level
                for near, level in pairs
            ]
    return tables


def _are_one(near: Level, far: Level) -> bool:
    """Two latencies and one bandwidth. A first level is each core's own, and has no far part."""
    ends = [
        end
        for rate in (near.bandwidth, far.bandwidth)
        for end in ((rate.low, rate.high) if rate and not rate.warning else (None,))
    ]
    known = [end for end in ends if end]
    if near.key == "level1" or not far.key.startswith("level") or len(known) < len(ends):
        return False
    return max(known) <= SAME_BANDWIDTH * min(known)


_PARTS = ("size_bytes", "latency_ns", "latency_cycles", "read_gbps")
