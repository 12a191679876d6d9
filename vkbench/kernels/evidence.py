"""Holds a sweep's kernels to their premises, on a driver that says what it compiled."""

from collections.abc import Callable, Iterable

from vkbench.device.steps import Dispatch, Kernel
from vkbench.kernels.listings import instruction_set_of
from vkbench.kernels.premises import breaches, premise_of
from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import Fault, Point
from vkbench.model.device import NVIDIA
from vkbench.model.errors import MeasurementError, PremiseError, UnsupportedError

Work = Job | Callable[[int], Job]


class Premises:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._breaches: dict[Kernel, str | None] = {}

    @property
    def _has_evidence(self) -> bool:
        """NVIDIA's driver lists no code, and asking would compile Kompute's pipelines twice."""
        device = self._bench.device
        is_asked = device.vendor_id != NVIDIA and not device.is_software
        return is_asked and "pipelineExecutableInfo" in device.features

    def fault(self, work: Work) -> PremiseError | None:
        if not self._has_evidence:
            return None
        step = (work(0) if callable(work) else work).with_iterations(1)
        if not isinstance(step, Dispatch) or (premise := premise_of(kernel := step.kernel)) is None:
            return None
        if kernel not in self._breaches:
            try:
                compiled = self._bench.compiled(step)
            except (MeasurementError, UnsupportedError):
                return None  # measuring it says so too, to those who know what to do about it
            instruction_set = instruction_set_of(self._bench.device.driver_name)
            self._breaches[kernel] = next(
                breaches(premise, kernel, compiled, instruction_set), None
            )
        breach = self._breaches[kernel]
        return PremiseError(f"in {kernel.shader}, the compiler {breach}") if breach else None

    def require(self, work: Work) -> None:
        if fault := self.fault(work):
            raise fault

    def admit(
        self, points: Iterable[Point], recover: Callable[[Point, Fault], bool] | None
    ) -> list[Point]:
        """The points to measure. `recover` is as for `run_rounds`, but no retry changes code."""
        admitted = []
        for point in points:
            if (fault := self.fault(point.job)) is None:
                admitted.append(point)
            elif recover is None:
                raise fault
            else:
                recover(point, fault)
        return admitted
