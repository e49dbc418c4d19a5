"""/dev/pudica takes one key, keeps the registers to itself, and refuses what is malformed."""

import errno

from vm.machine import BAD_REQUEST, KEY_LOST, NO_KEY, OK, MasterKey

OTHER = MasterKey.from_seed("other")
LONGEST_INPUT = 2 + 255 + 4 * 2**20  # EdDSA's heading, a context and a message


def test_the_key_is_in_the_debug_registers_of_every_cpu(machine, master):
    assert machine.guest.debug_registers() == [master.key] * 2
    assert machine.tags() == [master.tag] * 2
    state = machine.probe("state")
    assert (state["cpus_with_key"], state["store"]) == (2, master.store.hex())


def test_a_wipe_clears_them(machine, master):
    machine.keep_busy()
    assert machine.probe("wipe") == 0
    assert machine.guest.debug_registers() == [NO_KEY] * 2
    assert machine.tags() == [KEY_LOST] * 2
    assert machine.probe("state")["store"] == bytes(16).hex()


def test_a_second_key_is_refused(machine, master):
    assert machine.load(OTHER) == errno.EEXIST
    machine.load(master, key=OTHER.key)
    assert machine.guest.debug_registers() == [master.key] * 2


def test_a_key_that_fails_its_check_is_refused(machine):
    assert machine.load(OTHER, key=bytes(range(32))) == errno.EKEYREJECTED
    assert machine.guest.debug_registers() == [NO_KEY] * 2


def test_only_root_may_open_it(machine):
    assert machine.attempt("vm_probe open-as 1000").text == str(errno.EACCES)
    machine.run("chmod 666 /dev/pudica")
    assert machine.attempt("vm_probe open-as 1000").text == str(errno.EPERM)
    machine.run("chmod 600 /dev/pudica")


def test_root_needs_no_capability_to_load_a_key(machine):
    assert machine.load(OTHER, prefix="without-capabilities") == 0
    assert machine.tags() == [OTHER.tag] * 2


def test_ptrace_and_perf_neither_read_nor_take_the_registers(machine, master):
    attempts = ["ptrace_write", "perf_task", "perf_cpu0", "perf_cpu1"]
    assert machine.probe("debug") == {"ptrace_read": 0} | dict.fromkeys(attempts, errno.ENOSPC)
    assert machine.tags() == [master.tag] * 2
    machine.probe("wipe")
    assert machine.probe("debug") == {"ptrace_read": 0} | dict.fromkeys(attempts, 0)


def test_no_key_while_a_breakpoint_is_in_use(machine):
    assert machine.load(OTHER, prefix="with-breakpoint vm_probe") == errno.ENOSPC
    assert machine.probe("state")["cpus_with_key"] == 0


def test_no_key_unless_the_kernel_can_be_kept_from_printing_it(machine):
    machine.run("sysctl kernel.ftrace_enabled=0")
    refusal = machine.load(OTHER)
    machine.run("sysctl kernel.ftrace_enabled=1")
    assert refusal == errno.ENOTRECOVERABLE
    assert machine.load(OTHER) == 0
    assert machine.attempt("sysctl kernel.ftrace_enabled=0").status != 0
    assert machine.run("sysctl -n kernel.ftrace_enabled") == "1"


def test_malformed_requests_are_refused(machine, master):
    machine.run("vm_probe fuzz 1 600")
    assert machine.tags() == [master.tag] * 2


def test_the_longest_message_is_signed_and_one_byte_more_is_refused(machine, master):
    assert machine.probe(f"sign-zeros {LONGEST_INPUT}") == OK
    assert machine.probe(f"sign-zeros {LONGEST_INPUT + 1}") == BAD_REQUEST


def test_an_overwritten_register_stops_only_its_cpu(machine, master):
    machine.order("overwrite", cpu=1)
    assert machine.tags() == [master.tag, KEY_LOST]
    assert machine.guest.debug_registers() == [master.key, NO_KEY]
    assert "CPU 1 no longer holds the master key" in machine.guest.take_log()
    assert machine.load(master) == 0
    assert machine.tags() == [master.tag] * 2


def test_a_cpu_gives_up_its_key_as_it_goes_offline(machine, master):
    machine.keep_busy()
    machine.run("echo 0 > /sys/devices/system/cpu/cpu1/online")
    registers = machine.guest.debug_registers()
    machine.run("echo 1 > /sys/devices/system/cpu/cpu1/online")
    assert registers == [master.key, NO_KEY]
    assert machine.tags() == [master.tag, KEY_LOST]
    assert machine.load(master) == 0
    assert machine.tags() == [master.tag] * 2
    assert machine.probe("debug")["perf_cpu1"] == errno.ENOSPC


def test_unloading_waits_for_the_last_caller_and_then_wipes(machine, master):
    machine.keep_busy()
    machine.run("until [ $(cat /sys/module/pudica/refcnt) = 2 ]; do sleep 0.05; done")
    assert machine.attempt("rmmod pudica").status != 0
    machine.stop_jobs()
    assert machine.tags() == [master.tag] * 2
    machine.run("rmmod pudica")
    assert machine.guest.debug_registers() == [NO_KEY] * 2
