# SPDX-License-Identifier: MIT
"""Montgomery products, with a routine for each form of the modulus.

A row adds one limb's multiple of A to the total, and then drops the total's lowest limb. The usual
way first clears that limb with a multiple of M, and every row waits for the last one's quotient.
Here the limb is dropped as it is, and a later row makes up for it by adding its multiple of the
fold: 2^-52 mod M if that is the next row, and 2^-104 if it is the one after. Only the last rows,
which have no such row, take quotients. The price is a result below 3M, and not 2M.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from generator.assembler import at, go_on_with, listing, place, routine, word, x86

from .carries import carry_into, lane_down, spread_first_lane, spread_lane
from .names import (
    CHOSEN_COLUMNS,
    ECX,
    FIRST,
    FOLD,
    FORM,
    LIMB_BITS,
    LIMB_MASK,
    MODULUS,
    NEGATED_INVERSE,
    PUBLIC_MODULUS,
    RSI,
    SUM,
    TEMP,
    VECTOR_BYTES,
    VECTORS,
    A,
    B,
    core,
    vectors_at,
)
from .operands import clear, else_zero, only, splat

ASIDE = TEMP[3]
# Where each row's dropped limb waits. Neighbours differ, and so do the last and the first.
DROPPED = [TEMP[index] for index in (0, 1, 0, 1, 2)]
PUBLIC_LIMBS = vectors_at(PUBLIC_MODULUS, "PUBLIC_MODULUS_LIMBS")

add_low, add_high = x86.vpmadd52luq, x86.vpmadd52huq

# Its vectors, of which those that are None count as zero.
Number = Sequence[str | None]
Terms = list[tuple[str, Number]]  # each a limb and the number that it multiplies


@dataclass(frozen=True)
class Form:
    lanes: int | None  # to a column
    modulus: Sequence[str] = tuple(PUBLIC_LIMBS)
    fold: Number = tuple(vectors_at(PUBLIC_MODULUS, "PUBLIC_MODULUS_FOLD"))
    negated_inverse: str = at("PUBLIC_MODULUS_NEGATED_INVERSE", PUBLIC_MODULUS)

    @property
    def one_lane(self) -> bool:
        """Then nothing crosses lanes, and there is no loop."""
        return self.lanes == 1

    def with_fold_in(self, vectors: int) -> "Form":
        return replace(self, fold=keep_vectors(self.fold, vectors))


def keep_vectors(number: Number, mask: int) -> Number:
    return [limbs if mask >> index & 1 else None for index, limbs in enumerate(number)]


FOLD_VECTORS = {"P256": 0x0D, "P521": 0x08}
PUBLIC_FORMS = {
    "P256": Form(1).with_fold_in(FOLD_VECTORS["P256"]),
    "PUBLIC_1": Form(1),
    "PUBLIC_2": Form(2),
    "PUBLIC_4": Form(4),
    "P521": Form(4).with_fold_in(FOLD_VECTORS["P521"]),
}
SECRET_FORMS = {f"SECRET_{n}": Form(n, MODULUS, FOLD, NEGATED_INVERSE) for n in (4, 8)}


def turned(vectors: list[str], rows: int) -> list[str]:
    """Each row drops the lowest vector, which then serves as the highest."""
    return vectors[rows % VECTORS :] + vectors[: rows % VECTORS]


def spare_in(row: int) -> str:
    """The register of TEMP that holds neither a dropped limb nor what is ASIDE."""
    (spare,) = set(DROPPED) - {DROPPED[row - 2], DROPPED[row - 1]}
    return spare


def has_terms(number: Number, position: int) -> bool:
    return any(number[max(position - 1, 0) : position + 1])


def add_terms(target: str, factor: str, number: Number, position: int) -> None:
    """Adds that vector of factor * number, from 0 to 5."""
    if position < VECTORS and (limbs := number[position]):
        add_low(target, factor, limbs)
    if position > 0 and (limbs := number[position - 1]):
        add_high(target, factor, limbs)


def add_gathered(target: str, aside: str, position: int, terms: Terms) -> None:
    """The first term gathers aside, or each vector of the total would be one long chain."""
    add_terms(aside, *terms[0], position)
    x86.vpaddq(target, target, aside)
    for factor, number in terms[1:]:
        add_terms(target, factor, number, position)


def add_row(form: Form, row: int, *, squaring: bool, folds: bool = True) -> None:
    """Leaves the terms above the highest vector ASIDE.

    A square needs each product of two different vectors only once. So row r takes vector r as it
    is, and vectors r + 1 and r + 2 into B, which counts double.
    """
    total, doubled = turned(SUM, row), turned(B, row)
    once = keep_vectors(A, 1 << row) if squaring else A
    twice = keep_vectors(A, squaring << (row + 1) % VECTORS | squaring << (row + 2) % VECTORS)
    limb = (A if squaring else B)[row]
    if not form.one_lane:
        spread_lane(spare_in(row), limb, at(0, RSI))
        limb = spare_in(row)
    terms: Terms = [(limb, once)]
    if folds and form.one_lane:  # It has only just been dropped, so it comes last.
        terms.append((DROPPED[row - 1], form.fold))
    elif folds:
        terms.insert(0, (DROPPED[row - 2], form.fold))
    for position, limbs in enumerate(total):
        add_terms(doubled[position], limb, twice, position)
        present = [(factor, number) for factor, number in terms if has_terms(number, position)]
        if squaring and position == 0:
            x86.vpaddq(doubled[0], doubled[0], doubled[0])
            add_gathered(limbs, doubled[0], position, terms)
            clear(doubled[0])
        elif len(present) > 1:
            clear(ASIDE)
            add_gathered(limbs, ASIDE, position, terms)
        elif present:
            add_terms(limbs, *present[0], position)
    add_terms(doubled[0], limb, twice, VECTORS)
    clear(ASIDE)
    for factor, number in terms:
        add_terms(ASIDE, factor, number, VECTORS)


def carry_of(form: Form, target: str, lowest: str) -> None:
    x86.vpsrlq(target if form.one_lane else else_zero(FIRST, target), lowest, LIMB_BITS)


def move_down(form: Form, lowest: str) -> None:
    """The lowest vector becomes the highest, and takes what the row left ASIDE."""
    if form.one_lane:
        x86.vmovdqa64(lowest, ASIDE)
    else:
        lane_down(lowest, lowest, form.lanes)
        x86.vpaddq(lowest, lowest, ASIDE)


def drop_limb(form: Form, row: int) -> None:
    total, carried = turned(SUM, row), spare_in(row + 1)
    spread_first_lane(DROPPED[row], total[0], form.lanes)
    carry_of(form, carried, total[0])
    x86.vpaddq(total[1], total[1], carried)
    move_down(form, total[0])


def clear_and_drop_limb(form: Form, row: int) -> None:
    """The carry need not wait for the quotient: it is the limb's own, rounded up."""
    total, quotient, carried = turned(SUM, row), DROPPED[row], spare_in(row + 1)
    clear(carried)
    add_low(carried, total[0], form.negated_inverse)
    spread_first_lane(quotient, carried, form.lanes)
    x86.vpaddq(carried, total[0], splat(LIMB_MASK))
    carry_of(form, carried, carried)
    # All else waits for the next limb, so its two terms run side by side.
    add_high(carried, quotient, form.modulus[0])
    add_low(total[1], quotient, form.modulus[1])
    x86.vpaddq(total[1], total[1], carried)
    for position, limbs in enumerate([*total, ASIDE]):
        if position > 1 or (position == 0 and not form.one_lane):
            add_terms(limbs, quotient, form.modulus, position)
    move_down(form, total[0])


