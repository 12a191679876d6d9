"""What commands share of the terminal. Results go to stdout, and all else to stderr."""

import codecs
import contextlib
import io
import json
import re
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from vkbench.model.json_values import json_ready
from vkbench.model.progress import Progress

LOG_EVERY_SECONDS = 5.0  # where stderr is a file: often enough to show life, without filling it
MIN_FRACTION_TO_ESTIMATE = 0.03  # before this the time left is mostly start-up, and wild
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_SPELLED = {
    "≤": "<=",
    "≥": ">=",
    "±": "+/-",
    "µ": "u",
    "†": "?",
    "…": "...",
    "°": "",
    "\N{MULTIPLICATION SIGN}": "x",
    "\N{NO-BREAK SPACE}": " ",
    "\N{EN DASH}": "-",
    "—": "-",
    "·": "-",
}


def spell_out_missing_signs() -> None:
    """Where an encoding such as cp1252 lacks one of our signs, or a letter of a device's name."""
    codecs.register_error("vkbench", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="vkbench")


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    return _SPELLED.get(sign, sign.encode("ascii", "backslashreplace").decode()), error.start + 1


def plain(text: object) -> str:
    """One line with no control characters, so that text from a device or a file stays text."""
    return _CONTROL.sub(" ", str(text))


def say(text: str) -> None:
    """One line on stderr. Nobody listening there is no reason to lose a run."""
    with contextlib.suppress(OSError):
        print(plain(text), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(json_ready(document), indent=2))


def time_left(elapsed_seconds: float, done: float) -> str:
    if not MIN_FRACTION_TO_ESTIMATE <= done < 1:
        return ""
    seconds = max(1.0, elapsed_seconds * (1 - done) / done)
    return f"about {seconds:.0f} s left" if seconds < 120 else f"about {seconds / 60:.0f} min left"


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, which leaves no trace; elsewhere a plain line now and then."""
    if not sys.stderr.isatty():
        yield _lines()
        return
    with contextlib.ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(_bar()))

        def update(label: str, done: float) -> None:
            bar()(label, done)  # so rich is not imported before the device is opened

        yield update


def _lines() -> Progress:
    started = last = time.monotonic()

    def update(label: str, done: float) -> None:
        nonlocal last
        if done < 1 and (now := time.monotonic()) - last >= LOG_EVERY_SECONDS:
            last = now
            say(f"{done:4.0%} {label}, {time_left(now - started, done)}".removesuffix(", "))

    return update


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    started = time.monotonic()
    bar = rich.Progress(
        rich.SpinnerColumn("line"),
        rich.TextColumn("{task.description:<28.28}", markup=False),
        rich.BarColumn(24),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[left]}", markup=False),
        console=Console(stderr=True, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=1.0, left="")

    def update(label: str, done: float) -> None:
        left = time_left(time.monotonic() - started, done)
        bar.update(task, description=plain(label), completed=done, left=left)
        bar.start()  # not before there is something to show

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
