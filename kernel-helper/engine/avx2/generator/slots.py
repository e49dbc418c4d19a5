# SPDX-License-Identifier: MIT
"""Slots. Those that Field does not hold lie in the checkpoint, under counter mode."""

from collections.abc import Callable, Iterator, Sequence

from generator.assembler import at, call, routine, unless, x86

from .cipher import log_pads
from .limbs import accumulator_from, accumulator_to_vectors, clear, like, move
from .names import (
    BLOCK_BYTES,
    CORE,
    COUNTER,
    EAX,
    EDX,
    FIELDS,
    PAD,
    RAX,
    RDX,
    SLOT,
    SLOT_BYTES,
    SLOT_COUNTER,
    VECTOR_BYTES,
    Field,
)

# The cipher's own blocks have 16 bytes. A block's place from the start of its slot is its number
# modulo PLACES, so that one counter can cover many blocks that lie in one place in turn.
NUMBERS_PER_BLOCK = BLOCK_BYTES // 16
PLACES = 16

COUNTER_OF_SLOT = at("CORE_SLOT_COUNTERS", CORE, RAX, 8)


def blocks_of(vectors: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    return enumerate(vectors[first : first + 2] for first in range(0, len(vectors), 2))


def name_block(index: int) -> None:
    x86.mov(EDX, NUMBERS_PER_BLOCK * index)


def take_counter(cell: str) -> None:
    """Gives slot EAX a new counter, and copies that to the cell."""
    x86.mov(RDX, COUNTER)
    x86.mov(cell, RDX)
    x86.mov(COUNTER_OF_SLOT, RDX)
    x86.inc(RDX)
    x86.mov(COUNTER, RDX)


def seal_block(cell: str, index: int, vectors: Sequence[str]) -> None:
    """That block of slot EAX = the vectors, encrypted under the cell's counter."""
    x86.vpbroadcastq(PAD[0], cell)
    name_block(index)
    call("keystream")
    log_pads(*PAD)
    x86.imul(EDX, EAX, SLOT_BYTES)
    for half, vector in enumerate(vectors):
        pad, offset = like(vector, PAD[half]), index % PLACES * BLOCK_BYTES + half * VECTOR_BYTES
        x86.vpxor(pad, pad, vector)
        x86.vmovdqa(at(f"CORE_CHECKPOINT + {offset}", CORE, RDX), pad)


def unseal(vectors: Sequence[str]) -> None:
    """The vectors = slot EAX, from the checkpoint."""
    for index, block in blocks_of(vectors):
        name_block(index)
        call("unseal_block")
        move(block, PAD)


def emit_unseal_block() -> None:
    with routine("unseal_block", "PAD = what lies in slot EAX from the cipher's block EDX on"):
        x86.vpbroadcastq(PAD[0], COUNTER_OF_SLOT)
        call("keystream")
        x86.and_(EDX, NUMBERS_PER_BLOCK * PLACES - 1)
        x86.shl(EDX, 4)
        x86.add(RDX, CORE)
        x86.shl(EAX, SLOT_BYTES.bit_length() - 1)
        for half, pad in enumerate(PAD):
            x86.vpxor(pad, pad, at(f"CORE_CHECKPOINT + {half * VECTOR_BYTES}", RDX, RAX))
        x86.shr(EAX, SLOT_BYTES.bit_length() - 1)


def return_if_held(field: Field, use: Callable[[list[str]], None]) -> None:
    x86.movzbl(EAX, SLOT)
    for slot, vectors in field.held.items():
        x86.cmp(EAX, f"${slot}")
        with unless("ne"):
            use(vectors)
            x86.RET()


def emit_access(field: Field) -> None:
    with routine(f"seal_slot_{field}", "Slot EAX = A's vectors, under a new counter"):
        take_counter(SLOT_COUNTER)
        for index, block in blocks_of(field.accumulator):
            seal_block(SLOT_COUNTER, index, block)

    with routine(f"write_slot_{field}", "The instruction's slot = A", then=f"seal_slot_{field}"):
        accumulator_to_vectors(field)
        return_if_held(field, lambda held: move(held, field.accumulator))

    if not field.is_long:
        with routine(f"read_slot_{field}", "B = the instruction's slot"):
            return_if_held(field, lambda held: move(field.operand, held))
            unseal(field.operand)


def load(field: Field) -> None:
    if field.is_long:
        x86.movzbl(EAX, SLOT)
        unseal(field.accumulator)
    else:
        call(f"read_slot_{field}")
        accumulator_from(field, field.operand)


def suspend(field: Field) -> None:
    accumulator_to_vectors(field)
    for slot, vectors in ({"SLOT_ACCUMULATOR": field.accumulator} | field.held).items():
        move(field.accumulator, vectors)
        x86.mov(EAX, f"${slot}")
        call(f"seal_slot_{field}")


def in_registers(field: Field) -> dict[str, list[str]]:
    modulus = {"SLOT_MODULUS": field.modulus} if field.modulus else {}
    return {"SLOT_ACCUMULATOR": field.accumulator} | field.held | modulus


def resume(field: Field) -> None:
    for slot, vectors in in_registers(field).items():
        x86.mov(EAX, f"${slot}")
        unseal(vectors)


def start_afresh(field: Field) -> None:
    """So that a checkpoint has nothing in it but what the job put there."""
    for vectors in in_registers(field).values():
        clear(*vectors)


def emit_routines() -> None:
    emit_unseal_block()
    for field in FIELDS:
        emit_access(field)
