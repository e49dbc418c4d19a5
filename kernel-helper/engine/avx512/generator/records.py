# SPDX-License-Identifier: MIT
"""The instructions that move bytes, work on records or change a root key."""

from generator.aes import CIPHER_KEY, MAC_KEY
from generator.assembler import (
    at,
    call,
    listing,
    repeat,
    routine,
    testing_only,
    unless,
    x86,
    xmm,
    ymm,
)
from generator.interpreter import RECORD_HEADER_SIZE

from . import slots
from .cipher import (
    CHAIN,
    COUNTER_BLOCK,
    CURRENT_KEY,
    absorb,
    derive,
    take_key,
    take_root,
)
from .limbs import BYTES, span
from .names import (
    ARGUMENT,
    ARGUMENT_HIGH,
    CORE,
    EAX,
    ECX,
    EDI,
    ESI,
    K1,
    MODULUS,
    R9,
    RAX,
    RCX,
    RDI,
    ROOTS,
    RSI,
    SLOT,
    SUM,
    TEMP,
    A,
    core,
)
from .operands import clear, else_zero, move, only

NOT_EQUAL = 4
KEM_BLOCKS = 24


def use_key(which: int) -> None:
    """The current key = a key of the instruction's sealing; RDI = that sealing."""
    x86.movzbl(EDI, SLOT)
    take_root(writing=False)
    x86.cmp(EDI, "$SEALING_OUTPUT")
    with unless("ne"):
        take_root(writing=True)
    x86.imul(EDI, EDI, "$SEALING_SIZE")
    x86.lea(RDI, at("CORE_SEALINGS", CORE, RDI))
    derive(which)


def use_cipher_key_of(sealing: str) -> None:
    """The current key = the cipher key of a sealing of instructions.h, under the writing root."""
    x86.lea(RDI, core(f"SEALINGS + {sealing} * SEALING_SIZE"))
    take_root(writing=True)
    derive(CIPHER_KEY)


def find(member: str) -> None:
    """RSI = the place in the core that a member of the sealing at RDI gives."""
    x86.mov(ESI, at(f"SEALING_{member}", RDI))
    x86.add(RSI, CORE)


def find_span() -> None:
    x86.movzwl(ESI, ARGUMENT)
    x86.add(RSI, CORE)


def differs(register: str, public: str) -> None:
    """EAX = whether a block differs from the one in memory."""
    x86.vpcmpuq(K1, xmm(register), public, NOT_EQUAL)
    call("verdict")


def private_keystream() -> None:
    """SUM = the keystream at the instruction's offset in the private part; RSI = that place."""
    use_key(CIPHER_KEY)
    find("PRIVATE")
    x86.movzwl(EAX, ARGUMENT)
    x86.add(RSI, RAX)
    x86.shl(RAX, 56 - 4)
    x86.vpbroadcastq(COUNTER_BLOCK, RAX)
    x86.vpslldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)
    take_key(CURRENT_KEY)
    call("keystream")


def record_tag() -> None:
    """CHAIN = the tag that the record should have; RSI = where it goes."""
    use_key(MAC_KEY)
    find("START")
    x86.mov(ECX, at("SEALING_TAG", RDI))
    x86.sub(ECX, at("SEALING_START", RDI))
    clear(CHAIN)
    call("cmac")


def emit_bytes() -> None:
    with routine("load_public", "OP_PUBLIC", then="unpack"):
        find_span()
        for index, address, mask in span(RSI):
            x86.vmovdqu64(else_zero(mask, BYTES[index]), address)

    with routine("release", "OP_RELEASE. Makes A's first column public"):
        call("pack")
        find_span()
        for index, address, mask in span(RSI):
            x86.vmovdqu64(only(mask, address), BYTES[index])


def emit_private_parts() -> None:
    with routine("fetch", "OP_FETCH", then="unpack"):
        private_keystream()
        for index, address, mask in span(RSI):
            x86.vpxorq(else_zero(mask, BYTES[index]), SUM[index], address)

    with routine("put", "OP_PUT. Makes the ciphertext public"):
        call("pack")
        private_keystream()
        with testing_only():
            x86.mov(R9, slots.PAD_LOG)
            x86.test(R9, R9)
            with unless("z"):
                for index, address, mask in span(R9):
                    x86.vmovdqu64(only(mask, address), SUM[index])
                x86.movzwl(ECX, ARGUMENT_HIGH)
                x86.add(slots.PAD_LOG, RCX)
        for index, address, mask in span(RSI):
            x86.vpxorq(SUM[index], SUM[index], BYTES[index])
            x86.vmovdqu64(only(mask, address), SUM[index])


def emit_tags() -> None:
    with routine("open", "EAX = whether the record's tag is wrong"):
        record_tag()
        differs(CHAIN, at(0, RSI))

    with routine("tag", "OP_TAG. Makes the tag public"):
        record_tag()
        x86.vmovdqu64(at(0, RSI), xmm(CHAIN))


def emit_master_keys() -> None:
    with routine("check_root", "EAX = whether the writing root's check value differs from (R9)"):
        use_cipher_key_of("SEALING_CHECK")
        differs(CURRENT_KEY, at(0, R9))

    with routine("next_master", "OP_NEXT_MASTER; EAX = whether it failed"):
        private_keystream()
        x86.vpxorq(ymm(SUM[0]), ymm(SUM[0]), at(0, RSI))
        x86.vinserti64x4(ROOTS, ROOTS, ymm(SUM[0]), 1)
        find("START")
        x86.lea(R9, at(RECORD_HEADER_SIZE, RSI))
        call("check_root")


def emit_transport() -> None:
    """The blocks of z queue up in six vectors and leave at the bottom."""
    queue = MODULUS[:3] + BYTES[:3]

    def next_block() -> None:
        x86.vshufi64x2(TEMP[0], queue[0], queue[0], 0)
        for lower, upper in zip(queue, [*queue[1:], queue[-1]], strict=True):
            x86.valignq(lower, upper, lower, 2)

    with routine("transport", "OP_TRANSPORT"):
        slots.name_slot(None)
        slots.unseal(A)
        call("pack")
        move(queue[:3], BYTES[:3])
        slots.name_next_slot()
        slots.unseal(A)
        call("pack")
        clear(CURRENT_KEY)
        x86.vmovdqu64(ymm(CHAIN), listing.constant("one_and_two", [1, 0, 2, 0]))
        call("encrypt")
        with repeat(ECX, KEM_BLOCKS - 1):
            next_block()
            absorb(TEMP[0])
        next_block()
        call("finish_cmac")
        x86.vinserti64x4(ROOTS, ROOTS, ymm(CHAIN), 0)


def emit_verdict() -> None:
    with routine("verdict", "EAX = whether K1 has any lane set. Makes that one bit public"):
        x86.xor(EAX, EAX)
        x86.kortestb(K1, K1)
        x86.setnz("%al")
        x86.test(EAX, EAX)


def emit_routines() -> None:
    emit_bytes()
    emit_private_parts()
    emit_tags()
    emit_master_keys()
    emit_transport()
    emit_verdict()
