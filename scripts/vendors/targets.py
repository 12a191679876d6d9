"""The GPUs to compile for, each a transport that starts the runner on a stand-in kernel device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scripts import runners
from scripts.vendors import debian, intel_shim

_MESA, _LIBDRM = ("mesa-vulkan-drivers", "mesa-drm-shim"), ("libdrm2", "libdrm-amdgpu1")
_NATIVE_LIBRARIES = "usr/lib/x86_64-linux-gnu"


def _mesa(architecture: str, suite: str) -> Path:
    """The system's older Mesa has brought the other libraries that its own backport needs."""
    alone = (architecture, suite) == ("amd64", debian.SUITE)
    names = _MESA + _LIBDRM if alone else _MESA
    packages = [f"{name}/{debian.backports(suite)}" for name in names]
    unpack = partial(
        debian.unpack, architecture=architecture, packages=packages, alone=alone, suite=suite
    )
    return debian.cached(f"mesa-{suite}-{architecture}", unpack)


def _only(root: Path, driver: str) -> list[str]:
    manifest = root / f"usr/share/vulkan/icd.d/{driver}_icd.json"
    drivers = [f"{name}={manifest}" for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")]
    return [*drivers, "VK_LOADER_LAYERS_DISABLE=*", "MESA_SHADER_CACHE_DISABLE=true"]


def _native(driver: str, shim: Path, suite: str, settings: list[str]) -> list[str]:
    root = _mesa("amd64", suite)
    libraries = root / _NATIVE_LIBRARIES
    runners.build(["linux-x86_64"])
    # A later Debian's libraries need its own C library, and so its own dynamic linker.
    linker = [] if suite == debian.SUITE else [str(libraries / "ld-linux-x86-64.so.2")]
    loading = [f"LD_LIBRARY_PATH={libraries}", f"LD_PRELOAD={shim}"]
    runner = str(runners.runner_path("linux-x86_64"))
    return ["env", *_only(root, driver), *loading, *settings, *linker, runner]


def _radv(suite: str, settings: list[str]) -> list[str]:
    shim = _mesa("amd64", suite) / _NATIVE_LIBRARIES / "libamdgpu_noop_drm_shim.so"
    return _native("radeon", shim, suite, settings)


def _anv(suite: str, settings: list[str]) -> list[str]:
    shim = debian.cached("intel-shim", intel_shim.build) / intel_shim.LIBRARY
    return _native("intel", shim, suite, settings)


def _emulated(driver: str, suite: str, settings: list[str]) -> list[str]:
    """Debian builds the drivers of phones' GPUs for arm64 only."""
    static = [f"qemu-user/{debian.backports()}"]
    qemu = partial(debian.unpack, architecture="amd64", packages=static, alone=True)
    root = _mesa("arm64", suite)
    emulator = debian.cached("qemu", qemu) / "usr/bin/qemu-aarch64"
    runners.build(["linux-aarch64"])
    shim = root / f"usr/lib/aarch64-linux-gnu/lib{driver}_noop_drm_shim.so"
    guest = [str(emulator), "-L", str(root), "-E", f"LD_PRELOAD={shim}"]
    runner = str(runners.runner_path("linux-aarch64"))
    return ["env", *_only(root, driver), *settings, *guest, runner]


@dataclass(frozen=True)
class StandIn:
    place: str
    launch: Callable[[str, list[str]], list[str]]
    settings: str
    registers: int  # live values that a thread must hold without a spill: nearly its whole file
    suite: str = debian.SUITE

    def runner_command(self) -> list[str]:
        """Downloads and builds what the cache lacks."""
        return self.launch(self.suite, self.settings.split())

    def platform(self) -> dict[str, str]:
        return {}

    def sleep_notice(self) -> None:
        return None

    def explain_loss(self, stderr: str) -> None:
        return None


_turnip, _panvk = partial(_emulated, "freedreno"), partial(_emulated, "panfrost")
_G610 = "PAN_GPU_ID=a867 PAN_I_WANT_A_BROKEN_VULKAN_DRIVER=1"
QUICK = ("polaris10", "vega10", "navi10", "navi21", "navi31")
TARGETS = {
    each.place: each
    for each in (
        *(StandIn(name, _radv, f"AMDGPU_GPU_ID={name}", 248) for name in QUICK),
        StandIn("navi21-llvm", _radv, "AMDGPU_GPU_ID=navi21 RADV_DEBUG=llvm", 248),
        StandIn("tgl", _anv, "INTEL_STUB_GPU_PLATFORM=tgl", 120),
        StandIn("dg2", _anv, "INTEL_STUB_GPU_PLATFORM=dg2", 120),
        StandIn("a740", _turnip, "FD_GPU_ID=740", 188),
        StandIn("g610", _panvk, _G610, 60),
        # A run reads whatever listing its driver prints, and Mesa's releases change them.
        StandIn("gfx1201-new", _radv, "AMDGPU_GPU_ID=gfx1201", 248, debian.NEXT_SUITE),
        StandIn("tgl-new", _anv, "INTEL_STUB_GPU_PLATFORM=tgl", 120, debian.NEXT_SUITE),
        StandIn("lnl-new", _anv, "INTEL_STUB_GPU_PLATFORM=lnl", 120, debian.NEXT_SUITE),
        StandIn("a740-new", _turnip, "FD_GPU_ID=740", 188, debian.NEXT_SUITE),
        StandIn("g610-new", _panvk, _G610, 60, debian.NEXT_SUITE),
    )
}
