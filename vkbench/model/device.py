"""What the driver says about a device. None of it is a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from vkbench.model.errors import UsageError

AMD, ARM, NVIDIA, QUALCOMM = 0x1002, 0x13B5, 0x10DE, 0x5143  # as vendor_id has them
_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")


@dataclass(frozen=True)
class MatrixShape:
    """A subgroup-scope cooperative matrix multiply. Types are named like f16, bf16, e4m3, u32."""

    m: int
    n: int
    k: int
    a: str
    b: str
    c: str
    result: str


@dataclass(frozen=True)
class MemoryType:
    flags: int  # its VkMemoryPropertyFlags
    heap_bytes: int


@dataclass(frozen=True)
class DeviceInfo:
    """The runner's `devices` step answers with these keys. Defaults are Vulkan 1.1's minimums."""

    name: str
    index: int = 0
    kind: str = "other"  # discrete, integrated, virtual, cpu or other
    vendor_id: int = 0
    device_id: int = 0
    uuid: str = ""  # deviceUUID, 32 hex digits
    api_version: str = "1.1.0"
    driver_version: int = 0
    driver_name: str = ""
    driver_info: str = ""
    driver_uuid: str = ""  # pipelineCacheUUID, which changes with the driver's build
    subgroup_size: int = 0
    max_workgroup_size: int = 128  # the lesser of the invocation limit and the limit along x
    max_workgroup_invocations: int = 128
    max_workgroup_dimensions: tuple[int, ...] = (128, 128, 64)
    max_workgroup_count: tuple[int, ...] = (65535, 65535, 65535)
    max_shared_bytes: int = 16384
    max_uniform_bytes: int = 16384
    max_storage_bytes: int = 1 << 27
    max_allocation_bytes: int = 1 << 30
    max_push_bytes: int = 128
    max_image_size: int = 4096
    heap_bytes: int = 1 << 30  # the heap that `device` buffers come from
    heap_free_bytes: int = 0  # budget less usage, by VK_EXT_memory_budget; 0 if unknown
    timestamp_period_ns: float = 1.0
    timestamp_bits: int = 0  # 0 where the compute queue has no timestamps
    # Vulkan's names: shaderFloat16, shaderBufferInt64Atomics, subgroupShuffle and so on.
    features: tuple[str, ...] = ()
    matrix_shapes: tuple[MatrixShape, ...] = ()
    # Filled in by the transport: model, soc, android_version and the like.
    platform: Mapping[str, str] = field(default_factory=dict)
    subgroup_sizes: tuple[int, ...] = ()  # those that a compute pipeline can require, rising
    max_workgroup_subgroups: int = 0  # in a workgroup that requires a size
    first_heap_bytes: int = 0  # that of the first device-local type, which Kompute takes
    # From the kernel's driver, where it says; else 0.
    stated_cores: int = 0
    stated_l2_bytes: int = 0
    memory_types: tuple[MemoryType, ...] = ()

    @property
    def is_software(self) -> bool:
        return self.kind == "cpu"

    @property
    def is_wrapper(self) -> bool:
        """Whether it is Vulkan on top of Direct3D 12, which may list a GPU a second time."""
        return self.driver_name == "Dozen" or self.name.startswith("Microsoft Direct3D12 (")

    @property
    def label(self) -> str:
        """The name to show, so that a software device is never taken for a GPU."""
        return f"{self.name} [CPU]" if self.is_software else self.name

    @property
    def driver(self) -> str:
        return f"{self.driver_name} {self.driver_info}".strip() or str(self.driver_version)

    @property
    def memory_budget_bytes(self) -> int:
        """What vkbench may hold at once. Anything but a discrete GPU shares the system's memory."""
        available = min(self.heap_bytes, self.heap_free_bytes or self.heap_bytes)
        return available // (2 if self.kind == "discrete" else 4)

    def buffer_limit(self) -> tuple[int, str]:
        """The largest storage buffer to ask for, and the name of the limit that sets it."""
        return min(
            (self.max_storage_bytes, "maxStorageBufferRange"),
            (self.max_allocation_bytes, "maxMemoryAllocationSize"),
            (self.memory_budget_bytes, "the device's free memory"),
        )

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "label": self.label}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "DeviceInfo":
        known = {item.name: data[item.name] for item in fields(cls) if item.name in data}
        known["matrix_shapes"] = [MatrixShape(**each) for each in known.get("matrix_shapes", ())]
        known["memory_types"] = [MemoryType(**each) for each in known.get("memory_types", ())]
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in known.items()
        }
        return cls(**values)


def native_twin(device: DeviceInfo, devices: Sequence[DeviceInfo]) -> DeviceInfo | None:
    """The same model under its own driver, if this one is listed by a wrapper."""
    model = (device.vendor_id, device.device_id)
    natives = [each for each in devices if device.is_wrapper and not each.is_wrapper]
    return next((each for each in natives if (each.vendor_id, each.device_id) == model), None)


def without_doubles(devices: Sequence[DeviceInfo]) -> list[DeviceInfo]:
    return [device for device in devices if not native_twin(device, devices)]


def default_device(devices: Sequence[DeviceInfo]) -> DeviceInfo:
    """Discrete, then integrated, then software; a native driver before a wrapper."""
    return min(
        without_doubles(devices),
        key=lambda device: (_PREFERENCE.index(device.kind), device.is_wrapper),
    )


def select_device(devices: Sequence[DeviceInfo], wanted: int | str | None) -> DeviceInfo:
    """Pick by index in the loader's order, by a whole name, or by a part that only one GPU has."""
    if not devices:
        raise UsageError("no Vulkan device found; install your GPU's Vulkan driver, or lavapipe")
    if wanted is None:
        return default_device(devices)
    text = str(wanted).casefold()
    matches = [device for device in devices if str(device.index) == text]
    # One digit is always an index: "-d 1" must not quietly pick an "H100".
    if not matches and len(text) > 1:
        named = [device for device in devices if text in device.name.casefold()]
        matches = [device for device in named if text == device.name.casefold()]
        matches = matches or without_doubles(named)
    if len(matches) == 1:
        return matches[0]
    listed = "; ".join(f"{device.index}: {device.label}" for device in matches or devices)
    problem = "several devices match" if matches else "no device matches"
    raise UsageError(f"{problem} {str(wanted)!r} ({listed})")
