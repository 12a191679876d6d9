"""One variant on one layout: what it needs of a device, its job, and its proof of work.

shaders/atomic.comp does the work and shaders/atomic_check.comp judges it on the device, so only
counts come back however large the buffer is.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Kernel, Memory, Read, Step
from vkbench.measure.job import MAX_LOOP_TURNS, Job, Verdict
from vkbench.measure.verdict_slots import VERDICTS
from vkbench.model.atomic_options import CHOICES, Launch, Layout, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.units import KIB, format_bytes

# These number a word's operations, and the numbers must stay inside 30 bits.
_TICKETED_OPS = ("min", "max", "exchange", "cas-loop")
_MAX_TICKETS = 1 << 30
# After these, a later operation can hide that an earlier one was lost.
_OVERWRITING_OPS = ("min", "max", "and", "or", "exchange", "cas")
_MIN_SHARED_BYTES = 4 * KIB  # too little to limit occupancy, and it saves pipelines
_THREADS_PER_CHECK_GROUP = 1024  # eight for each thread that checks
_MAX_CHECK_GROUPS = 32  # each sends its own verdict
_VERDICT = struct.Struct("<4IQ")


@dataclass(frozen=True)
class Case:
    variant: Variant
    launch: Launch
    layout: Layout

    @property
    def is_shared(self) -> bool:
        return self.variant.memory == "shared"

    @property
    def teams(self) -> int:
        """Sets of threads with words of their own: each workgroup, in shared memory."""
        return self.launch.workgroups if self.is_shared else 1

    @property
    def team_threads(self) -> int:
        return self.launch.threads // self.teams

    @property
    def contenders(self) -> int:
        return min(self.layout.contention, self.team_threads)

    @property
    def team_words(self) -> int:
        return math.ceil(self.team_threads / self.contenders)

    @property
    def span_bytes(self) -> int:
        """From a team's first word to the end of its last."""
        return ((self.team_words - 1) * self.layout.padding + 1) * self.variant.word_bytes

    @property
    def buffer_bytes(self) -> int:
        unpadded_bytes = self.teams * self.team_words * self.variant.word_bytes
        return unpadded_bytes if self.is_shared else self.span_bytes

    @property
    def is_plain_count(self) -> bool:
        """An integer add: the words themselves count every operation."""
        return self.variant.op == "add" and self.variant.type != "f32"

    @property
    def tally_count(self) -> int:
        """The threads that report their turns; the default kernel does nothing but add."""
        return 1 if self.is_plain_count and not self.variant.use_result else self.launch.threads

    @property
    def needs_audit(self) -> bool:
        """Whether only returned values, which this variant ignores, show every lost update."""
        return self.variant.op in _OVERWRITING_OPS and not self.variant.use_result

    @property
    def max_sample_iterations(self) -> int | None:
        return _MAX_TICKETS // self.contenders if self.variant.op in _TICKETED_OPS else None

    def obstacle(self, device: DeviceInfo, iterations: int | None = None) -> str | None:
        """Why this device cannot run it, if so. Cells with the same obstacle share its words."""
        limit_bytes, limit_name = device.buffer_limit()
        if self.is_shared and self.span_bytes > device.max_shared_bytes:
            limit = format_bytes(device.max_shared_bytes)
            return f"the words span more than maxComputeSharedMemorySize, {limit}"
        if max(self.buffer_bytes, 8 * self.tally_count) > limit_bytes:
            return f"the buffer would exceed {limit_name}, {format_bytes(limit_bytes)}"
        warps = math.ceil(self.team_threads / max(device.subgroup_size, 1))
        apart = self.team_threads // self.contenders >= device.subgroup_size
        if self.variant.pattern == "cross-warp" and self.contenders > 1 and not apart:
            return f"cross-warp needs a full warp for each contender, and there are {warps:,}"
        if (most := self.max_sample_iterations) and (iterations or 1) > most:
            return f"{self.variant.op} can be verified for 2^30 operations on a word at most"
        return None


@dataclass(frozen=True)
class AtomicCheck:
    """Errors are wrong words, threads with the wrong number of turns, and a ledger that is off."""

    case: Case
    words: Buffer

    @property
    def per_sample(self) -> bool:
        return not self.case.is_plain_count

    @property
    def tallies(self) -> Buffer:
        return Buffer("atomic tallies", 8 * self.case.tally_count, "private")

    def before(self) -> Sequence[Step]:
        return [self._pass(judging=False)]

    def after(self) -> Sequence[Step]:
        return [self._pass(judging=True), Read(VERDICTS, self._groups * _VERDICT.size)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        case = self.case
        seen_turns, *counts = zip(*_VERDICT.iter_unpack(reads[0]), strict=True)
        turns, (judged, wrong, imbalance, increments) = sum(dispatched), map(sum, counts)
        words = case.teams * case.team_words
        if set(seen_turns) != {turns % 2**32} or judged != words + case.tally_count:
            return Verdict(words)  # judged against the wrong count, or not at all
        errors = wrong or int(case.variant.reads_result and imbalance % 2**32 != 0)
        attempts = turns * case.launch.threads
        return Verdict(errors, (attempts, increments) if case.variant.op == "cas-loop" else ())

    @property
    def _groups(self) -> int:
        wanted = math.ceil(self.case.launch.threads / _THREADS_PER_CHECK_GROUP)
        return min(_MAX_CHECK_GROUPS, wanted)

    def _pass(self, judging: bool) -> Dispatch:
        case = self.case
        push = (
            int(judging),
            CHOICES["op"].index(case.variant.op),
            CHOICES["type"].index(case.variant.type),
            case.contenders,
            1 if case.is_shared else case.layout.padding,
            case.team_threads,
            case.teams,
            case.tally_count,
            0,
        )
        bindings = (self.words, self.tallies, VERDICTS)
        return Dispatch(Kernel("atomic_check"), self._groups, bindings, push)


def allocation(variant: Variant, size_bytes: int, number: int) -> Buffer:
    """Each number is a fresh allocation. Only the shared variants touch it without atomics."""
    memory: Memory = "host" if variant.memory == "host" else "private"
    coherent = variant.memory != "shared"
    return Buffer(f"atomic words {number}", size_bytes, memory, coherent=coherent)


def atomic_job(case: Case, words: Buffer, device: DeviceInfo, *, chained: bool = False) -> Job:
    """The layout is in push constants, so one pipeline serves a whole sweep."""
    variant, check = case.variant, AtomicCheck(case, words)
    shared_bytes = max(_MIN_SHARED_BYTES, 1 << (case.span_bytes - 1).bit_length())
    shared_words = min(shared_bytes, device.max_shared_bytes) // variant.word_bytes
    constants = (
        case.launch.workgroup_size,
        CHOICES["op"].index(variant.op),
        CHOICES["pattern"].index(variant.pattern),
        int(variant.reads_result),
        int(case.tally_count > 1),
        int(chained),
        shared_words if case.is_shared else 1,
    )
    step = Dispatch(
        Kernel(variant.shader, constants, variant.features),
        case.launch.workgroups,
        (words, check.tallies),
        (case.contenders, case.layout.padding, variant.seed, 0),
    )
    # Where both branches run in turn, both loops count against the limit.
    turns = MAX_LOOP_TURNS // (2 if variant.pattern == "branched" else 1)
    most = min(turns, case.max_sample_iterations or turns)
    return Job(step, check, resumes=check.per_sample, max_iterations=most)
