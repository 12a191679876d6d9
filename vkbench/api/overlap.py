"""What the host may do while a device is opened and measured."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from vkbench.measure.job import Bench

# Python's own 5 ms would be added to each of the three hand-overs of a round trip.
SWITCH_SECONDS = 0.0002


def host_is_free(bench: Bench) -> bool:
    """Whether work on the host's other cores leaves the device's figures as they are."""
    device = bench.device
    # A GPU on the host's own chip shares its memory, its power and its heat.
    is_apart = device.kind == "discrete" or device.platform.get("transport", "local") != "local"
    by_host = not device.timestamp_bits or any(each.kind == "host-timing" for each in bench.notices)
    return is_apart and not device.is_software and not by_host


@contextmanager
def taking_turns() -> Iterator[None]:
    """So that a busy thread does not hold up the timing loop."""
    usual_seconds = sys.getswitchinterval()
    sys.setswitchinterval(min(usual_seconds, SWITCH_SECONDS))
    try:
        yield
    finally:
        sys.setswitchinterval(usual_seconds)


@contextmanager
def importing(module: str) -> Iterator[None]:
    """Import on a thread, while the block waits for a driver. It is over when the block is."""

    def load() -> None:
        with suppress(Exception):  # whoever needs it imports it again, and then sees what is wrong
            import_module(module)

    thread = threading.Thread(target=load)
    thread.start()
    try:
        with taking_turns():
            yield
    finally:
        thread.join()
