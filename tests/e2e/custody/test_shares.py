"""Split slots: making them, opening them, and what they keep others from changing."""

import itertools
import json
import shutil
import socket
import subprocess
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from e2e.clients.recipes import blocks
from e2e.custody.test_formats import assert_has_the_keys
from e2e.custody.test_master_key import on_a_terminal
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from leak.records import cmac, derive
from leak.store import fields_of, hkdf, open_first_slot, open_slot
from support.api import ROOT
from support.daemon import PUDICA, Daemon
from support.shares import (
    collecting,
    combine,
    giving,
    init_split,
    line_of,
    point_of,
    share_files,
    split_options,
)
from support.store import (
    PASSPHRASE,
    assert_signs,
    audited,
    config,
    create,
    entries,
    failure,
    init,
    json_of,
    lines,
    offline,
    refusals,
    unseal,
)

RELEASED = ROOT / "tests/fixtures/release-cbeb494"
PROMPT = (b"First share: ", b"give up: ")


@pytest.fixture
def blank(start_daemon):
    return start_daemon(dev=False, config=config())


@pytest.fixture(scope="module")
def split(start_module_daemon):
    """Its slots never change."""
    daemon = start_module_daemon(dev=False, config=config())
    daemon.files = init_split(daemon)
    daemon.lines = {number: file.read_text().strip() for number, file in daemon.files.items()}
    (daemon.key,) = create(daemon, "root")
    daemon.cli("backup", daemon.folder / "backup")
    return daemon


@pytest.fixture
def sealed(split):
    split.cli("seal")
    return split


def is_sealed(daemon):
    return daemon.api.GetStatus().sealed


def slot_warnings(daemon):
    return [each for each in daemon.api.GetStatus().warnings if "one person" in each]


def mistype(line, at):
    return line[:at] + ("2" if line[at] == "3" else "3") + line[at + 1 :]


def test_init_makes_one_slot_and_private_files(split):
    (slot,) = json_of(split, "slot", "list")
    assert {"name": "shares", "kind": "split", "threshold": 3, "shares": 5}.items() <= slot.items()
    assert not slot_warnings(split)
    store = split.api.GetStatus().store_id
    assert audited(split, "init")[0]["detail"] == f"store {store}, slot 'shares' (3 of 5 shares)"
    assert (split.folder / "shares").stat().st_mode & 0o777 == 0o700
    for number, file in split.files.items():
        assert file.stat().st_mode & 0o777 == 0o600
        label = f"pudica:{store[:8]}:shares:{number}:"
        assert file.read_text() == line_of(label, point_of(file.read_text())[1]) + "\n"


def test_every_three_of_five_unseal_and_no_two_do(sealed):
    for two in itertools.combinations(sealed.files, 2):
        assert "needs 3 shares, and has 2" in failure(sealed, "unseal", *giving(sealed.files, *two))
        assert is_sealed(sealed)
    for some in [*itertools.combinations(sealed.files, 3), (1, 2, 3, 4, 5)]:
        sealed.cli("unseal", *giving(sealed.files, *reversed(some)))
        assert_signs(sealed, sealed.key)
        record = audited(sealed, "unseal")[-1]
        assert record["detail"] == f"slot 'shares', shares {', '.join(map(str, sorted(some)))}"
        sealed.cli("seal")
    assert "WRONG_SECRET" in refusals(sealed, "unseal")


def test_the_mathematics_and_not_a_count_keeps_two_shares_out(split):
    header = fields_of(entries(split.folder)[b"header"])
    points = dict(map(point_of, split.lines.values()))

    def secret(numbers):
        return combine({number: points[number] for number in numbers})

    (root,) = {secret(three) for three in itertools.combinations(points, 3)}
    master_key, _ = open_slot(header, root)
    assert derive(master_key, b"checked")[:16] == header[3][:16]
    fewer = [*itertools.combinations(points, 2), *itertools.combinations(points, 1)]
    assert len({root, *map(secret, fewer)}) == 1 + len(fewer)


