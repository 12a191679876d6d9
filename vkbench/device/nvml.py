"""NVIDIA's sensors and GPM counters for one Vulkan device, through NVML. Nothing is ever set."""

import contextlib
import math
import time
import uuid
from collections.abc import Callable
from typing import Any

from vkbench.model.device import DeviceInfo

# The GPU refreshes its counters every 100 ms; two samples nearer than that tell nothing.
MIN_WINDOW_SECONDS = 0.11
METRICS = {
    "cores_active_percent": "NVML_GPM_METRIC_SM_UTIL",
    "occupancy_percent": "NVML_GPM_METRIC_SM_OCCUPANCY",
    "fp16_percent": "NVML_GPM_METRIC_FP16_UTIL",
    "fp32_percent": "NVML_GPM_METRIC_FP32_UTIL",
    "fp64_percent": "NVML_GPM_METRIC_FP64_UTIL",
    "integer_percent": "NVML_GPM_METRIC_INTEGER_UTIL",
    "matrix_percent": "NVML_GPM_METRIC_ANY_TENSOR_UTIL",
    "dram_percent": "NVML_GPM_METRIC_DRAM_BW_UTIL",
}
# The clock is held down by the power cap, by heat, or by the hardware's own brakes.
_THROTTLED = 0x04 | 0x08 | 0x20 | 0x40 | 0x80


class UnreadableError(Exception):
    """Its message is the reason to list."""


class Nvml:
    def __init__(self, device: DeviceInfo, *, remote: bool) -> None:
        if remote:
            raise UnreadableError("NVML is read only on this machine, not over adb or ssh")
        if device.is_software:
            raise UnreadableError("a software device has no counters of its own")
        try:
            import pynvml
        except ImportError:
            raise UnreadableError("nvidia-ml-py is not installed") from None
        self._api: Any = pynvml
        self._samples: list[Any] = []
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise UnreadableError(f"NVIDIA's NVML does not start: {error}") from None
        try:
            self._handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid.UUID(device.uuid)}")
        except (pynvml.NVMLError, ValueError) as error:
            self.close()
            raise UnreadableError(f"NVML has no GPU with this device's UUID: {error}") from None

    def read_sensors(self) -> tuple[dict[str, float], dict[str, str]]:
        """What could be read, and the reason for the rest."""
        api, handle = self._api, self._handle
        readers: dict[str, Callable[[], float]] = {
            "clock_mhz": lambda: api.nvmlDeviceGetClockInfo(handle, api.NVML_CLOCK_SM),
            "memory_clock_mhz": lambda: api.nvmlDeviceGetClockInfo(handle, api.NVML_CLOCK_MEM),
            "power_w": self._power_w,
            "temperature_c": lambda: api.nvmlDeviceGetTemperature(handle, api.NVML_TEMPERATURE_GPU),
            "throttled_percent": lambda: (
                100 * bool(api.nvmlDeviceGetCurrentClocksEventReasons(handle) & _THROTTLED)
            ),
        }
        values, reasons = {}, {}
        for name, read in readers.items():
            try:
                values[name] = float(read())
            except (api.NVMLError, AttributeError) as error:  # an old binding lacks some calls
                reasons[name] = f"NVML: {error}"
        return values, reasons

    def rated_clock_mhz(self) -> float | None:
        with contextlib.suppress(self._api.NVMLError):
            return float(self._api.nvmlDeviceGetMaxClockInfo(self._handle, self._api.NVML_CLOCK_SM))
        return None

    def open_window(self) -> "Window":
        try:
            if not self._api.nvmlGpmQueryDeviceSupport(self._handle).isSupportedDevice:
                raise UnreadableError("NVML has GPM counters only on Hopper and later GPUs")
            for _ in range(2):
                self._samples.append(self._api.nvmlGpmSampleAlloc())
            return Window(self._api, self._handle, self._samples[-2:])
        except (self._api.NVMLError, AttributeError) as error:
            raise UnreadableError(f"NVML's GPM counters cannot be read: {error}") from None

    def close(self) -> None:
        with contextlib.suppress(self._api.NVMLError):
            while self._samples:
                self._api.nvmlGpmSampleFree(self._samples.pop())
            self._api.nvmlShutdown()

    def _power_w(self) -> float:
        api = self._api
        # The plain call averages over a second, which is longer than many runs.
        with contextlib.suppress(api.NVMLError, AttributeError):
            (field,) = api.nvmlDeviceGetFieldValues(self._handle, [api.NVML_FI_DEV_POWER_INSTANT])
            if field.nvmlReturn == api.NVML_SUCCESS:
                return float(field.value.uiVal) / 1000
        return float(api.nvmlDeviceGetPowerUsage(self._handle)) / 1000


class Window:
    """GPM counters are averages between two samples, over the whole GPU and all of that time."""

    def __init__(self, api: Any, handle: Any, samples: list[Any]) -> None:
        self._api, self._handle, self._samples = api, handle, samples
        api.nvmlGpmSampleGet(handle, samples[0])
        self.start_s = time.perf_counter()

    @property
    def is_ripe(self) -> bool:
        return time.perf_counter() - self.start_s >= MIN_WINDOW_SECONDS

    def advance(self) -> tuple[dict[str, float], dict[str, str]]:
        """The averages since the window began, and the reason for each missing; it begins anew."""
        if not self.is_ripe:
            raise UnreadableError(f"GPM counters need at least {MIN_WINDOW_SECONDS} s of work")
        api, request = self._api, self._api.c_nvmlGpmMetricsGet_t()
        request.version, request.numMetrics = api.NVML_GPM_METRICS_GET_VERSION, len(METRICS)
        request.sample1, request.sample2 = self._samples
        for metric, constant in zip(request.metrics, METRICS.values(), strict=False):
            metric.metricId = getattr(api, constant)
        try:
            api.nvmlGpmSampleGet(self._handle, self._samples[1])
            self.start_s = time.perf_counter()
            self._samples.reverse()
            api.nvmlGpmMetricsGet(request)
        except api.NVMLError as error:
            raise UnreadableError(f"NVML's GPM counters cannot be read: {error}") from None
        values, reasons = {}, {}
        for name, metric in zip(METRICS, request.metrics, strict=False):
            if metric.nvmlReturn != api.NVML_SUCCESS:
                reasons[name] = f"NVML: {api.NVMLError(metric.nvmlReturn)}"
            elif math.isfinite(metric.value):
                values[name] = metric.value
            else:
                reasons[name] = "NVML gave no number"
        return values, reasons
