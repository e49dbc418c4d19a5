"""What each engine's registers hold between two instructions of the machine.

This is the hypothesis of an induction: the start of a step must establish it, and each instruction
may assume it and must restore it. A register that is not named here may hold any secret.
"""

from abc import ABC, abstractmethod

from checker import contract, terms
from checker.cipher import BLOCK, KEY_BITS, MASTER_KEY, READING_ROOT, WRITING_ROOT
from checker.contract import FRESH_COUNTER, require, require_origins
from checker.headers import MACHINE
from checker.listing import REGISTERS, Kind
from checker.memory import CELLS, CORE, INSTRUCTION, field
from checker.state import WIDTHS, State
from checker.terms import Bits, atom_of, bits_of, joined, number_of, part, split, unknown

CORE_POINTER = "rbx"
# These may carry a next master key past the commit, to where the frame installs it.
FRAME_KEY = ["zmm14", "zmm15"]
# A debug register is reached only through a general one, so the key routines may use this.
KEY_CARRIER = "rax"


def _registers_of(kind: Kind) -> list[str]:
    return [name for name in WIDTHS if name in REGISTERS and REGISTERS[name][0] == kind]


def _vectors(*numbers: int) -> list[str]:
    return [f"zmm{number}" for number in numbers]


KEY_REGISTERS = _registers_of(Kind.KEY)
_GENERAL = _registers_of(Kind.GENERAL)


def at_entry() -> State:
    registers = {name: unknown(terms.PUBLIC, width) for name, width in WIDTHS.items()}
    registers |= {name: part(MASTER_KEY, 64 * int(name[-1]), 64) for name in KEY_REGISTERS}
    registers["rdi"] = bits_of(CORE)
    return State(registers, (MASTER_KEY, MASTER_KEY), running=False)


def after_abort(state: State) -> State:
    aborted = state.copy()
    aborted.registers["rax"] = unknown(terms.PUBLIC, 32)
    return aborted


class Convention(ABC):
    """`routine` is the interpreter that has got to the end of an instruction."""

    vector_bits: int  # the engine uses no more of a vector, so the rest stays public
    instruction_pointer: str
    next_counter: str
    may_hold_counters: list[str]  # that are public, but whose pads may be fresh

    @abstractmethod
    def origins(self, routine: str) -> dict[str, int]:
        """Of the registers that hold the accumulator, other data, or nothing secret."""

    @abstractmethod
    def assume_keys(self, registers: dict[str, Bits], routine: str) -> tuple[Bits, Bits]:
        """Puts them in their registers, and returns the roots."""

    @abstractmethod
    def prove_keys(self, state: State, routine: str) -> None: ...

    def admits_to_general_register(self, value: Bits, state: State) -> bool:
        return not value.origins & terms.SECRET

    def assumed(self, routine: str) -> State:
        origins = self.origins(routine)
        registers = {
            name: unknown(origins.get(name, terms.KEY), min(bits, self.vector_bits))
            for name, bits in WIDTHS.items()
        }
        roots = self.assume_keys(registers, routine)
        for name in _registers_of(Kind.VECTOR):
            rest = unknown(terms.PUBLIC, WIDTHS[name] - self.vector_bits)
            registers[name] = joined([registers[name], rest], self.vector_bits)
        registers[CORE_POINTER] = bits_of(CORE)
        registers[self.instruction_pointer] = bits_of(INSTRUCTION)
        registers[self.next_counter] = bits_of(FRESH_COUNTER)
        return State(registers, roots, running=True)

    def prove(self, state: State, routine: str) -> None:
        registers = state.registers
        for name, origins in self.origins(routine).items():
            counters = terms.COUNTER if name in self.may_hold_counters else terms.PUBLIC
            if origins == terms.PUBLIC:
                is_public = not registers[name].origins & ~counters
                require(is_public, f"{name} holds a secret or a counter")
            else:
                require_origins(registers[name], contract.data_origins(state) | counters, name)
        for name in _registers_of(Kind.VECTOR):
            rest = part(registers[name], self.vector_bits, WIDTHS[name])
            require(not rest.origins, f"{name} holds a secret beyond the engine's part of it")
        self.prove_keys(state, routine)
        require(number_of(registers[CORE_POINTER]) == CORE, "the core has moved")

        instruction, counter = INSTRUCTION, FRESH_COUNTER
        if not state.running:
            instruction = field(CORE + MACHINE.CORE_NEXT, 64)
            counter = field(CORE + MACHINE.CORE_COUNTER, 64)
        step = number_of(registers[self.instruction_pointer]).beyond(instruction)
        require(step in (0, MACHINE.INSTRUCTION_SIZE), "the machine has left its program")
        step = number_of(registers[self.next_counter]).beyond(counter)
        require(step in range(contract.counters_used(state), 256), "a counter may serve again")