def test_a_bad_share_is_named(sealed, tmp_path):
    good = sealed.lines[3]
    label, value = good[: good.rindex(":") + 1], point_of(good)[1]
    cases = {
        mistype(good, len(label)): "mistyped: check group 1 ",
        mistype(good, len(label) + 38): "mistyped: check group 7 ",
        mistype(good, len(good) - 1): "mistyped: check group 12 ",
        mistype(good, len(label) - 2): "mistyped: its checksum is wrong",
        good[:-1]: "mistyped: after its last colon it has 59 ",
        good[:-1] + "U": "mistyped",
        good.replace(":3:", ":3"): "mistyped: it must start",
        good * 9: "mistyped",
        sealed.lines[1]: "share 1 of slot 'shares' is repeated",
        line_of("pudica:00000000:shares:3:", value): "foreign: it is of store 00000000",
        line_of(label.replace("shares", "other"), value): "has no such split slot",
        line_of(label, bytes(32)): "foreign: it is from another time",
        line_of(label.replace(":3:", ":4:"), value): "foreign",
        line_of(label.replace(":3:", ":6:"), value): "foreign",
        line_of(label.replace(":3:", ":0:"), value): "no share has that number",
        "": "holds no share",
    }
    for line, expected in cases.items():
        (tmp_path / "bad").write_text(line)
        message = failure(sealed, "unseal", *giving(sealed.files, 1, 2), tmp_path / "bad")
        assert expected in message and f"'{tmp_path}/bad'" in message
        assert not any(group in message for group in good[len(label) :].split("-"))
    assert "never the share" in failure(sealed, "unseal", "--share-file", good, status=2)
    assert "only shares" in failure(sealed, "unseal")
    assert "only shares" in failure(sealed, "unseal", input=lines(PASSPHRASE))
    assert is_sealed(sealed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shares_as_people_copy_and_save_them(sealed, tmp_path, encoding):
    label, _, digits = sealed.lines[1].rpartition(":")
    by_hand = f" {label.upper()} : {digits.lower().replace('0', 'o').replace('1', 'l')} "
    text = ["# For Alice", by_hand.replace("-", " "), "", sealed.lines[2].replace("-", "\u2013")]
    (tmp_path / "two").write_text("\r\n".join(text), encoding)
    sealed.cli("unseal", "--share-file", tmp_path / "two", "--share-file", sealed.files[5])
    assert not is_sealed(sealed)


def test_a_holder_checks_a_copy_without_the_daemon(split):
    found = json.loads(offline("share", "check", "--json", secret=split.lines[4]).stdout)
    assert found == {"store": split.api.GetStatus().store_id[:8], "slot": "shares", "number": 4}
    copy = mistype(split.lines[4], -3)
    assert "group 12" in offline("share", "check", secret=copy, status=1).stderr


def test_holders_type_in_turn(sealed):
    typed = sealed.lines
    turns = [typed[5], mistype(typed[1], -3), typed[5], typed[1], typed[3]]
    status, shown = on_a_terminal(sealed, ["unseal"], [f"{line}\n" for line in turns], PROMPT)
    assert status == 0 and not is_sealed(sealed)
    assert "mistyped" in shown and "repeated" in shown and "shares 1, 3, 5" in shown
    assert not any(line[-11:] in shown for line in turns)


def test_the_terminal_waits_only_so_long(sealed):
    first = f"{sealed.lines[1]}\n"
    status, shown = on_a_terminal(sealed, ["unseal"], [first, "\n"], PROMPT)
    assert status == 1 and "too few shares" in shown
    status, shown = on_a_terminal(sealed, ["unseal", "--share-timeout", "1"], [first], PROMPT)
    assert status == 1 and "time for shares ran out" in shown and is_sealed(sealed)


def test_restore_and_reanchor_take_shares(split, start_daemon):
    backup, folder = split.folder / "backup", split.folder / "other"
    folder.mkdir()
    place = "--config", Daemon(folder, config=config()).config
    two = offline("restore", backup, *place, *giving(split.files, 1, 2), status=1)
    assert "too few" in two.stderr
    piped = "\n".join(split.lines[number] for number in (1, 2, 3))
    assert "1 key of" in offline("restore", "--check", backup, secret=piped).stdout
    offline("restore", backup, *place, *giving(split.files, 2, 4, 5))
    (folder / "keys.db.anchor").unlink()
    offline("store", "reanchor", *place, *giving(split.files, 1, 3, 4))

    other = start_daemon(folder=folder, dev=False, config=config())
    other.cli("unseal", *giving(split.files, 1, 2, 3))
    assert_signs(other, split.key)
    assert audited(other, "restore")[0]["detail"].endswith("with slot 'shares', shares 2, 4, 5")
    assert audited(other, "reanchor")[0]["detail"].endswith("with slot 'shares', shares 1, 3, 4")


def test_init_checks_its_options_and_overwrites_no_share(blank, tmp_path):
    for wrong in (
        split_options(tmp_path, 3, 4),
        split_options(tmp_path, 3, 1),
        split_options(tmp_path, 33, 2),
        split_options(tmp_path)[:4],
        split_options(tmp_path)[2:],
        (*split_options(tmp_path), "--passphrase-file", "any"),
    ):
        failure(blank, "init", *wrong, status=2)
    (tmp_path / "share-4.txt").write_text("another store's")
    assert "exists already" in failure(blank, "init", *split_options(tmp_path))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["another store's"]
    assert not blank.api.GetStatus().initialized

    blank.cli("init", *split_options(tmp_path / "most", 32, 32))
    most = share_files(tmp_path / "most")
    blank.cli("seal")
    assert "has 31" in failure(blank, "unseal", *giving(most, *range(2, 33)))
    blank.cli("unseal", *giving(most, *most))


def test_holders_change_and_rotation_keeps_the_slot(blank, tmp_path):
    old = init_split(blank)
    (key,) = create(blank, "root")
    blank.cli("backup", tmp_path / "backup")
    reshare = "slot", "reshare", "shares", *split_options(tmp_path / "new", 3, 2)
    assert "too few" in failure(blank, *reshare, *giving(old, 1, 2))
    assert b"revokes" in blank.cli(*reshare, *giving(old, 1, 2, 4)).stderr
    new = share_files(tmp_path / "new")
    assert "another time" in failure(blank, "store", "rotate", *giving(old, 1, 2, 4))
    blank.cli("store", "rotate", *giving(new, 1, 2))

    # Share 3 took no part in the rotation.
    blank.restart().cli("unseal", *giving(new, 2, 3))
    assert_signs(blank, key)
    offline("restore", tmp_path / "backup", "--check", *giving(old, 3, 4, 5))
    done = [audited(blank, action)[0]["detail"] for action in ("slot-add", "slot-remove", "rotate")]
    assert done == [
        "slot 'shares' (2 of 3 shares), with slot 'shares', shares 1, 2, 4",
        "slot 'shares' (3 of 5 shares), with slot 'shares', shares 1, 2, 4",
        "epoch 2, with slot 'shares', shares 1, 2",
    ]


def test_after_a_failed_reshare_the_old_shares_are_to_be_kept(blank, tmp_path):
    old, place = init_split(blank), tmp_path / "shares.sock"
    reshare = "slot", "reshare", "shares", *split_options(tmp_path / "new"), *giving(old, 1, 2)
    with collecting(blank, place, *reshare) as process:
        blank.cli("seal")
        offline("share", "give", place, *giving(old, 3))
        assert "keep them and all earlier secrets" in process.stderr.read()
    blank.cli("unseal", *giving(old, 1, 2, 3))


def test_two_split_slots_and_the_way_back_to_a_passphrase(blank, tmp_path):
    first = init_split(blank)
    blank.cli("slot", "add", "Safe", *split_options(tmp_path / "b", 2, 2), *giving(first, 1, 2, 3))
    second = share_files(tmp_path / "b")
    mixed = failure(blank, "store", "rotate", "--share-file", first[1], second[2])
    assert "the shares before it are of slot 'shares'" in mixed
    assert "stays" in failure(blank, "slot", "remove", "shares", *giving(first, 1, 2, 3))
    blank.cli("slot", "remove", "shares", *giving(second, 1, 2))

    both = second[1].read_bytes() + second[2].read_bytes()
    spare = both + second[1].read_bytes()
    assert "is a share" in failure(blank, "slot", "add", "mine", input=spare, status=2)
    added = blank.cli("slot", "add", "mine", "--argon2-memory", "1", input=both + lines(PASSPHRASE))
    assert b"one person" in added.stderr and "mine" in slot_warnings(blank)[0]
    assert "wrong passphrase" in failure(blank, "slot", "remove", "Safe", input=both + b"guess\n")
    blank.cli("slot", "remove", "Safe", input=both + lines(PASSPHRASE))
    assert not slot_warnings(blank)
    blank.cli("store", "rotate", input=lines(PASSPHRASE))


def test_a_released_store_takes_a_split_slot_as_the_guide_says(blank, tmp_path):
    blank.stop()
    for file in blank.folder.glob("keys.db*"):
        file.unlink()
    shutil.rmtree(blank.folder / "audit")
    shutil.copytree(RELEASED, blank.folder, dirs_exist_ok=True)
    unseal(blank.start())
    others = [slot["name"] for slot in json_of(blank, "slot", "list")]
    for name in set(others) - {"passphrase", "recovery"}:
        blank.cli("slot", "remove", name, input=lines(PASSPHRASE))

    def run(block, **options):
        script = block.replace("/run/new-shares", str(tmp_path / "new"))
        env = blank.env | {"PATH": f"{PUDICA.parent}:{blank.env['PATH']}"}
        subprocess.run(["sh", "-ec", script], env=env, cwd=tmp_path, check=True, **options)

    add, retire = blocks("Split an existing store", "guide/shares.md")
    run(add, input=lines(PASSPHRASE))
    files = share_files(tmp_path / "new")
    assert "passphrase, recovery" in slot_warnings(blank)[0]
    unseal(blank.restart())
    assert "passphrase, recovery" in slot_warnings(blank)[0]

    run(retire, input=b"".join(files[n].read_bytes() for n in (1, 2, 3, 2, 3, 4, 3, 4, 5)))
    assert not slot_warnings(blank)
    assert "only shares" in failure(blank.restart(), "unseal", input=lines(PASSPHRASE))
    blank.cli("unseal", *giving(files, 1, 3, 5))
    assert_has_the_keys(blank)


def field(number, value):
    """Of a protobuf message."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value) & 127 | 128, len(value) >> 7]) + value


def test_the_daemon_takes_no_change_without_shares(blank, tmp_path):
    init(blank)
    added = "slot", "add", "shares", *split_options(tmp_path / "shares")
    blank.cli(*added, input=lines(PASSPHRASE))
    for change in (
        ("slot", "remove", "shares"),
        ("slot", "remove", "recovery"),
        ("slot", "add", "mine", *split_options(tmp_path / "mine")),
        ("slot", "reshare", "shares", *split_options(tmp_path / "mine")),
        ("store", "rotate"),
    ):
        assert "only with shares" in failure(blank, *change, input=lines(PASSPHRASE))

    # Another client need not ask first. This one keeps the passphrase's slot alone.
    stored = entries(blank.folder)[b"header"]
    header = fields_of(stored)
    master_key, _ = open_first_slot(header, PASSPHRASE.encode())
    changed = b"".join(field(*each) for each in (header | {2: header[2] + 1}).items())
    mac_input = b"header".ljust(16, b"\0") + header[1] + sha256(changed).digest()
    tagged = changed + cmac(derive(master_key, b"storage")[32:], mac_input)

    def refusal(consent, next_master=b""):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(f"{blank.socket}.control")
            connection.send(field(4, field(1, tagged) + field(2, next_master) + field(3, consent)))
            return fields_of(fields_of(connection.recv(65536)).get(2, b"")).get(2)

    points = dict(point_of(file.read_text()) for file in share_files(tmp_path / "shares").values())
    slots = [
        each.data for each in UnknownFieldSet(Empty.FromString(stored)) if each.field_number == 4
    ]
    salt = fields_of(fields_of(slots[-1])[1])[2]

    def consent(secret, message):
        key = Ed25519PrivateKey.from_private_bytes(hkdf(secret, salt, b"pudica slot consent"))
        return key.sign(b"pudica next header" + message)

    for wrong in b"", consent(master_key, changed), consent(combine(points), stored):
        assert refusal(wrong) == refusal(wrong, b"a next master key") == b"SHARES_NEEDED"
    assert entries(blank.folder)[b"header"] == stored
    assert refusals(blank, "slot-remove")[0] == "SHARES_NEEDED"
    # The control: nothing but the holders' signature was missing, and it serves once.
    assert refusal(consent(combine(points), changed)) is None
    assert [slot["name"] for slot in json_of(blank, "slot", "list")] == ["passphrase"]
    assert refusal(consent(combine(points), changed)) == b"CONFLICT"
