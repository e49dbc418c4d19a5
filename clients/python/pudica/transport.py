"""Calls that outlast dead connections, restarts and the loss of a node."""

import time
from pathlib import Path
from typing import TypeVar, cast

import grpc
from google.protobuf.message import Message

from pudica.errors import ConfigError, Error
from pudica.settings import Settings

Response = TypeVar("Response", bound=Message)

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.25
# A daemon that stops cancels the calls that it holds.
_TRANSIENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
)


def _open(endpoint: str, settings: Settings) -> grpc.Channel:
    options: list[tuple[str, int | str]] = [
        ("grpc.enable_http_proxy", 0),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 250),
        ("grpc.max_receive_message_length", 16 << 20),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    if endpoint.startswith("unix:"):
        return grpc.insecure_channel(endpoint, options)
    files = (settings.tls_ca, settings.tls_key or settings.tls_cert, settings.tls_cert)
    try:
        credentials = grpc.ssl_channel_credentials(*(Path(file).read_bytes() for file in files))
    except OSError as error:
        raise ConfigError(f"cannot read a TLS file: {error}") from error
    if settings.tls_server_name:
        options.append(("grpc.ssl_target_name_override", settings.tls_server_name))
    return grpc.secure_channel(f"dns:///{endpoint}", credentials, options)


def _describe(failure: grpc.RpcError, endpoint: str) -> Error:
    trailers = dict(cast("tuple[tuple[str, str], ...]", failure.trailing_metadata() or ()))
    code = failure.code()
    message = failure.details() or ""
    return Error(
        f"{endpoint}: {message}" if code in _TRANSIENT else message,
        code,
        trailers.get("pudica-reason", code.name),
        int(trailers.get("pudica-retry-after-ms", 0)) / 1000,
    )


class Transport:
    """One channel for each endpoint. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._channels = [_open(endpoint, settings) for endpoint in settings.endpoints]
        self._preferred = 0

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def _attempt(self, index: int, method: str, request: bytes, timeout: float) -> bytes:
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        send = self._channels[index].unary_unary(f"/pudica.v1.Pudica/{method}")
        try:
            return send(request, timeout=timeout)
        except grpc.RpcError as failure:
            raise _describe(failure, self.settings.endpoints[index]) from None

    def call(
        self, method: str, request: Message, response: type[Response], at_least: float = 0
    ) -> Response:
        """Repeats the call, from one endpoint to the next, until its answer is final.

        So the request must be safe to repeat. `at_least` raises the configured timeout.
        """
        timeout = max(self.settings.timeout, at_least)
        deadline = time.monotonic() + timeout
        count = len(self._channels)
        encoded = request.SerializeToString()
        index, failures, pause = self._preferred, 0, _FIRST_PAUSE
        while True:
            # A silent endpoint must leave time for the others.
            limit = min(timeout / count, deadline - time.monotonic())
            try:
                answer = self._attempt(index, method, encoded, limit)
            except Error as error:
                wait = error.retry_after
                if error.code in _TRANSIENT:
                    index, failures, wait = (index + 1) % count, failures + 1, 0
                    if failures % count == 0:
                        wait, pause = pause, min(2 * pause, _LONGEST_PAUSE)
                elif not wait:
                    raise
                if time.monotonic() + wait + _FIRST_PAUSE >= deadline:
                    raise
                time.sleep(wait)
            else:
                self._preferred = index
                return response.FromString(answer)
