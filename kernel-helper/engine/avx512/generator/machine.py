# SPDX-License-Identifier: MIT
"""One step: take the keys, run the machine's instructions, seal, and wipe."""

from collections.abc import Callable

from . import records, slots
from .assembler import (
    PREFIX,
    at,
    call,
    clear,
    listing,
    move,
    only,
    place,
    routine,
    splat,
    unless,
    word,
    x86,
    xmm,
    ymm,
)
from .names import (
    ALL_VECTORS,
    ARGUMENT,
    CHOSEN_COLUMNS,
    CORE,
    COUNTER,
    DIGIT_BITS,
    DIGIT_VALUES,
    EAX,
    ECX,
    EDI,
    FIRST,
    FRAME_KEY,
    INSTRUCTION,
    K1,
    LANE_NUMBERS,
    LIMB_BITS,
    LIMB_MASK,
    MODULUS,
    NOT_FIRST,
    NOT_LAST,
    R8D,
    R9,
    RAX,
    RDI,
    REPEATS,
    ROOTS,
    SLOT_BYTES,
    SUM,
    TEMP,
    UNITS,
    A,
    B,
    core,
)

NEXT, LEAVE = ".Lnext_unit", ".Lleave_machine"


def fail_if_set(status: str) -> None:
    """Ends the step with this status unless EAX is zero."""
    x86.test(EAX, EAX)
    x86.mov(EAX, status)
    x86.jnz(LEAVE)


def with_slot(name: str) -> None:
    slots.unseal(B)
    call(name)


def square(times: int) -> None:
    x86.mov(R8D, times)
    call("square")


def set_modulus() -> None:
    slots.seal("SLOT_MODULUS")
    move(MODULUS, A)
    call("invert_modulus")


def power_of_two() -> None:
    one, shift = TEMP[:2]
    x86.mov(EAX, ARGUMENT)
    x86.vpbroadcastq(shift, RAX)
    x86.vpsubq(shift, shift, core("LANE_BIT"))
    x86.vpbroadcastq(one, word(1))
    for limbs in A:
        x86.vpsllvq(limbs, one, shift)
        x86.vpandq(limbs, limbs, splat(LIMB_MASK))
        x86.vpsubq(shift, shift, splat(LIMB_BITS))


def recombine() -> None:
    slots.unseal(B)
    slots.name_next_slot()
    slots.unseal_numbered(SUM)
    call("multiply_add")
    slots.name_next_slot()
    call("seal_slot")
    move(A, B)
    slots.seal()


def secret_power() -> None:
    square(DIGIT_BITS)
    x86.imul(EAX, REPEATS, DIGIT_BITS)
    x86.vpbroadcastq(slots.BIT, RAX)
    call("digit")
    x86.lea(RDI, core(f"CHECKPOINT + SLOT_POWERS * {SLOT_BYTES}"))
    call("scan")
    call("keystream")
    for limbs, pad in zip(B, SUM, strict=True):
        x86.vpxorq(limbs, limbs, pad)
    call("multiply")


def public_power() -> None:
    square(1)
    x86.mov(EAX, REPEATS)
    x86.shr(EAX, 5)
    x86.shl(EAX, 2)
    x86.add(EAX, ARGUMENT)
    x86.mov(EAX, at(0, CORE, RAX))
    x86.bt(EAX, REPEATS)
    with unless("nc"):
        with_slot("multiply")


def select() -> None:
    """Blocks 2r and 2r + 1 serve the digits r * width + column."""
    x86.mov(EAX, ARGUMENT)
    x86.shr(EAX, 1)
    x86.imul(EAX, core("WIDTH"))
    x86.vpbroadcastq(slots.BIT, RAX)
    x86.vpaddq(slots.BIT, slots.BIT, core("COLUMN"))
    x86.vpsllq(slots.BIT, slots.BIT, DIGIT_BITS.bit_length() - 1)
    call("digit")
    x86.imul(EDI, ARGUMENT, DIGIT_VALUES * SLOT_BYTES)
    x86.add(RDI, core("TABLE"))
    call("scan")
    move(A, B)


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
    for limbs in A:
        x86.vpermq(limbs, source, limbs)


def choose_columns() -> None:
    x86.mov(EAX, ARGUMENT)
    x86.vpbroadcastq(TEMP[0], RAX)
    x86.vpsrlvq(TEMP[0], TEMP[0], core("COLUMN"))
    x86.vptestmq(CHOSEN_COLUMNS, TEMP[0], splat(1))


def merge() -> None:
    choose_columns()
    slots.unseal([only(CHOSEN_COLUMNS, limbs) for limbs in A])


def ladder() -> None:
    choose_columns()
    x86.mov(EAX, core("LANES"))
    x86.vpbroadcastq(TEMP[0], RAX)
    x86.vporq(TEMP[0], TEMP[0], LANE_NUMBERS)
    for other, limbs in zip(B, A, strict=True):
        x86.vpermq(other, TEMP[0], limbs)
    call("multiply_columns")


