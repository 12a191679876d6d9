"""A runner on another machine: finds what it is, puts the runner there once, and starts it."""

import secrets
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from vkbench.device.transports.runners import NAME_PREFIX, Runner, find_runner
from vkbench.device.transports.sleep import ASK_POWER, Power, read_power, sleep_notice
from vkbench.device.transports.survey import SURVEY, describe_platform, read_facts, say
from vkbench.device.transports.tools import Outcome, run_tool
from vkbench.device.worker import GREETING, START_SECONDS
from vkbench.model.errors import DeviceLostError, UsageError, VkbenchError
from vkbench.model.notices import Notice

POWER_SECONDS = 10.0
FIRST_API_LEVEL = 28  # Android 9, the first with Vulkan 1.1


class Shell(Protocol):
    """A way to run sh scripts on the target. A serial or host name never enters a script."""

    name: str
    folder: str  # where the runner goes, as a word of sh
    folder_advice: str  # what to do if it cannot be written

    @property
    def place(self) -> str: ...

    def command(self, script: str) -> list[str]:
        """The command on this machine that runs the script there."""

    def push(self, runner: Runner, name: str, then: str) -> Outcome:
        """Copy the runner into the folder under this name, and then run a script."""

    def explain_failure(self, outcome: Outcome) -> str:
        """Why a script did not run to its end, and what to do."""

    def explain_silence(self) -> str | None:
        """None if the target still answers; otherwise what happened, and what to do."""


@dataclass(frozen=True)
class _Installed:
    name: str
    platform: dict[str, str]
    power: Power | None


class RemoteTransport:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    @property
    def place(self) -> str:
        return self._shell.place

    def runner_command(self) -> list[str]:
        # echo ends any line that the login left open. With exec, the signal that adbd sends when
        # the link drops reaches the runner itself.
        return self._shell.command(f"echo; exec {self._shell.folder}/{self._installed.name}")

    def platform(self) -> dict[str, str]:
        return {"transport": self._shell.name, **self._installed.platform}

    def explain_loss(self, stderr: str) -> VkbenchError | None:
        # Neither tool's exit status or words can be relied on here, so ask the target again.
        silence = self._shell.explain_silence()
        return DeviceLostError(silence) if silence else None

    def sleep_notice(self) -> Notice | None:
        if (first := self._installed.power) is None:
            return None
        answer = run_tool(self._shell.command(f"echo; {ASK_POWER}"), POWER_SECONDS)
        return sleep_notice(first, read_power(read_facts(answer.stdout)) or first)

    @cached_property
    def _installed(self) -> _Installed:
        script = f"{SURVEY}; {ASK_POWER}; {self._list_runners()}"
        facts = self._facts(run_tool(self._shell.command(script), START_SECONDS))
        platform = describe_platform(facts)
        level = platform.get("android_api_level", "")
        if level.isdecimal() and int(level) < FIRST_API_LEVEL:
            raise UsageError(
                f"{self.place} runs Android {platform.get('android_version')}, and Vulkan 1.1 "
                "needs Android 9; update it, or use another phone"
            )
        runner = find_runner(platform.get("system", "?"), platform.get("machine", "?"))
        if not _is_whole(runner, facts):
            self._install(runner)
        return _Installed(runner.installed_name, platform, read_power(facts))

    def _install(self, runner: Runner) -> None:
        """The runner gets its name only once it has arrived whole and has been seen to start."""
        shell, name = self._shell, runner.installed_name
        draft_name = f"{name}.{secrets.token_hex(4)}.part"
        final, draft = f"{shell.folder}/{name}", f"{shell.folder}/{draft_name}"
        script = "; ".join(
            [
                "echo",
                f"if [ -f {draft} ] && [ $(wc -c < {draft}) -eq {runner.size_bytes} ]",
                "then " + say("arrived", "yes"),
                f"chmod 755 {draft} && {draft} < /dev/null | grep -q {shlex.quote(GREETING)}"
                f" && mv -f {draft} {final} && rm -f {final}.*.part",
                f"fi; rm -f {draft}",
                self._list_runners(),
            ]
        )
        outcome = shell.push(runner, draft_name, script)
        facts = self._facts(outcome)
        if _is_whole(runner, facts):  # whether by this push or by one at the same time
            return
        why = outcome.complaint if outcome.stderr.strip() else "no reason was given"
        if "arrived" in facts:
            raise UsageError(
                f"the {runner.target} runner does not start on {self.place} ({why}); it needs "
                f"a folder that allows programs, and on Linux a 64-bit glibc: {facts['folder']}"
            )
        raise UsageError(
            f"cannot write the runner to {facts['folder']} on {self.place} ({why}); "
            + shell.folder_advice
        )

    def _list_runners(self) -> str:
        """Reports each runner's size under its name, and last of all the folder."""
        folder = self._shell.folder
        size = say("${file##*/}", '$(wc -c < "$file")')
        return (
            f'for file in {folder}/{NAME_PREFIX}*; do [ -x "$file" ] && {size}; done; '
            f"file={folder}; {say('folder', '$file')}"
        )

    def _facts(self, outcome: Outcome) -> dict[str, str]:
        """adb can exit with 0 when the phone vanishes: only a script's last line means success."""
        facts = read_facts(outcome.stdout)
        if "folder" not in facts:
            raise UsageError(self._shell.explain_failure(outcome))
        return facts


def _is_whole(runner: Runner, facts: dict[str, str]) -> bool:
    return facts.get(runner.installed_name) == str(runner.size_bytes)
