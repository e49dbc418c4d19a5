"""Keys for the tests to look for. They are made once, since RSA keys take a while."""

import functools
import random

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from leak.records import SHAPES, PrivateKey


def generate_key(key_type: str) -> PrivateKey:
    if key_type.startswith("rsa-"):
        return rsa.generate_private_key(65537, int(key_type[4:]))
    if curve := SHAPES[key_type].ecdsa:
        return ec.generate_private_key(curve)
    return ed25519.Ed25519PrivateKey.generate()


@functools.cache
def key_of(key_type: str) -> PrivateKey:
    """A curve's key is seeded: it has few limbs, and one in 256 is too short to be a fragment."""
    if key_type.startswith("rsa-"):
        return generate_key(key_type)
    seeded, shape = random.Random(key_type), SHAPES[key_type]
    if shape.ecdsa:
        return ec.derive_private_key(seeded.randrange(1, shape.order), shape.ecdsa)
    return ed25519.Ed25519PrivateKey.from_private_bytes(seeded.randbytes(32))


def pem_of(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
