"""The custody of P-521, secp256k1 and Ed25519 keys, which have a kind of row to themselves."""

import hashlib
import json
import socket

import pytest
from callers.http2 import Connection
from support.api import metric, refused
from support.openssl import NEWER_TYPES, assert_signs, create_newer_keys, new_key
from support.store import (
    PASSPHRASE,
    config,
    create,
    entries,
    init,
    json_of,
    lines,
    offline,
    states,
    unseal,
    write_entries,
)


@pytest.mark.parametrize("name", NEWER_TYPES)
def test_offline_sealing(daemon, tmp_path, name):
    fingerprint = json_of(daemon, "store", "import-key", "-o", tmp_path / "pem")["fingerprint"]
    seal = ("key", "seal", "--json", "--import-key", tmp_path / "pem", "--fingerprint", fingerprint)
    pem, public = new_key(name)
    (tmp_path / "key").write_bytes(pem)
    for key_id, source in [(f"made-{name}", f"--type={name}"), (f"read-{name}", tmp_path / "key")]:
        sealed = json.loads(offline(*seal, source, "--id", key_id, "-o", tmp_path / key_id).stdout)
        daemon.cli("key", "import", key_id, tmp_path / key_id)
        key = daemon.api.GetKey(key={"id": key_id}).key
        assert key.type == name
        assert hashlib.sha256(key.public_key).hexdigest() == sealed["fingerprint"]
        assert_signs(daemon, key)
    assert key.public_key == public


def test_rotation_backup_and_restore(start_daemon):
    daemon = start_daemon(dev=False, config=config())
    init(daemon)
    keys = create_newer_keys(daemon) + create(daemon, "old")
    daemon.cli("store", "rotate", input=lines(PASSPHRASE))
    assert_signs(daemon, *keys)
    daemon.cli("backup", backup := daemon.folder / "backup")
    listed = json.loads(offline("restore", backup, "--check", "--json").stdout)["keys"]
    assert [(key["id"], key["type"]) for key in listed] == sorted((k.id, k.type) for k in keys)
    assert "4 keys" in offline("restore", backup, "--check").stdout

    for name in NEWER_TYPES:
        daemon.api.DeleteKey(key={"id": name}, now=True)
    assert states(daemon) == {"old": "enabled"}
    daemon.stop()
    offline("restore", backup, "--config", daemon.config, "--force")
    unseal(daemon.start())
    assert_signs(daemon, *keys)
    assert metric(daemon.api, "pudica_keys") == 4
    daemon.cli("store", "verify")


def test_the_two_kinds_share_ids_labels_and_pages(start_daemon):
    api = start_daemon().api
    types = dict(zip("abcdefg", ["ed25519", "p256", "p256", "ed25519"] * 2, strict=False))
    for key_id, name in types.items():
        api.CreateKey(id=key_id, type=name)
    for size in (1, 2, 3, 100):
        listed, token = [], None
        while token != "":
            page = api.ListKeys(page_size=size, page_token=token)
            listed, token = listed + [(key.id, key.type) for key in page.keys], page.next_page_token
        assert listed == list(types.items())

    for taken, other_type in [("a", "p256"), ("b", "ed25519")]:
        with refused("ALREADY_EXISTS", "KEY_EXISTS"):
            api.CreateKey(id=taken, type=other_type, settings={"label": "free"})
        with refused("ALREADY_EXISTS", "LABEL_TAKEN"):
            api.CreateKey(id="free", type=other_type, settings={"label": taken})
    for key_id in "aba":
        api.UpdateKey(key={"id": key_id}, label="web", move_label=True)
        assert api.Sign(key={"label": "web"}, data=b"").key_id == key_id


def test_a_client_without_a_user_agent_is_shown_none(start_daemon):
    """That is the first release's PKCS#11 module, which tests/upgrade runs."""
    daemon = start_daemon()
    *newer, last = create_newer_keys(daemon) + create(daemon, "z")
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(daemon.socket))
        Connection(raw).call("/pudica.v1.Pudica/ListKeys", b"")
        received = b""
        while last.public_key not in received:
            received += raw.recv(4096) or pytest.fail("the daemon hung up")
    assert [key.id for key in newer if key.public_key in received] == []
    assert len(daemon.api.ListKeys().keys) == 4


def test_a_damaged_one_can_be_destroyed(start_daemon):
    daemon = start_daemon()
    daemon.api.CreateKey(id="k", type="ed25519")
    daemon.stop()
    (name,) = (name for name in entries(daemon.folder) if name.endswith(b"/11/k"))
    write_entries(daemon.folder, {name: b"garbage"})
    assert states(daemon.start()) == {"k": "damaged"}
    daemon.cli("key", "delete", "k", "--now", "--yes")
    assert states(daemon) == {}
    daemon.cli("store", "verify")
