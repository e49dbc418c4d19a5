"""The forms in which a secret could lie in memory."""

import base64
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

FRAGMENT_SIZE = 16
LIMB_BITS = 52
VECTORS = 5


class Form(NamedTuple):
    name: str
    content: bytes
    fragment_size: int = FRAGMENT_SIZE


def byte_forms(secret: bytes) -> Iterator[Form]:
    """Both byte orders, and base64 at each of its three alignments.

    Sixteen characters of base64 count as a fragment, though they hold only 12 bytes. So the line
    breaks of PEM cannot hide one, unless it is all that is left of the key.
    """
    yield Form("bytes", secret)
    yield Form("reversed", secret[::-1])
    for skip in range(3):
        whole_groups = secret[skip : len(secret) - (len(secret) - skip) % 3]
        yield Form("base64", base64.b64encode(whole_groups))


def hash_words(secret: bytes) -> Form:
    """How SHA-512 holds its input and its state."""
    return Form("SHA-512 words", words(list(struct.unpack(f">{len(secret) // 8}Q", secret))))


def limbs_of(number: int) -> list[int]:
    return [
        number >> bit & (1 << LIMB_BITS) - 1 for bit in range(0, number.bit_length(), LIMB_BITS)
    ]


def words(limbs: list[int]) -> bytes:
    return struct.pack(f"<{len(limbs)}Q", *limbs)


def single_limbs(limbs: list[int]) -> Form:
    """A short limb could be anything, such as a count."""
    return Form("52-bit limb", words([limb for limb in limbs if limb >> 44]), 8)


def significant_bytes(number: int) -> bytes:
    """Little-endian, without the zeros that fill a field: those are all over memory."""
    return number.to_bytes((number.bit_length() + 7) // 8, "little")


def limb_forms(number: int) -> Iterator[Form]:
    """How the engines hold a number: in 64-bit limbs, and in 52-bit limbs.

    The AVX-512 engine puts limb j in vector j % 5, next to other numbers' limbs. To be blind to no
    arrangement, one whole limb at an aligned address counts as a fragment.
    """
    limbs = limbs_of(number)
    yield Form("64-bit limbs", significant_bytes(number))
    yield single_limbs(limbs)
    yield Form("52-bit limbs", words(limbs))
    for vector in range(VECTORS):
        yield Form("52-bit limbs, transposed", words(limbs[vector::VECTORS]))


def number_forms(number: int) -> Iterator[Form]:
    yield from byte_forms(significant_bytes(number)[::-1])
    yield from (form for form in limb_forms(number) if form.name != "64-bit limbs")


def radixes(field_size: int) -> tuple[int, int]:
    """Montgomery's R in 64-bit limbs, and in the AVX-512 engine."""
    lane_bits = VECTORS * LIMB_BITS
    return 1 << 8 * field_size, 1 << lane_bits * (8 * field_size // lane_bits + 1)


def montgomery_forms(number: int, modulus: int, field_size: int) -> Iterator[Form]:
    """The AVX-512 engine reduces only to below three times the modulus, so it has three."""
    portable, registers = (number * radix % modulus for radix in radixes(field_size))
    yield Form("Montgomery, 64-bit limbs", significant_bytes(portable))
    for value in range(registers, 3 * modulus, modulus):
        for form in limb_forms(value):
            yield form._replace(name=f"Montgomery, {form.name}")


@cache
def _s_box() -> list[int]:
    powers = [1]  # of 3, which generates GF(2^8)
    for _ in range(254):
        last = powers[-1]
        powers.append(last ^ last << 1 ^ (0x11B if last & 0x80 else 0))
    box = [0x63] * 256
    for exponent, value in enumerate(powers):
        inverse = powers[-exponent]
        spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4
        box[value] = (spread ^ spread >> 8 ^ 0x63) & 0xFF
    return box


def key_schedule(key: bytes) -> bytes:
    """The fifteen round keys of AES-256, of which any two in a row give the key away."""
    schedule = bytearray(key)
    while len(schedule) < 240:
        word = schedule[-4:]
        if len(schedule) % 16 == 0:
            word = bytearray(_s_box()[byte] for byte in word)
        if len(schedule) % 32 == 0:
            word = word[1:] + word[:1]
            word[0] ^= 1 << len(schedule) // 32 - 1
        schedule += bytes(a ^ b for a, b in zip(word, schedule[-32:-28], strict=True))
    return bytes(schedule)
