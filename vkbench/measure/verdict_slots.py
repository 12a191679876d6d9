"""Where a check's last dispatch leaves its verdict, so that many verdicts come back in one read.

A read ends a submission. So the buffer has slots: a dispatch that binds it last writes to the
slot that its last push constant names, and a `Read` of the buffer gets that slot.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vkbench.device.steps import Buffer, Dispatch, Read, Result, Step

SLOT_BYTES = 768  # as in collect_proof.comp and atomic_check.comp
_SLOTS = 64
# In host memory, so that reading it takes no copy, which would be one more submission.
VERDICTS = Buffer("verdicts", _SLOTS * SLOT_BYTES, "host", coherent=True)


def reading_proofs_together(
    run: Callable[[Sequence[Step]], list[Result]], steps: Sequence[Step]
) -> list[Result]:
    """The results of `run(steps)`."""
    sent: list[Step] = []
    places: list[tuple[int, slice | None]] = []  # of each step's result: in `sent`, and in that
    waiting: list[tuple[int, slice]] = []

    def read_waiting() -> None:
        for index, span in waiting:
            places[index] = len(sent), span
        if waiting:
            sent.append(Read(VERDICTS, waiting[-1][1].stop))
        waiting.clear()

    for index, step in enumerate(steps):
        places.append((len(sent), None))
        slot = len(waiting)
        if isinstance(step, Read) and step.buffer is VERDICTS:
            waiting.append((index, slice(slot * SLOT_BYTES, slot * SLOT_BYTES + step.size_bytes)))
        elif (
            slot and isinstance(step, Dispatch) and step.bindings and step.bindings[-1] is VERDICTS
        ):
            sent.append(replace(step, push=(*step.push[:-1], slot)))
        else:
            sent.append(step)
        if len(waiting) == _SLOTS:
            read_waiting()
    read_waiting()
    results = run(sent)
    return [_part(results[at], span) for at, span in places]


def _part(result: Result, span: slice | None) -> Result:
    return result[span] if span and isinstance(result, bytes) else result
