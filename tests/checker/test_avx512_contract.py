"""Leaks through those routines of the AVX-512 engine which are meant to make things public.

The accumulator is ZMM5-9, the modulus ZMM0-4, the blocks of AES ZMM21-25 and its round keys
ZMM10-11. The roots are in ZMM14, the checkpoint's key in ZMM15 and a record's key in ZMM16.
"""

import pytest

from checker.faults import Rule
from checker.flow import Checker
from checker.planting import assemble, at_end, at_start, change, require_caught

PACK, KEYSTREAM = "call avx512_pack", "call avx512_keystream"
SEAL = "vpxorq %zmm5, %zmm21, %zmm21"
NEXT_ROUND_KEY = "vaesenclast %zmm11, %zmm12, %zmm11"
TAKE_CHECKPOINT_KEY = "vshufi64x2 $0, %zmm15, %zmm15, %zmm10"
TAKE_WRITING_ROOT = "vextracti64x4 $1, %zmm14, %ymm16"
STORE_TAG = "vmovdqu64 %xmm21, 0(%rsi)"
COMPARE_TAG = "vpcmpuq $4, 0(%rsi), %xmm21, %k1"
VERDICT = "vptestmq %zmm5, %zmm5, %k1; call avx512_verdict"


def zero(number):
    return f"vpxorq %zmm{number}, %zmm{number}, %zmm{number}"


def copy(source, target):
    return f"vmovdqa64 %zmm{source}, %zmm{target}"


