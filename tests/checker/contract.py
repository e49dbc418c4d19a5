"""What a step may make public, by instructions.h and record_format.h. No routine is trusted.

Each proof compares a value that the code computed with one that is built here from the definition.
"""

from checker import terms
from checker.cipher import (
    BLOCK,
    CIPHER_KEY,
    MAC_KEY,
    MASTER_KEY,
    cmac,
    derived_key,
    encrypt,
    end_of_blocks,
)
from checker.headers import MACHINE
from checker.memory import CORE, SLOT, SPAN_OFFSET, SPAN_SIZE, Store, field, offset_in_core
from checker.semantics import differing_words, low_ones
from checker.state import State
from checker.terms import (
    ZERO,
    Bits,
    Number,
    atom_of,
    bits_of,
    constant_of,
    joined,
    number_of,
    ones,
    part,
    shifted,
    split,
    summands,
    unknown,
    whole,
    xor,
)

# These may reveal one bit about the accumulator.
TESTS_OF_THE_ACCUMULATOR = {MACHINE.OP_REQUIRE_ZERO, MACHINE.OP_REQUIRE_NONZERO}

# No earlier instruction of the step has used this counter, or any above it.
FRESH_COUNTER = number_of(unknown(terms.COUNTER, 64))
RECORD_HEADER_SIZE = 32


def _sealing(number: Number) -> Number:
    return CORE + MACHINE.CORE_SEALINGS + number * MACHINE.SEALING_SIZE


OWN_SEALING = _sealing(number_of(SLOT))
CHECKPOINT_KEY = derived_key(MASTER_KEY, _sealing(Number(MACHINE.SEALING_CHECKPOINT)), CIPHER_KEY)


class Unproven(Exception):
    pass


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unproven(otherwise)


def require_origins(value: Bits, allowed: int, name: str) -> None:
    extra = value.origins & ~allowed
    require(not extra & terms.KEY, f"{name} depends on a key or a fresh pad")
    require(not extra, f"{name} depends on data that is not this instruction's to use")


def data_origins(state: State) -> int:
    """All that is decrypted is data, but for the next master key."""
    decrypted = terms.PUBLIC if state.opcode == MACHINE.OP_NEXT_MASTER else terms.KEYSTREAM
    return terms.ACCUMULATOR | terms.DATA | decrypted


# The record that the instruction names


def _place(member: int) -> Number:
    return CORE + field(OWN_SEALING + member, 32)


def _record_key(state: State, which: int) -> Bits:
    roots = {state.roots[slot == MACHINE.SEALING_OUTPUT] for slot in state.possible[SLOT]}
    require(len(roots) == 1, "the root does not depend on the sealing")
    return derived_key(roots.pop(), OWN_SEALING, which)


def _private_span() -> Number:
    return _place(MACHINE.SEALING_PRIVATE) + number_of(SPAN_OFFSET)


def _record_pad(state: State, block: int) -> Bits:
    """The counter block ends in one byte that is the block's number in the private part."""
    number = number_of(shifted(SPAN_OFFSET, 56 - 4, ones(64))) + (block << 56)
    return encrypt(_record_key(state, CIPHER_KEY), joined([ZERO, bits_of(number)], 64))


def _record_tag(state: State) -> tuple[Bits, Number]:
    """Its value and its address."""
    begin = _place(MACHINE.SEALING_START)
    end = end_of_blocks(begin, bits_of(_place(MACHINE.SEALING_TAG) - begin, 32))
    return cmac(_record_key(state, MAC_KEY), ZERO, begin, end, state.version), end


def next_master_key(state: State) -> Bits:
    pad = joined((_record_pad(state, block) for block in range(2)), BLOCK)
    return xor(pad, state.load(_private_span(), 2 * BLOCK))


# Stores


def prove_store(state: State, store: Store) -> str:
    """For a value that depends on a secret. Returns what it is."""
    if state.opcode == MACHINE.OP_RELEASE:
        require_origins(store.value, terms.ACCUMULATOR, "the result")
        _place_in_span(state, store, CORE + number_of(SPAN_OFFSET))
        return "result"
    if state.opcode == MACHINE.OP_TAG:
        require((store.value, store.address) == _record_tag(state), "it is not the record's CMAC")
        return "tag"
    blocks = split(store.value, BLOCK, max(store.width, BLOCK))
    if state.opcode == MACHINE.OP_PUT:
        first = _place_in_span(state, store, _private_span()) // 16
        for number, block in enumerate(blocks, first):
            _spend(state, block, _record_pad(state, number), terms.ACCUMULATOR)
        return "private part"
    for block in blocks:
        _spend(state, block, _slot_pad_in(block), data_origins(state))
    in_checkpoint = MACHINE.CORE_CHECKPOINT <= offset_in_core(store.address) < MACHINE.CORE_STEP
    require(in_checkpoint, "it lies outside the checkpoint")
    return "slot"


