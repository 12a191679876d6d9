"""Takes a group of jobs, and takes again those that met a wrong clock."""

from collections.abc import Callable, Iterable, Sequence

from vkbench.device.gpu import Gpu
from vkbench.measure.governor import Governor
from vkbench.measure.job import Job
from vkbench.measure.lockstep import Lockstep, Turns
from vkbench.measure.retries import RetryBudget
from vkbench.measure.sampler import Sampler, Take
from vkbench.model.errors import MeasurementError
from vkbench.model.samples import Engine

MAX_RETAKES = 2
STALE_CALIBRATION = 2.0  # dispatches sized this slow would be too short to hide their start


class Group:
    def __init__(
        self, gpu: Gpu, engine: Engine, governor: Governor, jobs: Sequence[Job], effort: float
    ) -> None:
        self._governor = governor
        self._lockstep = Lockstep[Sampler](gpu, engine, governor)
        self._samplers = [Sampler(gpu, governor, job, effort) for job in jobs]
        self._takes: dict[Sampler, list[Take]] = {}
        self._errors: dict[Sampler, MeasurementError] = {}
        self.rose = False  # the clock did, so that all earlier figures are outdated

    def best_takes(self, retries: RetryBudget) -> list[Take | MeasurementError]:
        self._take_first()
        for _ in range(MAX_RETAKES):
            if retries.is_spent or not self._retake(retries):
                break
        return [
            self._errors.get(each) or min(self._takes[each], key=self._badness)
            for each in self._samplers
        ]

    def _badness(self, take: Take) -> tuple[bool, float]:
        return take.is_below_noise, self._governor.deviation(take.reference_ns)

    def _run(
        self, samplers: Iterable[Sampler], turns: Callable[[Sampler], Turns[Take]]
    ) -> dict[Sampler, Take]:
        outcomes = self._lockstep.run({each: turns(each) for each in samplers})
        self._errors |= {key: it for key, it in outcomes.items() if not isinstance(it, Take)}
        return {key: it for key, it in outcomes.items() if isinstance(it, Take)}

    def _take_first(self) -> None:
        """Until each job has a take whose times can be true."""
        governor, pending = self._governor, self._samplers
        for attempt in range(1 + MAX_RETAKES):
            takes, timer = self._run(pending, Sampler.calibrate_and_take), governor.stopwatch.timer
            timed = {each: take for each, take in takes.items() if take.is_timed}
            fast = [each for each, take in timed.items() if governor.is_too_fast(take.reference_ns)]
            fast = [each for each in fast if not each.job.holds_load]
            if len(timed) < len(takes):
                governor.check_timestamps()
            if fast and governor.stopwatch.timer == timer and governor.follow_rise():
                fast, self.rose = [], True
            if governor.stopwatch.timer != timer:
                timed, self._takes = {}, {}
            for each, take in timed.items():
                take.transient = each in fast  # faster for a moment only, again and again
                if not take.transient or attempt == MAX_RETAKES:
                    self._takes[each] = [take]
            pending = [it for it in self._samplers if not (it in self._takes or it in self._errors)]
        for each in pending:
            why = f"no dispatch of {each.job.name} gave a time that can be true"
            self._errors[each] = MeasurementError(why)

    def _retake(self, retries: RetryBudget) -> bool:
        governor = self._governor
        last = {each: takes[-1] for each, takes in self._takes.items() if each not in self._errors}
        last = {each: take for each, take in last.items() if not each.job.holds_load}
        slow = [
            each
            for each, take in last.items()
            if governor.is_throttled(take.reference_ns) or take.is_below_noise
        ]
        strayed = [
            each
            for each, take in last.items()
            if each not in slow and each.job.wants_best_clock and not each.job.moves_clock
            if governor.excursion(take.lasting_reference_ns)
        ]
        again = slow if slow and governor.recover() else []
        again += strayed if strayed and governor.wait_out_excursion() else []

        def turns(sampler: Sampler) -> Turns[Take]:
            is_stale = governor.slowdown(last[sampler].reference_ns) > STALE_CALIBRATION
            fresh = is_stale and sampler.job.iterations is None
            return sampler.calibrate_and_take() if fresh else sampler.take()

        with retries.spending():
            for each, take in self._run(again, turns).items():
                if take.is_timed and not governor.is_too_fast(take.reference_ns):
                    self._takes[each].append(take)
        return bool(again)
