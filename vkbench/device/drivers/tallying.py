"""Adds up a reader's samples. A fault costs the counters, and never the measurement."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from vkbench.device.drivers.opening import open_source
from vkbench.device.drivers.source import Figures, Source
from vkbench.device.gpu import Gpu
from vkbench.model.errors import VkbenchError


class Tallying:
    def __init__(self, gpu: Gpu, processes: Sequence[int] | None = None) -> None:
        self.fault: str | None = None
        self.source: Source | None = None
        self._total = Counter[str]()
        with self._noting_fault():
            self.source = open_source(gpu, processes)

    def start(self) -> None:
        self.advance()
        self._total.clear()

    def advance(self) -> Figures:
        """Those since the last call."""
        with self._noting_fault():
            if self.source and not self.fault and (tally := self.source.sample()):
                self._total.update(tally)
                return self.source.figures(tally)
        return Figures()

    def finish(self) -> Figures:
        """Those of all the whole samples since the start."""
        self.advance()
        found = self.source.figures(self._total) if self.source and self._total else Figures()
        if self.source and not (self.fault or found.units or found.derived):
            self.fault = f"{self.source.name} gave no whole sample of any work"
        return found

    def close(self) -> None:
        with self._noting_fault():
            if self.source:
                self.source.close()

    @contextmanager
    def _noting_fault(self) -> Iterator[None]:
        try:
            yield
        except VkbenchError as error:
            self.fault = self.fault or str(error)
