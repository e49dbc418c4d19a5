"""What breaks the rules is an error that names its file and line, as early as it can be told."""

import re
import signal

import pytest
from vm.debian_packages import output_of

from peapods.building import PEAPODS, PUDICA_CC, build, run

# All on line 1.
PRELUDE = (
    "static PUDICA_SECRET char key[16]; PUDICA_POD int use(const char *); void keep(const char *);"
    " struct big { long words[9]; }; PUDICA_POD struct big turn(struct big);\n"
)
HEADERS = ["pudica/pod.h", "assert.h", "math.h", "pthread.h", "stdio.h", "stdlib.h", "string.h"]
INCLUDES = [word for header in (*HEADERS, "unistd.h") for word in ("-include", header)]
OUTSIDE = "is used outside a pod"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_files(*options, **files):
    for name, text in files.items():
        with open(f"{name}.c", "w") as file:
            file.write(text + "\n")
    return run(PUDICA_CC, *INCLUDES, *options, *(f"{name}.c" for name in files))


def assert_says(done, place, kind, words):
    assert re.search(rf"^{place}(:\d+)?: {kind}: .*{re.escape(words)}", done.stderr, re.M), done
    assert (done.returncode != 0) == (kind == "error")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int f(void) { return key[3]; }", f"secret 'key' {OUTSIDE}"),
        ("void f(int i) { key[i] = 0; }", OUTSIDE),
        ("void f(void) { puts(key); }", OUTSIDE),
        ("void f(void) { keep(key + 1); }", OUTSIDE),
        ("void f(void) { memset(key, 0, 16); }", OUTSIDE),
        ("char *f(void) { return key; }", OUTSIDE),
        ("int f(void) { char *p = key; return *p; }", OUTSIDE),
        ("char *const all[] = {key}; int f(int i) { return all[i][0]; }", OUTSIDE),
        ("extern PUDICA_SECRET int other; int f(void) { return other; }", f"'other' {OUTSIDE}"),
        ("int f(void) { PUDICA_SECRET int x; return x; }", f"secret 'x' {OUTSIDE}"),
        ("void f(int y) { PUDICA_SECRET int x = y; }", OUTSIDE),
        ("void f(void) { PUDICA_SECRET struct big b; turn(b); }", OUTSIDE),
        ("void f(void) { char *p = pudica_secret_alloc(9); p[1] = 1; }", OUTSIDE),
        ("void f(void) { char *p = pudica_secret_alloc(9); read(0, p, 9); }", OUTSIDE),
        ("static int g(void) { return *key; } PUDICA_POD void *f(void) { return g; }", OUTSIDE),
        ('PUDICA_SECRET char other[] = "hunter2";', "would stay in the binary"),
        (
            'int f(void) { PUDICA_SECRET char x[] = "hunter2"; return use(x); }',
            "stay in the binary",
        ),
        ("const PUDICA_SECRET int other = 5;", "cannot be const"),
        ("_Thread_local PUDICA_SECRET int other;", "cannot be thread-local"),
        ("typedef PUDICA_SECRET int other;", "only whole variables"),
        ("struct other { PUDICA_SECRET int member; };", "only whole variables"),
        ("PUDICA_POD void f(PUDICA_SECRET int x) {}", "only whole variables"),
        ("PUDICA_POD int other;", "marks only functions"),
        ("PUDICA_POD void f(int x, ...) {}", "cannot be variadic"),
        (
            "PUDICA_POD void f(void) { write(1, key, 16); }",
            "pod 'f' calls 'write', which pudica-cc",
        ),
        ('void g(void) { puts(""); } PUDICA_POD void f(void) { g(); }', "'f' -> 'g' calls 'puts'"),
        ('PUDICA_POD void f(void) { __asm__("/* pid */ syscall # now"); }', "a system call"),
        ('PUDICA_POD void f(void) { __asm__("nop; call keep"); }', "calls out of its assembly"),
        ('PUDICA_POD void f(void) { __asm__("movq %mm0, %rax"); }', "x87 or MMX"),
        ('PUDICA_POD void f(void) { __asm__("1: fxsave (%rdi)"); }', "saves or restores"),
        ("PUDICA_POD int f(int x) { return x * 1.5L; }", "x87 or MMX"),
        ("PUDICA_POD double f(double x) { return floor(x); }", "mathematical library"),
        ("PUDICA_POD int f(__float128 *x) { return *x * *x; }", "__float128"),
        ("_Thread_local int t; PUDICA_POD int f(void) { return t; }", "thread-local"),
        ("PUDICA_POD void f(void) { void *p = &&end; goto *p; end:; }", "computed goto"),
    ],
)
def test_the_compiler_refuses(source, words, level):
    assert_says(compile_files("-c", level, a=PRELUDE + source), "a.c:2", "error", words)


