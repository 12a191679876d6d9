"""`vkbench profile`."""

from pathlib import Path
from typing import Literal

import vkbench
from vkbench.cli.display import plain, print_json, progress_bar
from vkbench.cli.values import assignments, macros
from vkbench.formats.folders import NewFolder
from vkbench.model.target import Target

SHORT_FLAGS = {"o": "out", "w": "workgroups", "D": "define", "I": "include"}


def command(
    shader: Path,
    *,
    workgroups: tuple[int, ...] | None = None,
    threads: tuple[int, ...] | None = None,
    buffers: tuple[str, ...] = (),
    push: tuple[str, ...] = (),
    spec: tuple[str, ...] = (),
    define: list[str] | None = None,
    include: list[Path] | None = None,
    target_env: Literal["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"] | None = None,
    entry: str | None = None,
    subgroup_size: int | None = None,
    params: tuple[str, ...] = (),
    cold: bool = False,
    check: bool = True,
    count: bool = True,
    flops: float | None = None,
    bytes: float | None = None,
    precision: Literal[
        "fp16", "fp32", "fp64", "int16", "int32", "int64", "fp16_matrix", "int8_matrix"
    ]
    | None = None,
    arch: Path | None = None,
    ceilings: bool = True,
    save_outputs: bool = False,
    out: Path | None = None,
    json: bool = False,
    target: Target,
) -> int:
    """Time your own shader and say what limits it.

    For example: vkbench profile saxpy.comp -w 65536 --buffers 64MiB,64MiB --push 2.0

    Args:
        shader: A compute shader, as GLSL or SPIR-V; or a case file, which gives its arguments.
        workgroups: The grid, as X, X,Y or X,Y,Z.
        threads: The grid in threads instead, rounded up to whole workgroups.
        buffers: For each binding in rising order, a .npy file or a size: 64MiB is random data,
            4KiB:zeros is zeros, and 640x480:rgba16f is an image.
        push: The push constants, in order (2.0,512) or by name (alpha=2.0,n=512).
        spec: Specialization constants by name or id. A list sweeps one: TILE=8,16,32,UNROLL=4.
        define: A macro, as NAME=VALUE or NAME. It may be repeated.
        include: A folder for #include. It may be repeated.
        target_env: The Vulkan to compile for; by default the device's.
        entry: The entry point, where it is not main.
        subgroup_size: The subgroup size to require of the compiler.
        params: For a case file, values in place of its defaults: block=128,each=2.
        cold: Empty the caches before each sample.
        check: Hold outputs against a case's `expect`, and a sweep's against each other.
        count: Count the shader's work by running an instrumented copy; --no-count does not.
        flops: Operations in one dispatch, in place of the count; an FMA counts as 2.
        bytes: Bytes that one dispatch loads from buffers and stores to them, likewise.
        precision: The roof for --flops; by default the shader's commonest number type.
        arch: A saved `vkbench arch` run of this device, for its ceilings.
        ceilings: Without --arch, measure the ceilings now; --no-ceilings does without them.
        save_outputs: Save what one dispatch writes, and the random data it read, as .npy files.
        out: The folder for the JSON, plots and outputs; by default a new one in runs/.
        json: Print the result as one JSON document.
    """
    from vkbench.cli.profile_view import describe
    from vkbench.kernels.arguments import named

    by_name = named(push, "--push") if any("=" in word for word in push) else None
    constants = named(spec, "--spec")
    with progress_bar() as progress:
        result = vkbench.profile(
            shader,
            workgroups=workgroups,
            threads=threads,
            buffers=buffers,
            push=by_name or push,
            spec=constants,
            defines=macros(define),
            includes=include or (),
            target_env=target_env,
            entry=entry,
            subgroup_size=subgroup_size,
            params=assignments(params, "--params"),
            cold=cold,
            check=check,
            count=count,
            flops=flops,
            bytes=bytes,
            precision=precision,
            arch=arch,
            ceilings=ceilings,
            outputs=save_outputs,
            out=out or NewFolder(f"profile-{shader.stem}"),
            target=target,
            progress=progress,
        )
    if json:
        print_json(result.to_json())
    else:
        print("\n".join(map(plain, describe(result))))
    return 0
