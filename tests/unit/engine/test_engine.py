"""What the engine's own test program cannot show from inside."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.daemon import BUILD
from support.engines import REGISTER_ENGINES, skip_if_avx512_runs

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = BUILD / "tests/bin"
ENGINE = ROOT / "kernel-helper/engine"
SHIPPED = BUILD / "kernel-helper/engine/pudica_engine.o"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def under_valgrind(program):
    return run("valgrind", "--quiet", "--error-exitcode=9", PROGRAMS / program)


def symbols(*options):
    return set(run("nm", "--format=just-symbols", *options).stdout.split())


def test_no_branch_or_address_depends_on_a_secret():
    result = under_valgrind("constant_time")
    assert (result.returncode, result.stderr) == (0, "")


def test_valgrind_catches_a_leaky_branch_and_a_leaky_address():
    result = under_valgrind("constant_time_control")
    assert result.returncode == 9
    assert "Conditional jump or move depends on uninitialised" in result.stderr
    assert "Use of uninitialised value of size 8" in result.stderr
    assert "leaky_multiply" in result.stderr


@pytest.mark.parametrize("engine", REGISTER_ENGINES)
def test_the_generated_assembly_is_current(engine):
    generated = run(sys.executable, "-B", ENGINE / "generate.py", engine).stdout
    is_current = generated == (ENGINE / engine / "machine.S").read_text()
    assert is_current, f"in {ENGINE}, run: ./generate.py {engine} > {engine}/machine.S"


def test_the_engine_calls_nothing_but_its_host():
    needed = symbols("--undefined-only", SHIPPED) - {"_GLOBAL_OFFSET_TABLE_"}
    hooks = ["random", "step_begin", "step_end", "now_ns", "sleep_ns"]
    assert needed == {f"pudica_host_{hook}" for hook in hooks} | {"pudica_engine_runs"}  # cpu.c


def test_only_the_test_build_has_hooks():
    assert "pudica_test_hooks" in symbols(PROGRAMS / "engine_test")
    shipped = symbols(SHIPPED, *BUILD.glob("bin/*"))
    assert "pudica_run" in shipped and "pudica_test_hooks" not in shipped


@pytest.mark.long
def test_a_fault_at_every_step_of_every_curve():
    only = "--gtest_filter=Faults.NoBit*"
    result = run("env", "PUDICA_TEST_EVERY_STEP=1", PROGRAMS / "engine_test", only)
    assert result.returncode == 0 and "[       OK ]" in result.stdout, result.stdout


@pytest.mark.long
@pytest.mark.timeout(4 * 3600)
def test_the_avx512_engine_on_an_emulated_cpu(tmp_path):
    skip_if_avx512_runs()
    vectors = ROOT / "../shared/vectors/ecdsa-sign.txt"
    primes = f"PUDICA_TEST_PRIMES={tmp_path}/primes"
    program = PROGRAMS / "engine_test"
    assert run("env", primes, program, "--gtest_filter=*/Portable").returncode == 0

    options = ["--env", primes, "--file", tmp_path / "primes"]
    if vectors.exists():
        options += ["--file", vectors]
    result = run(ROOT / "tests/vm/with-avx512", *options, program, "--gtest_filter=*/Avx512")
    assert result.returncode == 0, result.stdout
    assert "cannot run" not in result.stdout
