"""What follows from a run's findings, for report.json: levels, rates, advice, roofline dots."""

from dataclasses import asdict, replace

from vkbench.aspects.levels import memory_levels
from vkbench.formats.saved_findings import ROOFLINE_PLOTS
from vkbench.model.findings import Report
from vkbench.model.plots import Curve
from vkbench.reporting.advice import advise
from vkbench.reporting.rates import core_rates


def with_derived(report: Report) -> Report:
    levels = {
        path: [
            {
                "level": level.key,
                "size_bytes": level.size and level.size.to_json(),
                "latency_ns": level.latency and level.latency.to_json(),
                "latency_cycles": level.cycles and level.cycles.to_json(),
                "read_gbps": level.bandwidth and level.bandwidth.to_json(),
                "far_part_of": level.far_part_of,
            }
            for level in levels
        ]
        for path, levels in memory_levels(report.aspects).items()
    }
    advice = [{**asdict(piece), "source": "derived"} for piece in advise(report)]
    plots = report.aspects["Roofline"].plots if "Roofline" in report.aspects else ()
    medians = [
        asdict(
            replace(plot, series=[replace(it, samples_x=(), samples_y=()) for it in plot.series])
        )
        for plot in plots
        if isinstance(plot, Curve)
    ]
    rates = {rate.name: rate.per_clock.to_json() for rate in core_rates(report)}
    derived = {"levels": levels, "per_core_clock": rates, "advice": advice, ROOFLINE_PLOTS: medians}
    return replace(report, derived=derived)
