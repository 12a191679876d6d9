"""Draws in a child process, which imports seaborn while the GPU is being measured.

A thread would do that under the interpreter's lock, and starve the timing loop.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from vkbench.atomics.picture import Picture, Tile

FORMATS = ("png", "svg")
DRAW_SECONDS = 300.0  # the largest picture allowed takes a tenth of this


class Painter:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        """Get ready in the background. Without this, `paint` draws in this process."""
        root = str(Path(__file__).resolve().parents[2])
        code = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as p; p.serve()"
        with contextlib.suppress(OSError):
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", code, root],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"},
            )

    def paint(
        self, picture: Picture, meanwhile: Callable[[], None] = lambda: None
    ) -> dict[str, bytes]:
        """The picture's file, by format."""
        if self._child and self._child.stdin:
            with contextlib.suppress(OSError):
                self._child.stdin.write(pickle.dumps(picture))
                self._child.stdin.flush()
        meanwhile()
        if self._child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                reply, _ = self._child.communicate(timeout=DRAW_SECONDS)
                if self._child.returncode == 0:
                    return dict(pickle.loads(reply))
        # If the child failed, drawing here either works or shows why not.
        from vkbench.atomics.drawing import render

        return render(picture, FORMATS)

    def close(self) -> None:
        if self._child is not None:
            with contextlib.suppress(OSError), self._child:
                self._child.kill()


def serve() -> None:
    from vkbench.atomics.drawing import render

    # A first picture loads the fonts and backends.
    render(Picture("0", "0", [Tile(["0"], [1], [1], [[1.0]], [["0123456789.k"]], ["0"])]), FORMATS)
    sys.stdout.buffer.write(pickle.dumps(render(pickle.load(sys.stdin.buffer), FORMATS)))
    sys.stdout.flush()
    os._exit(0)  # unloading the libraries would keep the parent waiting
