"""Shaders written on the spot, and a stand-in for NVIDIA's library."""

# ruff: noqa: N802

import subprocess
import uuid
from pathlib import Path

import pynvml

from vkbench.kernels.glsl import find_tool
from vkbench.kernels.source import load_shader
from vkbench.profiling.flags import make_plans

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def glsl(folder, body, name="test.comp"):
    path = folder / name
    path.write_text(f"#version 450\n{body}\n")
    return path


def spirv(source, *options):
    output = source.with_suffix(".spv")
    command = [find_tool("glslangValidator"), *(options or ["-V"]), "-o", output, source]
    subprocess.run(command, check=True, capture_output=True)
    return output


def plans(shader, **given):
    shader = load_shader(shader) if isinstance(shader, Path) else shader
    defaults = {"workgroups": 1, "threads": None, "buffers": [], "push": (), "spec": {}}
    return make_plans(shader, **{**defaults, **given})


def plan(shader, **given):
    return plans(shader, **given)[0]


class StandInNvml:
    """Replaces the calls of `pynvml` that reach the driver; its structures stay the real ones."""

    def __init__(self, monkeypatch, device_uuid, percent=None, gpm=True):
        self.uuid, self.percent, self.gpm = f"GPU-{uuid.UUID(device_uuid)}", percent or {}, gpm
        self.open, self.samples, self.rated_mhz = 0, [], None
        for name in dir(self):
            if name.startswith("nvml"):
                assert hasattr(pynvml, name)
                monkeypatch.setattr(pynvml, name, getattr(self, name))

    def nvmlInit(self):
        self.open += 1

    def nvmlShutdown(self):
        self.open -= 1

    def nvmlDeviceGetHandleByUUID(self, wanted):
        if wanted != self.uuid:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    def nvmlDeviceGetClockInfo(self, _handle, kind):
        return 1500 if kind == pynvml.NVML_CLOCK_SM else 2500

    def nvmlDeviceGetMaxClockInfo(self, _handle, kind):
        if kind != pynvml.NVML_CLOCK_SM or not self.rated_mhz:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return self.rated_mhz

    def nvmlDeviceGetFieldValues(self, _handle, _fields):
        return [pynvml.c_nvmlFieldValue_t(nvmlReturn=pynvml.NVML_ERROR_NOT_SUPPORTED)]

    def nvmlDeviceGetPowerUsage(self, _handle):
        return 250_000

    def nvmlDeviceGetTemperature(self, _handle, _sensor):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)

    def nvmlDeviceGetCurrentClocksEventReasons(self, _handle):
        return pynvml.nvmlClocksEventReasonGpuIdle

    def nvmlGpmQueryDeviceSupport(self, _handle):
        return pynvml.c_nvmlGpmSupport_t(isSupportedDevice=self.gpm)

    def nvmlGpmSampleAlloc(self):
        self.samples.append(pynvml.c_nvmlGpmSample_t())
        return self.samples[-1]

    def nvmlGpmSampleFree(self, _sample):
        self.samples.pop()

    def nvmlGpmSampleGet(self, _handle, sample):
        assert any(sample is each for each in self.samples)

    def nvmlGpmMetricsGet(self, request):
        for metric in request.metrics[: request.numMetrics]:
            if metric.metricId in self.percent:
                metric.value = self.percent[metric.metricId]
            else:
                metric.nvmlReturn = pynvml.NVML_ERROR_NOT_SUPPORTED
