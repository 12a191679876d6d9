"""Where in sysfs one Vulkan device's sensors may be, and how to read each file.

The runner reads files but cannot list folders, so numbered entries are tried in turn.
"""

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from vkbench.model.device import DeviceInfo

Sense = Callable[[Sequence[str]], list[str | None]]

# Outside these ranges a sensor is switched off, or counts in another unit than it should.
_PLAUSIBLE = {
    "temperature_c": (1.0, 150.0),
    "clock_mhz": (0.0, 5000.0),
    "load_percent": (0.0, 100.0),
    "power_w": (0.0, 3000.0),
}
QUANTITIES = tuple(_PLAUSIBLE)

_RENDER_NODES = [f"/sys/class/drm/renderD{minor}/device" for minor in range(128, 160)]
_KGSL = "/sys/class/kgsl/kgsl-3d0"
_MALI = "/sys/class/misc/mali0/device"
_ANDROID_GPU = "/sys/kernel/gpu"
_THERMAL_ZONES = [f"/sys/class/thermal/thermal_zone{number}" for number in range(128)]
_HWMON_COUNT = 64
_GPU_NAME = re.compile("gpu|g3d|mali", re.IGNORECASE)


@dataclass(frozen=True)
class SensorFile:
    quantity: str
    path: str
    convert: Callable[[Sequence[int]], float | None]  # from the integers in the file

    def value(self, text: str) -> float | None:
        numbers = _integers(text)
        value = self.convert(numbers) if numbers else None
        low, high = _PLAUSIBLE[self.quantity]
        return value if value is not None and low <= value <= high else None

    def understands(self, text: str) -> bool:
        """A sleeping GPU shows only zeros for its clock and load; they come back under work."""
        asleep = self.quantity != "temperature_c" and set(_integers(text)) == {0}
        return asleep or self.value(text) is not None


@dataclass(frozen=True)
class Candidates:
    files: Sequence[SensorFile]  # the most trusted first
    reasons: Mapping[str, str] = field(default_factory=dict)  # where a quantity has none

    @classmethod
    def none(cls, reason: str) -> "Candidates":
        return cls((), dict.fromkeys(QUANTITIES, reason))


def find_candidates(device: DeviceInfo, sense: Sense) -> Candidates:
    folders = [*_RENDER_NODES, _MALI]
    texts = sense([f"{folder}/uevent" for folder in folders])
    nodes = {
        folder: dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
        for folder, text in zip(folders, texts, strict=True)
        if text
    }
    cards = [folder for folder, node in nodes.items() if node.get("PCI_ID") == pci_id(device)]
    if len(cards) > 1:
        cards = [each for each in cards if nodes[each].get("PCI_SLOT_NAME") == pci_slot(device)]
        if not cards:
            return Candidates.none("sysfs has several GPUs of this model, which look alike")
    if cards:
        return _of_card(cards[0], device, sense)
    # A system on a chip has one GPU, so there the files that name a GPU can only mean this one.
    if device.kind == "integrated":
        return _of_chip(nodes, sense)
    return Candidates.none("no device in sysfs has this GPU's PCI id")


def pci_id(device: DeviceInfo) -> str:
    return f"{device.vendor_id:04X}:{device.device_id:04X}"


def pci_slot(device: DeviceInfo) -> str:
    """RADV's device UUID is the PCI address as four words. Another driver's matches no slot."""
    words = struct.unpack("<4I", bytes.fromhex(device.uuid or "ff" * 16))
    return "{:04x}:{:02x}:{:02x}.{:x}".format(*words)


def _of_card(folder: str, device: DeviceInfo, sense: Sense) -> Candidates:
    monitors = [f"{folder}/hwmon/hwmon{number}" for number in range(_HWMON_COUNT)]
    names = sense([f"{monitor}/name" for monitor in monitors])
    files = [SensorFile("load_percent", f"{folder}/gpu_busy_percent", _over(1))]
    for monitor in (each for each, name in zip(monitors, names, strict=True) if name):
        files += [
            SensorFile("temperature_c", f"{monitor}/temp1_input", _over(1e3)),
            SensorFile("clock_mhz", f"{monitor}/freq1_input", _over(1e6)),
            SensorFile("power_w", f"{monitor}/power1_average", _over(1e6)),
            SensorFile("power_w", f"{monitor}/power1_input", _over(1e6)),
        ]
    if device.kind == "discrete":
        return Candidates(files)
    return Candidates(
        [file for file in files if file.quantity != "power_w"],
        {"power_w": "an integrated GPU's power figure includes the CPU"},
    )


def _of_chip(nodes: Mapping[str, Mapping[str, str]], sense: Sense) -> Candidates:
    files = [
        SensorFile("clock_mhz", f"{_KGSL}/gpuclk", _over(1e6)),
        SensorFile("clock_mhz", f"{_KGSL}/devfreq/cur_freq", _over(1e6)),
        SensorFile("load_percent", f"{_KGSL}/gpubusy", _busy_over_total),
        SensorFile("load_percent", f"{_KGSL}/gpu_busy_percentage", _over(1)),
    ]
    for folder, node in nodes.items():
        # The kernel names the node gpu@fb000000 fb000000.gpu. NPUs have render nodes too.
        name, _, address = node.get("OF_FULLNAME", "").rpartition("/")[2].partition("@")
        if _GPU_NAME.search(name):
            devfreq = f"{folder}/devfreq/{address}.{name}"
            files += [
                SensorFile("clock_mhz", f"{devfreq}/cur_freq", _over(1e6)),
                SensorFile("load_percent", f"{devfreq}/load", _over(1)),  # as 37@300000000Hz
            ]
    files += [
        SensorFile("clock_mhz", f"{_MALI}/cur_freq", _clock_of_any_unit),
        SensorFile("clock_mhz", f"{_ANDROID_GPU}/gpu_clock", _clock_of_any_unit),
        SensorFile("load_percent", f"{_MALI}/utilization", _over(1)),
        SensorFile("load_percent", f"{_ANDROID_GPU}/gpu_busy", _over(1)),
    ]
    kinds = sense([f"{zone}/type" for zone in _THERMAL_ZONES])
    zones = [
        SensorFile("temperature_c", f"{zone}/temp", _over(1e3))
        for zone, kind in zip(_THERMAL_ZONES, kinds, strict=True)
        if kind and _GPU_NAME.search(kind) and "skin" not in kind
    ]
    reasons = {} if zones else {"temperature_c": "no readable thermal zone is named for the GPU"}
    return Candidates([*files, *zones], reasons)


def _integers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"-?\d+", text)] if re.match(r"\s*-?\d", text) else []


def _over(divisor: float) -> Callable[[Sequence[int]], float]:
    return lambda numbers: numbers[0] / divisor


def _busy_over_total(numbers: Sequence[int]) -> float | None:
    return 100 * numbers[0] / numbers[1] if len(numbers) == 2 and numbers[1] else None


def _clock_of_any_unit(numbers: Sequence[int]) -> float | None:
    """Kernels give these files in Hz, kHz or MHz. Only one reading can be a phone's clock."""
    readings = (numbers[0] / divisor for divisor in (1, 1e3, 1e6))
    return next((mhz for mhz in readings if 20 <= mhz <= 3000), None)
