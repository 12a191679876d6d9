"""`vkbench export`."""

from pathlib import Path
from typing import Literal

import vkbench


def command(
    path: Path, *, as_: Literal["json", "c", "glsl", "python", "tvm"] = "json", json: bool = False
) -> int:
    """Print what a saved run knows of its device, for a compiler or an engine. Needs no GPU.

    Each fact has one stable name. One that is withheld, only a bound or in doubt is left out.

        vkbench export RUN --as c > device.h

    Args:
        path: Anything that `vkbench report` reads.
        as_: The language; tvm gives the JSON of a TVM Vulkan target.
        json: The same as --as json, which is the default.
    """
    if json and as_ not in ("json", "tvm"):
        raise vkbench.UsageError(f"give --json or --as {as_}, not both")
    print(vkbench.export(path, as_), end="")
    return 0
