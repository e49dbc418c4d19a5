"""The exact results of the instructions that keys, counters and addresses pass through.

Each function takes the instruction's width and its sources, in Intel's order. Where there is none,
or it gives None, the result is an unknown with the origins of all the sources. So a missing entry
can only make a proof fail.
"""

import re
from collections.abc import Callable
from functools import cache, partial

from checker import cipher
from checker.terms import (
    SECRET,
    ZERO,
    Bits,
    bits_of,
    constant,
    constant_of,
    function,
    joined,
    number_of,
    ones,
    part,
    remembered,
    repeated,
    replaced,
    shifted,
    split,
    whole,
    xor,
)

Semantics = Callable[..., Bits | None]
XOR_OF_THREE = 0x96


def low_ones(count: Bits) -> Bits:
    """A mask of that many bits."""
    return whole(function("low ones", part(count, 0, 8), origins=count.origins), 64)


def differing_words(width: int, one: Bits, other: Bits) -> Bits:
    words = split(xor(one, other), 64, width)
    return joined((whole(function("nonzero", x, origins=x.origins), 1) for x in words), 1)


@remembered
def chosen_bytes(width: int, mask: Bits, source: Bits) -> Bits | None:
    """A constant, with zero in the bytes that the mask leaves out."""
    if (known := constant_of(source)) is None:
        return None
    bits = (bit for bit in range(width) if known >> bit & 1)
    return xor(*(shifted(mask, bit - bit // 8, 1 << bit) for bit in bits))


def _with_immediate(semantics: Semantics) -> Semantics:
    def apply(width: int, *sources: Bits) -> Bits | None:
        immediate = constant_of(sources[-1])
        return None if immediate is None else semantics(width, *sources[:-1], immediate)

    return remembered(apply)


def _shift_each(lane: int, width: int, value: Bits, left: int) -> Bits:
    if abs(left) >= lane:
        return ZERO
    kept = ones(lane) << left & ones(lane) if left >= 0 else ones(lane + left)
    return shifted(value, left, kept * (ones(width) // ones(lane)))


def _shift(lane: int, unit: int) -> Semantics:
    return _with_immediate(lambda width, x, n: _shift_each(lane, width, x, (n & ones(64)) * unit))


def _shuffle_bytes(width: int, value: Bits, order: int) -> Bits | None:
    places = order.to_bytes(width // 8, "little")
    if max(places) > 15:
        return None
    moves: dict[int, int] = {}
    for target, source in enumerate(places):
        distance = 8 * (target % 16 - source)
        moves[distance] = moves.get(distance, 0) | 0xFF << 8 * target
    return xor(*(shifted(value, distance, kept) for distance, kept in moves.items()))


def _align_bytes(width: int, high: Bits, low: Bits, count: int) -> Bits:
    return xor(
        _shift_each(128, width, low, -8 * count), _shift_each(128, width, high, 128 - 8 * count)
    )


def _shuffle_words(width: int, value: Bits, order: int) -> Bits:
    words = split(value, 32, width)
    return joined((words[n & ~3 | order >> n % 4 * 2 & 3] for n in range(len(words))), 32)


def _shuffle_blocks(width: int, low: Bits, high: Bits, order: int) -> Bits | None:
    blocks = (
        part(x, (order >> 2 * n & 3) * 128, 128) for n, x in enumerate([low, low, high, high])
    )
    return joined(blocks, 128) if width == 512 else None


def _choose_halves(width: int, low: Bits, high: Bits, order: int) -> Bits | None:
    halves = [*split(low, 128, width), *split(high, 128, width)]
    return None if order & 0x88 else joined([halves[order & 3], halves[order >> 4 & 3]], 128)


def _blend_words(width: int, one: Bits, other: Bits, choice: int) -> Bits:
    taken = sum(ones(32) << 32 * n for n in range(width // 32) if choice >> n & 1)
    return xor(shifted(one, 0, ones(width) & ~taken), shifted(other, 0, taken))


@remembered
def _bytes_below(width: int, bound: Bits, value: Bits) -> Bits | None:
    """Below zero, each byte is its top bit eight times."""
    top_bits = shifted(value, 0, 0x80 * (ones(width) // 0xFF))
    return None if bound else xor(*(part(top_bits, n, width) for n in range(8)))


def _insert(size: int) -> Semantics:
    return _with_immediate(lambda width, x, new, n: replaced(x, n * size % width, size, new))


def _extract(size: int) -> Semantics:
    return _with_immediate(lambda width, x, n: part(x, n * size % width, size))


def _broadcast(size: int) -> Semantics:
    return remembered(lambda width, value: repeated(value, size, width))


def _add(width: int, one: Bits, other: Bits, sign: int = 1) -> Bits:
    return bits_of(number_of(one, width) + number_of(other, width) * sign, width)


def _multiply(width: int, *sources: Bits) -> Bits | None:
    value, times = (number_of(each, width) for each in sources[-2:])
    return None if times.variables else bits_of(value * times.constant, width)


def _add_words(width: int, one: Bits, other: Bits) -> Bits | None:
    """Only a public value plus a constant, as in a counter block. The rest is arithmetic."""
    if one.origins & SECRET or constant_of(other) is None:
        return None
    return joined(map(partial(_add, 64), split(one, 64, width), split(other, 64, width)), 64)


def _zero_high_bits(width: int, _: Bits, value: Bits, count: Bits) -> Bits | None:
    return low_ones(count) if width == 64 and value == constant(ones(64)) else None


_SEMANTICS: dict[str, Semantics] = {
    # Copies and XORs
    "mov|movabs|movzx|lea|kmovq|vmovdq[au](?:8|16|32|64)?": lambda _, value: value,
    "v?movq|movq2dq|movdq2q": lambda _, value: part(value, 0, 64),
    "vmovd": lambda _, value: part(value, 0, 32),
    "xor|v?pxor[dq]?": lambda _, one, other: xor(one, other),
    "vpternlog[dq]": _with_immediate(lambda _, *x: xor(*x[:3]) if x[3] == XOR_OF_THREE else None),
    "vpand": _with_immediate(lambda _, value, kept: shifted(value, 0, kept)),
    "or": lambda _, one, other: None if other else one,
    # Moving bits about
    "shl": _with_immediate(lambda width, x, n: shifted(x, n % max(width, 32), ones(width))),
    "shr": _with_immediate(lambda width, x, n: part(x, n % max(width, 32), width)),
    "vpslld": _shift(32, 1),
    "vpslldq": _shift(128, 8),
    "v?psrldq": _shift(128, -8),
    "vpaddb": lambda width, x, y: _shift_each(8, width, x, 1) if x == y else None,
    "vpshufb": _with_immediate(_shuffle_bytes),
    "vpalignr": _with_immediate(_align_bytes),
    "vpshufd": _with_immediate(_shuffle_words),
    "vshufi(?:32x4|64x2)": _with_immediate(_shuffle_blocks),
    "vperm2i128": _with_immediate(_choose_halves),
    "vpblendd": _with_immediate(_blend_words),
    "vpcmpgtb": _bytes_below,
    "punpcklqdq": lambda _, low, high: joined([low, high], 64),
    "pinsrq": _insert(64),
    "vinserti(?:128|32x4|64x2)": _insert(128),
    "vinserti(?:32x8|64x4)": _insert(256),
    "pextrq": _with_immediate(lambda _, *x: part(x[-2], x[-1] % 2 * 64, 64)),
    "vextracti(?:128|32x4|64x2)": _extract(128),
    "vextracti(?:32x8|64x4)": _extract(256),
    "vpbroadcastd": _broadcast(32),
    "vpbroadcastq": _broadcast(64),
    "vbroadcasti(?:128|32x4|64x2)": _broadcast(128),
    # Numbers
    "add": _add,
    "sub": partial(_add, sign=-1),
    "inc": lambda width, value: _add(width, value, constant(1)),
    "dec": lambda width, value: _add(width, value, constant(1), -1),
    "imul": _multiply,
    "bzhi": _zero_high_bits,
    "vpaddq": _add_words,
    # The cipher
    "vaesenc": cipher.middle_round,
    "vaesenclast": cipher.last_round,
}

_INTO_MASKS: dict[str, Semantics] = {
    "kmovq": lambda _, value: value,
    "kxorq": lambda _, one, other: xor(one, other),
    "kshiftrq": _shift(64, -1),
    "vpmovb2m": remembered(lambda w, x: joined((part(x, n, 1) for n in range(7, w, 8)), 1)),
    "vpcmpnequ?q": differing_words,
}


@cache
def semantics_of(mnemonic: str, *, into_mask: bool) -> Semantics | None:
    """One mnemonic can mean two things: a comparison gives a vector, or a mask."""
    table = _INTO_MASKS if into_mask else _SEMANTICS
    return next((each for names, each in table.items() if re.fullmatch(names, mnemonic)), None)
