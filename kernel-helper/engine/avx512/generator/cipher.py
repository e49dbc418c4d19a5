# SPDX-License-Identifier: MIT
"""AES-256 in the modes of record_format.h."""

from generator.aes import Aes, subkey_feedback, word_rotation
from generator.assembler import at, call, listing, repeat, routine, word, x86, xmm, ymm

from .names import ECX, EDX, K1, RDI, ROOTS, RSI, SUM, TEMP, XOR_OF_THREE, B
from .operands import clear, else_zero

# The key of `encrypt` and of a record's keystream, in the lower half.
CURRENT_KEY = B[0]
# Two CMACs run side by side, in the first two blocks of CHAIN.
CHAIN, ENCRYPTED_ZERO = SUM[:2]
# Where keystream takes its first counter block, in each of the four places.
COUNTER_BLOCK = SUM[-1]


def xor_with_round_constant(key: str, other: str, value: int) -> None:
    x86.vpternlogd(key, other, word(value) + "{1to16}", XOR_OF_THREE)


def encrypt(vectors: list[str]) -> None:
    *keys, temp, rotation = TEMP
    x86.vmovdqa64(rotation, word_rotation(rotation))
    Aes(keys, temp, x86.vpxorq, xor_with_round_constant, rotation).encrypt(vectors)


def take_key(key: str) -> None:
    """The first two round keys, in each of the four places."""
    for index, half in enumerate(TEMP[:2]):
        x86.vshufi64x2(half, key, key, 0x55 * index)


def emit_encrypt() -> None:
    with routine("encrypt", "Encrypts CHAIN and ENCRYPTED_ZERO under the current key"):
        take_key(CURRENT_KEY)
        encrypt([CHAIN, ENCRYPTED_ZERO])


def emit_keystream() -> None:
    """A counter block ends in a big-endian block number, which stays below 256."""
    with routine("keystream", "SUM = the keystream from COUNTER_BLOCK on, after take_key"):
        for index, blocks in enumerate(SUM):
            steps = [half for block in range(4) for half in (0, (4 * index + block) << 56)]
            x86.vpaddq(blocks, COUNTER_BLOCK, listing.constant(f"block_numbers_{index}", steps))
        encrypt(SUM)


def absorb(block: str) -> None:
    """One block of a CMAC but its last. It also makes what the last block's subkey comes from."""
    x86.vpxorq(CHAIN, CHAIN, block)
    clear(ENCRYPTED_ZERO)
    call("encrypt")


def emit_finish_cmac() -> None:
    """The subkey is ENCRYPTED_ZERO doubled in GF(2^128): each byte takes the next one's top bit."""
    carries = TEMP[1]
    with routine("finish_cmac", "CHAIN = the tags, given the last block in TEMP[0]", "encrypt"):
        x86.vpalignr(carries, ENCRYPTED_ZERO, ENCRYPTED_ZERO, 1)
        x86.vpmovb2m(K1, carries)
        x86.vbroadcasti64x2(carries, subkey_feedback())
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
    formula = "The current key = blocks EDX and EDX + 1 of the KDF under it, for sealing RDI"
    with routine("derive", formula):
        x86.vmovd(xmm(CHAIN), EDX)
        x86.inc(EDX)
        x86.vmovd(xmm(TEMP[0]), EDX)
        x86.vinserti64x2(CHAIN, CHAIN, xmm(TEMP[0]), 1)
        x86.vpslld(CHAIN, CHAIN, 24)
        x86.lea(RSI, at("SEALING_KDF_INPUT", RDI))
        x86.mov(ECX, at("SEALING_KDF_SIZE", RDI))
        call("cmac")
        x86.vmovdqa64(CURRENT_KEY, CHAIN)


def take_root(*, writing: bool) -> None:
    x86.vextracti64x4(ymm(CURRENT_KEY), ROOTS, int(writing))


def derive(which: int) -> None:
    x86.mov(EDX, which)
    call("derive")


def emit_routines() -> None:
    emit_keystream()
    emit_encrypt()
    emit_finish_cmac()
    emit_cmac()
    emit_derive()
