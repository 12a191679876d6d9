"""Ways to reach a device."""

from vkbench.device.transports.base import Transport
from vkbench.device.transports.local import LocalTransport
from vkbench.target import Target


def open_transport(target: Target) -> Transport:
    return LocalTransport()
