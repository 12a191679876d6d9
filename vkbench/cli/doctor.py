"""`vkbench doctor`."""

from typing import TYPE_CHECKING

import vkbench
from vkbench.cli.display import plain, print_json
from vkbench.model.target import Target
from vkbench.model.units import format_bytes

if TYPE_CHECKING:
    from vkbench.model.device import DeviceInfo


def command(*, json: bool = False, target: Target) -> int:
    """Check that a device can be measured, in a form to paste into a bug report.

    It checks the runner, Vulkan, a verified dispatch on each engine, timestamps against the
    host's clock, and sensors. The exit code is 1 if a check failed.

    Args:
        json: Print the checks and all that the driver says, as one JSON document.
    """
    diagnosis = vkbench.doctor(target=target)
    if json:
        print_json(diagnosis.to_json())
    else:
        print(f"vkbench {diagnosis.vkbench} on {diagnosis.host}")
        for check in diagnosis.checks:
            print(plain(f"{check.status:<8}{check.name:<20}{check.detail}"))
        if diagnosis.device:
            print(plain(f"Limits: {_limits(diagnosis.device)}"))
            print(plain(f"Features: {', '.join(diagnosis.device.features) or 'none'}"))
        print("Ready to measure." if diagnosis.ok else "Not ready: see the check that failed.")
    return 0 if diagnosis.ok else 1


def _limits(device: "DeviceInfo") -> str:
    return (
        f"{device.max_workgroup_size} threads, subgroup {device.subgroup_size}, "
        f"shared {format_bytes(device.max_shared_bytes)}, "
        f"uniform {format_bytes(device.max_uniform_bytes)}, "
        f"storage {format_bytes(device.max_storage_bytes)}, "
        f"heap {format_bytes(device.heap_bytes)}, "
        f"timestamps of {device.timestamp_bits} bits at {device.timestamp_period_ns:g} ns"
    )
