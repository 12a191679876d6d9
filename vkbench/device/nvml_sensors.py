"""NVIDIA's sensors under the names of those in sysfs, where its driver keeps none."""

from contextlib import suppress
from functools import cached_property

from vkbench.device.gpu import Gpu
from vkbench.device.nvml import Nvml, UnreadableError
from vkbench.device.sysfs import QUANTITIES
from vkbench.model.device import NVIDIA


class NvmlSensors:
    """NVML is slow to start, so it is left alone until the first reading."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    @cached_property
    def _nvml(self) -> Nvml | None:
        with suppress(UnreadableError):
            if self._gpu.info.vendor_id == NVIDIA:
                return Nvml(self._gpu.info, remote=self._gpu.target.is_remote)
        return None

    def read(self) -> dict[str, float]:
        values = self._nvml.read_sensors()[0] if self._nvml else {}
        return {name: values[name] for name in QUANTITIES if name in values}

    def rated_clock_mhz(self) -> float | None:
        return self._nvml.rated_clock_mhz() if self._nvml else None

    def close(self) -> None:
        if nvml := vars(self).get("_nvml"):
            nvml.close()
