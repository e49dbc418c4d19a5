"""Today's daemon beside the module and the store of the first release, as after an upgrade."""

import json

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from leak.keys import key_of, pem_of
from support.release import require_its_commit
from vm.machine import complaints_in
from vm.service import MESSAGE, RELEASE, UNSEAL_RELEASED, verify

LACKING = ["RSA key generation", "ECDSA", "bound envelopes", "SEV-ES", "rmmod pudica"]

pytestmark = pytest.mark.parametrize("kernel", ["6.1"], indirect=True)


@pytest.fixture(scope="module")
def upgraded(boot_released_store, kernel):
    """The daemon has restarted, and found the released module holding the master key."""
    require_its_commit()
    module = kernel.released(RELEASE)
    with boot_released_store({"/released.ko": module.path}) as service:
        service.run("insmod /released.ko")
        service.start()
        service.pudica(UNSEAL_RELEASED)
        service.stop()
        service.start()
        yield service
        assert complaints_in(service.machine.guest.take_log()) == []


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
    upgraded.machine.guest.write("/tmp/key.pem", pem_of(key_of("p256")))
    upgraded.pudica("key import brought /tmp/key.pem")
    assert_signs(upgraded, "brought")


def test_it_says_what_needs_the_new_module_until_that_is_loaded(upgraded):
    for said in what_is_said_of_the_module(upgraded):
        assert [words for words in LACKING if words not in said] == []
    refusal = upgraded.attempt("key create root --type rsa-2048")
    assert refusal.status == 1
    assert "lacks RSA key generation; to load the new one" in refusal.text

    upgraded.stop()
    upgraded.run("rmmod pudica && insmod /pudica.ko")
    upgraded.start()
    upgraded.pudica(UNSEAL_RELEASED)
    assert what_is_said_of_the_module(upgraded) == ("", "")
    assert_signs(upgraded, "p256")
