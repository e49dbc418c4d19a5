"""Nodes and members fail while a client signs."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.etcd import Cable, Etcd
from e2e.clients.test_failover import through_module, through_python
from support.api import refused
from support.daemon import wait_for

KEY = {"id": "key"}


@contextlib.contextmanager
def signing_load(signer, *nodes):
    """One client that knows every node. Yields a function that waits for more signatures."""
    stop = threading.Event()
    done = threading.Semaphore(0)

    def keep_signing():
        with signer(",".join(node.endpoint for node in nodes)) as sign:
            while not stop.wait(0.01):
                sign()
                done.release()

    def goes_on():
        while done.acquire(blocking=False):
            pass
        for _ in range(20):
            wait_for(lambda: load.done() or done.acquire(timeout=0.1), "a signature")
        assert not load.done(), load.exception()

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(keep_signing)
        try:
            yield goes_on
            goes_on()
        finally:
            stop.set()


@pytest.mark.long
@pytest.mark.parametrize("signer", [through_module, through_python])
def test_no_signature_fails_and_no_change_is_lost(start_node, tmp_path, signer):
    with Etcd(tmp_path, size=3) as etcd, Cable(etcd) as cable:
        first = start_node(etcd.url())
        second = start_node(cable.url, "cutoff_seconds = 10")
        first.api.CreateKey(id="key", type="p256")
        made = {"key"}

        def change(node):
            for _ in range(5):
                made.add(node.api.CreateKey(id=f"k{len(made)}", type="p256").key.id)

        with signing_load(signer, first, second) as goes_on:
            change(first)
            first.stop(signal.SIGKILL)
            goes_on()
            change(second)
            first.start()

            leader = etcd.leader()
            etcd.kill(leader)
            change(first)
            change(second)
            goes_on()
            etcd.start(leader)

            cable.cut = True
            change(first)
            wait_for(lambda: not second.api.GetStatus().serving, "the cut-off")
            goes_on()
            etcd.compact()
            cable.cut = False
            wait_for(lambda: second.api.GetStatus().serving, "the node to come back")
            first.stop()

        for node in (first.start(), second):
            assert {key.id for key in node.api.ListKeys().keys} == made
            node.cli("store", "verify")


def test_a_node_that_is_cut_off_signs_for_a_while_and_then_catches_up(start_node, etcd):
    with Cable(etcd) as cable:
        first = start_node(etcd.url("/cut"))
        second = start_node(cable.url + "/cut", "cutoff_seconds = 5")
        first.api.CreateKey(id="key", type="p256")
        second.api.Sign(key=KEY, data=b"")

        cable.cut = True
        second.api.Sign(key=KEY, data=b"")
        first.api.DisableKey(key=KEY)
        with refused("UNAVAILABLE"):
            second.api.CreateKey(id="refused", type="p256")
        assert not second.api.GetStatus().serving
        with refused("UNAVAILABLE", "STORE_CUT_OFF"):
            second.api.Sign(key=KEY, data=b"")

        etcd.compact()
        cable.cut = False
        wait_for(lambda: second.api.GetStatus().serving, "the node to come back")
        with refused("FAILED_PRECONDITION", "KEY_DISABLED"):
            second.api.Sign(key=KEY, data=b"")
        assert [key.id for key in second.api.ListKeys().keys] == ["key"]
