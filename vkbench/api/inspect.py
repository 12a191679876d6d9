"""`vkbench.inspect`: what a shader needs to be run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vkbench.kernels.arguments import spec_choices
from vkbench.kernels.glsl import TargetEnv
from vkbench.kernels.spirv.reflection import reflect, spec_constants
from vkbench.model.errors import UsageError
from vkbench.profiling.case import Launch
from vkbench.profiling.case_file import is_case_file
from vkbench.profiling.inspection import Inspection
from vkbench.profiling.plan import Shaders


def inspect(
    shader: Path | str,
    *,
    spec: Mapping[Any, Any] | None = None,
    defines: Mapping[str, object] | None = None,
    includes: Sequence[Path | str] = (),
    target_env: TargetEnv = "vulkan1.3",
    entry: str | None = None,
) -> Inspection:
    """List a shader's bindings, constants, workgroup, shared memory and features. Needs no GPU.

    Args:
        shader: A GLSL or SPIR-V file.
        spec: Specialization constants by name or id, in place of their defaults.
        defines: Macros by name.
        includes: Folders for #include.
        target_env: The Vulkan to compile for.
        entry: The entry point, where it is not main.
    """
    if not isinstance(shader, Path | str) or is_case_file(shader):
        raise UsageError("inspect takes the path of a shader, as GLSL or SPIR-V")
    shaders, launch = Shaders(target_env, defines or {}, includes), Launch(shader, 1, entry=entry)
    module, request = shaders.of(launch).module, shaders.request(launch)
    swept, choices = spec_choices(spec or {}, spec_constants(module, {}))
    if swept:
        raise UsageError(f"inspect takes one value of {swept}")
    assert request
    version = "{}.{}".format(*module.version)
    return Inspection(str(shader), version, request[1], reflect(module, choices[0].words))
