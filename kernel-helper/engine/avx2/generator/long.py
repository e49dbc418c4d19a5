# SPDX-License-Identifier: MIT
"""Arithmetic for a long F, whose modulus is secret: schoolbook, with blocks for digits.

A row multiplies one block by a whole number, with the window carrying from block to block.
"""

from collections.abc import Callable
from functools import partial

from generator.assembler import call, go_on_with, listing, routine, x86

from . import blocks, slots
from .allocator import ANYWHERE, SPILL_PLACES, Allocator, Block, Step, unsealer
from .blocks import CARRY, MASK, PAIRS, ROWS, STREAM, SUM
from .limbs import clear
from .names import BLOCK_BYTES, EAX, FIELDS, OPERAND, RAX, SLOT_BYTES, SLOT_COUNTER, Field

Number = list[Block]
# Blocks that no row has reached are missing, and count as zero.
Total = dict[int, Block]


class Computation:
    """Collects steps on A and M. Whatever is in `accumulator` at the end becomes A."""

    def __init__(self, field: Field) -> None:
        self.count = field.size // BLOCK_BYTES
        self.accumulator = [Block() for _ in range(self.count)]
        self.modulus = self.slot("$SLOT_MODULUS")
        # If M stays in registers, so does all that a product needs.
        self.streams = not field.modulus
        self._steps: list[Step] = []
        self._keeps_modulus = bool(field.modulus)
        self._places = self._in_registers()

    def slot(self, number: str, routine: str = "unseal_block") -> Number:
        return [Block(unsealer(number, index, routine)) for index in range(self.count)]

    def _in_registers(self) -> dict[Block, int]:
        kept = self.accumulator + self.modulus * self._keeps_modulus
        return {block: pair for pair, block in enumerate(kept)}

    def emit(self) -> None:
        self._steps.append(Step(lambda _: None, self._in_registers()))
        Allocator(self._steps, self._places, self.streams).emit()

    # Steps

    def do(self, code: Callable[[], None]) -> None:
        """Something that needs no pair."""
        self._steps.append(Step(lambda _: code(), {}))

    def use(self, block: Block, code: Callable[[int], None]) -> None:
        self._steps.append(Step(code, {block: ANYWHERE}))

    def unseal_now(self, number: Number) -> None:
        """While there is still room for the cipher."""
        self._steps.append(Step(lambda _: None, dict.fromkeys(number, ANYWHERE)))

    def make(self, code: Callable[[int], None]) -> Block:
        self._steps.append(Step(code, {}, result=(result := Block())))
        return result

    def quotient(self) -> Block:
        result = Block()
        step = Step(lambda _: call("block_quotient"), {self.modulus[0]: STREAM}, (), result, ROWS)
        self._steps.append(step)
        return result

    def update(
        self,
        total: Block | None,
        inputs: dict[Block, int],
        *names: str,
        spoils: Number | None = None,
    ) -> Block:
        """Calls routines of blocks.py that change SUM."""

        def code(_: int) -> None:
            if not total:
                clear(*PAIRS[SUM])
            for name in names:
                call(f"block_{name}")

        old = {total: SUM} if total else {}
        self._steps.append(
            Step(code, old | inputs, [*old, *(spoils or [])], result := Block(), SUM)
        )
        return result

    def compare(self, own: Block, other: Block) -> None:
        self._steps.append(Step(lambda _: call("block_compare"), {own: SUM, other: STREAM}))

    def store(self, number: Number) -> None:
        """To slot OPERAND."""

        def seal(index: int, pair: int) -> None:
            x86.mov(RAX, OPERAND)
            if not index:
                slots.take_counter(SLOT_COUNTER)
            slots.seal_block(SLOT_COUNTER, index, PAIRS[pair])

        for index, block in enumerate(number):
            self._steps.append(Step(partial(seal, index), {block: ANYWHERE}, uses_cipher=True))


def zero(register: str) -> Callable[[], None]:
    return lambda: x86.xor(register, register)


def add_row(c: Computation, total: Total, first: int, factor: Block, number: Number) -> None:
    """total += window + factor * number, from block `first` on. The top is left in the window."""
    for index, block in enumerate(number, first):
        total[index] = c.update(total.get(index), {factor: ROWS, block: STREAM}, "product")


def add_product_row(c: Computation, total: Total, row: int, factor: Block) -> None:
    c.do(blocks.clear_window)
    add_row(c, total, row, factor, c.accumulator)
    total[row + c.count] = c.make(blocks.park)


def add_square_row(c: Computation, total: Total, row: int) -> None:
    """Adds a * (a + 2 * the blocks above a), for a block a of A."""
    once, *twice = c.accumulator[row:]
    total[2 * row] = c.update(total.get(2 * row), {once: ROWS}, "square")
    # Doubling spoils a block, and this row is the last to need `once`.
    if len(twice) == 1:
        once, twice = twice[0], [once]
    c.do(zero(MASK))
    for index, block in enumerate(twice, 2 * row + 1):
        inputs = {once: ROWS, block: STREAM}
        total[index] = c.update(total.get(index), inputs, "double", "product", spoils=[block])
    if row:
        c.do(blocks.absorb_carry)
    if twice:
        c.use(once, partial(blocks.accumulate, masked=True))
    total[row + c.count] = c.make(blocks.park)


