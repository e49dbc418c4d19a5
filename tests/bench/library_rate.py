"""Prints the signatures that the OpenSSL inside `cryptography` makes in a second of CPU time."""

import sys
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

CURVES = {"p256": ec.SECP256R1, "p384": ec.SECP384R1, "p521": ec.SECP521R1}
CURVES["secp256k1"] = ec.SECP256K1
HASHED = utils.Prehashed(hashes.SHA256())


def key_and_options(key_type):
    if key_type.startswith("rsa-"):
        return rsa.generate_private_key(65537, int(key_type[4:])), (padding.PKCS1v15(), HASHED)
    if key_type == "ed25519":
        return ed25519.Ed25519PrivateKey.generate(), ()
    return ec.generate_private_key(CURVES[key_type]()), (ec.ECDSA(HASHED),)


def main(key_type, seconds):
    key, options = key_and_options(key_type)
    count, start = 0, time.process_time()
    while time.process_time() < start + float(seconds):
        for _ in range(16):
            key.sign(bytes(32), *options)
        count += 16
    print(count / (time.process_time() - start))


main(*sys.argv[1:])
