"""All that a verdict rests on, and those facts as sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vkbench.model.units import format_bytes
from vkbench.profiling.limits.limit import Limit, Occupancy
from vkbench.profiling.result import Position
from vkbench.profiling.roofs import Work
from vkbench.profiling.wording import counted, format_reading, format_share, format_time
from vkbench.reporting.text import format_rate

NOTABLE_SHARE = 0.15  # a limit that is further off says nothing about the time


@dataclass(frozen=True, kw_only=True)
class Facts:
    time_ns: float
    empty_grid_ns: float
    workgroups: int
    threads: int
    work: Work  # as the user gave it
    position: Position  # of that work
    cached_share: float = 0.0  # of the working set, in caches nearer than the position's level
    cores: float | None = None
    lanes_per_core: float | None = None
    counters: Mapping[str, float] = field(default_factory=dict)  # percent, while the shader ran
    uses_shared_memory: bool = False
    flagged: bool = False
    limits: tuple[Limit, ...] | None = None  # of the counted work; None if it was not counted
    refuted: Mapping[str, str] = field(default_factory=dict)  # by a counter that cannot be ignored
    occupancy: Occupancy | None = None
    fixed_ns: float = 0.0  # what any dispatch takes, however small

    @property
    def lanes(self) -> int:
        return int((self.cores or 0) * (self.lanes_per_core or 0))


def evidence_of(facts: Facts, chief: Limit | None = None) -> tuple[str, ...]:
    lines = (
        *([chief.evidence] if chief else []),
        *_limit_evidence(facts),
        *_roof_evidence(facts),
        *_grid_evidence(facts),
        *_counter_evidence(facts),
    )
    return tuple(filter(None, dict.fromkeys(lines)))


def _limit_evidence(facts: Facts) -> list[str]:
    """Where the data lies is worth a line, however far off that level's roof is."""
    firm = [each for each in facts.limits or () if each.firm and not each.passes_roof]
    shown = [
        each
        for each in firm
        if each.bound != "latency"
        and ((each.share or 0) >= NOTABLE_SHARE or each.level not in (None, "level 1"))
    ]
    return [each.evidence for each in sorted(shown, key=lambda each: -(each.share or 0))]


def _roof_evidence(facts: Facts) -> list[str]:
    position, work, lines = facts.position, facts.work, []
    if position.gflops is not None:
        unit = "GOP/s" if position.precision.startswith("int") else "GFLOP/s"
        name = position.precision.replace("_", " ")
        roof = position.compute_roof_gflops
        lines.append(_against(position.gflops, unit, f"the {name} roof", roof))
    if position.gbps is not None:
        level = (position.memory_level or "memory").removesuffix(" reached")
        lines.append(
            _against(position.gbps, "GB/s", f"the {level} roof", position.memory_roof_gbps)
        )
    if position.memory_level is not None:
        size = format_bytes(work.working_set_bytes)
        if work.reuses_data:
            lines.append(
                f"It moves each byte of its {size} {(work.bytes or 0) / work.buffer_bytes:,.0f} "
                "times, so that level is inferred from the rate, and several may share the load."
            )
        elif position.memory_level.startswith("level"):
            lines.append(
                f"Its {size} fit in the {position.memory_level} cache, and dispatches repeat; "
                "on cold data it may be slower."
            )
        elif facts.cached_share >= 0.1:
            lines.append(f"Caches may keep up to {facts.cached_share:.0%} of its {size}.")
    return lines


def _against(rate: float, unit: str, name: str, roof: float | None) -> str:
    if roof is None:
        return f"It reaches {format_rate(rate, unit)}; {name} is missing or in doubt."
    share = format_share(rate / roof)
    return f"{format_rate(rate, unit)} is {share} of {name} ({format_rate(roof, unit)})."


def _grid_evidence(facts: Facts) -> list[str]:
    empty, share = format_time(facts.empty_grid_ns), facts.empty_grid_ns / facts.time_ns
    groups, threads = counted(facts.workgroups, "workgroup"), counted(facts.threads, "thread")
    groups += f" for {counted(int(facts.cores), 'core')}" if facts.cores else ""
    threads += f" for {counted(facts.lanes, 'fp32 lane')}" if facts.lanes else ""
    return [
        f"The same grid with no work takes {empty}, {format_share(share)} of its time.",
        f"It has {groups}, and {threads}.",
        *([_occupancy_evidence(facts.occupancy)] if facts.occupancy else []),
    ]


def _occupancy_evidence(occupancy: Occupancy) -> str:
    held = f"{occupancy.detail}: {occupancy.share:.0%} of the threads that it can"
    is_short = round(occupancy.filled_share, 2) < round(occupancy.share, 2)
    return (
        held
        + f", and the grid has enough for {format_share(occupancy.filled_share)}" * is_short
        + "."
    )


def _counter_evidence(facts: Facts) -> list[str]:
    always = ("cores_active_percent", "occupancy_percent", "fp32_percent", "dram_percent")
    shown = [
        format_reading(name, min(100, value))
        for name, value in facts.counters.items()
        if name in always or value >= 1
    ]
    return [f"Counters while it runs: {', '.join(shown)}."] if shown else []
