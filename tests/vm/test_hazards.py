"""What the kernel prints, and what an NMI saves, holds nothing of the key."""

import re

import pytest
from vm.guest import wait_for
from vm.machine import HAZARDS

MARKER = "0123456789abcdef"  # what the order "overwrite" puts in DR2


def general_registers_in(log):
    return {int(value, 16) for value in re.findall(r"\bR(?:[A-D]X|[SD]I|BP|\d\d): (\w{16})", log)}


def provoke(machine, event):
    if event == "backtrace":
        machine.start_job("taskset -c 0 sh -c 'while :; do :; done'")
        machine.run("taskset -c 1 sh -c 'echo l > /proc/sysrq-trigger'")
    else:
        machine.order(event)
    return machine.guest.take_log()


def test_control_a_stock_kernel_prints_the_debug_registers(machine):
    machine.order("overwrite")
    log = provoke(machine, "warn")
    machine.order("clear")
    assert f"DR2: {MARKER}" in log


@pytest.mark.parametrize("event", ["warn", "oops", "backtrace"])
def test_the_log_shows_no_debug_register(machine, master, event):
    log = provoke(machine, event)
    assert "RIP: " in log
    assert "DR0: " not in log
    assert master.words_in(log) == []
    assert machine.tags() == [master.tag] * 2


@pytest.mark.parametrize("target", ["step", "elsewhere"])
def test_a_warning_shows_general_registers_unless_it_interrupts_a_step(machine, master, target):
    machine.keep_busy()
    machine.run(f"echo Y > {HAZARDS}/warn_at_hit")
    machine.order(f"hit-{target}")
    machine.await_hit()
    machine.run(f"echo N > {HAZARDS}/warn_at_hit")
    log = machine.guest.take_log()
    assert "an NMI has hit its target" in log
    assert (general_registers_in(log) == {0}) == (target == "step")


def test_nmi_handlers_see_nothing_of_a_step(machine, master):
    machine.run(f"echo 0 > {HAZARDS}/nmis_in_steps; echo 0 > {HAZARDS}/registers_seen")
    machine.keep_busy()
    machine.order("rain")
    wait_for(lambda: machine.hazard_count("nmis_in_steps") > 100, "NMIs to land in steps")
    assert machine.hazard_count("registers_seen") == 0
    assert sum(cpu["nmis"] for cpu in machine.probe("state")["cpus"]) > 100
    assert machine.tags() == [master.tag] * 2


@pytest.mark.parametrize("target", ["key-word", "elsewhere"])
def test_the_frame_of_an_nmi_is_scrubbed_if_it_held_a_word_of_the_key(machine, master, target):
    machine.keep_busy()
    machine.order(f"hit-{target}")
    machine.await_hit(single_step=target == "key-word")
    assert (machine.hazard_count("residue") == 0) == (target == "key-word")
