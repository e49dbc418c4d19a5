# SPDX-License-Identifier: MIT
"""One step: take the keys, run the machine's instructions, seal, and wipe."""

from generator.assembler import (
    at,
    call,
    either,
    listing,
    place,
    repeat,
    routine,
    unless,
    word,
    x86,
    xmm,
    ymm,
)
from generator.interpreter import Handlers, dispatch, emit_frame, fail_if_set

from . import arithmetic, cipher, digits, limbs, products, records, slots, tables
from .cipher import CURRENT_KEY
from .names import (
    ALL_VECTORS,
    ARGUMENT,
    CHECKPOINT_KEY,
    CHOSEN_COLUMNS,
    CORE,
    COUNTER,
    DIGITS_END,
    EAX,
    ECX,
    FIRST,
    FORM,
    FRAME_KEY,
    INSTRUCTION,
    K1,
    LANE_NUMBERS,
    LIMB_BITS,
    LIMB_MASK,
    NOT_FIRST,
    NOT_LAST,
    PUBLIC_MODULUS,
    R9,
    R9D,
    RAX,
    REPEATS,
    ROOTS,
    SLOT,
    SUM,
    TEMP,
    UNITS,
    A,
    B,
    core,
)
from .operands import clear, move, only, splat

NEXT, LEAVE = ".Lnext_unit", ".Lleave_machine"


def load() -> None:
    call("read_slot")
    move(A, B)


def with_slot(name: str) -> None:
    call("read_slot")
    call(name)


def multiply(name: str = "multiply") -> None:
    products.choose_every_column()
    with_slot(name)


def note_modulus(*, public: bool) -> None:
    """The next step finds it in the core."""
    if public:
        x86.imul(EAX, ARGUMENT, "$PUBLIC_MODULUS_SIZE")
        x86.add(RAX, core("MODULI"))
    else:
        x86.xor(EAX, EAX)
    x86.mov(core("MODULUS"), RAX)
    call("find_modulus")


def set_modulus() -> None:
    note_modulus(public=False)
    call("take_modulus")


def power_of_two() -> None:
    one, shift = TEMP[:2]
    x86.mov(EAX, ARGUMENT)
    x86.vpbroadcastq(shift, RAX)
    x86.vpsubq(shift, shift, core("LANE_BIT"))
    x86.vpbroadcastq(one, word(1))
    for vector in A:
        x86.vpsllvq(vector, one, shift)
        x86.vpandq(vector, vector, splat(LIMB_MASK))
        x86.vpsubq(shift, shift, splat(LIMB_BITS))


def recombine() -> None:
    call("read_slot")
    slots.name_next_slot()
    slots.unseal(SUM)
    call("multiply_add")
    slots.name_next_slot()
    call("seal_slot")
    move(A, B)
    call("write_slot")


def secret_power() -> None:
    with repeat(R9D, core("DIGIT_BITS")):
        call("square_secret")
    call("read_power")
    products.choose_every_column()
    call("multiply_secret")


def public_power() -> None:
    call("square_secret")
    x86.mov(EAX, REPEATS)
    x86.shr(EAX, 5)
    x86.shl(EAX, 2)
    x86.add(EAX, ARGUMENT)
    x86.mov(EAX, at(0, CORE, RAX))
    x86.bt(EAX, REPEATS)
    with unless("nc"):
        multiply("multiply_secret")


def columns_in_lanes(target: str, argument_byte: int) -> None:
    x86.movzbl(EAX, at(f"INSTRUCTION_ARGUMENT + {argument_byte}", INSTRUCTION))
    x86.imul(EAX, core("LANES"))
    x86.vpbroadcastq(target, RAX)


def shuffle() -> None:
    source, flipped = TEMP[:2]
    columns_in_lanes(source, 1)
    columns_in_lanes(flipped, 0)
    x86.vpandnq(source, source, LANE_NUMBERS)
    x86.vpxorq(source, source, flipped)
    for vector in A:
        x86.vpermq(vector, source, vector)


def choose_columns() -> None:
    """From a mask of column numbers in EAX."""
    x86.vpbroadcastq(TEMP[0], RAX)
    x86.vpsrlvq(TEMP[0], TEMP[0], core("COLUMN"))
    x86.vptestmq(CHOSEN_COLUMNS, TEMP[0], splat(1))


def merge() -> None:
    call("read_slot")
    x86.mov(EAX, ARGUMENT)
    choose_columns()
    move([only(CHOSEN_COLUMNS, vector) for vector in A], B)


def ladder() -> None:
    x86.mov(EAX, ARGUMENT)
    choose_columns()
    x86.mov(EAX, core("LANES"))
    x86.vpbroadcastq(TEMP[0], RAX)
    x86.vporq(TEMP[0], TEMP[0], LANE_NUMBERS)
    for other, vector in zip(B, A, strict=True):
        x86.vpermq(other, TEMP[0], vector)
    call("multiply")


def require(*, zero: bool) -> None:
    any_bit = TEMP[0]
    x86.movzbl(EAX, SLOT)
    choose_columns()
    x86.vporq(any_bit, A[0], A[1])
    for vector in A[2:]:
        x86.vporq(any_bit, any_bit, vector)
    digits.or_within_columns(any_bit)
    (x86.vptestmq if zero else x86.vptestnmq)(only(CHOSEN_COLUMNS, K1), any_bit, any_bit)
    checked("verdict", ARGUMENT)


