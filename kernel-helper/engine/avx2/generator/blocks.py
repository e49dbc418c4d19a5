# SPDX-License-Identifier: MIT
"""Arithmetic on blocks of eight limbs, from which long.py builds that of whole numbers.

A block lies in a pair of vectors or in the window, which is eight general registers. B is 2^512.
These routines use no memory, and keep every pair that they do not name.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from generator.assembler import call, routine, word, x86, xmm

from .limbs import (
    Lane,
    Limb,
    broadcast,
    clear,
    each_limb,
    extract,
    lanes,
    operand,
    pack,
    put_limb,
    swap_halves,
    unpack,
)
from .names import ALL_VECTORS, EAX, LIMBS, RAX, RCX, RDI, RDX, RSI, TEMP

PAIRS = [ALL_VECTORS[first : first + 2] for first in range(0, 12, 2)]

# The pairs that most routines want their blocks in. The cipher leaves a block in STREAM.
ROWS, STREAM, SUM = 2, 4, 5
WINDOW = LIMBS

# These two last from one routine to the next. A carry through either is all ones.
CARRY, MASK = RSI, RDI

ALL_ONES = 2**64 - 1

_wanted: dict[str, Callable[[], None]] = {}


@contextmanager
def factors_in(pair: int) -> Iterator[list[Limb]]:
    """Puts all eight limbs within one instruction's reach. CARRY and MASK make way meanwhile."""
    (low, high), (scratch, kept) = PAIRS[pair], TEMP
    pack([xmm(scratch)], [CARRY, MASK])
    x86.vperm2i128(kept, high, scratch, 0x21)
    x86.vextracti128(xmm(scratch), low, 1)
    unpack([CARRY, MASK], [xmm(scratch)])
    yield [
        Lane(low, 0),
        Lane(low, 1),
        CARRY,
        MASK,
        *(Lane(v, n) for v in (high, kept) for n in (0, 1)),
    ]
    x86.vextracti128(xmm(kept), kept, 1)
    unpack([CARRY, MASK], [xmm(kept)])


def finish_row(factors: Sequence[Limb]) -> None:
    """Given the first product's high half in the window's lowest limb, and both carries pending.

    Each limb of the window moves down by one as it gains a low half and a high half.
    """
    for index in range(1, len(factors)):
        lower, upper = WINDOW[index - 1 : index + 1]
        x86.adox(lower, upper)
        x86.mulx(upper, RAX, operand(factors[index], RAX))
        x86.adcx(lower, RAX)
    top = WINDOW[len(factors) - 1]
    x86.adox(top, word(0))
    x86.adcx(top, word(0))


def add_row(factors: Sequence[Limb]) -> None:
    """RCX + 2^64 * window = RCX + window + RDX * factors."""
    x86.xor(EAX, EAX)
    x86.adox(RCX, WINDOW[0])
    x86.mulx(WINDOW[0], RAX, operand(factors[0], RAX))
    x86.adcx(RCX, RAX)
    finish_row(factors)


def clear_window() -> None:
    for limb in WINDOW:
        x86.xor(f"{limb}d", f"{limb}d")


