"""`pudica key recover`: one key out of a backup."""

import json

import pytest
from e2e.approvals.test_programs import settings_of
from leak.keys import key_of, pem_of
from leak.records import KEY_TYPES
from support.api import ROOT, pb, refused
from support.approvals import Office, held_back, rule, sign
from support.pki import Holder, Network, grant
from support.shares import giving, init_split
from support.store import assert_signs, audited, config, create, json_of, offline, states

FIXTURES = ROOT / "tests/fixtures"
RELEASED = FIXTURES / "release-cbeb494"
FROM_RELEASE = ("--from", RELEASED / "backup", "--passphrase-file", RELEASED / "recovery-key")
# A recovered key is a new one to its store.
NEW = ("uid", "create_time", "provenance", "quota_use")


def back_up(daemon, name="backup"):
    """Returns the options that recover from it."""
    daemon.cli("backup", daemon.folder / name)
    return "--from", daemon.folder / name, "--passphrase-file", daemon.folder / "passphrase"


def get(daemon, key_id):
    return daemon.api.GetKey(key={"id": key_id}).key


def destroy(daemon, key_id):
    daemon.api.DeleteKey(key={"id": key_id}, now=True)


def lasting(key):
    for field in NEW:
        key.ClearField(field)
    return key


def recover(daemon, *arguments):
    return daemon.cli("key", "recover", *arguments, text=True)


def failure(daemon, *arguments, status=1, input=b""):
    """The one line of an error. A slow reading of the backup tells of its progress before it."""
    result = daemon.cli(*arguments, check=False, input=input)
    assert (result.returncode, result.stdout) == (status, b""), result.stderr
    (line,) = (each for each in result.stderr.decode().splitlines() if "Records read" not in each)
    return line


def dress_up(daemon, key_id):
    """Imports a key that has every setting."""
    holder = Holder.root().issue(ca=True).issue()
    daemon.cli("key", "import", key_id, "-", input=pem_of(holder.key) + holder.pem)
    limits = {"rate": 500.5, "burst": 50, "in_flight": 5, "daily": 9000}
    names = {
        "pkcs11_id": b"\1\2",
        "pkcs11_label": b"\xff private",
        "public_key_names": {"label": b"public", "id": b"\3"},
        "certificate_names": {"label": b"leaf", "id": b"\4"},
    }
    key = daemon.api.UpdateKey(key={"id": key_id}, label="Clé 'racine'", **limits, **names).key
    assert len(key.certificate_chain) == 2
    return key


def test_every_type_comes_back_after_a_rotation(start_daemon):
    daemon = start_daemon()
    for key_type in KEY_TYPES:
        if key_type in ("rsa-3072", "rsa-4096"):  # They take long to make.
            daemon.cli("key", "import", key_type, "-", input=pem_of(key_of(key_type)))
        else:
            daemon.api.CreateKey(id=key_type, type=key_type)
    daemon.cli("key", "update", "rsa-2048", "--allow", "sign,decrypt")
    keys, source = daemon.api.ListKeys().keys, back_up(daemon)
    daemon.cli("store", "rotate", *source[2:])
    for key in keys:
        destroy(daemon, key.id)
        assert "pudica: " not in recover(daemon, key.id, *source).stderr
        back = get(daemon, key.id)
        assert back.uid != key.uid and back.provenance == pb.PROVENANCE_IMPORTED
        assert lasting(back) == lasting(key)
    assert_signs(daemon.restart(), *keys)


