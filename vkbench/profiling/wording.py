"""Times and counters as the verdict and the terminal both put them."""

from vkbench.reporting.text import format_number

LABELS = {
    "cores_active_percent": "cores active",
    "occupancy_percent": "occupancy",
    "dram_percent": "DRAM",
    "clock_mhz": "clock",
    "memory_clock_mhz": "memory clock",
    "load_store_percent": "load/store",
    "power_w": "power",
    "temperature_c": "temperature",
}
_UNITS = {"percent": "%", "mhz": " MHz", "w": " W", "c": " °C", "gbps": " GB/s", "mib": " MiB"}
_CAPITALS = ("alu", "dram", "fma", "gpu", "l2")


def time_unit(time_ns: float) -> tuple[float, str]:
    return (1e6, "ms") if time_ns >= 1e6 else (1e3, "µs")


def format_time(time_ns: float) -> str:
    scale, unit = time_unit(time_ns)
    return f"{format_number(time_ns / scale)} {unit}"


def format_share(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def label(name: str) -> str:
    words = name.split("_")
    words = words[:-1] if len(words) > 1 and words[-1] in _UNITS else words
    return LABELS.get(name, " ".join(it.upper() if it in _CAPITALS else it for it in words))


def level_name(level: str | None) -> str:
    if level == "DRAM":
        return "DRAM bandwidth"
    if level and level.startswith("level"):
        return f"the {level} cache's bandwidth"
    return "the bandwidth of " + ("the last level reached" if "last" in str(level) else "buffers")


def format_reading(name: str, value: float) -> str:
    unit = name.rpartition("_")[2]
    number = format_number(value) if unit == "gbps" else f"{value:,.0f}"
    return f"{label(name)} {number}{_UNITS.get(unit, '')}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
