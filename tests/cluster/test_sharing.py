"""Two nodes on one etcd."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.nodes import outcome, signing
from observe.prometheus import Prometheus
from support import openssl
from support.api import ROOT, metric
from support.daemon import wait_for
from support.store import assert_signs, audited


@pytest.fixture
def nodes(start_node, url):
    return [start_node(url, flags=("--metrics", "127.0.0.1:0")) for _ in range(2)]


def test_a_change_on_one_node_holds_on_the_other(nodes, etcd):
    first, second = nodes
    for number in range(10):
        assert signing(second, f"k{number}") == "KEY_NOT_FOUND"
        assert_signs(second, first.api.CreateKey(id=f"k{number}", type="p256").key)

    # The keys are in the second node's cache, so only its following can bring it the news.
    etcd.compact()
    first.api.DisableKey(key={"id": "k0"})
    wait_for(lambda: signing(second, "k0") == "KEY_DISABLED", "the disabling")
    first.api.DeleteKey(key={"id": "k2"})
    wait_for(lambda: signing(second, "k2") == "KEY_DELETED", "the deletion")
    first.api.DeleteKey(key={"id": "k1"}, now=True)
    wait_for(lambda: signing(second, "k1") == "KEY_NOT_FOUND", "the destruction")
    assert_signs(first, second.api.CreateKey(id="k1", type="p384").key)
    assert len({node.api.GetStatus().audit_public_key for node in nodes}) == 1
    assert not list(first.folder.glob("keys.db"))


def test_a_session_key_that_loses_its_id_is_in_the_audit_log(nodes):
    first, second = nodes
    lost = first.api.CreateKey(id="k", type="p256", settings={"session": True}).key
    second.api.CreateKey(id="k", type="p256")

    def destructions():
        records = audited(first, "destroy")
        return [each for each in records if "whose ID a stored key has taken" in each["detail"]]

    [record] = wait_for(destructions, "the record")
    assert record["key_uid"] == lost.uid and not first.api.ListKeys(session=True).keys


def test_a_race_for_an_id_or_a_label_has_one_winner(nodes):
    def race(*requests):
        with ThreadPoolExecutor(2) as pool:
            calls = [node.api.CreateKey for node in nodes]
            return sorted(pool.map(lambda c, r: outcome(c, type="p256", **r), calls, requests))

    for n in range(15):
        assert race({"id": f"k{n}"}, {"id": f"k{n}"}) == ["KEY_EXISTS", "OK"]
        assert len({node.api.GetKey(key={"id": f"k{n}"}).key.uid for node in nodes}) == 1
        labelled = [{"id": f"{side}{n}", "settings": {"label": f"l{n}"}} for side in "ab"]
        assert race(*labelled) == ["LABEL_TAKEN", "OK"]
        assert race({"id": f"x{n}"}, {"id": f"y{n}"}) == ["OK", "OK"]


def test_a_daily_cap_holds_for_the_cluster(nodes):
    nodes[0].api.CreateKey(id="k", type="p256")
    nodes[0].cli("key", "update", "k", "--daily", "400")
    nodes[1].api.ListKeys()
    assert signing(nodes[1], "k") == "OK"
    nodes[1].restart()  # It gives back the rest of its block.

    def spend(node):
        count = 0
        while (result := signing(node, "k")) == "OK":
            count += 1
        assert result == "QUOTA_EXCEEDED"
        return count

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(spend, nodes * 2)) == 399


def test_a_rate_counts_for_each_node(nodes):
    nodes[0].api.CreateKey(id="k", type="p256", settings={"limits": {"rate": 1e-6, "burst": 2}})
    for node in nodes:
        assert [signing(node, "k") for _ in range(3)] == ["OK", "OK", "QUOTA_EXCEEDED"]


def test_the_command_spreads_its_signatures_and_fails_over(nodes):
    nodes[0].api.CreateKey(id="k", type="p256")
    both = ("--endpoint", ",".join(node.endpoint for node in nodes), "--timeout", "120")

    def sign():
        nodes[0].cli("sign", "--key", "k", *both, "-", input=b"")

    def counts():
        return [metric(n.api, "pudica_requests_total", method="Sign", code="OK") for n in nodes]

    # The choice is by chance, which misses a node once in 2**63 runs.
    for made in range(1, 65):
        sign()
        assert sum(counts()) == made
        if all(counts()):
            break
    assert all(counts())

    nodes[0].cli("seal")
    wait_for(
        lambda: sign() or metric(nodes[0].api, "pudica_errors_total", reason="SEALED"),
        "a signature that tries the sealed node first",
    )
    nodes[0].stop()
    nodes[0].cli("key", "disable", "k", *both)
    assert signing(nodes[1], "k") == "KEY_DISABLED"


def test_each_panel_of_the_nodes_dashboard_shows_both(nodes, tmp_path):
    panels = json.loads((ROOT / "deploy/grafana/pudica-nodes.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    assert targets
    for node in nodes:
        assert signing(node, "absent") == "KEY_NOT_FOUND"
    with Prometheus(tmp_path, *nodes, hurried=True) as prometheus:
        for target in targets:
            assert "{{instance}}" in target["legendFormat"]
            query = target["expr"].replace("$node", ".+").replace("$__rate_interval", "1m")
            wait_for(
                lambda q=query: len({s["metric"]["instance"] for s in prometheus.query(q)}) == 2,
                query,
            )


def test_the_newer_types_are_shared_too(nodes):
    first, second = nodes
    assert signing(second, "ed25519") == "KEY_NOT_FOUND"
    openssl.assert_signs(second, *openssl.create_newer_keys(first))
    first.api.DisableKey(key={"id": "ed25519"})
    wait_for(lambda: signing(second, "ed25519") == "KEY_DISABLED", "the disabling")
    second.api.EnableKey(key={"id": "ed25519"})
    wait_for(lambda: signing(first, "ed25519") == "OK", "the enabling")

    # Their rows differ in kind from a P-256 key's, so the two do not collide in the store.
    def create(node, key_type, key_id):
        return outcome(node.api.CreateKey, id=key_id, type=key_type)

    with ThreadPoolExecutor(2) as pool:
        for n in range(10):
            raced = pool.map(create, nodes, ["p256", "ed25519"], [f"k{n}"] * 2)
            assert sorted(raced) == ["KEY_EXISTS", "OK"]
