"""Reading within a limit, and writing so that a file is always either the old one or the new."""

import contextlib
import os
import tempfile
from pathlib import Path

from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.units import format_bytes

UNFINISHED_SUFFIX = ".vkbench-unfinished"


def write_atomically(path: Path | str, data: bytes | str) -> None:
    """Text is written as UTF-8. The folder must exist."""
    path = Path(path)
    content = data.encode(errors="replace") if isinstance(data, str) else data
    unfinished = path.with_name(f".{os.urandom(6).hex()}{UNFINISHED_SUFFIX}")
    try:
        with unfinished.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())  # a full disk may say so only here
        unfinished.replace(path)
    except OSError as error:
        raise VkbenchError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()


def remove_unfinished(folder: Path) -> None:
    """What a killed writer left."""
    for leftover in folder.glob(f".*{UNFINISHED_SUFFIX}"):
        leftover.unlink()


def require_writable(folder: Path | str) -> None:
    """Make the folder if need be, and prove that a byte can be written in it."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"\0")
    except FileExistsError:
        raise UsageError(f"cannot write to {folder}: it is a file, not a folder") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error


def read_bytes(path: Path | str, max_bytes: int) -> bytes:
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > max_bytes:
        raise UsageError(f"{path} is larger than the limit of {format_bytes(max_bytes)}")
    return content


def read_text(path: Path | str, max_bytes: int) -> str:
    """A UTF-8 file without its BOM, and with every kind of line end as a line feed."""
    try:
        return _with_line_feeds(read_bytes(path, max_bytes).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_exported_text(path: Path | str, max_bytes: int) -> str:
    """As `read_text`, for what a spreadsheet or a shell saved: UTF-16 and Windows-1252 too."""
    from bs4.dammit import UnicodeDammit

    if not (content := read_bytes(path, max_bytes)):
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    if "\0" in (text := decoded.unicode_markup or ""):
        raise UsageError(f"{path} is not whole plain text; from a spreadsheet, save it as CSV")
    return _with_line_feeds(text)


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
