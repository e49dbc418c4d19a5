"""Symbolic values. Two that compare equal are equal in every run; the converse need not hold."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakValueDictionary

# What a value was computed from: its origins. These are ORed too often to be an enum.
PUBLIC = 0
COUNTER = 1  # public, but a pad that is made from it has yet to serve
ACCUMULATOR = 2  # as the machine's instruction found it
DATA = 4  # the modulus, and whatever else an earlier instruction left to compute with
KEYSTREAM = 8  # so also all that this instruction has decrypted
KEY = 16  # roots, derived keys, and AES on its way to anything but keystream
SECRET = ACCUMULATOR | DATA | KEYSTREAM | KEY

remembered = lru_cache(maxsize=1 << 13)


class Atom:
    """A string of bits that is not taken apart: an unknown, or a function of other values."""

    __slots__ = ("__weakref__", "arguments", "kind", "origins")

    def __init__(self, origins: int, kind: str = "", arguments: tuple = ()) -> None:
        self.origins, self.kind, self.arguments = origins, kind, arguments


_atoms: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()
_ONES = Atom(PUBLIC)


def function(kind: str, *arguments: Hashable, origins: int) -> Atom:
    """The same function of the same arguments is the same atom."""
    return _atoms.setdefault((kind, arguments), Atom(origins, kind, arguments))


class Bits(frozenset[tuple[Atom, int, int]]):
    """The XOR of (atom << shift) & mask over its members, so moving and XORing bits is exact."""

    __slots__ = ("origins",)

    def __init__(self, _: Iterable[tuple[Atom, int, int]] = ()) -> None:
        self.origins = PUBLIC
        for atom, _, _ in self:
            self.origins |= atom.origins


ZERO = Bits()


def ones(width: int) -> int:
    return (1 << width) - 1


def constant(value: int) -> Bits:
    return Bits([(_ONES, 0, value)]) if value else ZERO


def constant_of(value: Bits) -> int | None:
    if len(value) != 1:
        return None if value else 0
    ((atom, _, mask),) = value
    return mask if atom is _ONES else None


def whole(atom: Atom, width: int) -> Bits:
    return Bits([(atom, 0, (1 << width) - 1)])


def atom_of(value: Bits, kind: str, width: int) -> Atom | None:
    """The atom that the value is, whole and alone."""
    found = summands(value, kind, width) if len(value) == 1 else None
    return found[0] if found else None


def summands(value: Bits, kind: str, width: int) -> list[Atom]:
    return [a for a, shift, mask in value if a.kind == kind and (shift, mask) == (0, ones(width))]


def unknown(origins: int, width: int) -> Bits:
    return whole(Atom(origins), width)


def xor(*values: Bits) -> Bits:
    masks: dict[tuple[Atom, int], int] = {}
    for value in values:
        for atom, shift, mask in value:
            masks[atom, shift] = masks.get((atom, shift), 0) ^ mask
    return Bits([(atom, shift, mask) for (atom, shift), mask in masks.items() if mask])


@remembered
def shifted(value: Bits, left: int, keep: int) -> Bits:
    """(value << left) & keep, where `left` may be negative."""
    return Bits(
        [
            (atom, 0 if atom is _ONES else shift + left, kept)
            for atom, shift, mask in value
            if (kept := (mask << left if left >= 0 else mask >> -left) & keep)
        ]
    )


def part(value: Bits, offset: int, width: int) -> Bits:
    return shifted(value, -offset, (1 << width) - 1)


def split(value: Bits, width: int, total: int) -> list[Bits]:
    return [part(value, offset, width) for offset in range(0, total, width)]


def joined(parts: Iterable[Bits], width: int) -> Bits:
    """Lowest first."""
    return xor(*(shifted(x, n * width, ones(width) << n * width) for n, x in enumerate(parts)))


def repeated(value: Bits, width: int, total: int) -> Bits:
    return joined([value] * (total // width), width)


def replaced(value: Bits, offset: int, width: int, new: Bits) -> Bits:
    field = ones(width) << offset
    return xor(shifted(value, 0, ~field), shifted(new, offset, field))


def _signed(value: int, width: int) -> int:
    return (value + (1 << width - 1) & ones(width)) - (1 << width - 1)


@dataclass(frozen=True)
class Number:
    """A constant plus multiples of variables, modulo 2^64: an address, a size or a counter."""

    constant: int = 0
    variables: frozenset[tuple[Bits, int]] = frozenset()

    def __add__(self, other: "Number | int") -> "Number":
        if isinstance(other, int):
            return Number(_signed(self.constant + other, 64), self.variables)
        factors = dict(self.variables)
        for variable, factor in other.variables:
            factors[variable] = _signed(factors.get(variable, 0) + factor, 64)
        return Number(0, frozenset(each for each in factors.items() if each[1])) + (
            self.constant + other.constant
        )

    def __mul__(self, times: int) -> "Number":
        variables = frozenset((variable, factor * times) for variable, factor in self.variables)
        return Number() + Number(self.constant * times, variables)

    def __sub__(self, other: "Number") -> "Number":
        return self + other * -1

    def beyond(self, other: "Number") -> int | None:
        """The difference, if it is the same in every run."""
        return self.constant - other.constant if self.variables == other.variables else None

    def factor_of(self, variable: Bits) -> int:
        return dict(self.variables).get(variable, 0)

    @property
    def is_offset(self) -> bool:
        """Made of short fields. The checker assumes that such a sum fits in 32 bits."""
        return abs(self.constant) < 1 << 24 and all(
            abs(factor) < 1 << 16 and all(mask < 1 << 32 for _, _, mask in variable)
            for variable, factor in self.variables
        )


def number_of(value: Bits, width: int = 64) -> Number:
    """Right modulo 2^width."""
    if (known := constant_of(value)) is not None:
        return Number(_signed(known, width))
    if atom := atom_of(value, "sum", width):
        return atom.arguments[0]
    if (atom := atom_of(value, "sum", 32)) and atom.arguments[0].is_offset:
        return atom.arguments[0]
    return Number(0, frozenset([(value, 1)]))


def bits_of(number: Number, width: int = 64) -> Bits:
    if not number.variables:
        return constant(number.constant & ones(width))
    origins = PUBLIC
    for variable, _ in number.variables:
        if number == Number(0, frozenset([(variable, 1)])):
            return part(variable, 0, width)
        origins |= variable.origins
    return whole(function("sum", number, origins=origins), width)
