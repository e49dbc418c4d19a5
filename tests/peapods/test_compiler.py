"""pudica-cc compiles C as Clang does, and works as CC for make and CMake."""

import os
import re

import pytest
from support.api import ROOT
from support.daemon import BUILD
from vm.debian_packages import output_of

from peapods.building import PROGRAMS, PUDICA_CC, build, run

OPTIONS = [
    "-O0 -g",
    "-O2",
    "-O3 -march=native -flto",
    "-Oz -static",
    "-O2 -fno-pic -no-pie -fexceptions -ffunction-sections -Wl,--gc-sections -s",
    "-O2 -D_FORTIFY_SOURCE=3 -fstack-protector-all -ftrivial-auto-var-init=pattern"
    " -fzero-call-used-regs=all -fstack-clash-protection -fcf-protection",
]

LIBRARY = """
    static int scramble(int x) { return 3 * x; }
    int hook(int x) { return x; }
    int mix(int x) { return hook(scramble(x)); }
"""
PROGRAM = """
    #include <pudica/pod.h>
    #include <stdio.h>
    int mix(int);
    static PUDICA_SECRET int key;
    PUDICA_POD static int next(void) { return key = mix(key + 1); }
    int main(void) { next(); printf("%d %d\\n", next(), mix(1)); }
"""
MODULE = """
    #include <pudica/pod.h>
    static PUDICA_SECRET long key;
    long *where;
    PUDICA_POD long next(void) { where = &key; return ++key; }
"""


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"library.c": LIBRARY, "program.c": PROGRAM, "module.c": MODULE}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", ["language.c", "library.c"])
def test_a_pod_computes_what_plain_c_does(tmp_path, name, options):
    expected = run(build(tmp_path / "plain", PROGRAMS / name, protected=False))
    assert expected.returncode == 0 and expected.stdout
    program = build(tmp_path / "pods", *options.split(), PROGRAMS / name)
    for env in ({}, {"PUDICA_POD_STEP_US": "1"}):
        done = run(program, env=env)
        assert (done.returncode, done.stderr, done.stdout) == (0, "", expected.stdout)


def test_clones_call_only_clones_and_the_runtime(tmp_path):
    listing = output_of(
        "objdump", "-dr", build(tmp_path / "o", "-O2", "-c", PROGRAMS / "library.c")
    )

    def names_used_by(pattern):
        bodies = re.findall(rf"^\w+ <{pattern}>:\n(.*?)(?:\n\n|\Z)", listing, re.M | re.S)
        return set(re.findall(r"R_X86_64_\w+\s+([a-z_]\w*)", "".join(bodies)))

    runtime = {"pudica_pod_find", "pudica_pod_meter", "pudica_pod_pause"}
    assert names_used_by(r"[\w.]+\.pod(?:\.split)?") == runtime
    assert {"free", "memset"} <= names_used_by(r"\w+\.body")


def test_make(sources):
    (sources / "Makefile").write_text(
        "CFLAGS = -O2 -Wall -Werror -MMD\nprogram: program.o libmix.a(library.o)\n"
        "\t$(CC) -o $@ program.o libmix.a\n"
    )
    output_of("make", f"CC={PUDICA_CC}")
    assert run("./program").stdout == "12 3\n"


@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_cmake(sources, kind):
    (sources / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nproject(p C)\nadd_library(mix {kind} library.c)\n"
        "add_executable(program program.c)\ntarget_link_libraries(program mix)\n"
    )
    output_of("cmake", "-B", "out", "-G", "Ninja", env=os.environ | {"CC": str(PUDICA_CC)})
    output_of("cmake", "--build", "out")
    assert run("out/program").stdout == "12 3\n"


@pytest.mark.parametrize("question", ["--version", "-v", "-dumpmachine", "-print-search-dirs"])
def test_it_answers_as_clang_does(question):
    ours, clangs = run(PUDICA_CC, question), run("clang-22", question)
    assert (ours.returncode, ours.stdout, ours.stderr) == (0, clangs.stdout, clangs.stderr)


def test_a_function_that_the_program_replaces_is_replaced_in_pods_too(sources):
    (sources / "hook.c").write_text("int hook(int x) { return x + 100; }")
    library = build(sources / "libmix.so", "-shared", "-fPIC", "library.c")
    assert run(build(sources / "p", "program.c", "hook.c", library)).stdout == "412 103\n"


def test_a_library_with_no_pod_needs_no_runtime(sources):
    (sources / "main.c").write_text("int mix(int); int main(void) { return mix(2); }")
    output_of("gcc", "main.c", build("library.o", "-c", "library.c"))
    assert run("./a.out").returncode == 6


def test_an_ordinary_program_loads_two_modules_with_pods(sources):
    (sources / "host.c").write_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
          while (--argc) {
            void *module = dlopen(argv[argc], RTLD_NOW);
            long value = ((long (*)(void))dlsym(module, "next"))();
            printf("%ld %d\\n", value, **(long **)dlsym(module, "where") == value);
            dlclose(module);
          }
        }""")
    first, second = (build(sources / name, "-shared", "-fPIC", "module.c") for name in "ab")
    output_of("gcc", "host.c")
    assert run("./a.out", first, second, first).stdout == "1 0\n1 0\n2 0\n"


def test_an_installed_copy_works_by_itself(sources):
    for component in ("compiler", "pod-runtime"):
        output_of("cmake", "--install", BUILD, "--prefix", "usr", "--component", component)
    output_of("usr/bin/pudica-cc", "program.c", "library.c")
    assert run("./a.out").stdout == "12 3\n"
    assert str(sources / "usr/lib/libpudica-pod.so.1") in output_of("ldd", "a.out")
    page = run("groff", "-man", "-Tascii", "-ww", "usr/share/man/man1/pudica-cc.1")
    assert page.stdout and not page.stderr


def test_without_clang_the_rest_is_still_configured(tmp_path):
    def targets(folder, *options):
        output_of("cmake", "-S", ROOT, "-B", tmp_path / folder, "-G", "Ninja", *options)
        return (tmp_path / folder / "build.ninja").read_text()

    without = targets("without", "-DPEAPODS_CLANG=OFF")
    assert "bin/pudicad" in without
    assert not re.search("clang-22|llvm-22|clients/peapods/compiler", without, re.IGNORECASE)
    assert "llvm" in targets("with")
