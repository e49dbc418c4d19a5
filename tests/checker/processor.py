"""Applies one instruction that is not a jump to a state, and holds it to the rules."""

from collections.abc import Callable

from checker import contract
from checker.conventions import KEY_CARRIER, Convention
from checker.effects import Effect
from checker.faults import Rule
from checker.listing import KEY_ROUTINES, Instruction, Kind, Operand
from checker.memory import Store, Version, cell_at
from checker.semantics import chosen_bytes, semantics_of
from checker.state import State
from checker.terms import (
    PUBLIC,
    SECRET,
    Atom,
    Bits,
    Number,
    bits_of,
    constant,
    number_of,
    part,
    repeated,
    replaced,
    unknown,
    whole,
)


class Processor:
    def __init__(
        self, fail: Callable[[Rule, Instruction, str], None], convention: Convention
    ) -> None:
        self._convention = convention
        self._fail = fail
        self.revealed: set[str] = set()  # each kind of thing that was proved fit to be public

    def apply(self, instruction: Instruction, effect: Effect, state: State, in_frame: bool) -> None:
        first, registers = instruction.operands[0], state.registers
        address = self._address(instruction, state)
        read = instruction.operands if effect.reads_first else instruction.operands[1:]
        if effect.is_mulx:
            read = (read[1], Operand(Kind.GENERAL, "rdx", first.bits))
        sources = [_read(operand, instruction, address, state) for operand in read]
        origins = registers["flags"].origins if effect.reads_flags else PUBLIC
        for source in sources:
            origins |= source.origins
        result = _result(instruction, sources, origins, state)

        if effect.writes_flags:
            _set_flags(instruction, effect, sources, result, origins, state)
        if instruction.mnemonic == "push" and origins & SECRET:
            self._fail(Rule.STORE, instruction, "")
        if not effect.writes_first:
            return
        if first.kind == Kind.MEMORY:
            # The frame rewrites lines as they are, to own them.
            if not (effect.reads_first and result == sources[0]):
                self._store(instruction, address, result, state, in_frame)
            return
        if first.kind == Kind.KEY and instruction.routine not in KEY_ROUTINES:
            self._fail(Rule.INSTRUCTION, instruction, "")
        if first.kind == Kind.GENERAL and result.origins & SECRET:
            result = self._into_general_register(instruction, result, state)
        if first.bits < 32 or (effect.keeps_upper and first.kind == Kind.VECTOR):
            result = replaced(registers[first.name], 0, first.bits, result)
        if effect.is_mulx:
            registers[instruction.operands[1].name] = unknown(origins, first.bits)
        registers[first.name] = result

    def _address(self, instruction: Instruction, state: State) -> Number:
        if not (operand := instruction.memory):
            return Number()
        address = Number() + operand.value
        for register, scale in operand.address:
            value = state.registers[register.name]
            if value.origins & SECRET:
                self._fail(Rule.ADDRESS, instruction, "")
            address += number_of(value) * scale
        # The lanes that a mask leaves out are not accessed.
        mask = instruction.operands[0].mask
        if mask and state.registers[mask].origins & SECRET:
            self._fail(Rule.MEMORY_MASK, instruction, "")
        return address

    def _store(
        self, instruction: Instruction, address: Number, value: Bits, state: State, in_frame: bool
    ) -> None:
        target = instruction.operands[0]
        by_words = target.mask and instruction.mnemonic in ("vmovdqa64", "vmovdqu64")
        store = Store(
            address, value, target.bits, state.registers[target.mask] if by_words else None
        )
        is_secret = value.origins & SECRET
        cell = None if target.mask else cell_at(address, target.bits)
        try:
            if cell:
                contract.require(not is_secret, "it is in a cell")
                state.registers[cell] = part(value, 0, target.bits)
            elif is_secret:
                self.revealed.add(contract.prove_store(state, store))
            else:
                contract.prove_public_store(store, in_frame)
        except contract.Unproven as why:
            self._fail(Rule.STORE if is_secret else Rule.STRAY_STORE, instruction, str(why))
        state.version = Version()
        state.last_store = None if is_secret or target.mask else store

    def _into_general_register(self, instruction: Instruction, value: Bits, state: State) -> Bits:
        if instruction.mnemonic.startswith("set"):
            try:
                self.revealed.add(contract.prove_verdict(state, state.registers["flags"]))
            except contract.Unproven as why:
                self._fail(Rule.VERDICT, instruction, str(why))
            return unknown(PUBLIC, 1)
        carries_key = (
            instruction.routine in KEY_ROUTINES and instruction.operands[0].name == KEY_CARRIER
        )
        if not carries_key and not self._convention.admits_to_general_register(value, state):
            self._fail(Rule.GENERAL_REGISTER, instruction, "")
        return value


def _read(operand: Operand, instruction: Instruction, address: Number, state: State) -> Bits:
    if operand.name:
        value = state.registers[operand.name]
        return value if operand.bits == 512 else part(value, 0, operand.bits)
    if operand.kind == Kind.NUMBER:
        return constant(operand.value)
    if instruction.mnemonic == "lea":
        return bits_of(address, instruction.width)
    if operand.content is None:
        value = state.load(address, operand.bits)
    else:
        value = constant(operand.content)
    return repeated(value, operand.bits, instruction.width) if operand.broadcast else value


def _result(instruction: Instruction, sources: list[Bits], origins: int, state: State) -> Bits:
    """What goes to the first operand. For memory, that is before any mask."""
    first, result = instruction.operands[0], None
    if first.mask and first.kind != Kind.MEMORY:
        mask = state.registers[first.mask]
        origins |= mask.origins
        if first.kind == Kind.VECTOR and not first.zeroing:
            origins |= part(state.registers[first.name], 0, first.bits).origins
        elif instruction.mnemonic == "vmovdqu8":
            result = chosen_bytes(first.bits, mask, *sources)
    elif semantics := semantics_of(instruction.mnemonic, into_mask=first.kind == Kind.MASK):
        result = semantics(instruction.width, *sources)
    return unknown(origins, first.bits) if result is None else result


def _set_flags(
    instruction: Instruction,
    effect: Effect,
    sources: list[Bits],
    result: Bits,
    origins: int,
    state: State,
) -> None:
    """The flags are one atom, which keeps what a branch or a verdict needs to know of them."""
    mnemonic = instruction.mnemonic
    if mnemonic == "xor":
        origins = result.origins
    if effect.keeps_flags:
        origins |= state.registers["flags"].origins
    if mnemonic in ("dec", "sub"):
        atom = Atom(origins, "count", (number_of(result, instruction.width),))
    else:
        atom = Atom(origins, "kortest" if mnemonic[:-1] == "kortest" else mnemonic, (*sources,))
    state.registers["flags"] = whole(atom, 1)
