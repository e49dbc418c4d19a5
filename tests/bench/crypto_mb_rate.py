"""Prints the signatures that Intel's crypto_mb makes in a second of CPU time, eight at once.

It has no blinding, check or protection, and is given its nonces: it shows what the core can do.
"""

import ctypes
import secrets
import sys
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, utils

LIBRARY = ctypes.CDLL("libcrypto_mb.so")
CURVES = {"p256": ec.SECP256R1, "p384": ec.SECP384R1, "p521": ec.SECP521R1}
DIGEST = bytes(range(1, 33))
AT_ONCE = 8


def each(data):
    """Pointers to eight copies."""
    buffers = [ctypes.create_string_buffer(data, len(data)) for _ in range(AT_ONCE)]
    pointers = (ctypes.c_void_p * AT_ONCE)(*map(ctypes.addressof, buffers))
    pointers.buffers = buffers
    return pointers


def in_words(number, bits):
    return each(number.to_bytes((bits + 63) // 64 * 8, "little"))


def rsa_call(bits):
    key = rsa.generate_private_key(65537, bits).private_numbers()
    LIBRARY.mbx_RSA_private_crt_Method.restype = ctypes.c_void_p
    method = ctypes.c_void_p(LIBRARY.mbx_RSA_private_crt_Method(bits))
    room = ctypes.create_string_buffer(LIBRARY.mbx_RSA_Method_BufSize(method))
    message, result = secrets.randbits(bits - 2), each(bytes(bits // 8))
    numbers = (in_words(x, bits // 2) for x in (key.p, key.q, key.dmp1, key.dmq1, key.iqmp))

    def verify():
        assert pow(int.from_bytes(result.buffers[-1]), 65537, key.public_numbers.n) == message

    arguments = [each(message.to_bytes(bits // 8)), result, *numbers, bits, method, room]
    return LIBRARY.mbx_rsa_private_crt_mb8, arguments, verify


def ecdsa_call(key_type):
    key = ec.generate_private_key(CURVES[key_type]())
    size = (key.key_size + 7) // 8
    r, s = each(bytes(size)), each(bytes(size))
    scalars = (secrets.randbits(key.key_size - 1), key.private_numbers().private_value)

    def verify():
        signature = utils.encode_dss_signature(*(int.from_bytes(x.buffers[-1]) for x in (r, s)))
        key.public_key().verify(signature, DIGEST, ec.ECDSA(utils.Prehashed(hashes.SHA256())))

    arguments = [r, s, each(DIGEST.rjust(size, b"\0"))]
    arguments += [*(in_words(x, key.key_size) for x in scalars), None]
    return LIBRARY[f"mbx_nist{key_type}_ecdsa_sign_mb8"], arguments, verify


def ed25519_call():
    key = ed25519.Ed25519PrivateKey.generate()
    r, s = each(bytes(32)), each(bytes(32))
    sizes = (ctypes.c_uint32 * AT_ONCE)(*[len(DIGEST)] * AT_ONCE)
    halves = each(key.private_bytes_raw()), each(key.public_key().public_bytes_raw())

    def verify():
        key.public_key().verify(r.buffers[-1].raw + s.buffers[-1].raw, DIGEST)

    return LIBRARY.mbx_ed25519_sign_mb8, [r, s, each(DIGEST), sizes, *halves], verify


def call_for(key_type):
    if key_type.startswith("rsa-"):
        return rsa_call(int(key_type[4:]))
    return ed25519_call() if key_type == "ed25519" else ecdsa_call(key_type)


def main(key_type, seconds):
    function, arguments, verify = call_for(key_type)
    count, start = 0, time.process_time()
    while time.process_time() < start + float(seconds):
        for _ in range(4):
            assert function(*arguments) == 0
        count += 4 * AT_ONCE
    rate = count / (time.process_time() - start)
    verify()
    print(rate)


main(*sys.argv[1:])
