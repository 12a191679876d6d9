"""Draws in child processes, which import seaborn and draw while this one measures or reads.

A thread would do that under the interpreter's lock, and starve the timing loop. multiprocessing
would run the caller's script again wherever it cannot fork.
"""

import contextlib
import gc
import io
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent import futures
from queue import SimpleQueue
from typing import TypeVar, cast

from vkbench.device.environment import child_environment

Drawn = TypeVar("Drawn")

BUSY_CORES = 2  # this process and a worker; a child is started only for each core beyond them
DRAW_SECONDS = 300.0  # the largest picture allowed takes a tenth of this
# seaborn and pandas load these if they can, which doubles their time, and no figure needs them.
_UNUSED_LIBRARIES = ("scipy", "statsmodels", "ipywidgets", "pyarrow")
_SERVE = f"import json, sys; sys.path = json.loads(sys.argv[1]); import {__name__} as p; p.serve()"


class Painter:
    """A task is a `partial` of a module's function and plain data. Whatever no child has drawn
    is drawn in this process, which either works or shows why not."""

    def __init__(self) -> None:
        self._children: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._pool: futures.ThreadPoolExecutor | None = None
        self._begun: dict[bytes, futures.Future[object]] = {}
        self._rehearsals: list[futures.Future[object]] = []

    def prepare(self, most: int) -> None:
        """Start so many children at most, unless some are running. Each takes about 120 MiB."""
        has_python = sys.executable and not getattr(sys, "frozen", False)
        if self._pool or not has_python:
            return
        with contextlib.suppress(OSError):
            for _ in range(min(most, _cores() - BUSY_CORES)):
                self._children.append(_start_child())
                self._idle.put(self._children[-1])
        if self._children:
            self._pool = futures.ThreadPoolExecutor(len(self._children), "vkbench painter")
            request = _pickled(_rehearse)
            self._rehearsals = [self._pool.submit(self._ask, request) for _ in self._children]

    def begin(self, *tasks: Callable[[], object]) -> None:
        """Draw these in the background, for a later `result` of an equal task."""
        if self._pool:
            for request in map(_pickled, tasks):
                if request not in self._begun:
                    self._begun[request] = self._pool.submit(self._ask, request)

    def wait(self) -> None:
        """Until the children are idle, and so disturb nothing that is measured next."""
        if futures.wait([*self._rehearsals, *self._begun.values()], DRAW_SECONDS).not_done:
            self.close()

    def result(self, task: Callable[[], Drawn]) -> Drawn:
        self.begin(task)
        try:
            if self._pool and (drawn := self._begun[_pickled(task)].result(DRAW_SECONDS)):
                return cast(Drawn, drawn)
        except TimeoutError:
            self.close()
        return task()

    def close(self) -> None:
        for child in self._children:
            child.kill()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        for child in self._children:
            with contextlib.suppress(OSError), child:
                pass  # closes its pipes, and reaps it
        self._children, self._pool, self._begun, self._rehearsals = [], None, {}, []

    def _ask(self, request: bytes) -> object:
        """None, if the child could not draw it."""
        child = self._idle.get()
        assert child.stdin and child.stdout
        try:
            pickle.dump(request, child.stdin)
            child.stdin.flush()
            return pickle.load(child.stdout)
        except Exception:  # it died, or what it wrote is no reply
            child.kill()
            return None
        finally:
            self._idle.put(child)


@contextlib.contextmanager
def open_painter(most_children: int) -> Iterator[Painter]:
    with contextlib.closing(Painter()) as painter:
        painter.prepare(most_children)
        yield painter


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_child() -> subprocess.Popen[bytes]:
    path = json.dumps([each for each in sys.path if isinstance(each, str)])
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**child_environment(), "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _pickled(task: Callable[[], object]) -> bytes:
    """Empty for a task that cannot be sent, which a child then fails to draw."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.fast = True  # no references between objects, so that equal tasks give equal bytes
    try:
        pickler.dump(task)
    except (pickle.PicklingError, AttributeError, TypeError):
        return b""
    return stream.getvalue()


def _rehearse() -> None:
    """A first figure loads the libraries, the fonts and the backends."""
    gc.disable()  # imports leave no garbage, and looking for it takes a fifth of their time
    try:
        from vkbench.reporting.figures import curves, grids, roofs  # noqa: F401
        from vkbench.reporting.figures.sheet import Sheet, house_style

        with house_style():
            sheet = Sheet("0", "0", left=0, right=0, height=1, below=0, width=40)
            sheet.render("svg")
            sheet.render("png")
    finally:
        gc.freeze()
        gc.enable()


def serve() -> None:
    """A child's life, which ends with its input even if the parent was killed."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    sys.modules.update(dict.fromkeys(_UNUSED_LIBRARIES))  # type: ignore[arg-type]
    while True:
        request, drawn = pickle.load(sys.stdin.buffer), None
        with contextlib.suppress(Exception):
            drawn = pickle.loads(request)()
        pickle.dump(drawn, replies)
        replies.flush()
