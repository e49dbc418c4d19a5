# SPDX-License-Identifier: MIT
"""The rounds of AES-256.

No register can be spared for a key's schedule, so each encryption expands its key as it goes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .assembler import listing, words_in, x86

ROUNDS = 14

# The number of the KDF's first block of each key of a record.
CIPHER_KEY, MAC_KEY = 1, 3


@dataclass(frozen=True)
class Aes:
    """Registers of one width. Every block of a vector is encrypted under its own part of `keys`."""

    keys: Sequence[str]  # the two halves of the key, which are lost
    temp: str
    xor: Callable[..., None]
    xor_with_round_constant: Callable[[str, str, int], None]  # first ^= second ^ each word
    rotation: str | None = None  # a register that holds word_rotation(), if one can be spared

    def encrypt(self, vectors: Sequence[str]) -> None:
        for index, mix in enumerate([self.xor, *[x86.vaesenc] * (ROUNDS - 1), x86.vaesenclast]):
            key, other = self.keys[index % 2], self.keys[(index + 1) % 2]
            # The keys are the longer chain, so they go first.
            if 0 < index < ROUNDS:
                self._next_round_key(other, key, index + 1)
            for blocks in vectors:
                mix(blocks, blocks, key)

    def _next_round_key(self, older: str, newer: str, index: int) -> None:
        """In a block of four equal words ShiftRows changes nothing, so AESENCLAST is SubWord."""
        x86.vpslldq(self.temp, older, 4)
        self.xor(older, older, self.temp)
        x86.vpslldq(self.temp, older, 8)
        if index % 2:
            self.xor(older, older, self.temp)
            x86.vpshufd(self.temp, newer, 0xFF)
        else:
            self.xor_with_round_constant(older, self.temp, 1 << (index // 2 - 1))
            x86.vpshufb(self.temp, newer, self.rotation or word_rotation(newer))
        x86.vaesenclast(older, self.temp, older)


def word_rotation(register: str) -> str:
    """For VPSHUFB: each word of a block becomes RotWord of the last."""
    order = [0x0C0F0E0D0C0F0E0D] * words_in(register)
    return listing.constant(f"rotation_{len(order)}", order)


def subkey_feedback() -> str:
    """For doubling a block in GF(2^128): what each byte gains from the next one's top bit."""
    return listing.constant("feedback", [0x0101010101010101, 0x8701010101010101])
