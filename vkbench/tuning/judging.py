"""Runs one candidate once, under a deadline, and says whether its output is right."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from vkbench.device.steps import Buffer, Fill, Timing
from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import ProofError, UsageError
from vkbench.model.notices import Notice
from vkbench.profiling.checking import find_mismatch, matching, read_results
from vkbench.profiling.execution import run_once, run_steps
from vkbench.profiling.expectation import Expectation
from vkbench.profiling.loop_cap import require_whole_loops
from vkbench.profiling.workspace import TALLY, Workspace, digest_of

HANG_SECONDS = 2.0  # beyond a few of the longest dispatch allowed
SOFTWARE_HANG_SECONDS = 10.0  # its driver compiles in the first dispatch
LONGEST_DISPATCHES = 5


class NoReferenceError(UsageError):
    """Nothing says what the output should be, so the search cannot go on."""


class Judge:
    def __init__(self, bench: DeviceBench, timeout: float | None) -> None:
        self._bench = bench
        usual = SOFTWARE_HANG_SECONDS if bench.device.is_software else HANG_SECONDS
        self._timeout = timeout or usual + LONGEST_DISPATCHES * bench.max_dispatch_ms / 1000
        self._reference: Sequence[NDArray[Any]] | None = None
        self._why_no_reference = "their Case has an `expect` and this one has none"
        self._digests: dict[Buffer, object] = {}  # of the arrays on the device, as they were sent

    def take_reference(self, workspace: Workspace) -> None:
        """What the default parameters write, for cases with no `expect`."""
        self._run(workspace)
        self._reference = read_results(self._bench, workspace)
        if not self._reference:
            raise NoReferenceError("the case writes nothing, so no candidate can be checked")
        if not run_once(self._bench, workspace).changed_words:
            seen = (
                "The default parameters change no buffer, so a candidate that does nothing passes."
            )
            advice = "Give the case real data, push constants and an `expect`."
            self._bench.notices.add(Notice("no-output", seen, advice=advice))
        require_whole_loops(self._bench, workspace)
        self._run(workspace)
        if wrong := find_mismatch(self._bench, workspace, self._expectations(workspace)):
            raise NoReferenceError(
                f"two runs of the default parameters differ ({wrong}), so they are no reference; "
                "give the Case an `expect`, or a wider rtol and atol"
            )

    def forget_reference(self, why: str) -> None:
        self._reference, self._why_no_reference = None, why

    def check(self, workspace: Workspace) -> float:
        """The nanoseconds that the run took, by the host's clock. Raises if the output is wrong."""
        expectations = self._expectations(workspace)
        for _ in range(2):
            host_ns = self._run(workspace)
            if not (wrong := find_mismatch(self._bench, workspace, expectations)):
                return host_ns
            if all(self._digest(workspace, it) == self._digests[it] for it in workspace.originals):
                break
            self._bench.gpu.release()  # some candidate wrote past its own buffers, into an input
        raise ProofError(str(wrong))

    def recover(self) -> None:
        """After a crash. Raises if it is the device that is gone."""
        self._bench.gpu.run([Fill(TALLY)], "native")
        self._bench.gpu.forgive_losses()

    def _expectations(self, workspace: Workspace) -> Sequence[Expectation]:
        if workspace.plan.expectations:
            return workspace.plan.expectations
        if self._reference is None:
            raise NoReferenceError(
                "with no `expect`, the default parameters' output is the reference, but "
                f"{self._why_no_reference}; change the defaults, or give the Case an `expect`"
            )
        if (found := matching(workspace.plan, self._reference)) is None:
            raise ProofError("its outputs have other sizes than the default's; give an `expect`")
        return found

    def _digest(self, workspace: Workspace, buffer: Buffer) -> object:
        return run_steps(self._bench, workspace, digest_of(buffer))[-1]

    def _run(self, workspace: Workspace) -> int:
        for buffer in workspace.originals:
            if buffer not in self._digests:
                self._digests[buffer] = self._digest(workspace, buffer)
        run_steps(self._bench, workspace, workspace.reset())
        (timing,) = run_steps(self._bench, workspace, [workspace.sequence()], self._timeout)
        assert isinstance(timing, Timing)
        return timing.host_ns