def test_it_keeps_its_names_chain_and_limits_and_is_recorded(start_daemon):
    daemon = start_daemon()
    key, source = dress_up(daemon, "root"), back_up(daemon)
    (later,) = create(daemon, "later")
    destroy(daemon, "root")
    uid = json_of(daemon, "key", "recover", "root", *source)["uid"]
    (record,) = audited(daemon, "recover")
    assert (record["event"], record["key"], record["key_uid"]) == ("management", "root", uid)
    backup = json_of(daemon, "restore", "--check", *source[1:])
    for fact in (
        f"backup='{source[1]}' backup_store={backup['store_id']}",
        f"backup_time={backup['create_time']} backup_generation={backup['generation']}",
        "opened_with='slot 'passphrase''",
        f"earlier_uid={key.uid}",
        "daily=9000",
        "pkcs11_id=0102",
        " unverified: backup=",
    ):
        assert fact in record["detail"]
    assert lasting(get(daemon, "root")) == lasting(key)
    assert_signs(daemon, key, later)


def test_an_envelope_takes_it_all_to_another_store(start_daemon, tmp_path):
    home, away = start_daemon(), start_daemon()
    key, source = dress_up(home, "root"), back_up(home)
    home.stop()
    offer = json_of(away, "store", "import-key", "-o", tmp_path / "import.pem")
    envelope = tmp_path / "envelope"
    target = "--import-key", tmp_path / "import.pem", "-o", envelope, "--fingerprint"
    command = "key", "recover", "root", *source, *target
    assert "fingerprint" in offline(*command, "0" * 64, status=1).stderr and not envelope.exists()
    assert "key import" in offline(*command, offer["fingerprint"], "--label", "x", status=2).stderr
    assert "pudica key import root" in offline(*command, offer["fingerprint"]).stdout
    assert "exists already" in offline(*command, offer["fingerprint"], status=1).stderr

    sealed = envelope.read_bytes()
    with refused("INVALID_ARGUMENT", "BAD_ENVELOPE"):
        away.api.ImportKey(id="root", envelope=sealed.replace(b"racine", b"raisin"))
    for changed in ({"settings": {"limits": {"daily": 9001}}}, {"id": "other"}):
        with refused("INVALID_ARGUMENT", "ENVELOPE_TERMS"):
            away.api.ImportKey(**{"id": "root", "envelope": sealed} | changed)
    away.cli("key", "import", "root", envelope)
    assert lasting(get(away, "root")) == lasting(key) and audited(away, "recover")
    assert_signs(away, key)


@pytest.mark.parametrize(
    "folder",
    sorted(path.parent for path in FIXTURES.glob("*/backup")),
    ids=lambda folder: folder.name,
)
def test_each_key_of_a_released_backup_comes_back(start_daemon, folder):
    daemon = start_daemon()
    source = "--from", folder / "backup", "--passphrase-file", folder / "recovery-key"
    then = json.loads((folder / "keys.json").read_text())
    assert then
    for old in (each for each in then if not each["id"].startswith("long-label-")):
        new = json_of(daemon, "key", "recover", old["id"], *source)
        same = old.keys() - {*NEW, "state", "destroy_time"}
        assert {name: new[name] for name in same} == {name: old[name] for name in same}
        assert new["state"] == ("enabled" if old["state"] == "enabled" else "disabled")
        if new["state"] == "enabled":
            assert_signs(daemon, get(daemon, old["id"]))


@pytest.mark.parametrize("state", ["disabled", "deleted"])
def test_a_key_that_was_out_of_use_comes_back_disabled(start_daemon, state):
    daemon = start_daemon()
    said = recover(daemon, state, *FROM_RELEASE).stderr
    assert f"was {state} in the backup" in said and f"pudica key enable {state}" in said
    with refused("FAILED_PRECONDITION", "KEY_DISABLED"):
        daemon.api.Sign(key={"id": state}, data=b"")
    assert_signs(daemon, daemon.api.EnableKey(key={"id": state}).key)


