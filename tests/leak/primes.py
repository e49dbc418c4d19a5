"""The secrets of the search that made an RSA key, by the engine's primes.h and rsa_search.c."""

import re
import statistics
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from cryptography.hazmat.primitives.serialization import load_pem_public_key

from leak import records
from leak.needles import Needles
from leak.scan import Recording, mapped

if TYPE_CHECKING:
    from leak.watched import Watched

LABEL = b"factors"
# The KDF's input for a draw: the seed, the candidate's place, the draw's number and the sequence.
SEED = re.compile(LABEL + rb"\x00(.{32}).{5}\x00{3}.{4}\x00{6}\x02\x00", re.DOTALL)
MOST_CANDIDATES = 30_000  # Two primes of 2048 bits take 1,400 on average.
MOST_ROUNDS = 8


class Place(NamedTuple):
    seed: bytes
    candidate: int
    sequence: int = 0  # For q, one more than p's candidate.


def keys_of_draw(master_key: bytes, place: Place, number: int = 0) -> bytes:
    context = place.seed + struct.pack("<IIQ", place.candidate, number, place.sequence)
    return records.derive(master_key, LABEL, context)


def candidate_of(keys: bytes, size: int) -> int:
    drawn = int.from_bytes(records.ctr(keys, bytes(size)), "little")
    return 3 << 8 * size - 2 | drawn >> 4 << 2 | 3


def candidate_at(master_key: bytes, place: Place, size: int) -> int:
    return candidate_of(keys_of_draw(master_key, place), size)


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


def learn_key(watched: "Watched", public_pem: bytes) -> records.Plain:
    modulus = load_pem_public_key(public_pem).public_numbers().n
    (key,) = (each for each in watched.learn_store() if each.public(0) == modulus)
    add_working_forms(watched.needles, key)
    return key


def find_primes(
    master_key: bytes, seed: bytes, size: int, is_prime: Callable[[int], bool]
) -> dict[int, Place]:
    """p and q, each with its place."""
    found: dict[int, Place] = {}
    sequence = 0
    for index in range(MOST_CANDIDATES):
        place = Place(seed, index, sequence)
        if is_prime(candidate := candidate_at(master_key, place, size)):
            found[candidate], sequence = place, index + 1
        if len(found) == 2:
            return found
    raise AssertionError("that search did not make this key")


def add_draws(needles: Needles, master_key: bytes, size: int, primes: dict[int, Place]) -> None:
    """The keys that the primes and their bases came from."""
    for prime, place in primes.items():
        for number in range(1 + MOST_ROUNDS):
            keys = keys_of_draw(master_key, place, number)
            needles.add_aes_keys("derived key: factors", keys[:32])
            if number > 0:
                base = int.from_bytes(records.ctr(keys, bytes(2 * size)), "little")
                needles.add_residue("private key: a base, reduced", base % prime, prime, size)


def learn_search(watched: "Watched", key: records.Plain, recording: Recording) -> None:
    """A read must have met the search."""
    watched.learn_from(recording)
    with mapped(recording.path) as memory:
        seeds = SEED.findall(memory)
    assert seeds, "the reads met no search for primes"
    master_key, size = watched.needles.master_keys[-1], key.shape.field_size
    factors = {key.private["p"], key.private["q"]}
    # A read can meet the slot while it is being written, with the blinder's seed still in it.
    primes = find_primes(master_key, statistics.mode(seeds), size, factors.__contains__)
    add_draws(watched.needles, master_key, size, primes)
