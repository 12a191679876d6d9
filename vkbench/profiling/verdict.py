"""Says what limits a kernel, from how near it comes to each limit. A pure function of its facts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkbench.profiling.facts import Facts, evidence_of
from vkbench.profiling.limits.arithmetic import FEWER
from vkbench.profiling.limits.limit import OVERSHOOT, Bound, Limit
from vkbench.profiling.limits.memory import FEWER_BYTES
from vkbench.profiling.limits.pipes import pipe_limits
from vkbench.profiling.result import Verdict
from vkbench.profiling.wording import format_share, format_time, label, level_name
from vkbench.reporting.text import format_number

BOUND_SHARE = 0.6  # from here on, mending anything else cannot even double the speed
SECOND_SHARE = 0.4  # a unit this busy is named beside the first, since not all units overlap
REFUTING_RATIO = 0.5  # a counter this far under the declared rate cannot describe the same work
FILLED_SHARE = 0.6  # the same reasoning, for cores and lanes
WAITING_SHARE = 0.4  # at least, of unloaded latencies; under load they are longer
LOW_OCCUPANCY = 1 / 3  # so few threads explain more than a share that rests on a guess
# Workgroups are launched while others work, so an empty grid overstates what launching costs.
LAUNCH_HANDICAP = 0.15
_UNITS = ("fp16", "fp32", "fp64", "integer", "matrix")
_MORE_WORK = "Give each dispatch, and each workgroup, more to do."
_SPREAD = "Spread the work evenly over more workgroups."


def judge(facts: Facts) -> Verdict:
    if conflict := _conflict(facts):
        advice = "Check --flops, --bytes and --precision; a compiler also drops unused work."
        return Verdict("unclear", f"unclear: {conflict}", evidence_of(facts), advice)
    firm = _firm(facts)
    if (chief := next(_explanations(facts, firm), None)) is None:
        summary, advice = _why_unclear(facts)
        return Verdict("unclear", f"unclear: {summary}", evidence_of(facts), advice)
    if reason := facts.refuted.get(chief.counter or ""):
        advice = "The compiler may have removed work; give what is left as --flops or --bytes."
        return Verdict("unclear", f"unclear: {reason}", evidence_of(facts), advice)
    others = [each for each in firm if not _is_same(each, chief)]
    gain, outlook = _gain(chief, others) if facts.limits is not None else (None, "")
    return Verdict(
        chief.bound,
        f"bound by {chief.name}{_second(chief, others)}",
        evidence_of(facts, chief),
        chief.advice + outlook,
        chief.level,
        chief.cause,
        gain,
    )


def is_near_a_roof(facts: Facts) -> bool:
    return any(_share(each) >= BOUND_SHARE for each in _firm(facts))


def _share(limit: Limit) -> float:
    return limit.share or 0.0


def _rank(limit: Limit) -> float:
    return _share(limit) - LAUNCH_HANDICAP * (limit.bound == "launch")


def _firm(facts: Facts) -> list[Limit]:
    """The limits whose shares are sure, the nearest first."""
    counted = [
        each
        for each in facts.limits or ()
        if each.firm and each.bound != "latency" and not each.passes_roof
    ]
    return sorted([*counted, *_given(facts), *_from_counters(facts)], key=_rank, reverse=True)


def _explanations(facts: Facts, firm: Sequence[Limit]) -> Iterator[Limit]:
    """In falling order of certainty."""
    yield from (each for each in firm if _share(each) >= BOUND_SHARE)
    limits, fill, occupancy = facts.limits or (), _fill(facts), facts.occupancy
    is_miscounted = any(each.firm and each.passes_roof for each in limits)
    # Latency is what is left once every roof is known to be far.
    is_all_known = not is_miscounted and all(each.share is not None for each in limits)
    is_possible = is_all_known and not facts.flagged
    waits = [
        it for it in limits if it.bound == "latency" and _share(it) >= WAITING_SHARE and is_possible
    ]
    crowded = [it for it in waits if it.cause and it.cured_share <= min(LOW_OCCUPANCY, fill)]
    if fill < FILLED_SHARE:
        yield from crowded
        yield Limit("parallelism", "too little parallelism", None, advice=_SPREAD, cured_share=fill)
    working = max(1 - BOUND_SHARE, 1 - facts.fixed_ns / facts.time_ns)
    aside = f", once the {format_time(facts.fixed_ns)} that any dispatch takes are set aside"
    for each in firm:
        if each.bound != "launch" and _share(each) / working >= BOUND_SHARE:
            yield replace(each, name=each.name + aside)
    yield from crowded
    if waits and occupancy and occupancy.filled_share <= LOW_OCCUPANCY:
        name = "too little parallelism: the grid has too few threads to hide latency"
        yield Limit("parallelism", name, None, advice=_SPREAD, cured_share=occupancy.filled_share)
    for each in sorted(() if is_miscounted else limits, key=_share, reverse=True):
        if not (each.firm or each.passes_roof) and _share(each) / working >= BOUND_SHARE:
            yield replace(each, name=f"{each.name}, most likely")
    if not _outrun(limits):
        yield from (each for each in waits if each.cured_share < FILLED_SHARE)


def _outrun(limits: Sequence[Limit]) -> str | None:
    """A level that may be the limit all the same, since nearer ones serve an unknown part."""
    return next((it.level for it in limits if it.level and it.passes_roof and not it.firm), None)


def _given(facts: Facts) -> Iterator[Limit]:
    position, level = facts.position, facts.position.memory_level
    yield Limit("launch", "launch overhead", facts.empty_grid_ns / facts.time_ns, advice=_MORE_WORK)
    if position.compute_share is not None:
        yield _unit(position.precision.replace("_", " "), position.compute_share)
    if position.memory_share is not None:
        yield Limit("memory", level_name(level), position.memory_share, "", FEWER_BYTES, level)


def _unit(name: str, share: float) -> Limit:
    bound: Bound = "matrix" if name.endswith("matrix") else "compute"
    counter = f"{name.split()[-1]}_percent"
    return Limit(bound, f"{name} compute", share, advice=FEWER, counter=counter)


def _from_counters(facts: Facts) -> Iterator[Limit]:
    """A counter shows that a unit is busy, and the counts whether it is wasted."""
    wasteful = {
        each.counter: each
        for each in facts.limits or ()
        if each.bound in ("divergence", "uncoalesced")
    }
    dram = Limit("memory", level_name("DRAM"), 0, "", FEWER_BYTES, "DRAM", counter="dram_percent")
    for limit in (*(_unit(name, 0) for name in _UNITS), dram):
        if limit.counter and limit.counter in facts.counters:
            share = facts.counters[limit.counter] / 100
            yield replace(wasteful.get(limit.counter, limit), share=share, firm=True)
    yield from pipe_limits(facts.counters, facts.limits or ())


def _is_same(one: Limit, other: Limit) -> bool:
    """Whether they are two measures of one unit."""
    return any(
        mine is not None and mine == theirs
        for mine, theirs in ((one.counter, other.counter), (one.level, other.level))
    ) or one.name.startswith(other.name)


def _second(chief: Limit, others: Sequence[Limit]) -> str:
    for each in others:
        if each.bound != chief.bound and _share(each) >= BOUND_SHARE:
            return f"; near the limit too: {each.name}"
        if each.bound == "special" and _share(each) >= SECOND_SHARE:
            return f"; {each.name} are {format_share(_share(each))} busy too"
    return ""


def _gain(chief: Limit, others: Sequence[Limit]) -> tuple[float | None, str]:
    """With this limit gone, no more can be gained than the next one allows."""
    following = max(others, key=_share, default=None)
    if following and _share(following) > chief.cured_share:
        left, until = _share(following), f"; the next limit is {following.name}"
    else:
        left, until = chief.cured_share, ""
    if not left:
        return None, ""
    gain = max(1.0, 1 / left)
    return (
        gain,
        f" That can make it at most {format_number(float(f'{gain:.2g}'))} times as fast{until}.",
    )


def _conflict(facts: Facts) -> str | None:
    """Why the declared counts cannot be what the device did."""
    position = facts.position
    compute, memory = position.compute_share or 0, position.memory_share or 0
    if compute > OVERSHOOT:
        return f"--flops makes it {compute:.1f} times as fast as the device's peak"
    # What a nearer cache keeps from one dispatch to the next need not come from this level.
    if memory * (1 - facts.cached_share) > OVERSHOOT:
        return f"--bytes makes it {memory:.1f} times as fast as {level_name(position.memory_level)}"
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


def _why_unclear(facts: Facts) -> tuple[str, str]:
    """And what to do about it."""
    position, work, limits = facts.position, facts.work, facts.limits or ()
    counts = {"--flops": work.flops, "--bytes": work.bytes}
    missing = " and ".join(flag for flag, count in counts.items() if count is None)
    if missing and facts.limits is None:
        summary = f"without {missing} it cannot be held against every roof"
        return summary, f"Give {missing}, counted for one dispatch."
    lacking = [each.name for each in limits if each.share is None]
    if (
        lacking
        or (work.flops and not position.compute_roof_gflops)
        or (work.bytes and not position.memory_roof_gbps)
    ):
        which = f" (for {' and '.join(lacking)})" * bool(lacking)
        advice = "Run `vkbench arch --all` while the device is idle, and give its folder as --arch."
        return f"a roof of this device is not known{which}", advice
    if passing := next((each for each in limits if each.firm and each.passes_roof), None):
        summary = f"its count is {_share(passing):.1f} times the roof of {passing.name}"
        return summary, "The compiler removed work; give what is left as --flops or --bytes."
    if level := _outrun(limits):
        summary = f"its warps ask for more than {level} delivers, and the share of hits is unknown"
        return summary, FEWER_BYTES
    if facts.flagged:
        return "the device ran slow while it was timed", "Measure again when it is idle."
    if facts.limits is None:
        suspects = ["the latency of dependent loads or operations", "scattered accesses"]
        suspects += ["shared memory and barriers"] * facts.uses_shared_memory
        last = "instructions that --flops does not count"
    else:
        suspects = ["a few workgroups that outlast the rest", "spills"]
        suspects += ["barriers"] * facts.uses_shared_memory
        last = "instructions whose rate is not measured, such as conversions"
    return "it is near no roof", f"Suspect {', '.join(suspects)}, or {last}."
