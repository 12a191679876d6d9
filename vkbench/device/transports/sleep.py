"""Whether a phone slept, from Android's power manager. Nothing is set, and no input is sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from vkbench.device.transports.survey import say
from vkbench.model.notices import Notice

_LINES = "dumpsys power 2>/dev/null | grep -E 'mWakefulness=|mLastSleepTime='"
ASK_POWER = say("power", f"$({_LINES} | tr -c '[:print:]' ' ')")


@dataclass(frozen=True)
class Power:
    is_asleep: bool
    last_sleep: str | None  # when it last fell asleep, in ms of uptime


def read_power(facts: Mapping[str, str]) -> Power | None:
    """None from anything but Android."""
    said = facts.get("power", "")
    if not (state := re.search(r"mWakefulness=([A-Z]\w+)", said)):
        return None
    last = re.search(r"mLastSleepTime=(\d+)", said)
    return Power(state[1] in ("Asleep", "Dozing"), last[1] if last else None)


def sleep_notice(first: Power, now: Power) -> Notice | None:
    if first == now and not now.is_asleep:
        return None
    return Notice(
        "phone-slept",
        "The phone was asleep when the run began."
        if first.is_asleep
        else "The phone fell asleep during the run.",
        "With its screen off a phone may lower its clocks or suspend, so rates may be too low.",
        'Unlock it, turn on "Stay awake" under Developer options, and measure again.',
    )