def clear_lowest_block(c: Computation, total: Total, row: int, *, carry_is_due: bool) -> None:
    """Montgomery's step: adds the multiple of M that makes that block zero."""
    c.use(total.pop(row), blocks.take)
    if not c.streams:
        c.unseal_now(c.modulus)
    add_row(c, total, row + 1, c.quotient(), c.modulus[1:])
    if carry_is_due:
        c.do(blocks.absorb_carry)
    c.use(total[row + c.count], partial(blocks.accumulate, masked=False))
    total[row + c.count] = c.make(blocks.park)


def combine(c: Computation, name: str, number: Number) -> None:
    """Adds number & MASK to A, or subtracts it. CARRY = all ones if that carries."""
    c.do(zero(CARRY))
    pairs = zip(c.accumulator, number, strict=True)
    c.accumulator = [c.update(own, {other: STREAM}, name) for own, other in pairs]


def reduce_once(c: Computation) -> None:
    """For an A + CARRY * R that is below 2M."""

    def choose() -> None:
        x86.add(MASK, CARRY)
        x86.sar(MASK, 63)
        x86.not_(MASK)

    c.do(lambda: x86.mov(MASK, CARRY))
    c.do(zero(CARRY))
    for own, other in zip(c.accumulator, c.modulus, strict=True):
        c.compare(own, other)
    c.do(choose)
    combine(c, "subtract", c.modulus)


def in_order(total: Total) -> Number:
    return [total[index] for index in sorted(total)]


def multiply(c: Computation) -> None:
    """A total that streams is kept short, by a step of the reduction after each row."""
    factors, total = c.slot(OPERAND, "unseal_operand"), Total()
    c.do(zero(CARRY))
    if not c.streams:
        c.unseal_now(factors)
    for rows in [[row] for row in range(c.count)] if c.streams else [range(c.count)]:
        for row in rows:
            add_product_row(c, total, row, factors[row])
        for row in rows:
            clear_lowest_block(c, total, row, carry_is_due=row > 0)
    c.accumulator = in_order(total)
    reduce_once(c)


def square(c: Computation) -> None:
    def mask_from_carry() -> None:
        x86.mov(MASK, CARRY)
        x86.neg(MASK)

    total = Total()
    c.do(zero(CARRY))
    for row in range(c.count):
        add_square_row(c, total, row)
        clear_lowest_block(c, total, row, carry_is_due=False)
    c.accumulator = in_order(total)
    c.do(mask_from_carry)
    combine(c, "subtract", c.modulus)


def reduce(c: Computation) -> None:
    c.do(zero(CARRY))
    reduce_once(c)


def combine_with_operand(c: Computation, name: str) -> None:
    c.streams = True
    c.do(lambda: x86.mov(MASK, -1))
    combine(c, name, c.slot(OPERAND))


def add(c: Computation) -> None:
    combine_with_operand(c, "add")
    c.do(lambda: x86.neg(CARRY))
    reduce_once(c)


def subtract(c: Computation) -> None:
    combine_with_operand(c, "subtract")
    c.do(lambda: x86.mov(MASK, CARRY))
    combine(c, "add", c.modulus)


def recombine(c: Computation) -> None:
    c.streams = True
    factors, total = c.slot(OPERAND), dict(enumerate(c.slot(OPERAND, "unseal_next_slot")))
    for row, factor in enumerate(factors):
        add_product_row(c, total, row, factor)
    product = in_order(total)
    c.store(product[: c.count])
    c.do(lambda: x86.addq(OPERAND, 1))
    c.store(product[c.count :])
    c.accumulator = product[c.count :]


ROUTINES = {
    "multiply": (multiply, "A = A * slot OPERAND / R mod M, for any A"),
    "square": (square, "A = A * A / R mod M, below R; and below 2M if A was small"),
    "reduce": (reduce, "A = A mod M, for an A below 2M"),
    "add": (add, "A = A + slot OPERAND mod M"),
    "subtract": (subtract, "A = A - slot OPERAND mod M"),
    "recombine": (recombine, "OP_RECOMBINE, of slot OPERAND"),
}


def emit_routines() -> None:
    listing.require("SLOT_POWERS - WIDEST_VARIABLES", SPILL_PLACES * BLOCK_BYTES // SLOT_BYTES)
    with routine("unseal_operand", "Like unseal_block; SLOT_POWERS is any power", "unseal_block"):
        x86.cmp(RAX, "$SLOT_POWERS")
        go_on_with("unseal_power", "e")
    with routine("unseal_next_slot", "Like unseal_block, for slot EAX + 1", "unseal_block"):
        x86.inc(EAX)
    for field in (field for field in FIELDS if field.is_long):
        for name, (describe, formula) in ROUTINES.items():
            with routine(f"{name}_{field}", formula):
                describe(computation := Computation(field))
                computation.emit()
    blocks.emit_routines()
