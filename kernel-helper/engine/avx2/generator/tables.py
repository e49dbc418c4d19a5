# SPDX-License-Identifier: MIT
"""Tables that are read at a secret index. Every entry is loaded whole, whichever is wanted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from generator.assembler import at, call, listing, repeat, routine, word, x86, xmm

from . import slots
from .limbs import accumulator_from, broadcast, clear, like
from .names import (
    ARGUMENT,
    ARGUMENT_HIGH,
    CORE,
    EAX,
    ECX,
    EDI,
    EDX,
    ESI,
    FIELDS,
    LIMBS,
    PAD,
    RAX,
    RCX,
    RDI,
    RDX,
    REPEATS,
    SLOT,
    SLOT_BYTES,
    SPARE,
    TEMP,
    VECTOR_BYTES,
    Field,
    core,
)

CHUNK_ENTRIES = 16
DIGIT = RDI
WINDOW = LIMBS[-1]  # the 64 bits in whose lower half the digit begins
INDEX, CHOSEN = TEMP


def splat(value: int) -> str:
    return listing.constant(f"splat_{value}", [value] * 4)


def begin_digit() -> None:
    """From the digit's number in EDI. EDI = where it begins, and ESI = in which half limb."""
    x86.imul(EDI, core("DIGIT_BITS"))
    x86.mov(ESI, EDI)
    x86.shr(ESI, 5)
    x86.xor(WINDOW, WINDOW)


def look_for_digit(vectors: Sequence[str], first: int) -> None:
    """Each half of the window comes from one vector, or from none if it lies past the number."""
    places, halves, in_vector = SPARE[0], SPARE[1], xmm(TEMP[0])
    x86.vmovd(xmm(places), ESI)
    x86.vpbroadcastd(xmm(places), xmm(places))
    x86.vpaddd(xmm(places), xmm(places), listing.constant("next_half", [1 << 32] * 2))
    for number, vector in enumerate(vectors, first):
        x86.vpermd(halves, places, like(halves, vector))
        x86.vpsrld(in_vector, xmm(places), 3)
        words = [number << 32 | number] * 2
        x86.vpcmpeqd(in_vector, in_vector, listing.constant(f"vector_{number}", words))
        x86.vpand(in_vector, in_vector, xmm(halves))
        x86.vmovq(RCX, in_vector)
        x86.or_(WINDOW, RCX)


def finish_digit() -> None:
    x86.and_(EDI, 31)
    x86.shrx(DIGIT, WINDOW, RDI)
    x86.mov(ECX, core("DIGIT_BITS"))
    x86.bzhi(DIGIT, DIGIT, RCX)


def find_digit_of_power(field: Field) -> None:
    """DIGIT = the current repeat's, in the instruction's slot."""
    x86.movzbl(EAX, SLOT)
    x86.mov(RDI, REPEATS)
    begin_digit()
    for index, _ in slots.blocks_of(field.accumulator):
        slots.name_block(index)
        call("unseal_block")
        look_for_digit(PAD, 2 * index)
    finish_digit()


@contextmanager
def each_chunk(entry_bytes: int) -> Iterator[None]:
    """Of a table at RAX. In the body, INDEX = the digit less the number of the chunk's first."""
    broadcast(INDEX, DIGIT)
    x86.mov(ECX, core("DIGIT_BITS"))
    x86.sub(ECX, CHUNK_ENTRIES.bit_length() - 1)
    x86.shlx(ECX, word(1), ECX)
    with repeat(ECX):
        yield
        x86.vpsubq(INDEX, INDEX, splat(CHUNK_ENTRIES))
        x86.add(RAX, CHUNK_ENTRIES * entry_bytes)


def xor_entry(targets: Sequence[str], entry_bytes: int) -> None:
    """targets ^= the entry that DIGIT names, in a table at RAX."""
    with each_chunk(entry_bytes):
        for entry in range(CHUNK_ENTRIES):
            x86.vpcmpeqq(CHOSEN, INDEX, splat(entry))
            for index, target in enumerate(targets):
                part = like(target, SPARE[0])
                place = at(entry * entry_bytes + index * VECTOR_BYTES, RAX)
                x86.vpand(part, like(target, CHOSEN), place)
                x86.vpxor(target, target, part)


def choose_counter() -> None:
    """Fills PAD[0] with the counter of the power that DIGIT names."""
    counter = PAD[0]
    clear(counter)
    x86.lea(RAX, core("SLOT_COUNTERS + 8 * SLOT_POWERS"))
    with each_chunk(8):
        for first in range(0, CHUNK_ENTRIES, 4):
            x86.vpcmpeqq(CHOSEN, INDEX, listing.constant(f"from_{first}", range(first, first + 4)))
            x86.vpand(CHOSEN, CHOSEN, at(8 * first, RAX))
            x86.vpor(counter, counter, CHOSEN)
    for across in (x86.vpermq, x86.vpshufd):
        across(CHOSEN, counter, 0x4E)
        x86.vpor(counter, counter, CHOSEN)


def emit_unseal_power() -> None:
    with routine("unseal_power", "Like unseal_block, for the power that DIGIT names"):
        choose_counter()
        call("keystream")
        x86.shl(EDX, 4)
        x86.lea(RAX, at(f"CORE_CHECKPOINT + SLOT_POWERS * {SLOT_BYTES}", CORE, RDX))
        xor_entry(PAD, SLOT_BYTES)


def emit_select(field: Field) -> None:
    with routine(f"select_{field}", "OP_SELECT"):
        call(f"read_slot_{field}")
        x86.movzwl(EAX, ARGUMENT_HIGH)
        x86.movzwl(EDI, ARGUMENT)
        x86.imul(EAX, core("BLOCK_SIZE"))
        x86.add(RAX, core("TABLE"))
        begin_digit()
        look_for_digit(field.operand, 0)
        finish_digit()
        clear(*field.accumulator)
        xor_entry(field.accumulator, field.size)
        accumulator_from(field, field.accumulator)


def emit_routines() -> None:
    listing.require("CHUNK_ENTRIES", CHUNK_ENTRIES)
    emit_unseal_power()
    for field in FIELDS:
        if not field.is_long:
            emit_select(field)
