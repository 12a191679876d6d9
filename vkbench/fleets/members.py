"""Finds the devices that one machine can reach: its phones, listed hosts, and its own GPUs."""

import hashlib
import platform
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from vkbench.device.gpu import list_devices
from vkbench.device.transports.adb import list_phones
from vkbench.device.transports.survey import unit_of
from vkbench.model.device import DeviceInfo, default_device, without_doubles
from vkbench.model.errors import VkbenchError
from vkbench.model.notices import log
from vkbench.model.target import Target

HERE = ""  # the route from this machine; any other is a Dask worker's address
SURVEYS_AT_ONCE = 8  # sshd turns away the eleventh login in progress, as at a jump host


@dataclass(frozen=True)
class Reach:
    """Which devices to look for."""

    hosts: tuple[str, ...] = ()
    serials: tuple[str, ...] = ()
    all_phones: bool = False
    local: bool = False
    device: str | None = None  # an index, or a part of a name


@dataclass(frozen=True)
class Member:
    """One GPU of a fleet, or a phone or host that could not be asked for its GPUs."""

    name: str
    place: str  # the serial, host or machine
    device: DeviceInfo | None = None
    gpu: str = ""  # equal for two members that may be one piece of silicon
    routes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the flags that reach it
    fault: str | None = None


def find_members(reach: Reach) -> list[Member]:
    serials = reach.serials or (_attached() if reach.all_phones else ())
    targets = [
        *(Target(android=serial) for serial in dict.fromkeys(serials)),
        *(Target(ssh=host) for host in dict.fromkeys(reach.hosts)),
        *[Target()] * reach.local,
    ]
    with ThreadPoolExecutor(SURVEYS_AT_ONCE) as pool:
        found = pool.map(lambda target: _members_at(target, reach.device), targets)
        return [member for members in found for member in members]


def _attached() -> list[str]:
    try:
        return [phone.serial for phone in list_phones()]
    except VkbenchError as error:
        log.warning("Phones cannot be listed: %s.", error)
        return []


def _members_at(target: Target, wanted: str | None) -> list[Member]:
    place = str(target.android or target.ssh or platform.node())
    try:
        devices = list_devices(target)
    except VkbenchError as error:
        return [Member(place, place, fault=str(error))]
    chosen = _chosen(devices, wanted)
    if not chosen:
        log.warning("%s has no device that matches %r, and is left out.", place, wanted)
    flags = [f"--{'android' if target.android else 'ssh'}={place}"] * target.is_remote
    name_of = _namer(place, chosen, target.is_remote)
    return [
        Member(
            name_of(device),
            place,
            device,
            gpu=f"{device.platform.get('unit') or unit_of(place)}-{device.uuid}",
            routes={HERE: (*flags, f"--device={device.index}")},
        )
        for device in chosen
    ]


def _chosen(devices: Sequence[DeviceInfo], wanted: str | None) -> list[DeviceInfo]:
    """Every GPU. A software device only where it is named, or there is nothing else."""
    if wanted is None:
        gpus = [each for each in without_doubles(devices) if not each.is_software]
        return gpus or [default_device(devices)]
    if wanted.isdecimal() and len(wanted) == 1:
        return [each for each in devices if str(each.index) == wanted]
    return without_doubles([each for each in devices if wanted.casefold() in each.name.casefold()])


def _namer(
    place: str, devices: Sequence[DeviceInfo], is_remote: bool
) -> Callable[[DeviceInfo], str]:
    if is_remote and len(devices) == 1:
        return lambda _: place
    if is_remote or len({each.uuid for each in devices}) < len(devices):
        return lambda device: f"{place}/{device.index}"
    # Under Slurm, each worker of a node sees another GPU as its device 0.
    return lambda device: f"{place}/{hashlib.sha256(device.uuid.encode()).hexdigest()[:6]}"
