"""Sweeps contention and padding. A round visits every cell, all on one fresh allocation, so that
a disturbance or an unlucky placement touches one round of a cell and never all of them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from vkbench.atomics.rounds import (
    MIN_ROUNDS,
    PILOT_MS,
    Rig,
    cell_of,
    outdate,
    require_bearable,
    round_of,
)
from vkbench.kernels.atomic import Case, allocation
from vkbench.measure.job import Bench
from vkbench.model.atomic_options import (
    MAX_THREADS,
    POWERS_OF_TWO,
    Launch,
    Layout,
    Variant,
    launch_on,
)
from vkbench.model.errors import AllocationError, MeasurementError, UsageError
from vkbench.model.heatmap import NOT_REACHED, Cell, LayoutSweep
from vkbench.model.notices import Notice
from vkbench.model.progress import Progress
from vkbench.model.samples import Measurement
from vkbench.model.units import format_bytes

QUICK_ROUNDS = 2  # with one, a disturbed sample could not be told from a slow layout
MAX_ROUNDS = 7  # the interval narrows little after this
ROUNDS_SECONDS = 1.8  # without a budget, rounds beyond the least are taken while they fit in this
FILL_FACTOR = 8  # atomics wait on memory, so they take more threads to fill a chip than arithmetic
MIN_WORKGROUPS = 4  # so that the highest contention still has several words
MIN_ITERATIONS = 32  # so that the loop outweighs finding the thread's word


@dataclass(frozen=True)
class Plan:
    variants: Sequence[Variant] = (Variant(),)
    contentions: Sequence[int] = POWERS_OF_TWO
    paddings: Sequence[int] = POWERS_OF_TWO
    workgroups: int | None = None
    workgroup_size: int | None = None
    iterations: int | None = None
    quick: bool = False
    deadline: float | None = None  # on the clock of time.monotonic
    spare_seconds: float = ROUNDS_SECONDS
    sample_ms: float = PILOT_MS  # what chosen iterations aim at, in the densest layout

    @cached_property
    def layouts(self) -> list[Layout]:
        return [Layout(each, padding) for padding in self.paddings for each in self.contentions]

    @property
    def least_rounds(self) -> int:
        return QUICK_ROUNDS if self.quick else MIN_ROUNDS


@dataclass
class Panel:
    """One variant's sweep, as far as it has come."""

    variant: Variant
    iterations: int | None
    taken: dict[Layout, list[Measurement]] = field(default_factory=dict)
    blank: dict[Layout, Cell] = field(default_factory=dict)

    def leave_blank(self, layout: Layout, reason: str, failed: bool = False) -> None:
        self.blank[layout] = Cell(layout.contention, layout.padding, reason=reason, failed=failed)


