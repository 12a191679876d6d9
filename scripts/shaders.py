"""Compiles shaders/*.comp to SPIR-V. `python -m scripts.shaders validate` runs spirv-val too."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from scripts import retype
from scripts.outputs import BUILT, ROOT, BuildError, is_current, replacing, run_tool

_VARIANT = re.compile(r"^//\s*variant *([\w.-]*):(.*)$", re.MULTILINE)
_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
_RETYPE = "--retype="  # among a variant's options; see retype.py
_TARGET = ("--target-env", "vulkan1.1")


@dataclass(frozen=True)
class Job:
    source: Path
    defines: tuple[str, ...]
    output: Path


def _run(tool: str, *arguments: str | Path) -> None:
    """Prefers PyPI's build of the tool: Debian's glslang is too old for cooperative matrices."""
    for prefix in (Path(entry, "cmeel.prefix") for entry in sys.path):
        if (prefix / "bin" / tool).exists():
            libraries = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(prefix / "lib"))
            run_tool([prefix / "bin" / tool, *arguments], environment=os.environ | libraries)
            return
    if shutil.which(tool) is None:
        raise BuildError(f"{tool} is missing: run `make setup`, or install the Vulkan SDK")
    run_tool([tool, *arguments])


def _jobs(source: Path, target: Path) -> list[Job]:
    """A variant with no name takes the file's own."""
    variants = _VARIANT.findall(source.read_text(encoding="utf-8")) or [("", "")]
    return [
        Job(source, tuple(shlex.split(defines)), target / f"{source.stem}{name and '.'}{name}.spv")
        for name, defines in variants
    ]


def _with_includes(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        names = _INCLUDE.findall(file.read_text(encoding="utf-8")) if file.exists() else []
        files += {source.parent / name for name in names} - set(files)
    return files


def _compile(job: Job) -> None:
    if is_current(job.output, [Path(__file__), Path(retype.__file__), *_with_includes(job.source)]):
        return
    retypings = [each for each in job.defines if each.startswith(_RETYPE)]
    defines = [each for each in job.defines if each not in retypings]
    options = [*_TARGET, f"-I{job.source.parent}", *defines]
    try:
        with replacing(job.output) as draft:
            _run("glslangValidator", *options, "-o", draft, job.source)
            for option in retypings:
                draft.write_bytes(retype.retyped(draft.read_bytes(), option.removeprefix(_RETYPE)))
    except BuildError:
        job.output.unlink(missing_ok=True)  # or old code would be measured under the new name
        raise


def _compile_and_validate(job: Job) -> None:
    _compile(job)
    _run("spirv-val", *_TARGET, job.output)


def _run_all(action: Callable[[Job], None], jobs: Sequence[Job]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = [future.exception() for future in [pool.submit(action, job) for job in jobs]]
    failures = [
        f"{job.output.name}: {error}" for job, error in zip(jobs, errors, strict=True) if error
    ]
    if failures:
        raise BuildError("\n".join([*failures, f"{len(failures)} of {len(jobs)} shaders failed"]))


def build(
    sources: Path = ROOT / "shaders", target: Path = BUILT / "shaders", *, validate: bool = False
) -> None:
    """Builds every shader that can be built, then raises if any could not."""
    # Listed before the sources, so that what another build has just added is never removed.
    existing = set(target.glob("*.spv"))
    jobs = [job for source in sorted(sources.glob("*.comp")) for job in _jobs(source, target)]
    for orphan in existing - {job.output for job in jobs}:
        orphan.unlink(missing_ok=True)
    _run_all(_compile_and_validate if validate else _compile, jobs)
    for include in sources.glob("proof.glsl"):  # users' probes are compiled with it
        with replacing(target.with_name("include") / include.name) as draft:
            shutil.copyfile(include, draft)


if __name__ == "__main__":
    try:
        build(validate=sys.argv[1:] == ["validate"])
    except BuildError as error:
        sys.exit(str(error))
