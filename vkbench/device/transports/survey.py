"""One shell script that asks a machine what it is, and the reading of its answer.

Scripts for a target are one line with no backslash or exclamation mark, so that they pass
unchanged through any login shell, csh and fish included.
"""

import hashlib
import re
from collections.abc import Mapping

# Only marked lines count: a login may print anything first.
_MARK = "vkbench:"
_PROPERTIES = (
    "ro.build.version.release",
    "ro.build.version.sdk",
    "ro.build.id",
    "ro.product.cpu.abi",
    "ro.product.manufacturer",
    "ro.product.model",
    "ro.soc.manufacturer",
    "ro.soc.model",
    "ro.board.platform",
    "ro.serialno",
)


def say(name: str, value: str) -> str:
    """A command that reports a fact. The shell expands the value."""
    return f'echo "{_MARK}{name}={value}"'


def _nul_separated(path: str) -> str:
    return f"$(cat {path} | tr -c '[:print:]' '|')"


SURVEY = "; ".join(
    [
        "echo",
        say("system", "$(uname -s)"),
        say("machine", "$(uname -m)"),
        say("kernel", "$(uname -r)"),
        f"if command -v getprop >/dev/null; then for name in {' '.join(_PROPERTIES)}",
        "do " + say("$name", "$(getprop $name)"),
        "done; else { " + say("board", _nul_separated("/proc/device-tree/model")),
        say("node", "$(uname -n)"),
        say("compatible", _nul_separated("/proc/device-tree/compatible")),
        "} 2>/dev/null; fi",
    ]
)


def read_facts(output: str) -> dict[str, str]:
    found = re.findall(rf"^{_MARK}([\w.-]+)=(.*)$", output, re.MULTILINE)
    return {name: "".join(filter(str.isprintable, value)).strip() for name, value in found}


def describe_platform(facts: Mapping[str, str]) -> dict[str, str]:
    """What a run records of its machine. No serial or host name: runs get shared."""

    def fact(*names: str) -> str:
        return " ".join(facts[name] for name in names if facts.get(name))

    described = {"system": fact("system"), "machine": fact("machine"), "kernel": fact("kernel")}
    if fact("ro.product.cpu.abi"):
        described |= {
            "system": "Android",
            "machine": fact("ro.product.cpu.abi"),  # a 64-bit kernel may carry a 32-bit system
            "model": fact("ro.product.manufacturer", "ro.product.model"),
            # ro.soc.* came with Android 12.
            "soc": fact("ro.soc.manufacturer", "ro.soc.model") or fact("ro.board.platform"),
            "android_version": fact("ro.build.version.release"),
            "android_api_level": fact("ro.build.version.sdk"),
            "android_build": fact("ro.build.id"),
        }
    else:
        # A device tree lists what it is compatible with from the board down to its SoC.
        soc = fact("compatible").strip("|").rpartition("|")[2]
        described |= {"model": fact("board").strip("|"), "soc": soc}
    if unit := fact("ro.serialno", "node"):
        described["unit"] = unit_of(unit)
    return {name: value for name, value in described.items() if value}


def unit_of(serial_or_node: str) -> str:
    """Tells two phones of one model apart, so that neither resumes the other's run."""
    return hashlib.sha256(serial_or_node.encode()).hexdigest()[:6]
