"""One table of memory levels for each path, joined from its latency and bandwidth aspects."""

from collections.abc import Mapping
from dataclasses import dataclass

from vkbench.model.findings import AspectResult, Finding

PATHS = {
    "buffer": ("BufferCacheHierarchyPChase", "BufferBandwidth"),
    "image": ("ImageCacheHierarchyPChase", "ImageBandwidth"),
    "constant": ("ConstCacheHierarchyPChase", "ConstMemBandwidth"),
}


@dataclass(frozen=True)
class Level:
    # "level1", "level2", ...; last "dram", or "last" where a limit ended the sweep before that.
    key: str
    size: Finding | None
    latency: Finding | None
    cycles: Finding | None
    bandwidth: Finding | None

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
            tables[path] = levels
    return tables


_PARTS = ("size_bytes", "latency_ns", "latency_cycles", "read_gbps")
