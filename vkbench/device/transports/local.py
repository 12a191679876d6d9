"""The runner on this machine: Linux, Windows, macOS, or a phone under Termux."""

import contextlib
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from vkbench.device.transports.runners import Runner, find_runner
from vkbench.device.transports.survey import SURVEY, describe_platform, read_facts
from vkbench.device.transports.tools import run_tool
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import Notice

SURVEY_SECONDS = 10.0  # a dozen small programs, on a busy phone


class LocalTransport:
    place = "this machine"

    def runner_command(self) -> list[str]:
        return [str(_executable(find_runner(_system(), platform.machine())))]

    def platform(self) -> dict[str, str]:
        described = {"transport": "local", "system": _system(), "machine": platform.machine()}
        described["kernel"] = platform.release()
        # Only phones and boards have a model and an SoC to ask for.
        if _system() == "Android" or Path("/proc/device-tree").exists():
            survey = run_tool(["sh", "-c", SURVEY], SURVEY_SECONDS)
            return describe_platform(read_facts(survey.stdout)) | described
        return described

    def explain_loss(self, stderr: str) -> VkbenchError | None:
        return None

    def sleep_notice(self) -> Notice | None:
        return None  # Android does not let an app such as Termux ask


def _system() -> str:
    # Before 3.13, Python on Android calls the system Linux.
    return "Android" if hasattr(sys, "getandroidapilevel") else platform.system()


def _executable(runner: Runner) -> Path:
    """Some installers drop the executable bit, and the package may not be ours to change."""
    if not os.access(runner.path, os.X_OK):
        with contextlib.suppress(OSError):
            runner.path.chmod(0o755)
    if os.access(runner.path, os.X_OK):
        return runner.path
    try:
        return _copy_to_cache(runner)
    except OSError as error:
        raise UsageError(
            f"the runner is not executable, and cannot be copied to {error.filename} "
            f"({error.strerror}); run `chmod +x {runner.path}`"
        ) from error


def _copy_to_cache(runner: Runner) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vkbench"
    copy = folder / runner.installed_name
    if not (os.access(copy, os.X_OK) and copy.stat().st_size == runner.size_bytes):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = shutil.copyfile(runner.path, Path(drafts) / copy.name)
            draft.chmod(0o755)
            draft.replace(copy)
    return copy
