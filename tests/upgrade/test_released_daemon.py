"""The first release's daemon meets what today's has stored: beside it on etcd, or after it."""

import secrets
import subprocess
from pathlib import Path

import pytest
from cluster.etcd import NO_SYNC, Etcd
from cluster.nodes import PATIENT, secret, signing
from e2e.clients.cryptoki import P256, ck, fails, initialized, mechanism
from e2e.clients.pki import ISSUER, der
from support.api import metric
from support.approvals import Office, rule
from support.daemon import BUILD, PUDICA, wait_for
from support.openssl import NEWER_TYPES, assert_signs, create_newer_keys, new_key
from support.shares import giving, share_files, split_options
from support.store import (
    PASSPHRASE,
    config,
    create,
    entries,
    failure,
    init,
    lines,
    refusal_to_start,
    states,
    unseal,
)

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

CERTIFICATE = {"owner": "team", "id": "issuer", "der": der(ISSUER.certificate)}


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd"), NO_SYNC) as running:
        yield running


@pytest.fixture
def nodes(start_daemon, etcd, release, tmp_path_factory):
    """A released node, which made the store, and one of today."""
    url = etcd.url(f"/{secrets.token_hex(4)}")

    def start(build):
        folder = tmp_path_factory.mktemp("n")
        (folder / "passphrase").write_text("the same on every node")
        settings = f"[store]\n{PATIENT}"
        return start_daemon("--store", url, folder=folder, config=settings, build=build)

    return start(release / "build"), start(BUILD)


def become(daemon, build):
    daemon.stop()
    daemon.build = build
    daemon.command[0] = build / "bin/pudicad"
    return daemon.start()


def test_a_cluster_is_upgraded_node_by_node(nodes):
    old, new = nodes
    known = create(old, "before") + create(new, "since")
    newer = create_newer_keys(new)
    new.api.CreateCertificate(certificate=CERTIFICATE)
    new.api.CreateKey(id="session", type="p256", settings={"session": True})
    known += create(old, "after")

    assert_signs(old, *known)
    assert states(old) == {key.id: "enabled" for key in known}
    for name in NEWER_TYPES:
        assert signing(old, name) == "KEY_NOT_FOUND"
        assert "no key" in failure(old, "key", "delete", name, "--now", "--yes")
    old.cli("store", "verify")
    assert metric(old.api, "pudica_store_damaged_reads_total") == 0

    # It cannot reseal them, so it rotates nothing. A new node can, and the old one follows.
    root = new.api.GetStatus().root
    assert "not authentic" in failure(old, "store", "rotate", *secret(old))
    assert new.api.GetStatus().root == root
    new.cli("store", "rotate", *secret(new))
    wait_for(lambda: old.api.GetStatus().sealed, "the news of the rotation")
    old.cli("unseal", *secret(old))
    assert_signs(old, *known)

    for node in (new, become(old, BUILD)):
        assert_signs(node, *known, *newer)
        assert [each.id for each in node.api.ListCertificates().certificates] == ["issuer"]


def test_an_id_that_it_gives_again_means_one_key_and_loses_none(nodes):
    old, new = nodes
    first = new.api.CreateKey(id="k", type="ed25519").key
    (second,) = create(old, "k")
    assert [key.uid for key in new.api.ListKeys().keys] == [second.uid]
    assert "gave the ID 'k' to a second key" in new.log
    assert_signs(new, second)

    new.api.DeleteKey(key={"id": "k", "uid": second.uid}, now=True)
    assert_signs(new, first)
    new.api.UpdateKey(key={"id": "k"}, label="k")
    assert new.api.Sign(key={"label": "k"}, data=b"").key_uid == first.uid


def test_a_label_that_it_gives_again_stays_where_it_went(nodes):
    old, new = nodes
    new.api.CreateKey(id="first", type="ed25519", settings={"label": "web"})
    old.api.CreateKey(id="second", type="p256", settings={"label": "web"})
    new.api.DeleteKey(key={"id": "first"}, now=True)
    for node in nodes:
        assert node.api.Sign(key={"label": "web"}, data=b"").key_id == "second"


