"""Sweeps contention and padding. A round visits every cell, all on one fresh allocation, so that
a disturbance or an unlucky placement touches one round of a cell and never all of them."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from vkbench.analysis.estimator import MIN_ROUNDS
from vkbench.atomics.rounds import PILOT_MS, AtomicPoints, cell_of, label_of, require_bearable
from vkbench.device.steps import Buffer
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.measure.allocation import largest_allocation
from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import Fault, Point, Schedule, run_rounds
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
from vkbench.model.table import SampleTable
from vkbench.model.units import format_bytes

QUICK_ROUNDS = 2  # with one, a disturbed sample could not be told from a slow layout
MAX_ROUNDS = 7  # the interval narrows little after this
ROUNDS_SECONDS = 1.5  # without a budget, rounds beyond the least are taken while they fit in this
FILL_FACTOR = 8  # atomics wait on memory, so they take more threads to fill a chip than arithmetic
NO_MEMORY = "the device had no memory for the buffer"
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
    rounds: int = MIN_ROUNDS  # at least
    spare_seconds: float = ROUNDS_SECONDS
    sample_ms: float = PILOT_MS  # what chosen iterations aim at, in the densest layout

    @cached_property
    def layouts(self) -> list[Layout]:
        return [Layout(each, padding) for padding in self.paddings for each in self.contentions]

    @property
    def least_rounds(self) -> int:
        return QUICK_ROUNDS if self.quick else self.rounds

    def schedule(self) -> Schedule:
        spare_seconds = self.deadline - time.monotonic() if self.deadline else self.spare_seconds
        most = QUICK_ROUNDS if self.quick else MAX_ROUNDS
        return Schedule(
            self.least_rounds, most, 0, spare_seconds, self.deadline, first_in_order=True
        )


@dataclass
class Panel:
    """One variant's sweep, as far as it has come."""

    variant: Variant
    iterations: int | None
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

    def __init__(self, bench: Bench, plan: Plan, table: SampleTable | None = None) -> None:
        self._bench, self._plan = bench, plan
        self._table = SampleTable() if table is None else table
        self._atomics = AtomicPoints(bench, self._table)
        self.launch: Launch = launch_on(bench.device, plan.workgroup_size, plan.workgroups or 1)
        self.panels = [Panel(variant, plan.iterations) for variant in plan.variants]
        self.out_of_time = False
        # One size for all panels of a memory, so that they share a round's allocation.
        self._allocation_bytes: dict[str, int] = {}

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
        cells: dict[Point, tuple[Panel, Case]] = {}
        for panel in self.panels:
            for case in self._cases(panel):
                memory = case.variant.memory
                self._allocation_bytes[memory] = max(
                    self._allocation_bytes.get(memory, 0), case.buffer_bytes
                )
                point = self._atomics.point(case, partial(self._words, case), panel.iterations or 1)
                cells[point] = panel, case

        def announce(number: int, done: float) -> None:
            checkpoint()
            planned = max(plan.least_rounds, number + 1)
            progress(f"round {number + 1} of {planned}", (number + done) / planned)

        self.out_of_time = not run_rounds(
            self._bench,
            list(cells),
            self._table,
            plan.schedule(),
            recover=lambda point, fault: self._recover(*cells[point], fault),
            announce=announce,
        )

    def sweeps(self) -> list[LayoutSweep]:
        return [self._sweep(panel) for panel in self.panels]

    @property
    def has_figures(self) -> bool:
        return len(self._table) > 0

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
                cost_ns = self._atomics.pilot(case, words)
            except MeasurementError as error:
                for each in cases:
                    panel.leave_blank(each.layout, str(error), failed=True)
                continue
            if panel.iterations is None:
                fitting = self._plan.sample_ms * 1e6 / cost_ns
                panel.iterations = 1 << int(math.log2(max(MIN_ITERATIONS, fitting)))
                self._rule_out(panel)
            round_seconds += len(cases) * panel.iterations * cost_ns / 1e9
        if self._plan.deadline is None:
            require_bearable(round_seconds * self._plan.least_rounds)
        else:
            require_bearable(round_seconds / len(self._plan.layouts))

    def _words(self, case: Case, number: int) -> Buffer:
        size_bytes = self._allocation_bytes[case.variant.memory]
        if case.buffer_bytes > size_bytes:
            raise AllocationError(NO_MEMORY)
        return allocation(case.variant, size_bytes, number)

    def _recover(self, panel: Panel, case: Case, fault: Fault) -> bool:
        """Whether the cell can be tried again."""
        if isinstance(fault, UsageError):
            raise fault
        if not isinstance(fault, AllocationError):
            panel.leave_blank(case.layout, str(fault), failed=True)
            return False
        memory, rounds = case.variant.memory, self._table.rounds(label_of(case))
        if case.buffer_bytes <= self._allocation_bytes[memory]:
            self._shrink(case, len(rounds))
        fits = case.buffer_bytes <= self._allocation_bytes[memory]
        if not fits and not rounds:
            panel.leave_blank(case.layout, NO_MEMORY)
        return fits

    def _shrink(self, case: Case, number: int) -> None:
        memory = case.variant.memory
        refused_bytes, self._allocation_bytes[memory] = self._allocation_bytes[memory], 0
        seen = f"An allocation of {format_bytes(refused_bytes)} failed, so the sweep shrinks."
        self._bench.notices.add(Notice("allocation-failed", seen))
        cases = {
            each.buffer_bytes: each
            for panel in self.panels
            for each in self._cases(panel)
            if each.variant.memory == memory and each.buffer_bytes < refused_bytes
        }

        def job(size_bytes: int) -> Job:
            words = allocation(case.variant, size_bytes, number)
            return atomic_job(cases[size_bytes], words, self._bench.device)

        with suppress(AllocationError):
            sizes = sorted(cases, reverse=True)
            self._allocation_bytes[memory] = largest_allocation(self._bench, sizes, job)

    def _sweep(self, panel: Panel) -> LayoutSweep:
        rounds = {
            layout: self._table.rounds(label_of(Case(panel.variant, self.launch, layout)))
            for layout in self._plan.layouts
        }
        unreached = "the budget ran out before this cell" if self.out_of_time else NOT_REACHED

        def cell(layout: Layout) -> Cell:
            if layout in panel.blank:
                return panel.blank[layout]
            if rounds[layout]:
                return cell_of(layout, rounds[layout], self.launch.threads)
            return Cell(layout.contention, layout.padding, reason=unreached)

        taken = [each for of_cell in rounds.values() for each in of_cell]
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
