"""The way to one endpoint: a connection that gives way to a new one when it must."""

import contextlib
import dataclasses
import queue
import threading
import time
from collections.abc import Iterator

import grpc

from pudica.settings import Settings
from pudica.tls_files import TlsFiles

# However short a timeout is, a connection gets these seconds, so that a new one has time for its
# handshake and a slow daemon is not flooded with them.
_SHORTEST_SILENCE = 1
_SHORTEST_FIRST_SILENCE = 5

_TOO_LATE = grpc.StatusCode.DEADLINE_EXCEEDED
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.use_local_subchannel_pool", 1),
)


@dataclasses.dataclass(eq=False)
class _Connection:
    """gRPC mends one that breaks. It would find a silent one only by pings, which a daemon allows
    too seldom to save a call."""

    channel: grpc.Channel
    calls: int = 0
    has_answered: bool = False
    quiet_since: float | None = None  # None while it owes no answer.

    def seconds_until_silent(self, timeout: float) -> float:
        shortest = _SHORTEST_SILENCE if self.has_answered else _SHORTEST_FIRST_SILENCE
        now = time.monotonic()
        return (self.quiet_since or now) + max(timeout / 2, shortest) - now


class Channel:
    """It replaces its connection if that falls silent or the TLS files change. The old one lasts
    until its calls have ended. Threads may share it."""

    def __init__(self, endpoint: str, settings: Settings) -> None:
        self._endpoint = endpoint
        self._server_name = settings.tls_server_name
        self._files = None if endpoint.startswith("unix:") else TlsFiles(settings)
        self._lock = threading.Lock()
        self._connections = [self._connect()]  # New calls take the last.
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for connection in self._connections:
                connection.channel.close()

    def call(self, method: str, request: bytes, timeout: float) -> bytes:
        """If the connection falls silent, the request also goes over a new one and the first answer
        counts. So a daemon that is only slow still has all of `timeout`."""
        deadline = time.monotonic() + timeout
        ended: queue.SimpleQueue[grpc.Future[bytes]] = queue.SimpleQueue()

        @contextlib.contextmanager
        def attempt() -> Iterator[_Connection]:
            connection, is_answered = self._borrow(timeout), False
            try:
                send: grpc.UnaryUnaryMultiCallable[bytes, bytes]
                send = connection.channel.unary_unary(f"/pudica.v1.Pudica/{method}")
                call = send.future(request, timeout=deadline - time.monotonic())
                call.add_done_callback(ended.put)
                try:
                    yield connection
                finally:
                    is_answered = not call.cancel() and call.code() != _TOO_LATE
            finally:
                self._give_back(connection, is_answered)

        with attempt() as first:
            while (patience := first.seconds_until_silent(timeout)) > 0:
                with contextlib.suppress(queue.Empty):
                    return ended.get(timeout=patience).result()
            with attempt():
                return ended.get().result()

    def _connect(self) -> _Connection:
        if not self._files:
            return _Connection(grpc.insecure_channel(self._endpoint, _OPTIONS))
        name = [("grpc.ssl_target_name_override", self._server_name)] if self._server_name else []
        target = f"dns:///{self._endpoint}"
        return _Connection(grpc.secure_channel(target, self._files.credentials, [*_OPTIONS, *name]))

    def _borrow(self, timeout: float) -> _Connection:
        with self._lock:
            is_renewed = self._files is not None and self._files.refresh()
            is_silent = self._connections[-1].seconds_until_silent(timeout) <= 0
            if (is_renewed or is_silent) and not self._is_closed:
                self._connections.append(self._connect())
            connection = self._connections[-1]
            connection.calls += 1
            connection.quiet_since = connection.quiet_since or time.monotonic()
            return connection

    def _give_back(self, connection: _Connection, is_answered: bool) -> None:
        with self._lock:
            connection.calls -= 1
            if is_answered:
                connection.has_answered = True
                connection.quiet_since = time.monotonic() if connection.calls else None
            for replaced in self._connections[:-1]:
                if not replaced.calls:
                    self._connections.remove(replaced)
                    replaced.channel.close()