def test_a_key_that_it_changes_loses_only_its_other_pkcs11_names(nodes):
    old, new = nodes
    key = new.api.CreateKey(id="k", type="p256", settings={"pkcs11_label": b"\xff"}).key
    assert new.api.FindKeys(pkcs11_label=b"\xff").keys
    assert_signs(old, key)
    old.api.UpdateKey(key={"id": "k"}, in_flight=5)
    assert not new.api.FindKeys(pkcs11_label=b"\xff").keys
    assert_signs(new, key)


def test_going_back_and_forth_with_sqlite_and_backups(start_daemon, release):
    daemon = start_daemon(dev=False, config=config())
    init(daemon)
    newer, known = create_newer_keys(daemon), create(daemon, "known")
    pem = new_key("ed25519")[0]
    daemon.cli("key", "import", "gone", "-", "--daily=7", input=pem)
    daemon.api.DeleteKey(key={"id": "gone"}, now=True)
    daemon.api.CreateCertificate(certificate=CERTIFICATE)
    daemon.cli("backup", daemon.folder / "by-today")

    unseal(become(daemon, release / "build"))
    daemon.cli("backup", daemon.folder / "by-release")
    failure(daemon, "store", "rotate", input=lines(PASSPHRASE))
    for backup in (daemon.folder / "by-today", daemon.folder / "by-release"):
        daemon.stop()
        daemon.cli("restore", backup, "--check", input=lines(PASSPHRASE))
        restore = ("restore", backup, "--config", daemon.config, "--force")
        daemon.cli(*restore, input=lines(PASSPHRASE))
        unseal(daemon.start())
        assert states(daemon) == {"known": "enabled"}
        assert_signs(daemon, *known)
        daemon.cli("store", "verify")

        unseal(become(daemon, BUILD))
        assert_signs(daemon, *known, *newer)
        assert daemon.api.ListCertificates().certificates[0].der == CERTIFICATE["der"]
        daemon.cli("key", "import", "gone", "-", input=pem)
        assert daemon.api.GetKey(key={"id": "gone"}).key.limits.daily == 7
        become(daemon, release / "build")


def test_today_s_pkcs11_module_imports_to_it_and_names_what_it_lacks(start_daemon, release, capfd):
    daemon = start_daemon(build=release / "build")
    key = {"CLASS": ck.CKO_PRIVATE_KEY, "TOKEN": True, "VALUE": b"k" * 32}
    with initialized(daemon.endpoint) as session:
        private = session.create(KEY_TYPE=ck.CKK_EC, EC_PARAMS=P256, **key)
        assert "sending the key unbound" in capfd.readouterr().err
        assert len(session.run("Sign", mechanism("ECDSA"), private, b"digest")) == 64
        for kind, oid in ("EC", "06052b8104000a"), ("EC_EDWARDS", "06032b6570"):
            curve = {"KEY_TYPE": getattr(ck, f"CKK_{kind}"), "EC_PARAMS": bytes.fromhex(oid)}
            with fails("CKR_CURVE_NOT_SUPPORTED"):
                session.create(**curve, **key)
            with fails("CKR_CURVE_NOT_SUPPORTED"):
                session.generate(f"{kind}_KEY_PAIR_GEN", curve, TOKEN=True)
            assert capfd.readouterr().err.count("needs a newer pudicad") == 2


