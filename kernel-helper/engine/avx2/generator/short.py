# SPDX-License-Identifier: MIT
"""Arithmetic for a short F. The sum fits in the general registers, and the modulus is public."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from generator.assembler import at, go_on_with, routine, word, x86

from .limbs import Limb, extract, lanes, move, operand, pack, unpack
from .names import (
    EAX,
    EDX,
    FIELDS,
    IS_SPECIAL,
    LIMBS,
    NEGATED_INVERSE,
    PUBLIC_MODULUS,
    RAX,
    RCX,
    RDI,
    RDX,
    RSI,
    SPARE,
    Field,
)

POOL = [*LIMBS, RSI, RDI]

# Adds the multiple of M that makes the lowest limb of a sum zero.
ClearLowest = Callable[[Field, Sequence[str]], None]


def used_limbs(field: Field) -> int:
    """Of M. Ten limbs would not leave room for a product, but the one curve of that F has 521 bits.

    Its ninth limb is also short enough for a sum to need one limb more, and not two.
    """
    return min(field.size // 8, len(POOL) - 1)


def chain(first: str, others: str, targets: Sequence[str], sources: Iterable[Limb]) -> None:
    for index, (target, source) in enumerate(zip(targets, sources, strict=False)):
        getattr(x86, others if index else first)(target, operand(source, RAX))


def set_product(total: Sequence[str], factors: Sequence[Limb]) -> None:
    """total = RDX * factors."""
    top = total[len(factors) :]
    for extra in top[1:]:
        x86.xor(extra, extra)
    x86.mulx(total[1], total[0], operand(factors[0], RAX))
    for index in range(1, len(factors)):
        x86.mulx(total[index + 1], RAX, operand(factors[index], RAX))
        (x86.adc if index > 1 else x86.add)(total[index], RAX)
    x86.adc(top[0], 0)


def add_product(total: Sequence[str], factors: Sequence[Limb]) -> None:
    """total += RDX * factors. The low halves carry through CF, and the high halves through OF."""
    x86.xor(EAX, EAX)
    for index, factor in enumerate(factors):
        x86.mulx(RCX, RAX, operand(factor, RAX))
        x86.adcx(total[index], RAX)
        x86.adox(total[index + 1], RCX)
    top, *extras = total[len(factors) :]
    x86.adcx(top, word(0))
    for extra in extras:
        x86.adox(extra, word(0))
        x86.adcx(extra, word(0))


def clear_lowest(field: Field, total: Sequence[str]) -> None:
    x86.mov(RDX, total[0])
    x86.imul(RDX, NEGATED_INVERSE)
    add_product(total, PUBLIC_MODULUS[: used_limbs(field)])


def shift_out(lowest: str, bits: int) -> None:
    """RDX, which is a copy of the limb, and the limb = the halves of the limb * 2^bits."""
    x86.shl(lowest, bits)
    x86.shr(RDX, 64 - bits)


def clear_lowest_p256(_: Field, total: Sequence[str]) -> None:
    """The prime is its top limb * 2^192 + 2^96 - 1, so the factor is the lowest limb itself."""
    lowest, *rest = total
    x86.mov(RDX, lowest)
    x86.mulx(RCX, RAX, PUBLIC_MODULUS[3])
    shift_out(lowest, 32)
    chain("add", "adc", rest, [lowest, RDX, RAX, RCX, "$0"])
    x86.xor(lowest, lowest)


def clear_lowest_p521(_: Field, total: Sequence[str]) -> None:
    """The lowest limb only moves up by 521 bits."""
    lowest = total[0]
    x86.mov(RDX, lowest)
    shift_out(lowest, 521 % 64)
    chain("add", "adc", total[521 // 64 :], [lowest, RDX])
    x86.xor(lowest, lowest)


class SpecialPrime(NamedTuple):
    value: int
    clear_lowest: ClearLowest


SPECIAL_PRIMES = {
    32: SpecialPrime(2**256 - 2**224 + 2**192 + 2**96 - 1, clear_lowest_p256),
    80: SpecialPrime(2**521 - 1, clear_lowest_p521),
}


def add_modulus_if_borrowed(limbs: Sequence[str]) -> None:
    """MULX by the borrow picks M or zero, and leaves the carries alone."""
    x86.sbb(EDX, EDX)
    x86.neg(EDX)
    for index, (limb, modulus) in enumerate(zip(limbs, PUBLIC_MODULUS, strict=False)):
        x86.mulx(RCX, RAX, modulus)
        (x86.adc if index else x86.add)(limb, RAX)


def reduce_once(field: Field, total: Sequence[str]) -> None:
    """A = a total below 2M, reduced. It has a limb more than M."""
    limbs, top = total[: used_limbs(field)], total[used_limbs(field)]
    copy = field.accumulator_limbs
    chain("mov", "mov", copy, limbs)
    chain("sub", "sbb", copy or limbs, PUBLIC_MODULUS)
    x86.sbb(top, 0)
    if copy:
        chain("cmovc", "cmovc", copy, limbs)
    else:
        add_modulus_if_borrowed(limbs)
        pack(field.accumulator, limbs)


def sum_registers(field: Field) -> list[str]:
    return POOL[len(field.accumulator_limbs) :][: used_limbs(field) + 2]


def montgomery_product(
    field: Field, rows: Iterable[Limb], factors: Sequence[Limb], clear: ClearLowest
) -> None:
    """The lowest register, once cleared, serves as the highest."""
    total = sum_registers(field)
    for index, row in enumerate(rows):
        extract(RDX, row)
        (add_product if index else set_product)(total, factors)
        clear(field, total)
        total.append(total.pop(0))
    reduce_once(field, total)


def multiply(field: Field, clear: ClearLowest) -> None:
    """Each row reads all the factors, so they are whichever operand is cheaper to reach."""
    if field.accumulator_limbs:
        montgomery_product(field, lanes(field.operand), field.accumulator_limbs, clear)
    else:
        factors = list(lanes(field.operand, SPARE))[: used_limbs(field)]
        montgomery_product(field, lanes(field.accumulator), factors, clear)


def square(field: Field, clear: ClearLowest) -> None:
    montgomery_product(field, field.accumulator_limbs, field.accumulator_limbs, clear)


def emit_for_each_modulus(
    field: Field, name: str, formula: str, body: Callable[[Field, ClearLowest], None]
) -> None:
    special = SPECIAL_PRIMES.get(field.size)
    with routine(f"{name}_{field}", formula):
        if special:
            x86.cmpq(IS_SPECIAL, 0)
            go_on_with(f"{name}_special_{field}", "ne")
        body(field, clear_lowest)
    if special:
        with routine(f"{name}_special_{field}", formula):
            body(field, special.clear_lowest)


def emit_add(field: Field) -> None:
    with routine(f"add_{field}", "A = A + B mod M"):
        total = sum_registers(field)[: used_limbs(field) + 1]
        *limbs, top = total
        if field.accumulator_limbs:
            chain("mov", "mov", limbs, field.accumulator_limbs)
        else:
            unpack(limbs, field.accumulator)
        x86.xor(top, top)
        chain("add", "adc", limbs, lanes(field.operand))
        x86.adc(top, 0)
        reduce_once(field, total)


def emit_subtract(field: Field) -> None:
    """Programs compare by it, so it reads every limb of F."""
    with routine(f"subtract_{field}", "A = A - B mod M"):
        limbs = POOL[: field.size // 8]
        if not field.accumulator_limbs:
            unpack(limbs, field.accumulator)
        chain("sub", "sbb", limbs, lanes(field.operand))
        add_modulus_if_borrowed(limbs)
        if not field.accumulator_limbs:
            pack(field.accumulator, limbs)


def emit_take_modulus(field: Field) -> None:
    special = SPECIAL_PRIMES.get(field.size)
    with routine(f"take_modulus_{field}", "Copies the public modulus at RAX to its cells"):
        x86.mov(RCX, at("PUBLIC_MODULUS_NEGATED_WORD_INVERSE", RAX))
        x86.mov(NEGATED_INVERSE, RCX)
        x86.xor(EDX, EDX)
        for index, cell in enumerate(PUBLIC_MODULUS[: field.size // 8]):
            x86.mov(RCX, at(f"PUBLIC_MODULUS_WORDS + {8 * index}", RAX))
            x86.mov(cell, RCX)
            if special:
                x86.xor(RCX, word(special.value >> 64 * index & 2**64 - 1))
                x86.or_(RDX, RCX)
        if special:
            x86.cmp(RDX, 1)
            x86.sbb(RDX, RDX)
            x86.mov(IS_SPECIAL, RDX)


def emit_routines() -> None:
    for field in (field for field in FIELDS if not field.is_long):
        emit_for_each_modulus(field, "multiply", "A = A * B / R mod M", multiply)
        if field.accumulator_limbs:
            emit_for_each_modulus(field, "square", "A = A * A / R mod M", square)
        else:
            with routine(f"square_{field}", "A = A * A / R mod M", then=f"multiply_{field}"):
                move(field.operand, field.accumulator)
        emit_add(field)
        emit_subtract(field)
        emit_take_modulus(field)
