"""Without RTM, no fragment is found between operations. Plain Clang's build is the control."""

import ctypes
import os
import re
import resource
import signal
import threading
from pathlib import Path

import pytest
from leak import records
from leak.needles import Needles
from leak.scan import Recording, search_dump

from peapods.service import Service

OFF = {"PUDICA_POD_TRANSACTIONS": "off"}
PAGE = 4096
STEP_KEY = re.compile(rb"peapods\x00(.{32})\x00\x00\x02\x00", re.DOTALL)
PTRACE_GETFPREGS, PTRACE_ATTACH, PTRACE_DETACH, WAIT_ALL = 14, 16, 17, 0x40000000


@pytest.fixture(params=["pods", "plain"])
def start(request, rsa_key, rsa_file):
    """Gives a function that starts the service, and says whether its key should be found."""
    is_control = request.param == "plain"
    program = request.getfixturevalue("plain_rsa_service" if is_control else "rsa_service")

    def start(env=OFF, **options):
        return Service([program, rsa_file], rsa_key.public_key(), env, **options)

    start.is_control = is_control
    return start


def read_between_operations(service, folder, operations=10):
    for number in range(operations):
        with Recording(service.process.pid, folder / f"read-{number}") as recording:
            pass
        yield recording
        service.work()


def test_reads_between_operations(start, rsa_needles, tmp_path, either_clone):
    with start(OFF | either_clone) as service:
        found = [each.search(rsa_needles) for each in read_between_operations(service, tmp_path, 4)]
    assert [bool(each) for each in found] == [start.is_control] * 4, found


def test_an_over_read(start, rsa_needles, tmp_path):
    with start() as service:
        service.work()
        service.ask("over-read", tmp_path / "bled")
    assert bool(search_dump(rsa_needles, tmp_path / "bled")) == start.is_control


def allow_core():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)


@pytest.fixture
def core_files():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if pattern[0] in "|/@" or limit != resource.RLIM_INFINITY:
        pytest.skip("this host puts no core file in a process's working folder")


def test_a_core_file(core_files, start, rsa_needles, tmp_path):
    with start(cwd=tmp_path, preexec_fn=allow_core) as service:
        service.work()
        service.ask("crash")
        assert service.process.wait() == -signal.SIGABRT
    (core,) = tmp_path.iterdir()
    assert bool(search_dump(rsa_needles, core)) == start.is_control


def key_in_registers_of(pid):
    libc = ctypes.CDLL(None, use_errno=True)
    threads = Path(f"/proc/{pid}/task").iterdir()
    (thread,) = (int(each.name) for each in threads if "pudica-pods" in (each / "comm").read_text())
    registers = ctypes.create_string_buffer(512)
    assert libc.ptrace(PTRACE_ATTACH, thread, None, None) == 0, os.strerror(ctypes.get_errno())
    os.waitpid(thread, WAIT_ALL)
    assert libc.ptrace(PTRACE_GETFPREGS, thread, None, registers) == 0
    assert libc.ptrace(PTRACE_DETACH, thread, None, None) == 0
    return b"".join(registers.raw[at : at + 8] for at in range(32, 96, 16))


def test_the_key_is_in_registers_alone_and_seals_as_the_design_says(
    rsa_service, rsa_key, rsa_file, rsa_needles, tmp_path
):
    """The control: with that key and OpenSSL's AES, the same memory gives the RSA key away."""
    with Service([rsa_service, rsa_file], rsa_key.public_key(), OFF) as service:
        recordings = list(read_between_operations(service, tmp_path, 3))
        master_key = key_in_registers_of(service.process.pid)

    contexts = []
    for recording in recordings:
        memory = b"".join(piece for _, piece in recording.pieces())
        (context,) = set(STEP_KEY.findall(memory))
        contexts.append(context)
        step_key = records.derive(master_key, b"peapods", context)
        keys = Needles()
        keys.add_aes_keys("master or step key", master_key + step_key[:32])
        assert not recording.search(keys)

        # The secret heap begins at a page, and its first page has the counter 0.
        pad = records.ctr(step_key, bytes(PAGE))
        opened = tmp_path / "opened"
        with opened.open("wb") as file:
            for address, piece in recording.pieces():
                padding = (pad * (len(piece) // PAGE + 2))[address % PAGE :][: len(piece)]
                file.write((int.from_bytes(piece) ^ int.from_bytes(padding)).to_bytes(len(piece)))
        assert search_dump(rsa_needles, opened)
    assert len(set(contexts)) == len(contexts)


def test_without_transactions_a_running_pod_can_be_read_as_the_status_says(
    rsa_service, rsa_key, rsa_file, rsa_needles, tmp_path
):
    with Service([rsa_service, rsa_file], rsa_key.public_key(), OFF) as service:
        assert not service.status().transactional
        load = threading.Thread(target=service.ask, args=("time", "sign", 300, "00" * 32))
        with Recording(service.process.pid, tmp_path / "read") as recording:
            load.start()
            load.join()
    assert recording.search(rsa_needles)