def test_its_purge_leaves_a_newer_key_in_the_queue(start_daemon, release):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("faketime is not installed")
    daemon = start_daemon()
    newer = daemon.api.CreateKey(id="newer", type="ed25519").key
    create(daemon, "known")
    for name in ("newer", "known"):
        daemon.api.DeleteKey(key={"id": name})

    today = daemon.env
    daemon.env = today | {"LD_PRELOAD": library, "FAKETIME": "+30d", "DONT_FAKE_MONOTONIC": "1"}
    become(daemon, release / "build")
    wait_for(lambda: not daemon.api.ListKeys().keys, "the purge")
    daemon.env = today
    become(daemon, BUILD)
    queued = [name for name in entries(daemon.folder) if b"/7/" in name]
    assert [name.rpartition(b"/")[2] for name in queued] == [b"newer"]
    daemon.api.RestoreKey(key={"id": "newer"})
    assert_signs(daemon, newer)


def test_an_import_of_a_newer_key_is_told_to_upgrade(start_daemon, release):
    old = start_daemon(build=release / "build")
    old.build = BUILD  # for the command
    for key_type in NEWER_TYPES:
        refused = old.cli("key", "import", "k", "-", input=new_key(key_type)[0], check=False)
        assert refused.returncode == 1
        assert f"does not know {key_type} keys; upgrade" in refused.stderr.decode()


def test_the_release_keeps_a_split_slot(start_daemon, release, tmp_path):
    daemon = start_daemon(dev=False, config=config(), build=release / "build")
    init(daemon)
    (key,) = create(daemon, "root")

    def today(*arguments, **options):
        command = [PUDICA, *arguments]
        done = subprocess.run(command, env=daemon.env, capture_output=True, check=True, **options)
        return done.stderr

    add = "slot", "add", "shares", *split_options(tmp_path / "shares")
    assert b"older than split slots" in today(*add, input=lines(PASSPHRASE))
    files = share_files(tmp_path / "shares")
    assert b"shares (split, 3 of 5)" in daemon.cli("slot", "list").stdout
    daemon.cli("slot", "remove", "recovery", input=lines(PASSPHRASE))
    daemon.cli("store", "rotate", input=lines(PASSPHRASE))
    daemon.cli("backup", tmp_path / "backup")
    daemon.stop()
    restore = "restore", tmp_path / "backup", "--config", daemon.config, "--force"
    daemon.cli(*restore, input=lines(PASSPHRASE))
    assert "wrong passphrase" in failure(daemon.start(), "unseal", input=files[1].read_bytes())
    assert b"older than split slots" in today("unseal", *giving(files, 1, 2, 3))
    assert_signs(daemon, key)

    # The released `pudica` does not know the rule, and today's daemon holds it to it.
    become(daemon, BUILD).cli("unseal", *giving(files, 3, 4, 5))
    daemon.build = release / "build"
    for change in ("slot", "remove", "shares (split, 3 of 5)"), ("store", "rotate"):
        assert "only with shares" in failure(daemon, *change, input=lines(PASSPHRASE))
    assert_signs(daemon, key)


def test_it_ignores_approvals_but_leaves_them_whole(start_daemon, release, tmp_path):
    office = Office(tmp_path)
    settings = office.table + rule("root")
    daemon = start_daemon(config=settings)
    create(daemon, "root")
    opened = office.allow(daemon, "root", uses=2)

    def go_back():
        daemon.config.write_text(office.table)
        return become(daemon, release / "build")

    def go_on():
        daemon.config.write_text(settings)
        return become(daemon, BUILD)

    assert signing(go_back(), "root") == "OK"
    daemon.cli("store", "verify")
    daemon.cli("store", "rotate", *secret(daemon))
    daemon.cli("backup", tmp_path / "backup")
    daemon.config.write_text(settings)
    assert "`approval` is no setting" in refusal_to_start(daemon)
    assert signing(go_on(), "root") == "OK"
    assert daemon.api.GetApproval(id=opened).approval.used == 1

    go_back().stop()
    place = ("--store", daemon.folder / "keys.db", "--force")
    daemon.cli("restore", tmp_path / "backup", *place, *secret(daemon))
    assert signing(go_on(), "root") == "APPROVAL_REQUIRED"
