"""The folder that a heatmap goes to. Nothing that was there before is lost."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vkbench.files import write_atomically
from vkbench.formats.folders import hold, new_folder
from vkbench.model.errors import UsageError
from vkbench.model.notices import log

DEFAULT_PARENT = Path("heatmaps")


class Output:
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path = path
        self._earlier = [path / name for name in names if os.path.lexists(path / name)]
        for each in self._earlier:
            if each.is_dir():
                raise UsageError(f"cannot write {each}: it is a folder; choose another --out")

    def write(self, files: Mapping[str, bytes | str]) -> None:
        """Earlier files move aside only now that there is something to take their place."""
        if earlier := self._earlier:
            self._earlier = []
            aside = new_folder("earlier", self.path)
            for each in earlier:
                each.rename(aside / each.name)
            log.warning("%s already held a heatmap, which is now in %s", self.path, aside)
        for name, content in files.items():
            write_atomically(self.path / name, content)


@contextlib.contextmanager
def open_output(out: Path | str | None, subject: str, names: Sequence[str]) -> Iterator[Output]:
    """Without `out`, a new folder named after the subject, which is removed if it stays empty."""
    path = new_folder(subject, DEFAULT_PARENT) if out is None else Path(out)
    try:
        with hold(path):
            yield Output(path, names)
    finally:
        if out is None:
            with contextlib.suppress(OSError):
                path.rmdir()
