"""What the registers hold between two instructions of the machine.

This is the hypothesis of an induction: the start of a step must establish it, and each instruction
may assume it and must restore it. A register that is not named here may hold any secret.
"""

from checker import contract, terms
from checker.cipher import BLOCK, KEY_BITS, MASTER_KEY, READING_ROOT, WRITING_ROOT
from checker.contract import FRESH_COUNTER, require, require_origins
from checker.headers import MACHINE
from checker.listing import REGISTERS, Kind
from checker.memory import CORE, INSTRUCTION, field
from checker.state import State
from checker.terms import Bits, atom_of, bits_of, joined, number_of, part, split, unknown

ENTRY, INTERPRETER = "pudica_registers_step", "registers_machine"
ACCUMULATOR = [f"zmm{n}" for n in range(5, 10)]
OTHER_DATA = [f"zmm{n}" for n in (*range(5), *range(26, 32))]
CHECKPOINT_KEY = "zmm15"  # in its lower half
ROOTS = "zmm14"  # reading, then writing
PUBLIC_MASKS = ["k5", "k6", "k7"]
CORE_POINTER, INSTRUCTION_POINTER, NEXT_COUNTER = "rbx", "r12", "r15"
# These may carry a next master key past the commit, to where the frame installs it.
FRAME_KEY = ["zmm14", "zmm15"]
# A debug register is reached only through a general one, so the key routines may use this.
KEY_CARRIER = "rax"

VECTOR = 512
WIDTHS = {name: bits for text, (_, name, bits) in REGISTERS.items() if text == name} | {"flags": 1}
KEY_REGISTERS = [name for name in WIDTHS if name != "flags" and REGISTERS[name][0] == Kind.KEY]
_GENERAL = [name for name in WIDTHS if name != "flags" and REGISTERS[name][0] == Kind.GENERAL]
_PUBLIC = [*_GENERAL, *PUBLIC_MASKS, "flags"]


def at_entry() -> State:
    registers = {name: unknown(terms.PUBLIC, width) for name, width in WIDTHS.items()}
    registers |= {name: part(MASTER_KEY, 64 * int(name[-1]), 64) for name in KEY_REGISTERS}
    registers["rdi"] = bits_of(CORE)
    return State(registers, (MASTER_KEY, MASTER_KEY), running=False)


def after_abort(state: State) -> State:
    aborted = state.copy()
    aborted.registers["rax"] = unknown(terms.PUBLIC, 32)
    return aborted


def assumed() -> State:
    origins = dict.fromkeys(_PUBLIC, terms.PUBLIC)
    origins |= dict.fromkeys(ACCUMULATOR, terms.ACCUMULATOR) | dict.fromkeys(OTHER_DATA, terms.DATA)
    registers = {name: unknown(origins.get(name, terms.KEY), bits) for name, bits in WIDTHS.items()}
    halves = [contract.CHECKPOINT_KEY, unknown(terms.KEY, KEY_BITS)]
    registers[CHECKPOINT_KEY] = joined(halves, KEY_BITS)
    registers[ROOTS] = joined([READING_ROOT, WRITING_ROOT], KEY_BITS)
    registers[CORE_POINTER] = bits_of(CORE)
    registers[INSTRUCTION_POINTER] = bits_of(INSTRUCTION)
    registers[NEXT_COUNTER] = bits_of(FRESH_COUNTER)
    return State(registers, (READING_ROOT, WRITING_ROOT), running=True)


def prove(state: State) -> None:
    registers = state.registers
    for name in _PUBLIC:
        allowed = terms.COUNTER if name in (NEXT_COUNTER, "flags") else terms.PUBLIC
        require(not registers[name].origins & ~allowed, f"{name} holds a secret or a counter")
    for name in (*ACCUMULATOR, *OTHER_DATA):
        require_origins(registers[name], contract.data_origins(state), name)
    key = part(registers[CHECKPOINT_KEY], 0, KEY_BITS)
    require(key == contract.CHECKPOINT_KEY, "the key that is kept is not the checkpoint's")
    _prove_roots(state, *split(registers[ROOTS], KEY_BITS, VECTOR))
    require(number_of(registers[CORE_POINTER]) == CORE, "the core has moved")

    instruction, counter = INSTRUCTION, FRESH_COUNTER
    if not state.running:
        instruction = field(CORE + MACHINE.CORE_NEXT, 64)
        counter = field(CORE + MACHINE.CORE_COUNTER, 64)
    step = number_of(registers[INSTRUCTION_POINTER]).beyond(instruction)
    require(step in (0, MACHINE.INSTRUCTION_SIZE), "the machine has left its program")
    step = number_of(registers[NEXT_COUNTER]).beyond(counter)
    require(step in range(contract.counters_used(state), 256), "a counter may serve again")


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
