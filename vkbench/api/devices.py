"""All that can be measured from here: Vulkan devices, and phones."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from vkbench.device.gpu import list_devices
from vkbench.device.transports.adb import Phone, list_phones
from vkbench.model.device import DeviceInfo, default_device, select_device
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import Notice, Notices
from vkbench.model.target import Target
from vkbench.model.views import Viewed, counted


@dataclass(frozen=True, repr=False)
class Devices(Viewed):
    devices: tuple[DeviceInfo, ...]
    default: int | None  # the index of the device that is measured without -d
    phones: tuple[Phone, ...] = ()
    warnings: tuple[Notice, ...] = ()

    _COLUMNS = ("index", "name", "kind", "driver", "api_version", "heap_bytes", "default")

    def _headline(self) -> str:
        names = [f"{each.index} {each.label}" for each in self.devices]
        return "; ".join(names + [counted(len(self.phones), "phone")] * bool(self.phones))

    def _rows(self) -> Iterator[dict[str, Any]]:
        for each in self.devices:
            yield {**vars(each), "driver": each.driver, "default": each.index == self.default}

    def to_json(self) -> dict[str, Any]:
        return {
            "devices": [
                {**device.to_json(), "default": device.index == self.default}
                for device in self.devices
            ],
            "phones": [asdict(phone) for phone in self.phones],
            "warnings": [asdict(warning) for warning in self.warnings],
        }


def devices(*, target: Target | None = None) -> Devices:
    """List the target's Vulkan devices (only one, if it names one), and this machine's phones."""
    target = target or Target()
    everything = not target.is_remote and target.device is None
    notices = Notices()
    phones: tuple[Phone, ...] = ()
    try:
        phones = tuple(list_phones()) if everything else ()
    except VkbenchError as error:
        notices.add(Notice("adb-failed", f"Phones cannot be listed: {error}."))
    try:
        found = list_devices(target)
        chosen = select_device(found, target.device)
    except UsageError as error:
        if not phones:
            raise
        notices.add(Notice("no-local-device", f"This machine itself cannot be measured: {error}."))
        return Devices((), None, phones, tuple(notices))
    shown = found if target.device is None else [chosen]
    return Devices(tuple(shown), default_device(found).index, phones, tuple(notices))
