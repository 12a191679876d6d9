"""`vkbench.atomic` and `vkbench.heatmap`. Arguments are checked here, before any GPU work."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkbench.atomics.rounds import MAX_RUN_SECONDS
from vkbench.atomics.single import AtomicResult, measure_single
from vkbench.atomics.sweep import Plan
from vkbench.kernels.atomic import Case
from vkbench.measure.bench import open_bench
from vkbench.model.atomic_options import (
    MAX_CONTENTION,
    MAX_ITERATIONS,
    MAX_PADDING,
    MAX_THREADS,
    POWERS_OF_TWO,
    AtomicMemory,
    Layout,
    Op,
    Order,
    Pattern,
    Variant,
    WordType,
    launch_on,
    require_count,
)
from vkbench.model.errors import UsageError
from vkbench.model.heatmap import MAX_AXIS_VALUES, MAX_CELLS, MAX_SWEEPS
from vkbench.model.progress import Progress
from vkbench.model.target import Target

if TYPE_CHECKING:
    from vkbench.api.heatmaps import Heatmap

DRAWING_SECONDS = 1.0  # the part of a budget that is kept for saving and drawing


def atomic(
    *,
    workgroups: int = 1,
    contention: int = 1,
    padding: int = 1,
    iterations: int = 128,
    workgroup_size: int | None = None,
    op: Op = "add",
    type: WordType = "u32",
    pattern: Pattern = "contiguous",
    memory: AtomicMemory = "device",
    order: Order = "relaxed",
    use_result: bool = False,
    seed: int = 0,
    latency: bool = False,
    target: Target | None = None,
) -> AtomicResult:
    """Measure one layout, in which thread t works on word `(t // contention) * padding`.

    The arguments are the flags of `vkbench atomic`. A kernel whose result is wrong gives a result
    with `errors` above 0 and no throughput.
    """
    variant = Variant(op, type, pattern, memory, order, use_result, seed)
    variant.validate()
    variant.require_in_glsl()
    require_count("workgroups", workgroups, MAX_THREADS)
    require_count("contention", contention, MAX_CONTENTION)
    require_count("padding", padding, MAX_PADDING)
    require_count("iterations", iterations, MAX_ITERATIONS)
    if workgroup_size is not None:
        require_count("workgroup-size", workgroup_size, MAX_THREADS)
    with open_bench(target) as bench:
        launch = launch_on(bench.device, workgroup_size, workgroups)
        case = Case(variant, launch, Layout(contention, padding))
        result = measure_single(bench, case, iterations, latency)
        bench.gpu.note_sleep()
        return replace(result, warnings=tuple(bench.notices))


def heatmap(
    *files: Path | str,
    workgroups: int | None = None,
    iterations: int | None = None,
    contention: int | Sequence[int] = POWERS_OF_TWO,
    padding: int | Sequence[int] = POWERS_OF_TWO,
    workgroup_size: int | None = None,
    op: Op | Sequence[Op] = "add",
    type: WordType | Sequence[WordType] = "u32",
    pattern: Pattern | Sequence[Pattern] = "contiguous",
    memory: AtomicMemory | Sequence[AtomicMemory] = "device",
    order: Order | Sequence[Order] = "relaxed",
    use_result: bool = False,
    seed: int = 0,
    quick: bool = False,
    budget: float | None = None,
    out: Path | str | None = None,
    target: Target | None = None,
    progress: Progress | None = None,
) -> "Heatmap":
    """Sweep contention and padding, and draw it. Given a file, draw that; given two, their ratio.

    The arguments are the flags of `vkbench heatmap`. Lists of options give a sweep for each
    combination.
    """
    began = time.monotonic()
    from vkbench.api import heatmaps

    options = {"op": op, "type": type, "pattern": pattern, "memory": memory, "order": order}
    lists = [_listed(flag, given) for flag, given in options.items()]
    if (count := math.prod(map(len, lists))) > MAX_SWEEPS:
        raise UsageError(f"these lists make {count} sweeps, and the limit is {MAX_SWEEPS}")
    lists += [[use_result], [seed]]
    plan = Plan(
        tuple(Variant(*each) for each in product(*lists)),
        _axis("contention", contention, MAX_CONTENTION),
        _axis("padding", padding, MAX_PADDING),
        workgroups,
        workgroup_size,
        iterations,
        quick,
        _deadline(began, budget),
    )
    _validate(plan)
    if not files:
        return heatmaps.measure_heatmap(plan, out, target, progress or (lambda _label, _done: None))
    if plan != Plan() or target not in (None, Target()):
        raise UsageError(
            "a saved sweep is only drawn: with a file, give no flag but --out or --json"
        )
    if len(files) > 2:
        raise UsageError(f"give one saved sweep to draw or two for their ratio, not {len(files)}")
    if len(files) == 1:
        return heatmaps.draw_saved(Path(files[0]), out)
    return heatmaps.draw_ratio(Path(files[0]), Path(files[1]), out)


def _listed(flag: str, given: object) -> list[Any]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = list(dict.fromkeys(several))
    if not values:
        raise UsageError(f"--{flag} takes one value at least")
    return values


def _axis(flag: str, given: int | Sequence[int], maximum: int) -> tuple[int, ...]:
    values = _listed(flag, given)
    if len(values) > MAX_AXIS_VALUES:
        raise UsageError(f"--{flag} takes {MAX_AXIS_VALUES} values at most, not {len(values)}")
    for value in values:
        require_count(flag, value, maximum)
    return tuple(sorted(values))


def _deadline(began: float, budget: float | None) -> float | None:
    if budget is None:
        return None
    if not isinstance(budget, int | float) or not 0 < budget <= MAX_RUN_SECONDS:
        raise UsageError(
            f"--budget takes seconds, above 0 and up to {MAX_RUN_SECONDS}, not {budget}"
        )
    return began + budget - min(DRAWING_SECONDS, budget / 4)


def _validate(plan: Plan) -> None:
    for variant in plan.variants:
        variant.validate()
    for flag, value, maximum in (
        ("workgroups", plan.workgroups, MAX_THREADS),
        ("workgroup-size", plan.workgroup_size, MAX_THREADS),
        ("iterations", plan.iterations, MAX_ITERATIONS),
    ):
        if value is not None:
            require_count(flag, value, maximum)
    if (cells := len(plan.variants) * len(plan.layouts)) > MAX_CELLS:
        raise UsageError(f"this sweep has {cells:,} cells, and the limit is {MAX_CELLS:,}")
