"""Temperature, clock, load and power of a device, from the files that its driver keeps in sysfs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from vkbench.device.sysfs import QUANTITIES, Candidates, Sense, SensorFile, find_candidates
from vkbench.model.device import DeviceInfo


class Sensing(Protocol):
    """What sensors need of a `Gpu`."""

    @property
    def info(self) -> DeviceInfo: ...

    def sense(self, paths: Sequence[str]) -> list[str | None]: ...


@dataclass(frozen=True)
class Sensors:
    sense: Sense
    files: tuple[SensorFile, ...]
    unavailable: Mapping[str, str]  # the reason, for each quantity that has no file

    @property
    def sources(self) -> dict[str, str]:
        """The file or files behind each quantity that can be read."""
        return {
            name: ", ".join(file.path for file in self.files if file.quantity == name)
            for name in QUANTITIES
            if name not in self.unavailable
        }

    def read(self) -> dict[str, float]:
        """One round trip, or none without sensors. Of several temperatures, the highest."""
        values: dict[str, float] = {}
        for file, text in _contents(self.sense, self.files):
            if (value := file.value(text)) is not None:
                values[file.quantity] = max(value, values.get(file.quantity, value))
        return values


def open_sensors(gpu: Sensing) -> Sensors:
    """Keep the files that belong to this device and that the runner's user may read."""
    candidates = _candidates(gpu)
    readable = [
        file for file, text in _contents(gpu.sense, candidates.files) if file.understands(text)
    ]
    files: list[SensorFile] = []
    unavailable = {}
    for name in QUANTITIES:
        found = [file for file in readable if file.quantity == name]
        # Thermal zones are different spots on the GPU; other files are copies of one figure.
        files += found if name == "temperature_c" else found[:1]
        if not found:
            unavailable[name] = candidates.reasons.get(name, "no sysfs file for it can be read")
    return Sensors(gpu.sense, tuple(files), unavailable)


def _candidates(gpu: Sensing) -> Candidates:
    system = gpu.info.platform.get("system", "Linux")
    if gpu.info.is_software:
        return Candidates.none("a software device has no sensors of its own")
    if system not in ("Linux", "Android"):
        return Candidates.none(f"{system} has no sysfs")
    return find_candidates(gpu.info, gpu.sense)


def _contents(sense: Sense, files: Sequence[SensorFile]) -> list[tuple[SensorFile, str]]:
    texts = sense([file.path for file in files]) if files else []
    return [(file, text) for file, text in zip(files, texts, strict=True) if text]