class Avx512(Convention):
    """No secret is ever in a general register."""

    vector_bits = 512
    instruction_pointer, next_counter = "r12", "r15"
    may_hold_counters = [next_counter, "flags"]
    roots = "zmm14"  # reading, then writing
    checkpoint_key = "zmm15"  # in its lower half

    def origins(self, routine: str) -> dict[str, int]:
        return (
            dict.fromkeys([*_GENERAL, "k5", "k6", "k7", "flags", *CELLS.values()], terms.PUBLIC)
            | dict.fromkeys(_vectors(*range(5, 10)), terms.ACCUMULATOR)
            | dict.fromkeys(_vectors(*range(5), *range(26, 32)), terms.DATA)
        )

    def assume_keys(self, registers: dict[str, Bits], routine: str) -> tuple[Bits, Bits]:
        halves = [contract.CHECKPOINT_KEY, unknown(terms.KEY, KEY_BITS)]
        registers[self.checkpoint_key] = joined(halves, KEY_BITS)
        registers[self.roots] = joined([READING_ROOT, WRITING_ROOT], KEY_BITS)
        return READING_ROOT, WRITING_ROOT

    def prove_keys(self, state: State, routine: str) -> None:
        _prove_checkpoint_key(state.registers[self.checkpoint_key])
        _prove_roots(state, *split(state.registers[self.roots], KEY_BITS, self.vector_bits))


class Avx2(Convention):
    """Data passes through the general registers, but no key does.

    Each F has an interpreter, whose only root is the master key. A program that takes another root
    goes on in one more, which has both roots and no key for the checkpoint.
    """

    vector_bits = 256
    instruction_pointer, next_counter = "cell0", "cell3"
    two_roots = "avx2_machine_with_two_roots"
    first_key, second_key = FRAME_KEY
    # Besides the next counter, cells keep those of the last slot and the last spill.
    may_hold_counters = [next_counter, "cell4", "cell5", "flags"]

    def origins(self, routine: str) -> dict[str, int]:
        size = 256 if routine == self.two_roots else int(routine.removeprefix("avx2_machine_"))
        accumulator = ["r8", "r9", "r10", "r11"] if size == 32 else _vectors(*range(-(-size // 32)))
        unused = [*_vectors(*range(16, 32)), *_registers_of(Kind.MASK)]
        return (
            dict.fromkeys([*_GENERAL, "flags", *_vectors(*range(8))], terms.DATA)
            | dict.fromkeys([CORE_POINTER, "rsp", "rbp", *CELLS.values(), *unused], terms.PUBLIC)
            | dict.fromkeys(accumulator, terms.ACCUMULATOR)
        )

    def admits_to_general_register(self, value: Bits, state: State) -> bool:
        # A transport key is made of data alone, so its origins would not give it away.
        allowed = (
            terms.PUBLIC if state.opcode == MACHINE.OP_TRANSPORT else contract.data_origins(state)
        )
        return not value.origins & terms.SECRET & ~allowed

    def assume_keys(self, registers: dict[str, Bits], routine: str) -> tuple[Bits, Bits]:
        if routine == self.two_roots:
            registers[self.first_key], registers[self.second_key] = READING_ROOT, WRITING_ROOT
            return READING_ROOT, WRITING_ROOT
        registers[self.first_key], registers[self.second_key] = MASTER_KEY, contract.CHECKPOINT_KEY
        return MASTER_KEY, MASTER_KEY

    def prove_keys(self, state: State, routine: str) -> None:
        first, second = (part(state.registers[name], 0, KEY_BITS) for name in FRAME_KEY)
        if routine == self.two_roots:
            _prove_roots(state, first, second)
        else:
            _prove_checkpoint_key(second)
            require(first == MASTER_KEY, "the root is not the master key")


CONVENTIONS = {"avx512": Avx512(), "avx2": Avx2()}


def _prove_checkpoint_key(register: Bits) -> None:
    key = part(register, 0, KEY_BITS)
    require(key == contract.CHECKPOINT_KEY, "the key that is kept is not the checkpoint's")


def _prove_roots(state: State, reading: Bits, writing: Bits) -> None:
    if state.opcode == MACHINE.OP_TRANSPORT:
        for half in split(reading, BLOCK, KEY_BITS):
            is_extracted = atom_of(half, "AES", BLOCK) and half.origins & terms.KEYSTREAM
            require(is_extracted, "the transport key is not extracted from a slot")
            require_origins(half, contract.data_origins(state), "the transport key")
    else:
        require(reading == state.roots[0], "the reading root has changed")
    if state.opcode == MACHINE.OP_NEXT_MASTER:
        require(writing == contract.next_master_key(state), "the root is not the record's key")
    else:
        require(writing == state.roots[1], "the writing root has changed")
