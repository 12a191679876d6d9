"""Which dispatches share a submission, each behind a barrier and between its own timestamps."""

from collections.abc import Iterator, Sequence

from vkbench.device.steps import Buffer, Dispatch, Step
from vkbench.model.samples import Engine
from vkbench.model.units import MIB

MAX_DISPATCHES = 64
MAX_SUBMISSION_NS = 25e6  # the GPU may be driving a display
MAX_COPIED_BYTES = 4 * MIB  # as in kompute_worker.py


def _has_kompute_barrier(dispatch: Dispatch) -> bool:
    """Kompute's only barrier comes with a copy to the host, and flushes only what is copied."""
    return dispatch.continued or all(
        isinstance(each, Buffer)
        and (each.coherent or (each.memory != "host" and each.size_bytes <= MAX_COPIED_BYTES))
        for index, each in enumerate(dispatch.bindings)
        if index not in dispatch.kernel.read_only
    )


def submissions(steps: Sequence[Step], engine: Engine, max_ns: float) -> Iterator[range]:
    """Cuts the steps into runs. All but dispatches that say how long they take stand alone."""
    first, total_ns, is_open = 0, 0.0, False
    for index, step in enumerate(steps):
        expected_ns = step.expected_ns if isinstance(step, Dispatch) else None
        total_ns += expected_ns or 0.0
        has_room = index - first < MAX_DISPATCHES and total_ns <= min(MAX_SUBMISSION_NS, max_ns / 2)
        if index and not (is_open and expected_ns is not None and has_room):
            yield range(first, index)
            first, total_ns = index, expected_ns or 0.0
        is_open = expected_ns is not None and isinstance(step, Dispatch)
        if is_open and engine == "kompute" and isinstance(step, Dispatch):
            is_open = _has_kompute_barrier(step)
    if steps:
        yield range(first, len(steps))
