"""The measured ceilings of a device: one roof for each memory level and for each number type."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.aspects.levels import memory_levels
from vkbench.model.errors import UsageError
from vkbench.model.findings import Finding, Report
from vkbench.model.plots import Curve, Series
from vkbench.reporting.text import DOUBT

_NUMBER_TYPES = {
    "fp32": ("Gflops", "fp32_gflops"),
    "fp16": ("Gflops", "fp16_gflops"),
    "fp64": ("Instructions", "fp64_fma_gops"),
    "int16": ("Instructions", "int16_fma_gops"),
    "int32": ("Instructions", "int32_fma_gops"),
    "int64": ("Instructions", "int64_fma_gops"),
    "int8 dot": ("Instructions", "int8_dot_gops"),
    "fp16 matrix": ("Matrix", "fp16_matrix_gflops"),
    "int8 matrix": ("Matrix", "int8_matrix_gops"),
}
SWEEP = "roofline_sweep"


@dataclass(frozen=True)
class Roof:
    name: str  # "fp32", "fp16 matrix"; "shared", "level 1", "DRAM"
    value: float  # GFLOP/s or GOP/s for arithmetic, GB/s for memory
    low: float
    high: float
    size_bytes: float | None = None  # of a cache
    doubted: bool = False

    @property
    def label(self) -> str:
        return self.name + DOUBT * self.doubted


@dataclass(frozen=True)
class Ceilings:
    device: str
    compute: tuple[Roof, ...]  # fp32 first, where it was measured
    memory: tuple[Roof, ...]  # shared memory, then the buffer path from its nearest level
    sweeps: tuple[Series, ...] = ()  # kernels measured at rising arithmetic intensity

    def roof(self, name: str) -> Roof | None:
        return next((roof for roof in self.compute + self.memory if roof.name == name), None)

    def ridge(self, memory: Roof) -> float:
        """The FLOP/B at which this level stops being the limit for the first number type."""
        return self.compute[0].value / memory.value


@dataclass(frozen=True)
class Point:
    """A kernel to mark under the roofs."""

    label: str
    intensity: float  # FLOP/B
    gflops: float


def ceilings(report: Report, *, keep_doubted: bool = False) -> Ceilings:
    """Either list may be empty. A figure in doubt is fit to draw, marked, but not to judge by."""
    compute = [_roof(name, report.finding(*source)) for name, source in _NUMBER_TYPES.items()]
    buffer = [
        roof
        for level in memory_levels(report.aspects).get("buffer", ())
        if (roof := _roof(level.label, level.bandwidth, level.size))
    ]
    memory = [_roof("shared", report.finding("LocalMemBandwidth", "max_read_gbps")), *buffer]
    if not buffer:
        memory.append(_roof("buffer at best", report.finding("BufferBandwidth", "max_read_gbps")))
    plots = report.aspects["Roofline"].plots if "Roofline" in report.aspects else ()
    sweeps = [plot.series for plot in plots if isinstance(plot, Curve) and plot.name == SWEEP]
    return Ceilings(
        report.device.label,
        tuple(roof for roof in compute if roof and (keep_doubted or not roof.doubted)),
        tuple(roof for roof in memory if roof and (keep_doubted or not roof.doubted)),
        tuple(sweeps[0]) if sweeps else (),
    )


def roofline_image(ceilings: Ceilings, points: Sequence[Point], kind: str) -> bytes:
    """The roofline with these kernels on it, as "png" or "svg"."""
    from vkbench.reporting.figures.roofs import draw_roofs
    from vkbench.reporting.figures.sheet import house_style

    if not (ceilings.compute and ceilings.memory):
        raise UsageError("a roofline needs the aspects Gflops and BufferBandwidth")
    with house_style():
        return draw_roofs(ceilings, points).render(kind)


def _roof(name: str, rate: Finding | None, size: Finding | None = None) -> Roof | None:
    if rate is None or isinstance(rate.value, str) or not rate.value > 0:
        return None
    size_bytes = float(size.value) if size else None
    low, high = rate.low or rate.value, rate.high or rate.value
    return Roof(name, rate.value, low, high, size_bytes, rate.is_in_doubt)
