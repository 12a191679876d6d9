"""The seam between experiments and the GPU: a job goes in, verified samples come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from vkbench.device.steps import Copy, Dispatch, Step
from vkbench.device.waves import pinned
from vkbench.model.compiled import Compiled
from vkbench.model.device import DeviceInfo
from vkbench.model.notices import Notices
from vkbench.model.samples import Measurement

# lavapipe silently stops an invocation after 65,535 turns, counted over all of its loops.
MAX_LOOP_TURNS = 60_000


@dataclass(frozen=True)
class Verdict:
    errors: int
    observed: tuple[int, ...] = ()  # anything more that the kernel saw, for the experiment


class Check(Protocol):
    """A kernel's proof of work. No time counts until its check has held."""

    @property
    def per_sample(self) -> bool:
        """Whether each sample is judged alone; otherwise a batch of them is judged at once."""

    def before(self) -> Sequence[Step]: ...

    def after(self) -> Sequence[Step]: ...

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        """Given the iterations of each dispatch since `before`, and what `after` read."""


@dataclass(frozen=True)
class Job:
    """Work to time.

    A looped kernel's push constants start with `uint iterations, done`, which the timing loop
    puts before `step.push`.
    """

    step: Dispatch | Copy
    check: Check
    setup: tuple[Step, ...] = ()
    looped: bool = True  # False: the step is submitted as it is, and counts as one iteration
    iterations: int | None = None  # the work of one sample, split as needed; None: calibrate
    known_ns_per_iteration: float | None = None  # of this very work, earlier: skips calibration
    known_dispatch_ns: float = 0.0  # its longest then, with any start that is not in its iterations
    prefers_native: bool = False  # it would time Kompute's own calls; a forced engine still wins
    worst_ns_per_iteration: float | None = None  # a safe bound: skips it if one dispatch will do
    wants_best_clock: bool = False  # a peak: wait out a dip too small to count as throttling
    moves_clock: bool = False  # its load does, in every run: a surge is no excursion
    resumes: bool = False  # `done` holds the iterations of the sample's earlier parts, not 0
    min_iterations: int = 1  # a wish: it yields to the longest dispatch allowed
    max_iterations: int = MAX_LOOP_TURNS  # for one dispatch
    differential: bool = False  # time 4N less N iterations, which cancels a cold start
    target_ms: float = 1.0  # the dispatch time to calibrate to
    min_samples: int = 5
    max_seconds: float = 0.03  # sampling goes on until the median is steady, or this long
    holds_load: bool = False  # throttling is its subject: no retake, pause or flag for the clock
    leads_in: bool = False  # a batch's first sample pays for the job before, so it is not kept

    def with_iterations(self, iterations: int, done: int = 0) -> Dispatch | Copy:
        if not self.looped or isinstance(self.step, Copy):
            return self.step
        step, push = self.step, (iterations, done if self.resumes else 0, *self.step.push)
        return Dispatch(step.kernel, step.groups, step.bindings, push)

    def pinned(self, device: DeviceInfo, width: int, workgroup_size: int) -> "Job":
        """Held to waves of `width` lanes. Unchanged on a device that offers no choice."""
        if isinstance(self.step, Copy):
            return self
        kernel = pinned(self.step.kernel, device, width, workgroup_size)
        return replace(self, step=replace(self.step, kernel=kernel))

    @property
    def name(self) -> str:
        return self.step.kernel.shader if isinstance(self.step, Dispatch) else "copy"

    @property
    def is_unbounded(self) -> bool:
        """A user's own dispatch: nothing here can shorten it, or says how long it may take."""
        return not self.looped and isinstance(self.step, Dispatch) and bool(self.step.kernel.spirv)

    @property
    def all_steps(self) -> list[Step]:
        return [*self.setup, *self.check.before(), self.with_iterations(1), *self.check.after()]


class Bench(Protocol):
    """All that an experiment sees of a GPU. The tests put a simulated one here."""

    effort: float  # scales the time spent on each point; 1 is the default

    @property
    def device(self) -> DeviceInfo: ...

    @property
    def notices(self) -> Notices: ...

    @property
    def max_dispatch_ms(self) -> float: ...

    def busy_threads(self) -> int:
        """Roughly the fewest threads that keep all arithmetic units busy; for sizing grids only."""

    def measure(self, job: Job) -> Measurement: ...

    def statistics(self, dispatch: Dispatch) -> dict[str, float]:
        """What the driver's compiler says of a kernel, by name; empty if it says nothing."""

    def compiled(self, dispatch: Dispatch) -> Compiled:
        """The same, and the machine code where the driver lists it."""

    def start_afresh(self) -> None:
        """Between experiments: free their memory, and look at the GPU's state anew."""


@runtime_checkable
class Batching(Protocol):
    """A bench that can measure several jobs in one request."""

    def expect(self, jobs: Sequence[Job]) -> None:
        """These very objects will be asked for next. Forgets those of the call before."""


@runtime_checkable
class ClockWatching(Protocol):
    """A bench that learns the GPU's usual clock as a run goes on."""

    rated_clock_mhz: Callable[[], float | None]  # the highest, where the driver gives it

    def surge_check(self) -> Callable[[], bool]:
        """Of the experiment just done. Tells, later, whether its clock has proved to be a surge."""

    def rise_check(self) -> Callable[[], float]:
        """Likewise. Tells how many times faster than that clock the usual one is."""

    @property
    def clock_step_span(self) -> float:
        """Between the steps that the clock has held for long so far, as a share; 0 for one step."""