# For each rule and reason, the leaks that it must catch.
LEAKS = {
    (Rule.STORE, "the result depends on a key"): {
        "release writes the master key": change("release", PACK, "{}; " + copy(14, 5)),
        "release packs the checkpoint's key": at_start("release", copy(15, 9)),
        "release writes what was left in a spare register": at_start("release", copy(16, 5)),
    },
    (Rule.STORE, "the result depends on data"): {
        "release writes the modulus": at_start("release", copy(0, 5)),
        "release writes a held slot": at_start("release", copy(26, 5)),
        "release writes the digit": at_start("release", copy(31, 5)),
    },
    (Rule.STORE, "longer than the instruction says"): {
        "release writes past its size": change("release", "0(%rsi){%k2}", "0(%rsi)"),
        "put writes past its size": change("put", "kshiftrq $8,", "kshiftrq $0,", times=-1),
    },
    (Rule.STORE, "not the record's CMAC"): {
        "tag ends in a round with no key": change(
            "tag", STORE_TAG, zero(10) + "; vaesenclast %xmm10, %xmm14, %xmm21; {}"
        ),
        "tag has one more round": change(
            "tag", STORE_TAG, "vaesenclast %xmm16, %xmm21, %xmm21; {}"
        ),
        "tag is under the cipher key": change("tag", "mov $3, %edx", "mov $1, %edx"),
        "tag leaves out a block": change("tag", "call avx512_cmac", "sub $16, %ecx; {}"),
        "tag is the CMAC's subkey": change("tag", STORE_TAG, copy(22, 21) + "; {}"),
        "the CMAC has no subkey": at_start("finish_cmac", zero(22)),
    },
    (Rule.STORE, "the pad for its place"): {
        "put has a constant pad": change(
            "put", KEYSTREAM, "{}; " + zero(10) + "; vaesenclast %zmm10, %zmm10, %zmm21"
        ),
        "put has one pad for every offset": change("put", KEYSTREAM, zero(25) + "; {}"),
        "put is under the MAC key": change("put", "mov $1, %edx", "mov $3, %edx"),
        "put is under the reading root": change("put", TAKE_WRITING_ROOT, ""),
        "put is under a root of zero": change("put", "call avx512_derive", zero(16) + "; {}"),
        "put is under the check value": change(
            "put",
            "call avx512_derive",
            "lea CORE_SEALINGS + 4 * SEALING_SIZE(%rbx), %rdi; {}; "
            "movzbl 1(%r12), %edi; imul $SEALING_SIZE, %edi; lea CORE_SEALINGS(%rbx, %rdi), %rdi",
        ),
    },
    (Rule.STORE, "no pad of the checkpoint's key"): {
        "seal_slot has a zero pad": change("seal_slot", SEAL, zero(21) + "; {}"),
        "seal_slot has a zero pad out of AES": change(
            "seal_slot",
            SEAL,
            zero(10) + "; vaesenclast %zmm10, %zmm10, %zmm11; "
            "vaesenclast %zmm11, %zmm10, %zmm21; {}",
        ),
        "seal_slot stores its pad": change("seal_slot", SEAL, "vporq %zmm5, %zmm21, %zmm21"),
        "seal_slot keeps the slot's last counter": change(
            "seal_slot", "mov %r15, CORE_SLOT_COUNTERS(%rbx, %rax, 8)", ""
        ),
        "seal_slot takes a used counter": at_start("seal_slot", "dec %r15"),
        "seal_slot is under the master key": change("slot_keystream", "%zmm15", "%zmm14", times=-1),
        "a round is missing": change("keystream", "vaesenc %zmm10, %zmm23, %zmm23", ""),
        "a round has no key": change("keystream", NEXT_ROUND_KEY, zero(11)),
        "a round key has no S-box": change("keystream", NEXT_ROUND_KEY, ""),
        "a round key has the wrong constant": change("keystream", "word_4(", "word_1("),
        "half of the key is missing": change("slot_keystream", TAKE_CHECKPOINT_KEY, zero(10)),
        "the first key is not added": change("keystream", "vpxorq %zmm10, %zmm22, %zmm22", ""),
    },
    (Rule.STORE, "its pad has served before"): {
        "two vectors have one pad": change("seal_slot", SEAL, copy(21, 22) + "; {}"),
        "two blocks have one number": change("keystream", "block_numbers_3", "block_numbers_2"),
    },
    (Rule.STORE, "each turn of this loop"): {
        "a loop stores under one pad": change(
            "seal_slot",
            SEAL,
            "1: vpxorq %zmm5, %zmm21, %zmm10; vmovdqa64 %zmm10, (%rsi); "
            "vpaddq %zmm5, %zmm5, %zmm5; dec %ecx; jnz 1b; RET",
        ),
    },
    (Rule.STORE, "the plaintext depends on a key"): {
        "the master key is sealed, to be loaded as data": at_start("seal_slot", copy(14, 5)),
        "the master key is put in a record": change("put", PACK, "{}; " + copy(14, 5)),
        "the pad cancels itself": change(
            "seal_slot", SEAL, "vporq %zmm21, %zmm21, %zmm10; vpxorq %zmm10, %zmm5, %zmm5; {}"
        ),
    },
    (Rule.VERDICT, "has no verdict"): {
        "multiply branches on a verdict": at_start("multiply", VERDICT + "; jz 1f; 1:"),
        "multiply takes a bit of its own": at_start(
            "multiply", "vptestmq %zmm5, %zmm5, %k1; kortestb %k1, %k1; setz %al"
        ),
    },
    (Rule.VERDICT, "second"): {
        "two bits for one": at_end("verdict", "kortestb %k1, %k1; setc %cl"),
    },
    (Rule.VERDICT, "it depends on a key"): {
        "a test of the master key": at_start("verdict", "vptestmq %zmm14, %zmm5, %k1"),
    },
    (Rule.VERDICT, "the whole of the right block"): {
        "half a tag": change("open", COMPARE_TAG, "{}; kshiftrq $1, %k1, %k1"),
        "a tag by order": change("open", COMPARE_TAG, COMPARE_TAG.replace("$4", "$1")),
        "the master key against a tag": change("open", COMPARE_TAG, copy(14, 21) + "; {}"),
        "the master key against its check value": change("check_root", "%xmm16", "%xmm14"),
    },
    (Rule.CONVENTION, "a counter may serve again"): {
        "the counter does not advance": change("seal_slot", "inc %r15", ""),
        "the counter wraps round": change("seal_slot", "inc %r15", "inc %r15d"),
        "the counter goes back": at_start("load_public", "mov CORE_COUNTER(%rbx), %r15"),
        "each step counts from zero": change(
            "machine", "mov CORE_COUNTER(%rbx), %r15", "mov $0, %r15"
        ),
    },
    (Rule.CONVENTION, "depends on a key"): {
        "the master key waits in the accumulator": at_start("add", copy(14, 16)),
        "a round of AES waits in the modulus": at_start("add", "vaesenc %zmm15, %zmm0, %zmm0"),
        "a record's key waits in a held slot": change("tag", STORE_TAG, copy(16, 26) + "; {}"),
        "AES under the master key is taken for keystream": change(
            "fetch",
            "call avx512_derive",
            "{}; " + TAKE_WRITING_ROOT,
        ),
    },
    (Rule.CONVENTION, "depends on data"): {
        "the next master key stays in the accumulator": change(
            "next_master", "vinserti64x4 $1, %ymm21, %zmm14, %zmm14", "{}; vmovdqa64 %ymm21, %ymm5"
        ),
    },
    (Rule.CONVENTION, "the key that is kept is not the checkpoint's"): {
        "a record's key stays": change("tag", STORE_TAG, copy(16, 15) + "; {}"),
        "the KDF ignores its context": change("derive", "call avx512_cmac", "mov $32, %ecx; {}"),
        "the KDF reads one block again and again": change("cmac", "add $16, %rsi", ""),
        "both halves of a key are equal": change("derive", "inc %edx", ""),
        "the schedule has no S-box": change("encrypt", "vaesenclast", "vpxorq"),
    },
    (Rule.CONVENTION, "root"): {
        "a root is cleared": at_start("release", zero(14)),
        "the next master key is half a key": change(
            "next_master", "vinserti64x4 $1, %ymm21,", "vmovdqa64 %xmm21, %xmm21; {}"
        ),
    },
    (Rule.CONVENTION, "the transport key"): {
        "it is a constant": change("transport", "vinserti64x4 $0, %ymm21,", zero(21) + "; {}"),
    },
}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        pytest.param(edit, expected, id=name)
        for expected, leaks in LEAKS.items()
        for name, edit in leaks.items()
    ],
)
def test_a_planted_leak_is_caught(tmp_path, edit, expected):
    require_caught(tmp_path, "avx512", edit, *expected)


def test_other_code_with_the_same_meaning_passes(tmp_path):
    """So the controls are caught for what they compute, and not for being different."""
    in_halves = (
        "vextracti64x4 $1, %zmm21, %ymm10; vmovdqa %ymm10, 32(%rsi); vmovdqa64 %ymm21, (%rsi)"
    )
    through_avx2 = copy(21, 11) + "; vextracti128 $0, %ymm11, %xmm12; vmovdqu %xmm12, (%rsi)"
    edits = [
        change("seal_slot", SEAL, zero(11) + "; vpternlogq $0x96, %zmm11, %zmm5, %zmm21"),
        change("seal_slot", "vmovdqa64 %zmm21, 0(%rsi)", in_halves),
        change("seal_slot", "inc %r15", "lea 2(%r15), %r15"),
        change("tag", STORE_TAG, through_avx2),
        change("cmac", "dec %ecx", "sub $1, %ecx", times=-1),
        change("cmac", "add $16, %rsi", "lea 16(%rsi), %rsi", times=-1),
        change("encrypt", "%zmm13", "%zmm20", times=-1),
    ]
    assert not Checker(assemble(tmp_path, "avx512", *edits), "avx512").faults