def test_an_id_or_label_that_is_taken_has_a_way_out(start_daemon):
    daemon = start_daemon()
    key = daemon.api.CreateKey(id="k", type="p256", settings={"label": "Root"}).key
    source = back_up(daemon)
    # These are told before any secret is asked for.
    assert "exists in the store" in failure(daemon, "key", "recover", "k", *source[:2])
    daemon.api.DeleteKey(key={"id": "k"})
    assert "pudica key restore k" in failure(daemon, "key", "recover", "k", *source[:2])
    copy = "key", "recover", "k", *source, "--label", "Old root", "--as"
    assert "still has this key, as 'k'" in failure(daemon, *copy, "old")

    destroy(daemon, "k")
    newer = daemon.api.CreateKey(id="k", type="p256", settings={"label": "Root"}).key
    assert "--as NEW_ID" in failure(daemon, "key", "recover", "k", *source)
    said = failure(daemon, "key", "recover", "k", *source, "--as", "old")
    assert "the label 'Root'" in said and "--label" in said
    daemon.cli(*copy, "old")
    assert get(daemon, "old").public_key == key.public_key and get(daemon, "k") == newer
    destroy(daemon, "k")
    assert "still has this key, as 'old'" in failure(daemon, "key", "recover", "k", *source)
    assert states(daemon) == {"old": "enabled"}


@pytest.mark.parametrize("origin", ["created", "imported"])
def test_an_older_backup_does_not_undo_what_was_tightened(start_daemon, origin):
    daemon = start_daemon(config='[[quota]]\nkeys = "k"\nin_flight = 3')
    if origin == "created":
        daemon.api.CreateKey(id="k", type="rsa-2048")
    else:
        daemon.cli("key", "import", "k", "-", input=pem_of(key_of("rsa-2048")))
    daemon.cli("key", "update", "k", "--allow", "sign,raw")
    unlimited = back_up(daemon, "unlimited")
    daemon.cli("key", "update", "k", "--allow", "sign")
    destroy(daemon, "k")
    assert "fewer operations" in recover(daemon, "k", *unlimited).stderr
    assert get(daemon, "k").allowed_operations == [pb.OPERATION_SIGN]

    daemon.cli("key", "update", "k", "--daily", "100", "--rate", "50")
    limited = back_up(daemon, "limited")
    daemon.cli("key", "update", "k", "--daily", "10", "--rate", "0")
    destroy(daemon, "k")
    assert "stricter limits" in failure(daemon, "key", "recover", "k", *limited, "--daily", "101")
    assert "stricter limits" in recover(daemon, "k", *limited, "--daily", "99").stderr
    assert get(daemon, "k").limits == pb.Limits(daily=10, rate=50)
    assert "daily=10" in audited(daemon, "recover")[-1]["detail"]

    # Nor does another ID, which the config's quota does not name.
    destroy(daemon, "k")
    recover(daemon, "k", *unlimited, "--as", "second")
    assert get(daemon, "second").limits == pb.Limits(daily=10, rate=50, in_flight=3)
    daemon.cli("key", "update", "second", "--daily", "5")
    destroy(daemon, "second")
    recover(daemon, "k", *unlimited, "--as", "third")
    assert get(daemon, "third").limits.daily == 5


def test_it_needs_the_roles_that_an_import_would(start_daemon, tmp_path):
    network = Network(tmp_path)
    daemon = start_daemon(config=network.table + grant("dns:m", "p*", "manage"))
    manager = network.connect(daemon, "dns:m")
    offer = json_of(daemon, "store", "import-key", "-o", tmp_path / "import.pem")
    target = "--import-key", tmp_path / "import.pem", "--fingerprint", offer["fingerprint"]

    def send(key_id, new_id, **settings):
        command = "key", "recover", key_id, "--as", new_id, *FROM_RELEASE, *target, "-o", "-"
        return manager.ImportKey(id=new_id, envelope=daemon.cli(*command).stdout, settings=settings)

    # For limits, for a label outside the grant, and for a key from another's ID.
    for ids in (("p256", "p256"), ("p384", "p384"), ("after-rotation", "p-mine")):
        with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
            send(*ids)
    assert send("p384", "p384", label="p384").key.pkcs11_id == b"\1\2"


