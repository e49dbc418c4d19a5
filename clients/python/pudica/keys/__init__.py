"""Private keys whose operations run in the daemon: the table of their types."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from cryptography.exceptions import UnsupportedAlgorithm

from pudica.keys.base import Key
from pudica.keys.ecdsa import EcKey
from pudica.keys.eddsa import Ed25519Key
from pudica.keys.rsa import RsaKey
from pudica.transport import Transport
from pudica.v1 import keys_pb2

__all__ = ["AnyKey", "EcKey", "Ed25519Key", "Key", "RsaKey", "load_key"]

AnyKey = RsaKey | EcKey | Ed25519Key

# By a pattern over the API's names, since an imported RSA key may have any size.
_KEY_TYPES: Mapping[str, type[AnyKey]] = {
    "rsa-[0-9]*": RsaKey,
    "p256": EcKey,
    "p384": EcKey,
    "p521": EcKey,
    "secp256k1": EcKey,
    "ed25519": Ed25519Key,
}


def load_key(transport: Transport, description: keys_pb2.Key) -> AnyKey:
    for pattern, key_class in _KEY_TYPES.items():
        if fnmatchcase(description.type, pattern):
            return key_class(transport, description)
    raise UnsupportedAlgorithm(
        f"key {description.id!r} has the type {description.type!r}, which this library does not"
        " know; upgrade it"
    )
