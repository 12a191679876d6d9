"""`python -m scripts.vendors [quick | TARGET...]` prints a table of probe against target."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from scripts.outputs import BuildError
from scripts.vendors import debian
from scripts.vendors.survey import Cell, survey
from scripts.vendors.targets import QUICK, TARGETS
from vkbench.model.errors import VkbenchError

Columns = Mapping[str, Mapping[str, Cell]]
LEGEND = "ok: the premise holds.  -: the device lacks the feature.  Nothing here was timed."


def table(columns: Columns) -> Iterator[str]:
    names = list(dict.fromkeys(name for cells in columns.values() for name in cells))
    first = max(map(len, names))

    def line(head: str, states: Sequence[str]) -> str:
        cells = (f"{it:<{max(len(name), 8)}}" for name, it in zip(columns, states, strict=True))
        return "  ".join([f"{head:<{first}}", *cells]).rstrip()

    yield line("", list(columns))
    for name in names:
        yield line(name, [cells.get(name, Cell("-")).state for cells in columns.values()])
    yield f"\n{LEGEND}"
    for target, cells in columns.items():
        for name, cell in cells.items():
            if cell.why and cell.state != "-":
                yield f"{cell.state}: {name} on {target}: {cell.why}"


def main(arguments: Sequence[str]) -> int | str:
    names = QUICK if list(arguments) == ["quick"] else arguments or list(TARGETS)
    if unknown := [name for name in names if name not in TARGETS]:
        return f"there is no target {unknown[0]}; give quick, or some of {', '.join(TARGETS)}"
    if why := debian.why_unavailable():
        return why
    targets = [TARGETS[name] for name in names]
    try:
        for target in targets:  # one at a time, since they share downloads and builds
            target.runner_command()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            columns = dict(zip(names, pool.map(survey, targets), strict=True))
    except (BuildError, VkbenchError) as error:
        return str(error)
    print("\n".join(table(columns)))
    return int(any(it.state == "FAILED" for cells in columns.values() for it in cells.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