def checked(name: str, status: str) -> None:
    call(name)
    fail_if_set(status, LEAVE)


INSTRUCTIONS: Handlers = {
    "LOAD": load,
    "STORE": lambda: call("write_slot"),
    "MULTIPLY": multiply,
    "SQUARE": lambda: call("square"),
    "SUBTRACT": lambda: with_slot("subtract"),
    "ADD": lambda: with_slot("add"),
    "REDUCE": lambda: call("reduce"),
    "POWER_OF_TWO": power_of_two,
    "PUBLIC_MODULUS": lambda: note_modulus(public=True),
    "MODULUS": set_modulus,
    "RECOMBINE": recombine,
    "SECRET_POWER": secret_power,
    "PUBLIC_POWER": public_power,
    "SELECT": lambda: call("select"),
    "SHUFFLE": shuffle,
    "MERGE": merge,
    "LADDER": ladder,
    "REQUIRE_ZERO": lambda: require(zero=True),
    "REQUIRE_NONZERO": lambda: require(zero=False),
    "PUBLIC": lambda: call("load_public"),
    "RELEASE": lambda: call("release"),
    "FETCH": lambda: call("fetch"),
    "PUT": lambda: call("put"),
    "OPEN": lambda: checked("open", ARGUMENT),
    "TAG": lambda: call("tag"),
    "TRANSPORT": lambda: call("transport"),
    "NEXT_MASTER": lambda: checked("next_master", "$STEP_BAD_KEY"),
}


def start_afresh() -> None:
    """So that a checkpoint has nothing in it but what the job put there."""
    clear(*(vector for slot in slots.IN_REGISTERS.values() for vector in slot))
    x86.movq(core("MODULUS"), 0)


def begin() -> None:
    low, high = FRAME_KEY
    x86.vinserti64x2(low, low, xmm(high), 1)
    x86.vinserti64x4(ROOTS, low, ymm(low), 1)
    x86.vmovdqa64(TEMP[0], LANE_NUMBERS)
    x86.vpcmpeqq(FIRST, TEMP[0], core("NTH_LANE"))
    x86.knotb(NOT_FIRST, FIRST)
    x86.vpcmpneqq(NOT_LAST, TEMP[0], core("LAST_LANE"))
    x86.lea(R9, core("MASTER"))
    checked("check_root", "$STEP_KEY_LOST")
    records.use_cipher_key_of("SEALING_CHECKPOINT")
    x86.vmovdqa64(CHECKPOINT_KEY, CURRENT_KEY)
    x86.testb(core("FLAGS"), "$FLAG_RESUME")
    either("z", start_afresh, slots.resume)
    call("find_modulus")
    x86.xor(DIGITS_END, DIGITS_END)


def emit_find_modulus() -> None:
    with routine("find_modulus", "Sets PUBLIC_MODULUS and FORM from the core"):
        x86.mov(PUBLIC_MODULUS, core("MODULUS"))
        x86.mov(FORM, core("LANES"))
        x86.add(FORM, "$FORM_SECRET")
        x86.test(PUBLIC_MODULUS, PUBLIC_MODULUS)
        with unless("z"):
            x86.mov(FORM, at("PUBLIC_MODULUS_FORM", PUBLIC_MODULUS))


def emit_machine() -> None:
    with routine("machine", "Runs core->step. The frame has the contract"):
        begin()
        x86.mov(INSTRUCTION, core("NEXT"))
        x86.mov(REPEATS, core("REPEATS"))
        x86.mov(UNITS, core("UNITS"))
        x86.mov(COUNTER, core("COUNTER"))
        place(NEXT)
        listing.boundary()
        x86.sub(UNITS, 1)
        with unless("b"):
            x86.test(REPEATS, REPEATS)
            with unless("nz"):
                x86.add(INSTRUCTION, "$INSTRUCTION_SIZE")
                x86.movzwl(REPEATS, at("INSTRUCTION_COUNT", INSTRUCTION))
            x86.dec(REPEATS)
            listing.boundary()
            x86.movzbl(ECX, at("INSTRUCTION_OPCODE", INSTRUCTION))
            dispatch(INSTRUCTIONS, NEXT, LEAVE)
        x86.testb(core("FLAGS"), "$FLAG_SUSPEND")
        with unless("z"):
            slots.suspend()
        x86.xor(EAX, EAX)
        place(LEAVE)
        for index, half in reversed(list(enumerate(FRAME_KEY))):
            x86.vextracti64x2(xmm(half), ROOTS, 2 + index)


def wipe() -> None:
    """Not VZEROALL: it misses half the registers, and may abort a transaction."""
    clear(*(xmm(vector) for vector in ALL_VECTORS if vector not in FRAME_KEY))
    for number in range(8):
        x86.kxorq(*[f"%k{number}"] * 3)
    x86.xor(COUNTER, COUNTER)
    # The stack held return addresses only, but the arena is all zero between steps.
    x86.vmovdqa64(core("ARENA_END - 64"), ALL_VECTORS[0])


def emit_engine() -> None:
    emit_frame(wipe, clear_key=lambda: clear(*map(xmm, FRAME_KEY)))
    emit_machine()
    emit_find_modulus()
    for part in (records, slots, digits, tables, limbs, products, arithmetic, cipher):
        part.emit_routines()
