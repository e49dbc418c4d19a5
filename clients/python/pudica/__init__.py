"""Keys in a Pudica daemon, as private keys that the `cryptography` package accepts."""

from pudica.client import Client
from pudica.errors import ConfigError, Error
from pudica.keys import EcKey, Ed25519Key, Key, RsaKey
from pudica.settings import Settings

__all__ = ["Client", "ConfigError", "EcKey", "Ed25519Key", "Error", "Key", "RsaKey", "Settings"]
