# SPDX-License-Identifier: MIT
"""One step: take the keys, run the machine's instructions, seal, and wipe."""

from collections.abc import Callable
from functools import partial

from generator.aes import CIPHER_KEY, MAC_KEY
from generator.assembler import (
    at,
    call,
    either,
    go_on_with,
    listing,
    place,
    routine,
    symbol,
    unless,
    x86,
    xmm,
)
from generator.interpreter import Handlers, dispatch, emit_frame, fail_if_set

from . import cipher, long, records, short, slots, tables
from .cipher import RECORD_KEY
from .limbs import accumulator_from, accumulator_to_vectors, clear, like, move
from .names import (
    ALL_VECTORS,
    ARGUMENT,
    ARGUMENT_HIGH,
    CELLS,
    CHECKPOINT_KEY,
    CORE,
    COUNTER,
    DATA,
    EAX,
    ECX,
    EDX,
    FIELDS,
    FRAME_KEY,
    INSTRUCTION,
    LIMBS,
    OPERAND,
    RAX,
    RCX,
    REPEATS,
    ROOT,
    RSI,
    SLOT,
    SQUARES,
    TEMP,
    UNITS,
    VECTOR_BYTES,
    WRITING_ROOT,
    Field,
    core,
)
from .tables import splat

LEAVE = symbol("leave")


def checked(name: str, status: str, leave: str = LEAVE) -> None:
    call(name)
    fail_if_set(status, leave)


def record_instructions(*, two_roots: bool, leave: str) -> dict[str, Callable[[], None]]:
    def with_key(which: int, name: str) -> None:
        records.use_key(which, two_roots=two_roots)
        call(name)

    def open_record() -> None:
        with_key(MAC_KEY, "open")
        x86.mov(RSI, INSTRUCTION)
        fail_if_set(ARGUMENT, leave)

    return {
        "FETCH": partial(with_key, CIPHER_KEY, "fetch"),
        "PUT": partial(with_key, CIPHER_KEY, "put"),
        "OPEN": open_record,
        "TAG": partial(with_key, MAC_KEY, "tag"),
    }


def power_of_two(field: Field) -> None:
    """A shift that is negative or too long gives zero."""
    one, shift = TEMP
    x86.mov(EAX, ARGUMENT)
    x86.vmovq(xmm(shift), RAX)
    x86.vpbroadcastq(shift, xmm(shift))
    x86.vpsubq(shift, shift, listing.constant("limb_bits", range(0, 256, 64)))
    x86.vmovdqa(one, splat(1))
    for vector in field.accumulator:
        x86.vpsllvq(vector, like(vector, one), like(vector, shift))
        x86.vpsubq(shift, shift, splat(256))
    accumulator_from(field, field.accumulator)


def require(field: Field, *, zero: bool) -> None:
    accumulator_to_vectors(field)
    clear(TEMP[0])
    for vector in DATA[: field.vector_count]:
        x86.vpor(TEMP[0], TEMP[0], vector)
    call("verdict")
    if not zero:
        x86.xor(EAX, 1)
    fail_if_set(ARGUMENT, LEAVE)


def load_public(field: Field) -> None:
    for vector, address in records.public_span(field):
        x86.vmovdqu(vector, address)


def release(field: Field) -> None:
    """Makes A public."""
    for vector, address in records.public_span(field):
        x86.vmovdqu(address, vector)


def moving_a_field(field: Field, code: Callable[[], None], *, into_a: bool) -> None:
    """Any other size is a fault: what lies beyond A is other slots."""
    x86.cmpw(ARGUMENT_HIGH, field.size)
    x86.jne(LEAVE)
    if not into_a:
        accumulator_to_vectors(field)
    code()
    if into_a:
        accumulator_from(field, field.accumulator)


def take_second_root(name: str) -> None:
    if name == "next_master":
        records.use_key(CIPHER_KEY, two_roots=False)
        checked(name, "$STEP_BAD_KEY")
    else:
        call(name)
    clear(*DATA)
    go_on_with("machine_with_two_roots")


