"""Draws in child processes, one for each format, which import seaborn while the GPU is measured.

A thread would do that under the interpreter's lock, and starve the timing loop.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from vkbench.reporting.heatmap.picture import Picture, Tile

FORMATS = ("png", "svg")
DRAW_SECONDS = 300.0  # the largest picture allowed takes a tenth of this
_SERVE = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as p; p.serve(sys.argv[2])"


class Painter:
    def __init__(self) -> None:
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def prepare(self) -> None:
        """Get ready in the background. Without this, `paint` draws in this process."""
        root = str(Path(__file__).resolve().parents[3])
        for name in FORMATS:
            with contextlib.suppress(OSError):
                self._children[name] = subprocess.Popen(
                    [sys.executable, "-P", "-c", _SERVE, root, name],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"},
                )

    def paint(
        self, picture: Picture, meanwhile: Callable[[], None] = lambda: None
    ) -> dict[str, bytes]:
        """The picture's file, by format."""
        for child in self._children.values():
            assert child.stdin is not None
            with contextlib.suppress(OSError):
                child.stdin.write(pickle.dumps(picture))
                child.stdin.flush()
        meanwhile()
        drawn = {}
        for name, child in self._children.items():
            with contextlib.suppress(subprocess.TimeoutExpired):
                content, _ = child.communicate(timeout=DRAW_SECONDS)
                if child.returncode == 0:
                    drawn[name] = content
        # If a child failed, drawing here either works or shows why not.
        if missing := [name for name in FORMATS if name not in drawn]:
            from vkbench.reporting.heatmap.drawing import render

            drawn |= render(picture, missing)
        return drawn

    def close(self) -> None:
        for child in self._children.values():
            with contextlib.suppress(OSError), child:
                child.kill()


def serve(name: str) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        from vkbench.reporting.heatmap.drawing import render

        # A first picture loads the fonts and the backend.
        render(Picture("0", "0", [Tile(["0"], [1], [1], [[1.0]], [["0.k"]], ["0"])]), [name])
        content = render(pickle.load(sys.stdin.buffer), [name])[name]
    sys.stdout.buffer.write(content)
    sys.stdout.flush()
    os._exit(0)  # unloading the libraries would keep the parent waiting
