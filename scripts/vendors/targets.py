"""The GPUs to compile for, each a transport that starts the runner on a stand-in kernel device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scripts import runners
from scripts.vendors import debian, intel_shim

_BACKPORTED = ("mesa-vulkan-drivers", "mesa-drm-shim", "libdrm2", "libdrm-amdgpu1")


def _native_mesa() -> Path:
    """The system's older Mesa has brought the other libraries that this one needs."""
    packages = [f"{name}/{debian.BACKPORTS}" for name in _BACKPORTED]
    unpack = partial(debian.unpack, architecture="amd64", packages=packages, alone=True)
    return debian.cached("mesa-amd64", unpack)


def _native_command(driver: str, shim: Path, settings: list[str]) -> list[str]:
    root = _native_mesa()
    runners.build(["linux-x86_64"])
    manifest = root / f"usr/share/vulkan/icd.d/{driver}_icd.json"
    libraries = f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu"
    runner = str(runners.runner_path("linux-x86_64"))
    return ["env", *_only(manifest), libraries, f"LD_PRELOAD={shim}", *settings, runner]


def _only(manifest: Path) -> list[str]:
    drivers = [f"{name}={manifest}" for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")]
    return [*drivers, "VK_LOADER_LAYERS_DISABLE=*", "MESA_SHADER_CACHE_DISABLE=true"]


def _radv(settings: list[str]) -> list[str]:
    shim = _native_mesa() / "usr/lib/x86_64-linux-gnu/libamdgpu_noop_drm_shim.so"
    return _native_command("radeon", shim, settings)


def _anv(settings: list[str]) -> list[str]:
    shim = debian.cached("intel-shim", intel_shim.build) / intel_shim.LIBRARY
    return _native_command("intel", shim, settings)


def _emulated(driver: str, settings: list[str]) -> list[str]:
    """Debian builds the drivers of phones' GPUs for arm64 only."""
    mesa = partial(debian.unpack, architecture="arm64", packages=_BACKPORTED, alone=False)
    static = [f"qemu-user/{debian.BACKPORTS}"]
    qemu = partial(debian.unpack, architecture="amd64", packages=static, alone=True)
    root = debian.cached("mesa-arm64", mesa)
    emulator = debian.cached("qemu", qemu) / "usr/bin/qemu-aarch64"
    runners.build(["linux-aarch64"])
    manifest = root / f"usr/share/vulkan/icd.d/{driver}_icd.json"
    shim = root / f"usr/lib/aarch64-linux-gnu/lib{driver}_noop_drm_shim.so"
    guest = [str(emulator), "-L", str(root), "-E", f"LD_PRELOAD={shim}"]
    return ["env", *_only(manifest), *settings, *guest, str(runners.runner_path("linux-aarch64"))]


@dataclass(frozen=True)
class StandIn:
    place: str
    launch: Callable[[list[str]], list[str]]
    settings: str
    registers: int  # live values that a thread must hold without a spill: nearly its whole file

    def runner_command(self) -> list[str]:
        """Downloads and builds what the cache lacks."""
        return self.launch(self.settings.split())

    def platform(self) -> dict[str, str]:
        return {}

    def sleep_notice(self) -> None:
        return None

    def explain_loss(self, stderr: str) -> None:
        return None


TARGETS = {
    each.place: each
    for each in (
        StandIn("polaris10", _radv, "AMDGPU_GPU_ID=polaris10", 248),
        StandIn("vega10", _radv, "AMDGPU_GPU_ID=vega10", 248),
        StandIn("navi10", _radv, "AMDGPU_GPU_ID=navi10", 248),
        StandIn("navi21", _radv, "AMDGPU_GPU_ID=navi21", 248),
        StandIn("navi31", _radv, "AMDGPU_GPU_ID=navi31", 248),
        StandIn("navi21-llvm", _radv, "AMDGPU_GPU_ID=navi21 RADV_DEBUG=llvm", 248),
        StandIn("tgl", _anv, "INTEL_STUB_GPU_PLATFORM=tgl", 120),
        StandIn("dg2", _anv, "INTEL_STUB_GPU_PLATFORM=dg2", 120),
        StandIn("a740", partial(_emulated, "freedreno"), "FD_GPU_ID=740", 188),
        StandIn(
            "g610",
            partial(_emulated, "panfrost"),
            "PAN_GPU_ID=a867 PAN_I_WANT_A_BROKEN_VULKAN_DRIVER=1",
            60,
        ),
    )
}
QUICK = tuple(name for name, each in TARGETS.items() if each.launch is _radv and "llvm" not in name)
