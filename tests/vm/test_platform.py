"""The module holds no key where SEV-ES or the performance counters could copy it.

QEMU has neither. `hardware` and `seams` stand in for them; KVM, perf and lockdown are the kernel's.
"""

import errno
import json

import pytest
from vm.kernels import KVM_MODULES
from vm.machine import NO_KEY, MasterKey, complaints_in
from vm.service import MESSAGE, OPTIONS, UNSEAL_RELEASED

MASTER = MasterKey.from_seed("platform")
UNSEAL = f"pudica {OPTIONS} {UNSEAL_RELEASED}"
VERSION_6 = "/sys/module/hardware/parameters/version_6"
SEV_STATUS = "/sys/module/pudica/parameters/sev_msr"
SEV, ES, SNP, DEBUG_SWAP = 1, 2, 4, 128
INTEL = ["-cpu", "max,la57=off,vendor=GenuineIntel,family=6,model=106"]

pytestmark = pytest.mark.parametrize(
    "kernel", [pytest.param("6.1", marks=pytest.mark.long), "6.12"], indirect=True
)


@pytest.fixture(scope="module")
def running(boot_released_store, kernel):
    """An AMD host that can run SEV-ES guests, with a daemon."""
    files = {
        "/hardware.ko": kernel.hardware.path,
        "/seams.ko": kernel.pudica_with_seams.path,
        "/kvm": kernel.folder / "kvm",
    }
    with boot_released_store(files) as service:
        service.run("insmod /hardware.ko sev_es=1 && insmod /pudica.ko")
        for name in KVM_MODULES[:-1]:
            service.run(f"[ ! -e /kvm/{name}.ko ] || insmod /kvm/{name}.ko")
        service.start()
        yield service


@pytest.fixture
def service(running):
    running.machine.guest.take_log()
    yield running
    running.pudica("seal")


def reload_module(service, module):
    service.stop()
    service.run(f"rmmod pudica && insmod {module}")
    service.start()


def assert_unseal_is_refused(service, *words, prefix=""):
    refusal = service.machine.attempt(f"{prefix} {UNSEAL}")
    assert refusal.status == 1
    assert [word for word in words if word not in refusal.text] == []
    assert service.machine.guest.debug_registers() == [NO_KEY] * 2


def test_kvm_and_the_key_exclude_each_other_on_an_sev_es_host(service):
    machine = service.machine
    machine.run("insmod /kvm/kvm-amd.ko")
    assert_unseal_is_refused(service, "SEV-ES guest", "modprobe -r kvm_amd")
    machine.run(f"rmmod kvm_amd; {UNSEAL}")

    assert machine.attempt("insmod /kvm/kvm-amd.ko").status != 0
    assert "loads only after `pudica seal`" in machine.guest.take_log()
    assert "busy" in machine.attempt("mknod /tmp/kvm c 10 232; cat /tmp/kvm").text
    service.pudica(f"sign --key p256 -o /tmp/signature {MESSAGE}")
    service.pudica("seal")
    machine.run("insmod /kvm/kvm-amd.ko; test -c /dev/kvm; rmmod kvm_amd")
    assert complaints_in(machine.guest.take_log()) == []


def test_no_key_while_the_counters_are_in_use(service):
    """The NMI watchdog is such an event, which the kernel keeps open on each CPU."""
    words = ["NMI watchdog", "sysctl kernel.nmi_watchdog=0"]
    assert_unseal_is_refused(service, *words, prefix="vm_probe with-counter")
    service.run("test ! -e /dev/pudica-no-kvm")


def test_no_key_where_perf_ignores_the_reservation_unless_the_operator_allows_it(service):
    service.run(f"echo Y > {VERSION_6}")
    assert_unseal_is_refused(service, "share_counters=1")
    reload_module(service, "/pudica.ko share_counters=1")
    service.run(UNSEAL)
    service.run(f"echo N > {VERSION_6}")
    assert service.machine.probe("pebs") == 0
    reload_module(service, "/pudica.ko")


def test_an_sev_es_guest_needs_debug_swap_on_every_cpu(service):
    def pretend(*statuses):
        service.run(f"echo {','.join(map(str, statuses))} > {SEV_STATUS}")

    def doctor_promises():
        return json.loads(service.pudica("doctor --json"))["protection"]["master_key"]

    machine = service.machine
    reload_module(service, "/seams.ko")
    pretend(SEV | ES, SEV | ES)
    assert_unseal_is_refused(service, "SEV-ES", "turn DebugSwap on")
    assert doctor_promises() == "user-registers"

    pretend(SEV | ES | SNP | DEBUG_SWAP, SEV | ES | SNP)
    assert machine.load(MASTER) == errno.EREMOTE
    for status in (SEV, SEV | ES | DEBUG_SWAP):
        pretend(status, status)
        assert machine.load(MASTER) == 0
    assert doctor_promises() == "debug-registers"
    reload_module(service, "/pudica.ko")


def test_root_gets_no_pebs_while_the_key_is_held(boot, kernel):
    lockdown = "/sys/kernel/security/lockdown"
    with boot(files={"/hardware.ko": kernel.hardware.path}, devices=INTEL) as machine:
        machine.run("grep -q GenuineIntel /proc/cpuinfo; insmod /hardware.ko; insmod /pudica.ko")
        machine.run(f"mount -t securityfs none /sys/kernel/security; echo integrity > {lockdown}")
        assert machine.probe("pebs") == 0
        assert machine.load(MASTER) == 0
        assert machine.probe("pebs") == errno.EBUSY
        machine.run("test ! -e /dev/pudica-no-kvm")
        machine.probe("wipe")
        assert machine.probe("pebs") == 0

        # The doctor advises this where the counters are shared, so the module must work under it.
        machine.run(f"echo confidentiality > {lockdown}")
        assert machine.probe("pebs") == errno.EPERM
        assert machine.load(MASTER) == 0
        assert machine.tags() == [MASTER.tag] * 2
        assert complaints_in(machine.guest.take_log()) == []
