"""A copy of the AVX-512 engine with any one planted instruction breaks the rule that it should."""

import pytest

from checker.faults import Rule
from checker.planting import anywhere, at_start, require_caught

# In avx512_multiply ZMM0 and ZMM5 are secret, and ZMM10, K1 and RAX are free.
SECRET_MASK = "vptestmq %zmm5, %zmm5, %k1; "
STORE = "vmovdqu64 %zmm10, CORE_CHECKPOINT(%rbx)"
ZERO = "vpxorq %zmm10, %zmm10, %zmm10; "
PLANTED = {
    Rule.STORE: {
        "plain": "vmovdqu64 %zmm5, (%rbx)",
        "one word": "vpextrq $1, %xmm5, (%rbx)",
        "a mask": SECRET_MASK + "kmovb %k1, (%rbx)",
        "signs in a mask": ZERO
        + "vpslldq $8, %xmm5, %xmm11; vpcmpgtb %xmm11, %xmm10, %k1; kmovq %k1, (%rbx)",
        "through a mask": SECRET_MASK + "vpbroadcastq %rbx, %zmm10{%k1}{z}; " + STORE,
        "under a merge": "vmovdqa64 %zmm5, %zmm10; vpbroadcastq %rbx, %zmm10{%k7}; " + STORE,
        "an accumulator": "vmovdqa64 %zmm5, %zmm10; vpternlogq $0, (%rbx), %zmm10, %zmm10; "
        + STORE,
        "a round of AES": ZERO + "vaesenc %zmm15, %zmm10, %zmm10; " + STORE,
        "past an SSE wipe": "vmovdqa64 %zmm5, %zmm10; pxor %xmm10, %xmm10; " + STORE,
        "the flags": SECRET_MASK + "kortestb %k1, %k1; setz (%rbx)",
        "second time round": ZERO + f"1: {STORE}; vmovdqa64 %zmm5, %zmm10; dec %eax; jnz 1b",
        "fourth time round": ZERO + "vmovdqa64 %zmm10, %zmm11; vmovdqa64 %zmm10, %zmm12; "
        f"1: {STORE}; vmovdqa64 %zmm11, %zmm10; vmovdqa64 %zmm12, %zmm11; "
        "vmovdqa64 %zmm5, %zmm12; dec %eax; jnz 1b",
        "on one path": ZERO + "test %eax, %eax; jz 1f; vmovdqa64 %zmm5, %zmm10; 1: " + STORE,
        "the master key": "movq %mm2, (%rbx)",
    },
    Rule.ADDRESS: {
        "gather": "vpgatherqq (%rbx, %zmm5), %zmm10{%k7}",
        "index": "vmovq %xmm5, %rax; vmovdqu64 (%rbx, %rax), %zmm10",
    },
    Rule.MEMORY_MASK: {
        "load": SECRET_MASK + "vmovdqu64 (%rbx), %zmm10{%k1}{z}",
        "arithmetic": SECRET_MASK + "vpaddq (%rbx), %zmm5, %zmm10{%k1}",
        "store": SECRET_MASK + ZERO + STORE + "{%k1}",
    },
    Rule.BRANCH: {
        "mask": SECRET_MASK + "kortestb %k1, %k1; jz 1f; 1:",
        "vector": "vptest %ymm5, %ymm0; jc 1f; 1:",
        "carry past DEC": SECRET_MASK + "kortestb %k1, %k1; dec %eax; jc 1f; 1:",
    },
    Rule.GENERAL_REGISTER: {
        "vector": "vmovq %xmm5, %rax; xor %eax, %eax",
        "mask": SECRET_MASK + "kmovb %k1, %eax; xor %eax, %eax",
        "flags": SECRET_MASK + "kortestb %k1, %k1; cmovz %ebx, %eax; xor %eax, %eax",
    },
    Rule.STRAY_STORE: {
        "a return address": "mov %rax, CORE_ARENA_END - 8(%rbx)",
        "a sealing": "movq $0, CORE_SEALINGS + 16(%rbx)",
        "the program": "movb $OP_RELEASE, 8(%r12)",
    },
    Rule.INSTRUCTION: {
        "division": "vdivpd %zmm5, %zmm0, %zmm10",
        "saving the registers": "xsave (%rbx)",
        "system call": "syscall",
        "prefix": "rep stosb",
        "segment": "mov %fs:0, %rax",
        "a return address of its own": "push %rax",
        "the frame's pointer": "xor %ebp, %ebp",
        "data outside the engine": "mov jiffies(%rip), %rax",
        "a spare key register": "movdq2q %xmm5, %mm4",
    },
    Rule.JUMP: {
        "indirect": "test %eax, %eax; jz 1f; jmp *%rax; 1:",
        "indirect call": "test %eax, %eax; jz 1f; call *(%rbx); 1:",
        "foreign code": "call memcpy",
        "into an instruction": "jz 1f + 1; 1: mov $0, %eax",
        "recursion": "test %eax, %eax; jz 1f; call avx512_multiply; 1:",
    },
}


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        pytest.param(rule, code, id=f"{rule.name}: {name}")
        for rule, variants in PLANTED.items()
        for name, code in variants.items()
    ],
)
def test_a_planted_instruction_is_caught(tmp_path, rule, code):
    require_caught(tmp_path, "avx512", at_start("multiply", code), rule)


@pytest.mark.parametrize(
    "wipe",
    [
        "\tvpxorq\t%xmm31, %xmm31, %xmm31\n",
        "\tkxorq\t%k1, %k1, %k1\n",
        ".Ldone\\@:\n\t\\clear_key\n",
    ],
    ids=["vector", "mask", "key after an abort"],
)
def test_a_missing_wipe_is_caught(tmp_path, wipe):
    require_caught(tmp_path, "avx512", anywhere(wipe, wipe.partition("\t")[0]), Rule.LEFT_BEHIND)
