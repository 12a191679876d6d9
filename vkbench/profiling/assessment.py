"""From what was observed of a kernel and the device's findings to its verdict, with no GPU."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vkbench.model.findings import Report
from vkbench.model.notices import Notice
from vkbench.profiling import cautions, roofs
from vkbench.profiling.counting.counted import Counted, Geometry
from vkbench.profiling.facts import Facts
from vkbench.profiling.limits.arithmetic import arithmetic_limits, issue_limit
from vkbench.profiling.limits.atomics import atomic_limits
from vkbench.profiling.limits.counters import contradictions
from vkbench.profiling.limits.limit import OVERSHOOT, Limit, Occupancy
from vkbench.profiling.limits.memory import memory_limits
from vkbench.profiling.limits.occupancy import latency_limits, occupancy_of
from vkbench.profiling.limits.requests import nearest_cache_limits, shared_limits
from vkbench.profiling.limits.traffic import home_of
from vkbench.profiling.result import Position, Verdict
from vkbench.profiling.roofs import Work, trusted_number
from vkbench.profiling.verdict import judge


@dataclass(frozen=True, kw_only=True)
class Observed:
    """Of a launch, or of a sequence with the grid and statistics of its longest."""

    time_ns: float
    empty_grid_ns: float
    workgroups: int
    workgroup_threads: int
    shared_bytes: int
    statistics: Mapping[str, float]
    given: Work  # the user's counts, which override ours
    counted: Counted | None
    atomics_ns: Mapping[str, float] = field(default_factory=dict)
    counters: Mapping[str, float] = field(default_factory=dict)  # percent, while it ran
    external_gbps: float | None = None  # by a phone's counters
    has_proven_counters: bool = False  # their reader has been checked on hardware
    flagged: bool = False
    is_sequence: bool = False
    neighbours: Counted | None = None  # all of the sequence that this launch is part of

    @classmethod
    def from_profile(cls, saved: Mapping[str, Any]) -> "Observed":
        """From the profile.json of one launch, with no counts given and no counters."""
        buffer_bytes = sum(
            it["size_bytes"] for it in saved["buffers"] if it["read"] or it["written"]
        )
        return cls(
            time_ns=saved["time_ns"]["value"],
            empty_grid_ns=saved["empty_grid_ns"],
            workgroups=math.prod(saved["workgroups"]),
            workgroup_threads=math.prod(saved["workgroup_size"]),
            shared_bytes=saved["shared_bytes"],
            statistics=saved["statistics"],
            given=Work(None, None, saved["roofline"]["precision"], buffer_bytes, saved["cold"]),
            counted=saved["counted"] and Counted.from_json(saved["counted"]),
            atomics_ns=saved["atomics_ns"],
            flagged=saved["flagged"],
        )

    @property
    def spills(self) -> bool:
        return any(cautions.spill_warnings(self.statistics))

    @property
    def work(self) -> Work:
        """For the roofline: the user's counts, and ours where there are none."""
        given, counted = self.given, self.counted
        if counted is None:
            return given
        moved = sum(
            each.executions * each.size_bytes
            if each.memory == "buffer"
            else each.warps * each.least_bytes
            for each in counted.accesses
            if each.memory in ("buffer", "image") and each.direction != "atomic"
        )
        flops = given.flops or counted.operations_in(given.precision)
        return replace(given, flops=flops or None, bytes=given.bytes or moved or None)


@dataclass(frozen=True)
class Assessment:
    facts: Facts
    verdict: Verdict
    position: Position
    unused_counters: Mapping[str, str]  # with the reason
    warnings: tuple[Notice, ...]


def geometry_of(report: Report) -> Geometry:
    line = trusted_number(report, "BufferCachelineSize", "line_bytes")
    found = {
        "sector_bytes": trusted_number(report, "BufferCachelineSize", "sector_bytes") or line,
        "line_bytes": line,
        "banks": trusted_number(report, "LocalMemBanks", "banks"),
    }
    known = {name: int(value) for name, value in found.items() if value}
    return Geometry(**known, assumed=tuple(name for name in found if name not in known))