def emit_product() -> None:
    formula = "SUM + B * window = SUM + window + ROWS * STREAM"
    with routine("block_product", formula), factors_in(STREAM) as factors:
        for row in each_limb(PAIRS[SUM], RCX):
            vector = PAIRS[ROWS][row // 4]
            extract(RDX, Lane(vector, row % 2))
            if row % 2:
                swap_halves(vector)
            add_row(factors)


def negated_inverse(odd: Limb) -> None:
    """RCX = -1 / odd mod 2^64. The guess has five right bits, and each round doubles them."""
    extract(RDX, odd)
    x86.imul(RCX, RDX, 3)
    x86.xor(RCX, 2)
    x86.neg(RCX)
    for _ in range(4):
        x86.mov(RAX, RDX)
        x86.imul(RAX, RCX)
        x86.add(RAX, 2)
        x86.imul(RCX, RAX)


def emit_quotient() -> None:
    formula = "window = (window + ROWS * STREAM) / B, setting ROWS so that this is exact"
    with routine("block_quotient", formula), factors_in(STREAM) as factors:
        negated_inverse(factors[0])
        for row in range(len(WINDOW)):
            x86.mov(RDX, WINDOW[0])
            x86.imul(RDX, RCX)
            put_limb(PAIRS[ROWS], row, RDX)
            # The lowest limb becomes zero, so it carries unless it was.
            x86.xor(EAX, EAX)
            x86.adcx(WINDOW[0], word(ALL_ONES))
            x86.mulx(WINDOW[0], RAX, operand(factors[0], RAX))
            finish_row(factors)


def halve(low: str, high: str) -> None:
    above, zero = TEMP
    clear(zero)
    for vector, following in ((low, high), (high, zero)):
        x86.vpblendd(above, vector, following, 0b11)
        x86.vpermq(above, above, 0x39)
        x86.vpsllq(above, above, 63)
        x86.vpsrlq(vector, vector, 1)
        x86.vpor(vector, vector, above)


def emit_square() -> None:
    """It adds each product of two different limbs to half of SUM, doubles, and adds the squares."""
    lowest_bit = WINDOW[-1]  # which the rows do not reach

    def double_and_add_square(index: int, limb: str) -> None:
        if index % 2 == 0:
            extract(RDX, factors[index // 2])
            x86.mulx(RDX, RAX, RDX)
        x86.adcx(limb, limb)
        x86.adox(limb, RDX if index % 2 else RAX)

    with routine("block_square", "SUM + B * window = SUM + ROWS * ROWS"):
        clear_window()
        extract(lowest_bit, Lane(PAIRS[SUM][0], 0))
        halve(*PAIRS[SUM])
        with factors_in(ROWS) as factors:
            for row in each_limb(PAIRS[SUM], RCX):
                if row:
                    extract(RDX, factors[row])
                    add_row(factors[:row])
            x86.and_(lowest_bit, 1)
            x86.adcx(lowest_bit, word(ALL_ONES))
            x86.mov(f"{lowest_bit}d", 0)
            for index in each_limb(PAIRS[SUM], RCX):
                double_and_add_square(index, RCX)
            for index, limb in enumerate(WINDOW, len(WINDOW)):
                double_and_add_square(index, limb)


def masked_lanes(pair: int) -> Iterator[Lane]:
    temp = TEMP[1]
    for vector in PAIRS[pair]:
        broadcast(temp, MASK)
        x86.vpand(temp, temp, vector)
        yield from lanes([temp])


def emit_double() -> None:
    """Each limb takes the top bit of the one below."""
    below, rotated = TEMP
    with routine("block_double", "STREAM = 2 * STREAM, carrying through MASK"):
        x86.vmovq(xmm(below), MASK)
        for vector in PAIRS[STREAM]:
            x86.vpermq(rotated, vector, 0x93)
            x86.vpblendd(below, rotated, below, 0b11)
            x86.vpsrlq(below, below, 63)
            x86.vpaddq(vector, vector, vector)
            x86.vpor(vector, vector, below)
            below, rotated = rotated, below
        x86.vmovq(MASK, xmm(below))
        x86.sar(MASK, 63)


def emit_chains() -> None:
    for name, sign, step in (("add", "+", x86.adc), ("subtract", "-", x86.sbb)):
        with routine(
            f"block_{name}", f"SUM = SUM {sign} (STREAM & MASK), through CARRY and window"
        ):
            unpack(WINDOW, PAIRS[SUM])
            x86.neg(CARRY)
            for limb, other in zip(WINDOW, masked_lanes(STREAM), strict=True):
                step(limb, operand(other, RAX))
            x86.sbb(CARRY, CARRY)
            pack(PAIRS[SUM], WINDOW)

    with routine("block_compare", "CARRY = the borrow of SUM - STREAM, borrowing through CARRY"):
        x86.neg(CARRY)
        for own, other in zip(lanes(PAIRS[SUM], TEMP[:1]), lanes(PAIRS[STREAM]), strict=True):
            x86.sbb(operand(own, RCX), operand(other, RAX))
        x86.sbb(CARRY, CARRY)


def absorb_carry() -> None:
    """window += CARRY, and CARRY = what that carries."""
    x86.add(WINDOW[0], CARRY)
    for limb in WINDOW[1:]:
        x86.adc(limb, 0)
    x86.mov("%esi", 0)
    x86.adc(CARRY, 0)


def call_for_pair(name: str, pair: int, formula: str, body: Callable[[], None]) -> None:
    """A routine that is written only for the pairs that it is wanted for."""

    def emit() -> None:
        with routine(f"{name}_{pair}", formula):
            body()

    _wanted[f"{name}_{pair}"] = emit
    call(f"{name}_{pair}")


def take(pair: int) -> None:
    call_for_pair("take", pair, "window = the pair", lambda: unpack(WINDOW, PAIRS[pair]))


def park(pair: int) -> None:
    call_for_pair("park", pair, "The pair = window", lambda: pack(PAIRS[pair], WINDOW))


def accumulate(pair: int, *, masked: bool) -> None:
    def body() -> None:
        others = masked_lanes(pair) if masked else lanes(PAIRS[pair])
        for index, (limb, other) in enumerate(zip(WINDOW, others, strict=True)):
            (x86.adc if index else x86.add)(limb, operand(other, RAX))
        x86.adc(CARRY, 0)

    name, term = ("accumulate_masked", "the pair & MASK") if masked else ("accumulate", "the pair")
    call_for_pair(name, pair, f"window += {term}; CARRY += what that carries", body)


def emit_routines() -> None:
    """After all their callers."""
    emit_product()
    emit_quotient()
    emit_square()
    emit_double()
    emit_chains()
    for name in sorted(_wanted):
        _wanted[name]()
