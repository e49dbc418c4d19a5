# SPDX-License-Identifier: MIT
"""Slots. Two are held in registers, and the rest lie in the checkpoint under counter mode."""

from collections.abc import Callable

from generator.assembler import at, call, routine, testing_only, unless, x86

from .cipher import COUNTER_BLOCK, take_key
from .names import (
    CHECKPOINT_KEY,
    CORE,
    COUNTER,
    EAX,
    ESI,
    HELD,
    R9,
    RAX,
    RSI,
    SLOT,
    SLOT_BYTES,
    SUM,
    A,
    B,
    vectors_at,
)
from .operands import move

SLOT_COUNTER = at("CORE_SLOT_COUNTERS", CORE, RAX, 8)
PAD_LOG = "pudica_test_hooks(%rip)"

# All that is in registers, and goes to the checkpoint between two steps.
IN_REGISTERS = {"SLOT_ACCUMULATOR": A, **HELD}


def name_slot(slot: str | None) -> None:
    """EAX = a slot of instructions.h, or the one that the instruction names."""
    if slot:
        x86.mov(EAX, f"${slot}")
    else:
        x86.movzbl(EAX, SLOT)


def name_next_slot() -> None:
    name_slot(None)
    x86.inc(EAX)


def unseal(target: list[str]) -> None:
    """target = slot EAX, from the checkpoint."""
    call("slot_keystream")
    for limbs, pad, sealed in zip(target, SUM, vectors_at(RSI), strict=True):
        x86.vpxorq(limbs, pad, sealed)


def suspend() -> None:
    move(B, A)
    for slot, registers in (HELD | {"SLOT_ACCUMULATOR": B}).items():
        move(A, registers)
        name_slot(slot)
        call("seal_slot")


def resume() -> None:
    for slot, registers in IN_REGISTERS.items():
        name_slot(slot)
        unseal(registers)
    call("invert_modulus")


def return_if_held(use: Callable[[list[str]], None]) -> None:
    name_slot(None)
    for slot, registers in HELD.items():
        x86.cmp(EAX, f"${slot}")
        with unless("ne"):
            use(registers)
            x86.RET()


def emit_routines() -> None:
    with routine("read_slot", "B = the instruction's slot"):
        return_if_held(lambda held: move(B, held))
        unseal(B)

    with routine("write_slot", "The instruction's slot = A", then="seal_slot"):
        return_if_held(lambda held: move(held, A))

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

    with routine("slot_keystream", "SUM = the keystream of slot EAX; RSI = the slot", "keystream"):
        x86.vpbroadcastq(COUNTER_BLOCK, SLOT_COUNTER)
        x86.vpsrldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)
        x86.imul(ESI, EAX, SLOT_BYTES)
        x86.lea(RSI, at("CORE_CHECKPOINT", CORE, RSI))
        take_key(CHECKPOINT_KEY)
