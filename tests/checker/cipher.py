"""AES-256, CMAC and the KDF as symbolic values, from FIPS 197, SP 800-38B and record_format.h.

Instructions build AES from rounds. The result is recognised as an encryption only if it has all
fourteen, and their keys are the schedule of one key. Anything less is an unknown secret.
"""

from checker import terms
from checker.headers import MACHINE
from checker.memory import Version, load, loads_in
from checker.terms import (
    ZERO,
    Atom,
    Bits,
    Number,
    atom_of,
    constant,
    constant_of,
    function,
    joined,
    number_of,
    ones,
    part,
    remembered,
    repeated,
    shifted,
    split,
    summands,
    unknown,
    whole,
    xor,
)

BLOCK, KEY_BITS, ROUNDS = 128, 256, 14
# The number of the KDF's first block of each.
CIPHER_KEY, MAC_KEY = 1, 3

MASTER_KEY = unknown(terms.KEY, KEY_BITS)
# Each is the master key until a program replaces it.
READING_ROOT, WRITING_ROOT = unknown(terms.KEY, KEY_BITS), unknown(terms.KEY, KEY_BITS)


def _sub_word(word: Bits) -> Bits:
    return repeated(whole(function("SubWord", word, origins=word.origins), 32), 32, BLOCK)


def _nonlinear_part(previous: Bits, index: int) -> Bits:
    word = part(previous, 96, 32)
    if index % 2:
        return _sub_word(word)
    rotated = xor(part(word, 8, 24), shifted(word, 24, ones(32)))
    return xor(_sub_word(rotated), repeated(constant(1 << index // 2 - 1), 32, BLOCK))


@remembered
def schedule(key: Bits) -> tuple[Bits, ...]:
    keys = split(key, BLOCK, KEY_BITS)
    for index in range(2, ROUNDS + 1):
        sums = (shifted(keys[-2], bits, ones(BLOCK)) for bits in range(0, BLOCK, 32))
        keys.append(xor(*sums, _nonlinear_part(keys[-1], index)))
    return tuple(keys)


@remembered
def _keys_behind(round_keys: tuple[Bits, ...], width: int) -> list[Bits | None]:
    """For each block of a vector, the key whose schedule these are from the second on."""
    found = []
    for keys in zip(*(split(vector, BLOCK, width) for vector in round_keys), strict=True):
        sums = xor(keys[1], _nonlinear_part(keys[0], 2))
        key = joined([xor(sums, shifted(sums, 32, ones(BLOCK))), keys[0]], BLOCK)
        found.append(key if schedule(key)[1:] == keys else None)
    return found


def middle_round(width: int, state: Bits, key: Bits) -> Bits:
    return whole(Atom(state.origins | key.origins, "round", (state, key)), width)


@remembered
def _substituted(width: int, state: Bits) -> Bits | None:
    """ShiftRows does nothing to four equal words, which is how a key schedule gets SubWord."""
    words = [part(block, 0, 32) for block in split(state, BLOCK, width)]
    if state != joined((repeated(word, 32, BLOCK) for word in words), BLOCK):
        return None
    return joined(map(_sub_word, words), BLOCK)


def last_round(width: int, state: Bits, key: Bits) -> Bits | None:
    if not atom_of(state, "round", width):
        substituted = _substituted(width, state)
        return None if substituted is None else xor(substituted, key)
    round_keys = [key]
    while len(round_keys) < ROUNDS:
        if not (atom := atom_of(state, "round", width)):
            return None
        state, key = atom.arguments
        round_keys.insert(0, key)
    keys = _keys_behind(tuple(round_keys), width)
    if None in keys:
        return None
    pairs = zip(keys, split(state, BLOCK, width), strict=True)
    return joined((encrypt(key, xor(block, part(key, 0, BLOCK))) for key, block in pairs), BLOCK)


@remembered
def encrypt(key: Bits, block: Bits) -> Bits:
    if chained := _next_in_chain(key, block):
        return chained
    origins = block.origins | key.origins
    # This is the only way by which a key's influence becomes data.
    if _is_cipher_key(key) and not block.origins & terms.COUNTER:
        origins = block.origins | terms.KEYSTREAM
    return whole(function("AES", key, block, origins=origins), BLOCK)


def chain(key: Bits, first: Bits, begin: Number, end: Number, version: Version) -> Bits:
    """The CBC-MAC of a stretch of memory, with the constant `first` XORed into its first block."""
    if begin == end:
        return first
    return whole(function("chain", key, first, begin, end, version, origins=key.origins), BLOCK)


def cmac(key: Bits, first: Bits, begin: Number, end: Number, version: Version) -> Bits:
    return whole(function("CMAC", key, first, begin, end, version, origins=key.origins), BLOCK)


def _next_in_chain(key: Bits, block: Bits) -> Bits | None:
    """The encryption of the block, if that takes a CMAC one block of memory further."""
    for address, version in loads_in(block, BLOCK):
        rest = xor(block, load(address, BLOCK, version))
        if constant_of(rest) is not None:
            return chain(key, rest, address, address + 16, version)
        for atom in summands(rest, "chain", BLOCK):
            _, first, begin, _, _ = atom.arguments
            subkey = xor(rest, chain(key, first, begin, address, version))
            if subkey in (ZERO, _subkey(key)):
                return (cmac if subkey else chain)(key, first, begin, address + 16, version)
    return None


@remembered
def _subkey(key: Bits) -> Bits:
    """AES(0), doubled in GF(2^128). The block is big-endian."""
    value = encrypt(key, ZERO)
    doubled = shifted(value, 1, int.from_bytes(b"\xfe" * 16))
    carries = shifted(value, -15, int.from_bytes(b"\x01" * 15))
    feedback = (shifted(part(value, 7, 1), 120 + bit, ones(BLOCK)) for bit in (0, 1, 2, 7))
    return xor(doubled, carries, *feedback)


def end_of_blocks(begin: Number, size: Bits) -> Number:
    return begin + number_of(part(size, 4, 28)) * 16


@remembered
def derived_key(root: Bits, sealing: Number, first_block: int) -> Bits:
    begin = sealing + MACHINE.SEALING_KDF_INPUT
    end = end_of_blocks(begin, load(sealing + MACHINE.SEALING_KDF_SIZE, 32))
    numbers = (constant(block << 24) for block in (first_block, first_block + 1))
    return joined((cmac(root, number, begin, end, None) for number in numbers), BLOCK)


@remembered
def _is_cipher_key(key: Bits) -> bool:
    if not (atom := atom_of(part(key, 0, BLOCK), "CMAC", BLOCK)):
        return False
    root, _, begin, _, _ = atom.arguments
    is_root = root in (MASTER_KEY, READING_ROOT, WRITING_ROOT)
    return is_root and key == derived_key(root, begin + -MACHINE.SEALING_KDF_INPUT, CIPHER_KEY)
