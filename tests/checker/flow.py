"""Follows secrets along every path of a step.

The master key and all output of AES are secret, and so is whatever is computed from a secret.
Memory is public, which holds as long as no secret is stored. Both ways of each branch count as
taken, and a routine is followed afresh for each state that it is called in.
"""

from enum import Enum
from pathlib import Path
from typing import NamedTuple

from checker.effects import Effect, effect_of, is_conditional_jump
from checker.listing import KEY_ROUTINES, Instruction, Kind, Listing, Operand

ENTRY = "pudica_registers_step"


class Secret(Enum):
    ANY = "anything"
    AES_OUTPUT = "AES output, as the last round left it"
    CIPHERTEXT = "a register XORed with AES output, in this routine"


# The only routines that make a secret public, and what each may store.
MAY_STORE = {
    "registers_seal_slot": Secret.CIPHERTEXT,
    "registers_put": Secret.CIPHERTEXT,
    "registers_tag": Secret.AES_OUTPUT,
    "registers_release": Secret.ANY,  # the final result
}
MAY_REVEAL_ONE_BIT = "registers_verdict"
# A debug register is reached only through a general one, so KEY_ROUTINES may use this.
KEY_CARRIER = "rax"
# These may carry a next master key past the commit, to where the frame installs it.
FRAME_KEY = {"zmm14", "zmm15"}


class Rule(Enum):
    STORE = "a secret is stored"
    ADDRESS = "an address depends on a secret"
    MEMORY_MASK = "a memory operand's mask depends on a secret"
    BRANCH = "a branch depends on a secret"
    GENERAL_REGISTER = "a secret is in a general register"
    LEFT_BEHIND = "a secret is left at the end of the step"
    INSTRUCTION = "the checker does not understand this instruction"
    JUMP = "the checker does not understand this jump"


class Fault(NamedTuple):
    rule: Rule
    instruction: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.instruction}: {self.rule.value} {self.detail}".rstrip()


# The places that hold a secret: "flags", registers, and "zmmN+" for a vector's bits from 128 on.
State = dict[str, Secret]


def joined(one: State, other: State) -> State:
    return {
        place: secret if one.get(place) is other.get(place) else Secret.ANY
        for place, secret in (one | other).items()
    }


def places_of(operand: Operand) -> list[str]:
    if operand.kind == Kind.VECTOR and operand.bits > 128:
        return [operand.name, operand.name + "+"]
    return [operand.name]


def secret_in(state: State, operand: Operand) -> Secret | None:
    if operand.kind == Kind.KEY:
        return Secret.ANY
    found = {state.get(place) for place in places_of(operand)}
    return found.pop() if len(found) == 1 else Secret.ANY


def assign(state: State, places: list[str], secret: Secret | None) -> None:
    for place in places:
        if secret:
            state[place] = secret
        else:
            state.pop(place, None)


def outside_its_routine(state: State) -> State:
    """Decryption is an XOR with AES output too, so ciphertext counts only where it was made."""
    return {place: Secret.ANY if s is Secret.CIPHERTEXT else s for place, s in state.items()}


