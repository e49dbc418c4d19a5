"""The files for mutual TLS, which may be renewed while a program runs."""

import codecs
import contextlib
import os
import stat
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    load_pem_private_key,
)

from pudica.errors import ConfigError
from pudica.settings import Settings


def _read_pem(path: Path) -> bytes:
    """gRPC would report a bad file only as an endpoint that cannot be reached."""
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise ConfigError(f"cannot read a TLS file: {error}") from error
    if b"-----BEGIN " not in text or b"ENCRYPTED" in text:
        raise ConfigError(f"{path} must be PEM, and not encrypted")
    return text


def _version_of(path: Path) -> tuple[int, ...] | None:
    """None for a file that is gone, or for a pipe, which cannot be read twice."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return status.st_ino, status.st_size, status.st_ctime_ns
    return None


def _belong_together(key: bytes, chain: bytes) -> bool:
    try:
        holders = load_pem_private_key(key, None), x509.load_pem_x509_certificate(chain)
        form = Encoding.DER, PublicFormat.SubjectPublicKeyInfo
        return len({each.public_key().public_bytes(*form) for each in holders}) == 1
    except (ValueError, UnsupportedAlgorithm):
        return False


class TlsFiles:
    """`credentials` are the last that the files held. It is not for several threads."""

    def __init__(self, settings: Settings) -> None:
        names = settings.tls_ca, settings.tls_key or settings.tls_cert, settings.tls_cert
        self._paths = [Path(name).absolute() for name in names]  # A program may change its folder.
        self._versions = [_version_of(path) for path in self._paths]
        self._texts = [_read_pem(path) for path in self._paths]

    @property
    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(*self._texts)

    def refresh(self) -> bool:
        """Whether there are new credentials. Files that are gone or half renewed give none."""
        versions = [_version_of(path) for path in self._paths]
        if versions == self._versions or None in versions:
            return False
        try:
            texts = [_read_pem(path) for path in self._paths]
        except ConfigError:
            return False
        self._versions = versions
        if texts == self._texts or not _belong_together(*texts[1:]):
            return False
        self._texts = texts
        return True
