"""Compiles a user's GLSL with the compilers at hand."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vkbench.device.environment import child_environment
from vkbench.files import read_text
from vkbench.model.errors import UsageError
from vkbench.model.units import MIB

MAX_SHADER_BYTES = 4 * MIB  # what one line of the worker protocol holds
TOOL_SECONDS = 60
MAX_ERRORS_SHOWN = 5
COPY_NAME = "vkbench-shader"
TargetEnv = Literal["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"]
_ERROR = re.compile(
    r"^(?:ERROR: (.+?):(\d+):|(.+?):(\d+): error:) (?!'' : compilation terminated)(?:'' : )?(.*)",
    re.MULTILINE,
)
_UNKNOWN_EXTENSION = re.compile(r"extension not supported: (\w+)")
_OTHER_STAGES = (".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task", ".rgen")
_OTHER_LANGUAGES = {
    ".hlsl": "dxc -spirv -T cs_6_6",
    ".slang": "slangc -target spirv",
    ".wgsl": "naga",
}


@dataclass(frozen=True)
class Compilation:
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    includes: tuple[Path, ...] = ()
    target_env: TargetEnv = "vulkan1.1"
    entry: str | None = None
    with_lines: bool = False  # and with the source, whose file is then named COPY_NAME


def spelt_defines(defines: Mapping[str, object]) -> tuple[str, ...]:
    """None defines a name with no value."""
    if not isinstance(defines, Mapping):
        raise UsageError("defines takes a mapping from a macro's name to its value")
    words = []
    for name, value in defines.items():
        text = str(int(value) if isinstance(value, bool) else value)
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", str(name)) or not text.isprintable():
            raise UsageError(f"cannot define {name!r} as {text!r}; a macro has a name and one line")
        words.append(name if value is None else f"{name}={text}")
    return tuple(words)


def find_tool(name: str) -> str | None:
    """On PATH, or beside the interpreter, where pip puts it in an environment that is inactive."""
    return shutil.which(name) or shutil.which(name, path=str(Path(sys.executable).parent))


def find_compilers() -> list[str]:
    """In the order to try them. PyPI's glslang, beside the interpreter, is old and comes last."""
    beside = str(Path(sys.executable).parent)
    elsewhere = os.pathsep.join(each for each in os.get_exec_path() if each != beside)
    found = [
        find_tool("glslc"),
        shutil.which("glslangValidator", path=elsewhere),
        shutil.which("glslangValidator", path=beside),
    ]
    return list(dict.fromkeys(filter(None, found)))


def compile_glsl(path: Path, how: Compilation = Compilation()) -> bytes:
    """By the first compiler that takes it."""
    if path.suffix in _OTHER_STAGES:
        raise UsageError(f"{path} is not a compute shader")
    if tool := _OTHER_LANGUAGES.get(path.suffix.casefold()):
        raise UsageError(f"vkbench compiles only GLSL; make SPIR-V of {path} with `{tool}`")
    text, compilers = read_text(path, MAX_SHADER_BYTES), find_compilers()
    if not compilers:
        advice = "install vkbench's `glsl` extra or your system's glslang, or give SPIR-V"
        raise UsageError(f"GLSL needs glslangValidator or glslc, and neither was found; {advice}")
    if missing := [each for each in how.includes if not each.is_dir()]:
        raise UsageError(f"there is no folder {missing[0]} to include from")
    options = [f"-D{each}" for each in how.defines]
    options += [f"-I{each}" for each in (path.absolute().parent, *how.includes)]
    options += ["-g"] * how.with_lines
    if how.entry not in (None, "main"):  # GLSL itself starts only at main
        options.append("-Dmain=vkbench_other_main")
        text += f"\n#undef main\nvoid main() {{ {how.entry}(); }}\n"
    with tempfile.TemporaryDirectory() as folder:
        # A copy, since compilers refuse a byte order mark and read a stage from the name.
        copy, output = Path(folder, "source", COPY_NAME), Path(folder, "shader.spv")
        copy.parent.mkdir()
        copy.write_text(text, encoding="utf-8")
        refusals = {}
        for compiler in compilers:
            own = _dialect(compiler, how.target_env, text)
            done = run_tool([compiler, *own, *options, "-o", str(output), str(copy)])
            if not done.returncode and output.exists():
                return output.read_bytes()
            refusals[compiler] = done.stdout.replace(str(copy), str(path))
            if done.returncode < 0:
                refusals[compiler] += f"\n{compiler} crashed; put a newer one on PATH"
    raise UsageError(_explain(refusals, path))


def _dialect(compiler: str, target_env: str, text: str) -> list[str]:
    if Path(compiler).stem == "glslc":
        return [f"--target-env={target_env}", "-fshader-stage=compute"]
    options = ["--target-env", target_env, "-S", "comp"]
    if "#include" in text:  # shaders written for glslc do not ask for it
        options.append("-P#extension GL_GOOGLE_include_directive : enable")
    return options


def _explain(refusals: Mapping[str, str], path: Path) -> str:
    """In the words of the compiler that knew most of the shader's extensions."""
    output = min(refusals.values(), key=lambda said: len(_UNKNOWN_EXTENSION.findall(said)))
    errors = [
        _with_source_line(each[1] or each[3], each[2] or each[4], each[5])
        for each in _ERROR.finditer(output)
    ]
    if not errors:
        lines = [
            line.strip() for line in output.splitlines() if line.strip() not in ("", str(path))
        ]
        return f"{path} does not compile: {' '.join(lines)[:400]}"
    if unknown := _UNKNOWN_EXTENSION.search(output):
        return (
            f"{path} uses {unknown[1]}, which is unknown to {' and '.join(refusals)}; put a newer "
            f"glslc or glslangValidator on PATH, from the Vulkan SDK or conda-forge ({errors[0]})"
        )
    more = len(errors) - MAX_ERRORS_SHOWN
    return "; ".join(errors[:MAX_ERRORS_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def _with_source_line(file: str, number: str, message: str) -> str:
    error = f"{file}:{number}: {' '.join(message.split())}"
    try:
        line = read_text(file, MAX_SHADER_BYTES).split("\n")[int(number) - 1].strip()
    except (UsageError, IndexError):  # a #line directive may name any place
        return error
    return f"{error} in `{line[:120]}`" if line else error


def run_tool(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    tool = Path(command[0]).name
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=child_environment(),
            timeout=TOOL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{tool} did not finish in {TOOL_SECONDS} s") from None
    except OSError as error:
        raise UsageError(f"cannot start {tool}: {error.strerror}") from error
