"""From what the user names, GLSL or SPIR-V, to a module that is fit to give to a driver."""

import math
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from vkbench.device.steps import Kernel
from vkbench.kernels.glsl import MAX_SHADER_BYTES, Compilation, compile_glsl, find_tool, run_tool
from vkbench.kernels.spirv.module import Module, damaged, is_spirv
from vkbench.kernels.spirv.reflection import Interface, parse
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError, UsageError
from vkbench.model.units import format_bytes

# What is newer than the validator, and two of its own newer rules, which naga's output breaks and
# drivers do not mind: on memory semantics, and on layouts outside buffers.
_EXCUSED = re.compile(
    r"Invalid capability operand|StandaloneSpirv-(MemorySemantics-108|None-10684)"
)


@dataclass(frozen=True)
class ShaderFile:
    name: str
    module: Module
    source: Path | None = None  # its GLSL, and how that was compiled
    compilation: Compilation | None = None


def load_shader(source: Path | str | bytes, how: Compilation | None = None) -> ShaderFile:
    """Bytes are SPIR-V; a file is whichever its first word says."""
    how = how or Compilation()
    if isinstance(source, bytes):
        return ShaderFile("shader", _checked(source, how))
    if not isinstance(source, Path | str) or "\n" in str(source):
        raise UsageError("the shader must be the path of a GLSL or SPIR-V file, or SPIR-V as bytes")
    path = Path(source)
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_SHADER_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if not data:
        raise UsageError(f"{path} is empty")
    if is_spirv(data) or path.suffix.casefold() == ".spv":
        return ShaderFile(path.name, _checked(data, how))
    return ShaderFile(path.name, parse(compile_glsl(path, how)), path, how)


def _checked(data: bytes, how: Compilation) -> Module:
    """Drivers trust SPIR-V, so it is validated in full wherever spirv-val is installed."""
    if len(data) > MAX_SHADER_BYTES:
        raise UsageError(f"the SPIR-V is larger than the limit of {format_bytes(MAX_SHADER_BYTES)}")
    if how.defines:
        raise UsageError(f"SPIR-V is already compiled, so {how.defines[0]} cannot be defined in it")
    module = parse(data, how.entry)
    if validator := find_tool("spirv-val"):
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "shader.spv")
            copy.write_bytes(module.code)
            done = run_tool(
                [validator, "--target-env", "vulkan1.3", "--scalar-block-layout", str(copy)]
            )
        is_refused = done.returncode and done.stdout.startswith("error:")
        if is_refused and not _EXCUSED.search(done.stdout):
            raise damaged(f"spirv-val says {' '.join(done.stdout.split()[1:])[:300]}")
    return module


def kernel_of(shader: ShaderFile, interface: Interface) -> Kernel:
    """For one resource in each of its slots."""
    # Defaults are passed too: declarations that share an id then agree, as reflection assumed.
    constants = [constant for constant in interface.constants if constant.is_settable]
    return Kernel(
        shader.name,
        tuple(constant.word for constant in constants),
        interface.features,
        shader.module.code,
        tuple(constant.number for constant in constants),
        tuple(slot.binding for slot in interface.slots),
        sets=tuple(slot.set for slot in interface.slots),
    )


def require_fit(interface: Interface, device: DeviceInfo) -> None:
    """The limits that only reflection can check."""
    size, threads = interface.workgroup_size, math.prod(interface.workgroup_size)
    checks = [
        (threads, "threads", device.max_workgroup_invocations, "maxComputeWorkGroupInvocations"),
        *(
            (count, f"threads along {axis}", limit, "maxComputeWorkGroupSize")
            for axis, count, limit in zip("xyz", size, device.max_workgroup_dimensions, strict=True)
        ),
        (
            interface.shared_bytes,
            "bytes of shared memory",
            device.max_shared_bytes,
            "maxComputeSharedMemorySize",
        ),
    ]
    for amount, unit, limit, name in checks:
        if amount > limit:
            problem = f"a workgroup's {amount:,} {unit} exceed the device's {name} of {limit:,}"
            raise UnsupportedError(problem)
    if device.matrix_shapes and "cooperativeMatrixFlexibleDimensions" not in device.features:
        _require_matrices(interface, device)


def _require_matrices(interface: Interface, device: DeviceInfo) -> None:
    """A driver's compiler may crash on a shape that it does not list."""
    shapes = sorted({(each.m, each.n, each.k) for each in device.matrix_shapes})
    known = {use for m, n, k in shapes for use in ((m, k, 0), (k, n, 1), (m, n, 2))}
    for rows, columns, _ in sorted(interface.matrices - known):
        offered = ", ".join("{} x {} x {}".format(*each) for each in shapes)
        raise UnsupportedError(
            f"a cooperative matrix of {rows} x {columns} fits none of the device's shapes of "
            f"M x N x K: {offered}"
        )
