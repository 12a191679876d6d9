"""Compiles Mesa's stand-in for Intel's kernel driver, which Debian does not package."""

import os
import sys
import tempfile
from pathlib import Path

from scripts.outputs import run_tool
from scripts.vendors import debian

LIBRARY = "libintel_noop_drm_shim.so"
_FOLDERS = ("include", "src/c11", "src/util", "src/drm-shim", "src/compiler", "src/intel")
_GENERATORS = (
    "intel/dev/gen_wa_helpers.py intel/dev/mesa_defs.json intel_wa.h intel_wa.c",
    "intel/dev/intel_device_info_gen_h.py intel_device_info_gen.h",
)
_SOURCES = (
    "drm-shim/device.c drm-shim/drm_shim.c intel/tools/intel_noop_drm_shim.c intel_wa.c "
    "intel/dev/intel_device_info.c intel/dev/i915/intel_device_info.c intel/dev/intel_debug.c "
    "c11/impl/threads_posix.c util/anon_file.c util/futex.c util/hash_table.c util/log.c "
    "util/os_file.c util/os_misc.c util/ralloc.c util/set.c util/simple_mtx.c util/u_call_once.c "
    "util/u_debug.c util/u_printf.c util/u_process.c util/vma.c"
)
# What Mesa's own build would find on Debian.
_DEFINES = (
    "_GNU_SOURCE NDEBUG HAVE_PTHREAD HAVE_STRUCT_TIMESPEC HAVE_SECURE_GETENV HAVE_MEMFD_CREATE "
    "HAVE_ENDIAN_H HAVE_LINUX_FUTEX_H HAVE_PROGRAM_INVOCATION_NAME HAVE_FUNC_ATTRIBUTE_VISIBILITY "
    "HAVE_FUNC_ATTRIBUTE_PACKED HAVE___BUILTIN_FFS HAVE___BUILTIN_FFSLL HAVE___BUILTIN_POPCOUNT "
    "USE_GCC_ATOMIC_BUILTINS _FILE_OFFSET_BITS=64"
)


def build(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        root = Path(name)
        debian.unpack_source(root, "mesa", _FOLDERS)
        debian.unpack(root, "amd64", ["libdrm-dev", "python3-mako"], alone=True)
        _compile(root, folder / LIBRARY)


def _compile(root: Path, library: Path) -> None:
    source, tables = root / "src", root / "src/intel/dev"
    with_mako = os.environ | {"PYTHONPATH": str(root / "usr/lib/python3/dist-packages")}
    for generator in _GENERATORS:
        run_tool([sys.executable, *generator.split()], source, with_mako)
    for header in ("intel_wa.h", "intel_device_info_gen.h"):
        (tables / header).write_bytes((source / header).read_bytes())
    includes = (".", "intel", "intel/dev", "../include", "../usr/include", "../usr/include/libdrm")
    options = [*(f"-I{each}" for each in includes), *(f"-D{each}" for each in _DEFINES.split())]
    # The shim needs a small part of these files, and the rest would need much more of Mesa.
    options += ["-fvisibility=hidden", "-ffunction-sections", "-Wl,--gc-sections"]
    run_tool(["gcc", "-w", "-shared", "-fPIC", *options, "-o", library, *_SOURCES.split()], source)
