"""What each release stored still opens whole, and is as docs/design/store.md says.

Each release adds a folder to tests/fixtures, with tests/fixtures/make. The folders that are there
never change.
"""

import json
import shutil
import struct
import tempfile
from hashlib import sha256
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from leak.records import cmac, derive
from leak.store import fields_of, hkdf, open_first_slot
from support.api import ROOT
from support.daemon import Daemon
from support.store import (
    PASSPHRASE,
    assert_signs,
    audited,
    config,
    entries,
    json_of,
    lines,
    offline,
    refusal_to_start,
    unseal,
)


def sets_with(pattern):
    """Runs a test on each folder of tests/fixtures that has such a file."""
    found = sorted({file.parent for file in (ROOT / "tests/fixtures").glob(f"*/{pattern}")})
    assert found, pattern
    return pytest.mark.parametrize("folder", found, ids=lambda each: each.name, indirect=True)


@pytest.fixture
def folder(request):
    """A copy, where a socket's name is short enough."""
    with tempfile.TemporaryDirectory(prefix="pudica-") as name:
        yield shutil.copytree(request.param, Path(name, "copy"))


@pytest.fixture
def serve(folder, start_daemon):
    def start(secret=PASSPHRASE):
        daemon = start_daemon(folder=folder, dev=False, config=config())
        unseal(daemon, secret)
        return daemon

    return start


def assert_key_signs(daemon, key_id, fingerprint):
    key = daemon.api.GetKey(key={"id": key_id}).key
    assert sha256(key.public_key).hexdigest() == fingerprint
    assert_signs(daemon, key)


def assert_has_the_keys(daemon):
    daemon.cli("store", "verify")
    expected = json.loads((daemon.folder / "keys.json").read_text())
    found = json_of(daemon, "key", "list")
    assert [{name: key[name] for name in expected[0]} for key in found] == expected
    for key in expected:
        reference = {"id": key["id"]}
        assert daemon.api.GetKey(key={"label": key["label"]}).key.id == key["id"]
        namesakes = daemon.api.FindKeys(pkcs11_id=bytes.fromhex(key["pkcs11_id"])).keys
        assert [each.id for each in namesakes] == [key["id"]]
        if key.get("certificates"):
            chain = daemon.api.GetKey(key=reference).key.certificate_chain
            certified = x509.load_pem_x509_certificates((daemon.folder / "chain.pem").read_bytes())
            assert [x509.load_der_x509_certificate(each) for each in chain] == certified
        if key["state"] == "deleted":
            daemon.api.RestoreKey(key=reference)
        if key["state"] != "enabled":
            daemon.api.EnableKey(key=reference)
        assert_key_signs(daemon, key["id"], key["fingerprint"])
    daemon.cli("store", "verify")


@sets_with("keys.db")
def test_the_store_opens(serve):
    assert_has_the_keys(serve())


@sets_with("backup")
def test_the_backup_restores(folder, serve):
    for file in folder.glob("keys.db*"):
        file.unlink()
    recovery_key = (folder / "recovery-key").read_text()
    offline("restore", folder / "backup", "--store", folder / "keys.db", secret=recovery_key)
    assert_has_the_keys(serve(recovery_key))


@sets_with("second-passphrase")
def test_every_slot_opens_before_and_after_a_rotation(folder, serve):
    daemon = serve()
    files = [*folder.glob("*-passphrase"), *folder.glob("*recovery-key")]
    assert len(files) + 1 == len(json_of(daemon, "slot", "list"))

    def unseal_with_each():
        for file in files:
            daemon.cli("seal")
            daemon.cli("unseal", "--passphrase-file", file)

    unseal_with_each()
    daemon.cli("store", "rotate", input=lines(PASSPHRASE))
    unseal_with_each()
    assert_has_the_keys(daemon)


@sets_with("envelope")
def test_the_envelope_imports(folder, serve):
    daemon = serve()
    daemon.cli("key", "import", "sealed-offline", folder / "envelope")
    fingerprint = (folder / "envelope-fingerprint").read_text().strip()
    assert_key_signs(daemon, "sealed-offline", fingerprint)


