"""The native runners that the wheel ships, and which of them a machine needs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from vkbench.device.shaders import BUILT
from vkbench.model.errors import UsageError

RUNNERS = BUILT / "runners"
NAME_PREFIX = "vkbench-runner-"

# By system and machine, the latter as uname, Python or Android's ABI property spells it.
_TARGETS = {
    ("Android", "arm64-v8a"): "android-arm64-v8a",
    ("Android", "aarch64"): "android-arm64-v8a",
    ("Android", "armeabi-v7a"): "android-armeabi-v7a",
    ("Android", "armv7l"): "android-armeabi-v7a",
    ("Android", "armv8l"): "android-armeabi-v7a",
    ("Android", "x86_64"): "android-x86_64",
    ("Linux", "x86_64"): "linux-x86_64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Windows", "AMD64"): "windows-x86_64",
    ("Windows", "ARM64"): "windows-x86_64",  # Windows emulates it
    ("Darwin", "arm64"): "macos-arm64",
}


@dataclass(frozen=True)
class Runner:
    target: str
    path: Path

    @property
    def size_bytes(self) -> int:
        return self.path.stat().st_size

    @property
    def installed_name(self) -> str:
        """Keyed by content, so that two versions of vkbench never run each other's runner."""
        return NAME_PREFIX + hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]


def find_runner(system: str, machine: str) -> Runner:
    target = _TARGETS.get((system, machine))
    if target is None:
        known = ", ".join(dict.fromkeys(_TARGETS.values()))
        raise UsageError(f"vkbench has no runner for {system} on {machine}, only for {known}")
    path = RUNNERS / target / ("vkbench-runner.exe" if system == "Windows" else "vkbench-runner")
    if not path.is_file():
        raise UsageError(
            f"the runner for {target} has not been built; run `make runners` in vkbench's "
            "source, or install the wheel from `make wheel`"
        )
    return Runner(target, path)
