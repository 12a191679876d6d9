"""Which findings of an `arch` run get a column on a fleet's page."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from vkbench.aspects.registry import ASPECTS
from vkbench.formats.exports import Value
from vkbench.model.findings import Finding, Report

FEW_ASPECTS = 4  # a run of no more was made for the sake of each
OWN_COLUMNS = 4  # of such an aspect, beside its headlines
_WARP = "WarpSizeMethodA.warp_size", "WarpSizeMethodB.warp_size"
# The terminal shows as many as fit, so those of --sustain, which only runs on request, lead.
_HEADLINES = {
    "Sustain.compute_sustained_percent": "Compute keeps",
    "Sustain.memory_sustained_percent": "Memory keeps",
    "Sustain.mixed_sustained_percent": "Mixed keeps",
    "Sustain.compute_throttle_seconds": "Throttles at",
    "Gflops.fp32_gflops": "fp32",
    "Gflops.fp16_gflops": "fp16",
    "BufferBandwidth.dram_read_gbps": "DRAM read",
    "CoreCount.cores": "Cores",
    **dict.fromkeys(_WARP, "Warp"),
    "Matrix.fp16_matrix_gflops": "fp16 matrix",
    "BufferBandwidth.max_read_gbps": "Buffer read",
    "ImageBandwidth.max_read_gbps": "Image read",
    "LocalMemBandwidth.max_read_gbps": "Shared read",
    "BufferCacheHierarchyPChase.dram_latency_ns": "DRAM latency",
    "Atomics.device_latency_ns": "Atomic latency",
    "DispatchLatency.dispatch_round_trip_us": "Dispatch",
}


def arch_figures(report: Report, facts: Mapping[str, Value]) -> dict[str, Finding]:
    """By their titles."""
    figures = {}
    for key, title in _HEADLINES.items():
        if key in _WARP:
            if isinstance(size := facts.get("warp_size"), int):  # where its two methods agree
                figures[title] = Finding(size, "", size, size)
        elif found := report.finding(*key.split(".")):
            figures[title] = replace(found, unit="") if found.unit == "cores" else found
    return figures | dict(_own_figures(report))


def _own_figures(report: Report) -> Iterator[tuple[str, Finding]]:
    """The first findings of a user's own aspects, and of those that a short run was made for."""
    planned = {*report.aspects, *report.pending}
    needed = {need for name in planned & ASPECTS.keys() for need in ASPECTS[name].needs}
    asked = planned - needed
    for aspect, result in report.aspects.items():
        if result.source or (aspect in asked and len(asked) <= FEW_ASPECTS):
            names = [name for name in result.findings if f"{aspect}.{name}" not in _HEADLINES]
            if not result.findings and result.status != "failed":  # the row says that itself
                yield aspect, Finding(result.status, "", warning=result.reason)
            for name in names[:OWN_COLUMNS]:
                yield name if len(asked) == 1 else f"{aspect} {name}", result.findings[name]
