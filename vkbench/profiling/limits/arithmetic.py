"""The arithmetic units' limits. A warp takes a unit for as long with idle lanes as without."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from vkbench.model.findings import Report
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.counting.operations import SPECIAL
from vkbench.profiling.counting.tally import FLOAT_TYPES
from vkbench.profiling.limits.limit import OVERSHOOT, Bound, Limit, where
from vkbench.profiling.roofs import firm_rate
from vkbench.profiling.wording import format_share

DIVERGENT_SHARE = 0.75  # of lanes active; from here down, filling them is worth a third
NOTABLE_SHARE = 1 / 64  # of all operations; no unit is so much slower than the rest
MOST_ISSUED = 2  # instructions a cycle for each fp32 lane, where integers have lanes of their own
MOST_FUSED = 2  # integer operations in one instruction, such as an add of three
FEWER = "Only fewer or cheaper operations will make it faster."
_FUNCTIONS = {
    "div": "division",
    "rsqrt": "sqrt and inversesqrt",
    "exp": "exp and log",
    "sin": "sin and cos",
}
_INTEGERS = ("int8", "int16", "int32", "int64")
Roof = tuple[str, str]  # an aspect, and its finding
Amounts = Mapping[str, float]


@dataclass(frozen=True)
class _Unit:
    bound: Bound
    name: str
    work: Mapping[Roof, float]  # in the operations that each roof counts
    advice: str = FEWER
    counter: str | None = None
    most_share: float = OVERSHOOT


def arithmetic_limits(counted: Counted, time_ns: float, report: Report) -> Iterator[Limit]:
    slots = {name: each.slots for name, each in counted.needed.items()}
    lanes = {name: each.lanes for name, each in counted.needed.items()}
    for unit, useful in zip(_units(slots), _units(lanes), strict=True):
        work = {roof: amount for roof, amount in unit.work.items() if amount}
        rates = {roof: firm_rate(report, *roof) for roof in work}
        notable = NOTABLE_SHARE * sum(slots.values())
        if missing := [roof for roof in work if not rates[roof] and work[roof] >= notable]:
            yield Limit(unit.bound, unit.name, None, aspect=missing[0][0])
        elif known := {roof: rate for roof, rate in rates.items() if rate}:
            share, filled = (
                sum(each.work[roof] / rate for roof, rate in known.items()) / time_ns
                for each in (unit, useful)
            )
            evidence = (
                f"At the measured peak, {unit.name} would take {format_share(share)} of its time."
            )
            limit = Limit(
                unit.bound,
                unit.name,
                share,
                evidence,
                unit.advice,
                counter=unit.counter,
                most_share=unit.most_share,
            )
            yield _with_idle_lanes(limit, filled / share, counted)


def _fused(amounts: Amounts, number: str) -> float:
    """Instructions, if each multiplication that can be is fused with an addition."""
    adds, muls, fmas = (amounts.get(f"{number} {kind}", 0) for kind in ("add", "mul", "fma"))
    return fmas + max(adds, muls) + amounts.get(f"{number} lone_add", 0)


def _units(amounts: Amounts) -> Iterator[_Unit]:
    def of(number: str, *kinds: str) -> float:
        return sum(amounts.get(f"{number} {kind}", 0) for kind in kinds)

    for number in FLOAT_TYPES:
        peak = (
            ("Instructions", "fp64_fma_gops")
            if number == "fp64"
            else ("Gflops", f"{number}_gflops")
        )
        work = {peak: 2 * _fused(amounts, number)}
        if number == "fp64":  # its functions are routines on the same unit
            work["Instructions", "fp64_div_gops"] = of(number, "div")
            work["Instructions", "fp64_rsqrt_gops"] = of(number, "rsqrt")
        yield _Unit("compute", f"{number} compute", work, counter=f"{number}_percent")
    # Narrow integers may be packed, and then are cheaper by as much.
    integers = {
        ("Instructions", "int32_fma_gops"): sum(
            of(number, "add", "mul", "other") * min(1, int(number[3:]) / 32) for number in _INTEGERS
        ),
        ("Instructions", "int32_div_gops"): of("int32", "div"),
        ("Instructions", "int64_div_gops"): of("int64", "div"),
        ("Instructions", "int8_dot_gops"): of("int8", "dot"),
    }
    advice = "Use fewer integer operations: pack narrow values, and divide by constants only."
    yield _Unit("compute", "integer compute", integers, advice, most_share=MOST_FUSED)
    functions = {
        ("Instructions", f"fp32_{kind}_gops"): of("fp32", kind) + of("fp16", kind)
        for kind in SPECIAL
    }
    chief = _FUNCTIONS[max(SPECIAL, key=lambda kind: of("fp32", kind) + of("fp16", kind))]
    advice = (
        "Call them less often: reuse results, or trade some for multiply-adds, as in a polynomial."
    )
    yield _Unit("special", f"the special-function units ({chief})", functions, advice)
    products = {
        ("Matrix", "fp16_matrix_gflops"): of("fp16", "matrix"),
        ("Matrix", "int8_matrix_gops"): of("int8", "matrix"),
    }
    advice = "Only fewer products, or a narrower number type, will make it faster."
    yield _Unit("matrix", "the matrix units", products, advice, "matrix_percent")
    subgroup = {
        ("Instructions", f"subgroup_{kind}_gops"): of("fp32", kind) + of("int32", kind)
        for kind in ("shuffle", "reduce")
    }
    advice = "Combine more values in each thread before the lanes exchange them."
    yield _Unit("compute", "subgroup operations", subgroup, advice)


def issue_limit(counted: Counted, time_ns: float, report: Report) -> Limit | None:
    """No one unit need be busy for a core to have no cycle left to start an instruction in."""
    if not (peak := firm_rate(report, "Gflops", "fp32_gflops")):
        return None
    slots = {name: each.slots for name, each in counted.needed.items()}
    issued = _fused(slots, "fp32") + _fused(slots, "fp64") + _fused(slots, "fp16") / 2
    for name, amount in slots.items():
        number, _, kind = name.partition(" ")
        if kind != "matrix" and not (
            number in FLOAT_TYPES and kind in ("add", "lone_add", "mul", "fma")
        ):
            issued += amount / {"index": 2, "dot": 8}.get(kind, 1)
    for access in counted.accesses:
        pattern = access.pattern
        left = pattern.merged_requests / pattern.requests if pattern else access.memory != "uniform"
        issued += access.needed_warps * counted.subgroup_size * left
    share = 2 * issued / peak / time_ns
    limit = Limit(
        "compute",
        "instruction issue",
        share,
        f"Starting its instructions takes the cores about {format_share(share)} of the time.",
        "Use fewer instructions: wider loads, packed arithmetic, and more results from each index.",
        firm=False,
        most_share=MOST_ISSUED,
    )
    return _with_idle_lanes(limit, counted.active_lane_share, counted)


def _with_idle_lanes(limit: Limit, active_share: float, counted: Counted) -> Limit:
    if active_share > DIVERGENT_SHARE or not counted.branches:
        return limit
    cause, advice = lane_loss(counted)
    return replace(
        limit,
        bound="divergence",
        name=f"divergence: {1 - active_share:.0%} of the lanes idle in {limit.name}, {cause}",
        advice=advice,
        cause=counted.branches[0].kind,
        cured_share=(limit.share or 0) * active_share,
    )


def lane_loss(counted: Counted) -> tuple[str, str]:
    """Where most lanes are lost, and what to try."""
    worst, width = counted.branches[0], counted.subgroup_size
    if worst.kind == "workgroup":
        return "since a workgroup does not fill its warps", f"Make its size a multiple of {width}."
    if worst.kind == "loop":
        advice = (
            f"Give each {width} neighbouring threads loops of like length, by sorting the work."
        )
        return f"most waiting for the loop{where(worst)}", advice
    advice = f"Arrange the work so that each {width} neighbouring threads take the same side."
    return f"most from the branch{where(worst)}", advice