@pytest.mark.parametrize(
    "source",
    [
        "int f(int i) { return use(i ? key : key + i) + sizeof key; }",
        "int f(void) { const char *p = key; return use(p); }",
        "static int g(void) { return *key; } PUDICA_POD int f(void) { return g(); }",
        "char *f(void) { char *p = pudica_secret_alloc(9); if (p) keep(p); return p; }",
        "int f(void) { PUDICA_SECRET char x[9] = {0}; return use(x); }",
        'PUDICA_POD_ALLOW(puts); PUDICA_POD void f(int x) { if (x) puts(""); }',
        # Where no pod goes, anything may stay.
        "long double f(long double x) { return floorl(x) + getpid(); }",
        'void f(void) { __asm__(".macro m\\nnop\\n.endm\\nm"); __asm__("/* c */ here: syscall"); }',
        "void g(int *); PUDICA_POD void f(void) { __attribute__((cleanup(g))) int x; use(key); }",
        '__attribute__((annotate("other"))) int x; PUDICA_POD int f(void) { return x; }',
    ],
)
def test_the_compiler_accepts(source):
    done = compile_files("-c", "-fexceptions", "-fverify-intermediate-code", a=PRELUDE + source)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_initial_value_in_a_pod_is_warned_of():
    source = "PUDICA_POD int f(char c) { PUDICA_SECRET char x[3] = {c, 7, 8}; return use(x); }"
    assert_says(compile_files("-c", a=PRELUDE + source), "a.c:2", "warning", "stay in the binary")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("-fsanitize=address", "cannot be sanitized"),
        ("-fsanitize=safe-stack", "cannot be sanitized"),
        ("--target=aarch64-linux-gnu", "only for x86-64"),
        ("@lto", "-flto"),
    ],
)
def test_options_that_would_undo_the_protection_are_refused(tmp_path, option, words):
    (tmp_path / "lto").write_text("-flto")
    (tmp_path / "a.c").write_text("int f(void) { return 1; }")
    done = run(PUDICA_CC, "-c", option, "a.c")
    assert done.returncode != 0 and words in done.stderr


MAIN = "int g(int); PUDICA_POD int f(int x) { return g(x); }\nint main(void) { return f(0); }"


@pytest.mark.parametrize(
    ("main", "other", "place", "words"),
    [
        (MAIN, "int g(int x) {\nreturn getpid(); }", "b.c:2", "pod 'f' -> 'g' calls 'getpid'"),
        (MAIN, "int g(int x) {\nreturn x * 1.5L; }", "b.c:2", "x87"),
        ("extern int k;\nint main(void) { return k; }", "PUDICA_SECRET int k;", "a.c:2", OUTSIDE),
        (
            "extern PUDICA_SECRET int k; PUDICA_POD int main(void) { return k; }",
            "int k;",
            "a.c",
            "declared with PUDICA_SECRET here, but defined without it",
        ),
        (
            "PUDICA_POD int g(void);\nint main(void) { return g(); }",
            "int g(void) { return 0; }",
            "a.c:1",
            "declared with PUDICA_POD here, but defined without it",
        ),
    ],
)
def test_the_linker_refuses(tmp_path, main, other, place, words):
    assert_says(compile_files(a=main, b=other), place, "error", words)
    assert not (tmp_path / "a.out").exists()