def common_instructions(field: Field) -> dict[str, Callable[[], None]]:
    on_records = record_instructions(two_roots=False, leave=LEAVE)
    return on_records | {
        "LOAD": partial(slots.load, field),
        "STORE": partial(call, f"write_slot_{field}"),
        "REDUCE": lambda: None,  # A is below M already
        "POWER_OF_TWO": partial(power_of_two, field),
        "REQUIRE_ZERO": partial(require, field, zero=True),
        "REQUIRE_NONZERO": partial(require, field, zero=False),
        "PUBLIC": partial(moving_a_field, field, partial(load_public, field), into_a=True),
        "RELEASE": partial(moving_a_field, field, partial(release, field), into_a=False),
        "FETCH": partial(moving_a_field, field, on_records["FETCH"], into_a=True),
        "PUT": partial(moving_a_field, field, on_records["PUT"], into_a=False),
    }


def short_instructions(field: Field) -> Handlers:
    def with_slot(name: str) -> None:
        call(f"read_slot_{field}")
        call(f"{name}_{field}")

    def set_modulus() -> None:
        """The next step finds it in the core."""
        x86.imul(EAX, ARGUMENT, "$PUBLIC_MODULUS_SIZE")
        x86.add(RAX, core("MODULI"))
        x86.mov(core("MODULUS"), RAX)
        call(f"take_modulus_{field}")

    return {
        **common_instructions(field),
        **{name.upper(): partial(with_slot, name) for name in ("multiply", "add", "subtract")},
        "SQUARE": partial(call, f"square_{field}"),
        "PUBLIC_MODULUS": set_modulus,
        "SELECT": partial(call, f"select_{field}"),
    }


def long_instructions(field: Field) -> Handlers:
    multiply_by_operand = listing.new_label("multiply")

    def name_operand() -> None:
        x86.movzbl(EAX, SLOT)
        x86.mov(OPERAND, RAX)

    def with_slot(name: str) -> None:
        name_operand()
        call(f"{name}_{field}")

    def multiply() -> None:
        name_operand()
        place(multiply_by_operand)
        listing.boundary()
        call(f"multiply_{field}")

    def square() -> None:
        call(f"square_{field}")
        call(f"reduce_{field}")

    def set_modulus() -> None:
        x86.mov(EAX, "$SLOT_MODULUS")
        call(f"seal_slot_{field}")
        move(field.modulus, field.accumulator)

    def secret_power() -> None:
        """The squares need not be small, since a multiplication follows them."""
        x86.mov(EAX, core("DIGIT_BITS"))
        x86.mov(SQUARES, RAX)
        place(again := listing.new_label("again"))
        listing.boundary()
        call(f"square_{field}")
        x86.subq(SQUARES, 1)
        x86.jnz(again)
        x86.mov(RSI, INSTRUCTION)
        tables.find_digit_of_power(field)
        x86.movq(OPERAND, "$SLOT_POWERS")
        x86.jmp(multiply_by_operand)

    def public_power() -> None:
        name_operand()
        square()
        x86.mov(RSI, INSTRUCTION)
        x86.mov(RCX, REPEATS)
        x86.mov(EDX, ECX)
        x86.shr(EDX, 5)
        x86.shl(EDX, 2)
        x86.add(EDX, ARGUMENT)
        x86.shrx(EAX, at(0, CORE, "%rdx"), ECX)
        x86.test(EAX, 1)
        x86.jnz(multiply_by_operand)

    handlers: dict[str, Callable[[], None]] = {
        **common_instructions(field),
        **{name.upper(): partial(with_slot, name) for name in ("add", "subtract", "recombine")},
        "MULTIPLY": multiply,
        "SQUARE": square,
        "MODULUS": set_modulus,
        "SECRET_POWER": secret_power,
        "PUBLIC_POWER": public_power,
    }
    if field == records.KEM_FIELD:
        handlers["TRANSPORT"] = partial(take_second_root, "transport")
    if field == FIELDS[-1]:
        handlers["NEXT_MASTER"] = partial(take_second_root, "next_master")
    return handlers


