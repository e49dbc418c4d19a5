"""Each target briefly, from a fixed seed, and the controls: faults/ plants what they must find."""

import os
import re
import shutil
import subprocess
import tempfile

import pytest
from support.daemon import BUILD
from support.locks import locked

RUNS = {
    "audit_log": 2000,
    "backup": 1500,
    "client_config": 10000,
    "control_packet": 100,
    "daemon_config": 1000,
    "envelope": 500,
    "etcd_answer": 300,
    "grpc_request": 200,
    "ioctl": 3000,
    "key_file": 1000,
    "pkcs11_reply": 1500,
    "pkcs11_template": 2000,
    "record": 2000,
    "share": 500,
    "softhsm": 500,
    "ssh_agent": 5000,
    "store": 1000,
}
CONTROLS = {
    "control_packet": "BROKEN: only a holder of the master key changes the header",
    "daemon_config": "BROKEN: TCP is served only with mutual TLS",
    "etcd_answer": "bad_optional_access",
    "grpc_request": "BROKEN: a key's names are printable",
    "ioctl": "AddressSanitizer: stack-buffer-overflow",
    "pkcs11_template": "AddressSanitizer: heap-buffer-overflow",
    # A key of the wrong kind may also upset the engine before its purpose is looked at.
    "record": "BROKEN: |AddressSanitizer: ",
    "share": "BROKEN: shares that are taken combine to the slot's secret",
    # A length past the end trips the C++ library, unless something is read there first.
    "softhsm": "remove_prefix.*Assertion|AddressSanitizer: ",
    "store": "BROKEN: a row that is read is the newest that was written",
}
FLAGS = ("-seed=1", "-reload=0", "-len_control=0", "-print_funcs=0")

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module", autouse=True)
def fuzzers():
    if not shutil.which("clang++-22"):
        pytest.skip("libFuzzer needs Clang 22")
    jobs = str(len(os.sched_getaffinity(0)))
    with locked(BUILD):
        subprocess.run(["cmake", "--build", BUILD, "-j", jobs, "--target", "fuzzers"], check=True)


def fuzz(program, folder, *flags):
    command = [BUILD / "tests/bin" / program, *flags, *FLAGS, folder]
    # A target that is stopped by a finding leaves its scratch folder behind.
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "TMPDIR": scratch}
        return subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, errors="replace"
        )


def test_every_target_is_run(tmp_path):
    assert fuzz("fuzz", tmp_path).stdout.split() == list(RUNS)


@pytest.mark.parametrize("target", RUNS)
def test_target(target, tmp_path):
    result = fuzz("fuzz", tmp_path, f"--target={target}", f"-runs={RUNS[target]}")
    assert result.returncode == 0, result.stderr[-8000:]
    counts = dict(re.findall(r"^(seeds|went all the way): (\d+)$", result.stderr, re.MULTILINE))
    assert int(counts["seeds"]) < int(counts["went all the way"]) < RUNS[target]


@pytest.mark.parametrize("target", CONTROLS)
def test_control(target, tmp_path):
    result = fuzz("fuzz_control", tmp_path, f"--target={target}", "-runs=500000")
    assert result.returncode != 0 and re.search(CONTROLS[target], result.stderr), result.stderr[
        -8000:
    ]
    assert "INITED" in result.stderr, "a seed found it, and not the fuzzer"
