"""Every error that vkbench raises on purpose. Its message is one line, fit to show a user."""

from collections.abc import Iterator
from contextlib import contextmanager


class VkbenchError(Exception):
    exit_code = 1


class UsageError(VkbenchError):
    """Bad arguments, a bad input file, or a missing device, loader or tool."""

    exit_code = 2


class UnsupportedError(UsageError):
    """The device, or the engine that was forced, lacks what a kernel needs."""


class PremiseError(UnsupportedError):
    """The compiler made other code of a kernel than its probe means to time."""


class RefusedError(UnsupportedError):
    """The driver's compiler would not build a shader."""


class MeasurementError(VkbenchError):
    """A measurement was tried and gave nothing to trust."""


class ProofError(MeasurementError):
    """A kernel did not do the work that it was asked for."""

    def __init__(self, message: str, errors: int = 1) -> None:
        super().__init__(message)
        self.errors = errors


class AllocationError(MeasurementError):
    """The device had no memory for a buffer or an image."""


class WorkerError(MeasurementError):
    """The worker hung, crashed or lost the device. The next request starts a new one."""


class DeviceLostError(VkbenchError):
    """The device is gone for good: it was lost twice, or its connection dropped."""


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """An error or Ctrl-C within gains this sentence, such as how to resume."""
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note(advice)
        raise
    except VkbenchError as error:
        error.args = (f"{str(error).rstrip('.')}. {advice}",)
        raise
