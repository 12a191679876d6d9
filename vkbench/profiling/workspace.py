"""A plan's buffers and images on the device, and the steps that give them their first contents."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkbench.device.gpu import Gpu
from vkbench.device.steps import (
    Binding,
    Buffer,
    Content,
    Dispatch,
    Download,
    Fill,
    Image,
    Kernel,
    Read,
    Step,
    Uniform,
    Upload,
    View,
    resources,
)
from vkbench.kernels.spirv.slots import Slot
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError
from vkbench.model.units import MIB, format_bytes
from vkbench.profiling import patterns
from vkbench.profiling.buffers import Input
from vkbench.profiling.data import digest
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.plan import Plan

TALLY = Buffer("tally", 8)
RESERVE_BYTES = 16 * MIB  # for the timing loop's own buffers
# Several times the last cache of such a device, and still read in some milliseconds.
FLUSH_BYTES = {"discrete": 512 * MIB}
SHARED_FLUSH_BYTES = 128 * MIB
_GROUP_WORDS = 128 * 16
_MAX_GROUPS = 4096  # fills any GPU, and leaves each thread a short loop


def groups_for(words: int) -> int:
    return min(_MAX_GROUPS, -(-words // _GROUP_WORDS))


def flush_bytes(device: DeviceInfo) -> int:
    wished = FLUSH_BYTES.get(device.kind, SHARED_FLUSH_BYTES)
    return min(wished, device.buffer_limit()[0], device.memory_budget_bytes // 2) // 4 * 4


def digest_of(buffer: Buffer) -> list[Step]:
    """The last of these reads a count of words, and a digest."""
    survey = _visit(buffer, TALLY, patterns.Pattern(patterns.ZEROS), 0, survey=True)
    return [Fill(TALLY), survey, Read(TALLY, TALLY.size_bytes)]


@dataclass(frozen=True)
class Workspace:
    """An array is sent once and kept. All else is made on the device, anew for each round."""

    plan: Plan
    round: int = 0
    flush_bytes: int = 0  # read before each sample, to empty the caches

    @property
    def written(self) -> list[Input]:
        return [each for each in self.plan.inputs if each.slot.writes]

    @property
    def in_place(self) -> list[Input]:
        return [each for each in self.plan.inputs if each.in_place]

    @property
    def originals(self) -> list[Buffer]:
        return [_original(each) for each in self.plan.inputs if each.is_sent]

    def buffer(self, given: Input) -> Buffer:
        """For an image, the one that its texels pass through."""
        if given.is_sent and not given.slot.writes:
            return _original(given)
        return Buffer(f"{given.label}, round {self.round}", 4 * given.words, given.memory)

    def dispatch(self, launch: BoundLaunch) -> Dispatch:
        inputs = self.plan.by_given
        return Dispatch(
            launch.kernel,
            launch.grid,
            tuple(self._binding(slot, inputs[given]) for slot, given in launch.bound),
            launch.push,
            addresses=tuple((at.binding, self.buffer(inputs[it])) for at, it in launch.addressed),
        )

    def sequence(self, count: int | None = None) -> Dispatch:
        """All the launches, or the first so many, as one step."""
        first, *later = map(self.dispatch, self.plan.launches[:count])
        return replace(first, then=tuple(later))

    def lead_up(self, index: int) -> list[Step]:
        """The launches before this one."""
        return [self.sequence(index)] if index else []

    def changed_copy(self, launch: BoundLaunch, spirv: bytes, extra: Buffer) -> Dispatch:
        """The launch with other code, which finds one more storage buffer at `free_binding`."""
        step, kernel, free = self.dispatch(launch), launch.kernel, launch.free_binding
        assert free is not None
        numbers, sets = (*(kernel.bindings or ()), free), (*kernel.sets, 0)
        kernel = replace(kernel, spirv=spirv, bindings=numbers, sets=sets)
        return replace(step, kernel=kernel, bindings=(*step.bindings, extra))

    def reset(self, inputs: Sequence[Input] | None = None) -> list[Step]:
        steps: list[Step] = []
        for each in self.plan.inputs if inputs is None else inputs:
            if each.image and each.is_sent:
                steps.append(Upload(self._image(each), _original(each)))
            elif not self.buffer(each).content:
                steps.append(self._visit(each, survey=False))
                steps += [Upload(self._image(each), self.buffer(each))] if each.image else []
        return steps

    def fetch(self, inputs: Sequence[Input]) -> list[Step]:
        """Brings what shaders wrote to images into their buffers."""
        stored = [each for each in inputs if each.image and each.slot.writes]
        return [Download(self._image(each), self.buffer(each)) for each in stored]

    def survey(self) -> list[Step]:
        """Reads how many words are no longer as they began, and a digest of all."""
        visits = [self._visit(each, survey=True) for each in self.written]
        return [*self.fetch(self.written), Fill(TALLY), *visits, Read(TALLY, TALLY.size_bytes)]

    def fill_ballast(self) -> list[Step]:
        """With random bits, which no GPU can compress."""
        bits = patterns.Pattern(patterns.BITS)
        return [_visit(self._ballast, TALLY, bits, 0, survey=False)] if self.flush_bytes else []

    def flush(self) -> list[Step]:
        """It only reads, since lines that it wrote would be written back in the shader's time."""
        ballast, words = self._ballast, self.flush_bytes // 4
        bindings, push = (ballast, ballast, TALLY), (words, 0, 0, 0, 0)
        return [Dispatch(Kernel("profile_compare"), groups_for(words), bindings, push)] * (
            words > 0
        )

    def admitted(self, gpu: Gpu) -> "Workspace":
        """Checked against the device's limits, and with its subgroup sizes required."""
        launches = tuple(each.admitted(gpu) for each in self.plan.launches)
        fitted = replace(self, plan=replace(self.plan, launches=launches))
        gpu.engine_for([fitted.sequence()])
        fitted._require_memory(gpu.info)
        return fitted

    def _require_memory(self, device: DeviceInfo) -> None:
        steps = [*self.reset(), self.sequence(), *self.fetch(self.written), *self.flush()]
        held = {each for step in steps for each in resources(step)} - {TALLY}
        needed_bytes = sum(each.size_bytes for each in held)
        needed_bytes += sum(each.input.size_bytes for each in self.plan.expectations)
        allowed_bytes = max(0, device.memory_budget_bytes - RESERVE_BYTES)
        if needed_bytes > allowed_bytes:
            raise UnsupportedError(
                f"the buffers need {format_bytes(needed_bytes)} (an array that is written counts "
                f"twice), and vkbench takes at most {format_bytes(allowed_bytes)} of this device"
            )

    @property
    def _ballast(self) -> Buffer:
        return Buffer("cache flush", self.flush_bytes)

    def _image(self, given: Input) -> Image:
        assert given.image
        return replace(given.image, name=f"{given.label}, round {self.round}")

    def _binding(self, slot: Slot, given: Input) -> Binding:
        if given.image:
            return View(self._image(given), slot.kind)
        if slot.is_texels:
            return View(self.buffer(given), slot.kind, given.format)
        return Uniform(self.buffer(given)) if slot.kind == "uniform" else self.buffer(given)

    def _visit(self, given: Input, *, survey: bool) -> Dispatch:
        pattern = patterns.pattern_of(given)
        source = _original(given) if given.is_sent else TALLY
        if masks := pattern.masks:
            content = Content(hashlib.sha256(masks).hexdigest(), lambda: masks)
            source = Buffer("masks", len(masks), content=content)
        # By its place among the random ones, which scratch buffers of a candidate do not shift.
        random = [each for each in self.plan.inputs if each.origin == "random"]
        seed = 1 + random.index(given) if given in random else 0
        return _visit(self.buffer(given), source, pattern, seed, survey=survey)


def _visit(
    buffer: Buffer, source: Buffer, pattern: patterns.Pattern, seed: int, *, survey: bool
) -> Dispatch:
    words = buffer.size_bytes // 4
    return Dispatch(
        Kernel("profile_buffer", (int(survey),)),
        groups_for(words),
        (buffer, source, TALLY),
        (words, pattern.number, seed, pattern.head_words, pattern.period_words),
    )


def _original(given: Input) -> Buffer:
    assert given.array is not None
    content = Content(f"{digest(given.array)} as {given.dtype.str}", given.content)
    return Buffer(f"{given.label}, as given", 4 * given.words, given.memory, content=content)
