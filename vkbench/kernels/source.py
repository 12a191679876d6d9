"""From what the user names, GLSL or SPIR-V, to a module that is fit to give to a driver."""

import math
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vkbench.device.steps import Kernel
from vkbench.files import read_text
from vkbench.kernels.spirv.module import Module, damaged, is_spirv
from vkbench.kernels.spirv.reflection import Interface, parse
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError, UsageError
from vkbench.model.units import MIB, format_bytes

MAX_SHADER_BYTES = 4 * MIB  # what one line of the worker protocol holds
TOOL_SECONDS = 60
MAX_ERRORS_SHOWN = 5
_ERROR = re.compile(r"ERROR: (.+?):(\d+): (?!'' : compilation terminated)(?:'' : )?(.*)")
_OTHER_STAGES = (".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task", ".rgen")


@dataclass(frozen=True)
class ShaderFile:
    name: str
    module: Module


def load_shader(source: Path | str | bytes, includes: Sequence[Path] = ()) -> ShaderFile:
    """Bytes are SPIR-V; a file is whichever its first word says."""
    if isinstance(source, bytes):
        return ShaderFile("shader", _checked(source))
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
        return ShaderFile(path.name, _checked(data))
    return ShaderFile(path.name, parse(compile_glsl(path, includes)))


def find_tool(name: str) -> str | None:
    """On PATH, or beside the interpreter, where pip puts it in an environment that is inactive."""
    return shutil.which(name) or shutil.which(name, path=str(Path(sys.executable).parent))


def compile_glsl(path: Path, includes: Sequence[Path] = ()) -> bytes:
    if path.suffix in _OTHER_STAGES:
        raise UsageError(f"{path} is not a compute shader")
    text = read_text(path, MAX_SHADER_BYTES)
    compiler = find_tool("glslangValidator")
    if compiler is None:
        advice = "install vkbench's `glsl` extra or your system's glslang, or give SPIR-V"
        raise UsageError(f"GLSL needs glslangValidator, which was not found; {advice}")
    with tempfile.TemporaryDirectory() as folder:
        # A copy, since the compiler refuses a byte order mark and reads a stage from the name.
        copy, output = Path(folder, "source", "vkbench-shader"), Path(folder, "shader.spv")
        copy.parent.mkdir()
        copy.write_text(text, encoding="utf-8")
        options = ["--target-env", "vulkan1.1", "-S", "comp"]
        options += [f"-I{each}" for each in (*includes, path.absolute().parent)]
        if "#include" in text:  # shaders written for glslc do not ask for it
            options.append("-P#extension GL_GOOGLE_include_directive : enable")
        done = _run([compiler, *options, "-o", str(output), str(copy)])
        if done.returncode or not output.exists():
            raise UsageError(_explain(done.stdout.replace(str(copy), str(path)), path))
        return output.read_bytes()


def _explain(output: str, path: Path) -> str:
    errors = [_with_source_line(*found) for found in _ERROR.findall(output)]
    if not errors:
        lines = [
            line.strip() for line in output.splitlines() if line.strip() not in ("", str(path))
        ]
        return f"{path} does not compile: {' '.join(lines)[:400]}"
    more = len(errors) - MAX_ERRORS_SHOWN
    return "; ".join(errors[:MAX_ERRORS_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def _with_source_line(file: str, number: str, message: str) -> str:
    error = f"{file}:{number}: {' '.join(message.split())}"
    try:
        line = read_text(file, MAX_SHADER_BYTES).split("\n")[int(number) - 1].strip()
    except (UsageError, IndexError):  # a #line directive may name any place
        return error
    return f"{error} in `{line[:120]}`" if line else error


def _checked(data: bytes) -> Module:
    """Drivers trust SPIR-V, so it is validated in full wherever spirv-val is installed."""
    if len(data) > MAX_SHADER_BYTES:
        raise UsageError(f"the SPIR-V is larger than the limit of {format_bytes(MAX_SHADER_BYTES)}")
    module = parse(data)
    if validator := find_tool("spirv-val"):
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "shader.spv")
            copy.write_bytes(module.code)
            done = _run(
                [validator, "--target-env", "vulkan1.3", "--scalar-block-layout", str(copy)]
            )
        if done.returncode and done.stdout.startswith("error:"):
            raise damaged(f"spirv-val says {' '.join(done.stdout.split()[1:])[:300]}")
    return module


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    tool = Path(command[0]).name
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=TOOL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{tool} did not finish in {TOOL_SECONDS} s") from None
    except OSError as error:
        raise UsageError(f"cannot start {tool}: {error.strerror}") from error


def kernel_of(shader: ShaderFile, interface: Interface) -> Kernel:
    # Defaults are passed too: declarations that share an id then agree, as reflection assumed.
    constants = [constant for constant in interface.constants if constant.is_settable]
    return Kernel(
        shader.name,
        tuple(constant.word for constant in constants),
        interface.features,
        shader.module.code,
        tuple(constant.number for constant in constants),
        tuple(slot.binding for slot in interface.slots),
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
