"""Runs vkbench, of any version, with its requests counted and each one delayed.

python -P link.py COUNT_FILE DELAY_MS COMMAND [FLAG ...]
"""

import runpy
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, Self, cast

from vkbench.device import worker


class Link:
    """A worker's input. A request is all lines up to `end`, and is written whole."""

    def __init__(self, stream: IO[bytes], delay_seconds: float, counts: list[int]) -> None:
        self._stream, self._delay_seconds, self._counts = stream, delay_seconds, counts

    def write(self, data: bytes) -> int:
        if requests := data.count(b"\nend\n") + data.startswith(b"end\n"):
            self._counts.append(requests)
            if self._delay_seconds:
                time.sleep(self._delay_seconds)
        return self._stream.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()


def main() -> None:
    count_file, delay_seconds, counts = Path(sys.argv[1]), float(sys.argv[2]) / 1000, list[int]()

    def start(*arguments: Any, **options: Any) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(*arguments, **options)
        assert process.stdin
        process.stdin = cast(IO[bytes], Link(process.stdin, delay_seconds, counts))
        return process

    vars(worker)["subprocess"] = SimpleNamespace(**{**vars(subprocess), "Popen": start})
    del sys.argv[1:3]
    try:
        runpy.run_module("vkbench", run_name="__main__")
    finally:
        count_file.write_text(str(sum(counts)))


if __name__ == "__main__":
    main()
