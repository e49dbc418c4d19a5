# SPDX-License-Identifier: MIT
"""Moves numbers between vectors and general registers. None of this changes the flags."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from generator.assembler import words_in, x86, xmm, ymm

from .names import TEMP, Field


class Lane(NamedTuple):
    """One of a vector's two lowest limbs, which one instruction can reach."""

    vector: str
    which: int


# A lane, a general register or a word of memory.
Limb = Lane | str


def clear(*vectors: str) -> None:
    for vector in map(xmm, vectors):
        x86.vpxor(vector, vector, vector)


def like(model: str, vector: str) -> str:
    """The vector, by a name as wide as the model's."""
    return model[:4] + vector[4:]


def move(targets: Sequence[str], sources: Sequence[str]) -> None:
    for target, source in zip(targets, sources, strict=False):
        if target != source:
            x86.vmovdqa(target, like(target, source))


def broadcast(vector: str, register: str) -> None:
    x86.vmovq(xmm(vector), register)
    x86.vpbroadcastq(vector, xmm(vector))


def extract(register: str, limb: Limb) -> None:
    if isinstance(limb, str):
        x86.mov(register, limb)
    elif limb.which:
        x86.vpextrq(register, xmm(limb.vector), 1)
    else:
        x86.vmovq(register, xmm(limb.vector))


def insert(lane: Lane, register: str) -> None:
    """Lane 0 comes first, since it clears the rest."""
    if lane.which:
        x86.vpinsrq(xmm(lane.vector), xmm(lane.vector), register, 1)
    else:
        x86.vmovq(xmm(lane.vector), register)


def operand(limb: Limb, scratch: str) -> str:
    """Something that a scalar instruction can read."""
    if isinstance(limb, str):
        return limb
    extract(scratch, limb)
    return scratch


def lanes(vectors: Sequence[str], temps: Sequence[str] = TEMP[1:]) -> Iterator[Lane]:
    """Each limb in turn. It stays in reach until the temps have gone round."""
    for index, vector in enumerate(vectors):
        yield from (Lane(vector, 0), Lane(vector, 1))
        if words_in(vector) > 2:
            temp = temps[index % len(temps)]
            x86.vextracti128(xmm(temp), vector, 1)
            yield from (Lane(temp, 0), Lane(temp, 1))


def unpack(registers: Sequence[str], vectors: Sequence[str]) -> None:
    for register, lane in zip(registers, lanes(vectors), strict=False):
        extract(register, lane)


def put_limb(vectors: Sequence[str], index: int, register: str) -> None:
    """Limbs must come in order. It loses TEMP[0]."""
    vector, place = vectors[index // 4], index % 4
    insert(Lane(vector if place < 2 else TEMP[0], place % 2), register)
    if place == 3:
        x86.vinserti128(vector, vector, xmm(TEMP[0]), 1)


def pack(vectors: Sequence[str], registers: Sequence[str]) -> None:
    for index, register in enumerate(registers):
        put_limb(vectors, index, register)


def each_limb(vectors: Sequence[str], register: str) -> Iterator[int]:
    """Has the body change each limb in a general register. It must keep TEMP[0].

    The halves of a vector change places, so that no limb waits for the result of the one before.
    """
    finished = TEMP[0]
    for index in range(4 * len(vectors)):
        vector, place = vectors[index // 4], index % 4
        extract(register, Lane(vector, place % 2))
        if place == 1:
            swap_halves(vector)
        if place == 2:
            x86.vinserti128(vector, vector, xmm(finished), 1)
        yield index
        insert(Lane(finished, place % 2), register)
        if place == 3:
            x86.vperm2i128(vector, vector, finished, 0x21)


def swap_halves(vector: str) -> None:
    x86.vperm2i128(ymm(vector), ymm(vector), ymm(vector), 0x01)


def accumulator_to_vectors(field: Field) -> None:
    pack(field.accumulator, field.accumulator_limbs)


def accumulator_from(field: Field, vectors: Sequence[str]) -> None:
    if field.accumulator_limbs:
        unpack(field.accumulator_limbs, vectors)
    else:
        move(field.accumulator, vectors)
