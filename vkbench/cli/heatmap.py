"""`vkbench heatmap`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import vkbench
from vkbench.cli.display import plain, print_json, progress_bar, say
from vkbench.model.atomic_options import POWERS_OF_TWO, AtomicMemory, Op, Order, Pattern, WordType
from vkbench.model.target import Target

if TYPE_CHECKING:
    from vkbench.api.heatmaps import Heatmap
    from vkbench.model.heatmap import LayoutSweep

SHORT_FLAGS = {"w": "workgroups", "c": "contention", "p": "padding", "i": "iterations", "o": "out"}


def command(
    *files: Path,
    workgroups: int | None = None,
    iterations: int | None = None,
    contention: tuple[int, ...] = POWERS_OF_TWO,
    padding: tuple[int, ...] = POWERS_OF_TWO,
    workgroup_size: int | None = None,
    op: tuple[Op, ...] = ("add",),
    type: tuple[WordType, ...] = ("u32",),
    pattern: tuple[Pattern, ...] = ("contiguous",),
    memory: tuple[AtomicMemory, ...] = ("device",),
    order: tuple[Order, ...] = ("relaxed",),
    use_result: bool = False,
    seed: int = 0,
    quick: bool = False,
    budget: float | None = None,
    out: Path | None = None,
    json: bool = False,
    target: Target,
) -> int:
    """Sweep atomic contention x padding and draw it, or draw a saved sweep.

    Lists of operations, types, patterns, memories or orders give a heatmap for each combination,
    on one colour scale.

    Args:
        files: A saved sweep to draw (atomic_heatmap.json, result.txt or their folder), or two,
            to draw the first over the second. Needs no GPU.
        workgroups: How many workgroups to run. Without it, enough to fill the device.
        iterations: Operations by each thread. Without it, enough for a steady time.
        contention: Threads on each word.
        padding: Words from one used word to the next.
        workgroup_size: Threads in a workgroup. Without it, the most that the device allows.
        op: The operation. cas is one attempt, and cas-loop an increment by retry.
        type: The type of a word.
        pattern: Which threads share a word: neighbours, threads of different warps, neighbours
            in two branches, or threads picked at random.
        memory: Where the words are: device-local, a workgroup's shared memory, or host-visible.
        order: The memory order.
        use_result: Consume the value that each operation returns.
        seed: Picks the threads of the random pattern.
        quick: Use two allocations in place of three to seven, and fewer iterations.
        budget: Finish in about this many seconds, with as many allocations as fit.
        out: Where to write. Without it, a new folder in heatmaps/.
        json: Print one JSON document and nothing else.
    """
    with progress_bar() as progress:
        result = vkbench.heatmap(
            *files,
            workgroups=workgroups,
            iterations=iterations,
            contention=contention,
            padding=padding,
            workgroup_size=workgroup_size,
            op=op,
            type=type,
            pattern=pattern,
            memory=memory,
            order=order,
            use_result=use_result,
            seed=seed,
            quick=quick,
            budget=budget,
            out=out,
            target=target,
            progress=progress,
        )
    if json:
        print_json(result.to_json())
    else:
        print("\n".join(map(plain, _lines(result))))
    failed = [cell for sweep in result.sweeps for cell in sweep.cells if cell.failed]
    if failed and not files:
        say(f"vkbench: {len(failed)} of the cells failed, the first because {failed[0].reason}")
        return 1
    return 0


def _lines(result: "Heatmap") -> Iterator[str]:
    from vkbench.atomics.statements import remarks

    for sweep, found in zip(result.sweeps, result.findings, strict=True):
        yield f"Device: {sweep.device}, {sweep.launch_label}, {sweep.iterations_label}"
        yield f"Operation: {sweep.variant}"
        yield from _table(sweep)
        yield from (*found.statements, *remarks(sweep), "")
    for ratio in result.ratios:
        yield from (f"A: {ratio.a}", f"B: {ratio.b}", *ratio.statements, "")
    yield f"Heatmap: {result.picture}"


def _table(sweep: "LayoutSweep") -> Iterator[str]:
    from vkbench.reporting.heatmap.picture import cell_label

    yield "Operations per microsecond, by contention (across) and padding (down):"
    rows = [["", *map(str, sweep.contentions)]] + [
        [str(row), *(cell_label(sweep.cell(each, row)) or "-" for each in sweep.contentions)]
        for row in sweep.paddings
    ]
    width = 1 + max(len(word) for row in rows for word in row)
    yield from ("".join(word.rjust(width) for word in row) for row in rows)
