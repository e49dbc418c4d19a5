"""Runs a step on symbolic values, along every path.

Both ways of a branch are taken, and a routine is followed afresh at each call. Loops go by
induction: the interpreter's own from conventions.py, and the others from loops.py.
"""

import operator
from pathlib import Path

from checker import contract, conventions
from checker.conventions import CONVENTIONS, FRAME_KEY, KEY_CARRIER, KEY_REGISTERS
from checker.effects import effect_of, is_conditional_jump
from checker.faults import Fault, Rule
from checker.listing import Instruction, Listing
from checker.loops import Invariant
from checker.processor import Processor
from checker.state import State
from checker.terms import SECRET, atom_of, constant_of, part

# Where a path goes on: at an address, or back in the caller.
RETURN = -1
Paths = list[tuple[int, State]]

# Several times what either engine takes. It ends a loop that runs through several routines.
MOST_INSTRUCTIONS = 2_000_000
COMPARISONS = {
    "je": operator.eq,
    "jne": operator.ne,
    "jb": operator.lt,
    "jbe": operator.le,
    "ja": operator.gt,
    "jae": operator.ge,
}


class Checker:
    def __init__(self, path: Path, engine: str) -> None:
        self.listing = Listing(path, engine)
        self._convention = CONVENTIONS[engine]
        self.faults: set[Fault] = set()
        self.reached: set[int] = set()
        self._code = self.listing.instructions
        self._processor = Processor(self.fail, self._convention)
        self.revealed = self._processor.revealed
        self._budget = MOST_INSTRUCTIONS
        self._calls: list[Instruction] = []
        self._open_loops = 0
        self._assumed: set[tuple[int, ...]] = set()

        back = [x for x in self._code.values() if self._goes_back(x)]
        self._loops = {x.target: range(x.target, x.address + 1) for x in back}
        self._follow([(self.listing.symbols[self.listing.entry].value, conventions.at_entry())])

    def fail(self, rule: Rule, instruction: Instruction, detail: str = "") -> None:
        self.faults.add(Fault(rule, str(instruction), detail))

    def _goes_back(self, jump: Instruction) -> bool:
        target = self._code.get(jump.target) if jump.mnemonic != "call" else None
        return bool(target and target.routine == jump.routine and target.address <= jump.address)

    def _follow(self, pending: Paths, loop: range | None = None) -> Paths:
        """Until each path returns, or within a loop until it leaves or is at the head again."""
        ends = []
        while pending:
            address, state = pending.pop()
            if address == RETURN or (loop and address not in loop[1:]):
                ends.append((address, state))
            elif address in self.listing.boundaries:
                pending += self._cross_boundary(self._code[address], state)
            elif address in self._loops:
                pending += self._run_loop(self._code[address], state)
            else:
                pending += self._run(self._code[address], state)
        return ends

    def _cross_boundary(self, instruction: Instruction, state: State) -> Paths:
        try:
            self._convention.prove(state, instruction.routine)
        except contract.Unproven as why:
            self.fail(Rule.CONVENTION, instruction, str(why))
        place = (instruction.address, *(call.address for call in self._calls))
        if self._open_loops:
            self.fail(Rule.JUMP, instruction, "the interpreter runs within another loop")
        if place in self._assumed:
            return []
        self._assumed.add(place)
        return self._run(instruction, self._convention.assumed(instruction.routine))

    def _run_loop(self, head: Instruction, entry: State) -> Paths:
        def turn(state: State) -> tuple[list[State], Paths]:
            ends = self._follow(self._run(head, state), self._loops[head.address])
            again = [state for address, state in ends if address == head.address]
            return again, [end for end in ends if end[0] != head.address]

        self._open_loops += 1
        invariant = Invariant(entry, turn(entry.copy())[0])
        again, exits = turn(invariant.at_head())
        while not invariant.survives(again):
            again, exits = turn(invariant.at_head())
        self._open_loops -= 1
        if any(state.pads != entry.pads for state in again):
            self.fail(Rule.STORE, head, "a pad may serve in each turn of this loop")
        if any(state.verdicts != entry.verdicts for state in again):
            self.fail(Rule.VERDICT, head, "there is one in each turn of this loop")
        return [(address, invariant.at_exit(state)) for address, state in exits]

    def _run(self, instruction: Instruction, state: State) -> Paths:
        self.reached.add(instruction.address)
        self._budget -= 1
        if self._budget == 0:
            self.fail(Rule.JUMP, instruction, "there are too many paths, or one has no end")
        if self._budget <= 0:
            return []
        paths = self._successors(instruction, state)
        for address, _ in paths:
            if address != RETURN and address not in self._code:
                self.fail(Rule.JUMP, instruction)
                return [path for path in paths if path[0] in self._code]
        return paths

    def _successors(self, instruction: Instruction, state: State) -> list[tuple[int | None, State]]:
        mnemonic = instruction.mnemonic
        if effect := effect_of(mnemonic, len(instruction.operands)):
            in_frame = not self._calls and instruction.routine == self.listing.entry
            if instruction.is_understood and (in_frame or not instruction.uses_stack):
                self._processor.apply(instruction, effect, state, in_frame)
            else:
                self.fail(Rule.INSTRUCTION, instruction)
        elif mnemonic == "jmp":
            return [(instruction.target, state)]
        elif mnemonic == "call":
            return self._call(instruction, state)
        elif mnemonic == "ret" and not instruction.operands:
            if not self._calls:
                self._require_wiped(instruction, state, [])
            elif not self._convention.admits_to_general_register(
                state.registers[KEY_CARRIER], state
            ):
                self.fail(Rule.GENERAL_REGISTER, instruction, KEY_CARRIER)
            return [(RETURN, state)]
        elif is_conditional_jump(mnemonic):
            return self._branch(instruction, state)
        elif mnemonic == "xbegin":
            # An abort anywhere comes back to its target, with the registers as they were here.
            return [(instruction.target, conventions.after_abort(state)), (instruction.next, state)]
        elif mnemonic == "xend":
            self._require_wiped(instruction, state, FRAME_KEY)
        elif mnemonic == "vzeroupper":
            for name in (f"zmm{number}" for number in range(16)):
                state.registers[name] = part(state.registers[name], 0, 128)
        else:
            self.fail(Rule.INSTRUCTION, instruction)
        return [(instruction.next, state)]

    def _call(self, call: Instruction, state: State) -> list[tuple[int | None, State]]:
        if call.target not in self._code or call in self._calls:
            return [(None, state)]
        self._calls.append(call)
        returns = self._follow([(call.target, state)])
        self._calls.pop()
        return [(call.next, state) for _, state in returns]

    def _branch(self, jump: Instruction, state: State) -> list[tuple[int | None, State]]:
        """A path learns of the machine's instruction, what is equal, and when a count is zero."""
        flags, taken = state.registers["flags"], state.copy()
        if flags.origins & SECRET:
            self.fail(Rule.BRANCH, jump)
        if (count := atom_of(flags, "count", 1)) and jump.mnemonic in ("je", "jne"):
            (taken if jump.mnemonic == "je" else state).zero = count.arguments[0]
        if (compared := atom_of(flags, "cmp", 1)) and (holds := COMPARISONS.get(jump.mnemonic)):
            value, bound = compared.arguments[0], constant_of(compared.arguments[1])
            if bound is not None and value in state.possible:
                taken.possible[value] = frozenset(
                    x for x in state.possible[value] if holds(x, bound)
                )
                state.possible[value] -= taken.possible[value]
        paths = [(jump.target, taken), (jump.next, state)]
        if (asked := compared or atom_of(flags, "test", 1)) and jump.mnemonic in ("je", "jne"):
            question = (asked.kind, *asked.arguments)
            for each in (taken, state):
                is_equal = (each is taken) == (jump.mnemonic == "je")
                if (question, not is_equal) in each.equalities:
                    paths = [path for path in paths if path[1] is not each]
                each.equalities |= {(question, is_equal)}
        return [(address, each) for address, each in paths if all(each.possible.values())]

    def _require_wiped(self, instruction: Instruction, state: State, spared: list[str]) -> None:
        secret = {name for name, value in state.registers.items() if value.origins & SECRET}
        if left := secret - {*spared, *KEY_REGISTERS}:
            self.fail(Rule.LEFT_BEHIND, instruction, ", ".join(sorted(left)))
