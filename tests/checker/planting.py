"""Assembles a copy of a register engine with changes, and checks it."""

import re
import subprocess

from support.api import ROOT

from checker.flow import Checker

ENGINE = ROOT / "kernel-helper/engine"
GENERATED = "generated/machine.S"
SHARED = ("machine/master_key.S", "machine/frame.h")
# All that the assembly needs of the kernel's headers.
KERNEL_HEADERS = {
    "linux/linkage.h": "#define RET jmp __x86_return_thunk; int3\n#define ANNOTATE_NOENDBR\n",
    "linux/objtool.h": "",
}


def change(routine, old, new, times=1):
    """An edit of one routine of machine.S. `new` may have {} for `old`; a space matches a tab."""

    def edit(sources):
        text = sources[GENERATED].replace("\t", " ")
        begin = re.search(f"\nROUTINE [a-z0-9]+_{routine}\n", text).start()
        end = text.index("\nEND_ROUTINE", begin) + 1
        assert old in text[begin:end], f"{routine} no longer has {old}"
        body = text[begin:end].replace(old, new.replace("{}", old), times)
        sources[GENERATED] = text[:begin] + body + text[end:]

    return edit


def at_start(routine, code):
    return change(routine, f"_{routine}\n", f"{{}}{code}\n")


def at_end(routine, code):
    return change(routine, " RET\n", f"{code}\n{{}}")


def anywhere(old, new):
    def edit(sources):
        name = next(name for name, text in sources.items() if old in text)
        sources[name] = sources[name].replace(old, new, 1)

    return edit


def assemble(folder, engine, *edits, kernel=False, size=32):
    """Of the AVX2 engine's interpreters, which take long to check, it keeps that for F = `size`."""
    generated = (ENGINE / engine / "machine.S").read_text()
    sources = {GENERATED: re.sub(rf"\tje\tavx2_machine_(?!{size}\n)\d+\n", "", generated)}
    sources |= {name: (ENGINE / name).read_text() for name in SHARED}
    for edit in edits:
        edit(sources)
    for name, text in (sources | KERNEL_HEADERS).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    flags = ["-r", "-nostdlib", "-Wl,-z,noexecstack", "-I.", f"-I{ENGINE}/machine"]
    flags += ["-D__KERNEL__"] * kernel
    subprocess.run(["cc", *flags, GENERATED, SHARED[0], "-o", "engine.o"], cwd=folder, check=True)
    return folder / "engine.o"


def require_caught(folder, engine, edit, rule, reason="", **options):
    """The checker must find a fault of this rule, for this reason. It is stopped there."""

    class Caught(Exception):
        pass

    class Stopping(Checker):
        def fail(self, broken, instruction, detail=""):
            if broken is rule and reason in detail:
                raise Caught
            super().fail(broken, instruction, detail)

    try:
        others = Stopping(assemble(folder, engine, edit, **options), engine).faults
    except Caught:
        return
    raise AssertionError(f"not caught as {rule}, {reason!r}; found {sorted(map(str, others))}")
