"""Fixed against random secrets, on this CPU. Each experiment has a leaky control."""

import math
import subprocess

import pytest
from support.api import ROOT
from support.daemon import BUILD
from support.engines import ENGINES, skip_if_avx512_runs, skip_unless_it_runs

PROGRAMS = BUILD / "tests/bin"
CONTROLS = {engine: f"timing_control_{engine}" for engine in ENGINES}
# Chance alone stays under 4.5 nearly always. The margin is for taking the largest of four tests.
THRESHOLD = 6
ENGINE_EXPERIMENTS = {
    "p256-nonce": 100_000,
    "p256-group": 20_000,
    "p384-nonce": 30_000,
    "p521-nonce": 20_000,
    "secp256k1-nonce": 100_000,
    "ed25519-nonce": 100_000,
    "rsa-exponent": 10_000,
    "rsa-input": 10_000,
}
OAEP_SAMPLES = 500_000
EMULATED_SAMPLES = 60


def run(program, *arguments, **options):
    command = [PROGRAMS / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def largest_t(program, subject, experiment, samples):
    if subject in ENGINES:
        skip_unless_it_runs(subject)
    result = run(program, subject, experiment, samples)
    assert result.returncode == 0, result.stderr
    print(f"{program} {subject} {experiment}: t = {result.stdout.strip()}")
    return float(result.stdout)


@pytest.mark.long
@pytest.mark.parametrize("experiment", ENGINE_EXPERIMENTS.items(), ids=ENGINE_EXPERIMENTS)
@pytest.mark.parametrize("engine", CONTROLS)
def test_the_time_does_not_depend_on_the_secret(engine, experiment):
    assert largest_t("timing", engine, *experiment) < THRESHOLD


@pytest.mark.long
@pytest.mark.parametrize("experiment", ENGINE_EXPERIMENTS.items(), ids=ENGINE_EXPERIMENTS)
@pytest.mark.parametrize("engine", CONTROLS)
def test_secret_branches_in_the_multiplication_are_caught(engine, experiment):
    assert largest_t(CONTROLS[engine], engine, *experiment) > THRESHOLD


@pytest.mark.long
def test_oaep_takes_as_long_whatever_is_wrong():
    assert largest_t("timing", "daemon", "oaep", OAEP_SAMPLES) < THRESHOLD


@pytest.mark.long
def test_one_more_hash_after_a_leading_zero_is_caught():
    assert largest_t("timing", "leaky", "oaep", OAEP_SAMPLES) > THRESHOLD


@pytest.mark.long
def test_in_an_emulator_only_the_avx512_control_runs_more_instructions(tmp_path, monkeypatch):
    """Bochs's clock counts instructions. So this tries the control, and says nothing of time."""
    skip_if_avx512_runs()
    primes = tmp_path / "primes"
    monkeypatch.setenv("PUDICA_TEST_PRIMES", str(primes))
    largest_t("timing", "portable", "rsa-input", EMULATED_SAMPLES)

    programs = [PROGRAMS / "timing", PROGRAMS / CONTROLS["avx512"]]
    script = "; ".join(
        f"echo t = $({program} avx512 {experiment} {EMULATED_SAMPLES})"
        for experiment in ENGINE_EXPERIMENTS
        for program in programs
    )
    command = [ROOT / "tests/vm/with-avx512", "--env", f"PUDICA_TEST_PRIMES={primes}"]
    command += [f"--file={path}" for path in (primes, *programs)]
    output = subprocess.check_output([*command, "sh", "-c", script], text=True)
    print(output)
    found = [float(line.removeprefix("t = ")) for line in output.splitlines()]
    assert len(found) == 2 * len(ENGINE_EXPERIMENTS)
    assert all(t < THRESHOLD for t in found[::2]) and all(t > THRESHOLD for t in found[1::2])


def judged(fixed, random):
    lines = (f"1 {one}\n0 {other}\n" for one, other in zip(fixed, random, strict=True))
    return run("timing", "judge", input="".join(lines))


@pytest.mark.parametrize(
    ("fixed", "random", "t"),
    [
        ([100] * 50, [101] * 50, math.inf),
        ([*range(100, 150)], [*range(900, 950)], math.inf),
        ([100] * 50, [100] * 50, 0),
        ([100, 102] * 25, [102, 100] * 25, 0),
    ],
    ids=["two constants", "no overlap", "one constant", "alike"],
)
def test_samples_that_make_t_divide_by_zero_are_judged_rightly(fixed, random, t):
    assert float(judged(fixed, random).stdout) == pytest.approx(t, abs=1)


@pytest.mark.parametrize(
    ("ticks", "complaint"),
    [([], "too few"), ([100, 101], "too few"), ([0] * 50, "the clock")],
    ids=["none", "few", "a stopped clock"],
)
def test_samples_that_show_nothing_are_an_error(ticks, complaint):
    result = judged(ticks, ticks)
    assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr


def test_a_job_that_the_engine_refuses_is_an_error_and_not_a_quick_signature():
    result = run("timing", "portable", "damaged-key", 100)
    assert (result.returncode, result.stdout) == (1, "") and "status 2" in result.stderr
