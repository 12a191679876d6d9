"""Runs the samplers of several jobs side by side, so that each of their turns is one request.

A sampler is a generator that yields what it wants done, and is sent the results.
"""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from vkbench.device.gpu import Gpu
from vkbench.device.steps import Read, Result, Step
from vkbench.measure.governor import Governor
from vkbench.measure.verdict_slots import reading_proofs_together
from vkbench.model.errors import MeasurementError
from vkbench.model.samples import Engine

MAX_REQUEST_STEPS = 2048

Owner = TypeVar("Owner")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Turn:
    setup: Sequence[Step]  # run first, unless the device is still as this job left it
    steps: Sequence[Step]
    referenced: bool = False  # between two dispatches of the reference kernel


@dataclass(frozen=True)
class Answer:
    results: Sequence[Result]  # of the turn's steps
    references_ns: Sequence[float]  # before and after them
    seconds: float  # its share of the request


Turns = Generator[Turn, Answer, Outcome]


def _cut(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """Into requests. A read stays with the step before it, which chose a verdict's slot."""
    start = 0
    while start < len(steps):
        end = start + MAX_REQUEST_STEPS
        while end < len(steps) and isinstance(steps[end], Read):
            end += 1
        yield steps[start:end]
        start = end


class Lockstep(Generic[Owner]):
    def __init__(self, gpu: Gpu, engine: Engine, governor: Governor) -> None:
        self._gpu, self._engine = gpu, engine
        self._reference, self._setup_times = governor.reference, governor.setup_times
        self._set_up: Owner | None = None  # jobs may share buffers, so only the last one is

    def run(
        self, samplers: Mapping[Owner, Turns[Outcome]]
    ) -> dict[Owner, Outcome | MeasurementError]:
        """A sampler's own error ends it alone. That of a request ends all, and is raised."""
        outcomes: dict[Owner, Outcome | MeasurementError] = {}
        answers: Mapping[Owner, Answer | None] = dict.fromkeys(samplers)
        while answers:
            turns = {}
            for owner, answer in answers.items():
                try:
                    turns[owner] = samplers[owner].send(answer) if answer else next(samplers[owner])
                except StopIteration as stop:
                    outcomes[owner] = stop.value
                except MeasurementError as error:
                    outcomes[owner] = error
            answers = self._request(turns) if turns else {}
        return {owner: outcomes[owner] for owner in samplers}

    def _request(self, turns: Mapping[Owner, Turn]) -> dict[Owner, Answer]:
        """The reference that opens one turn closes the one before."""
        steps: list[Step] = []
        starts, references, setups, reference = {}, [], [], self._reference.steps
        referenced = [owner for owner, turn in turns.items() if turn.referenced]
        for owner in [*(each for each in turns if not turns[each].referenced), *referenced]:
            if owner is not self._set_up:
                setups.append((len(steps), turns[owner].setup))
                steps += turns[owner].setup
            self._set_up = owner
            if turns[owner].referenced:
                steps += reference
                references.append(len(steps) - 1)
            starts[owner] = len(steps)
            steps += turns[owner].steps
        if referenced:
            steps += reference
            references.append(len(steps) - 1)
        began, run = time.monotonic(), partial(self._gpu.run, engine=self._engine)
        results = [each for part in _cut(steps) for each in reading_proofs_together(run, part)]
        seconds = (time.monotonic() - began) / len(turns)
        for at, setup in setups:
            self._setup_times.learn(setup, results[at : at + len(setup)])
        times = [self._reference.read(results[at]) for at in references]
        around = {owner: times[at : at + 2] for at, owner in enumerate(referenced)}
        return {
            owner: Answer(
                results[at : at + len(turns[owner].steps)], around.get(owner, ()), seconds
            )
            for owner, at in starts.items()
        }
