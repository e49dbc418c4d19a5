# SPDX-License-Identifier: MIT
"""AES-256 in the modes of record_format.h, with the six vectors that do not last."""

from generator.aes import Aes, subkey_feedback
from generator.assembler import (
    at,
    call,
    go_on_with,
    listing,
    repeat,
    routine,
    testing_only,
    unless,
    words_in,
    x86,
    xmm,
)

from .limbs import broadcast, clear, move
from .names import (
    CHECKPOINT_KEY,
    EAX,
    ECX,
    EDX,
    HAS_VAES,
    PAD,
    RAX,
    RDI,
    RDX,
    READING_ROOT,
    RSI,
    SPARE,
    TEMP,
    WRITING_ROOT,
    core,
)

# What `encrypt` works on. A CMAC has its chain in the first, and makes its subkey in the second.
FIRST, SECOND = xmm(PAD[0]), xmm(SPARE[0])
RECORD_KEY = PAD[1]

KEYS = {"reading_root": READING_ROOT, "writing_root": WRITING_ROOT, "record_key": RECORD_KEY}

SECOND_BLOCK = listing.constant("second_block", [0, 0, 0, 1])
PAD_LOG = "pudica_test_hooks(%rip)"


def xor_with_round_constant(key: str, other: str, value: int) -> None:
    words = [value << 32 | value] * words_in(key)
    x86.vpxor(key, key, listing.constant(f"round_{value:x}_{len(words)}", words))
    x86.vpxor(key, key, other)


def aes_in(*registers: str) -> Aes:
    *keys, temp = registers
    return Aes(keys, temp, x86.vpxor, xor_with_round_constant)


def encrypt_under(key: str) -> None:
    """FIRST and SECOND."""
    x86.vmovdqa(xmm(TEMP[0]), xmm(key))
    x86.vextracti128(xmm(TEMP[1]), key, 1)
    call("encrypt")


def log_pads(*vectors: str) -> None:
    """For the test that no pad serves twice. It loses RDX."""
    with testing_only():
        x86.mov(RDX, PAD_LOG)
        x86.test(RDX, RDX)
        with unless("z"):
            for vector in vectors:
                x86.vmovdqu(at(0, RDX), vector)
                x86.add(RDX, 8 * words_in(vector))
            x86.mov(PAD_LOG, RDX)


def find_vaes() -> None:
    """QEMU 7.2 claims VAES but encrypts the lower block twice, which would repeat every pad."""
    blocks, other = TEMP
    x86.xor(EAX, EAX)
    x86.testb(core("FLAGS"), "$FLAG_VAES")
    with unless("z"):
        clear(other)
        x86.vmovdqa(blocks, SECOND_BLOCK)
        x86.vaesenc(blocks, blocks, other)
        x86.vextracti128(xmm(other), blocks, 1)
        x86.vpxor(xmm(other), xmm(other), xmm(blocks))
        x86.vptest(other, other)
        x86.setnz("%al")
    x86.mov(HAS_VAES, RAX)


def emit_keystream() -> None:
    """A counter block is the counter and a block number. EDX is a multiple of four."""
    numbers = TEMP[0]
    formula = "PAD = the checkpoint's keystream from block EDX on, for the counter that fills PAD"
    with routine("keystream", formula):
        broadcast(numbers, RDX)
        x86.vpxor(numbers, numbers, SECOND_BLOCK)
        x86.vpblendd(PAD[0], PAD[0], numbers, 0b11001100)
        x86.vpxor(PAD[1], PAD[0], listing.constant("second_vector", [0, 2, 0, 2]))
        x86.cmpq(HAS_VAES, 0)
        go_on_with("keystream_without_vaes", "e")
        x86.vinserti128(TEMP[0], CHECKPOINT_KEY, xmm(CHECKPOINT_KEY), 1)
        x86.vperm2i128(TEMP[1], CHECKPOINT_KEY, CHECKPOINT_KEY, 0x11)
        aes_in(*TEMP, SPARE[0]).encrypt(PAD)

    with routine("keystream_without_vaes", "Encrypts PAD under the checkpoint's key"):
        for _ in PAD:
            x86.vextracti128(SECOND, PAD[0], 1)
            encrypt_under(CHECKPOINT_KEY)
            x86.vinserti128(TEMP[0], PAD[0], SECOND, 1)
            move(PAD, [PAD[1], TEMP[0]])


def emit_subkey() -> None:
    """Each byte takes the next one's top bit."""
    carries, zero = map(xmm, TEMP)
    with routine("subkey", "Doubles SECOND in GF(2^128)"):
        x86.vpalignr(carries, SECOND, SECOND, 1)
        clear(zero)
        x86.vpcmpgtb(carries, zero, carries)
        x86.vpand(carries, carries, subkey_feedback())
        x86.vpaddb(SECOND, SECOND, SECOND)
        x86.vpxor(SECOND, SECOND, carries)


def emit_cmac(name: str, key: str) -> None:
    formula = "FIRST = the CMAC of ECX >= 32 bytes at RSI, FIRST XORed in first; RSI = their end"
    with routine(f"cmac_under_{name}", formula):
        x86.shr(ECX, 4)
        x86.dec(ECX)
        with repeat(ECX):
            x86.vpxor(FIRST, FIRST, at(0, RSI))
            x86.add(RSI, 16)
            clear(SECOND)
            encrypt_under(key)
        call("subkey")
        x86.vpxor(FIRST, FIRST, at(0, RSI))
        x86.add(RSI, 16)
        x86.vpxor(FIRST, FIRST, SECOND)
        encrypt_under(key)


def emit_derive(root: str) -> None:
    formula = "RECORD_KEY = blocks EDX and EDX + 1 of the KDF, for the sealing at RDI"
    with routine(f"derive_under_{root}", formula):
        for half in range(2):
            x86.vmovd(FIRST, EDX)
            x86.vpslld(FIRST, FIRST, 24)
            x86.lea(RSI, at("SEALING_KDF_INPUT", RDI))
            x86.mov(ECX, at("SEALING_KDF_SIZE", RDI))
            call(f"cmac_under_{root}")
            if half:
                x86.vinserti128(RECORD_KEY, RECORD_KEY, FIRST, 1)
            else:
                x86.vmovdqa(xmm(RECORD_KEY), FIRST)
                x86.inc(EDX)


def emit_routines() -> None:
    emit_keystream()
    with routine("encrypt", "Encrypts FIRST and SECOND under the key whose halves are in TEMP"):
        aes_in(*map(xmm, [*TEMP, SPARE[1]])).encrypt([FIRST, SECOND])
    emit_subkey()
    for name, key in KEYS.items():
        emit_cmac(name, key)
    emit_derive("reading_root")
    emit_derive("writing_root")
