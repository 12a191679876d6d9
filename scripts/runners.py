"""Builds the native runner with zig: `python -m scripts.runners [all | TARGET...]`.

With no argument it builds the host's.
"""

import os
import platform
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

from scripts.outputs import BUILT, ROOT, BuildError, is_current, replacing, run_tool
from scripts.vulkan_header import include_folder

SOURCE = ROOT / "runner"
ZIG = (sys.executable, "-m", "ziglang")
WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
TARGETS = {
    # Android 9 is the first with Vulkan 1.1.
    "android-arm64-v8a": "aarch64-linux-android28",
    "android-armeabi-v7a": "armv7a-linux-androideabi28",
    "android-x86_64": "x86_64-linux-android28",
    # glibc 2.17 is older than any distribution with a Vulkan driver.
    "linux-x86_64": "x86_64-linux-gnu.2.17",
    "linux-aarch64": "aarch64-linux-gnu.2.17",
    "windows-x86_64": "x86_64-windows-gnu",
    "macos-arm64": "aarch64-macos.11.0",
}
_HOSTS = {
    ("Linux", "x86_64"): "linux-x86_64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "arm64"): "macos-arm64",
    ("Windows", "AMD64"): "windows-x86_64",
}
# Newer phones have 16 KiB pages, and their linker refuses anything aligned to less.
_ANDROID_PAGE_BYTES = 16384


def host_target() -> str:
    host = platform.system(), platform.machine()
    if host not in _HOSTS:
        raise BuildError(f"no runner for {' '.join(host)}; the targets are {', '.join(TARGETS)}")
    return _HOSTS[host]


def runner_path(target: str) -> Path:
    suffix = ".exe" if target.startswith("windows") else ""
    return BUILT / "runners" / target / f"vkbench-runner{suffix}"


def compile_options() -> list[str]:
    return ["-std=gnu11", *WARNINGS, f"-I{SOURCE}", "-isystem", str(include_folder())]


def _build_hosted(triple: str, output: Path) -> None:
    options = ["-target", triple, "-O2", "-s", *compile_options()]
    options += ["-pthread"] * ("linux" in triple)
    run_tool([*ZIG, "cc", *options, "-o", output, *sorted(SOURCE.glob("*.c"))])


def _stub_library(triple: str, library: Path, functions: Iterable[str]) -> Path:
    """Stands in at link time for the phone's library of that name."""
    source, compiled = library.with_suffix(".c"), library.with_suffix(".o")
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in functions))
    options = [f"--target={triple}", "-ffreestanding", "-fPIC", "-w"]
    run_tool([*ZIG, "clang", *options, "-c", "-o", compiled, source])
    run_tool([*ZIG, "ld.lld", "-shared", "-soname", library.name, "-o", library, compiled])
    return library


def _build_android(triple: str, output: Path) -> None:
    """`zig cc` has no C library for Android, so this drives its compiler and linker directly."""
    options = [f"--target={triple}", "-O2", "-fPIE", "-ffreestanding", "-nostdinc"]
    options += ["-isystem", str(files("ziglang") / "lib" / "include"), *compile_options()]
    # These would call into the NDK's support library.
    options += ["-fno-stack-protector", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
    options += ["-mno-outline-atomics"] * triple.startswith("aarch64")
    sources = sorted(SOURCE.rglob("*.c"))
    run_tool([*ZIG, "clang", *options, "-c", *sources], folder=output.parent)
    objects = [output.with_name(f"{source.stem}.o") for source in sources]

    declarations = (SOURCE / "android" / "bionic.h").read_text()
    names = set(re.findall(r"^\w.*?(\w+)\(", declarations, re.MULTILINE))
    in_libdl = {name for name in names if name.startswith("dl")}
    libraries = [
        _stub_library(triple, output.with_name("libc.so"), sorted(names - in_libdl)),
        _stub_library(triple, output.with_name("libdl.so"), sorted(in_libdl)),
    ]
    linker = "/system/bin/linker" if triple.startswith("armv7") else "/system/bin/linker64"
    options = ["-pie", "-s", "--dynamic-linker", linker, "--hash-style=both", "-z", "now"]
    for page in ("max-page-size", "common-page-size"):
        options += ["-z", f"{page}={_ANDROID_PAGE_BYTES}"]
    run_tool([*ZIG, "ld.lld", *options, "-o", output, *objects, *libraries])


def _build_one(target: str) -> None:
    if is_current(runner_path(target), [Path(__file__), *SOURCE.rglob("*")]):
        return
    with replacing(runner_path(target)) as draft:
        (_build_android if target.startswith("android") else _build_hosted)(TARGETS[target], draft)
        draft.chmod(0o755)


def build(targets: Iterable[str]) -> None:
    targets = list(targets)
    if unknown := set(targets) - set(TARGETS):
        raise BuildError(f"unknown target {min(unknown)}; the targets are {', '.join(TARGETS)}")
    include_folder()  # once, before the threads would each generate it
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_build_one, targets))


if __name__ == "__main__":
    try:
        build(TARGETS if sys.argv[1:] == ["all"] else sys.argv[1:] or [host_target()])
    except BuildError as error:
        sys.exit(str(error))
