"""Keeps every test away from the developer's own adb server and phones.

`vkbench devices` runs `adb devices`, which would start a server on the default port.
"""

import os
import socket

import pytest

_MACHINE_PATH = os.environ.get("PATH", os.defpath)


def machine_path():
    """PATH as it was, with the real adb."""
    return _MACHINE_PATH


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def no_default_adb(tmp_path_factory):
    adb = tmp_path_factory.mktemp("no-adb") / "adb"
    adb.write_text("#!/bin/sh\necho 'List of devices attached'\n")
    adb.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(adb.parent), prepend=os.pathsep)
        # In case a test sets a PATH of its own.
        patch.setenv("ANDROID_ADB_SERVER_PORT", str(free_port()))
        for name in ("ADB_MDNS", "ADB_EMU", "ADB_USB"):
            patch.setenv(name, "0")
        for name in ("ANDROID_SERIAL", "ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS"):
            patch.delenv(name, raising=False)
        yield