def _place_in_span(state: State, store: Store, begin: Number) -> int:
    """In bytes from its beginning."""
    place = store.address.beyond(begin)
    require(place in range(0, 512, 16), "it is not where the instruction says")
    words = store.width // 64
    within = part(low_ones(part(SPAN_SIZE, 3, 13)), place // 8, words)
    masked = words and store.words is not None and part(store.words, 0, words) == within
    fits = place + store.width // 8 <= min(state.possible[SPAN_SIZE])
    require(masked or fits, "it may be longer than the instruction says")
    return place


def _counter_of(pad: Bits) -> int | None:
    """How far the counter of a slot's pad lies beyond FRESH_COUNTER."""
    key, block = atom_of(pad, "AES", BLOCK).arguments
    counter, block_number = split(block, 64, BLOCK)
    if key != CHECKPOINT_KEY or constant_of(block_number) is None:
        return None
    return number_of(counter).beyond(FRESH_COUNTER)


def _slot_pad_in(block: Bits) -> Bits:
    pads = (whole(atom, BLOCK) for atom in summands(block, "AES", BLOCK))
    fresh = [pad for pad in pads if _counter_of(pad) is not None and _counter_of(pad) >= 0]
    require(fresh, "no pad of the checkpoint's key and a fresh counter covers it")
    return fresh[0]


def counters_used(state: State) -> int:
    counters = (_counter_of(pad) for pad in state.pads)
    return max((counter + 1 for counter in counters if counter is not None), default=0)


def _spend(state: State, block: Bits, pad: Bits, allowed: int) -> None:
    require(pad <= block, "the pad for its place in the record does not cover it")
    require(pad not in state.pads, "its pad has served before")
    require_origins(xor(block, pad), allowed, "the plaintext")
    state.pads |= {pad}


def prove_public_store(store: Store, in_frame: bool) -> None:
    """The proofs rely on return addresses, and on all that describes the step, staying put."""
    lowest = MACHINE.CORE_ARENA if in_frame else MACHINE.CORE_ARENA_END
    highest = MACHINE.CORE_STEP - store.width // 8
    require(lowest <= offset_in_core(store.address) <= highest, "")


# Verdicts


def prove_verdict(state: State, flags: Bits) -> str:
    """For a bit that is taken from secret flags. Returns what it is about."""
    state.verdicts += 1
    require(state.verdicts == 1, "it is the instruction's second")
    if state.opcode in TESTS_OF_THE_ACCUMULATOR:
        require_origins(flags, terms.ACCUMULATOR, "it")
        return "test of the accumulator"
    if state.opcode == MACHINE.OP_OPEN:
        _require_comparison(state, flags, *_record_tag(state))
        return "test of a tag"
    if state.opcode == MACHINE.OP_NEXT_MASTER:
        root, expected = next_master_key(state), _place(MACHINE.SEALING_START) + RECORD_HEADER_SIZE
    else:
        require(not state.running, "the machine's instruction has no verdict")
        root, expected = MASTER_KEY, CORE + MACHINE.CORE_MASTER
    check = derived_key(root, _sealing(Number(MACHINE.SEALING_CHECK)), CIPHER_KEY)
    _require_comparison(state, flags, part(check, 0, BLOCK), expected)
    return "test of a check value"


def _require_comparison(state: State, flags: Bits, value: Bits, address: Number) -> None:
    """Of the whole block at once, or a caller could guess it piece by piece."""
    expected = state.load(address, BLOCK)
    ways = {"kortest": differing_words(BLOCK, value, expected), "vptest": xor(value, expected)}
    tests = ((atom_of(flags, kind, 1), differences) for kind, differences in ways.items())
    is_right = any(test and test.arguments == (each, each) for test, each in tests)
    require(is_right, "it does not compare the whole of the right block with the right memory")
