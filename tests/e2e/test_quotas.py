"""Quotas and overload, through the API. tests/unit/daemon has their arithmetic."""

import concurrent.futures
import signal
import time

import pytest
from leak.keys import key_of
from support.api import metric, pb, refused, trailer
from support.daemon import wait_for
from support.keys import import_key
from support.pki import Network, grant

SIGN = {"key": {"id": "k"}, "data": b""}
SLOW = {"key": {"id": "slow"}, "data": b""}


def signed(api, count, request=SIGN):
    return sum(bool(item.signature) for item in api.SignBatch(requests=[request] * count).results)


@pytest.fixture
def network(tmp_path):
    return Network(tmp_path)


@pytest.fixture
def serve(start_daemon, network):
    def start(more=""):
        config = network.table + grant("dns:*", "*", "use", "manage") + more
        daemon = start_daemon("--cores", "0", config=config)
        daemon.api.CreateKey(id="k", type="p256")
        import_key(daemon.api, "slow", key_of("rsa-4096"))
        return daemon

    return start


def test_each_identity_and_key_has_its_own_quota_and_the_stricter_wins(serve, network):
    daemon = serve(
        '[[quota]]\nidentities = ["dns:*"]\nrate = 0.001\nburst = 5\ncreations_per_minute = 1\n'
        '[[quota]]\nkeys = ["k"]\nrate = 0.001\nburst = 100\n'
    )
    daemon.api.UpdateKey(key={"id": "k"}, rate=1000, burst=8)
    first, second = (network.connect(daemon, name) for name in ("dns:first", "dns:second"))
    assert (signed(first, 10), signed(second, 10)) == (5, 3)
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "identity_rate of 'dns:first'") as caught:
        first.Sign(**SIGN)
    assert 500_000 < int(trailer(caught.value, "pudica-retry-after-ms")) <= 1_000_000
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "key_rate of 'k'"):
        second.Sign(**SIGN)
    assert signed(second, 10, SLOW) == 2  # What the key refused cost the identity nothing.
    assert metric(daemon.api, "pudica_quota_rejections_total") == 22

    first.CreateKey(id="one", type="p256")
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "identity_creations"):
        first.CreateKey(id="two", type="p256")

    daemon.reload(network.table + grant("dns:*", "*", "use"))
    assert signed(first, 10, SLOW) == 10


def test_a_rate_holds_under_concurrency(serve):
    api = serve().api
    api.UpdateKey(key={"id": "k"}, rate=100, burst=100)
    start = time.monotonic()

    def ask(_):
        total = 0
        while time.monotonic() < start + 2:
            total += signed(api, 20)
        return total

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        total = sum(pool.map(ask, range(4)))
    assert 100 < total <= 100 + 100 * (time.monotonic() - start)


def test_in_flight_counts_each_item_until_it_is_answered(serve):
    api = serve().api
    api.UpdateKey(key={"id": "k"}, in_flight=3)
    assert [signed(api, 10) for _ in range(3)] == [3, 3, 3]


@pytest.mark.parametrize(("how", "least"), [(signal.SIGKILL, 693), (signal.SIGTERM, 700)])
def test_a_daily_cap_outlasts_a_restart(serve, how, least):
    if time.time() % 86400 > 86400 - 300:
        pytest.skip("the day is about to turn")
    daemon = serve('[[quota]]\nkeys = ["k"]\ndaily = 700\n')
    before = signed(daemon.api, 101)
    api = daemon.restart(how).api
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert least <= before + sum(pool.map(lambda _: signed(api, 50), range(16))) <= 700
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "key_daily"):
        api.Sign(**SIGN)


def test_a_flood_is_shed_holds_up_nobody_and_ends_when_cancelled(serve, network):
    daemon = serve("[limits]\nqueue_ms = 100\n")
    flooder, polite = (network.connect(daemon, name) for name in ("dns:flood", "dns:polite"))
    polite.GetStatus()
    backlog = flooder.raw.SignBatch.future(pb.SignBatchRequest(requests=[SLOW] * 1024))
    # An audit checkpoint passes through the queue too.
    wait_for(lambda: metric(daemon.api, "pudica_queue_depth") > 10, "the backlog")
    with refused("RESOURCE_EXHAUSTED", "OVERLOADED", "retry in"):
        flooder.Sign(**SLOW)
    assert polite.Sign(**SLOW).signature
    assert backlog.cancel()
    wait_for(lambda: metric(daemon.api, "pudica_queue_depth") == 0, "the queue to empty")
    assert daemon.api.GetStatus().cores[0].operations < 1024


def test_generating_rsa_keys_holds_up_neither_signing_nor_other_changes(serve):
    api = serve().api
    requests = [pb.CreateKeyRequest(id=f"big-{i}", type="rsa-4096") for i in range(30)]
    waiting = [api.raw.CreateKey.future(request) for request in requests]
    api.CreateKey(id="small", type="p256")
    assert api.Sign(key={"id": "small"}, data=b"").signature
    assert sum(call.cancel() for call in reversed(waiting)) > 15
