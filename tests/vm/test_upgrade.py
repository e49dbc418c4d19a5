"""Today's daemon beside the module and the store of the first release, as after an upgrade."""

import json

import pytest
from leak.keys import key_of
from support.release import require_its_commit
from vm.machine import complaints_in
from vm.service import FOLDER, RELEASE, TYPES_SINCE_RELEASE, UNSEAL_RELEASED

LACKING = ["RSA key generation", "ECDSA", "bound envelopes", "SEV-ES", "Ed25519", "AVX2"]
LACKING += ["RSA results", "rmmod pudica"]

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


def load_module(service, path):
    service.stop()
    service.run(f"rmmod pudica && insmod {path}")
    service.start()
    service.pudica(UNSEAL_RELEASED)


def assert_needs_the_new_module(refusal):
    assert refusal.status == 1
    assert "lacks P-521, secp256k1 and Ed25519 keys; to load the new one" in refusal.text


def what_is_said_of_the_module(service):
    """By the status, and by the doctor."""
    warnings = [warning for warning in service.status()["warnings"] if "module" in warning]
    checks = json.loads(service.pudica("doctor --json"))["checks"]
    (age,) = [check for check in checks if check["check"] == "module_age"]
    return "".join(warnings), "" if age["level"] == "ok" else age["detail"] + age["fix"]


def test_it_goes_on_signing_with_the_keys_it_had(upgraded):
    assert upgraded.status()["protection"]["master_key"] == "debug-registers"
    for key in ["p256", "p384", "rsa-2048", "rsa-3072", "rsa-4096"]:
        upgraded.assert_signs(key)
    upgraded.pudica("key create since --type p256")
    upgraded.assert_signs("since")
    assert upgraded.attempt_import("brought", key_of("p256")).status == 0
    upgraded.assert_signs("brought")


def test_it_claims_no_register_engine_until_the_module_has_one(upgraded):
    assert upgraded.status()["engine"] == "portable"
    assert not upgraded.status()["protection"]["registers_only"]
    assert not json.loads(upgraded.pudica("doctor --json"))["protection"]["registers_only"]
    upgraded.stop()
    for flags in ["--engine avx2", "--engine registers", "--require registers-only"]:
        refusal = upgraded.machine.attempt(f"pudicad --config {FOLDER}/pudicad.toml {flags}")
        assert refusal.status == 1
        assert "lacks the AVX2 register engine; to load the new one" in refusal.text
    upgraded.start()


def test_it_says_what_needs_the_new_module_until_that_is_loaded(upgraded):
    for said in what_is_said_of_the_module(upgraded):
        assert [words for words in LACKING if words not in said] == []
    refusal = upgraded.attempt("key create root --type rsa-2048")
    assert refusal.status == 1
    assert "lacks RSA key generation; to load the new one" in refusal.text
    for key_type in TYPES_SINCE_RELEASE:
        assert_needs_the_new_module(upgraded.attempt(f"key create {key_type} --type {key_type}"))
        assert_needs_the_new_module(upgraded.attempt_import(key_type, key_of(key_type)))

    load_module(upgraded, "/pudica.ko")
    assert what_is_said_of_the_module(upgraded) == ("", "")
    assert upgraded.status()["register_engine"] == "avx2"
    upgraded.assert_signs("p256")
    for key_type in TYPES_SINCE_RELEASE:
        assert upgraded.attempt_import(key_type, key_of(key_type)).status == 0
        upgraded.sign(key_type)

    load_module(upgraded, "/released.ko")
    for key_type in TYPES_SINCE_RELEASE:
        assert_needs_the_new_module(upgraded.attempt(f"sign --key {key_type} /init"))
    upgraded.assert_signs("p256")
