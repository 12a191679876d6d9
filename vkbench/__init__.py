"""GPU microbenchmarks on Vulkan. The names in `__all__` are the public API.

Functions are imported on first use, so that no command waits for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vkbench.errors import (
    DeviceLostError,
    MeasurementError,
    UnsupportedError,
    UsageError,
    VkbenchError,
)
from vkbench.target import Target
from vkbench.version import VERSION

if TYPE_CHECKING:
    from vkbench.atomics.api import atomic, heatmap
    from vkbench.device.listing import devices
    from vkbench.diagnosis import doctor
    from vkbench.probe.measuring import arch
    from vkbench.probe.rereading import report
    from vkbench.profiling.api import profile
    from vkbench.profiling.counters import sample_counters
    from vkbench.reporting.compare import compare

__version__ = VERSION
__all__ = [
    "DeviceLostError",
    "MeasurementError",
    "Target",
    "UnsupportedError",
    "UsageError",
    "VkbenchError",
    "arch",
    "atomic",
    "compare",
    "devices",
    "doctor",
    "heatmap",
    "profile",
    "report",
    "sample_counters",
]
_HOMES = {
    "arch": "probe.measuring",
    "atomic": "atomics.api",
    "compare": "reporting.compare",
    "devices": "device.listing",
    "doctor": "diagnosis",
    "heatmap": "atomics.api",
    "profile": "profiling.api",
    "report": "probe.rereading",
    "sample_counters": "profiling.counters",
}

if not TYPE_CHECKING:  # a type checker should still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'vkbench' has no attribute {name!r}")
        return getattr(import_module(f"vkbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
