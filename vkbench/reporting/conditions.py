"""What a run was measured on, and how."""

from collections.abc import Iterator, Mapping
from typing import Any

from vkbench.model.findings import Report
from vkbench.reporting.text import format_number

_ORIGINS = {"archprobe": "ArchProbe's tables", "csv": "a table of sizes and latencies"}
_STATES = {
    "Clock change": ("clock-sag", "clock-rose", "clock-steps"),
    "Throttling": ("throttling", "slowed"),
    "Another program on the GPU": ("busy",),
}


def conditions(report: Report) -> list[tuple[str, str]]:
    """Labelled facts, less those that the run did not record."""
    device = report.device
    if report.origin != "vkbench":
        return [
            ("Device", device.label),
            ("Imported from", _ORIGINS[report.origin]),
            ("Driver, clock and load", "not recorded"),
        ]
    results = report.aspects.values()
    engines = {name for result in results for name in (result.engine or "").split("+") if name}
    seen = {notice.kind for notice in report.warnings}
    rows = [
        (
            "Device",
            f"{device.label} ({device.kind}, {device.vendor_id:04x}:{device.device_id:04x})",
        ),
        ("Driver", f"{device.driver}, Vulkan {device.api_version}"),
        *((name.replace("_", " ").capitalize(), text) for name, text in device.platform.items()),
        ("Engine", " and ".join(sorted(engines))),
        ("Timer", "the host's clock" if "host-timing" in seen else "GPU timestamps"),
        ("Started", report.started),
        ("Time measuring", f"{format_number(sum(result.seconds for result in results))} s"),
        ("vkbench", report.version),
        *((label, "seen" if seen & set(kinds) else "not seen") for label, kinds in _STATES.items()),
        ("Settings", ", ".join(f"{key} = {value}" for key, value in flatten(report.settings))),
    ]
    return [(label, text) for label, text in rows if text]


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings under dotted names, less those left unset."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value