@sets_with("audit")
def test_the_audit_log_verifies_and_goes_on(folder, serve):
    then = json.loads((folder / "audit.json").read_text())
    assert then["files"] > 1

    def verdict():
        mark = f"{then['signed_through']}:{then['signed_hash']}"
        options = ("--key", folder / "audit.pem", "--through", mark, "--strict", "--json")
        return json.loads(offline("audit", "verify", *options, folder / "audit").stdout)

    assert then.items() <= verdict().items()
    daemon = serve()
    daemon.api.Sign(key={"id": "p256"}, data=b"")
    daemon.stop()
    now = verdict()
    assert now["first"] == 1
    assert then["last"] < audited(daemon, "Sign")[-1]["seq"] <= now["signed_through"]


@sets_with("keys.db")
@pytest.mark.parametrize(
    ("offset", "patch", "text"),
    [(60, b"\0\0\1\0", "upgrade Pudica"), (68, b"else", "not a Pudica store")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(folder, offset, patch, text):
    with (folder / "keys.db").open("r+b") as file:
        file.seek(offset)
        file.write(patch)
    before = {file: file.read_bytes() for file in folder.glob("keys.db*")}
    daemon = Daemon(folder, dev=False, config=config())
    assert text in refusal_to_start(daemon)
    restore = ("restore", folder / "backup", "--config", daemon.config, "--force")
    assert text in offline(*restore, status=1).stderr
    assert {file: file.read_bytes() for file in folder.glob("keys.db*")} == before


class Reader:
    """docs/design/store.md in Python. Fields go by their numbers in stored.proto."""

    def __init__(self, header):
        self.store_id = fields_of(header)[1]
        self.master_key, _ = open_first_slot(fields_of(header), PASSPHRASE.encode())

    def untagged(self, domain, tagged):
        key = derive(self.master_key, b"storage", bytes(16))[32:]
        message = tagged[:-16]
        assert (
            cmac(key, domain.ljust(16, b"\0") + self.store_id + sha256(message).digest())
            == tagged[-16:]
        )
        return message

    def rows(self, stored, head, digest):
        page = stored[b"page/%b/%b" % (head[7], digest.hex().encode())]
        assert sha256(page).digest() == digest
        level, rest = page[0], page[1:]
        while rest:
            end = 2 + int.from_bytes(rest[:2], "little")
            key, payload, rest = rest[2:end], rest[end : end + 32], rest[end + 32 :]
            if level > 0:
                yield from self.rows(stored, head, payload)
                continue
            entry = stored[b"row/%b/%d/%b" % (head[8], key[0], key[1:])]
            row = fields_of(self.untagged(b"row", entry))
            assert (bytes([row[4]]) + row[5], row[1] + struct.pack("<QQ", row[2], row[3])) == (
                key,
                payload,
            )
            yield entry

    def backup_rows(self, data):
        frames, at = [], 8
        while at < len(data):
            size = int.from_bytes(data[at : at + 4], "little")
            frames.append(data[at + 4 : (at := at + 4 + size)])
        digest = sha256(data[: 12 + len(frames[0])]).digest()
        private = X25519PrivateKey.from_private_bytes(
            hkdf(self.master_key, self.store_id, b"pudica backup key")
        )
        agreed = private.exchange(X25519PublicKey.from_public_bytes(fields_of(frames[0])[2]))
        cipher = AESGCM(hkdf(agreed, digest, b"pudica backup"))
        for number, box in enumerate(frames[1:]):
            chunk = cipher.decrypt(struct.pack("<QI", number, 0), box, digest)
            if box is frames[-1]:
                self.untagged(b"backup", digest + fields_of(chunk)[2])
            else:
                yield from (field.data for field in UnknownFieldSet(Empty.FromString(chunk)))
            digest = sha256(digest + box).digest()


@sets_with("keys.db")
def test_the_documented_format_is_the_real_one(folder):
    stored = entries(folder)
    reader = Reader(stored[b"header"])
    head = fields_of(reader.untagged(b"head", stored[b"head"]))
    assert head[5] == sha256(stored[b"header"]).digest()
    anchor = (folder / "keys.db.anchor").read_bytes()
    assert anchor[96:] == fields_of(stored[b"header"])[3][:16]
    anchor = reader.untagged(b"anchor", anchor[:96])
    assert (
        anchor[:64]
        == b"PDKA\1\0\0\0" + head[2] + struct.pack("<Q", head[3]) + sha256(stored[b"head"]).digest()
    )

    rows = list(reader.rows(stored, head, head[6]))
    assert sorted(rows) == sorted(
        value for name, value in stored.items() if name.startswith(b"row/")
    )
    assert sum(name.startswith(b"page/") for name in stored) > 1
    assert list(reader.backup_rows((folder / "backup").read_bytes())) == rows
