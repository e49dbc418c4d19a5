# SPDX-License-Identifier: MIT
"""Between a number's limbs and its little-endian bytes, which take the first four vectors of A."""

from collections.abc import Iterator

from generator.assembler import at, routine, unless, word, x86

from .names import (
    ARGUMENT_HIGH,
    CORE,
    ECX,
    K1,
    K2,
    LANES,
    LIMB_BITS,
    RAX,
    RCX,
    SUM,
    VECTOR_BYTES,
    VECTORS,
    A,
    B,
    core,
    vectors_at,
)
from .operands import clear, move, only, splat

BYTES = A[:4]
PLACE, SHIFT, PART, OTHER, BIT = B


def gather(target: str) -> None:
    """target = the words of A that PLACE names, from 0 to 39."""
    for pair, index in ((A[0:2], target), (A[2:4], OTHER)):
        x86.vmovdqa64(index, PLACE)
        x86.vpermi2q(index, *pair)
    x86.vptestmq(K1, PLACE, splat(2 * LANES))
    x86.vmovdqa64(only(K1, target), OTHER)
    x86.vptestmq(K1, PLACE, splat(4 * LANES))
    x86.vpermq(only(K1, target), PLACE, A[4])


def emit_unpack() -> None:
    """A limb lies within two words."""
    with routine(
        "unpack", "A = the number in BYTES, or each job's if the instruction loads several"
    ):
        clear(A[-1])
        x86.vmovdqa64(BIT, core("LANE_BIT"))
        x86.movzwl(ECX, ARGUMENT_HIGH)
        x86.cmp(ECX, core("FIELD_SIZE"))
        with unless("be"):
            x86.vpaddq(BIT, BIT, core("JOB_BIT"))
        for limbs, within_field in zip(SUM, vectors_at(CORE, "CORE_LIMB_MASKS"), strict=True):
            x86.vpsrlq(PLACE, BIT, 6)
            x86.vpandq(SHIFT, BIT, splat(63))
            gather(limbs)
            x86.vpsrlvq(limbs, limbs, SHIFT)
            x86.vpaddq(PLACE, PLACE, splat(1))
            gather(PART)
            x86.vpbroadcastq(OTHER, word(64))
            x86.vpsubq(SHIFT, OTHER, SHIFT)
            x86.vpsllvq(PART, PART, SHIFT)
            x86.vporq(limbs, limbs, PART)
            x86.vpandq(limbs, limbs, within_field)
            x86.vpaddq(BIT, BIT, splat(LIMB_BITS))
        move(A, SUM)


def load_small_numbers(target: str, numbers: list[int]) -> None:
    x86.vpmovzxbq(target, word(int.from_bytes(bytes(numbers), "little")))


def emit_pack() -> None:
    """A word lies within three limbs. Bytes past the field's size are not meaningful."""
    with routine("pack", "BYTES = the number in A's first column"):
        for vector, words in enumerate(SUM[: len(BYTES)]):
            bits = [64 * (LANES * vector + lane) for lane in range(LANES)]
            for nth in range(3):
                limbs = [bit // LIMB_BITS + nth for bit in bits]
                load_small_numbers(PLACE, [j % VECTORS * LANES + j // VECTORS for j in limbs])
                load_small_numbers(SHIFT, [abs(nth * LIMB_BITS - bit % LIMB_BITS) for bit in bits])
                gather(PART)
                if nth == 0:
                    x86.vpsrlvq(words, PART, SHIFT)
                else:
                    x86.vpsllvq(PART, PART, SHIFT)
                    x86.vporq(words, words, PART)
        move(BYTES, SUM[: len(BYTES)])


def span(base: str) -> Iterator[tuple[int, str, str]]:
    """Yields each vector's index, address and mask, for the instruction's size from `base` on."""
    x86.movzwl(ECX, ARGUMENT_HIGH)
    x86.shr(ECX, 3)
    x86.mov(RAX, -1)
    x86.bzhi(RAX, RAX, RCX)
    x86.kmovq(K1, RAX)
    for index in range(len(BYTES)):
        x86.kshiftrq(K2, K1, LANES * index)
        yield index, at(VECTOR_BYTES * index, base), K2


def emit_routines() -> None:
    emit_unpack()
    emit_pack()
