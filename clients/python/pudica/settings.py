"""The settings that every Pudica client reads."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pudica.errors import ConfigError

_PATHS = ("tls_ca", "tls_cert", "tls_key")
_NAMES = ("endpoint", *_PATHS, "tls_server_name", "timeout")
_FOR_OTHER_CLIENTS = ("store_identity", "token_label", "pkcs11_labels", "pkcs11_log")
_ENDPOINT = re.compile(r"unix:.+|(\[[^\]/ ]+\]|[^\[\]/: ]+):[0-9]{1,5}")
_LARGEST_FILE = 65536

StrPath = str | os.PathLike[str]


def _find_file() -> str | Path | None:
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    usual = (Path(folder, "pudica/client.toml") for folder in (home, "/etc"))
    return os.environ.get("PUDICA_CLIENT_CONFIG") or next(filter(os.path.exists, usual), None)


def _spell(value: object) -> str:
    """A value as its environment variable would have it."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _read_file(path: Path) -> dict[str, str]:
    try:
        with path.open("rb") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE} bytes")
        table = tomllib.loads(text.decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from error
    for name in table:
        if name not in _NAMES + _FOR_OTHER_CLIENTS:
            raise ConfigError(f"{path}: unknown setting {name!r}")
    return {
        name: str(path.parent / _spell(value)) if name in _PATHS and value else _spell(value)
        for name, value in table.items()
    }


@dataclasses.dataclass(frozen=True)
class Settings:
    """Where the daemon is, and how to reach it. `timeout` is for one call with all its retries."""

    endpoints: tuple[str, ...]
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    tls_server_name: str = ""
    timeout: float = 10

    def __post_init__(self) -> None:
        if not self.endpoints:
            raise ConfigError("no endpoint is named; write unix:PATH or HOST:PORT")
        for endpoint in self.endpoints:
            if not _ENDPOINT.fullmatch(endpoint):
                raise ConfigError(f"{endpoint!r} is not an endpoint; write unix:PATH or HOST:PORT")
            if not endpoint.startswith("unix:") and not (self.tls_ca and self.tls_cert):
                raise ConfigError(f"{endpoint} needs mutual TLS; set tls_ca, tls_cert and tls_key")
        if not 0.001 <= self.timeout <= 3600:
            raise ConfigError(f"the timeout {self.timeout} is not from 0.001 to 3600 seconds")

    @classmethod
    def load(
        cls, config: StrPath | None = None, **given: StrPath | Sequence[str] | float | None
    ) -> "Settings":
        """Takes each setting from `given`, else from PUDICA_<NAME>, else from client.toml."""
        if unknown := given.keys() - set(_NAMES):
            raise TypeError(f"unknown settings: {', '.join(sorted(unknown))}")
        path = config or _find_file()
        layers = (
            {"endpoint": "unix:/run/pudica/pudica.sock", "timeout": "10"},
            _read_file(Path(path)) if path else {},
            {name: os.environ.get(f"PUDICA_{name.upper()}", "") for name in _NAMES},
            {name: _spell(value) for name, value in given.items() if value is not None},
        )
        values = {name: value for layer in layers for name, value in layer.items() if value}
        try:
            timeout = float(values["timeout"])
        except ValueError:
            raise ConfigError(f"the timeout {values['timeout']!r} is not a number") from None
        return cls(
            endpoints=tuple(filter(None, map(str.strip, values["endpoint"].split(",")))),
            tls_ca=values.get("tls_ca", ""),
            tls_cert=values.get("tls_cert", ""),
            tls_key=values.get("tls_key", ""),
            tls_server_name=values.get("tls_server_name", ""),
            timeout=timeout,
        )
