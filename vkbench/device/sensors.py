"""Temperature, clock and load of a device, from the files that its driver keeps in sysfs."""

from dataclasses import dataclass

from vkbench.device.gpu import Gpu


@dataclass(frozen=True)
class Sensors:
    gpu: Gpu

    def read(self) -> dict[str, float]:
        return {}


def open_sensors(gpu: Gpu) -> Sensors:
    return Sensors(gpu)
