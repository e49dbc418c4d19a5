"""The metrics port: its probes, and that no connection to it keeps another out."""

import contextlib
import re
import socket
import time
import urllib.error

import pytest
from leak.watched import readable_by_us
from observe.prometheus import metrics_port, scrape
from support.api import metric
from support.daemon import wait_for
from support.threads import stopped_thread

MOST_CONNECTIONS = 128
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: h\r\n\r\n"


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--metrics", "127.0.0.1:0")


@pytest.fixture
def connect(daemon):
    with contextlib.ExitStack() as stack:

        def from_host(source="127.0.0.1", send=b""):
            address = ("127.0.0.1", metrics_port(daemon))
            connection = stack.enter_context(socket.create_connection(address, 60, (source, 0)))
            connection.sendall(send)
            return connection

        yield from_host


def answer(connection):
    with contextlib.suppress(ConnectionError), connection.makefile("rb") as stream:
        return stream.read()
    return b""


def limited(daemon, limit):
    return metric(daemon.api, "pudica_http_limited_total", limit=limit)


def status_of(daemon, path):
    try:
        return 200, scrape(daemon, path)
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_probes_and_status_check_follow_the_seal(daemon, connect):
    def probes():
        checked = daemon.cli("status", "--check", check=False).returncode
        return status_of(daemon, "/healthz"), status_of(daemon, "/readyz"), checked

    assert probes() == ((200, "ok\n"), (200, "ok\n"), 0)
    assert answer(connect(send=b"HEAD /readyz HTTP/1.0\r\n\r\n")).split()[1] == b"200"
    daemon.cli("seal")
    assert probes() == ((200, "ok\n"), (503, "not serving\n"), 1)
    assert b'"serving": false' in daemon.cli("status", "--check", "--json", check=False).stdout
    assert daemon.cli("status").returncode == 0
    daemon.stop()
    assert daemon.cli("status", "--check", check=False).returncode == 1


@pytest.mark.long
def test_a_stuck_main_thread_fails_both_probes(start_daemon):
    daemon = start_daemon("--metrics", "127.0.0.1:0", prefix=readable_by_us())
    with stopped_thread(daemon, "pudicad"):
        wait_for(lambda: status_of(daemon, "/healthz") == (503, "stuck\n"), "the stall to show")
        assert status_of(daemon, "/readyz") == (503, "stuck\n")
    wait_for(lambda: status_of(daemon, "/readyz")[0] == 200, "the recovery")


@pytest.mark.parametrize("sent", [b"", REQUEST[:-2]], ids=["idle", "unfinished"])
def test_a_crowd_displaces_only_itself(daemon, connect, sent):
    elsewhere = connect("127.0.0.2")
    crowd = [connect(send=sent) for _ in range(5 * MOST_CONNECTIONS)]
    assert "pudica_serving 1" in scrape(daemon)
    elsewhere.sendall(REQUEST)
    assert b"pudica_serving 1" in answer(elsewhere) or limited(daemon, "deadline") > 0
    assert answer(crowd[0]) == b""
    assert limited(daemon, "connections") > 0
    dropped = limited(daemon, "connections") + limited(daemon, "deadline")
    assert dropped > len(crowd) - MOST_CONNECTIONS


def test_a_trickle_does_not_put_the_deadline_off(daemon, connect):
    start = time.monotonic()
    slow = connect(send=REQUEST[:-2] + b"X: ")
    with pytest.raises(ConnectionError):
        for _ in range(600):
            slow.sendall(b"x")
            time.sleep(0.2)
    assert time.monotonic() - start >= 10
    assert limited(daemon, "deadline") == 1


def test_bad_requests_are_refused_and_counted(daemon, connect):
    for request in (b"GET /" + b"a" * 20_000, REQUEST[:-2] + b"X: " + b"a" * 20_000, b"\x16\r\n"):
        assert b" 200 " not in answer(connect(send=request))
    wait_for(lambda: limited(daemon, "no_request") == 3, "the count")
    endless = b"POST /metrics HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999999\r\n\r\n"
    assert answer(connect(send=endless)).split()[1] == b"404"


def test_fresh_pages_are_rationed(daemon, connect):
    for number in range(20):
        daemon.api.CreateKey(id=f"{number:063}", type="p256")
        daemon.api.Sign(key={"id": f"{number:063}"}, data=b"")
    start = time.monotonic()
    pages = []
    for _ in range(60):
        with contextlib.ExitStack() as batch:
            asking = [batch.enter_context(connect(send=REQUEST)) for _ in range(25)]
            pages += map(answer, asking)
    assert all(re.search(rb"^pudica_serving 1$", page, re.MULTILINE) for page in pages)
    fresh = len(pages) - limited(daemon, "fresh_pages")
    smallest = min(len(page.partition(b"\r\n\r\n")[2]) for page in pages)
    assert (fresh - 1) * smallest <= (4 + time.monotonic() - start) * 2**20
