"""What follows from a run's findings, for report.json: the memory levels and the advice."""

from dataclasses import asdict, replace

from vkbench.aspects.levels import memory_levels
from vkbench.model.findings import Report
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
    return replace(report, derived={"levels": levels, "advice": advice})
