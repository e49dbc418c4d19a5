"""The daemon and the CLI under the kernel backend."""

import re

import pytest
from leak import records
from leak.keys import generate_key, key_of
from vm.machine import NO_KEY, MasterKey, complaints_in
from vm.service import TYPES_SINCE_RELEASE, verify

QUICK_KEYS = ["p256", "rsa-2048"]


@pytest.fixture(scope="module")
def running(boot_service):
    with boot_service() as service:
        service.start()
        yield service


@pytest.fixture
def service(running):
    if not all(cpu["has_key"] for cpu in running.machine.probe("state")["cpus"]):
        running.unseal()
    yield running
    assert complaints_in(running.machine.guest.take_log()) == []


def lost_cores(service):
    return [core["cpu"] for core in service.status()["cores"] if core["key_lost"]]


def test_it_picks_the_module_and_says_what_is_in_force(service):
    status = service.status()
    assert (status["sealed"], status["backend"]) == (False, "kernel")
    assert status["protection"] == {
        "master_key": "debug-registers",
        "registers_only": True,
        "transactional": False,
        "virtualized": True,
    }
    assert (status["engine"], status["register_engine"]) == ("registers", "avx2")
    assert status["store_id"] == service.machine.probe("state")["store"]


def test_every_key_type_signs_on_two_cpus_at_once(service):
    before = service.machine.probe("state")["cpus"]
    service.start_signing()
    service.await_signatures()
    signatures, errors = service.stop_signing()
    assert errors == []
    assert all(signatures[key] for key in records.KEY_TYPES)
    for then, now in zip(before, service.machine.probe("state")["cpus"], strict=True):
        assert now["steps"] > then["steps"]


@pytest.mark.parametrize("key_type", TYPES_SINCE_RELEASE)
def test_a_key_on_a_curve_is_made_or_imported_and_signs(service, key_type):
    service.pudica(f"key create made-{key_type} --type {key_type}")
    service.assert_signs(f"made-{key_type}")
    assert service.attempt_import(f"brought-{key_type}", generate_key(key_type)).status == 0
    service.assert_signs(f"brought-{key_type}")


def test_ed25519_signs_a_message_up_to_the_limit_of_a_request(service):
    lines = 2**21 - 2**10
    service.run(f"yes | head -n {lines} >/tmp/long")
    service.pudica("sign --key ed25519 -o /tmp/signature /tmp/long")
    signature = service.machine.guest.read("/tmp/signature")
    verify(key_of("ed25519").public_key(), signature, b"y\n" * lines)

    service.run(f"yes | head -n {2**11} >>/tmp/long")
    refusal = service.attempt("sign --key ed25519 /tmp/long")
    service.run("rm /tmp/long")
    assert refusal.status != 0
    assert "4 MiB" in refusal.text and "ed25519ph" in refusal.text


def test_a_killed_daemon_comes_back_unsealed(service):
    service.start_signing(QUICK_KEYS)
    service.keep_busy("rsa-2048")
    service.await_signatures()
    service.stop("KILL")
    service.machine.stop_jobs()
    service.start()
    service.await_signatures()
    _, errors = service.stop_signing()
    assert all("daemon" in error or "socket" in error for error in errors), errors


def test_a_core_that_lost_the_key_leaves_the_work_to_the_other(service):
    service.machine.order("overwrite", cpu=1)
    service.pudica("bench --key p256 --seconds 1 --concurrency 8")
    service.sign("p256")
    assert lost_cores(service) == [1]

    service.machine.order("overwrite", cpu=0)
    refusal = service.attempt("sign --key p256 /init")
    assert refusal.status == 1
    assert "pudica unseal" in refusal.text
    service.unseal()
    assert lost_cores(service) == []
    service.sign("p256")


def test_a_cpu_goes_offline_and_returns_under_load(service):
    service.start_signing(QUICK_KEYS)
    for online in (0, 1):
        service.run(f"echo {online} > /sys/devices/system/cpu/cpu1/online")
        service.await_signatures()
    assert service.stop_signing()[1] == []

    service.unseal()
    before = service.machine.probe("state")["cpus"][1]["steps"]
    service.pudica("bench --key p256 --seconds 1 --concurrency 8")
    assert service.machine.probe("state")["cpus"][1]["steps"] > before


@pytest.mark.long  # It makes a new RSA import key.
def test_rotation_switches_the_registers_under_load(service):
    old, _ = service.machine.guest.debug_registers()
    service.start_signing(["p256"])
    service.type_passphrase("store rotate")
    service.await_signatures()
    _, errors = service.stop_signing()
    assert all("rotat" in error for error in errors), errors

    new, other = service.machine.guest.debug_registers()
    assert new == other != old
    state = service.machine.probe("state")
    assert (state["epoch"], state["check"]) == (2, records.master_info(new, 2)[:16].hex())
    assert lost_cores(service) == []
    service.pudica("seal")
    service.unseal()
    assert service.machine.guest.debug_registers() == [new] * 2
    service.sign("rsa-3072")


def test_it_never_works_under_another_stores_key(service):
    # The daemon never sees the module empty, and then has time to look at it.
    service.run("kill -STOP $(cat /tmp/pid)")
    service.machine.probe("wipe")
    assert service.machine.load(MasterKey.from_seed("a stranger")) == 0
    service.run("kill -CONT $(cat /tmp/pid); sleep 2")
    assert service.attempt("key create stray --type p256").status == 1
    assert "pudica unseal" in service.attempt("sign --key p256 /init").text
    assert service.status()["sealed"]
    service.pudica("seal")
    assert service.machine.guest.debug_registers() == [NO_KEY] * 2


def test_the_module_unloads_only_after_the_daemon_and_takes_the_key_along(service):
    service.start_signing(QUICK_KEYS)
    assert service.machine.attempt("rmmod pudica").status != 0
    service.await_signatures()
    assert service.stop_signing()[1] == []

    service.stop()
    service.run("rmmod pudica")
    assert service.machine.guest.debug_registers() == [NO_KEY] * 2
    refusal = service.machine.attempt("pudicad --config /srv/pudicad.toml")
    assert refusal.status == 1
    assert re.search("debug-registers is required.*load the pudica module", refusal.text)
    service.run("insmod /pudica.ko")
    service.start()
    assert service.status()["sealed"]
