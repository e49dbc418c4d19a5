"""What pudicad tells systemd: its state, and that its workers make progress."""

import os
import signal
import socket

import pytest
from leak.watched import readable_by_us
from support.api import pb
from support.daemon import wait_for
from support.threads import stopped_thread


class Manager:
    """systemd's end of the notification socket."""

    def __init__(self, inbox):
        self.inbox = inbox
        address = "@" + inbox.getsockname()[1:].decode()
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "2000000"}

    def expect(self, text):
        """Returns the messages that came before."""
        earlier = []
        while text not in (message := self.inbox.recv(4096).decode()):
            earlier.append(message)
        return earlier

    def is_fed_by(self, daemon):
        """Two reloads mark off a whole turn of the main loop, so silence needs no clock."""
        for _ in range(2):
            daemon.process.send_signal(signal.SIGHUP)
            between = self.expect("RELOADING=1")
        return "WATCHDOG=1" in between


@pytest.fixture
def manager(start_daemon):
    """It closes before the daemons stop, which a full inbox would hold up."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind("")
        inbox.settimeout(120)
        yield Manager(inbox)


def test_it_keeps_systemd_informed(start_daemon, manager):
    daemon = start_daemon(env=manager.env)
    manager.expect("READY=1\nSTATUS=signing")
    manager.expect("WATCHDOG=1")
    daemon.process.send_signal(signal.SIGHUP)
    manager.expect("RELOADING=1")
    manager.expect("READY=1")
    daemon.cli("seal")
    manager.expect("STATUS=sealed: run `pudica unseal`")
    daemon.process.terminate()
    manager.expect("STOPPING=1")
    assert daemon.process.wait(60) == 0


def test_the_watchdog_goes_unfed_while_a_worker_is_stuck(start_daemon, manager):
    cpu = min(os.sched_getaffinity(0))
    daemon = start_daemon("--cores", str(cpu), env=manager.env, prefix=readable_by_us())
    daemon.cli("key", "create", "k", "--type", "p256")
    request = pb.SignRequest(key={"id": "k"}, data=b"")
    assert daemon.api.raw.Sign(request).signature  # From now on the key is cached.
    wait_for(lambda: manager.is_fed_by(daemon), "the watchdog to be fed")

    with stopped_thread(daemon, f"pudica-key-{cpu}"):
        reply = daemon.api.raw.Sign.future(request)
        wait_for(lambda: not any(manager.is_fed_by(daemon) for _ in range(5)), "the feeding to end")
        assert not reply.done()

    assert reply.result().signature
    wait_for(lambda: manager.is_fed_by(daemon), "the feeding to resume")
