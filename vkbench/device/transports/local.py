"""The runner on this machine."""

import platform

from vkbench.device.shaders import BUILT
from vkbench.errors import VkbenchError


class LocalTransport:
    def runner_command(self) -> list[str]:
        return [str(BUILT / "runners" / f"linux-{platform.machine()}" / "vkbench-runner")]

    def platform(self) -> dict[str, str]:
        return {"system": platform.system(), "machine": platform.machine()}

    def explain_loss(self, stderr: str) -> VkbenchError | None:
        return None
