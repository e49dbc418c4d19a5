"""Finds what holds at the head of a loop after any number of turns: guess, test and weaken."""

from collections.abc import Callable

from checker.cipher import BLOCK, chain
from checker.memory import Version
from checker.state import WIDTHS, State
from checker.terms import (
    PUBLIC,
    SECRET,
    Bits,
    Number,
    atom_of,
    bits_of,
    number_of,
    part,
    replaced,
    unknown,
)

Place = tuple[str, int]  # a register, and the lowest bit of one of its blocks
Series = Callable[[Number], Bits]  # a value, by the count of finished turns


def _width(place: Place) -> int:
    return min(WIDTHS[place[0]], BLOCK)


def _read(state: State, place: Place) -> Bits:
    return part(state.registers[place[0]], place[1], _width(place))


def _write(state: State, place: Place, value: Bits) -> None:
    name, offset = place
    state.registers[name] = replaced(state.registers[name], offset, _width(place), value)


def _series_through(before: Bits, after: Bits, width: int) -> Series | None:
    """A CMAC that takes a block in each turn, or a number that grows evenly."""
    if atom := atom_of(after, "chain", BLOCK):
        key, first, begin, _, version = atom.arguments
        return lambda turns: chain(key, first, begin, begin + turns * 16, version)
    if width != 64 or after.origins & SECRET:
        return None
    bits = 64 if part(before, 32, 32) or part(after, 32, 32) else 32
    start = number_of(before, bits)
    step = number_of(after, bits).beyond(start)
    return None if step is None else lambda turns: bits_of(start + turns * step, bits)


class Invariant:
    """Each place keeps its value, follows a series, or is an unknown of certain origins."""

    def __init__(self, entry: State, after_one_turn: list[State]) -> None:
        self._entry = entry
        self._count = unknown(PUBLIC, 32)
        self._turns = number_of(self._count)
        self._series: dict[Place, Series] = {}
        self._origins: dict[Place, int] = {}
        self._stores = False
        for state in after_one_turn[:1]:
            for place in self._places_to_test(state):
                before = _read(entry, place)
                series = _series_through(before, _read(state, place), _width(place))
                if series and series(Number(0)) == before:
                    self._series[place] = series
        self._weaken(after_one_turn, Number(1))

    def at_head(self) -> State:
        state = self._entry.copy()
        for place, series in self._series.items():
            _write(state, place, series(self._turns))
        for place, origins in self._origins.items():
            _write(state, place, unknown(origins, _width(place)))
        if self._stores:
            state.version, state.last_store = Version(), None
        return state

    def survives(self, states: list[State]) -> bool:
        """Whether it holds in what one turn has made of at_head(). If not, it is weakened."""
        return self._weaken(states, self._turns + 1)

    def at_exit(self, state: State) -> State:
        """If the loop ended because a count reached zero, that says how many turns it took."""
        factor = state.zero.factor_of(self._count) if state.zero else 0
        if abs(factor) == 1:
            turns = self._turns - state.zero * factor
            for place, series in self._series.items():
                if _read(state, place) == series(self._turns + 1):
                    _write(state, place, series(turns + 1))
        return state

    def _places_to_test(self, state: State) -> list[Place]:
        changing = {name for name, _ in (*self._series, *self._origins)}
        return [
            (name, offset)
            for name, value in state.registers.items()
            if name in changing or value is not self._entry.registers[name]
            for offset in range(0, WIDTHS[name], BLOCK)
        ]

    def _weaken(self, states: list[State], turns: Number) -> bool:
        before = (dict(self._origins), self._stores)
        for state in states:
            self._stores |= state.version is not self._entry.version
            for place in self._places_to_test(state):
                value, first = _read(state, place), _read(self._entry, place)
                expected = self._series[place](turns) if place in self._series else first
                if place in self._origins or value != expected:
                    self._series.pop(place, None)
                    origins = self._origins.get(place, first.origins)
                    self._origins[place] = origins | value.origins
        return before == (self._origins, self._stores)
