"""However the machine stops, it wipes the key first. The emulator shows the halted CPUs."""

import pytest
from vm.guest import wait_for
from vm.machine import KEY_LOST, NO_KEY, MasterKey

MASTER = MasterKey.from_seed("stops")
CRASH_KERNEL = 128 << 20


def load_and_keep_busy(machine):
    assert machine.load(MASTER) == 0
    machine.keep_busy()
    assert machine.guest.debug_registers() == [MASTER.key] * 2


@pytest.fixture
def doomed(boot):
    # A kernel at a random address may lie where the crash kernel is to go.
    with boot(flags=f"nokaslr crashkernel=16M@{CRASH_KERNEL}") as machine:
        machine.run("insmod /pudica.ko")
        load_and_keep_busy(machine)
        yield machine


def test_panic(doomed):
    doomed.guest.send("dmesg -n 8; echo c > /proc/sysrq-trigger")
    wait_for(lambda: "end Kernel panic" in doomed.guest.console(), "the panic")
    assert doomed.guest.debug_registers() == [NO_KEY] * 2
    assert MASTER.words_in(doomed.guest.console()) == []


def test_suspend_and_then_reboot(doomed):
    doomed.guest.send("echo mem > /sys/power/state")
    doomed.guest.await_state("suspended")
    assert doomed.guest.debug_registers() == [NO_KEY] * 2
    doomed.guest.qmp("system_wakeup")
    assert doomed.guest.receive().status == 0
    assert doomed.tags() == [KEY_LOST] * 2

    load_and_keep_busy(doomed)
    doomed.guest.send("reboot -f")
    doomed.guest.await_state("shutdown")
    assert doomed.guest.debug_registers() == [NO_KEY] * 2


@pytest.mark.parametrize(
    ("cause", "address", "command"),
    [
        ("kexec", CRASH_KERNEL // 2, "vm_probe kexec"),
        ("crash", CRASH_KERNEL, "echo c > /proc/sysrq-trigger"),
    ],
    ids=["kexec", "kdump"],
)
def test_the_next_kernel_inherits_no_key(doomed, cause, address, command):
    doomed.run(f"vm_probe load-halt {address} {cause}")
    doomed.guest.send(command)
    halted = f"RIP={address + 1:016x}"
    wait_for(lambda: halted in doomed.guest.human_monitor("info registers -a"), "the next kernel")
    assert doomed.guest.debug_registers() == [NO_KEY] * 2
