"""Pods beside threads, signals and forks; files and random bytes; and what the runtime reports."""

import os
import random
import signal
import subprocess

import pytest
from rtm.jobs import Feature, cpu_features

from peapods.building import PROGRAMS, build, run

CAPACITY = 10000


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    return build(tmp_path_factory.mktemp("process") / "process", "-O2", PROGRAMS / "process.c")


def assert_ends_with(done, words):
    assert done.returncode == -signal.SIGABRT
    assert done.stderr.startswith("pudica: ") and words in done.stderr, done.stderr


def test_threads_take_turns_and_none_is_cancelled_in_one(process, either_clone):
    assert run(process, "threads", env=either_clone).stdout == f"{8 * 200 * 1000}\n"


def test_signals_are_handled_on_the_programs_own_thread_while_a_pod_runs(process, either_clone):
    assert run(process, "signalled", env=either_clone).stdout == "7\n"


def test_a_pod_in_a_handler_that_interrupts_one_is_an_error_not_a_deadlock(process):
    assert_ends_with(run(process, "pod_in_handler"), "as from a signal handler")


@pytest.mark.parametrize("case", ["fork_first", "bare_fork_first"])
def test_a_child_from_before_the_first_secret_has_pods_of_its_own(process, case):
    assert run(process, case).stdout == "10\nchild 0, parent 1\n"


def test_a_later_child_is_told_that_it_has_no_secrets(process):
    done = run(process, "fork_later")
    assert done.stdout == f"child {-signal.SIGABRT}, parent 6\n"
    assert "'add' was called in a child of fork" in done.stderr


def test_a_child_finds_zeros_and_may_free_them(process):
    assert run(process, "child_tidies").stdout == "0\nchild 0, parent 6\n"


def test_a_child_may_exec(process):
    assert run(process, "exec_after_fork").stdout == "another program\nchild 0, parent 6\n"


def test_a_fault_in_a_pod_reaches_no_handler(process):
    """Its frame would hold the key's registers."""
    assert run(process, "fault").returncode == -signal.SIGSEGV


def test_the_key_thread_outlives_the_last_of_the_programs_own(process):
    with subprocess.Popen([process, "end_main_thread"], stdout=subprocess.PIPE) as lingering:
        try:
            assert lingering.stdout.readline() == b"ending\n"
            with pytest.raises(subprocess.TimeoutExpired):
                lingering.wait(0.3)
        finally:
            lingering.kill()


def test_the_key_thread_follows_a_change_of_user(process):
    if os.geteuid() != 0:
        pytest.skip("only root can change its user")
    total, *threads = run(process, "change_user").stdout.splitlines()
    assert (total, [line.split()[1:] for line in threads]) == ("6", [["65534"] * 4] * 2)


def test_a_secret_that_ordinary_code_overwrites_is_not_used(process):
    assert_ends_with(run(process, "overwrite"), "ordinary code has overwritten a secret")


def test_the_status_says_what_holds(process):
    assert run(process, "status").stdout == "sealed 1, transactional 0, steps 1\n"


def test_forced_splits_follow_the_length_that_is_asked_for(process):
    outputs = (run(process, "status", env={"PUDICA_POD_STEP_US": us}).stdout for us in ("1", "10"))
    short, long = (int(output.split()[-1]) for output in outputs)
    assert long > 10 and 9 < short / long < 11


@pytest.mark.parametrize(("case", "setting"), [("require", "auto"), ("status", "require")])
def test_a_program_that_requires_transactions_does_not_run_without(process, case, setting):
    done = run(process, case, env={"PUDICA_POD_TRANSACTIONS": setting})
    if Feature.RTM in cpu_features():
        assert "transactional 1" in done.stdout
    else:
        assert_ends_with(
            done, "pods must run as transactions, but this CPU or kernel offers no RTM"
        )


def test_an_unprotected_build_claims_nothing(tmp_path):
    plain = build(tmp_path / "plain", PROGRAMS / "process.c", protected=False)
    assert run(plain, "status").stdout == "sealed 0, transactional 0, steps 0\n"
    assert_ends_with(run(plain, "require"), "built without pudica-cc")


@pytest.mark.parametrize(
    ("name", "value"),
    [("TRANSACTIONS", "on"), ("STEP_US", "0"), ("STEP_US", "5x"), ("STEP_US", "1000001")],
)
def test_a_bad_setting_is_named(process, name, value):
    done = run(process, "status", env={f"PUDICA_POD_{name}": value})
    assert_ends_with(done, f"PUDICA_POD_{name} must be")


def test_a_limit_that_would_hang_it_is_named(process):
    assert_ends_with(run("prlimit", "--sigpending=0", process, "status"), "ulimit -i")


@pytest.mark.parametrize("size", [0, 1, 4095, 4096, 4097, CAPACITY])
def test_a_file_is_read_as_it_is(process, tmp_path, size):
    content = random.Random(size).randbytes(size)
    (tmp_path / "file").write_bytes(content)
    for path in (tmp_path / "file", "/dev/stdin"):
        done = run(process, "read_file", path, input=content)
        assert (done.stdout, done.stderr) == (content, b"")


@pytest.mark.parametrize(
    ("path", "error"),
    [("/dev/urandom", "EFBIG"), ("/none", "ENOENT"), ("/", "EISDIR"), ("x" * 5000, "ENAMETOOLONG")],
    ids=lambda value: value[:12],
)
def test_a_file_that_cannot_be_read_leaves_zeros(process, path, error):
    done = run(process, "read_file", path, input=b"")
    assert (done.stdout, done.stderr.decode()) == (bytes(CAPACITY), error)


def test_a_secret_is_not_read_into_ordinary_memory(process):
    assert run(process, "read_into_ordinary_memory", "/dev/null").stdout == "EFAULT\n"


def test_random_bytes_never_repeat_and_stay_within_bounds(process, either_clone):
    drawn = b"".join(run(process, "random_bytes", input=b"", env=either_clone).stdout for _ in "ab")
    buffers = [drawn[start : start + CAPACITY] for start in range(0, len(drawn), CAPACITY)]
    assert [buffer[-10:] for buffer in buffers] == [bytes(10)] * 4
    windows = [buffer[at : at + 7] for buffer in buffers for at in range(CAPACITY - 16)]
    assert len(set(windows)) == len(windows)


def test_the_heap_has_a_limit(process):
    assert run(process, "too_much").stdout == "ENOMEM\n"
