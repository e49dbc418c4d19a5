"""Ed25519's arithmetic, from RFC 8032. OpenSSL takes only seeds, and a record holds a scalar."""

import hashlib

PRIME = 2**255 - 19
ORDER = 2**252 + 0x14DEF9DEA2F79CD65812631A5CF5D3ED
SIZE = 32

Point = tuple[int, int]

_D = -121665 * pow(121666, -1, PRIME) % PRIME
_BASE = (
    0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A,
    4 * pow(5, -1, PRIME) % PRIME,
)


def _add(first: Point, second: Point) -> Point:
    (x1, y1), (x2, y2) = first, second
    cross = _D * x1 * x2 * y1 * y2
    x = (x1 * y2 + x2 * y1) * pow(1 + cross, -1, PRIME)
    y = (y1 * y2 + x1 * x2) * pow(1 - cross, -1, PRIME)
    return x % PRIME, y % PRIME


def times_base(scalar: int) -> Point:
    total = (0, 1)
    for bit in f"{scalar:b}":
        total = _add(total, total)
        if bit == "1":
            total = _add(total, _BASE)
    return total


def encode(point: Point) -> bytes:
    x, y = point
    return (y | (x & 1) << 255).to_bytes(SIZE, "little")


def scalar_of(seed: bytes) -> int:
    half = int.from_bytes(hashlib.sha512(seed).digest()[:SIZE], "little")
    return half & (1 << 254) - 8 | 1 << 254


def challenge(commitment: bytes, public_key: Point, message: bytes) -> int:
    """Of the pure scheme. The commitment is R, the first half of a signature."""
    digest = hashlib.sha512(commitment + encode(public_key) + message).digest()
    return int.from_bytes(digest, "little")
