"""Runs the user's own adb or ssh to its end, with no shell on this side."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.device.environment import child_environment
from vkbench.model.errors import UsageError


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None: it did not end in time
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The last thing it said, fit for a one-line message."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        said = "".join(filter(str.isprintable, lines[-1])).strip(" .")[:300] if lines else ""
        return said or f"it ended with status {self.status}"


def run_tool(command: Sequence[str], seconds: float, stdin: bytes = b"") -> Outcome:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            timeout=seconds,
            check=False,
            env=child_environment(),
        )
    except subprocess.TimeoutExpired:
        return Outcome(None, "", f"no answer in {seconds:.0f} s")
    except OSError as error:
        raise UsageError(f"cannot start {command[0]}: {error.strerror}") from error
    stdout, stderr = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    return Outcome(done.returncode, stdout, stderr)
