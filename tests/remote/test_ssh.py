"""The real ssh client against a real sshd on loopback."""

import os
import signal
import stat
from contextlib import closing

import pytest

from tests.remote.phone import write_files
from tests.remote.servers import wait_until
from vkbench.device.gpu import Gpu, list_devices
from vkbench.device.steps import Buffer, Read, Write
from vkbench.device.transports import open_transport, runners, ssh
from vkbench.device.transports.survey import describe_platform
from vkbench.model.errors import DeviceLostError, UsageError, WorkerError
from vkbench.model.target import Target

BOARD = Target(ssh="board")
BUFFER = Buffer("echo", 1 << 20)


def refusal(host="board"):
    with pytest.raises(UsageError) as caught:
        Gpu(Target(ssh=host)).close()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_the_runner_is_pushed_once_to_a_private_folder(sshd):
    assert list_devices(BOARD)[0].platform["transport"] == "ssh"
    (runner,) = sshd.cache.iterdir()
    assert stat.S_IMODE(sshd.cache.stat().st_mode) == 0o700
    assert sshd.connections == 3

    inode = runner.stat().st_ino
    list_devices(BOARD)
    assert (sshd.connections, runner.stat().st_ino) == (5, inode)


def test_every_byte_crosses_intact_and_no_runner_is_left(sshd):
    data = bytes(range(256)) * 4096
    with closing(Gpu(BOARD)) as gpu:
        assert gpu.run([Write(BUFFER, data), Read(BUFFER, len(data))], "native")[1] == data
        assert len(sshd.runners()) == 1
    wait_until(lambda: not sshd.runners())


def test_a_talkative_login_and_a_configured_command_do_no_harm(sshd):
    (sshd.home / ".bashrc").write_text("echo Welcome; echo 'low on disk' >&2; printf 'no newline'")
    assert list_devices(Target(ssh="chatty"))


def test_a_push_cut_short_is_never_taken_for_a_runner(sshd, monkeypatch):
    whole = ssh.run_tool
    with monkeypatch.context() as patch:
        patch.setattr(ssh, "run_tool", lambda line, seconds, data: whole(line, seconds, data[:-1]))
        assert "cannot write the runner" in refusal()
    assert not list(sshd.cache.iterdir())
    assert list_devices(BOARD)


def test_an_unwritable_folder(sshd):
    (sshd.home / ".cache").write_text("a file, which stops even root")
    message = refusal()
    assert f"cannot write the runner to {sshd.cache} on board" in message
    assert "set XDG_CACHE_HOME" in message


def test_a_runner_that_does_not_start_is_not_kept(sshd, tmp_path, monkeypatch):
    names = [f"linux-{machine}/vkbench-runner" for machine in ("x86_64", "aarch64")]
    write_files(tmp_path, dict.fromkeys(names, "#!/lib/no-such-libc\n"))
    monkeypatch.setattr(runners, "RUNNERS", tmp_path)
    assert "does not start on board" in refusal()
    assert not list(sshd.cache.iterdir())


@pytest.mark.parametrize(
    ("host", "advice"), [("locked", "ssh-copy-id locked"), ("stranger", "check its host key")]
)
def test_a_login_that_fails(sshd, host, advice):
    assert advice in refusal(host)


def test_a_host_that_is_off(sshd):
    sshd.stop()
    assert "Connection refused); check that it is switched on" in refusal()


def test_an_account_with_no_shell(sshd):
    with (sshd.folder / "sshd_config").open("a") as config:
        config.write("ForceCommand echo This account is not available; exit 1\n")
    sshd.stop()
    sshd.start()
    assert "(This account is not available); --ssh needs" in refusal()


def test_no_ssh(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install OpenSSH" in refusal()


@pytest.mark.parametrize(
    "host", ["-V", "-oProxyCommand=true", "me@-V", "ssh://-V", "a b", "a;true", "$(true)", "a\n"]
)
def test_a_host_is_neither_an_option_nor_a_command(host):
    with pytest.raises(UsageError, match="--ssh takes"):
        open_transport(Target(ssh=host))


@pytest.mark.parametrize(
    "host", ["pi", "a.b@corp@rk-3588.local", "::1", "me@fe80::1%eth0", "ssh://me@[::1]:2222"]
)
def test_ordinary_destinations_are_one_argument_after_the_options(host):
    assert ssh.SshShell(host).command("true")[-3:-1] == ["--", host]


def test_a_dropped_connection_ends_the_run_and_the_runner(sshd):
    with closing(Gpu(BOARD)) as gpu:
        sshd.stop()
        os.kill(*sshd.sessions(), signal.SIGKILL)
        with pytest.raises(
            DeviceLostError, match=r"connection to board dropped .*; check the network"
        ):
            gpu.run([Read(BUFFER, 4)], "native")
    wait_until(lambda: not sshd.runners())


def test_keep_alives_end_a_link_that_goes_silent(sshd, monkeypatch):
    monkeypatch.setattr(ssh, "KEEP_ALIVE_SECONDS", 1)
    with closing(Gpu(BOARD)) as gpu:
        (session,) = sshd.sessions()
        sshd.stop()
        os.kill(session, signal.SIGSTOP)
        try:
            with pytest.raises(DeviceLostError) as caught:
                gpu.run([Read(BUFFER, 4)], "native")
        finally:
            os.kill(session, signal.SIGKILL)
    assert "not responding" in str(caught.value.__cause__)


def test_a_runner_that_dies_on_a_reachable_host_is_replaced(sshd):
    with closing(Gpu(BOARD)) as gpu:
        os.kill(*sshd.runners(), signal.SIGKILL)
        with pytest.raises(WorkerError):
            gpu.run([Read(BUFFER, 4)], "native")
        assert gpu.run([Write(BUFFER, b"back"), Read(BUFFER, 4)], "native")[1] == b"back"


def test_a_board_is_named_from_its_device_tree():
    facts = {"system": "Linux", "machine": "aarch64", "board": "Radxa ROCK 5B|"}
    platform = describe_platform(facts | {"compatible": "radxa,rock-5b|rockchip,rk3588|"})
    assert (platform["model"], platform["soc"]) == ("Radxa ROCK 5B", "rockchip,rk3588")
