"""Holders give their shares from their own logins, to a command that waits with --collect."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import pytest
from e2e.custody.test_master_key import on_a_terminal
from support.daemon import PUDICA
from support.shares import collecting, giving, init_split, line_of
from support.store import audited, config, failure

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")


@pytest.fixture(scope="module")
def split(start_module_daemon):
    daemon = start_module_daemon(dev=False, config=config())
    daemon.files = init_split(daemon)
    daemon.folder.chmod(0o1777)
    daemon.program = shutil.copy(PUDICA, daemon.folder)
    daemon.meeting = daemon.folder / "meeting"
    daemon.cli("backup", daemon.folder / "backup")
    return daemon


@pytest.fixture
def sealed(split):
    split.cli("seal")
    return split


def give(daemon, share, *options, user=None):
    line = daemon.files[share].read_text() if isinstance(share, int) else share
    command = [daemon.program, "share", "give", daemon.meeting, *options]
    return subprocess.run(command, input=line, user=user, capture_output=True, text=True)


@as_root
def test_three_users_unseal_and_the_log_names_them(sealed):
    with collecting(sealed, sealed.meeting, "unseal") as collector:
        first = give(sealed, 4, user=1004)
        assert "uid 0 asks" in first.stderr and "to run: pudica unseal --collect" in first.stderr
        assert "needs 3 shares, and has 1" in first.stdout
        again = give(sealed, 4, user=1001)
        assert again.returncode == 1 and "repeated" in again.stderr
        assert "not sent" in give(sealed, line_of("pudica:00000000:shares:1:", bytes(32))).stderr
        assert give(sealed, 1, user=1001).returncode == 0
        assert sealed.api.GetStatus().sealed
        assert give(sealed, 2, user=1002).returncode == 0
        assert collector.wait(60) == 0
    assert not sealed.api.GetStatus().sealed and not sealed.meeting.exists()
    detail = "slot 'shares', shares 1 (uid:1001), 2 (uid:1002), 4 (uid:1004)"
    assert detail in [record["detail"] for record in audited(sealed, "unseal")]


def test_a_holder_types_a_share_to_go_with_those_in_files(sealed):
    with collecting(sealed, sealed.meeting, "unseal", *giving(sealed.files, 1, 2)) as collector:
        line = sealed.files[3].read_text()
        arguments = ["share", "give", sealed.meeting]
        status, shown = on_a_terminal(sealed, arguments, [line[1:], line], b"give up: ")
        assert status == 0 and "mistyped" in shown and line[-12:-1] not in shown
        assert collector.wait(60) == 0


@as_root
def test_a_share_goes_to_another_user_only_if_the_holder_names_them(split):
    backup = shutil.copy(split.folder / "backup", split.folder / "public")
    os.chmod(backup, 0o644)
    command = [split.program, "restore", "--check", backup, "--collect", split.meeting]
    with subprocess.Popen(command, user=1009, stderr=subprocess.PIPE, text=True) as collector:
        try:
            assert "--to 1009" in collector.stderr.readline()
            for options in (), ("--to", "1008"):
                assert "served by uid 1009" in give(split, 1, *options, user=1001).stderr
            for number in 1, 2, 3:
                assert give(split, number, "--to", "1009", user=1001).returncode == 0
            assert collector.wait(60) == 0
        finally:
            collector.kill()


def test_time_runs_out_or_a_signal_comes(sealed):
    message = sealed.cli(
        *("unseal", *giving(sealed.files, 1, 2), "--collect", sealed.meeting),
        *("--share-timeout", "1"),
        check=False,
    ).stderr.decode()
    assert "ran out: slot 'shares' needs 3 shares, and has 2" in message
    assert "must be waiting" in give(sealed, 3).stderr

    with collecting(sealed, sealed.meeting, "unseal") as collector:
        assert "stop what listens" in failure(sealed, "unseal", "--collect", sealed.meeting)
        collector.send_signal(signal.SIGTERM)
        assert collector.wait(60) == 1 and "wiped" in collector.stderr.read()
    assert not sealed.meeting.exists() and sealed.api.GetStatus().sealed


@as_root
def test_junk_and_idle_connections_keep_no_holder_out(sealed):
    with collecting(sealed, sealed.meeting, "unseal") as collector, contextlib.ExitStack() as held:

        def connect():
            connection = held.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(60)
            connection.connect(str(sealed.meeting))
            return connection, connection.recv(4096)

        for junk in b"\n", b"\x1b[2J\xff\n", bytes(513):
            connection, _ = connect()
            connection.sendall(junk)
            assert connection.recv(4096).startswith(b"-the share is mistyped")
        assert [bool(connect()[1]) for _ in range(6)] == [True] * 4 + [False] * 2
        for number in 1, 2, 3:
            assert give(sealed, number, user=1000 + number).returncode == 0
        assert collector.wait(60) == 0 and "\x1b" not in collector.stderr.read()
