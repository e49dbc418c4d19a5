"""All of a guest's RAM, read from outside, holds no secret."""

import hashlib
import time

import pytest
from leak import forms, records
from leak.keys import key_of, pem_of
from leak.needles import Needles
from leak.scan import mapped, search_dump
from leak.store import add_store
from vm.bochs import Bochs
from vm.debian_packages import output_of
from vm.guest import Qemu, wait_for
from vm.service import PASSPHRASE


def needles_for(store, dump):
    """With whatever the guest made for itself: the master key opens it in the dump."""
    needles = Needles()
    add_store(needles, store / "keys.db", PASSPHRASE.encode())
    with mapped(dump) as memory:
        assert len(needles.add_all_named_in(memory)) > len(records.KEY_TYPES)
    return needles


def test_ram_holds_no_secret_after_signing_under_a_rain_of_nmis(boot_service, store):
    with boot_service() as service:
        machine, guest = service.machine, service.machine.guest
        service.start("--engine avx2")
        machine.order("rain")
        service.unseal()
        service.pudica("key create made-here --type p384")
        service.pudica("sign --key made-here -o /dev/null /init")
        signatures = {key: service.sign(key) for key in records.KEY_TYPES}
        service.keep_busy("rsa-2048")
        wait_for(lambda: machine.hazard_count("nmis_in_steps") > 300, "NMIs to land in steps")
        assert machine.hazard_count("registers_seen") == 0
        machine.stop_jobs()
        # What an NMI has saved is readable until its step ends, so wait for the last one.
        service.sign("rsa-4096")
        machine.order("dry")
        wait_for(machine.is_at_rest, "the last step")

        master_key, _ = guest.debug_registers()
        dump = guest.dump_ram()
        needles = needles_for(store, dump)
        digest = hashlib.sha256(service.message).digest()
        for key in records.ECDSA_TYPES:
            needles.add_signature(key_of(key), digest, signatures[key])
        needles.add_signature(key_of("ed25519"), service.message, signatures["ed25519"])
        assert search_dump(needles, dump) == []

        # The control: the same search finds each kind once it is there.
        guest.write("/tmp/plain", pem_of(key_of("p256")) + PASSPHRASE.encode() + master_key)
        control_key = hashlib.sha256(b"control").digest()
        guest.write("/tmp/schedule", forms.key_schedule(control_key))
        dump = guest.dump_ram()
        kinds = {finding.kind for finding in search_dump(needles, dump)}
        assert kinds == {"private key", "passphrase", "master key"}

        # It also finds schedules of the kernel's and of OpenSSL's, but none may be ours.
        found = output_of("aeskeyfind", "-q", dump).split()
        assert control_key.hex() in found
        dump.write_bytes(bytes.fromhex("".join(found)))
        assert search_dump(needles, dump) == []


def findings_while_signing(service, store, key, dumps):
    """QEMU is stopped within a step. Bochs stops anywhere, which under this load is mostly one."""
    machine = service.machine
    service.sign(key)
    steps = machine.steps()
    service.keep_busy(key, batch=64)
    wait_for(lambda: machine.steps() > steps + 20, "signing")
    for _ in range(dumps):
        before = machine.steps()
        time.sleep(1)
        dump = machine.dump_ram_while_signing()
        yield from search_dump(needles_for(store, dump), dump)
        assert machine.steps() > before
    machine.stop_jobs()


LONG = [pytest.mark.long, pytest.mark.timeout(3600)]


@pytest.mark.parametrize("kernel", ["6.1"], indirect=True)  # Bochs boots no other.
@pytest.mark.parametrize(
    ("engine", "emulator", "keys", "dumps"),
    [
        pytest.param("avx2", Qemu, ["rsa-2048", "p256"], 1, id="avx2"),
        pytest.param("avx2", Qemu, records.KEY_TYPES, 5, id="avx2-each-type", marks=LONG),
        pytest.param("avx512", Bochs, records.KEY_TYPES, 2, id="avx512-each-type", marks=LONG),
    ],
)
def test_ram_holds_no_secret_while_a_register_engine_signs(
    boot_service, kernel, store, engine, emulator, keys, dumps
):
    with boot_service(emulator=emulator) as service:
        service.start(f"--engine {engine} --require debug-registers,registers-only")
        service.unseal()
        for key in keys:
            assert list(findings_while_signing(service, store, key, dumps)) == []
            print(f"{key} signs, and leaves nothing")

        # The control: as many dumps catch the portable engine's arena.
        service.stop("KILL")
        service.start("--engine portable")
        findings = findings_while_signing(service, store, "rsa-2048", dumps=10)
        assert any(finding.kind == "private key" for finding in findings)
