"""What follows from a run's findings, for report.json: levels, advice and the roofline's dots."""

from dataclasses import asdict, replace

from vkbench.aspects.levels import memory_levels
from vkbench.formats.saved_findings import ROOFLINE_PLOTS
from vkbench.model.findings import Report
from vkbench.model.plots import Curve
from vkbench.reporting.advice import advise


def with_derived(report: Report) -> Report:
    levels = {
        path: [
            {
                "level": level.key,
                "size_bytes": level.size and level.size.to_json(),
                "latency_ns": level.latency and level.latency.to_json(),
                "latency_cycles": level.cycles and level.cycles.to_json(),
                "read_gbps": level.bandwidth and level.bandwidth.to_json(),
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
    return replace(report, derived={"levels": levels, "advice": advice, ROOFLINE_PLOTS: medians})
