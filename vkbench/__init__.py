"""GPU microbenchmarks on Vulkan. The names in `__all__` are the public API.

Functions are imported on first use, so that no command waits for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vkbench.model.errors import (
    DeviceLostError,
    MeasurementError,
    UnsupportedError,
    UsageError,
    VkbenchError,
)
from vkbench.model.target import Target
from vkbench.version import VERSION

if TYPE_CHECKING:
    from vkbench.api.arch import arch
    from vkbench.api.atomic import atomic, heatmap
    from vkbench.api.compare import compare
    from vkbench.api.devices import devices
    from vkbench.api.doctor import doctor
    from vkbench.api.export import export
    from vkbench.api.fleet import fleet
    from vkbench.api.inspect import inspect
    from vkbench.api.profile import profile
    from vkbench.api.report import report
    from vkbench.api.tune import tune
    from vkbench.device.counters import sample_counters
    from vkbench.profiling.case import Buffer, Case, Image, Launch

__version__ = VERSION
__all__ = [
    "Buffer",
    "Case",
    "DeviceLostError",
    "Image",
    "Launch",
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
    "export",
    "fleet",
    "heatmap",
    "inspect",
    "profile",
    "report",
    "sample_counters",
    "tune",
]
_HOMES = {
    **dict.fromkeys(("Buffer", "Case", "Image", "Launch"), "profiling.case"),
    "arch": "api.arch",
    "atomic": "api.atomic",
    "compare": "api.compare",
    "devices": "api.devices",
    "doctor": "api.doctor",
    "export": "api.export",
    "fleet": "api.fleet",
    "heatmap": "api.atomic",
    "inspect": "api.inspect",
    "profile": "api.profile",
    "report": "api.report",
    "sample_counters": "device.counters",
    "tune": "api.tune",
}

if not TYPE_CHECKING:  # a type checker should still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'vkbench' has no attribute {name!r}")
        return getattr(import_module(f"vkbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