def filling_workgroups(bench: Bench, plan: Plan) -> int:
    """A power of two, so that reruns choose alike; fewer, if the widest layout would not fit."""
    device = bench.device
    size = plan.workgroup_size or device.max_workgroup_size
    wanted = 1 << round(math.log2(max(MIN_WORKGROUPS, FILL_FACTOR * bench.busy_threads() / size)))
    buffered = [each.word_bytes for each in plan.variants if each.memory != "shared"]
    group_bytes = size * max(buffered, default=0) * max(plan.paddings) / min(plan.contentions)
    # Every round's allocation is held, or the driver would hand out the same pages again.
    room_bytes = min(device.buffer_limit()[0], device.memory_budget_bytes // MAX_ROUNDS)
    # A wide layout is not worth a chip less than a quarter full: it is left blank instead.
    fewest = max(MIN_WORKGROUPS, wanted // 4)
    while wanted > fewest and wanted * group_bytes > room_bytes:
        wanted //= 2
    return min(wanted, device.max_workgroup_count[0], MAX_THREADS // size)


class Sweeper:
    """`sweeps` is whole at every moment, so whatever ends `run` loses nothing."""

    def __init__(self, bench: Bench, plan: Plan) -> None:
        self._bench, self._plan, self._rig = bench, plan, Rig(bench)
        self.launch: Launch = launch_on(bench.device, plan.workgroup_size, plan.workgroups or 1)
        self.panels = [Panel(variant, plan.iterations) for variant in plan.variants]
        self.out_of_time = False
        self._most_bytes = math.inf  # lowered when an allocation fails

    def run(self, progress: Progress, checkpoint: Callable[[], None] = lambda: None) -> None:
        plan = self._plan
        if plan.workgroups is None:
            groups = filling_workgroups(self._bench, plan)
            self.launch = launch_on(self._bench.device, plan.workgroup_size, groups)
        for panel in self.panels:
            self._rule_out(panel)
        if not any(map(self._cases, self.panels)):
            reason = self.panels[0].blank[plan.layouts[0]].reason
            raise UsageError(f"no cell of this sweep can be measured: {reason}")
        self._pilot()
        cells = [(panel, layout) for panel in self.panels for layout in plan.layouts]
        finish = plan.deadline or time.monotonic() + plan.spare_seconds
        planned = plan.least_rounds
        for number in range(QUICK_ROUNDS if plan.quick else MAX_ROUNDS):
            began = time.monotonic()
            for index, (panel, layout) in enumerate(cells):
                if layout == plan.layouts[0]:
                    size_bytes = self._allocation_bytes(panel)
                if plan.deadline and time.monotonic() > plan.deadline and self.has_figures:
                    self.out_of_time = number < plan.least_rounds
                    return
                progress(
                    f"round {number + 1} of {planned}", (number + index / len(cells)) / planned
                )
                size_bytes = self._visit(panel, layout, number, size_bytes)
                checkpoint()
            now = time.monotonic()
            if number + 1 >= planned and now + (now - began) > finish:
                return
            planned = max(planned, min(MAX_ROUNDS, number + 2))

    def sweeps(self) -> list[LayoutSweep]:
        return [self._sweep(panel) for panel in self.panels]

    @property
    def has_figures(self) -> bool:
        return any(panel.taken for panel in self.panels)

    def _cases(self, panel: Panel) -> list[Case]:
        layouts = [layout for layout in self._plan.layouts if layout not in panel.blank]
        return [Case(panel.variant, self.launch, layout) for layout in layouts]

    def _rule_out(self, panel: Panel) -> None:
        for case in self._cases(panel):
            if case.contenders < case.layout.contention:
                reason = f"only {case.contenders:,} threads can share a word"
                panel.leave_blank(case.layout, reason)
            elif obstacle := case.obstacle(self._bench.device, panel.iterations):
                panel.leave_blank(case.layout, obstacle)

    def _pilot(self) -> None:
        """Choose each panel's iterations from its densest layout, which is seldom a slow one."""
        round_seconds = 0.0
        for panel in self.panels:
            if not (cases := self._cases(panel)):
                continue
            case = min(cases, key=lambda each: (each.layout.padding, each.layout.contention))
            words = allocation(case.variant, case.buffer_bytes, MAX_ROUNDS)
            try:
                cost_ns = self._rig.pilot(case, words)
            except MeasurementError as error:
                for each in cases:
                    panel.leave_blank(each.layout, str(error), failed=True)
                continue
            if panel.iterations is None:
                fitting = self._plan.sample_ms * 1e6 * self._bench.effort / cost_ns
                panel.iterations = 1 << int(math.log2(max(MIN_ITERATIONS, fitting)))
                self._rule_out(panel)
            round_seconds += len(cases) * panel.iterations * cost_ns / 1e9
        if self._plan.deadline is None:
            require_bearable(round_seconds * self._plan.least_rounds)
        else:
            require_bearable(round_seconds / len(self._plan.layouts))

    def _allocation_bytes(self, panel: Panel) -> int:
        """One size for all panels of a memory, so that they share a round's allocation."""
        sizes = [
            case.buffer_bytes
            for other in self.panels
            if other.variant.memory == panel.variant.memory
            for case in self._cases(other)
        ]
        return max((size for size in sizes if size <= self._most_bytes), default=0)

    def _visit(self, panel: Panel, layout: Layout, number: int, size_bytes: int) -> int:
        """Measure a cell once. Returns the size of allocation to go on with."""
        case = Case(panel.variant, self.launch, layout)
        while layout not in panel.blank and panel.iterations:
            if case.buffer_bytes > size_bytes:
                if layout not in panel.taken:
                    panel.leave_blank(layout, "the device had no memory for the buffer")
                break
            words = allocation(panel.variant, size_bytes, number)
            try:
                taken = self._rig.measure(case, words, panel.iterations)
            except AllocationError:
                seen = f"An allocation of {format_bytes(size_bytes)} failed, so the sweep shrinks."
                self._bench.notices.add(Notice("allocation-failed", seen))
                self._most_bytes = 0.75 * size_bytes  # on the default grid, the next is half
                size_bytes = self._allocation_bytes(panel)
            except MeasurementError as error:
                panel.leave_blank(layout, str(error), failed=True)
            else:
                self._keep(panel, layout, taken)
                break
        return size_bytes

    def _keep(self, panel: Panel, layout: Layout, taken: Measurement) -> None:
        if taken.outdates_earlier:
            for each in self.panels:
                for rounds in each.taken.values():
                    outdate(rounds)
        panel.taken.setdefault(layout, []).append(replace(taken, outdates_earlier=False))

    def _sweep(self, panel: Panel) -> LayoutSweep:
        operations = self.launch.threads * (panel.iterations or 0)
        unreached = "the budget ran out before this cell" if self.out_of_time else NOT_REACHED

        def cell(layout: Layout) -> Cell:
            if layout in panel.blank:
                return panel.blank[layout]
            if rounds := [round_of(each) for each in panel.taken.get(layout, ())]:
                return cell_of(layout.contention, layout.padding, rounds, operations)
            return Cell(layout.contention, layout.padding, reason=unreached)

        taken = [each for rounds in panel.taken.values() for each in rounds]
        return LayoutSweep(
            self._bench.device.label,
            panel.variant,
            tuple(map(cell, sorted(self._plan.layouts))),
            self.launch.workgroup_size,
            self.launch.workgroups,
            panel.iterations,
            "+".join(sorted({each.engine for each in taken})) or None,
            "+".join(sorted({each.timer for each in taken})) or None,
        )
