"""The device's end of adb's wire protocol, on a loopback port. It knows nothing of services."""

import contextlib
import itertools
import queue
import socket
import struct
import threading
import time

HEADER = struct.Struct("<4s5I")  # command, two arguments, length, checksum, the command inverted
VERSION = 0x01000001
MAX_PAYLOAD = 256 * 1024
AUTH_TOKEN, AUTH_SIGNATURE = 1, 2


def start_thread(job, *arguments):
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread


class Stream:
    """One opened service. As in adbd, a packet is sent only when the last was acknowledged."""

    def __init__(self, link, own_id, host_id):
        self.link, self._ids = link, (own_id, host_id)
        self._changed = threading.Condition()
        self._received, self._unsent = bytearray(), bytearray()
        self._awaiting_okay = self._finishing = self._closed = False

    def read(self, size):
        with self._changed:
            self._changed.wait_for(lambda: len(self._received) >= size or self._closed)
            if len(self._received) < size:
                raise EOFError
            data = bytes(self._received[:size])
            del self._received[:size]
            return data

    def write(self, data):
        with self._changed:
            self._unsent += data
            self._send_more()

    def finish(self):
        with self._changed:
            self._finishing = True
            self._send_more()

    def handle(self, command, payload=b""):
        with self._changed:
            if command == b"WRTE":
                self._received += payload
                self.link.send(b"OKAY", *self._ids)
            elif command == b"OKAY":
                self._awaiting_okay = False
                self._send_more()
            else:
                self._closed = True
            self._changed.notify_all()

    def _send_more(self):
        if self._awaiting_okay or self._closed:
            return
        if self._unsent:
            self.link.send(b"WRTE", *self._ids, bytes(self._unsent[:MAX_PAYLOAD]))
            del self._unsent[:MAX_PAYLOAD]
            self._awaiting_okay = True
        elif self._finishing:
            self.link.send(b"CLSE", *self._ids)
            self.handle(b"CLSE")


class Link:
    """One connection from an adb server."""

    def __init__(self, device, connection):
        self._device, self._connection = device, connection
        self._outgoing = queue.SimpleQueue()
        self._streams, self._ids = {}, itertools.count(1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start_thread(self._receive)
        start_thread(self._transmit)

    def send(self, command, first, second, payload=b""):
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        header = HEADER.pack(command, first, second, len(payload), sum(payload), magic)
        self._outgoing.put((time.monotonic() + self._device.round_trip_seconds, header + payload))

    def cut(self):
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _transmit(self):
        with contextlib.suppress(OSError):
            for due, packet in iter(self._outgoing.get, None):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                self._device.bytes_to_host += len(packet)
                self._connection.sendall(packet)

    def _receive(self):
        with (
            contextlib.suppress(OSError),
            self._connection,
            self._connection.makefile("rb") as wire,
        ):
            while len(header := wire.read(HEADER.size)) == HEADER.size:
                command, first, second, size, _, _ = HEADER.unpack(header)
                self._device.bytes_from_host += HEADER.size + size
                self._handle(command, first, second, wire.read(size))
        self._outgoing.put(None)
        for stream in self._streams.values():
            stream.handle(b"CLSE")

    def _handle(self, command, first, second, payload):
        state = self._device.state
        if command == b"CNXN" and state == "device":
            self.send(b"CNXN", VERSION, MAX_PAYLOAD, self._device.banner.encode())
        elif state == "unauthorized":
            # No signature is accepted, and nobody answers the dialog about the host's key.
            if command == b"CNXN" or first == AUTH_SIGNATURE:
                self.send(b"AUTH", AUTH_TOKEN, 0, bytes(20))
        elif command == b"OPEN":
            own_id = next(self._ids)
            stream = self._streams[own_id] = Stream(self, own_id, first)
            self.send(b"OKAY", own_id, first)
            start_thread(self._serve, payload.rstrip(b"\0").decode(), stream)
        elif command in (b"WRTE", b"OKAY", b"CLSE") and second in self._streams:
            self._streams[second].handle(command, payload)

    def _serve(self, service, stream):
        with contextlib.suppress(EOFError):
            self._device.serve(service, stream)
        stream.finish()


class AdbDevice:
    """A subclass gives `banner` and `serve(service, stream)`."""

    def __init__(self):
        self.state = "device"  # or "unauthorized", or "offline": it never answers
        self.round_trip_seconds = 0.0
        self.bytes_from_host = self.bytes_to_host = 0
        self.plugged = True
        self._links = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.serial = f"127.0.0.1:{self._listener.getsockname()[1]}"
        start_thread(self._accept)

    def pull_cable(self):
        self.plugged = False
        for link in self._links:
            link.cut()

    def close(self):
        self.pull_cable()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                if self.plugged:
                    self._links.append(Link(self, connection))
                else:
                    connection.close()
