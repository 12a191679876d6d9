"""Holds what a run left on the device against what is expected, with little crossing the link."""

import struct
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from vkbench.device.steps import Buffer, Content, Dispatch, Fill, Kernel, Read, Step
from vkbench.measure.bench import DeviceBench
from vkbench.profiling.data import digest
from vkbench.profiling.execution import read_bytes, run_steps
from vkbench.profiling.expectation import NEIGHBOURS, Expectation, as_reference, expecting
from vkbench.profiling.plan import Plan
from vkbench.profiling.workspace import TALLY, Workspace, groups_for

_FLOAT_BITS = {"float16": 16, "float32": 32}  # the types that the device can judge
_MARGIN = 0.999  # so that its rounding never passes what numpy would not
_LARGEST_FLOAT = 3e38


def find_mismatch(
    bench: DeviceBench, workspace: Workspace, expectations: Sequence[Expectation]
) -> str | None:
    """After a run. The device finds the words that may be wrong, and numpy judges those."""
    steps = workspace.fetch([each.input for each in expectations])
    for each in expectations:
        steps += _comparison(each, workspace.buffer(each.input))
    tallies = [each for each in run_steps(bench, workspace, steps) if isinstance(each, bytes)]
    for each, tally in zip(expectations, tallies, strict=True):
        suspects, first_inverted = struct.unpack("<II", tally)
        if not suspects:
            continue
        buffer, span = workspace.buffer(each.input), NEIGHBOURS * each.dtype.itemsize
        offset = 4 * (first_inverted ^ 0xFFFFFFFF) // span * span
        for start, size in (
            (offset, min(span, buffer.size_bytes - offset)),
            (0, buffer.size_bytes),
        ):
            (data,) = run_steps(bench, workspace, [Read(buffer, size, start)])
            assert isinstance(data, bytes)
            if wrong := each.mismatch(data, start):
                return f"{wrong}; up to {suspects:,} of its {each.input.words:,} words differ"
    return None


def _comparison(expected: Expectation, found: Buffer) -> list[Step]:
    content = Content(
        f"{digest(expected.array)} as {expected.dtype.str}",
        lambda: expected.wanted().tobytes().ljust(found.size_bytes, b"\0"),
    )
    wanted, words = Buffer("expected", found.size_bytes, content=content), expected.input.words
    bits = _FLOAT_BITS.get(expected.dtype.name, 0)
    bounds = [min(_LARGEST_FLOAT, _MARGIN * it) for it in expected.tolerance.bounds(expected.dtype)]
    span = NEIGHBOURS * bits // 32 * expected.tolerance.is_default
    push = (words, bits, span, *struct.unpack("<2I", struct.pack("<2f", *bounds)))
    compare = Dispatch(Kernel("profile_compare"), groups_for(words), (found, wanted, TALLY), push)
    return [Fill(TALLY), compare, Read(TALLY, TALLY.size_bytes)]


def read_results(bench: DeviceBench, workspace: Workspace) -> list[NDArray[Any]]:
    """After a run: what other variants of the case are to match."""
    results = workspace.plan.results
    read = read_bytes(bench, workspace, results, workspace.fetch(results))
    return [as_reference(each, data) for each, data in zip(results, read, strict=True)]


def matching(plan: Plan, reference: Sequence[NDArray[Any]]) -> list[Expectation] | None:
    """None if the plan's results have other sizes."""
    if [each.size_bytes for each in plan.results] != [each.nbytes for each in reference]:
        return None
    pairs = zip(plan.results, reference, strict=True)
    return [expecting(given, array, plan.tolerance) for given, array in pairs]
