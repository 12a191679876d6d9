"""The same peaks from other tools: our CUDA reference, and clpeak."""

import json
import os
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from vkbench.formats.peak_logs import parse_peak_logs
from vkbench.model.device import DeviceInfo

TIMEOUT_SECONDS = 600
CLPEAK_TESTS = ("--global-bandwidth", "--compute-sp", "--compute-dp", "--compute-integer")
CLPEAK_PEAKS = {
    "dram_read_gbps": "DRAM read",
    "fp32_gflops": "fp32",
    "fp64_fma_gops": "fp64",
    "int32_fma_gops": "int32",
}


class UnavailableError(Exception):
    """Why this tool gives no figures here."""


def cuda_peaks(device: DeviceInfo, folder: Path, name: str = "reference") -> dict[str, float]:
    nvcc, program = _find("nvcc"), folder / name
    if device.is_software:
        raise UnavailableError("the device is a CPU")
    source = Path(__file__).with_name(f"{name}.cu")
    _output([nvcc, "-O3", "-arch=native", "-o", program, source], device)
    peaks = json.loads(_output([program], device))
    if (ran_on := peaks.pop("device")) != device.name:
        raise UnavailableError(f"CUDA ran on {ran_on}, not on {device.name}")
    return {key: float(value) for key, value in peaks.items()}


def clpeak_peaks(device: DeviceInfo, folder: Path) -> dict[str, float]:
    # Its event timer leaves the driver's latency out, as vkbench's timestamps do.
    output = _output([_find("clpeak"), "--use-event-timer", *CLPEAK_TESTS], device)
    return read_clpeak(output, device.name)


def read_clpeak(output: str, device_name: str) -> dict[str, float]:
    """The best vector width of each test, for the one device of this name."""
    logs = parse_peak_logs(output, Path("clpeak"))
    names = [each.device for each in logs]
    if names.count(device_name) != 1:
        seen = ", ".join(names) or "no device"
        raise UnavailableError(f"OpenCL shows {seen}; exactly one must be {device_name}")
    findings = logs[names.index(device_name)].findings
    return {
        CLPEAK_PEAKS[name]: float(found.value)
        for (_, name), found in findings.items()
        if name in CLPEAK_PEAKS
    }


def _find(tool: str) -> str:
    if path := shutil.which(tool):
        return path
    raise UnavailableError(f"{tool} is not installed")


def _same_card(device: DeviceInfo) -> Mapping[str, str]:
    """NVIDIA's CUDA and OpenCL then see only the card that Vulkan knows by this UUID."""
    return {"CUDA_VISIBLE_DEVICES": f"GPU-{uuid.UUID(device.uuid)}"} if device.uuid else {}


def _output(command: Sequence[str | Path], device: DeviceInfo) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            env={**os.environ, **_same_card(device)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"{name} did not finish: {error}") from error
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip() or "no message").splitlines()[-1]
        raise UnavailableError(f"{name} failed: {said}")
    return done.stdout
