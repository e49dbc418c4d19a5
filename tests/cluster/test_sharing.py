"""Two nodes on one etcd."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from cluster.etcd import Etcd
from support.api import refused, trailer
from support.daemon import BUILD, PUDICA, wait_for
from support.keys import verify

# The crash tests are left out too: they fork, which gRPC does not survive.
FOR_SQLITE_ALONE = [
    # These are about its files.
    "Rows.OneProcessHasTheStoreAtATime",
    "Rotation.LeavesNothingOfTheOldEpochInTheFiles",
    # A node may join etcd without an anchor, and other nodes move the store past its own. The
    # tests in Shared take the place of these, and docs/cluster.md says what is lost.
    "Rotation.CannotBeUndoneWithTheOldMasterKey",
    "Tampering.AnOldHeadCannotPoseAsTheAnchorsSuccessor",
    "Tampering.AnAnchorForAnOldDatabaseCannotBeMadeUp",
    "Tampering.AMissingOrStaleAnchorTakesAReanchoringThatIsRecorded",
    "Tampering.AChangeThatWasNeverAcknowledgedCannotBePlayedLater",
]


def outcome(call, **fields):
    try:
        call(**fields)
    except grpc.RpcError as error:
        return trailer(error, "pudica-reason")
    return "OK"


def signing(node, key_id):
    return outcome(node.api.Sign, key={"id": key_id}, data=b"")


def signs(node, key):
    verify(key, node.api.Sign(key={"id": key.id}, data=b"text").signature, b"text")


def secret(node):
    return ("--passphrase-file", node.folder / "passphrase")


@pytest.fixture
def nodes(start_node, url):
    return start_node(url), start_node(url)


@pytest.mark.parametrize(
    "tests",
    ["Shared.*", pytest.param("Rows.*:Tampering.*:Backups.*:Rotation.*", marks=pytest.mark.long)],
)
def test_the_stores_own_tests_pass_on_etcd(etcd, tests):
    chosen = f"--gtest_filter={tests}-{':'.join(FOR_SQLITE_ALONE)}"
    command = [BUILD / "tests/bin/store_test", "--gtest_brief=1", chosen]
    env = {**os.environ, "PUDICA_TEST_ETCD": etcd.members[0]}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-5000:]
    assert "PASSED  ] 0" not in result.stdout


def test_a_change_on_one_node_holds_on_the_other(nodes, etcd):
    first, second = nodes
    for number in range(10):
        assert signing(second, f"k{number}") == "KEY_NOT_FOUND"
        signs(second, first.api.CreateKey(id=f"k{number}", type="p256").key)
    etcd.compact()
    first.api.DisableKey(key={"id": "k0"})
    wait_for(lambda: signing(second, "k0") == "KEY_DISABLED", "the disabling")
    first.api.DeleteKey(key={"id": "k1"}, now=True)
    signs(first, second.api.CreateKey(id="k1", type="p384").key)
    assert len({node.api.GetStatus().audit_public_key for node in nodes}) == 1
    assert not list(first.folder.glob("keys.db"))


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


def test_the_recipes_of_the_manual(start_daemon, start_node, url):
    """From SQLite to etcd, a node replaced, a rotation, a restore, and back to SQLite."""
    single = start_daemon()
    key = single.api.CreateKey(id="k", type="p256").key
    backup, passphrase = single.folder / "backup", secret(single)
    single.cli("backup", backup)
    single.stop()

    single.cli("restore", backup, "--dev", single.folder, "--store", url, "--force", *passphrase)
    first = start_daemon("--store", url, folder=single.folder)
    root = json.loads(first.cli("status", "--json").stdout)["root"]
    second = start_node(url, f'root = "{root}"', passphrase=passphrase[1].read_text())

    def both_sign():
        for node in (first, second):
            signs(node, key)

    both_sign()
    first.cli("store", "rotate", *passphrase)
    signs(first, key)
    wait_for(lambda: second.api.GetStatus().sealed, "the other node to seal itself")
    second.cli("unseal", *passphrase)
    both_sign()
    assert second.api.GetStatus().master_key_epoch == 2

    second.cli("backup", single.folder / "later")
    second.api.DeleteKey(key={"id": "k"}, now=True)
    for node in (first, second):
        node.stop()
    place = ("--dev", first.folder, "--store", url, "--force")
    first.cli("restore", single.folder / "later", *place, *passphrase)
    for node in (first, second):
        node.start()
    both_sign()
    for node in (first, second):
        node.cli("store", "verify")
        node.cli("audit", "verify", node.folder / "audit")

    second.stop()
    second.cli("restore", single.folder / "later", "--dev", second.folder, "--force", *passphrase)
    signs(start_daemon(folder=second.folder, config=""), key)


def test_an_etcd_from_an_old_snapshot_is_refused_until_a_restore(start_node, tmp_path):
    with Etcd(tmp_path) as etcd:
        node = start_node(etcd.url(), "cutoff_seconds = 2")
        node.api.CreateKey(id="k", type="p256")
        etcd.ctl("snapshot", "save", tmp_path / "snapshot")
        node.api.DisableKey(key={"id": "k"})
        node.cli("backup", tmp_path / "backup")
        other = start_node(etcd.url())
        other.stop()
        etcd.go_back_to(tmp_path / "snapshot")

        wait_for(lambda: "rolled back" in node.log, "the alarm")
        wait_for(lambda: not node.api.GetStatus().serving, "the node to stop")
        with refused("UNAVAILABLE", "STORE_CUT_OFF", "rolled back"):
            node.api.Sign(key={"id": "k"}, data=b"")
        with pytest.raises(AssertionError, match="rolled back.*pudica restore"):
            node.restart()

        place = ("--dev", node.folder, "--store", etcd.url(), "--force")
        node.cli("restore", tmp_path / "backup", *place, *secret(node))
        root = node.start().api.GetStatus().root
        with pytest.raises(AssertionError, match="cannot be traced back"):
            other.start()
        other.config.write_text(f'store.root = "{root}"')
        assert signing(other.start(), "k") == "KEY_DISABLED"


def test_etcd_with_mutual_tls(start_node, tmp_path):
    ca = tmp_path / "ca"
    for words in (
        ["init"],
        ["issue", "etcd", "--server", "--ip", "127.0.0.1"],
        ["issue", "client"],
    ):
        subprocess.run([PUDICA, "ca", words[0], ca, *words[1:]], check=True)
    trust = f'etcd_ca = "{ca}/ca.pem"'
    own = (f'etcd_certificate = "{ca}/client.pem"', f'etcd_key = "{ca}/client.key"')
    with Etcd(tmp_path, ca=ca) as etcd:
        node = start_node(etcd.url(), trust, *own)
        signs(node, node.api.CreateKey(id="k", type="p256").key)
        with pytest.raises(AssertionError, match="needs etcd_certificate, etcd_key and etcd_ca"):
            start_node(etcd.url(), *own)
