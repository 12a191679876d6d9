"""The device's findings, saved or measured on the spot, and a kernel's place under its roofs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from vkbench.aspects.levels import memory_levels
from vkbench.measure.bench import DeviceBench
from vkbench.measure.sampler import QUICK_EFFORT
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import Notice, Notices
from vkbench.model.progress import Progress
from vkbench.profiling.limits.limit import OVERSHOOT
from vkbench.profiling.result import Position
from vkbench.reporting.roofline import Ceilings, Roof, ceilings
from vkbench.reporting.trusted import trusted

Precision = Literal["fp16", "fp32", "fp64", "int16", "int32", "int64", "fp16_matrix", "int8_matrix"]
# An in-place kernel moves each byte twice; any more is data that the kernel itself reuses.
REUSE = 2.5
# Within a wider interval, a kernel at half of the true roof could be called bound by it.
MAX_ROOF_SPREAD = 1.5
MEASURED_NOW = "measured now"


@dataclass(frozen=True)
class Work:
    """What one dispatch does, as the user says or as counted."""

    flops: float | None
    bytes: float | None
    precision: str
    buffer_bytes: float
    cold: bool = False  # the caches are emptied before each dispatch

    @property
    def working_set_bytes(self) -> float:
        return min(self.buffer_bytes, self.bytes or self.buffer_bytes)

    @property
    def reuses_data(self) -> bool:
        return (self.bytes or 0) > REUSE * self.buffer_bytes


def require_same_device(report: Report, device: DeviceInfo, notices: Notices) -> None:
    saved = report.device
    if saved.name != device.name:
        raise UsageError(
            f"the run in --arch is of {saved.label}, and this is {device.label}; "
            "leave --arch out to measure this one's ceilings"
        )
    if (saved.uuid, saved.driver) != (device.uuid, device.driver):
        other = "card" if saved.driver == device.driver else f"driver ({saved.driver})"
        seen = f"The run in --arch is of the same model, with another {other}."
        notices.add(Notice("arch-differs", seen, "Its ceilings may not hold here."))


def aspects_for(work: Work) -> list[str]:
    """Those that place it on the roofline."""
    names = ["CoreCount", "AluCount"]
    if work.flops:
        peak = {"fp16": "Gflops", "fp32": "Gflops"}.get(work.precision, "Instructions")
        names.append("Matrix" if work.precision.endswith("matrix") else peak)
    return names + ["BufferBandwidth"] * bool(work.bytes)


def measure_findings(
    bench: DeviceBench, names: Iterable[str], known: Report, progress: Progress
) -> Report:
    """Adds these aspects to those that are known, at the effort of `arch --quick`."""
    from vkbench.aspects.registry import with_prerequisites  # pandas, which a saved run spares
    from vkbench.probe.running import read_aspect, sweep_aspect

    aspects = [each for each in with_prerequisites(names) if each.name not in known.aspects]
    total_seconds, done_seconds = sum(aspect.typical_seconds for aspect in aspects), 0.0
    results = dict(known.aspects)
    bench.effort = QUICK_EFFORT
    for aspect in aspects:
        progress(f"ceilings: {aspect.name}", done_seconds / total_seconds)
        context = aspect.context(bench.device, results)
        results[aspect.name] = read_aspect(aspect, sweep_aspect(aspect, bench, context), context)
        done_seconds += aspect.typical_seconds
    return Report(bench.device, results)


def trusted_number(report: Report, aspect: str, name: str) -> float | None:
    """A finding that is a value, not a word or a bound, and is not in doubt."""
    found = report.finding(aspect, name)
    if found is None or found.is_in_doubt or isinstance(found.value, str) or found.low is None:
        return None
    return found.value


def firm_rate(report: Report, aspect: str, name: str) -> float | None:
    found = trusted(report, f"{aspect}.{name}")
    return found.value if found and found.high <= MAX_ROOF_SPREAD * found.low else None


def roofs_for(report: Report, precision: str) -> Ceilings:
    """Those fit to judge by, with the kernel's own number type first, which is drawn boldly."""
    found, name = ceilings(report), precision.replace("_", " ")
    compute = sorted(filter(_is_firm, found.compute), key=lambda roof: roof.name != name)
    return replace(found, compute=tuple(compute), memory=tuple(filter(_is_firm, found.memory)))


def _is_firm(roof: Roof) -> bool:
    return roof.high <= MAX_ROOF_SPREAD * roof.low


def locate(work: Work, time_ns: float, report: Report, source: str | None) -> Position:
    gflops = None if work.flops is None else work.flops / time_ns
    gbps = None if work.bytes is None else work.bytes / time_ns
    roofs = roofs_for(report, work.precision)
    compute = roofs.roof(work.precision.replace("_", " "))
    memory = roofs.roof(serving_level(work, gbps, report)) if gbps else None
    compute_share = gflops / compute.value if compute and gflops is not None else None
    memory_share = gbps / memory.value if memory and gbps else None
    both_known = compute_share is not None and memory_share is not None
    return Position(
        precision=work.precision,
        source=source,
        gflops=gflops,
        gbps=gbps,
        flops_per_byte=gflops / gbps if gflops is not None and gbps else None,
        working_set_bytes=work.working_set_bytes,
        compute_roof_gflops=compute.value if compute else None,
        compute_share=compute_share,
        memory_level=memory.name if memory else None,
        memory_roof_gbps=memory.value if memory else None,
        memory_share=memory_share,
        share_of_roof=max(compute_share or 0, memory_share or 0) if both_known else None,
    )


def holding_level(size_bytes: float, report: Report) -> str:
    """The nearest that holds so much."""
    return serving_level(Work(None, None, "", size_bytes), 0, report)


def serving_level(work: Work, gbps: float, report: Report) -> str:
    """The name of the roof that the traffic is held against.

    Dispatches repeat, so data stays in the nearest level that holds all of it. A kernel that
    reuses its data can outrun that level, and is then held against the farthest that keeps up.
    """
    levels = memory_levels(report.aspects).get("buffer", [])
    if not any(level.bandwidth for level in levels):
        return "buffer at best"
    holding = (
        index
        for index, level in enumerate(levels)
        if level.size is None
        or (not work.cold and float(level.size.value) >= work.working_set_bytes)
    )
    index = next(holding, None)
    if index is None:
        return "beyond the levels measured"
    while work.reuses_data and index > 0:
        rate = levels[index].bandwidth
        if rate is None or gbps <= OVERSHOOT * float(rate.value):
            break
        index -= 1
    return levels[index].label


def cached_share(work: Work, level: str, report: Report) -> float:
    """The most of the working set that the caches nearer than this level could keep."""
    kept_bytes = 0.0
    for nearer in memory_levels(report.aspects).get("buffer", []):
        if nearer.label == level:
            break
        kept_bytes = float(nearer.size.value) if nearer.size else kept_bytes
    return 0.0 if work.cold else min(1.0, kept_bytes / work.working_set_bytes)
