# SPDX-License-Identifier: MIT
"""The frame of a step, and the search for an instruction's code."""

from collections.abc import Callable, Mapping, Sequence

from .assembler import listing, unless, x86

# In the order of their numbers in instructions.h.
OPCODES = [
    *("LOAD", "STORE", "MULTIPLY", "SQUARE", "SUBTRACT", "ADD", "REDUCE", "POWER_OF_TWO"),
    *("PUBLIC_MODULUS", "MODULUS", "RECOMBINE", "SECRET_POWER", "PUBLIC_POWER", "SELECT"),
    *("SHUFFLE", "MERGE", "LADDER", "REQUIRE_ZERO", "REQUIRE_NONZERO", "PUBLIC", "RELEASE"),
    *("FETCH", "PUT", "OPEN", "TAG", "TRANSPORT", "NEXT_MASTER"),
]

Handlers = Mapping[str, Callable[[], None]]

RECORD_HEADER_SIZE = 32


def fail_if_set(status: str, leave: str) -> None:
    """Ends the step with this status unless EAX is zero."""
    x86.test("%eax", "%eax")
    x86.mov("%eax", status)
    x86.jnz(leave)


def dispatch(handlers: Handlers, then: str, leave: str) -> None:
    """A binary search for the opcode in ECX, so that every jump has a fixed target.

    An opcode without a handler goes to `leave`, with the status of a fault in EAX.
    """

    def search(names: Sequence[str]) -> None:
        if not any(name in handlers for name in names):
            x86.jmp(leave)
        elif len(names) == 1:
            listing.text(f"\t/* OP_{names[0]} */")
            handlers[names[0]]()
            listing.jump_unless_unreachable(then)
        else:
            # The commonest come first, and get a short search of their own.
            middle = names.index("REDUCE") if names == OPCODES else len(names) // 2
            x86.cmp("%ecx", f"$OP_{names[middle]}")
            with unless("ae"):
                search(names[:middle])
            search(names[middle:])

    x86.mov("%eax", "$STEP_FAULT")
    x86.cmp("%ecx", len(OPCODES))
    x86.jae(leave)
    search(OPCODES)


def emit_frame(wipe: Callable[[], None], clear_key: Callable[[], None]) -> None:
    """frame.h has the contract of these two, and of the routine `machine` that it calls."""
    for number, name in enumerate(OPCODES):
        listing.require(f"OP_{name}", number)
    for name, body in (("WIPE_REGISTERS", wipe), ("CLEAR_KEY_REGISTERS", clear_key)):
        listing.text(f"\n.macro {name}")
        body()
        listing.text(".endm")
    engine = listing.engine
    listing.text(
        f"\nSTEP pudica_{engine}_step, {engine}_machine, WIPE_REGISTERS, CLEAR_KEY_REGISTERS"
    )
