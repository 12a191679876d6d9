import pytest

from tests.remote.phone import StandInPhone
from tests.remote.servers import AdbServer, SshServer


@pytest.fixture(scope="session")
def adb_server(tmp_path_factory, no_default_adb):
    server = AdbServer(tmp_path_factory.mktemp("adb"))
    yield server
    server.close()


@pytest.fixture
def adb(adb_server, monkeypatch):
    for name, value in adb_server.environment.items():
        monkeypatch.setenv(name, value)
    return adb_server


@pytest.fixture
def attach(adb, tmp_path):
    """Attaches a new stand-in phone at each call."""
    phones = []

    def attach(state="device"):
        phones.append(StandInPhone(tmp_path / f"phone{len(phones)}"))
        phones[-1].state = state
        adb.plug_in(phones[-1])
        return phones[-1]

    yield attach
    for phone in phones:
        adb.unplug(phone)


@pytest.fixture
def phone(attach):
    return attach()


@pytest.fixture
def sshd(tmp_path_factory, monkeypatch):
    server = SshServer(tmp_path_factory.mktemp("ssh"))
    monkeypatch.setenv("PATH", server.environment["PATH"])
    yield server
    server.stop()
