"""A profiled shader's buffers on the device, and the steps that give them their first contents."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, Step, Write
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError
from vkbench.model.units import MIB, format_bytes
from vkbench.profiling.buffers import Input

TALLY = Buffer("tally", 8)
RESERVE_BYTES = 16 * MIB  # for the timing loop's own buffers
_GROUP_WORDS = 128 * 16
_MAX_GROUPS = 4096  # fills any GPU, and leaves each thread a short loop
# The patterns of profile_buffer.comp.
_ZEROS, _COPY, _FLOAT32, _BITS = 0, 1, 2, 7
_RANDOM = {
    "float32": 2,
    "float16": 3,
    "float64": 4,
    "int32": 5,
    "uint32": 5,
    "int64": 6,
    "uint64": 6,
}


@dataclass(frozen=True)
class Workspace:
    """An array is sent once and kept. All else is made on the device, anew for each round."""

    inputs: Sequence[Input]
    round: int = 0

    @property
    def buffers(self) -> list[Buffer]:
        return [self.buffer(each) for each in self.inputs]

    @property
    def written(self) -> list[Input]:
        return [each for each in self.inputs if each.slot.writes]

    @property
    def in_place(self) -> list[Input]:
        """Those in which a dispatch would find what the last one left."""
        return [each for each in self.written if each.slot.reads]

    def buffer(self, given: Input) -> Buffer:
        if given.array is not None and not given.slot.writes:
            return _original(given)
        return Buffer(f"{given.slot}, round {self.round}", 4 * given.words)

    def upload(self) -> list[Step]:
        arrays = [each for each in self.inputs if each.array is not None]
        return [Write(_original(each), each.content()) for each in arrays]

    def reset(self, inputs: Sequence[Input] | None = None) -> list[Step]:
        return [
            self._visit(each, survey=False)
            for each in (self.inputs if inputs is None else inputs)
            if self.buffer(each) != _original(each)
        ]

    def survey(self) -> list[Step]:
        """Reads how many words are no longer as they began, and a digest of all."""
        visits = [self._visit(each, survey=True) for each in self.written]
        return [Fill(TALLY), *visits, Read(TALLY, TALLY.size_bytes)]

    def require_memory(self, device: DeviceInfo) -> None:
        kept = {_original(each) for each in self.inputs if each.array is not None}
        needed_bytes = sum(buffer.size_bytes for buffer in kept.union(self.buffers))
        # Past its budget a session frees buffers, and an array would come back empty.
        allowed_bytes = max(0, device.memory_budget_bytes - RESERVE_BYTES)
        if needed_bytes > allowed_bytes:
            raise UnsupportedError(
                f"the buffers need {format_bytes(needed_bytes)} (an array that is written counts "
                f"twice), and vkbench takes at most {format_bytes(allowed_bytes)} of this device"
            )

    def _visit(self, given: Input, *, survey: bool) -> Dispatch:
        original = TALLY if given.array is None else _original(given)
        return Dispatch(
            Kernel("profile_buffer", (int(survey),)),
            min(_MAX_GROUPS, -(-given.words // _GROUP_WORDS)),
            (self.buffer(given), original, TALLY),
            (given.words, _pattern(given), given.slot.binding + 1),
        )


def _original(given: Input) -> Buffer:
    return Buffer(f"{given.slot}, as given", 4 * given.words)


def _pattern(given: Input) -> int:
    if given.array is not None:
        return _COPY
    if given.origin == "zeros":
        return _ZEROS
    return _RANDOM.get(given.slot.element, _BITS) if given.slot.element else _FLOAT32
