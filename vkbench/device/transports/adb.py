"""An Android phone, through the user's own adb."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from vkbench.device.transports.runners import Runner
from vkbench.device.transports.tools import Outcome, run_tool
from vkbench.model.errors import UsageError

LIST_SECONDS = 20.0  # adb may have to start its server first
PUSH_SECONDS = 60.0  # for 100 kB, over the worst Wi-Fi
ANSWER_SECONDS = 10.0  # a phone that takes longer to echo a word is as good as gone

_BOOT = "start Android on it, and unlock it"
_WAIT = "wait a moment and try again"
_ADVICE = {
    "unauthorized": 'unlock it and accept "Allow USB debugging?"; if it does not ask, plug it in '
    "again",
    "offline": "plug it in again, or run `adb reconnect offline`",
    "no permissions": "let your user open its USB device (on Debian and Ubuntu, install "
    "android-sdk-platform-tools-common and join the group plugdev), then plug it in again",
    "authorizing": _WAIT,
    "connecting": _WAIT,
    "bootloader": _BOOT,
    "recovery": _BOOT,
    "rescue": _BOOT,
    "sideload": _BOOT,
}
# A serial may hold spaces, so it ends where a state begins.
_LISTED = re.compile(rf"(.+?)\s+(device|host|detached|unknown|{'|'.join(_ADVICE)})(\s.*|;.*)?")


@dataclass(frozen=True)
class Phone:
    serial: str
    state: str  # adb's word: "device" when it is ready
    model: str  # empty until the phone has authorized this computer


def list_phones() -> list[Phone]:
    """The phones that adb sees; none without adb."""
    adb = shutil.which("adb")
    return _list_phones(adb) if adb else []


def _list_phones(adb: str) -> list[Phone]:
    outcome = run_tool([adb, "devices", "-l"], LIST_SECONDS)
    if outcome.status != 0:
        raise UsageError(f"`adb devices` failed ({outcome.complaint}); try `adb kill-server`")
    return parse_phones(outcome.stdout)


def parse_phones(listing: str) -> list[Phone]:
    phones = []
    for line in listing.partition("List of devices attached")[2].splitlines():
        if listed := _LISTED.fullmatch(line.strip()):
            model = re.search(r"\bmodel:(\S+)", listed[3] or "")
            phones.append(Phone(listed[1], listed[2], model[1].replace("_", " ") if model else ""))
    return phones


def choose_phone(phones: Sequence[Phone], serial: str | None) -> Phone:
    listed = "; ".join(f"{each.serial} ({each.model or each.state})" for each in phones)
    if not phones:
        raise UsageError(
            "no phone is attached; plug one in with a data cable and turn on USB debugging under "
            "Developer options, or use `adb connect`"
        )
    matches = [each for each in phones if serial in (None, each.serial)]
    if not matches:
        raise UsageError(
            f"no attached phone has the serial {serial!r}; give --android or ANDROID_SERIAL one "
            f"of: {listed}"
        )
    if len(matches) > 1:
        remedy = "unplug all but one" if serial else "choose one with --android SERIAL"
        raise UsageError(f"several phones are attached; {remedy}: {listed}")
    phone = matches[0]
    if phone.state != "device":
        advice = _ADVICE.get(phone.state, "plug it in again")
        raise UsageError(f'adb lists the phone {phone.serial} as "{phone.state}"; {advice}')
    return phone


class AdbShell:
    name = "adb"
    folder = "/data/local/tmp"  # the one place where adb's user may both write and execute
    folder_advice = (
        "free some storage, and check that `adb shell ls -ld /data/local/tmp` names shell as its "
        "owner; root is not needed"
    )

    def __init__(self, serial: str | None) -> None:
        self._wanted = serial or os.environ.get("ANDROID_SERIAL") or None

    @property
    def place(self) -> str:
        return f"the phone {self._adb[-1]}"

    def command(self, script: str) -> list[str]:
        return [*self._adb, "shell", "-T", script]

    def push(self, runner: Runner, name: str, then: str) -> Outcome:
        command = [*self._adb, "push", str(runner.path), f"{self.folder}/{name}"]
        pushed = run_tool(command, PUSH_SECONDS)
        outcome = run_tool(self.command(then), PUSH_SECONDS)
        if pushed.status == 0:
            return outcome
        # adb prints its error on either stream, and may follow it with a count of files.
        error = re.search(r"error: (?:failed to copy .*?': )?(.*)", pushed.stdout + pushed.stderr)
        return replace(outcome, stderr=error[1] if error else pushed.complaint)

    def explain_failure(self, outcome: Outcome) -> str:
        return (
            f"adb could not finish a command on {self.place} ({outcome.complaint}); check the "
            "cable, and that the phone has Android 9 or later"
        )

    def explain_silence(self) -> str | None:
        if "here" in run_tool(self.command("echo here"), ANSWER_SECONDS).stdout:
            return None
        return f"{self.place} was disconnected; plug it in again, or wake it if it is on Wi-Fi"

    @cached_property
    def _adb(self) -> list[str]:
        """adb, bound to one phone. The serial is always one that adb itself listed."""
        adb = shutil.which("adb")
        if adb is None:
            raise UsageError(
                "adb is not on PATH; install Android's platform tools (`apt install adb`, `brew "
                "install android-platform-tools` or `winget install Google.PlatformTools`)"
            )
        return [adb, "-s", choose_phone(_list_phones(adb), self._wanted).serial]
