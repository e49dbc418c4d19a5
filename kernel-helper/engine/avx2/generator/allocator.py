# SPDX-License-Identifier: MIT
"""Decides where the blocks of a long computation lie, so that only what must be is encrypted.

There are six pairs of vectors, and the cipher overwrites two of them. When room runs out, the block
that is wanted last goes: it is dropped if it can be unsealed again, and else spilled first. All of
this happens while generating, so the code that results is straight.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from generator.assembler import call, x86

from . import slots
from .blocks import PAIRS, STREAM
from .limbs import move
from .names import EAX, SPILL_COUNTER, TEMP

KEPT_BY_CIPHER = range(4)
ANYWHERE = None

# A long F leaves the slots from here to SLOT_POWERS unused.
SPILL_SLOT = "$WIDEST_VARIABLES"
SPILL_PLACES = 12


@dataclass(eq=False)
class Block:
    """Eight limbs that never change."""

    unseal: Callable[[], None] | None = None  # into STREAM, if they also lie in memory


@dataclass
class Step:
    code: Callable[[int], None]  # it is told the pair of the result, or else of the first input
    inputs: Mapping[Block, int | None]  # each with the pair that it must be in
    spoils: Collection[Block] = ()
    result: Block | None = None
    result_pair: int | None = ANYWHERE
    uses_cipher: bool = False


@dataclass
class Allocator:
    steps: Sequence[Step]
    places: dict[Block, int]
    # If so, the blocks that are not in memory must always fit in the pairs that the cipher keeps.
    streams: bool
    _now: int = 0
    _spilled: dict[Block, int] = field(default_factory=dict)  # with their numbers

    def emit(self) -> None:
        for now, step in enumerate(self.steps):
            self._now = now
            self._make_room(step)
            for block in sorted(step.inputs, key=lambda each: step.inputs[each] == STREAM):
                if block not in self.places:
                    self._unseal(block)
            if step.uses_cipher:
                self._make_way_for_cipher()
            pair = self._arrange(step)
            step.code(pair)
            for block in [*self.places]:
                if block in step.spoils or self._next_use(block, self._now + 1) is None:
                    del self.places[block]
            if step.result:
                self.places[step.result] = pair

    def _next_use(self, block: Block, since: int) -> int | None:
        uses = (n for n in range(since, len(self.steps)) if block in self.steps[n].inputs)
        return next(uses, None)

    def _wanted_last(self, blocks: Collection[Block]) -> Block:
        others = [block for block in blocks if block not in self.steps[self._now].inputs]
        return max(others, key=lambda block: self._next_use(block, self._now) or 0)

    def _make_room(self, step: Step) -> None:
        for block in step.spoils:
            if self._next_use(block, self._now + 1):
                self._spill(block)
        takes_a_pair = step.result and not any(
            step.inputs[block] == step.result_pair for block in step.spoils
        )
        while True:
            wanted = {*self.places, *step.inputs}
            if self.streams:
                # What the cipher will deliver needs no pair that the cipher keeps.
                wanted -= {b for b, pair in step.inputs.items() if pair == STREAM and b.unseal}
            if len(wanted) + bool(takes_a_pair) <= len(KEPT_BY_CIPHER if self.streams else PAIRS):
                return
            leaving = self._wanted_last(self.places)
            self._spill(leaving)
            self.places.pop(leaving, None)

    def _make_way_for_cipher(self) -> None:
        while len(self.places) > len(KEPT_BY_CIPHER):
            in_memory = [block for block in self.places if block.unseal]
            inputs = self.steps[self._now].inputs
            passing = [block for block in in_memory if inputs.get(block) == STREAM]
            del self.places[passing[0] if passing else self._wanted_last(in_memory)]
        for block, pair in self.places.items():
            if pair not in KEPT_BY_CIPHER:
                self._move(block, self._free_pairs()[0])

    def _unseal(self, block: Block) -> None:
        assert block.unseal
        self._make_way_for_cipher()
        block.unseal()
        self.places[block] = STREAM

    def _spill(self, block: Block) -> None:
        """Each has a number of its own, under one counter for the whole computation."""
        if block.unseal:
            return
        self._make_way_for_cipher()
        x86.mov(EAX, SPILL_SLOT)
        if not self._spilled:
            slots.take_counter(SPILL_COUNTER)
        needed = (n for b, n in self._spilled.items() if self._next_use(b, self._now) is not None)
        place = min({*range(SPILL_PLACES)} - {number % slots.PLACES for number in needed})
        self._spilled[block] = number = len(self._spilled) * slots.PLACES + place
        slots.seal_block(SPILL_COUNTER, number, PAIRS[self.places[block]])
        block.unseal = unsealer(SPILL_SLOT, number)

    def _free_pairs(self) -> list[int]:
        return [pair for pair in range(len(PAIRS)) if pair not in self.places.values()]

    def _arrange(self, step: Step) -> int:
        """Moves the inputs to their pairs and frees the result's. Returns what `code` is told."""
        named = {*step.inputs.values(), step.result_pair}
        for block, pair in step.inputs.items():
            if pair is not ANYWHERE and self.places[block] != pair:
                self._vacate(pair, named)
                self._move(block, pair)
        if not step.result:
            return next((self.places[block] for block in step.inputs), 0)
        if step.result_pair is ANYWHERE:
            return self._free_pairs()[0]
        if step.result_pair not in step.inputs.values():
            self._vacate(step.result_pair, named)
        return step.result_pair

    def _occupant(self, pair: int) -> Block | None:
        return next((block for block, place in self.places.items() if place == pair), None)

    def _vacate(self, pair: int, named: Collection[int | None]) -> None:
        """If there is room."""
        occupant, free = self._occupant(pair), self._free_pairs()
        if occupant and free:
            self._move(occupant, min(free, key=lambda each: each in named))

    def _move(self, block: Block, pair: int) -> None:
        """It changes places with whatever is there."""
        source = self.places[block]
        if occupant := self._occupant(pair):
            move(TEMP, PAIRS[pair])
        move(PAIRS[pair], PAIRS[source])
        self.places[block] = pair
        if occupant:
            move(PAIRS[source], TEMP)
            self.places[occupant] = source


def unsealer(slot: str, index: int, routine: str = "unseal_block") -> Callable[[], None]:
    """For a block of a slot, which a constant or a cell names."""

    def unseal() -> None:
        x86.mov("%rax", slot)
        slots.name_block(index)
        call(routine)

    return unseal
