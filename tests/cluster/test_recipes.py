"""The commands of docs/guide/cluster.md, on daemons that start sealed."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from cluster.etcd import NO_SYNC, Etcd
from cluster.nodes import HASTY, PATIENT, outcome, signing
from e2e.clients.recipes import blocks
from support import store
from support.daemon import PUDICA, Daemon, wait_for
from support.store import assert_signs, create, refusal_to_start


def set_in_store(node, name, value):
    kept = re.sub(rf"^\s*{name} = .*\n", "", node.config.read_text(), flags=re.M)
    node.config.write_text(kept + (f'\n{name} = "{value}"\n' if value else ""))


def follow(recipe, one, *others):
    """Runs each line of the recipe where its comment says. This test is systemd and the editor."""
    places = {"one node": [one], "each other node": others, "every node": [one, *others]}
    root = None
    for line in blocks(recipe, "guide/cluster.md")[0].splitlines():
        command, place = re.fullmatch(r"(.*?) +# on ([a-z ]+).*", line).groups()
        for node in places[place]:
            if command == "systemctl start pudicad":
                node.start()
            elif command == "systemctl stop pudicad":
                node.stop()
            elif command == "editor /etc/pudica/pudicad.toml":
                set_in_store(node, "root", root)
            else:
                result = subprocess.run(
                    ["sh", "-c", command.replace("/etc/pudica", str(node.folder))],
                    cwd=node.folder,
                    env={**node.env, "PATH": f"{PUDICA.parent}:{os.environ['PATH']}"},
                    input=store.PASSPHRASE,
                    capture_output=True,
                    text=True,
                )
                assert result.returncode == 0, result.stderr
                root = next(iter(re.findall(r"\d+:[0-9a-f]{96}", result.stdout)), root)


@pytest.fixture
def host():
    """host(url) gives a Daemon that is not started yet."""
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        made = []

        def make(url, cutoff=PATIENT):
            config = store.config(cutoff)
            made.append(Daemon(Path(tempfile.mkdtemp(dir=folder)), config=config, dev=False))
            set_in_store(made[-1], "etcd", url)
            return made[-1]

        yield make
        running = [node for node in made if node.process and node.process.poll() is None]
        assert not [node.log for node in running if node.stop() != 0]


def test_a_store_moves_to_etcd_lives_there_and_moves_back(host, url):
    first = host(None).start()
    store.init(first)
    (key,) = create(first, "k")

    def assert_all_sign(*nodes, epoch):
        for node in nodes:
            assert_signs(node, key)
            assert node.api.GetStatus().master_key_epoch == epoch
            node.cli("store", "verify")

    first.cli("backup", first.folder / "keys.backup")
    set_in_store(first, "etcd", url)
    follow("Restore a backup", first)
    lost = host(url)
    follow("Add or replace a node", first, lost)
    assert_all_sign(first, lost, epoch=1)

    lost.process.kill()
    lost.process.wait()
    second = host(url)
    follow("Add or replace a node", first, second)
    assert_all_sign(first, second, epoch=1)

    follow("Rotate the master key", first, second)
    assert_all_sign(first, second, epoch=2)

    # A node that was away for the rotation is told of it as a new one is.
    assert "another master key" in store.failure(
        lost.start(), "unseal", input=store.lines(store.PASSPHRASE)
    )
    lost.stop()
    follow("Add or replace a node", first, lost)
    assert_all_sign(lost, epoch=2)
    lost.stop()

    second.api.DeleteKey(key={"id": "k"}, now=True)
    follow("Restore a backup", first, second)
    assert_all_sign(first, second, epoch=1)
    for node in (first, second):
        node.cli("audit", "verify", node.folder / "audit")

    (later,) = create(first, "later")
    second.cli("backup", second.folder / "keys.backup")
    for name in ("etcd", "root"):
        set_in_store(second, name, None)
    follow("Restore a backup", second)
    assert_signs(second, key, later)
    assert (second.folder / "keys.db").exists() and not second.api.GetStatus().root


def test_an_etcd_from_an_old_snapshot_is_refused_until_a_restore(host, tmp_path):
    with Etcd(tmp_path, NO_SYNC) as etcd:
        first, second, new = host(etcd.url()).start(), host(etcd.url(), HASTY), host(etcd.url())
        store.init(first)
        create(first, "k")
        etcd.ctl("snapshot", "save", tmp_path / "snapshot")
        first.api.DisableKey(key={"id": "k"})
        first.cli("backup", first.folder / "keys.backup")
        follow("Add or replace a node", first, second)
        set_in_store(new, "root", first.api.GetStatus().root)
        etcd.go_back_to(tmp_path / "snapshot")

        def change():
            return outcome(first.api.CreateKey, id="refused", type="p256")

        wait_for(lambda: change() == "STORE_ROLLED_BACK", "the refusal of a change")
        wait_for(lambda: "rolled back" in second.log, "the alarm")
        wait_for(lambda: signing(second, "k") == "STORE_CUT_OFF", "the node to stop")
        assert not second.api.GetStatus().serving
        first.stop()
        for node in (first, new):
            assert re.search("rolled back.*pudica restore", refusal_to_start(node))

        follow("Restore a backup", first, second)
        assert signing(first, "k") == "KEY_DISABLED"
        wait_for(lambda: signing(second, "k") == "KEY_DISABLED", "the node to serve")
        assert "cannot be traced back" in refusal_to_start(new)
