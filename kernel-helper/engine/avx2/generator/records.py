# SPDX-License-Identifier: MIT
"""The instructions that move bytes, work on records or change a root key."""

from collections.abc import Iterator

from generator.aes import CIPHER_KEY
from generator.assembler import at, call, either, listing, place, routine, word, x86, xmm, ymm
from generator.interpreter import RECORD_HEADER_SIZE

from . import slots
from .cipher import FIRST, RECORD_KEY, SECOND, encrypt_under, log_pads
from .limbs import clear, move
from .names import (
    ARGUMENT,
    ARGUMENT_HIGH,
    CORE,
    DATA,
    EAX,
    ECX,
    EDI,
    EDX,
    ESI,
    INSTRUCTION,
    RAX,
    RDI,
    READING_ROOT,
    ROOT,
    RSI,
    SLOT,
    TEMP,
    VECTOR_BYTES,
    WRITING_ROOT,
    Field,
    core,
)

# The import key's F: z fills two of its slots.
KEM_FIELD = Field(192)


def use_key(which: int, *, two_roots: bool) -> None:
    """RECORD_KEY = a key of the instruction's sealing; RDI = that sealing."""
    x86.movzbl(EAX, SLOT)
    x86.imul(EDI, EAX, "$SEALING_SIZE")
    x86.lea(RDI, at("CORE_SEALINGS", CORE, RDI))
    x86.mov(EDX, which)
    if two_roots:
        x86.cmp(EAX, "$SEALING_OUTPUT")
        either("e", lambda: call("derive_under_writing_root"), use_reading_root)
    else:
        use_reading_root()


def use_reading_root() -> None:
    call("derive_under_reading_root")


def use_cipher_key_of(sealing: str, root: str = "reading_root") -> None:
    x86.lea(RDI, core(f"SEALINGS + {sealing} * SEALING_SIZE"))
    x86.mov(EDX, CIPHER_KEY)
    call(f"derive_under_{root}")


def find(member: str) -> None:
    """RSI = the place in the core that a member of the sealing at RDI gives."""
    x86.mov(ESI, at(f"SEALING_{member}", RDI))
    x86.add(RSI, CORE)


def differs(register: str, public: str) -> None:
    """EAX = whether a block differs from the one in memory."""
    x86.vpxor(xmm(TEMP[0]), xmm(register), public)
    call("verdict")


def public_span(field: Field) -> Iterator[tuple[str, str]]:
    """Each vector of A, with its place in the core."""
    x86.movzwl(EAX, ARGUMENT)
    for index, vector in enumerate(field.accumulator):
        yield vector, at(index * VECTOR_BYTES, CORE, RAX)


def find_private_span() -> None:
    """RSI = its start, ECX = its size, and RAX = the upper half of its first counter block."""
    x86.mov(RSI, INSTRUCTION)
    x86.movzwl(EAX, ARGUMENT)
    x86.movzwl(ECX, ARGUMENT_HIGH)
    find("PRIVATE")
    x86.add(RSI, RAX)
    x86.shl(RAX, 56 - 4)


def private_span() -> Iterator[tuple[str, str, str]]:
    """For each block within the instruction's size: A's vector, the pad and the place."""
    done = listing.new_label("done")
    find_private_span()
    for index, vector in enumerate(DATA):
        for half, pad in enumerate([FIRST, SECOND]):
            offset = index * VECTOR_BYTES + 16 * half
            x86.cmp(ECX, offset + 16)
            x86.jb(done)
            if not half:
                call("next_pads")
            yield vector, pad, at(offset, RSI)
    place(done)


def emit_private_parts() -> None:
    with routine("next_pads", "FIRST and SECOND = a private part's next blocks of keystream"):
        for block in (FIRST, SECOND):
            x86.vmovq(block, RAX)
            x86.vpslldq(block, block, 8)
            x86.add(RAX, word(1 << 56))
        encrypt_under(RECORD_KEY)

    with routine("fetch", "OP_FETCH, after use_key"):
        for vector, pad, sealed in private_span():
            x86.vpxor(xmm(vector) if pad == FIRST else pad, pad, sealed)
            if pad == SECOND:
                x86.vinserti128(vector, vector, pad, 1)

    with routine("put", "OP_PUT, after use_key. Makes the ciphertext public"):
        for vector, pad, sealed in private_span():
            log_pads(pad)
            if pad == SECOND:
                x86.vextracti128(xmm(vector), vector, 1)
            x86.vpxor(pad, pad, xmm(vector))
            x86.vmovdqu(sealed, pad)


def record_tag() -> None:
    """FIRST = the tag that the record should have; RSI = where it goes."""
    find("START")
    x86.mov(ECX, at("SEALING_TAG", RDI))
    x86.sub(ECX, at("SEALING_START", RDI))
    clear(FIRST)
    call("cmac_under_record_key")


def emit_tags() -> None:
    with routine("open", "EAX = whether the record's tag is wrong, after use_key"):
        record_tag()
        differs(FIRST, at(0, RSI))

    with routine("tag", "OP_TAG, after use_key. Makes the tag public"):
        record_tag()
        x86.vmovdqu(at(0, RSI), FIRST)


def emit_next_master() -> None:
    with routine("next_master", "OP_NEXT_MASTER, after use_key; EAX = whether it failed"):
        find_private_span()
        call("next_pads")
        x86.vinserti128(WRITING_ROOT, ymm(FIRST), SECOND, 1)
        x86.vpxor(WRITING_ROOT, WRITING_ROOT, at(0, RSI))
        find("START")
        x86.mov(RAX, RSI)
        use_cipher_key_of("SEALING_CHECK", "writing_root")
        differs(RECORD_KEY, at(RECORD_HEADER_SIZE, RAX))


def emit_transport() -> None:
    """Two CMACs of z under the key zero, which begin with a block that is 1 and one that is 2."""
    chains = [FIRST, SECOND]
    kept = [xmm(vector) for vector in DATA[KEM_FIELD.vector_count :]]
    block = xmm(TEMP[0])

    def encrypt() -> None:
        clear(*TEMP)
        call("encrypt")

    def add_subkey() -> None:
        move(kept, chains)
        clear(SECOND)
        encrypt()
        call("subkey")
        for chain, value in zip(chains, kept, strict=True):
            x86.vpxor(chain, value, SECOND)

    with routine("transport", "OP_TRANSPORT"):
        for number, chain in enumerate(chains, 1):
            x86.vmovdqa(chain, listing.constant(f"block_{number}", [number, 0]))
        encrypt()
        x86.movzbl(EAX, SLOT)
        for is_last_slot in (False, True):
            move(kept, chains)
            slots.unseal(KEM_FIELD.accumulator)
            x86.inc(EAX)
            move(chains, kept)
            for vector in KEM_FIELD.accumulator:
                for half in range(2):
                    if is_last_slot and half and vector == KEM_FIELD.accumulator[-1]:
                        add_subkey()
                    x86.vextracti128(block, vector, half)
                    for chain in chains:
                        x86.vpxor(chain, chain, block)
                    encrypt()
        x86.vmovdqa(WRITING_ROOT, ROOT)
        x86.vinserti128(READING_ROOT, ymm(FIRST), SECOND, 1)


def emit_verdict() -> None:
    with routine("verdict", "EAX = whether TEMP[0] has any bit set. Makes that one bit public"):
        x86.xor(EAX, EAX)
        x86.vptest(TEMP[0], TEMP[0])
        x86.setnz("%al")
        x86.test(EAX, EAX)


def emit_routines() -> None:
    emit_private_parts()
    emit_tags()
    emit_next_master()
    emit_transport()
    emit_verdict()
