# SPDX-License-Identifier: MIT
"""Collects assembly text. Instructions are written destination first, as in Intel's manuals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

Operand = str | int


class Listing:
    def __init__(self) -> None:
        self.engine = ""  # begins the name of each routine
        self._lines: list[str] = []
        self._constants: dict[str, Sequence[int]] = {}
        self._labels = 0

    def text(self, line: str) -> None:
        self._lines.append(line)

    def instruction(self, mnemonic: str, *operands: Operand) -> None:
        words = (f"${each}" if isinstance(each, int) else each for each in reversed(operands))
        self.text(f"\t{mnemonic}\t{', '.join(words)}".rstrip())

    def jump_unless_unreachable(self, label: str) -> None:
        if not self._lines[-1].startswith("\tjmp\t"):
            self.instruction("jmp", label)

    def require(self, name: str, value: int) -> None:
        """A number that the generator must know too."""
        self.text(f'.if {name} != {value}; .error "{name} has changed"; .endif')

    def new_label(self, name: str) -> str:
        self._labels += 1
        return f".L{name}_{self._labels}"

    def boundary(self) -> None:
        """Tells the checker that the registers are as between two instructions of the machine."""
        self._labels += 1
        self.text(f"{self.engine}_boundary_{self._labels}:")

    def constant(self, name: str, words: Sequence[int]) -> str:
        """The address of read-only 64-bit words."""
        self._constants[name] = words
        return f".L{name}(%rip)"

    def finish(self, constants_name: str) -> str:
        self.text(f"\n\t.section .rodata\n\t.balign 64\nGLOBAL_LABEL {constants_name}")
        # Longest first, so that each is aligned to its size.
        for name, words in sorted(self._constants.items(), key=lambda item: -len(item[1])):
            self.text(f".L{name}:\t.quad {', '.join(map(hex, words))}")
        self.text(f"GLOBAL_LABEL {constants_name}_end")
        return "\n".join(self._lines)


listing = Listing()


class Instructions:
    """x86.vpaddq(a, b, c) emits a = b + c. Python's keywords take an underscore: x86.and_."""

    def __getattr__(self, mnemonic: str) -> Callable[..., None]:
        return partial(listing.instruction, mnemonic.rstrip("_"))


x86 = Instructions()


def place(label: str) -> None:
    listing.text(f"{label}:")


def at(offset: Operand, *base_index_scale: Operand) -> str:
    return f"{offset}({', '.join(map(str, base_index_scale))})"


def xmm(register: str) -> str:
    return "%xmm" + register[4:]


def ymm(register: str) -> str:
    return "%ymm" + register[4:]


def words_in(register: str) -> int:
    return {"%xmm": 2, "%ymm": 4, "%zmm": 8}[register[:4]]


def word(value: int) -> str:
    return listing.constant(f"word_{value:x}", [value])


def symbol(name: str) -> str:
    return f"{listing.engine}_{name}"


def call(name: str) -> None:
    x86.call(symbol(name))


def go_on_with(name: str, condition: str = "mp") -> None:
    """Jumps to another routine, which then returns in this one's place."""
    listing.instruction(f"j{condition}", symbol(name))


@contextmanager
def routine(name: str, formula: str, then: str | None = None) -> Iterator[None]:
    """A routine that returns, or that ends by going on with the routine `then`."""
    listing.text(f"\n/* {formula} */\nROUTINE {symbol(name)}")
    yield
    if then:
        listing.jump_unless_unreachable(symbol(then))
    else:
        x86.RET()
    listing.text(f"END_ROUTINE {symbol(name)}")


@contextmanager
def repeat(counter: str, times: Operand | None = None) -> Iterator[None]:
    """Counts a register down to zero, from `times` if given. The body runs at least once."""
    again = listing.new_label("again")
    if times is not None:
        x86.mov(counter, times)
    place(again)
    yield
    x86.dec(counter)
    x86.jnz(again)


@contextmanager
def unless(condition: str) -> Iterator[None]:
    """Skips the body if the flags meet a condition code, such as "z"."""
    skip = listing.new_label("skip")
    listing.instruction(f"j{condition}", skip)
    yield
    place(skip)


def either(condition: str, if_met: Callable[[], None], otherwise: Callable[[], None]) -> None:
    met, done = listing.new_label("met"), listing.new_label("done")
    listing.instruction(f"j{condition}", met)
    otherwise()
    x86.jmp(done)
    place(met)
    if_met()
    place(done)


@contextmanager
def testing_only() -> Iterator[None]:
    listing.text("#ifdef PUDICA_TESTING")
    yield
    listing.text("#endif")
