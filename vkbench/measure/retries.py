"""How much of a run may go into waiting for a better clock and measuring again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Together a quarter of what a whole run may take on a phone.
WAIT_SECONDS = 35.0
REPEAT_SECONDS = 40.0
EXCURSION_SECONDS = 3.0  # Hopper's clock dips or surges by 1 to 5% now and then, for about 2 s


@dataclass
class RetryBudget:
    """One for each run: both engines drive the same device."""

    wait_seconds: float = WAIT_SECONDS  # left for pauses, recovery and retakes
    repeat_seconds: float = REPEAT_SECONDS  # of work that may yet be thrown away and done again
    excursion_seconds: float = EXCURSION_SECONDS  # of waiting for a clock that is a little off
    lasting_slowdown: float = 1.0  # what neither load nor cooling could undo

    @property
    def is_spent(self) -> bool:
        return self.wait_seconds <= 0

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.wait_seconds -= time.monotonic() - began

    def allows_repeat(self, seconds: float) -> bool:
        if seconds > self.repeat_seconds:
            return False
        self.repeat_seconds -= seconds
        return True
