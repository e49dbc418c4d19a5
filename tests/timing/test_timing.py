"""Fixed against random secrets, on this CPU. Each experiment has a leaky control."""

import subprocess
from pathlib import Path

import pytest
from support.daemon import BUILD

pytestmark = pytest.mark.long

# Chance alone stays under 4.5 nearly always. The margin is for taking the largest of four tests.
THRESHOLD = 6
ENGINE_EXPERIMENTS = {"ecdsa-nonce": 100_000, "rsa-exponent": 10_000, "rsa-input": 10_000}
OAEP_SAMPLES = 500_000


def largest_t(program, subject, experiment, samples):
    command = [BUILD / "tests/bin" / program, subject, experiment, str(samples)]
    t = float(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"{program} {subject} {experiment}: t = {t}")
    return t


@pytest.mark.parametrize("experiment", ENGINE_EXPERIMENTS.items(), ids=ENGINE_EXPERIMENTS)
@pytest.mark.parametrize("engine", ["portable", "registers"])
def test_the_time_does_not_depend_on_the_secret(engine, experiment):
    if engine == "registers" and "avx512ifma" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU lacks AVX-512 IFMA, and an emulator's time says nothing")
    assert largest_t("timing", engine, *experiment) < THRESHOLD


@pytest.mark.parametrize("experiment", ENGINE_EXPERIMENTS.items(), ids=ENGINE_EXPERIMENTS)
def test_secret_branches_in_the_multiplication_are_caught(experiment):
    assert largest_t("timing_control", "portable", *experiment) > THRESHOLD


def test_oaep_takes_as_long_whatever_is_wrong():
    assert largest_t("timing", "daemon", "oaep", OAEP_SAMPLES) < THRESHOLD


def test_one_more_hash_after_a_leading_zero_is_caught():
    assert largest_t("timing", "leaky", "oaep", OAEP_SAMPLES) > THRESHOLD
