"""Leaks that are planted in the AVX2 engine, each in the interpreter for one F.

The accumulator is YMM0 and up, or R8-R11 for an F of 32. The pad is in YMM8-9, a record's key in
YMM9, the root in YMM14 and the checkpoint's key in YMM15. The cells are CORE_STACK and up.
"""

import pytest

from checker.faults import Rule
from checker.flow import Checker
from checker.planting import anywhere, assemble, at_end, at_start, change, require_caught

MEMORY = "CORE_CHECKPOINT(%rbx)"
COUNTER, SPILL_COUNTER = "CORE_STACK + 24(%rbx)", "CORE_STACK + 40(%rbx)"
RELEASE = "vmovdqu %ymm0, 0(%rbx, %rax)"
SIZE_CHECK = "cmpw $32, INSTRUCTION_ARGUMENT + 2(%rsi)"


def in_product(code):
    return 128, at_start("block_product", code)


def in_short_product(code):
    return 32, at_start("multiply_32", code)


# For each rule and reason, the leaks that it must catch.
LEAKS = {
    (Rule.STORE, "no pad of the checkpoint's key"): {
        "a limb": in_product(f"mov %r8, {MEMORY}"),
        "a carry": in_product(f"sbb %eax, %eax; mov %rax, {MEMORY}"),
        "the high half of a product": in_short_product(
            f"mov %r8, %rdx; mulx %rbx, %rcx, %rax; mov %rax, {MEMORY}"
        ),
        "the low half of a product": in_short_product(
            f"mov %r8, %rdx; mulx %rbx, %rcx, %rax; mov %rcx, {MEMORY}"
        ),
        "the overflow flag": in_short_product(
            f"add %r8, %r9; mov $0, %eax; adox %rax, %rax; mov %rax, {MEMORY}"
        ),
        "a spill in the clear": (
            192,
            change("square_192", "vpxor %ymm2, %ymm8,", "vmovdqa %ymm2,"),
        ),
        "a spill under an earlier counter": (
            192,
            change("square_192", f"mov %rdx, {SPILL_COUNTER}", ""),
        ),
        "a round is missing with VAES": (
            32,
            change("keystream", "vaesenc %ymm12, %ymm8, %ymm8", ""),
        ),
        "half is left out without VAES": (
            48,
            change("keystream_without_vaes", "call avx2_encrypt", ""),
        ),
    },
    (Rule.STORE, "its pad has served before"): {
        "two spills have one number": (192, change("square_192", "mov $68, %edx", "mov $0, %edx")),
        "two vectors have one pad": (
            128,
            change("keystream", "vpxor .Lsecond_vector(%rip), %ymm8,", "vmovdqa %ymm8,"),
        ),
    },
    (Rule.STORE, "in a cell"): {
        "a limb waits in a cell": in_product("mov %rsi, CORE_STACK + 56(%rbx)"),
        "the digit waits in a cell": (128, at_start("unseal_power", "mov %rdi, CORE_STACK(%rbx)")),
    },
    (Rule.STORE, "the result depends on data"): {
        "release writes a held slot": (
            32,
            change("machine_32", RELEASE, "vmovdqa %ymm1, %ymm0; {}"),
        ),
        "release writes the modulus": (
            128,
            change("machine_128", RELEASE, "vmovdqa %ymm4, %ymm0; {}"),
        ),
        "release writes a stale limb": (32, change("machine_32", RELEASE, "vmovq %r12, %xmm0; {}")),
    },
    (Rule.STORE, "longer than the instruction says"): {
        "release ignores the size": (32, change("machine_32", SIZE_CHECK, "cmp %eax, %eax", -1)),
        "release adds four bytes": (
            32,
            change("machine_32", RELEASE, "{}; vmovd %xmm0, 32(%rbx, %rax)"),
        ),
        "put ends a block late": (256, change("put", "cmp $32, %ecx", "cmp $16, %ecx")),
    },
    (Rule.STORE, "the plaintext depends on data"): {
        "put goes on into a held slot": (32, change("machine_32", "cmpw $32,", "cmpw $64,", -1)),
    },
    (Rule.STORE, "the pad for its place"): {
        "put has one pad for two blocks": (32, change("next_pads", "add .Lword", "cmp .Lword")),
        "put is under the reading root": (
            256,
            change("machine_with_two_roots", "under_writing_root", "under_reading_root", -1),
        ),
    },
    (Rule.STORE, "not the record's CMAC"): {
        "a tag has no subkey": (32, change("cmac_under_record_key", "call avx2_subkey", "")),
    },
    (Rule.ADDRESS, ""): {
        "a limb is an index": in_product("mov (%rbx, %r8), %rax"),
        "the digit is an index": (
            32,
            change("select_32", "bzhi %rcx, %rdi, %rdi", "{}; add %rdi, %rax"),
        ),
    },
    (Rule.BRANCH, ""): {
        "on a carry": in_product("add %r8, %r9; jc 1f; 1:"),
        "on the final borrow": (128, at_end("block_compare", "jz 1f; 1:")),
        "on flags that an earlier instruction left": (32, change("machine_32", "subq $1,", "decq")),
    },
    (Rule.GENERAL_REGISTER, ""): {
        "the master key": in_product("vmovq %xmm14, %rax"),
        "the checkpoint's key": in_product("vpextrq $1, %xmm15, %rax"),
        "a round key": (32, at_end("keystream", "vmovq %xmm12, %rcx")),
        "the transport key": (192, at_end("transport", "vmovq %xmm14, %rcx")),
        "the next master key": (256, at_end("next_master", "vmovq %xmm15, %rcx")),
    },
    (Rule.VERDICT, "has no verdict"): {
        "a carry is made a bit": in_product("add %r8, %r9; setc %al")
    },
    (Rule.VERDICT, "the whole of the right block"): {
        "half a tag": (32, change("open", "call avx2_verdict", "vpsrldq $8, %xmm12, %xmm12; {}")),
    },
    (Rule.CONVENTION, "a counter may serve again"): {
        "spills leave the counter": (192, change("square_192", f"mov %rdx, {COUNTER}", "")),
    },
    (Rule.CONVENTION, "depends on a key"): {
        "a fresh pad is taken for data": (
            32,
            at_end(
                "add_32",
                f"vmovdqu {COUNTER}, %ymm8; xor %edx, %edx; call avx2_keystream; "
                "vmovdqa %ymm8, %ymm1",
            ),
        ),
        "a round key waits in a held slot": (32, at_end("open", "vmovdqa %ymm13, %ymm3")),
    },
    (Rule.CONVENTION, "root"): {
        "the root is replaced": in_product("vmovdqa %ymm15, %ymm14"),
        "the master key does not become the writing root": (
            192,
            change("transport", "vmovdqa %ymm14, %ymm15", ""),
        ),
    },
    (Rule.CONVENTION, "holds a secret"): {
        "in a register that the wipe leaves out": in_product("vmovdqa64 %ymm0, %ymm16"),
        "in the upper half of a longer vector": (
            32,
            at_end("add_32", "vinserti64x4 $1, %ymm0, %zmm7, %zmm13"),
        ),
    },
    (Rule.LEFT_BEHIND, ""): {
        "a limb": (32, anywhere("\txor\t%r14, %r14\n\txor\t%r15, %r15\n", "\txor\t%r15, %r15\n")),
        "a vector": (32, anywhere("\tvpxor\t%xmm7, %xmm7, %xmm7\n", "")),
    },
    (Rule.INSTRUCTION, ""): {"a limb is pushed": in_product("push %r8; pop %r8")},
    (Rule.STRAY_STORE, ""): {
        "half a cell": in_product("movl $0, CORE_STACK + 24(%rbx)"),
        "a return address": in_product("movq $0, CORE_ARENA_END - 8(%rbx)"),
    },
}


@pytest.mark.parametrize(
    ("size", "edit", "expected"),
    [
        pytest.param(*leak, expected, id=f"{expected[0].name}: {name}")
        for expected, leaks in LEAKS.items()
        for name, leak in leaks.items()
    ],
)
def test_a_planted_leak_is_caught(tmp_path, size, edit, expected):
    require_caught(tmp_path, "avx2", edit, *expected, size=size)


def test_other_code_with_the_same_meaning_passes(tmp_path):
    """So the controls are caught for what they compute, and not for being different."""
    edits = [
        at_start("multiply_32", "mov %r8, %rdx; mulx %r9, %rcx, %rax; adox %rax, %rcx"),
        at_start("multiply_32", "mov %rbx, CORE_STACK + 56(%rbx)"),
        change("seal_slot_32", "inc %rdx", "add $2, %rdx"),
        change("machine_32", RELEASE, "vmovdqa %ymm0, %ymm9; vmovdqu %ymm9, 0(%rbx, %rax)"),
    ]
    assert not Checker(assemble(tmp_path, "avx2", *edits), "avx2").faults
