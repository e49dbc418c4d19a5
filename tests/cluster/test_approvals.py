"""Two nodes spend from one approval."""

import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from cluster.nodes import outcome, signing
from support.approvals import Office, ask, held_back, rule, sign, state
from support.daemon import wait_for
from support.keys import import_key
from support.store import create
from support.writers import new_key

REQUEST = {"key": {"id": "root"}, "data": b""}


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


@pytest.fixture
def nodes(start_node, url, office):
    return [start_node(url, office.table, rule("root")) for _ in range(2)]


class Signers:
    """Threads that sign at each node, singly and in batches, and count what they get."""

    def __init__(self, nodes):
        self.signatures = []
        self.signed = threading.Event()
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(2 * len(nodes))
        self._work = [self._pool.submit(self._sign, n, size) for n in nodes for size in (1, 2)]

    def _sign(self, node, size):
        api = node.connect()
        while not self._stop.wait(0.01):
            try:
                answers = (
                    api.SignBatch(requests=[REQUEST] * size).results
                    if size > 1
                    else [api.Sign(**REQUEST)]
                )
            except grpc.RpcError:
                continue
            for answer in answers:
                if answer.signature:
                    self.signatures.append(answer.signature)
                    self.signed.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for work in self._work:
            work.result()


def test_a_window_of_ten_gives_ten(nodes, office):
    create(nodes[0], "root")
    for _ in range(3):
        with Signers(nodes) as signers:
            asked = office.grant(nodes[1], ask(nodes[0].api, "root", uses=10), ["dns:ann"])
            office.grant(nodes[0], asked, ["dns:ben"])
            wait_for(lambda asked=asked: state(nodes[1].api, asked) == "spent", "the last use")
        assert len(signers.signatures) == 10


@pytest.mark.parametrize("rounds", [3, pytest.param(60, marks=pytest.mark.long)])
def test_with_kills_a_window_of_ten_never_gives_eleven(nodes, office, rounds):
    create(nodes[0], "root")
    chance = random.Random(rounds)
    counts = []
    for turn in range(rounds):
        victims = [nodes[turn % 2]] if turn % 3 else nodes
        asked = office.allow(nodes[0], "root", uses=10)
        with Signers(nodes) as signers:
            assert signers.signed.wait(120)
            time.sleep(chance.uniform(0, 0.02))
            for node in victims:
                node.process.send_signal(signal.SIGKILL)
            before = len(signers.signatures)
            for node in victims:
                node.restart(signal.SIGKILL)
            wait_for(lambda asked=asked: state(nodes[1].api, asked) == "spent", "the last use")
        assert [signing(node, "root") for node in nodes] == ["APPROVAL_REQUIRED"] * 2
        counts.append((before, len(signers.signatures)))
    print("signatures at the kill, and in the end:", counts)
    assert all(total <= 10 for _, total in counts), counts
    assert any(before < total for before, total in counts), "no kill fell within a window"


def test_one_approval_makes_one_change(nodes, office):
    create(nodes[0], "root")
    for _ in range(5):
        office.allow(nodes[0], "root", "update")
        with ThreadPoolExecutor(2) as pool:
            tries = [pool.submit(outcome, n.api.UpdateKey, key={"id": "root"}) for n in nodes]
        assert sorted(each.result() for each in tries) == ["APPROVAL_REQUIRED", "OK"]


def test_a_denial_and_a_twin_hold_on_the_other_node_at_once(nodes, office):
    first, second = nodes
    import_key(first.api, "twin", private := new_key())
    sign(second.api, "twin")
    import_key(first.api, "root", private)
    opened = office.allow(first, "root", uses=9)
    sign(second.api, "root")
    first.api.DenyApproval(id=opened)
    for key_id in ("root", "twin"):
        with held_back():
            sign(second.api, key_id)


def test_a_node_with_a_laxer_rule_opens_nothing_for_the_others(start_node, url, office):
    strict, lax = (start_node(url, office.table, rule("root", needed=n)) for n in (2, 1))
    create(strict, "root")
    asked = office.grant(lax, ask(lax.api, "root", uses=9), ["dns:ann"])
    assert [signing(node, "root") for node in (lax, strict)] == ["OK", "APPROVAL_REQUIRED"]
    office.grant(strict, asked, ["dns:ben"])
    sign(strict.api, "root")
