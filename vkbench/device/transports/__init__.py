"""Ways to reach a device."""

from vkbench.device.transports.adb import AdbShell
from vkbench.device.transports.base import Transport
from vkbench.device.transports.local import LocalTransport
from vkbench.device.transports.remote import RemoteTransport
from vkbench.device.transports.ssh import SshShell
from vkbench.model.target import Target


def open_transport(target: Target) -> Transport:
    """Checks the target's name. Nothing is contacted until the transport is used."""
    if target.android:
        return RemoteTransport(AdbShell(None if target.android is True else target.android))
    if target.ssh:
        return RemoteTransport(SshShell(target.ssh))
    return LocalTransport()
