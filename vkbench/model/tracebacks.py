"""A mistake in a user's Python file, as one line that says where."""

import traceback
from pathlib import Path

from vkbench.model.errors import VkbenchError


def place(path: Path, line: int | None) -> str:
    return f"{path}, line {line}" if line else str(path)


def located(error: BaseException, path: Path, function: object = None, *plain: type) -> str:
    """At the file's last line in the traceback, or else where the function begins. Our own errors,
    and those of the `plain` types, go without their type's name."""
    code = getattr(function, "__code__", None)
    line = code.co_firstlineno if code and code.co_filename == str(path) else None
    for frame in traceback.extract_tb(error.__traceback__):
        line = frame.lineno if frame.filename == str(path) else line
    is_ours = isinstance(error, (VkbenchError, *plain))
    said = str(error) if is_ours else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == str(path):
        line, said = error.lineno, f"SyntaxError: {error.msg}"
    return f"{place(path, line)}: {said}"