def rows_in_one_lane(form: Form, *, squaring: bool) -> None:
    add_row(form, 0, squaring=squaring, folds=False)
    for row in range(1, VECTORS):
        drop_limb(form, row - 1)
        add_row(form, row, squaring=squaring)


def rows_in_lanes(form: Form, *, squaring: bool) -> None:
    """Each turn of the loop is five rows, but the last leaves in time to take a quotient."""
    again, last_rows = listing.new_label("again"), listing.new_label("last_rows")

    def go_to(row: int, *, folds: bool = True) -> None:
        drop_limb(form, row - 1)
        add_row(form, row, squaring=squaring, folds=folds)

    x86.lea(RSI, core("NTH_LANE"))
    x86.mov(ECX, core("USED_LANES"))
    add_row(form, 0, squaring=squaring, folds=False)
    go_to(1, folds=False)
    place(again)
    go_to(2)
    go_to(3)
    x86.dec(ECX)
    x86.jz(last_rows)
    go_to(4)
    x86.add(RSI, VECTOR_BYTES)
    go_to(0)
    go_to(1)
    x86.jmp(again)
    place(last_rows)
    clear_and_drop_limb(form, 3)
    add_row(form, 4, squaring=squaring)


def end_last_row(form: Form) -> None:
    """A fold with no highest limb makes up for one limb without any quotient."""
    if form.one_lane and not form.fold[-1]:
        drop_limb(form, VECTORS - 1)
        for position, limbs in enumerate(SUM):
            add_terms(limbs, DROPPED[-1], form.fold, position)
    else:
        clear_and_drop_limb(form, VECTORS - 1)


