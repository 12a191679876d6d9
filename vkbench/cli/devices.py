"""`vkbench devices`."""

import vkbench
from vkbench.cli.display import plain, print_json
from vkbench.model.device import native_twin
from vkbench.model.shell import quoted
from vkbench.model.target import Target
from vkbench.model.units import format_bytes

_KINDS = {"cpu": "software on the CPU", "other": "unknown kind"}


def command(*, json: bool = False, target: Target) -> int:
    """List Vulkan devices and attached phones.

    The default, which is measured when -d is left out, is the first discrete GPU, else the first
    integrated one, else software. With --android or --ssh, the devices there are listed.

    Args:
        json: Print all that the drivers say, as one JSON document.
    """
    found = vkbench.devices(target=target)
    if json:
        print_json(found.to_json())
        return 0
    for device in found.devices:
        mark = " (default)" if device.index == found.default else ""
        kind = _KINDS.get(device.kind, f"{device.kind} GPU")
        print(plain(f"{device.index}: {device.label}{mark}"))
        print(plain(f"   {kind}, {format_bytes(device.heap_bytes)}, Vulkan {device.api_version}"))
        twin = native_twin(device, found.devices)
        again = f", a wrapper; device {twin.index} is the same GPU" if twin else ""
        print(plain(f"   driver: {device.driver}{again}"))
    for phone in found.phones:
        usable = f"measure it with --android {quoted(phone.serial)}"
        state = usable if phone.state == "device" else phone.state
        print(plain(f"Phone {phone.serial}: {phone.model or 'unknown model'}; {state}"))
    return 0
