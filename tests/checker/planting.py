"""Assembles a copy of the register engine with changes, and checks it."""

import subprocess

from support.api import ROOT

from checker.flow import Checker

ENGINE = ROOT / "kernel-helper/engine"
SOURCES = ("avx512/machine.S", "machine/master_key.S", "machine/frame.h")
# All that the assembly needs of the kernel's headers.
KERNEL_HEADERS = {
    "linux/linkage.h": "#define RET jmp __x86_return_thunk; int3\n#define ANNOTATE_NOENDBR\n",
    "linux/objtool.h": "",
}


def change(routine, old, new, times=1):
    """An edit of one routine of machine.S. `new` may have {} for `old`; a space matches a tab."""

    def edit(sources):
        text = sources[SOURCES[0]].replace("\t", " ")
        begin = text.index(f"\nROUTINE registers_{routine}\n")
        end = text.index("\nEND_ROUTINE", begin) + 1
        assert old in text[begin:end], f"{routine} no longer has {old}"
        body = text[begin:end].replace(old, new.replace("{}", old), times)
        sources[SOURCES[0]] = text[:begin] + body + text[end:]

    return edit


def at_start(routine, code):
    return change(routine, f"registers_{routine}\n", f"{{}}{code}\n")


def at_end(routine, code):
    return change(routine, " RET\n", f"{code}\n{{}}")


def anywhere(old, new):
    def edit(sources):
        name = next(name for name, text in sources.items() if old in text)
        sources[name] = sources[name].replace(old, new, 1)

    return edit


def assemble(folder, *edits, kernel=False):
    sources = {name: (ENGINE / name).read_text() for name in SOURCES}
    for edit in edits:
        edit(sources)
    for name, text in (sources | KERNEL_HEADERS).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    flags = ["-r", "-nostdlib", "-Wl,-z,noexecstack", "-I.", f"-I{ENGINE}/machine"]
    flags += ["-D__KERNEL__"] * kernel
    subprocess.run(["cc", *flags, *SOURCES[:2], "-o", "engine.o"], cwd=folder, check=True)
    return folder / "engine.o"


def require_caught(path, rule, reason=""):
    """The checker must find a fault of this rule, for this reason. It is stopped there."""

    class Caught(Exception):
        pass

    class Stopping(Checker):
        def fail(self, broken, instruction, detail=""):
            if broken is rule and reason in detail:
                raise Caught
            super().fail(broken, instruction, detail)

    try:
        others = Stopping(path).faults
    except Caught:
        return
    raise AssertionError(f"not caught as {rule}, {reason!r}; found {sorted(map(str, others))}")
