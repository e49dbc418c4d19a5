"""Today's daemon beside the module and the store of the first release, as after an upgrade."""

import json
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from vm.kernels import ROOT
from vm.machine import complaints_in
from vm.service import CONFIG, FOLDER, MESSAGE, PROGRAMS, Service, verify

RELEASE = "cbeb494"
STORED = ROOT / f"tests/fixtures/release-{RELEASE}"
UNSEAL = f"unseal --passphrase-file {FOLDER}/recovery-key"
LACKING = ["RSA key generation", "ECDSA", "bound envelopes", "SEV-ES", "rmmod pudica"]

pytestmark = pytest.mark.parametrize("kernel", ["6.1"], indirect=True)


@pytest.fixture(scope="module")
def upgraded(boot, kernel):
    """The daemon has restarted, and found the released module holding the master key."""
    lookup = ["git", "-C", ROOT, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if subprocess.run(lookup, capture_output=True, check=False).returncode != 0:
        pytest.skip(f"the released module is built from commit {RELEASE}, which is not here")
    module = kernel.released(RELEASE)
    with boot(PROGRAMS, {FOLDER: STORED, "/released.ko": module.path}) as machine:
        machine.guest.write(f"{FOLDER}/pudicad.toml", CONFIG.encode())
        machine.run(f"rm -r {FOLDER}/audit; insmod /released.ko")
        service = Service(machine)
        service.start()
        service.pudica(UNSEAL)
        service.stop()
        service.start()
        yield service
        assert complaints_in(machine.guest.take_log()) == []


def assert_signs(service, key):
    public_key = load_pem_public_key(service.pudica(f"key public {key}").encode())
    service.pudica(f"sign --key {key} -o /tmp/signature {MESSAGE}")
    verify(public_key, service.machine.guest.read("/tmp/signature"), service.message)


def what_is_said_of_the_module(service):
    """By the status, and by the doctor."""
    warnings = [warning for warning in service.status()["warnings"] if "module" in warning]
    checks = json.loads(service.pudica("doctor --json"))["checks"]
    (age,) = [check for check in checks if check["check"] == "module_age"]
    return "".join(warnings), "" if age["level"] == "ok" else age["detail"] + age["fix"]


def test_it_goes_on_signing_with_the_keys_it_had(upgraded):
    assert upgraded.status()["protection"]["master_key"] == "debug-registers"
    for key in ["p256", "p384", "rsa-2048", "rsa-3072", "rsa-4096"]:
        assert_signs(upgraded, key)
    upgraded.pudica("key create since --type p256")
    assert_signs(upgraded, "since")


def test_it_says_what_needs_the_new_module_until_that_is_loaded(upgraded):
    for said in what_is_said_of_the_module(upgraded):
        assert [words for words in LACKING if words not in said] == []

    upgraded.stop()
    upgraded.run("rmmod pudica && insmod /pudica.ko")
    upgraded.start()
    upgraded.pudica(UNSEAL)
    assert what_is_said_of_the_module(upgraded) == ("", "")
    assert_signs(upgraded, "p256")