def montgomery(form: Form, *, squaring: bool) -> None:
    clear(*SUM, *(B if squaring else []))
    (rows_in_one_lane if form.one_lane else rows_in_lanes)(form, squaring=squaring)
    if squaring:
        for limbs, doubled in zip([*SUM[:-1], ASIDE], B, strict=True):
            x86.vpaddq(doubled, doubled, doubled)
            x86.vpaddq(limbs, limbs, doubled)
    end_last_row(form)
    carry_into(A if squaring else [only(CHOSEN_COLUMNS, each) for each in A], SUM, form.lanes)


def compute_fold() -> None:
    """FOLD = 2^-104 mod MODULUS, by taking two quotients of 1."""
    clear(*SUM)
    x86.vpbroadcastq(only(FIRST, SUM[3]), word(1))
    for row in (3, 4):
        clear(ASIDE)
        clear_and_drop_limb(Form(None, MODULUS, FOLD, NEGATED_INVERSE), row)
    carry_into(FOLD, SUM)


def emit_choice(name: str, formula: str, targets: dict[str, str], otherwise: str) -> None:
    with routine(name, formula, then=otherwise):
        for form, target in targets.items():
            x86.cmp(FORM, f"$FORM_{form.replace('_', ' + ')}")
            go_on_with(target, "e")


def emit_by_form(name: str, formula: str, *, squaring: bool) -> None:
    def routines(forms: Iterable[str]) -> dict[str, str]:
        return {form: f"{name}_{form.lower()}" for form in forms}

    emit_choice(name, formula, routines(PUBLIC_FORMS), f"{name}_secret")
    emit_choice(
        f"{name}_secret", "The same, for a secret M", routines(["SECRET_4"]), f"{name}_secret_8"
    )
    for form, described in (PUBLIC_FORMS | SECRET_FORMS).items():
        with routine(f"{name}_{form.lower()}", "The same, for one form"):
            montgomery(described, squaring=squaring)


def choose_every_column() -> None:
    x86.kxnorb(CHOSEN_COLUMNS, FIRST, FIRST)


def emit_routines() -> None:
    for form, vectors in FOLD_VECTORS.items():
        listing.require(f"FOLD_VECTORS_{form}", vectors)
    emit_by_form("multiply", "A = A * B / R mod M, in CHOSEN_COLUMNS", squaring=False)
    emit_by_form("square", "A = A * A / R mod M; loses B", squaring=True)
