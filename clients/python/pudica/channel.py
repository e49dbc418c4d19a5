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

_BUSY_SECONDS = 0.05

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
    proven_at: float | None = None  # When the call began that it last answered.
    quiet_since: float | None = None  # None while it owes no answer.

    def seconds_until_silent(self, timeout: float) -> float:
        shortest = _SHORTEST_SILENCE if self.proven_at else _SHORTEST_FIRST_SILENCE
        now = time.monotonic()
        return (self.quiet_since or now) + max(timeout / 2, shortest) - now

    def stub(self, method: str) -> "grpc.UnaryUnaryMultiCallable[bytes, bytes]":
        return self.channel.unary_unary(f"/pudica.v1.Pudica/{method}")


@dataclasses.dataclass
class _Loan:
    connection: _Connection
    is_answered: bool = False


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
        """If the connection falls silent, the request goes again over a new one."""
        deadline = time.monotonic() + timeout
        if time.monotonic() - (self._connections[-1].proven_at or 0) < _BUSY_SECONDS:
            # Watching a call takes a thread, which doubles its cost. So where answers are coming
            # fast, one that does not is given up instead.
            try:
                return self._call_directly(method, request, timeout)
            except grpc.RpcError as failure:
                if failure.code() != _TOO_LATE or time.monotonic() >= deadline:
                    raise
        return self._call_and_watch(method, request, timeout, deadline)

    def _call_directly(self, method: str, request: bytes, timeout: float) -> bytes:
        with self._borrow(timeout) as loan:
            try:
                limit = min(timeout, max(timeout / 2, _SHORTEST_SILENCE))
                answer = loan.connection.stub(method)(request, timeout=limit)
            except grpc.RpcError as failure:
                loan.is_answered = failure.code() != _TOO_LATE
                raise
            loan.is_answered = True
            return answer

    def _call_and_watch(
        self, method: str, request: bytes, timeout: float, deadline: float
    ) -> bytes:
        """The first answer counts, so a daemon that is only slow still has all the time."""
        ended: queue.SimpleQueue[grpc.Future[bytes]] = queue.SimpleQueue()

        @contextlib.contextmanager
        def attempt() -> Iterator[_Connection]:
            with self._borrow(timeout) as loan:
                stub = loan.connection.stub(method)
                call = stub.future(request, timeout=deadline - time.monotonic())
                call.add_done_callback(ended.put)
                try:
                    yield loan.connection
                finally:
                    loan.is_answered = not call.cancel() and call.code() != _TOO_LATE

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

    @contextlib.contextmanager
    def _borrow(self, timeout: float) -> Iterator[_Loan]:
        start = time.monotonic()
        with self._lock:
            is_renewed = self._files is not None and self._files.refresh()
            is_silent = self._connections[-1].seconds_until_silent(timeout) <= 0
            if (is_renewed or is_silent) and not self._is_closed:
                self._connections.append(self._connect())
            connection = self._connections[-1]
            connection.calls += 1
            connection.quiet_since = connection.quiet_since or start
        loan = _Loan(connection)
        try:
            yield loan
        finally:
            with self._lock:
                connection.calls -= 1
                if loan.is_answered:
                    connection.proven_at = start
                    connection.quiet_since = time.monotonic() if connection.calls else None
                for replaced in self._connections[:-1]:
                    if not replaced.calls:
                        self._connections.remove(replaced)
                        replaced.channel.close()
