"""Says what limits a kernel, from how near it comes to each limit. A pure function of its facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vkbench.model.units import format_bytes
from vkbench.profiling.result import Bound, Position, Verdict
from vkbench.profiling.roofs import OVERSHOOT, Work
from vkbench.profiling.wording import counted, format_reading, format_share, format_time, label
from vkbench.reporting.text import format_rate

BOUND_SHARE = 0.6  # from here on, mending anything else cannot even double the speed
REFUTING_RATIO = 0.5  # a counter this far under the declared rate cannot describe the same work
FILLED_SHARE = 0.6  # the same reasoning, for cores and lanes
# Workgroups are launched while others work, so an empty grid overstates what launching costs.
LAUNCH_HANDICAP = 0.15
_UNITS = ("fp16", "fp32", "fp64", "integer", "matrix")
_ADVICE: dict[Bound, str] = {
    "compute": "Only fewer or cheaper operations will make it faster.",
    "memory": "Move fewer bytes: reuse data in registers or shared memory, or store it smaller.",
    "launch": "Give each dispatch, and each workgroup, more to do.",
    "parallelism": "Spread the work evenly over more workgroups.",
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    time_ns: float
    empty_grid_ns: float
    workgroups: int
    threads: int
    work: Work
    position: Position
    cached_share: float = 0.0  # of the working set, in caches nearer than the position's level
    cores: float | None = None
    lanes_per_core: float | None = None
    counters: Mapping[str, float] = field(default_factory=dict)  # percent, while the shader ran
    uses_shared_memory: bool = False
    flagged: bool = False

    @property
    def lanes(self) -> int:
        return int((self.cores or 0) * (self.lanes_per_core or 0))


@dataclass(frozen=True)
class _Claim:
    bound: Bound
    share: float
    summary: str
    level: str | None = None


def judge(facts: Facts) -> Verdict:
    evidence = (*_roof_evidence(facts), *_grid_evidence(facts), *_counter_evidence(facts))
    if conflict := _conflict(facts):
        advice = "Check --flops, --bytes and --precision; a compiler also drops unused work."
        return Verdict("unclear", f"unclear: {conflict}", evidence, advice)
    claims = sorted(_claims(facts), key=_rank, reverse=True)
    if claims := [claim for claim in claims if claim.share >= BOUND_SHARE]:
        first = claims[0]
        close = [each for each in claims if each.bound != first.bound]
        also = (
            f"; {close[0].summary.removeprefix('bound by ')} is near its limit too" if close else ""
        )
        return Verdict(
            first.bound, first.summary + also, evidence, _ADVICE[first.bound], first.level
        )
    if _fill(facts) < FILLED_SHARE:
        summary = "bound by too little parallelism"
        return Verdict("parallelism", summary, evidence, _ADVICE["parallelism"])
    return _unclear(facts, evidence)


def _rank(claim: _Claim) -> float:
    return claim.share - LAUNCH_HANDICAP * (claim.bound == "launch")


def _claims(facts: Facts) -> list[_Claim]:
    position = facts.position
    claims = [_Claim("launch", facts.empty_grid_ns / facts.time_ns, "bound by launch overhead")]
    if position.compute_share is not None:
        summary = f"bound by {position.precision.replace('_', ' ')} compute"
        claims.append(_Claim("compute", position.compute_share, summary))
    if position.memory_share is not None:
        level = position.memory_level
        claims.append(_Claim("memory", position.memory_share, f"bound by {_source(level)}", level))
    for unit in _UNITS:
        share = facts.counters.get(f"{unit}_percent", 0) / 100
        claims.append(_Claim("compute", share, f"bound by {unit} compute"))
    share = facts.counters.get("dram_percent", 0) / 100
    return [*claims, _Claim("memory", share, f"bound by {_source('DRAM')}", "DRAM")]


def _source(level: str | None) -> str:
    if level == "DRAM":
        return "DRAM bandwidth"
    if level and level.startswith("level"):
        return f"the {level} cache's bandwidth"
    return "the bandwidth of " + ("the last level reached" if "last" in str(level) else "buffers")


def _conflict(facts: Facts) -> str | None:
    """Why the declared counts cannot be what the device did."""
    position = facts.position
    compute, memory = position.compute_share or 0, position.memory_share or 0
    if compute > OVERSHOOT:
        return f"--flops makes it {compute:.1f} times as fast as the device's peak"
    # What a nearer cache keeps from one dispatch to the next need not come from this level.
    if memory * (1 - facts.cached_share) > OVERSHOOT:
        return f"--bytes makes it {memory:.1f} times as fast as {_source(position.memory_level)}"
    precision = position.precision
    unit = "matrix" if "matrix" in precision else "integer" if "int" in precision else precision
    checks = [("--flops", compute, f"{unit}_percent")] if unit in ("fp32", "fp64", "matrix") else []
    if position.memory_level == "DRAM":
        checks.append(("--bytes", memory * (1 - facts.cached_share), "dram_percent"))
    for flag, share, name in checks:
        counter = facts.counters.get(name, 100) / 100
        if share >= BOUND_SHARE and counter < REFUTING_RATIO * min(1, share):
            seen = f"the {label(name)} counter shows {counter:.0%}"
            return f"{flag} puts it near the {label(name)} roof, but {seen}"
    return None


def _fill(facts: Facts) -> float:
    """The share of the chip that the grid can keep working."""
    shares = [facts.threads / (facts.lanes or 1), facts.workgroups / (facts.cores or 1)]
    if "cores_active_percent" in facts.counters:
        # While a dispatch starts and ends no core is active, however large its grid.
        working = max(1 - BOUND_SHARE, 1 - facts.empty_grid_ns / facts.time_ns)
        shares.append(facts.counters["cores_active_percent"] / 100 / working)
    return min(shares)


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
    ]


def _counter_evidence(facts: Facts) -> list[str]:
    always = ("cores_active_percent", "occupancy_percent", "fp32_percent", "dram_percent")
    shown = [
        format_reading(name, min(100, value))
        for name, value in facts.counters.items()
        if name in always or value >= 1
    ]
    return [f"Counters while it runs: {', '.join(shown)}."] if shown else []


def _unclear(facts: Facts, evidence: tuple[str, ...]) -> Verdict:
    position, work = facts.position, facts.work
    counts = {"--flops": work.flops, "--bytes": work.bytes}
    if missing := " and ".join(flag for flag, count in counts.items() if count is None):
        summary = f"unclear: without {missing} it cannot be held against every roof"
        return Verdict("unclear", summary, evidence, f"Give {missing}, counted for one dispatch.")
    if (work.flops and not position.compute_roof_gflops) or (
        work.bytes and not position.memory_roof_gbps
    ):
        advice = "Run `vkbench arch --all` while the device is idle, and give its folder as --arch."
        return Verdict("unclear", "unclear: a roof of this device is not known", evidence, advice)
    if facts.flagged:
        summary = "unclear: the device ran slow while it was timed"
        return Verdict("unclear", summary, evidence, "Measure again when it is idle.")
    suspects = ["the latency of dependent loads or operations", "scattered accesses"]
    suspects += ["shared memory and barriers"] * facts.uses_shared_memory
    advice = f"Suspect {', '.join(suspects)}, or instructions that --flops does not count."
    return Verdict("unclear", "unclear: it is near no roof", evidence, advice)