def assess(observed: Observed, report: Report, source: str | None = None) -> Assessment:
    """`source` says where the report is from."""
    time_ns, given, counted = observed.time_ns, observed.given, observed.counted
    given_position = roofs.locate(given, time_ns, report, source)
    level, limits, occupancy = given_position.memory_level, None, None
    unused: dict[str, str] = {}
    warnings: list[Notice] = []
    if counted:
        occupancy = _occupancy(observed, counted, report)
        limits = _limits(observed, counted, occupancy, report)
    counters = dict(observed.counters)
    if "DRAM" in (level, *(each.level for each in limits or ())):
        counters |= _dram_counter(observed.external_gbps, report)
    if counted and limits is not None:
        unused = contradictions(counters, counted, limits, time_ns, report, spills=observed.spills)
        ours = replace(observed, given=replace(given, flops=None, bytes=None)).work
        warnings += cautions.count_warnings(
            counted, roofs.locate(ours, time_ns, report, source), limits
        )
        limits = tuple(each for each in limits if not _is_overridden(each, given))
    if unused:
        seen = f"A counter contradicts the count, and is not used: {'; '.join(unused.values())}."
        cause = "The counter may be misread, or the driver may have changed the shader's work."
        warnings.append(Notice("counter-contradicts-count", seen, cause))
    fixed_us = trusted_number(report, "DispatchLatency", "dispatch_gpu_us") or 0
    facts = Facts(
        time_ns=time_ns,
        empty_grid_ns=observed.empty_grid_ns,
        workgroups=observed.workgroups,
        threads=observed.workgroups * observed.workgroup_threads,
        work=given,
        position=given_position,
        cached_share=roofs.cached_share(given, level, report) if level else 0.0,
        cores=trusted_number(report, "CoreCount", "cores"),
        lanes_per_core=trusted_number(report, "AluCount", "fp32_lanes_per_core"),
        counters={name: value for name, value in counters.items() if name not in unused},
        uses_shared_memory=observed.shared_bytes > 0,
        flagged=observed.flagged,
        limits=limits,
        refuted=unused if observed.has_proven_counters else {},
        occupancy=occupancy,
        fixed_ns=min(1000 * fixed_us, observed.empty_grid_ns),
    )
    position = roofs.locate(observed.work, time_ns, report, source)
    return Assessment(facts, judge(facts), position, unused, tuple(warnings))


def _dram_counter(external_gbps: float | None, report: Report) -> dict[str, float]:
    """A phone counts what leaves the GPU. What passes DRAM's roof came from a system cache."""
    roof = roofs.roofs_for(report, "fp32").roof("DRAM")
    if external_gbps is None or not roof or external_gbps > OVERSHOOT * roof.value:
        return {}
    return {"dram_percent": 100 * external_gbps / roof.value}


def _occupancy(observed: Observed, counted: Counted, report: Report) -> Occupancy | None:
    if observed.is_sequence:
        return None
    return occupancy_of(
        report,
        workgroups=observed.workgroups,
        workgroup_threads=observed.workgroup_threads,
        shared_bytes=observed.shared_bytes,
        statistics=observed.statistics,
        subgroup_size=counted.subgroup_size,
        spills=observed.spills,
    )


def _limits(
    observed: Observed, counted: Counted, occupancy: Occupancy | None, report: Report
) -> tuple[Limit, ...]:
    time_ns = observed.time_ns
    home = home_of(observed.neighbours or counted, cold=observed.given.cold)
    limits = [
        *arithmetic_limits(counted, time_ns, report),
        *memory_limits(counted, time_ns, report, home),
        *nearest_cache_limits(counted, time_ns, report),
        *shared_limits(counted, time_ns, report),
        *atomic_limits(counted, time_ns, observed.atomics_ns),
    ]
    if issue := issue_limit(counted, time_ns, report):
        limits.append(issue)
        if occupancy:
            limits += latency_limits(counted, occupancy, issue.share or 0, time_ns, report, home)
    return tuple(limits)


def _is_overridden(limit: Limit, given: Work) -> bool:
    unit = "matrix" if "matrix" in given.precision else given.precision
    is_its_unit = limit.counter == f"{'integer' if unit.startswith('int') else unit}_percent"
    return bool(
        (given.flops and limit.bound in ("compute", "matrix") and (is_its_unit or not limit.firm))
        or (given.bytes and limit.bound == "memory")
    )