class Checker:
    def __init__(self, path: Path) -> None:
        self.listing = Listing(path)
        self.faults: set[Fault] = set()
        self.reached: set[int] = set()
        self.revealing: set[str] = set()  # the routines that were seen to make something public
        self._returns: dict[tuple[int, frozenset[tuple[str, Secret]]], State | None] = {}
        self._callers: list[int] = []
        self._follow_routine(self.listing.symbols[ENTRY].value, {})

    def _fail(self, rule: Rule, instruction: Instruction, detail: str = "") -> None:
        self.faults.add(Fault(rule, str(instruction), detail))

    def _follow_routine(self, start: int, state: State) -> State | None:
        """The state in which it returns, if it does."""
        key = (start, frozenset(state.items()))
        if key in self._returns:
            return self._returns[key]
        self._callers.append(start)
        states, pending = {start: state}, {start}
        returned: State | None = None
        while pending:
            instruction = self.listing.instructions[min(pending)]
            pending.remove(instruction.address)
            self.reached.add(instruction.address)
            state = states[instruction.address]
            if instruction.mnemonic == "ret" and not instruction.operands:
                self._check_return(instruction, state)
                returned = state if returned is None else joined(returned, state)
                continue
            for address, after in self._successors(instruction, dict(state)):
                if address not in self.listing.instructions:
                    self._fail(Rule.JUMP, instruction)
                    continue
                if self.listing.instructions[address].routine != instruction.routine:
                    after = outside_its_routine(after)
                before = states.get(address)
                states[address] = after if before is None else joined(before, after)
                if states[address] != before:
                    pending.add(address)
        self._callers.pop()
        self._returns[key] = returned and outside_its_routine(returned)
        return self._returns[key]

    def _check_return(self, instruction: Instruction, state: State) -> None:
        if len(self._callers) == 1:
            self._require_wiped(instruction, set(state))
        elif KEY_CARRIER in state:
            self._fail(Rule.GENERAL_REGISTER, instruction, f"({KEY_CARRIER})")

    def _require_wiped(self, instruction: Instruction, places: set[str]) -> None:
        if places:
            self._fail(Rule.LEFT_BEHIND, instruction, f"({', '.join(sorted(places))})")

    def _successors(self, instruction: Instruction, state: State) -> list[tuple[int | None, State]]:
        mnemonic, target = instruction.mnemonic, instruction.target
        if mnemonic == "jmp":
            return [(target, state)]
        if mnemonic == "call":
            if target not in self.listing.instructions or target in self._callers:
                return [(None, state)]
            returned = self._follow_routine(target, outside_its_routine(state))
            return [] if returned is None else [(instruction.next, returned)]
        # An abort anywhere comes back to XBEGIN's target, with the registers as they were here.
        if is_conditional_jump(mnemonic) or mnemonic == "xbegin":
            if "flags" in state and mnemonic != "xbegin":
                self._fail(Rule.BRANCH, instruction)
            return [(target, state), (instruction.next, state)]

        if mnemonic == "xend":
            self._require_wiped(instruction, set(state) - FRAME_KEY)
        elif mnemonic == "vzeroupper":
            assign(state, [f"zmm{n}+" for n in range(16)], None)
        elif effect := self._understand(instruction):
            self._apply(instruction, effect, state)
        else:
            self._fail(Rule.INSTRUCTION, instruction)
        return [(instruction.next, state)]

    def _understand(self, instruction: Instruction) -> Effect | None:
        operands = instruction.operands
        if any(operand.kind == Kind.UNKNOWN for operand in operands):
            return None
        # Only the frame handles the stack. So every other routine returns to its caller.
        names = {each.name for operand in operands for each in (operand, *operand.address)}
        uses_stack = "rsp" in names or instruction.mnemonic in ("push", "pop")
        if uses_stack and (instruction.routine != ENTRY or len(self._callers) > 1):
            return None
        return effect_of(instruction.mnemonic, len(operands))

    def _check_memory(self, instruction: Instruction, effect: Effect, state: State) -> None:
        for operand in instruction.operands:
            if operand.kind != Kind.MEMORY:
                continue
            if any(secret_in(state, register) for register in operand.address):
                self._fail(Rule.ADDRESS, instruction)
            # The lanes that a mask leaves out are not accessed.
            if Effect.ADDRESS_ONLY not in effect and instruction.operands[0].mask in state:
                self._fail(Rule.MEMORY_MASK, instruction)

    def _result(self, instruction: Instruction, effect: Effect, state: State) -> Secret | None:
        first, *sources = instruction.operands
        if Effect.READS_FIRST in effect:
            sources.append(first)
        merges = first.mask and not first.zeroing and first.kind == Kind.VECTOR
        if (merges and secret_in(state, first)) or first.mask in state:
            return Secret.ANY
        if Effect.AES in effect:
            whole = Effect.LAST_ROUND in effect and not first.mask
            return Secret.AES_OUTPUT if whole else Secret.ANY
        if Effect.ZERO_IF_SAME in effect and len(set(sources)) == 1:
            return None

        secrets = [secret_in(state, source) for source in sources]
        if instruction.mnemonic.startswith("vpxor") and Secret.AES_OUTPUT in secrets:
            # A pad serves once.
            assign(state, places_of(sources[secrets.index(Secret.AES_OUTPUT)]), Secret.ANY)
            seals = not first.mask and all(source.kind == Kind.VECTOR for source in sources)
            return Secret.CIPHERTEXT if seals else Secret.ANY
        if first.kind == Kind.MEMORY and instruction.mnemonic.startswith("vmovdq"):
            return secrets[0]
        from_flags = Effect.READS_FLAGS in effect and "flags" in state
        return Secret.ANY if any(secrets) or from_flags else None

    def _apply(self, instruction: Instruction, effect: Effect, state: State) -> None:
        self._check_memory(instruction, effect, state)
        result = self._result(instruction, effect, state)
        first, routine = instruction.operands[0], instruction.routine
        if Effect.WRITES_FLAGS in effect:
            assign(state, ["flags"], result)
        if instruction.mnemonic == "push" and result:
            self._fail(Rule.STORE, instruction)
        if Effect.WRITES_FIRST not in effect:
            return

        if first.kind == Kind.MEMORY:
            if result and MAY_STORE.get(routine) in (result, Secret.ANY):
                self.revealing.add(routine)
            elif result:
                self._fail(Rule.STORE, instruction)
        elif first.kind == Kind.KEY:
            if routine not in KEY_ROUTINES:
                self._fail(Rule.INSTRUCTION, instruction)
        elif first.kind == Kind.GENERAL:
            self._write_general(instruction, result, state)
        else:
            if first.kind == Kind.VECTOR and Effect.KEEPS_UPPER not in effect:
                assign(state, [first.name + "+"], None)
            assign(state, places_of(first), result)

    def _write_general(self, instruction: Instruction, result: Secret | None, state: State) -> None:
        first, routine = instruction.operands[0], instruction.routine
        if result and routine == MAY_REVEAL_ONE_BIT and instruction.mnemonic.startswith("set"):
            self.revealing.add(routine)
            result = None
        if result and not (routine in KEY_ROUTINES and first.name == KEY_CARRIER):
            self._fail(Rule.GENERAL_REGISTER, instruction)
        # A write of 8 or 16 bits keeps the rest.
        if result or first.bits >= 32:
            assign(state, [first.name], result)