def test_bad_input_is_named_and_changes_nothing(start_daemon, tmp_path):
    daemon = start_daemon()
    command = "key", "recover"
    secret = FROM_RELEASE[2:]
    assert "restore --check" in failure(daemon, *command, "destroyed", *FROM_RELEASE)
    assert "label of 'p384'" in failure(daemon, *command, "Clé de test", "--as", "k", *FROM_RELEASE)
    assert "no key ID" in failure(daemon, *command, "a b", *FROM_RELEASE, status=2)
    assert "slot" in failure(daemon, *command, "p256", *FROM_RELEASE[:2], input=b"a wrong one\n")
    assert "--import-key" in failure(daemon, *command, "p256", *FROM_RELEASE, "-o", "x", status=2)
    whole = (RELEASED / "backup").read_bytes()
    for damaged, said in ((whole[:-1], "cut short"), (b"text", "not a Pudica backup")):
        assert said in failure(daemon, *command, "p256", "--from", "-", *secret, input=damaged)
    for at in (len(whole) // 2, -1):
        flipped = bytearray(whole)
        flipped[at] ^= 1
        assert "backup" in failure(daemon, *command, "p256", "--from", "-", *secret, input=flipped)
    assert not states(daemon)
    daemon.cli(*command, "p256", "--from", "-", *secret, input=whole)
    daemon.cli("seal")
    assert "unseal" in failure(daemon, *command, "p384", *FROM_RELEASE)


def test_three_of_five_shares_bring_a_key_back_and_two_do_not(start_daemon):
    daemon = start_daemon(dev=False, config=config())
    files = init_split(daemon)
    (key,) = create(daemon, "root")
    command = "key", "recover", "root", *back_up(daemon)[:2]
    daemon.cli("store", "rotate", *giving(files, 1, 2, 3))
    destroy(daemon, "root")
    assert "3" in failure(daemon, *command, *giving(files, 2, 4)) and not states(daemon)
    daemon.cli(*command, *giving(files, 2, 4, 5))
    assert_signs(daemon, key)
    assert "shares 2, 4, 5" in audited(daemon, "recover")[0]["detail"]


def test_it_is_no_way_round_an_approval_rule(start_daemon, tmp_path):
    office = Office(tmp_path)
    daemon = start_daemon(config=office.table + rule("root", actions=["use"]))
    create(daemon, "root")
    source = back_up(daemon)
    office.allow(daemon, "root", uses=5)
    destroy(daemon, "root")
    assert "[[approval]]" in failure(daemon, "key", "recover", "root", *source, "--as", "free")
    recover(daemon, "root", *source)
    with held_back():  # The window was for the old uid.
        sign(daemon.api, "root")


@pytest.mark.parametrize("pattern", ["root-*", "*"])
def test_a_key_that_had_two_ids_before_its_rule_comes_back(start_daemon, pattern):
    daemon = start_daemon(config="")
    for key_id in ("root-old", "root-new"):
        daemon.cli("key", "import", key_id, "-", input=pem_of(key_of("p256")))
    destroy(daemon, "root-old")
    source = back_up(daemon)
    daemon.reload(rule(pattern, actions=["use"]))
    destroy(daemon, "root-new")
    recover(daemon, "root-new", *source)
    with held_back():
        sign(daemon.api, "root-new")


def test_it_goes_only_to_the_store_that_is_meant(start_daemon, tmp_path):
    network = Network(tmp_path)
    daemon = start_daemon(config=network.table + grant("dns:m", "*", "manage", "admin"))
    daemon.env |= {
        f"PUDICA_{k.upper()}": v for k, v in settings_of("dns:m", daemon, network).items()
    }
    command = "key", "recover", "p256", *FROM_RELEASE
    assert "store_identity" in failure(daemon, *command, status=2)
    identity = json_of(daemon, "status")["store_identity"]
    daemon.env["PUDICA_STORE_IDENTITY"] = "0" * 64
    assert "impostor" in failure(daemon, *command)
    daemon.env["PUDICA_STORE_IDENTITY"] = identity
    daemon.cli(*command)
