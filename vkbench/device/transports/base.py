"""What a transport is. It only starts the native runner somewhere and carries its stream."""

from typing import Protocol

from vkbench.model.errors import VkbenchError
from vkbench.model.notices import Notice


class Transport(Protocol):
    @property
    def place(self) -> str:
        """The target as messages name it, such as "the phone 9A1X"."""

    def runner_command(self) -> list[str]:
        """A command whose standard streams are a runner's; installs the runner if need be."""

    def platform(self) -> dict[str, str]:
        """Facts about the target machine, for the run's record."""

    def explain_loss(self, stderr: str) -> VkbenchError | None:
        """After a worker died: the error to stop with, if the target itself is out of reach."""

    def sleep_notice(self) -> Notice | None:
        """A warning if the target has slept since it was first reached."""
