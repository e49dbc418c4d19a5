"""Calls that outlast dead connections, restarts and the loss of a node."""

import dataclasses
import itertools
import os
import time
from typing import TypeVar, cast

import grpc
from google.protobuf.message import Message

from pudica.channel import Channel
from pudica.errors import Error
from pudica.settings import Settings

Response = TypeVar("Response", bound=Message)

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.25
_SHORTEST_REST = 1
_REST_PER_TIME_LOST = 20  # So a silent node takes a twentieth of a caller's time.
# Other calls keep to the first endpoint that works, and so see their own changes.
_SPREAD = ("Sign", "Decrypt")
# A daemon that stops cancels the calls that it holds.
_TRANSIENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
)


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


@dataclasses.dataclass
class _Node:
    endpoint: str
    channel: Channel
    resting_until: float = 0  # After a failure it is tried last, until then.

    def exchange(self, method: str, request: bytes, timeout: float) -> bytes:
        start = time.monotonic()
        try:
            answer = self.channel.call(method, request, timeout)
        except grpc.RpcError as failure:
            if failure.code() in _TRANSIENT:
                now = time.monotonic()
                self.resting_until = now + max(_SHORTEST_REST, _REST_PER_TIME_LOST * (now - start))
            raise _describe(failure, self.endpoint) from None
        self.resting_until = 0
        return answer


class Transport:
    """One channel for each endpoint. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.timeout
        self._nodes = [_Node(each, Channel(each, settings)) for each in settings.endpoints]
        # Programs that sign once must not all pick the same node.
        self._turns = itertools.count(os.getpid())

    def close(self) -> None:
        for node in self._nodes:
            node.channel.close()

    def _nodes_to_try(self, method: str) -> list[_Node]:
        ready = [node for node in self._nodes if node.resting_until <= time.monotonic()]
        first = next(self._turns) % len(ready) if ready and method in _SPREAD else 0
        return ready[first:] + ready[:first] + [node for node in self._nodes if node not in ready]

    def call(
        self, method: str, request: Message, response: type[Response], at_least: float = 0
    ) -> Response:
        """Repeats the call, from one endpoint to the next, until its answer is final.

        So the request must be safe to repeat. `at_least` raises the configured timeout.
        """
        timeout = max(self._timeout, at_least)
        deadline = time.monotonic() + timeout
        share = timeout / len(self._nodes)  # A silent endpoint must leave time for the others.
        encoded = request.SerializeToString()
        pause = _FIRST_PAUSE
        while True:
            for node in self._nodes_to_try(method):
                try:
                    limit = min(share, deadline - time.monotonic())
                    return response.FromString(node.exchange(method, encoded, limit))
                except Error as error:
                    last = error
                if last.code not in _TRANSIENT or time.monotonic() >= deadline:
                    break
            wait = max(pause, last.retry_after)
            is_final = last.code not in _TRANSIENT and not last.retry_after
            if is_final or time.monotonic() + wait + _FIRST_PAUSE >= deadline:
                raise last
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)
