# SPDX-License-Identifier: MIT
"""AES-256 in the modes of record_format.h. The current key's schedule is in ROUND_KEYS."""

from .assembler import (
    at,
    call,
    clear,
    else_zero,
    listing,
    repeat,
    routine,
    word,
    x86,
    xmm,
    ymm,
)
from .names import ECX, EDX, K1, RDI, ROOTS, ROUND_KEYS, RSI, SUM, TEMP

ROUNDS = 14
XOR_OF_THREE = 0x96

# Two CMACs run side by side, in the first two blocks of CHAIN.
CHAIN, ENCRYPTED_ZERO = SUM[:2]
# Where keystream takes its first counter block, in each of the four places.
COUNTER_BLOCK = TEMP[0]

# The number of the KDF's first block of each.
CIPHER_KEY, MAC_KEY = 1, 3


def emit_expand_key() -> None:
    """In a block of four equal words ShiftRows changes nothing, so AESENCLAST is SubWord."""
    older, newer, mixed, shifted, constant = map(xmm, TEMP[:5])
    with routine("expand_key", "The current key = the first two blocks of CHAIN"):
        x86.vmovdqa64(ymm(ROUND_KEYS[0]), ymm(CHAIN))
        x86.vmovdqa64(older, xmm(CHAIN))
        x86.vextracti64x2(newer, CHAIN, 1)
        for index in range(2, ROUNDS + 1):
            x86.vpshufd(mixed, newer, 0xFF)
            if index % 2 == 0:
                x86.vprord(mixed, mixed, 8)
                x86.vpbroadcastd(constant, word(1 << (index // 2 - 1)))
            else:
                clear(constant)
            x86.vaesenclast(mixed, mixed, constant)
            x86.vpslldq(shifted, older, 4)
            x86.vpxorq(older, older, shifted)
            x86.vpslldq(shifted, older, 8)
            x86.vpternlogq(older, shifted, mixed, XOR_OF_THREE)
            keys = ROUND_KEYS[index // 4]
            x86.vinserti64x2(keys, keys, older, index % 4)
            older, newer = newer, older


def emit_encrypt() -> None:
    key = TEMP[0]
    with routine("encrypt", "SUM = AES(current key, SUM), twenty blocks; keeps all but TEMP[0]"):
        for index, mix in enumerate([x86.vpxorq, *[x86.vaesenc] * (ROUNDS - 1), x86.vaesenclast]):
            keys = ROUND_KEYS[index // 4]
            x86.vshufi64x2(key, keys, keys, 0x55 * (index % 4))
            for blocks in SUM:
                mix(blocks, blocks, key)


def emit_keystream() -> None:
    """A counter block ends in a big-endian block number, which stays below 256."""
    with routine("keystream", "SUM = the keystream from COUNTER_BLOCK on", then="encrypt"):
        for index, blocks in enumerate(SUM):
            steps = [half for block in range(4) for half in (0, (4 * index + block) << 56)]
            x86.vpaddq(blocks, COUNTER_BLOCK, listing.constant(f"block_numbers_{index}", steps))


def absorb(block: str) -> None:
    """One block of a CMAC but its last. It also makes what the last block's subkey comes from."""
    x86.vpxorq(CHAIN, CHAIN, block)
    clear(ENCRYPTED_ZERO)
    call("encrypt")


def emit_finish_cmac() -> None:
    """The subkey is ENCRYPTED_ZERO doubled in GF(2^128): each byte takes the next one's top bit."""
    carries = TEMP[1]
    feedback = listing.constant("feedback", [0x0101010101010101, 0x8701010101010101])
    with routine("finish_cmac", "CHAIN = the tags, given the last block in TEMP[0]", "encrypt"):
        x86.vpalignr(carries, ENCRYPTED_ZERO, ENCRYPTED_ZERO, 1)
        x86.vpmovb2m(K1, carries)
        x86.vbroadcasti64x2(carries, feedback)
        x86.vmovdqu8(else_zero(K1, carries), carries)
        x86.vpaddb(ENCRYPTED_ZERO, ENCRYPTED_ZERO, ENCRYPTED_ZERO)
        x86.vpternlogq(CHAIN, ENCRYPTED_ZERO, carries, XOR_OF_THREE)
        x86.vpxorq(CHAIN, CHAIN, TEMP[0])


def emit_cmac() -> None:
    formula = "CHAIN = the CMAC of ECX >= 32 bytes at RSI, CHAIN XORed in first; RSI = their end"
    with routine("cmac", formula, then="finish_cmac"):
        x86.shr(ECX, 4)
        x86.dec(ECX)
        with repeat(ECX):
            x86.vbroadcasti64x2(TEMP[0], at(0, RSI))
            x86.add(RSI, 16)
            absorb(TEMP[0])
        x86.vbroadcasti64x2(TEMP[0], at(0, RSI))
        x86.add(RSI, 16)


def emit_derive() -> None:
    formula = "The current key = blocks EDX and EDX + 1 of the KDF, for root CHAIN and sealing RDI"
    with routine("derive", formula, then="expand_key"):
        call("expand_key")
        x86.vmovd(xmm(CHAIN), EDX)
        x86.inc(EDX)
        x86.vmovd(xmm(TEMP[0]), EDX)
        x86.vinserti64x2(CHAIN, CHAIN, xmm(TEMP[0]), 1)
        x86.vpslld(CHAIN, CHAIN, 24)
        x86.lea(RSI, at("SEALING_KDF_INPUT", RDI))
        x86.mov(ECX, at("SEALING_KDF_SIZE", RDI))
        call("cmac")


def take_root(*, writing: bool) -> None:
    x86.vextracti64x4(ymm(CHAIN), ROOTS, int(writing))


def derive(which: int) -> None:
    x86.mov(EDX, which)
    call("derive")


def emit_routines() -> None:
    emit_keystream()
    emit_encrypt()
    emit_expand_key()
    emit_finish_cmac()
    emit_cmac()
    emit_derive()
