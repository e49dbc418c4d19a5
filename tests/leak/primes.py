"""The secrets of the search that made an RSA key, by the engine's primes.h and rsa_search.c."""

import re
import struct
from collections.abc import Iterator

from cryptography.hazmat.primitives.serialization import load_pem_public_key

from leak import records
from leak.needles import Needles
from leak.scan import Recording, mapped
from leak.watched import Watched

LABEL = b"factors"
# The KDF's input for a draw: the search's seed, the candidate's place and the draw's number.
SEED = re.compile(LABEL + rb"\x00(.{32}).{4}\x00{4}.\x00{7}\x00\x00\x02\x00", re.DOTALL)
MOST_CANDIDATES = 30_000  # Two primes of 2048 bits take 1,400 on average.
MOST_ROUNDS = 8


def keys_of_draw(master_key: bytes, seed: bytes, place: int, number: int) -> bytes:
    return records.derive(master_key, LABEL, seed + struct.pack("<QQ", place, number))


def candidate_of(keys: bytes, size: int) -> int:
    drawn = int.from_bytes(records.ctr(keys, bytes(size)), "little")
    return 3 << 8 * size - 2 | drawn >> 4 << 2 | 3


def add_working_forms(needles: Needles, key: records.Plain) -> None:
    """What a search computes from the primes that it accepts, beyond the fields of the key."""
    p, q, size = key.private["p"], key.private["q"], key.shape.field_size
    needles.add_number("private key: p + q", p + q)
    needles.add_number("private key: p - q", abs(p - q))
    for prime in (p, q):
        # As drawn it is 4p, and Miller-Rabin halves it. Eight shifts meet every place in a byte.
        for shift in range(8):
            needles.add_number("private key: a prime, shifted", prime << shift >> 4)
        needles.add_number("private key: a prime, negated", -prime % (1 << 8 * size))
        for small in (-1, 2):
            needles.add_montgomery_forms("private key: a multiple of R", small, prime, size)


def learn_key(watched: Watched, public_pem: bytes) -> records.Plain:
    modulus = load_pem_public_key(public_pem).public_numbers().n
    (key,) = (each for each in watched.learn_store() if each.public(0) == modulus)
    add_working_forms(watched.needles, key)
    return key


def _places_of_primes(master_key: bytes, seed: bytes, key: records.Plain) -> Iterator[int]:
    for place in range(MOST_CANDIDATES):
        candidate = candidate_of(keys_of_draw(master_key, seed, place, 0), key.shape.field_size)
        if candidate in (key.private["p"], key.private["q"]):
            yield place


def learn_search(watched: Watched, key: records.Plain, recording: Recording) -> None:
    """The keys that the two primes and their bases came from. A read must have met the search."""
    watched.learn_from(recording)
    with mapped(recording.path) as memory:
        seeds = set(SEED.findall(memory))
    needles = watched.needles
    assert len(seeds) == 1, f"the reads met {len(seeds)} searches for primes"
    seed, master_key, size = seeds.pop(), needles.master_keys[-1], key.shape.field_size
    places = _places_of_primes(master_key, seed, key)
    for prime in (key.private["p"], key.private["q"]):
        place = next(places, None)
        assert place is not None, "that search did not make this key"
        for number in range(1 + MOST_ROUNDS):
            keys = keys_of_draw(master_key, seed, place, number)
            needles.add_aes_keys("derived key: factors", keys[:32])
            if number > 0:
                base = int.from_bytes(records.ctr(keys, bytes(2 * size)), "little")
                needles.add_residue("private key: a base, reduced", base % prime, prime, size)
