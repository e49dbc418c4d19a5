"""Just enough of an HTTP/2 client to leave a gRPC call unfinished, which no library will do."""

import collections
import select
import ssl
import struct
import time

DATA, HEADERS, RESET, SETTINGS, PING, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 8, 9
ACK = END_STREAM = 1
END_HEADERS = 4
CANCEL = (8).to_bytes(4)  # a reason for RESET
FIRST_WINDOW = 65535
LONGEST_FRAME = 16384


def frame(kind, stream, payload=b"", flags=0):
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def message(body, size=None):
    return struct.pack("!BI", 0, len(body) if size is None else size) + body


def field(number, contents):
    """A length-delimited protobuf field."""
    size, prefix = len(contents), bytearray([number << 3 | 2])
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + contents


def header_block(path, timeout=None):
    pairs = [(":method", "POST"), (":scheme", "http"), (":path", path), (":authority", "pudica")]
    pairs += [("te", "trailers"), ("content-type", "application/grpc")]
    pairs += [("grpc-timeout", timeout)] if timeout else []
    return b"".join(b"\0%c%s%c%s" % (len(n), n.encode(), len(v), v.encode()) for n, v in pairs)


class Connection:
    """It respects the server's windows, and never opens its own."""

    def __init__(self, socket):
        self.socket = socket
        self.granted = collections.Counter()  # by stream, beyond the first window
        self.ended = set()
        self._inbox = b""
        self._streams = iter(range(1, 1 << 31, 2))
        socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0))

    def headers(self, path, flags=END_HEADERS, timeout=None):
        """A new stream's number, and the frame that opens it."""
        stream = next(self._streams)
        return stream, frame(HEADERS, stream, header_block(path, timeout), flags)

    def open(self, path, timeout=None):
        stream, opening = self.headers(path, timeout=timeout)
        self.socket.sendall(opening)
        return stream

    def call(self, path, request, flags=END_STREAM):
        stream = self.open(path)
        self.granted[0] -= len(message(request))
        self.socket.sendall(frame(DATA, stream, message(request), flags))
        return stream

    def listen(self, seconds):
        """Handles what arrives within that time. Returns whether anything did."""
        buffered = isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()
        waiting = select.poll()
        waiting.register(self.socket, select.POLLIN)
        if not buffered and not waiting.poll(seconds * 1000):
            return False
        arrived = self.socket.recv(1 << 16)
        if not arrived:
            raise ConnectionError("the daemon closed the connection")
        self._inbox += arrived
        while len(self._inbox) >= (end := 9 + int.from_bytes(self._inbox[:3], "big")):
            kind, flags, stream = struct.unpack_from("!BBI", self._inbox, 3)
            payload, self._inbox = self._inbox[9:end], self._inbox[end:]
            if kind == WINDOW_UPDATE:
                self.granted[stream] += int.from_bytes(payload, "big")
            elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
                self.ended.add(stream)
            elif kind in (SETTINGS, PING) and not flags & ACK:
                self.socket.sendall(frame(kind, 0, payload if kind == PING else b"", ACK))
        return True

    def listen_until(self, condition, what):
        """It may hold already, since upload() listens too."""
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.listen(1)

    def upload(self, bodies):
        """Sends {stream: bytes} as far as the windows allow, until they stay shut."""
        left = {stream: memoryview(body) for stream, body in bodies.items()}
        while left := {s: rest for s, rest in left.items() if rest and s not in self.ended}:
            moved = False
            for stream, rest in left.items():
                window = FIRST_WINDOW + min(self.granted[0], self.granted[stream])
                piece = rest[: max(0, min(window, LONGEST_FRAME))]
                if piece:
                    self.socket.sendall(frame(DATA, stream, piece.tobytes()))
                    self.granted.subtract({0: len(piece), stream: len(piece)})
                    left[stream], moved = rest[len(piece) :], True
            if not self.listen(0 if moved else 0.5) and not moved:
                return
