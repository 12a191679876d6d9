"""A real adb server and a real sshd, each a child process with its own loopback port and keys."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

from tests.no_default_adb import free_port, machine_path

TIMEOUT_SECONDS = 30


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def find_program(name, package):
    program = shutil.which(name, path=f"{machine_path()}{os.pathsep}/usr/sbin")
    assert program, f"these tests need {name}: install {package}"
    return program


def _start_listening(command, port, log, environment=None):
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)
    return process


class AdbServer:
    def __init__(self, home):
        self._adb, port = find_program("adb", "adb"), free_port()
        self.environment = {"PATH": machine_path(), "ANDROID_ADB_SERVER_PORT": str(port)}
        self._own = os.environ | self.environment | {"HOME": str(home)}
        self._own |= {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
        command = [self._adb, "server", "nodaemon"]
        self._process = _start_listening(command, port, home / "adb.log", self._own)

    def run(self, *arguments):
        command = [self._adb, *arguments]
        return subprocess.run(command, env=self._own, capture_output=True, text=True, check=False)

    def plug_in(self, phone):
        self.run("disconnect", phone.serial)
        phone.plugged = True
        # `adb connect` waits for ten seconds on a phone that never answers.
        command = [self._adb, "connect", phone.serial]
        with subprocess.Popen(command, env=self._own, stdout=subprocess.DEVNULL) as connecting:
            wait_until(lambda: f"{phone.serial}\t{phone.state}" in self.run("devices").stdout)
            connecting.kill()

    def unplug(self, phone):
        self.run("disconnect", phone.serial)
        phone.close()
        wait_until(lambda: phone.serial not in self.run("devices").stdout)

    def close(self):
        self._process.kill()
        self._process.wait()


class SshServer:
    """`ssh board` reaches it, through an `ssh` on PATH that only adds -F and counts its uses."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.home = folder / "home of the user"
        self.cache = self.home / ".cache" / "vkbench"
        self.home.mkdir()
        keygen = find_program("ssh-keygen", "openssh-client")
        for key in ("host_key", "user_key", "other_key"):
            subprocess.run(
                [keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        self._configure_server()
        self._configure_client()
        self.start()

    def _configure_server(self):
        inherited = [f'"{k}={v}"' for k, v in os.environ.items() if k.startswith("VK_")]
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.folder}/user_key.pub",
            "AuthenticationMethods publickey",
            "PidFile none",
            "StrictModes no",
            "PermitUserRC no",
            f'SetEnv "HOME={self.home}" {" ".join(inherited)}',
        ]
        (self.folder / "sshd_config").write_text("\n".join(settings) + "\n")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # sshd's service would make it

    def _configure_client(self):
        folder = self.folder
        (folder / "known_hosts").write_text(f"board {(folder / 'host_key.pub').read_text()}")
        settings = [
            "Host stranger",
            "HostKeyAlias stranger",
            "Host locked",
            f"IdentityFile {folder}/other_key",
            "Host chatty",
            "RequestTTY force",
            "RemoteCommand echo a login of its own",
            "Host * !locked",
            f"IdentityFile {folder}/user_key",
            "Host *",
            "HostName 127.0.0.1",
            f"Port {self.port}",
            f"User {getpass.getuser()}",
            "HostKeyAlias board",
            f"UserKnownHostsFile {folder}/known_hosts",
            "StrictHostKeyChecking yes",
            "IdentitiesOnly yes",
            "IdentityAgent none",
            "KexAlgorithms curve25519-sha256",  # the default takes a tenth of a second
        ]
        (folder / "ssh_config").write_text("\n".join(settings) + "\n")
        self._uses = folder / "uses"
        self._uses.touch()
        ssh = shlex.join([find_program("ssh", "openssh-client"), "-F", f"{folder}/ssh_config"])
        wrapper = folder / "bin" / "ssh"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\necho >> {self._uses}\nexec {ssh} "$@"\n')
        wrapper.chmod(0o755)
        self.environment = {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}

    @property
    def connections(self):
        return len(self._uses.read_text())

    def start(self):
        sshd = find_program("sshd", "openssh-server")
        command = [sshd, "-D", "-e", "-f", self.folder / "sshd_config"]
        self._process = _start_listening(command, self.port, self.folder / "sshd.log")

    def runners(self):
        """The ids of the processes that run a program from this server's cache."""
        found = []
        for link in Path("/proc").glob("[0-9]*/exe"):
            try:
                if link.readlink().parent == self.cache:
                    found.append(int(link.parent.name))
            except OSError:
                continue  # it has ended, or is somebody else's
        return found

    def sessions(self):
        """The ids of the sshd processes that serve a runner."""
        stats = [Path(f"/proc/{runner}/stat").read_text() for runner in self.runners()]
        return [int(stat.rpartition(")")[2].split()[1]) for stat in stats]

    def stop(self):
        self._process.kill()
        self._process.wait()
