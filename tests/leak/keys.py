"""Keys for the tests to look for. They are made once, since RSA keys take a while."""

import functools

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from leak.records import SHAPES, PrivateKey


def generate_key(key_type: str) -> PrivateKey:
    if key_type.startswith("rsa-"):
        return rsa.generate_private_key(65537, int(key_type[4:]))
    if curve := SHAPES[key_type].ecdsa:
        return ec.generate_private_key(curve)
    return ed25519.Ed25519PrivateKey.generate()


key_of = functools.cache(generate_key)


def pem_of(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
