"""Where a saved `arch` run says that a search should begin."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from vkbench.model.findings import Report
from vkbench.profiling.plan import Plan
from vkbench.tuning.space import Params, Space


def advised_numbers(report: Report) -> dict[str, float]:
    from vkbench.reporting.advice import advise  # pandas, which a search without a run spares

    return {each.name: each.value for each in advise(report) if not isinstance(each.value, str)}


def by_name(space: Space, defaults: Params, advised: Mapping[str, float]) -> dict[str, Any]:
    """A parameter named after a piece of advice, as thread_tile or thread_tile_m is, takes the
    value nearest to it."""
    params = dict(defaults)
    for name, values in space.values.items():
        pieces = [piece for piece in advised if f"{name}_".startswith(f"{piece}_")]
        numbers = [each for each in values if isinstance(each, Real) and float(each) > 0]
        if pieces and numbers and (wanted := advised[pieces[0]]) > 0:
            params[name] = min(numbers, key=lambda each: abs(math.log(float(each) / wanted)))
    return params


def promise(plan: Plan, advised: Mapping[str, float]) -> float:
    """The share of the chip's lanes that its shape can keep busy, with no run: whole warps, and
    enough of them. A quarter of full occupancy is enough, as large tiles show."""
    warp, enough = advised.get("workgroup_multiple", 1), advised.get("threads_to_fill", 4) / 4
    shares = []
    for launch in plan.launches:
        threads = launch.workgroup_threads
        filled = threads / (math.ceil(threads / warp) * warp)
        shares.append(filled * min(1.0, launch.workgroups * threads / enough))
    return max(shares)
