"""`vkbench inspect`."""

from pathlib import Path
from typing import Literal

import vkbench
from vkbench.cli.display import print_json
from vkbench.cli.values import macros

SHORT_FLAGS = {"D": "define", "I": "include"}


def command(
    shader: Path,
    *,
    spec: tuple[str, ...] = (),
    define: list[str] | None = None,
    include: list[Path] | None = None,
    target_env: Literal["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"] = "vulkan1.3",
    entry: str | None = None,
    json: bool = False,
) -> int:
    """List what a shader needs, and print a case file to start from. Needs no GPU.

    All that it prints is Python: vkbench inspect scale.comp > scale.py

    Args:
        shader: A compute shader, as GLSL or SPIR-V.
        spec: Specialization constants by name or id, in place of their defaults: TILE=8,UNROLL=4.
        define: A macro, as NAME=VALUE or NAME. It may be repeated.
        include: A folder for #include. It may be repeated.
        target_env: The Vulkan to compile for.
        entry: The entry point, where it is not main.
        json: Print the same as one JSON document.
    """
    from vkbench.kernels.arguments import named

    result = vkbench.inspect(
        shader,
        spec=named(spec, "--spec"),
        defines=macros(define),
        includes=include or (),
        target_env=target_env,
        entry=entry,
    )
    if json:
        print_json(result.to_json())
    else:
        print(result.case_file, end="")
    return 0
