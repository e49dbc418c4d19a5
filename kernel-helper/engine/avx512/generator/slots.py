# SPDX-License-Identifier: MIT
"""Slots, which lie in the checkpoint under counter mode, and tables read at a secret index."""

from .assembler import (
    at,
    call,
    clear,
    repeat,
    routine,
    splat,
    testing_only,
    unless,
    word,
    x86,
)
from .cipher import COUNTER_BLOCK
from .names import (
    CORE,
    COUNTER,
    DIGIT_VALUES,
    EAX,
    ECX,
    EDX,
    ESI,
    K1,
    LANE_NUMBERS,
    LIMB_BITS,
    R9,
    RAX,
    RCX,
    RDI,
    RDX,
    RSI,
    SLOT,
    SLOT_BYTES,
    SUM,
    TEMP,
    VECTOR_BYTES,
    A,
    B,
    core,
)

SLOT_COUNTER = at("CORE_SLOT_COUNTERS", CORE, RAX, 8)
PAD_LOG = "pudica_test_hooks(%rip)"
OR_WITH_AND_OF_OTHERS = 0xF8

DIGIT, SPARE, BIT = TEMP[1:4]


def vectors_at(base: str) -> list[str]:
    return [at(VECTOR_BYTES * index, base) for index in range(len(SUM))]


def name_slot(slot: str | None) -> None:
    """EAX = a slot of instructions.h, or the one that the instruction names."""
    if slot:
        x86.mov(EAX, f"${slot}")
    else:
        x86.movzbl(EAX, SLOT)


def name_next_slot() -> None:
    name_slot(None)
    x86.inc(EAX)


def unseal(target: list[str], slot: str | None = None) -> None:
    name_slot(slot)
    unseal_numbered(target)


def unseal_numbered(target: list[str]) -> None:
    call("slot_keystream")
    for limbs, pad, sealed in zip(target, SUM, vectors_at(RSI), strict=True):
        x86.vpxorq(limbs, pad, sealed)


def seal(slot: str | None = None) -> None:
    name_slot(slot)
    call("seal_slot")


def emit_sealing() -> None:
    with routine("slot_keystream", "SUM = the keystream of slot EAX; RSI = the slot", "keystream"):
        x86.vpbroadcastq(COUNTER_BLOCK, SLOT_COUNTER)
        x86.vpsrldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)
        x86.imul(ESI, EAX, SLOT_BYTES)
        x86.lea(RSI, at("CORE_CHECKPOINT", CORE, RSI))

    with routine("seal_slot", "Slot EAX = A, under a new counter. Makes the ciphertext public"):
        x86.mov(SLOT_COUNTER, COUNTER)
        x86.inc(COUNTER)
        call("slot_keystream")
        with testing_only():
            x86.mov(R9, PAD_LOG)
            x86.test(R9, R9)
            with unless("z"):
                for logged, pad in zip(vectors_at(R9), SUM, strict=True):
                    x86.vmovdqu64(logged, pad)
                x86.addq(PAD_LOG, SLOT_BYTES)
        for limbs, pad, sealed in zip(A, SUM, vectors_at(RSI), strict=True):
            x86.vpxorq(pad, pad, limbs)
            x86.vmovdqa64(sealed, pad)


def or_within_columns(register: str) -> None:
    """Every lane = the OR of its column's lanes."""
    x86.mov(ECX, core("LANES"))
    x86.dec(ECX)
    for distance in (1, 2, 4):
        x86.mov(EDX, ECX)
        x86.and_(EDX, distance)
        x86.vpbroadcastq(SPARE, RDX)
        x86.vpxorq(SPARE, SPARE, LANE_NUMBERS)
        x86.vpermq(SPARE, SPARE, register)
        x86.vporq(register, register, SPARE)


def emit_digit() -> None:
    """No digit straddles two limbs, and a shift that is negative or too long gives zero."""
    with routine("digit", "DIGIT = the digit at BIT of the instruction's slot, column by column"):
        unseal(SUM)
        x86.vpsubq(BIT, BIT, core("LANE_BIT"))
        clear(DIGIT)
        x86.vpbroadcastq(TEMP[0], word(DIGIT_VALUES - 1))
        for limbs in SUM:
            x86.vpsrlvq(SPARE, limbs, BIT)
            x86.vpternlogq(DIGIT, SPARE, TEMP[0], OR_WITH_AND_OF_OTHERS)
            x86.vpsubq(BIT, BIT, splat(LIMB_BITS))
        or_within_columns(DIGIT)


def emit_scan() -> None:
    """Reads all of every entry. A masked load could skip lines, so the choice is an AND."""
    chosen = SPARE
    formula = "B = entry DIGIT of the table at RDI; COUNTER_BLOCK = the counter of that power"
    with routine("scan", formula):
        clear(*B, COUNTER_BLOCK)
        x86.lea(RDX, core("SLOT_COUNTERS + 8 * SLOT_POWERS"))
        with repeat(RCX, DIGIT_VALUES):
            x86.vptestnmq(K1, DIGIT, DIGIT)
            x86.vpmovm2q(chosen, K1)
            for limbs, entry in zip(B, vectors_at(RDI), strict=True):
                x86.vpternlogq(limbs, chosen, entry, OR_WITH_AND_OF_OTHERS)
            x86.vpternlogq(COUNTER_BLOCK, chosen, at(0, RDX) + "{1to8}", OR_WITH_AND_OF_OTHERS)
            x86.vpsubq(DIGIT, DIGIT, splat(1))
            x86.add(RDI, SLOT_BYTES)
            x86.add(RDX, 8)
        x86.vpsrldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)


def emit_routines() -> None:
    emit_sealing()
    emit_digit()
    emit_scan()