def require(*, zero: bool) -> None:
    any_bit = TEMP[0]
    x86.vporq(any_bit, A[0], A[1])
    for limbs in A[2:]:
        x86.vporq(any_bit, any_bit, limbs)
    slots.or_within_columns(any_bit)
    (x86.vptestmq if zero else x86.vptestnmq)(K1, any_bit, any_bit)
    checked("verdict", ARGUMENT)


def checked(name: str, status: str) -> None:
    call(name)
    fail_if_set(status)


# In the order of their numbers.
INSTRUCTIONS: dict[str, Callable[[], None]] = {
    "LOAD": lambda: slots.unseal(A),
    "STORE": slots.seal,
    "MULTIPLY": lambda: with_slot("multiply"),
    "SQUARE": lambda: square(1),
    "SUBTRACT": lambda: with_slot("subtract"),
    "ADD": lambda: with_slot("add"),
    "REDUCE": lambda: call("reduce"),
    "MODULUS": set_modulus,
    "POWER_OF_TWO": power_of_two,
    "RECOMBINE": recombine,
    "SECRET_POWER": secret_power,
    "PUBLIC_POWER": public_power,
    "SELECT": select,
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


def refuse_unknown_opcode() -> None:
    """The search would take any higher opcode in ECX for the last one."""
    x86.mov(EAX, "$STEP_FAULT")
    x86.cmp(ECX, len(INSTRUCTIONS))
    x86.jae(LEAVE)


def dispatch(names: list[str]) -> None:
    """A binary search for the opcode in ECX, so that every jump has a fixed target."""
    if len(names) == 1:
        place(f".LOP_{names[0]}")
        INSTRUCTIONS[names[0]]()
        x86.jmp(NEXT)
        return
    middle = len(names) // 2
    x86.cmp(ECX, f"$OP_{names[middle]}")
    with unless("ae"):
        dispatch(names[:middle])
    dispatch(names[middle:])


def begin() -> None:
    low, high = FRAME_KEY
    x86.vinserti64x2(low, low, xmm(high), 1)
    x86.vinserti64x4(ROOTS, low, ymm(low), 1)
    x86.vmovdqa64(TEMP[0], LANE_NUMBERS)
    x86.vpcmpeqq(FIRST, TEMP[0], core("FIRST_LANE"))
    x86.knotb(NOT_FIRST, FIRST)
    x86.vpcmpneqq(NOT_LAST, TEMP[0], core("LAST_LANE"))
    x86.lea(R9, core("MASTER"))
    checked("check_root", "$STEP_KEY_LOST")
    records.use_cipher_key_of("SEALING_CHECKPOINT")
    x86.testb(core("FLAGS"), "$FLAG_RESUME")
    with unless("z"):
        slots.unseal(A, "SLOT_ACCUMULATOR")
        slots.unseal(MODULUS, "SLOT_MODULUS")
        call("invert_modulus")


def emit_machine() -> None:
    with routine("machine", "Runs core->step. The frame has the contract"):
        begin()
        x86.mov(INSTRUCTION, core("NEXT"))
        x86.mov(REPEATS, core("REPEATS"))
        x86.mov(UNITS, core("UNITS"))
        x86.mov(COUNTER, core("COUNTER"))
        place(NEXT)
        x86.sub(UNITS, 1)
        with unless("b"):
            x86.test(REPEATS, REPEATS)
            with unless("nz"):
                x86.add(INSTRUCTION, "$INSTRUCTION_SIZE")
                x86.movzwl(REPEATS, at("INSTRUCTION_COUNT", INSTRUCTION))
            x86.dec(REPEATS)
            x86.movzbl(ECX, at("INSTRUCTION_OPCODE", INSTRUCTION))
            refuse_unknown_opcode()
            dispatch(list(INSTRUCTIONS))
        x86.testb(core("FLAGS"), "$FLAG_SUSPEND")
        with unless("z"):
            slots.seal("SLOT_ACCUMULATOR")
        x86.xor(EAX, EAX)
        place(LEAVE)
        for index, half in enumerate(FRAME_KEY):
            x86.vextracti64x2(xmm(half), ROOTS, 2 + index)


def emit_frame() -> None:
    """Not VZEROALL: it misses half the registers, and may abort a transaction."""
    listing.text("\n.macro WIPE_REGISTERS")
    clear(*(xmm(vector) for vector in ALL_VECTORS if vector not in FRAME_KEY))
    for number in range(8):
        x86.kxorq(*[f"%k{number}"] * 3)
    # The stack held return addresses only, but the arena is all zero between steps.
    x86.vmovdqa64(core("ARENA_END - 64"), ALL_VECTORS[0])
    listing.text(".endm\n\n.macro CLEAR_KEY_REGISTERS")
    clear(*map(xmm, FRAME_KEY))
    listing.text(".endm\n")
    listing.text(
        f"STEP pudica_registers_step, {PREFIX}machine, WIPE_REGISTERS, CLEAR_KEY_REGISTERS"
    )


def emit_routines() -> None:
    for number, name in enumerate(INSTRUCTIONS):
        listing.text(f'.if OP_{name} != {number}; .error "OP_{name} has moved"; .endif')
    emit_frame()
    emit_machine()
