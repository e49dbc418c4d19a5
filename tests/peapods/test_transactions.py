"""Pods as transactions: under the model of RTM anywhere, and for real where the CPU has it."""

import random
import re
import signal
import subprocess

import pytest
from leak.needles import Needles
from leak.scan import Recording
from rtm.jobs import Feature, cpu_features
from rtm.modelled import Model
from rtm.validator import NO_RTM
from support.daemon import BUILD, wait_for
from vm.debian_packages import output_of

from peapods.building import PROGRAMS, build, run
from peapods.service import Service

AUTO = {"PUDICA_POD_TRANSACTIONS": "auto"}
MOMENTS = {"at-commit", "after-commit", "after-abort"}
KEY = random.Random(1).randbytes(32)


@pytest.fixture
def modelled_rsa(rsa_service, rsa_key, rsa_file):
    def start(model):
        return Service([*model.prefix, rsa_service, rsa_file], rsa_key.public_key(), AUTO)

    return start


def test_no_commit_and_no_abort_leaves_a_fragment_of_an_rsa_key(
    modelled_rsa, rsa_needles, tmp_path
):
    model = Model(tmp_path, needles=rsa_needles)
    with modelled_rsa(model) as service:
        model.abort(8)
        service.work()
        status = service.status()
    log = model.log()
    assert status.transactional and status.aborts >= 10
    # The model has also seen the empty pod with which the runtime tries transactions.
    assert (log.counters["commits"] - 1, log.counters["starts"] - 1) == (
        status.steps,
        status.steps + status.aborts,
    )
    assert (set(log.inspections), log.residue, log.page_faults) == (MOMENTS, set(), 0)


def test_steps_of_rsa_fit_the_cache_and_hold_nothing_that_aborts(modelled_rsa, tmp_path):
    model = Model(tmp_path, trace=True)
    with modelled_rsa(model) as service:
        service.ask("sign", "00" * 32)
        assert service.status().widest_step < 16 << 10
    traces = model.log().traces
    assert len(traces) >= 5
    for trace in traces:
        assert int(trace["written_bytes"]) < 20 << 10 and int(trace["most_in_a_set"]) <= 8, trace
        assert trace["aborting"] == "", trace


def test_steps_shorten_under_aborts_and_grow_again(modelled_rsa, tmp_path):
    model = Model(tmp_path)

    def steps_of_a_signature():
        before = service.status().steps
        service.ask("sign", "00" * 32)
        return service.status().steps - before

    with modelled_rsa(model) as service:
        steps_of_a_signature()
        calm = steps_of_a_signature()
        model.abort(15, "capacity")
        assert steps_of_a_signature() > 3 * calm
        model.abort(0)
        *_, recovered = (steps_of_a_signature() for _ in range(4))
        assert recovered < 1.2 * calm


def spray(tmp_path, options, *arguments, env=None):
    """Returns the model's log of a few pods that put the key wherever they can."""
    (tmp_path / "key").write_bytes(KEY)
    needles = Needles()
    needles.add_bytes("key", KEY)
    model = Model(tmp_path, needles=needles)
    program = build(tmp_path / "spray", options, PROGRAMS / "spray.c")
    settings = [f"{name}={value}" for name, value in (AUTO | (env or {})).items()]
    command = ["env", *settings, *model.prefix, program, tmp_path / "key", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        model.abort(25)
        assert process.communicate(b"\n" * 5, timeout=300)[0] == b"done\n" * 5
    return model.log()


@pytest.mark.parametrize("options", ["-O0", "-O2"])
def test_a_pod_leaves_nothing_on_a_stack_on_the_heap_or_in_a_register(tmp_path, options):
    log = spray(tmp_path, options, env={"PUDICA_POD_STEP_US": 1})
    assert (set(log.inspections), log.residue) == (MOMENTS, set())


def test_control_what_a_pod_stores_in_ordinary_memory_is_caught(tmp_path):
    assert "at-commit memory: key (bytes)" in spray(tmp_path, "-O2", "spill").residue


def test_control_a_runtime_that_does_not_seal_is_caught(tmp_path):
    runtime = BUILD / "lib/libpudica-pod.so.1"
    listing = output_of("objdump", "-dF", "--disassemble=pudica_aes_ctr", runtime)
    code = bytearray(runtime.read_bytes())
    code[int(re.search(r"<pudica_aes_ctr> \(File Offset: (\w+)\):", listing)[1], 16)] = 0xC3  # RET
    (tmp_path / runtime.name).write_bytes(code)
    log = spray(tmp_path, "-O2", env={"LD_LIBRARY_PATH": tmp_path})
    assert "at-commit memory: key (bytes)" in log.residue


def build_cold_pages(folder, *options):
    source = PROGRAMS / "cold_pages.c"
    library = build(folder / "libcold.so", "-O2", "-shared", "-fPIC", "-DLIBRARY", source)
    return build(folder / "cold", "-O2", *options, source, library)


def test_all_that_a_pod_reaches_is_preloaded(tmp_path):
    """Code and static data cost no abort. A buffer costs a few, and one behind a pointer more."""
    done = run(*Model(tmp_path).prefix, build_cold_pages(tmp_path), env=AUTO)
    assert done.stdout.splitlines() == ["4 0", "5 6", "6 18", "5 21"], done


def test_control_without_preloading_it_faults_again_and_again(tmp_path):
    model = Model(tmp_path)
    command = [*model.prefix, build_cold_pages(tmp_path, "-DWITHOUT_PRELOAD")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            wait_for(lambda: model.log().page_faults > 50, "page faults")
        finally:
            process.kill()
        assert process.stdout.read() == b""


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    return build(tmp_path_factory.mktemp("process") / "process", "-O2", PROGRAMS / "process.c")


def test_transactions_that_work_satisfy_a_program_that_requires_them(process, tmp_path):
    assert "transactional 1" in run(*Model(tmp_path).prefix, process, "require", env=AUTO).stdout


def test_transactions_that_never_commit_are_not_claimed(process, tmp_path):
    model = Model(tmp_path)
    model.abort(100)
    assert "transactional 0" in run(*model.prefix, process, "status", env=AUTO).stdout
    done = run(*model.prefix, process, "require", env=AUTO)
    assert done.returncode == -signal.SIGABRT and "even an empty one keeps aborting" in done.stderr


def test_a_pod_that_cannot_commit_ends_the_program_and_never_runs_without(
    rsa_service, rsa_key, rsa_file, tmp_path
):
    model = Model(tmp_path)
    command = [*model.prefix, rsa_service, rsa_file]
    with Service(command, rsa_key.public_key(), AUTO, stderr=subprocess.PIPE) as service:
        model.abort(100, "capacity")
        assert service.ask("sign", "00" * 32) == ""
        assert "pod 'sign' keep aborting: its secrets do not fit" in service.process.stderr.read()


def test_on_hardware_a_reader_never_sees_into_a_running_pod(
    rsa_service, rsa_key, rsa_file, rsa_needles, tmp_path
):
    """test_leaks.py has the control, which reads the same program with transactions off."""
    if Feature.RTM not in cpu_features():
        pytest.skip(NO_RTM)
    with Service([rsa_service, rsa_file], rsa_key.public_key(), AUTO) as service:
        assert service.status().transactional
        with Recording(service.process.pid, tmp_path / "read") as recording:
            for _ in range(100):
                service.work()
    assert not recording.search(rsa_needles)