@pytest.mark.parametrize("form", [["-c"], ["-shared", "-fPIC"]], ids=["object", "shared"])
def test_the_linker_refuses_a_library_from_another_compiler(tmp_path, form):
    (tmp_path / "b.c").write_text("int g(int x) { return x; }")
    output_of("gcc", *form, "b.c", "-o", "foreign")
    words = "calls 'g', which pudica-cc did not compile"
    assert_says(compile_files(tmp_path / "foreign", a=MAIN), "a.c:1", "error", words)


def test_the_linker_looks_into_a_shared_library(tmp_path):
    compile_files("-shared", "-fPIC", "-o", "libb.so", b="int g(int x) {\nreturn getpid(); }")
    assert_says(compile_files("-L.", "-lb", a=MAIN), "b.c:2", "error", "calls 'getpid'")


@pytest.mark.parametrize(
    "store", ["scratch[1] = x;", "memcpy(scratch, &x, 4);", "char *p = scratch; *p = x;"]
)
def test_the_linker_warns_of_a_librarys_static_buffer(store):
    library = (
        f"static int calls; int g(int x) {{ static char scratch[9];\n{store} return calls++; }}"
    )
    done = compile_files(a=MAIN, b=library)
    assert_says(done, "b.c:2", "warning", "may store in 'g.scratch', which is ordinary memory")
    assert len(done.stderr.splitlines()) == 1
    assert compile_files(a="PUDICA_POD_ALLOW(scratch);" + MAIN, b=library).stderr == ""


def test_another_compiler_does_not_build_it_unprotected_in_silence(tmp_path):
    (tmp_path / "a.c").write_text("#include <pudica/pod.h>\nPUDICA_SECRET int k; int main() {}")
    assert "only pudica-cc protects" in run("gcc", f"-I{PEAPODS}/include", "a.c").stderr
    done = run("gcc", build("a.o", "-c", "a.c"))
    assert done.returncode != 0 and "pods_must_be_linked_by_pudica_cc" in done.stderr


CALL = "PUDICA_POD int f(int (*g)(void)) { return g(); } int main(void) { return f(%s); }"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (CALL % "getpid", "calls, through a pointer at a.c:1:43, code that pudica-cc did not"),
        ("int g(void) { return getpid(); }" + CALL % "g", "calls 'getpid', which pudica-cc"),
        ('int g(void) {\n__asm__("syscall"); return 0; }' + CALL % "g", "system call at a.c:2"),
        ("PUDICA_POD_ALLOW(sync); PUDICA_POD int main(void) { sync(); }", "calls 'sync'"),
        ("PUDICA_POD int main(int n, char **_) { assert(n > 1); }", "fails an assertion: n > 1"),
        ("PUDICA_POD int main(int n, char **words) { free(words); }", "not of the secret heap"),
        (
            "int main(void) { void *p = pudica_secret_alloc(9), *q = pudica_secret_alloc(9);"
            " pudica_secret_free(p); pudica_secret_free(p); }",
            "not allocated",
        ),
        (
            "pthread_mutex_t m; PUDICA_POD int main(void) { pthread_mutex_lock(&m); }",
            "a mutex in ordinary memory",
        ),
        (
            "PUDICA_POD int f(int n) { return n ? f(n + 1) + 1 : 0; } int main(void) { f(1); }",
            "overflows its stack of 8 MiB",
        ),
        (
            'PUDICA_POD int f(void) { __asm__(".byte 0x0f, 0xef, 0xc0"); return 0; }'
            " int main(void) { f(); f(); }",
            "found the key lost",
        ),
    ],
)
def test_the_runtime_refuses(source, words):
    assert compile_files(a=source).returncode == 0
    done = run("./a.out")
    assert done.returncode == -signal.SIGABRT
    assert re.fullmatch(rf"pudica: pod '\w+' .*{re.escape(words)}.*\n", done.stderr), done.stderr
