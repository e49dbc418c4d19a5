"""The module's retry loop and self-test, in a build whose steps abort or go wrong to order."""

import pytest
from vm.machine import CONTENDED, OK, MasterKey, complaints_in

MASTER = MasterKey.from_seed("seams")
PARAMETERS = "/sys/module/pudica/parameters"


@pytest.fixture(scope="module")
def seamed(boot, kernel):
    with boot(files={"/pudica.ko": kernel.pudica_with_seams.path}) as machine:
        yield machine


@pytest.fixture
def abort_each_step(seamed):
    def start(times):
        seamed.run("insmod /pudica.ko")
        assert seamed.load(MASTER) == 0
        seamed.run(f"echo {times} > {PARAMETERS}/aborts_per_step")
        return seamed

    yield start
    assert seamed.run(f"cat {PARAMETERS}/attempts_with_interrupts_on") == "0"
    seamed.stop_jobs()
    seamed.run("rmmod pudica")
    assert complaints_in(seamed.guest.take_log()) == []


@pytest.mark.parametrize("times", [0, 4, 12])
def test_aborted_steps_run_again_and_are_counted(abort_each_step, times):
    machine = abort_each_step(times)
    assert machine.probe("mac 10 200", cpu=1) == {"errno": 0, "status": OK, "tag": MASTER.tag}
    idle, busy = machine.probe("state")["cpus"]
    steps = busy["steps"]
    assert steps >= 10
    assert busy["conflicts"] == int(machine.run(f"cat {PARAMETERS}/injected")) == steps * times
    assert (busy["starts"], busy["commits"]) == (steps * (times + 1), steps)
    assert (busy["backoffs"], busy["give_ups"]) == (steps * (times // 5), 0)
    assert idle["starts"] == 0


def test_it_gives_up_at_the_limit_and_never_goes_without(abort_each_step):
    machine = abort_each_step(1_000_000)
    assert machine.probe("mac 1 30", cpu=0) == {"errno": 0, "status": CONTENDED, "tag": ""}
    cpu = machine.probe("state")["cpus"][0]
    assert (cpu["starts"], cpu["commits"], cpu["give_ups"]) == (30, 0, 1)


def test_a_caller_that_keeps_aborting_can_be_killed(abort_each_step):
    machine = abort_each_step(1_000_000_000)
    machine.start_job("taskset -c 0 vm_probe mac 1 1000000000")
    machine.run(f"until [ $(cat {PARAMETERS}/injected) -gt 100 ]; do sleep 0.05; done")
    machine.stop_jobs()
    machine.run(f"echo 0 > {PARAMETERS}/aborts_per_step")
    assert machine.tags() == [MASTER.tag] * 2


def test_a_failed_self_test_stops_the_module_from_loading(seamed):
    assert seamed.attempt("insmod /pudica.ko wrong_nonce=1").status != 0
    assert "failed its P-256 signature self-test" in seamed.guest.take_log()
    assert seamed.attempt("ls /dev/pudica").status != 0
