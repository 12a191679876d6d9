"""Picks the command, runs it, and turns each way that it can end into an exit code."""

import atexit
import contextlib
import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from vkbench.cli.binding import asks_for_help, bind, suggestion
from vkbench.cli.display import say, spell_out_missing_signs
from vkbench.cli.help import command_help, overview
from vkbench.cli.options import describe
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import log
from vkbench.version import VERSION

COMMANDS = {
    "devices": "List Vulkan devices and attached phones.",
    "atomic": "Measure one configuration of atomic operations.",
    "heatmap": "Sweep atomic contention x padding and draw it, or draw a saved sweep.",
    "arch": "Find the chip's architecture from timing.",
    "report": "Analyse and draw a saved run, ours or ArchProbe's.",
    "compare": "Put runs, heatmaps, profiles or tunings side by side.",
    "export": "Print a run as facts for a compiler or an engine.",
    "inspect": "List what a shader needs, and print a case file to start from.",
    "profile": "Time your own shader and say what limits it.",
    "tune": "Find your shader's fastest parameters.",
    "fleet": "Run a command on every phone and host at once, with one page for all.",
    "doctor": "Check that a device can be measured, and say what is in the way.",
}
SIGNAL_EXIT = 128  # plus the signal's number, as shells report it
CLOSED_PIPE_EXIT = SIGNAL_EXIT + 13
COLLECT_EVERY_OBJECTS = 50_000  # at Python's 700, a fifth of an import goes on looking for garbage


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds like Ctrl-C so that workers end and files stay whole."""


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())
        if record.exc_info:  # only under --verbose
            traceback.print_exception(record.exc_info[1])


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_process()
    try:
        code = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except VkbenchError as error:
        say(f"vkbench: {error}")
        return error.exit_code
    except KeyboardInterrupt as stop:
        say(" ".join(["vkbench: interrupted.", *getattr(stop, "__notes__", ())]))
        return SIGNAL_EXIT + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        return CLOSED_PIPE_EXIT
    except OSError as error:
        say(f"vkbench: {error.filename or 'input or output failed'}: {error.strerror or error}")
        _discard_output()
        return 1
    return code


def _run(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    name = words[0] if words else "--help"
    if name in ("--version", "-V"):
        print(f"vkbench {VERSION}")
        return 0
    if asks_for_help([name]):
        print(overview(COMMANDS))
        return 0
    if name not in COMMANDS:
        if name.startswith("-"):
            raise UsageError(f"a command comes first, before {name}; see `vkbench --help`")
        hint = suggestion(name, COMMANDS) or "see `vkbench --help`"
        raise UsageError(f"there is no command {name!r}; {hint}")
    command = describe(name, import_module(f"vkbench.cli.{name}"))
    if asks_for_help(words[1:]):
        print(command_help(command))
        return 0
    return bind(command, words[1:])()


def _prepare_process() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    spell_out_missing_signs()
    log.handlers = [_Warnings()]
    log.setLevel(logging.INFO)
    # Else numpy starts a spinning thread on every core, here and in Kompute's worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(COLLECT_EVERY_OBJECTS)
    atexit.register(gc.freeze)  # spares the last collection, over all that the libraries hold


def _terminate(_number: int, _frame: FrameType | None) -> None:
    raise Terminated


def _discard_output() -> None:
    """Python flushes stdout again on exit, and would print a traceback if that failed too."""
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