def run_units(handlers: Handlers, leave: str) -> None:
    place(next_unit := listing.new_label("next_unit"))
    listing.boundary()
    x86.subq(UNITS, 1)
    with unless("b"):
        x86.subq(REPEATS, 1)
        with unless("ae"):
            x86.mov(RSI, INSTRUCTION)
            x86.add(RSI, "$INSTRUCTION_SIZE")
            x86.mov(INSTRUCTION, RSI)
            x86.movzwl(EAX, at("INSTRUCTION_COUNT", RSI))
            x86.dec(EAX)
            x86.mov(REPEATS, RAX)
        listing.boundary()
        x86.mov(RSI, INSTRUCTION)
        x86.movzbl(ECX, at("INSTRUCTION_OPCODE", RSI))
        dispatch(handlers, next_unit, leave)


def emit_machine_for(field: Field) -> None:
    def start_afresh() -> None:
        slots.start_afresh(field)
        x86.movq(core("MODULUS"), 0)

    with routine(f"machine_{field}", f"The rest of the step, for an F of {field}", then="leave"):
        x86.testb(core("FLAGS"), "$FLAG_RESUME")
        either("z", start_afresh, partial(slots.resume, field))
        accumulator_from(field, field.accumulator)
        if not field.is_long:
            x86.mov(RAX, core("MODULUS"))
            x86.test(RAX, RAX)
            with unless("z"):
                call(f"take_modulus_{field}")
        run_units((long_instructions if field.is_long else short_instructions)(field), LEAVE)
        x86.testb(core("FLAGS"), "$FLAG_SUSPEND")
        with unless("z"):
            slots.suspend(field)
        x86.xor(EAX, EAX)


def emit_machine_with_two_roots() -> None:
    """It has no key for slots, so it cannot be suspended. A has room for any piece of a record."""
    leave = listing.new_label("leave")
    with routine("machine_with_two_roots", "The rest of the program", then="leave"):
        run_units(record_instructions(two_roots=True, leave=leave), leave)
        x86.testb(core("FLAGS"), "$FLAG_SUSPEND")
        x86.mov(EAX, "$STEP_FAULT")
        x86.jnz(leave)
        x86.xor(EAX, EAX)
        place(leave)
        x86.vmovdqa(ROOT, WRITING_ROOT)


def emit_machine() -> None:
    with routine("machine", "Runs core->step. The frame has the contract", then="leave"):
        x86.vinserti128(ROOT, ROOT, FRAME_KEY[1], 1)
        records.use_cipher_key_of("SEALING_CHECK")
        records.differs(RECORD_KEY, core("MASTER"))
        fail_if_set("$STEP_KEY_LOST", LEAVE)
        records.use_cipher_key_of("SEALING_CHECKPOINT")
        x86.vmovdqa(CHECKPOINT_KEY, RECORD_KEY)
        cipher.find_vaes()
        for cell, member in ((INSTRUCTION, "NEXT"), (COUNTER, "COUNTER")):
            x86.mov(RAX, core(member))
            x86.mov(cell, RAX)
        for cell, member in ((REPEATS, "REPEATS"), (UNITS, "UNITS")):
            x86.mov(EAX, core(member))
            x86.mov(cell, RAX)
        for field in FIELDS:
            x86.cmpl(core("FIELD_SIZE"), field.size)
            go_on_with(f"machine_{field}", "e")
        x86.mov(EAX, "$STEP_FAULT")

    with routine("leave", "Returns to the frame, with the status in EAX"):
        x86.vextracti128(FRAME_KEY[1], ROOT, 1)
        x86.vmovdqa(FRAME_KEY[0], FRAME_KEY[0])  # clears the upper half


def wipe() -> None:
    """Not VZEROALL, which may abort a transaction."""
    clear(*(vector for vector in ALL_VECTORS if xmm(vector) not in FRAME_KEY))
    for register in LIMBS[5:]:
        x86.xor(register, register)
    # The stack held cells and return addresses only, but the arena is all zero between steps.
    for offset in range(0, 8 * len(CELLS), VECTOR_BYTES):
        x86.vmovdqa(core(f"STACK + {offset}"), DATA[0])
    for offset in (64, 32):
        x86.vmovdqa(core(f"ARENA_END - {offset}"), DATA[0])


def emit_engine() -> None:
    emit_frame(wipe, clear_key=lambda: clear(*FRAME_KEY))
    emit_machine()
    for field in FIELDS:
        emit_machine_for(field)
    emit_machine_with_two_roots()
    for part in (records, slots, tables, short, long, cipher):
        part.emit_routines()
