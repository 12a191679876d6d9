"""A stand-in phone: adb's shell and sync services, over the host's sh and the host's runner.

Its /data/local/tmp and its /sys are folders of the test. An Android runner cannot run here, so a
pushed file is stored as a script of the same size that starts the host's runner.
"""

import base64
import contextlib
import json
import os
import re
import shlex
import signal
import struct
import subprocess

from tests.remote.adb_wire import AdbDevice, start_thread
from vkbench.device.transports.local import LocalTransport

TMP = "/data/local/tmp"
CHUNK_BYTES = 1 << 16
STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)
PROPERTIES = {
    "ro.build.version.release": "13",
    "ro.build.version.sdk": "33",
    "ro.build.id": "TQ3A.1",
    "ro.product.cpu.abi": "arm64-v8a",
    "ro.product.manufacturer": "Loopback",
    "ro.product.model": "Stand-in 1",
    "ro.soc.manufacturer": "Mesa",
    "ro.soc.model": "LP15",
    "ro.serialno": "9A1X00",
    "ro.board.platform": "lavapipe",
}


def write_files(root, files):
    for name, text in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def group_is_alive(group):
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True


class StandInPhone(AdbDevice):
    banner = "device::ro.product.name=standin;ro.product.model=Stand-in 1;features=shell_v2"

    def __init__(self, root):
        self.root, self.tmp = root, root / TMP.lstrip("/")
        self.tmp.mkdir(parents=True)
        self.properties = dict(PROPERTIES)
        self.environment = {}
        self.wakefulness, self.last_sleep_ms = "Awake", 5000
        self.description = {}  # replaces these parts of each device's description
        self.push_error = None
        self.cut_push_at = None  # the cable is pulled after so many bytes of a file
        self.launch = f"exec {shlex.join(LocalTransport().runner_command())}"
        self.on_step = lambda line: None  # sees each line before the runner does
        self.alter_reply = lambda line: line
        self.pushed, self.commands, self.requests = [], [], 0
        self._processes = []
        super().__init__()

    def is_idle(self):
        return not any(group_is_alive(process.pid) for process in self._processes)

    def close(self):
        super().close()
        self.kill_programs()

    def kill_programs(self):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    def serve(self, service, stream):
        kind, _, command = service.partition(":")
        if kind == "sync":
            self._sync(stream)
        elif kind.startswith("shell,v2") and kind.endswith("raw"):
            self._shell(command, stream)

    def _sync(self, stream):
        while True:
            verb, size = struct.unpack("<4sI", stream.read(8))
            argument = stream.read(size).decode()
            if verb == b"STAT":
                stream.write(b"STAT" + bytes(12))  # no such file
            elif verb == b"SEND":
                self._receive_file(self.root / argument.rpartition(",")[0].lstrip("/"), stream)
            else:
                return

    def _receive_file(self, path, stream):
        data = b""
        while (header := struct.unpack("<4sI", stream.read(8)))[0] == b"DATA":
            data += stream.read(header[1])
        if self.push_error:
            stream.write(b"FAIL" + struct.pack("<I", len(self.push_error)) + self.push_error)
            return
        self.pushed.append(data)
        script = f"#!/bin/sh\n{self.launch}\n".encode().ljust(len(data), b"#")
        path.write_bytes(script[: self.cut_push_at])
        if self.cut_push_at:
            self.pull_cable()
        stream.write(b"OKAY" + bytes(4))

    def _shell(self, command, stream):
        self.commands.append(command)
        cases = "".join(f"{k}) echo {shlex.quote(v)};; " for k, v in self.properties.items())
        script = f'getprop() {{ case "$1" in {cases} esac; }}; '
        power = (
            f"Power Manager State:\n  mWakefulness={self.wakefulness}\n"
            f"  mLastSleepTime={self.last_sleep_ms} ({len(self.commands)} ms ago)\nmWakefulness=1"
        )
        script += f"dumpsys() {{ echo {shlex.quote(power)}; }}; {command}"
        process = subprocess.Popen(
            ["/bin/sh", "-c", script.replace(TMP, str(self.tmp))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | self.environment,
            start_new_session=True,
        )
        self._processes.append(process)
        start_thread(self._feed, stream, process.stdin)
        errors = start_thread(self._relay, process.stderr, STDERR, stream)
        self._relay(process.stdout, STDOUT, stream)
        errors.join()
        stream.write(struct.pack("<BIB", EXIT, 1, process.wait() & 0xFF))

    def _feed(self, stream, pipe):
        """When the link drops this only closes the pipe, though adbd would also send SIGHUP."""
        rest = b""
        with contextlib.suppress(EOFError, OSError), pipe:
            while (header := struct.unpack("<BI", stream.read(5)))[0] != CLOSE_STDIN:
                data = stream.read(header[1])
                if header[0] == STDIN:
                    *lines, rest = (rest + data).split(b"\n")
                    pipe.write(
                        b"".join(self._step(line.decode()).encode() + b"\n" for line in lines)
                    )
                    pipe.flush()

    def _relay(self, pipe, channel, stream):
        """As in adbd, what a program wrote at once travels in one packet."""
        with pipe:
            while data := pipe.read1(CHUNK_BYTES):
                if not data.endswith(b"\n"):
                    data += pipe.readline()
                lines = (self.alter_reply(self._reply(each)) for each in data.splitlines(True))
                data = b"".join(lines).replace(bytes(self.tmp), TMP.encode())
                stream.write(struct.pack("<BI", channel, len(data)) + data)

    def _step(self, line):
        self.requests += line == "end"
        self.on_step(line)
        if line.startswith("sense ") and line != "sense -":
            paths = [bytes(self.root) + base64.b64decode(each) for each in line[6:].split(",")]
            return "sense " + ",".join(base64.b64encode(path).decode() for path in paths)
        return line

    def _reply(self, line):
        if line.startswith(b'ok [{"index"'):
            devices = [device | self.description for device in json.loads(line[3:])]
            return b"ok " + json.dumps(devices).encode() + b"\n"
        if self.description.get("timestamp_bits") == 0:
            return re.sub(rb"^ok \[\d+, ?\d+,", b"ok [0,0,", line)
        return line
