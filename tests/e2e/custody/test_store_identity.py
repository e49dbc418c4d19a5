"""A client that pins the store encrypts no key for whoever poses as the daemon."""

import hashlib
import uuid

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.api import ROOT
from support.daemon import Daemon
from support.proxy import proxy
from support.store import config, json_of, offline, unseal
from support.writers import WRITERS, import_by_cli, run_cli

RELEASE = ROOT / "tests/fixtures/release-cbeb494"


def new_id():
    return uuid.uuid4().hex


@pytest.fixture(scope="module")
def identity(daemon):
    return hashlib.sha256(daemon.api.GetStatus().audit_public_key).hexdigest()


@pytest.fixture(scope="module")
def other(start_module_daemon, empty_store):
    """The impostor's own store."""
    return start_module_daemon(store_from=empty_store)


def test_status_shows_the_key_that_signs_the_import_key(daemon, identity):
    assert json_of(daemon, "status")["store_identity"] == identity
    assert identity in daemon.cli("status", text=True).stdout
    offer = daemon.api.GetImportKey()
    assert hashlib.sha256(offer.identity_key).hexdigest() == identity
    serialization.load_der_public_key(offer.identity_key).verify(
        offer.identity_signature,
        b"pudica import key\0" + offer.public_key,
        ec.ECDSA(hashes.SHA256()),
    )


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    "copied",
    [[], ["identity_key"], ["identity_key", "identity_signature"], None],
    ids=["as it is", "with the true key", "with the true signature", "unsigned"],
)
def test_an_impostor_gets_no_key(daemon, other, identity, write, copied, capfd):
    genuine = daemon.api.GetImportKey()
    calls = []

    def pose(method, _request, answer):
        calls.append(method)
        if method == "GetImportKey":
            for field in copied or []:
                setattr(answer, field, getattr(genuine, field))
            if copied is None:
                answer.identity_key, answer.identity_signature = genuine.identity_key, b""

    with proxy(other, pose) as endpoint:
        assert not write(endpoint, new_id(), store_identity=identity)
        assert "not signed by store_identity" in capfd.readouterr().err
        assert "ImportKey" not in calls
        assert write(endpoint, new_id())  # The control: without the pin, it gets the key.
    assert write(daemon.endpoint, new_id(), store_identity=identity)


def test_sealing_offline_honours_the_pin(daemon, other, identity, tmp_path, capfd):
    def seal(path, *flags):
        arguments = ("key", "seal", "-", "--import-key", path, "-o", tmp_path / "sealed", *flags)
        return run_cli(*arguments, store_identity=identity)

    unsigned, forged, signed = (tmp_path / name for name in ("unsigned", "forged", "signed"))
    daemon.cli("store", "import-key", "-o", unsigned)
    fingerprint = json_of(other, "store", "import-key", "--signed", "-o", forged)["fingerprint"]
    fetch = ("store", "import-key", "-o", signed)
    assert run_cli(*fetch, endpoint=other.endpoint, store_identity=identity) == 1
    assert run_cli(*fetch, endpoint=daemon.endpoint, store_identity=identity) == 0
    assert seal(unsigned) == 1 and "--signed" in capfd.readouterr().err
    assert seal(forged, "--fingerprint", fingerprint) == 1
    assert seal(signed, "--fingerprint", fingerprint) == 1
    assert run_cli("key", "seal", "-", "--import-key", signed, "-o", tmp_path / "sealed") == 2
    assert not (tmp_path / "sealed").exists()

    signed.write_text(signed.read_text().strip(), encoding="utf-8-sig", newline="\r\n")
    assert seal(signed) == 0
    daemon.cli("key", "import", new_id(), tmp_path / "sealed")


def test_the_identity_of_a_released_store_outlasts_restore_and_rotation(start_daemon, daemon):
    public = serialization.load_pem_public_key((RELEASE / "audit.pem").read_bytes())
    der = public.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    identity = hashlib.sha256(der).digest().hex(":").upper()
    secret = (RELEASE / "recovery-key").read_text().strip()
    folder = daemon.folder / "restored"
    folder.mkdir()
    settings = Daemon(folder, config=config()).config
    offline("restore", RELEASE / "backup", "--config", settings, secret=secret)
    restored = start_daemon(folder=folder, dev=False, config=config())
    unseal(restored, secret)
    assert import_by_cli(restored.endpoint, "before", store_identity=identity)

    old = restored.api.GetImportKey().public_key
    restored.cli("store", "rotate", input=f"{secret}\n".encode())
    assert restored.api.GetImportKey().public_key != old
    assert (
        bytes.fromhex(json_of(restored, "status")["store_identity"]) == hashlib.sha256(der).digest()
    )
    assert import_by_cli(restored.endpoint, "after", store_identity=identity)


def test_a_malformed_pin_is_not_taken_for_none(daemon, identity, capfd):
    for text in (identity[:-2], "yes", " "):
        assert not import_by_cli(daemon.endpoint, new_id(), store_identity=text)
        assert "64 hex digits" in capfd.readouterr().err
