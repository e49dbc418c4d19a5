"""The built register engine passes, and a copy with any one planted fault does not."""

import subprocess

import pytest
from support.api import ROOT
from support.daemon import BUILD, PUDICAD

from checker.flow import MAY_REVEAL_ONE_BIT, MAY_STORE, Checker, Rule

ENGINE = ROOT / "kernel-helper/engine"
# All that the assembly needs of the kernel's headers.
KERNEL_MACROS = "#define RET jmp __x86_return_thunk; int3\n#define ANNOTATE_NOENDBR\n"


@pytest.mark.parametrize(
    "path", [BUILD / "kernel-helper/engine/pudica_engine.o", PUDICAD], ids=lambda path: path.name
)
def test_the_built_engine_passes(path):
    checker = Checker(path)
    assert not checker.faults
    assert checker.revealing == {*MAY_STORE, MAY_REVEAL_ONE_BIT}
    code = checker.listing.instructions.values()
    assert not [
        str(each) for each in code if each.routine != "?" and each.address not in checker.reached
    ]


@pytest.fixture
def faults_with(tmp_path):
    def build(old="", new="", kernel=False):
        """Assembles the engine with the first `old` in its sources replaced."""
        names = ("avx512/machine.S", "machine/master_key.S", "machine/frame.h")
        sources = {name: (ENGINE / name).read_text() for name in names}
        changed = next(name for name, text in sources.items() if old in text)
        sources[changed] = sources[changed].replace(old, new, 1)
        sources |= {"linux/linkage.h": KERNEL_MACROS, "linux/objtool.h": ""}
        for name, text in sources.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        flags = ["-r", "-nostdlib", "-Wl,-z,noexecstack", "-I.", f"-I{ENGINE}/machine"]
        flags += ["-D__KERNEL__"] * kernel
        subprocess.run(["cc", *flags, *names[:2], "-o", "engine.o"], cwd=tmp_path, check=True)
        return {fault.rule for fault in Checker(tmp_path / "engine.o").faults}

    return build


def at_start(routine, code):
    line = f"ROUTINE {routine}\n"
    return line, f"{line}\t{code}\n"


@pytest.mark.parametrize("kernel", [False, True], ids=["user", "kernel"])
def test_an_unchanged_copy_passes(faults_with, kernel):
    assert not faults_with(kernel=kernel)


# In registers_multiply ZMM0 and ZMM5 are secret, and ZMM10, K1 and RAX are free.
SECRET_MASK = "vptestmq %zmm5, %zmm5, %k1; "
STORE = "vmovdqu64 %zmm10, (%rbx)"
ZERO = "vpxorq %zmm10, %zmm10, %zmm10; "
PLANTED = {
    Rule.STORE: {
        "plain": "vmovdqu64 %zmm5, (%rbx)",
        "one word": "vpextrq $1, %xmm5, (%rbx)",
        "a mask": SECRET_MASK + "kmovb %k1, (%rbx)",
        "through a mask": SECRET_MASK + "vpbroadcastq %rbx, %zmm10{%k1}{z}; " + STORE,
        "under a merge": "vmovdqa64 %zmm5, %zmm10; vpbroadcastq %rbx, %zmm10{%k7}; " + STORE,
        "an accumulator": "vmovdqa64 %zmm5, %zmm10; vpternlogq $0, (%rbx), %zmm10, %zmm10; "
        + STORE,
        "AES of public values": ZERO + "vaesenc %zmm10, %zmm10, %zmm10; " + STORE,
        "past an SSE wipe": "vmovdqa64 %zmm5, %zmm10; pxor %xmm10, %xmm10; " + STORE,
        "the flags": SECRET_MASK + "kortestb %k1, %k1; setz (%rbx)",
        "second time round": ZERO + f"1: {STORE}; vmovdqa64 %zmm5, %zmm10; dec %eax; jnz 1b",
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
        "a bit of its own accord": SECRET_MASK + "kortestb %k1, %k1; setz %al; xor %eax, %eax",
    },
    Rule.INSTRUCTION: {
        "division": "vdivpd %zmm5, %zmm0, %zmm10",
        "saving the registers": "xsave (%rbx)",
        "system call": "syscall",
        "prefix": "rep stosb",
        "segment": "mov %fs:0, %rax",
        "a return address of its own": "push %rax",
        "a spare key register": "movdq2q %xmm5, %mm4",
    },
    Rule.JUMP: {
        "indirect": "test %eax, %eax; jz 1f; jmp *%rax; 1:",
        "indirect call": "test %eax, %eax; jz 1f; call *(%rbx); 1:",
        "foreign code": "call memcpy",
        "into an instruction": "jz 1f + 1; 1: mov $0, %eax",
        "recursion": "test %eax, %eax; jz 1f; call registers_multiply; 1:",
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
def test_a_planted_instruction_is_caught(faults_with, rule, code):
    assert rule in faults_with(*at_start("registers_multiply", code))


@pytest.mark.parametrize(
    ("routine", "code", "rule"),
    [
        ("registers_seal_slot", "vmovdqu64 %zmm5, (%rbx)", Rule.STORE),
        ("registers_put", "vpxorq %zmm0, %zmm5, %zmm10; " + STORE, Rule.STORE),
        ("registers_tag", "vmovdqu64 %zmm30, (%rbx)", Rule.STORE),
        ("registers_verdict", "kmovb %k1, %eax", Rule.GENERAL_REGISTER),
        ("registers_release", "vmovq %xmm5, %rax", Rule.GENERAL_REGISTER),
    ],
)
def test_a_routine_that_may_reveal_one_thing_may_reveal_no_other(faults_with, routine, code, rule):
    assert rule in faults_with(*at_start(routine, code))


def test_a_pad_cannot_be_stored_or_used_twice(faults_with):
    sealing = "\tvpxorq\t%zmm5, %zmm21, %zmm21\n"
    assert faults_with(sealing, "") == {Rule.STORE}
    twice = f"\tvpxorq %zmm0, %zmm21, %zmm10; {STORE}\n{sealing}"
    assert faults_with(sealing, twice) == {Rule.STORE}


@pytest.mark.parametrize(
    "wipe",
    [
        "\tvpxorq\t%xmm31, %xmm31, %xmm31\n",
        "\tkxorq\t%k1, %k1, %k1\n",
        ".Ldone\\@:\n\t\\clear_key\n",
    ],
    ids=["vector", "mask", "key after an abort"],
)
def test_a_missing_wipe_is_caught(faults_with, wipe):
    assert faults_with(wipe, wipe.partition("\t")[0]) == {Rule.LEFT_BEHIND}


def test_a_key_word_may_not_outlast_its_fetch(faults_with):
    wipe = "\txor\t%eax, %eax\n\tRET\nEND_ROUTINE pudica_master_key_fetch"
    assert Rule.GENERAL_REGISTER in faults_with(wipe, wipe.partition("\n")[2], kernel=True)
