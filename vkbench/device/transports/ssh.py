"""A Linux or macOS machine, through the user's own ssh and so their keys and configuration."""

import re
import shlex
import shutil

from vkbench.device.transports.runners import Runner
from vkbench.device.transports.tools import Outcome, run_tool
from vkbench.device.worker import START_SECONDS
from vkbench.model.errors import UsageError

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 5  # a link that goes silent ends after three, not after TCP's two hours
SSH_FAILED = 255  # any other status is the remote command's
_OPTIONS = (
    f"ConnectTimeout={CONNECT_SECONDS}",
    "ServerAliveCountMax=3",
    # What a configuration sets up for logins would replace or obstruct the runner.
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
)
# ssh hands the user and the host to a shell in ProxyCommand and Match, so `--` is not enough.
_DESTINATION = re.compile(r"(ssh://)?(\w[\w.+-]*@)*[\w:\[][\w.:%+\[\]-]*", re.ASCII)
_ADVICE = {
    "Permission denied": "check the user name, or install your key with `ssh-copy-id {host}`",
    "Host key verification": "run `ssh {host}` once, and check its host key",
    "Could not resolve": "check the name's spelling",
}


class SshShell:
    name = "ssh"
    # Not /tmp, where another user could put a program of their own under the runner's name.
    folder = '"${XDG_CACHE_HOME:-$HOME/.cache}/vkbench"'
    folder_advice = "free some space, or set XDG_CACHE_HOME there to a folder that you own"

    def __init__(self, host: str) -> None:
        if not _DESTINATION.fullmatch(host):
            raise UsageError(
                f"--ssh takes [USER@]HOST or ssh://[USER@]HOST:PORT, not {host!r}; for anything "
                "more, name a Host from ~/.ssh/config"
            )
        self.place = host

    def command(self, script: str, *more_options: str) -> list[str]:
        ssh = shutil.which("ssh")
        if ssh is None:
            raise UsageError("ssh is not on PATH; install OpenSSH's client")
        keep_alive = f"ServerAliveInterval={KEEP_ALIVE_SECONDS}"
        options = [f"-o{option}" for option in (*more_options, keep_alive, *_OPTIONS)]
        return [ssh, "-T", "-x", *options, "--", self.place, f"exec sh -c {shlex.quote(script)}"]

    def push(self, runner: Runner, name: str, then: str) -> Outcome:
        # chmod also fails on a folder that belongs to somebody else.
        prepare = f"umask 077; mkdir -p {self.folder} && chmod 700 {self.folder}"
        script = f"{prepare} && cat > {self.folder}/{name}; {then}"
        return run_tool(self.command(script), START_SECONDS, runner.path.read_bytes())

    def explain_failure(self, outcome: Outcome) -> str:
        if outcome.status not in (SSH_FAILED, None):
            return (
                f"{self.place} did not run vkbench's sh script ({outcome.complaint}); --ssh needs "
                "a Linux or macOS account with a shell"
            )
        general = "check that it is switched on, and that `ssh {host}` logs in"
        advice = next((text for sign, text in _ADVICE.items() if sign in outcome.stderr), general)
        advice = advice.format(host=self.place)
        return f"ssh cannot reach {self.place} ({outcome.complaint}); {advice}"

    def explain_silence(self) -> str | None:
        # No prompt in mid-run: a host that refuses a login without a password is still there.
        outcome = run_tool(self.command("true", "BatchMode=yes"), 2 * CONNECT_SECONDS)
        if outcome.status == 0 or "Permission denied" in outcome.stderr:
            return None
        return f"the connection to {self.place} dropped ({outcome.complaint}); check the network"
