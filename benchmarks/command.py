"""The command line that the benchmarks share."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import fire

from vkbench.model.errors import UsageError, VkbenchError

Options = TypeVar("Options")


def run_command(
    name: str,
    kind: type[Options],
    benchmark: Callable[[Options], int],
    arguments: Sequence[str] | None,
    usage: str,
) -> int:
    # Fire only binds the options here, so that it refuses a misspelt flag before any work.
    options = fire.Fire(kind, arguments, name, serialize=lambda _: None)
    try:
        if not isinstance(options, kind):
            raise UsageError(usage)
        return benchmark(options)
    except VkbenchError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return error.exit_code
