"""A tuning as the terminal and the page both put it."""

import math
from collections.abc import Mapping
from typing import Any

from vkbench.kernels.arguments import constant_value
from vkbench.model.estimate import Estimate
from vkbench.model.shell import quoted
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.wording import counted, format_time
from vkbench.reporting.text import format_rate
from vkbench.tuning.result import Best, Setting, Trial, Tuning


def assignments(params: Mapping[str, Any]) -> str:
    """As --params reads them."""
    return ",".join(f"{name}={_literal(value)}" for name, value in params.items())


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"({','.join(map(repr, value))}{',' * (len(value) == 1)})"
    is_word = isinstance(value, str) and value.isidentifier()
    return value if is_word and value.title() not in ("True", "False", "None") else repr(value)


def setting_of(launch: BoundLaunch) -> Setting:
    defines = launch.shader.compilation.defines if launch.shader.compilation else ()
    spec = {it.label: constant_value(it) for it in launch.interface.constants if it.is_settable}
    words = [f"-D{each}" for each in defines]
    words += ["--spec", assignments(spec)] * bool(spec)
    words += ["--workgroups", ",".join(map(str, launch.grid)).removesuffix(",1").removesuffix(",1")]
    words += ["--subgroup-size", str(launch.subgroup_size)] * bool(launch.subgroup_size)
    shape = launch.grid, launch.interface.workgroup_size, launch.subgroup_size or None
    return Setting(launch.shader.name, defines, spec, *shape, " ".join(map(quoted, words)))


def rank(trial: Trial) -> tuple[bool, float]:
    return not trial.finalist, trial.value_ns


def timed(time_ns: Estimate) -> str:
    interval = f"{format_time(time_ns.low)} to {format_time(time_ns.high)}"
    return f"{format_time(time_ns.value)} ({interval})"


def best_time(best: Best, *, cold: bool) -> str:
    rates = [(best.gflops, "GFLOP/s"), (best.gbps, "GB/s")]
    parts = [format_rate(rate, unit) for rate, unit in rates if rate]
    return ", ".join([timed(best.time_ns), *["cold"] * cold, *parts])


def gain(tuning: Tuning) -> str:
    """Against the default parameters, where they ran in the same rounds."""
    best, default = tuning.best, tuning.default
    if not (best and default):
        return ""
    if not default.time_ns:
        return f"the default parameters are {default.status}"
    if not default.finalist:
        return ""
    if default.params == best.params:
        return "the default parameters are the best"
    if default.params in tuning.ties:
        return "not clearly faster than the default parameters"
    times = default.value_ns / best.time_ns.value
    return f"{times:.2f} times as fast as the default parameters, {assignments(default.params)}"


def coverage(tuning: Tuning) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in tuning.counts.items())
    size = math.prod(map(len, tuning.space.values()))
    reach = "none is left to try" if tuning.exhausted else "the budget ended the search"
    return f"{counts or 'none'}, of {counted(size, 'combination')}; {reach}"


def percent(share: float) -> str:
    return f"{share:,.1%}" if share < 0.1 else f"{share:,.0%}"
