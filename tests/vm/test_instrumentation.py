"""No option of a kernel's config instruments the module. Debian's have none, so make sets them."""

import subprocess

import pytest
from vm.debian_packages import output_of
from vm.kernels import HELPER

SAMPLE = """#include <linux/compiler.h>
long pudica_sample(long *word, int count);
long pudica_sample(long *word, int count) { return likely(count > 7) ? *word << count : 0; }
"""
# The options, and what they make an object call. Only Clang has KMSAN and Debian builds no GCC
# plugins, so other flags stand in for theirs.
STAND_IN = "-finstrument-functions"
INSTRUMENTS = {
    "UBSAN": (["CONFIG_UBSAN=y", "CONFIG_UBSAN_SANITIZE_ALL=y", "CONFIG_UBSAN_SHIFT=y"], "__ubsan"),
    "KASAN": (["CONFIG_KASAN=y", "CFLAGS_KASAN=-fsanitize=kernel-address"], "__asan"),
    "KCSAN": (["CONFIG_KCSAN=y", "CFLAGS_KCSAN=-fsanitize=thread"], "__tsan"),
    "KMSAN": (["CONFIG_KMSAN=y", f"CFLAGS_KMSAN={STAND_IN}"], "__cyg_profile"),
    "GCOV": (["CONFIG_GCOV_KERNEL=y", "CONFIG_GCOV_PROFILE_ALL=y"], "__gcov"),
    "KCOV": (
        ["CONFIG_KCOV=y", "CONFIG_KCOV_INSTRUMENT_ALL=y", "CONFIG_KCOV_ENABLE_COMPARISONS=y"],
        "__sanitizer_cov",
    ),
    "stack leak": (
        [f"KCFLAGS={STAND_IN}", "DISABLE_STACKLEAK_PLUGIN=-fno-instrument-functions"],
        "__cyg_profile",
    ),
    "branch profiling": (["KCFLAGS=-DCONFIG_TRACE_BRANCH_PROFILING"], "ftrace_likely_update"),
}

pytestmark = pytest.mark.parametrize(
    "kernel", [pytest.param("6.1", marks=pytest.mark.long), "6.12"], indirect=True
)


@pytest.fixture
def make(kernel, tmp_path):
    """The module's Kbuild over sample sources. The control is the same under an ordinary Kbuild."""
    for source in ("engine/sample.c", "module/step.c", "control/sample.c"):
        (tmp_path / source).parent.mkdir()
        (tmp_path / source).write_text(SAMPLE)
    (tmp_path / "engine/sources.mk").write_text("ENGINE_OBJECTS := sample.o\n")
    (tmp_path / "control/Kbuild").write_text("obj-m := sample.o\n")
    (tmp_path / "Kbuild").write_text((HELPER / "Kbuild").read_text() + "obj-m += control/\n")

    def run(*arguments):
        command = ["make", "--silent", "-C", kernel.headers, f"M={tmp_path}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_the_module_opts_out(make, tmp_path, instrument):
    options, call = INSTRUMENTS[instrument]
    objects = ["engine/sample.o", "module/step.o", "control/sample.o"]
    done = make(*options, *objects)
    assert done.returncode == 0, done.stderr
    instrumented = [each for each in objects if call in output_of("nm", tmp_path / each)]
    assert instrumented == ["control/sample.o"]


def test_the_build_stops_at_instrumentation_that_it_does_not_know(make):
    for _ in range(2):  # The first failure must leave nothing that satisfies the second make.
        done = make(f"KCFLAGS={STAND_IN}", "pudica-y=engine/sample.o", "modules")
        assert done.returncode != 0
        assert "__cyg_profile_func_enter" in done.stderr
        assert "without the instrumentation" in done.stderr
