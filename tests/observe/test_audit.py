"""The audit log of a real daemon, and `pudica audit`."""

import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.pki import ISSUER, der
from support.api import SERVICE, pb, refused
from support.daemon import PUDICA, wait_for
from support.keys import import_key
from support.store import audit_lines, audit_records

ME = f"uid:{os.geteuid()}"
KEY = {"id": "k"}


def records(daemon, event):
    return [record for record in audit_records(daemon) if record["event"] == event]


def save_key(daemon):
    path = daemon.folder / "audit.pem"
    path.write_bytes(daemon.cli("audit", "key").stdout)
    return path


def verify(key, *arguments):
    """With no daemon to ask."""
    command = [PUDICA, "audit", "verify", "--key", key, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_use_and_change_is_recorded_before_its_reply(start_daemon):
    daemon = start_daemon()
    api = daemon.api
    key = api.CreateKey(id="k", type="rsa-2048").key
    daemon.cli("key", "update", "k", "--allow", "sign,decrypt,raw")
    request = pb.SignRequest(key=KEY, data=b"text")
    number = bytes(255) + b"\2"

    def decrypt():
        with refused("INVALID_ARGUMENT", "DECRYPTION_FAILED"):
            api.Decrypt(key=KEY, ciphertext=number)

    uses = {
        "Sign": lambda: api.raw.Sign(request),
        "SignBatch": lambda: api.SignBatch(requests=[request]),
        "SignStream": lambda: list(
            api.raw.SignStream(iter([pb.SignStreamRequest(request=request)]))
        ),
        "Decrypt": decrypt,
        "RawRsa": lambda: api.RawRsa(key=KEY, input=number),
    }
    for action, call in uses.items():
        call()
        last = records(daemon, "use")[-1]
        digest = hashlib.sha256(b"text" if "Sign" in action else number).hexdigest()
        expected = {"action": action, "who": ME, "key": "k", "key_uid": key.uid, "digest": digest}
        assert expected.items() <= last.items()
        assert last["outcome"] == ("DECRYPTION_FAILED" if action == "Decrypt" else "OK")

    api.CreateKey(id="brief", type="p256", settings={"session": True})
    name = {"owner": "k", "id": "ca"}
    changes = {
        "StoreSessionKey": lambda: api.StoreSessionKey(key={"id": "brief"}, id="kept"),
        "CreateCertificate": lambda: api.CreateCertificate(
            certificate={**name, "der": der(ISSUER.certificate)}
        ),
        "UpdateCertificate": lambda: api.UpdateCertificate(**name, pkcs11_label=b"new"),
        "DeleteCertificate": lambda: api.DeleteCertificate(**name),
        "CreateKey": lambda: api.CreateKey(id="made", type="p256"),
        "ImportKey": lambda: import_key(api, "brought", ec.generate_private_key(ec.SECP256R1())),
        "UpdateKey": lambda: api.UpdateKey(key=KEY, label="new"),
        "DisableKey": lambda: api.DisableKey(key=KEY),
        "EnableKey": lambda: api.EnableKey(key=KEY),
        "DeleteKey": lambda: api.DeleteKey(key=KEY),
        "RestoreKey": lambda: api.RestoreKey(key=KEY),
        "Backup": lambda: daemon.cli("backup", daemon.folder / "backup"),
    }
    for action, call in changes.items():
        call()
        assert {"action": action, "who": ME}.items() <= records(daemon, "management")[-1].items()

    # So that a new call cannot be added without deciding whether it is audited.
    reads = ("Get", "Find", "List", "Suggest", "Verify")
    calls = {method.name for method in SERVICE.methods if not method.name.startswith(reads)}
    tested_in_e2e = {"RequestApproval", "GrantApproval", "DenyApproval"}
    assert calls == uses.keys() | changes.keys() | tested_in_e2e


def test_the_control_socket_is_audited_and_old_logs_outlive_rotation_and_restore(start_daemon):
    daemon = start_daemon(new_store=True)
    secret = ("--passphrase-file", daemon.folder / "passphrase")
    key = save_key(daemon)
    daemon.cli("backup", daemon.folder / "backup")
    daemon.cli("slot", "add", "spare", "--generate", *secret)
    daemon.cli("slot", "remove", "spare", *secret)
    daemon.cli("store", "rotate", *secret)
    daemon.cli("seal")
    assert daemon.cli("unseal", "--passphrase-file", "-", input=b"no\n", check=False).returncode
    daemon.cli("unseal", *secret)
    daemon.reload()
    daemon.stop()
    daemon.cli("restore", daemon.folder / "backup", "--dev", daemon.folder, "--force", *secret)
    daemon.start().stop()

    actions = [record["action"] for record in records(daemon, "management")]
    assert " ".join(actions) == (
        "init Backup slot-add slot-remove rotate seal unseal reload restore unseal"
    )
    assert [(r["action"], r["outcome"]) for r in records(daemon, "refusal")] == [
        ("unseal", "WRONG_SECRET")
    ]
    assert verify(key, "--strict", daemon.folder / "audit").returncode == 0


def test_the_documented_format_is_enough_to_verify_it(start_daemon):
    daemon = start_daemon()
    label = 'Zoë "q" \\ },"event":"checkpoint'
    with refused("NOT_FOUND"):
        daemon.api.Sign(key={"label": label}, data=b"")
    with refused("INVALID_ARGUMENT"):
        daemon.api.DisableKey(key={"id": "a\nb\x1b[2J"})
    public = serialization.load_pem_public_key(save_key(daemon).read_bytes())
    daemon.stop()

    hashes_so_far = ["0" * 64]
    for line in audit_lines(daemon):
        record = json.loads(line)
        assert (record["seq"], record["prev"]) == (len(hashes_so_far), hashes_so_far[-1])
        hashes_so_far.append(hashlib.sha256(line).hexdigest())
    for each in records(daemon, "checkpoint"):
        covers = each["covers"]
        text = f"pudica audit checkpoint 1 {covers} {hashes_so_far[covers]} {each['time']}"
        public.verify(bytes.fromhex(each["signature"]), text.encode(), ec.ECDSA(hashes.SHA256()))
    assert covers == records(daemon, "stop")[-1]["seq"]
    assert [r["key"] for r in records(daemon, "refusal")] == [label, "a\nb\x1b[2J"]


def test_no_caller_can_name_the_audit_key(start_daemon):
    daemon = start_daemon()
    audit_key = daemon.api.GetStatus().audit_public_key
    assert not daemon.api.ListKeys().keys
    for name in ({"id": "audit-key"}, {"label": "audit-key"}):
        with refused("NOT_FOUND"):
            daemon.api.Sign(key=name, data=b"")
    assert daemon.api.CreateKey(id="audit-key", type="p256").key.public_key != audit_key
    daemon.api.DeleteKey(key={"id": "audit-key"}, now=True)
    assert daemon.restart().api.GetStatus().audit_public_key == audit_key


def test_a_flood_of_refusals_is_counted_in_a_few_lines(start_daemon):
    daemon = start_daemon()
    for batch in range(5):
        requests = [{"key": {"id": f"k{batch}-{i}"}, "data": b""} for i in range(1000)]
        daemon.api.SignBatch(requests=requests)
    daemon.stop()
    assert sum(record["count"] for record in records(daemon, "refusal")) == 5000
    assert len(audit_lines(daemon)) < 60


def test_signing_stops_while_the_log_cannot_be_written(start_daemon):
    # The limit leaves room for the store's files, and none for a log that is already as large.
    daemon = start_daemon()
    api = daemon.api
    for key_id in ("k", "stolen"):
        api.CreateKey(id=key_id, type="p256")
    log = next((daemon.folder / "audit").iterdir())
    while log.stat().st_size < 400_000:
        api.SignBatch(requests=[{"key": KEY, "data": b""}] * 200)
    signed = len(records(daemon, "use"))

    def limit(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(log.stat().st_size)
    with refused("UNAVAILABLE", "AUDIT_FAILED"):
        api.Sign(key=KEY, data=b"")
    with refused("UNAVAILABLE", "AUDIT_FAILED"):
        api.CreateKey(id="unseen", type="p256")
    api.DisableKey(key={"id": "stolen"})
    assert not api.GetStatus().serving

    limit(resource.RLIM_INFINITY)
    wait_for(lambda: api.GetStatus().serving, "the log to recover")
    api.Sign(key=KEY, data=b"")
    assert len(records(daemon, "use")) == signed + 1
    assert records(daemon, "management")[-1]["key"] == "stolen"
    daemon.cli("audit", "verify", log.parent)


def test_verify_names_what_a_crash_left_unsigned(start_daemon):
    daemon = start_daemon(config="audit.checkpoint_seconds = 3600")
    key, folder = save_key(daemon), daemon.folder / "audit"
    daemon.api.CreateKey(id="k", type="p256")
    daemon.api.Sign(key=KEY, data=b"")
    daemon.stop(signal.SIGKILL)
    last = len(audit_lines(daemon))
    assert f"No checkpoint covers yet: records {last - 1} to {last}" in verify(key, folder).stdout
    assert verify(key, "--strict", folder).returncode == 1
    daemon.start().stop()
    verdict = json.loads(verify(key, "--json", folder).stdout)
    assert verdict["ok"]
    assert verdict["uncovered"] == [{"first": last - 1, "last": last}]
    known = f"{verdict['signed_through']}:{verdict['signed_hash']}"
    marks = (known, known[:-8] + "0" * 8, known.split(":")[0])
    assert [verify(key, "--through", mark, folder).returncode for mark in marks] == [0, 1, 2]


@pytest.fixture(scope="module")
def pruned(start_module_daemon):
    daemon = start_module_daemon(config="[audit]\nfile_kib = 4\nkeep_files = 4")
    key, folder = save_key(daemon), daemon.folder / "audit"
    daemon.api.CreateKey(id="k", type="p256")

    def fill():
        daemon.api.SignBatch(requests=[{"key": KEY, "data": b""}] * 20)
        return min(folder.iterdir()).name > "audit-0000000000000100"

    wait_for(fill, "pruning")
    daemon.stop()
    return key, folder


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda _: None, None),
        (lambda files: files[0].unlink(), "no signed record says"),
        (lambda files: files[1].unlink(), "missing or moved"),
        (
            lambda files: files[1].write_text(files[1].read_text().replace('"k"', '"j"', 1)),
            "edited",
        ),
    ],
)
def test_verify_across_rotated_and_pruned_files(pruned, tmp_path, damage, complaint):
    key, folder = pruned
    copy = shutil.copytree(folder, tmp_path / "copy")
    damage(sorted(copy.iterdir()))
    for paths in ([copy], sorted(copy.iterdir(), reverse=True)):
        result = verify(key, *paths)
        assert result.returncode == (1 if complaint else 0)
        assert (complaint or "The chain is whole") in result.stdout


def test_verify_takes_the_key_as_people_save_it_and_names_a_wrong_one(pruned, tmp_path):
    key, folder = pruned
    pem = key.read_text()
    saved = tmp_path / "key"
    for text, encoding in (
        (pem.replace("\n", "\r\n"), "utf-8-sig"),
        (f"Audit key:\n{pem}", "utf-16"),
    ):
        saved.write_bytes(text.encode(encoding))
        assert verify(saved, folder).returncode == 0
    other = ec.generate_private_key(ec.SECP256R1()).public_key()
    saved.write_bytes(
        other.public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
    )
    assert "another key" in verify(saved, folder).stderr
    assert verify(saved, "--key", key, folder).returncode == 0
    assert "does not hold a public key" in verify(__file__, folder).stderr
    assert "no audit records" in verify(key, tmp_path).stderr
