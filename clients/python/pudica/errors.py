"""What the client raises."""

import grpc


class ConfigError(ValueError):
    """The client's settings, or the files that they name, cannot be used."""


class Error(Exception):
    """A failed call.

    `reason` is a stable code such as KEY_DISABLED, or the name of `code` if the daemon gave none.
    `retry_after` is in seconds, and zero unless waiting is known to help.
    """

    def __init__(
        self, message: str, code: grpc.StatusCode, reason: str, retry_after: float = 0
    ) -> None:
        super().__init__(message, code, reason, retry_after)
        self.message = message
        self.code = code
        self.reason = reason
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"
