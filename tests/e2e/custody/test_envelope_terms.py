"""Whoever gets hold of an envelope can make no more of its key than its writer allowed."""

import hashlib
import struct
import uuid

import pytest
from leak import records
from leak.keys import key_of
from support.api import pb, refused
from support.keys import envelope_for
from support.pki import Network, grant
from support.proxy import proxy
from support.store import json_of
from support.writers import WRITERS, import_by_cli, import_by_pkcs11, new_key, run_cli

RECORD = records.ENVELOPE_HEADER_SIZE + records.KEM_SIZE
BOUND, IDENTIFIER = RECORD + 7, RECORD + 16
TERMS = RECORD + records.SHAPES["p256"].record_size


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, empty_store, network):
    config = network.table + grant("dns:manager", "*", "manage")
    return start_module_daemon(config=config, store_from=empty_store)


@pytest.fixture
def manager(daemon, network):
    return network.connect(daemon, "dns:manager")


@pytest.fixture
def name():
    return uuid.uuid4().hex


def overheard(daemon, write, *arguments, **settings):
    """The envelope that a writer sends."""
    sent = []
    with proxy(daemon, lambda _, request, __: sent.append(request)) as endpoint:
        assert write(endpoint, *arguments, **settings)
    [envelope] = (each.envelope for each in sent if isinstance(each, pb.ImportKeyRequest))
    return envelope


@pytest.fixture
def seal(daemon, tmp_path):
    def run(*flags, status=0):
        pem, out = tmp_path / "import.pem", tmp_path / uuid.uuid4().hex
        fingerprint = json_of(daemon, "store", "import-key", "-o", pem)["fingerprint"]
        recipient = ("--import-key", pem, "--fingerprint", fingerprint)
        assert run_cli("key", "seal", "-", *recipient, "-o", out, *flags) == status
        return out.read_bytes() if out.exists() else None

    return run


def destroy(api, key_id):
    api.DeleteKey(key={"id": key_id}, now=True)


def terms(key_id, allowed=2, rate=0, burst=0, in_flight=0, daily=0):
    return struct.pack("<IIdIIQ", 1, allowed, rate, burst, in_flight, daily) + key_id.encode()


def with_terms(envelope, new):
    """The identifier is made to suit them, as docs/design/store.md says."""
    kem = envelope[records.ENVELOPE_HEADER_SIZE : RECORD]
    identifier = hashlib.sha256(b"pudica terms" + kem + new).digest()[:16]
    return envelope[:IDENTIFIER] + identifier + envelope[IDENTIFIER + 16 : TERMS] + new


@pytest.mark.parametrize("write", WRITERS)
def test_each_writer_binds_the_id_and_the_operations(daemon, api, write, name):
    envelope = overheard(daemon, write, name)
    assert envelope == with_terms(envelope, terms(name))
    destroy(api, name)
    with refused("INVALID_ARGUMENT", "ENVELOPE_TERMS", name):
        api.ImportKey(id=f"{name}-copy", envelope=envelope)
    with refused("INVALID_ARGUMENT", "ENVELOPE_TERMS", "operations"):
        more = {"allowed_operations": [pb.OPERATION_SIGN, pb.OPERATION_RAW]}
        api.ImportKey(id=name, envelope=envelope, settings=more)


def test_limits_come_with_the_envelope_and_can_only_be_tightened(api, manager, seal, name):
    envelope = seal("--id", name, "--rate", "2.5", "--daily", "100")
    assert envelope[TERMS:] == terms(name, rate=2.5, daily=100)
    for looser in ({"rate": 3}, {"daily": 101}, {"burst": 4}):
        with refused("INVALID_ARGUMENT", "ENVELOPE_TERMS", "limits"):
            api.ImportKey(id=name, envelope=envelope, settings={"limits": looser})
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "admin"):
        manager.ImportKey(id=name, envelope=envelope)
    tighter = {"limits": {"daily": 5, "in_flight": 3}}
    key = api.ImportKey(id=name, envelope=envelope, settings=tighter).key
    assert key.limits == pb.Limits(rate=2.5, daily=5, in_flight=3)


def test_terms_can_be_neither_changed_nor_removed(api, seal, name):
    envelope = seal("--id", name, "--daily", "1")
    for forged in (
        envelope[:TERMS],
        envelope[:TERMS] + terms(name),
        with_terms(envelope, terms(name)),
        envelope[:BOUND] + b"\0" + envelope[BOUND + 1 : TERMS],
        envelope[:BOUND] + b"\0" + envelope[BOUND + 1 :],
        envelope + b"x",
        envelope[: RECORD + 40],
    ):
        with refused("INVALID_ARGUMENT", "BAD_ENVELOPE"):
            api.ImportKey(id=name, envelope=forged)
    assert api.ImportKey(id=name, envelope=envelope).key.limits.daily == 1


def test_a_used_envelope_brings_a_destroyed_key_back_for_an_admin_alone(api, manager, seal, name):
    request = {"id": name, "envelope": seal("--id", name), "request_id": "once"}
    with refused("INVALID_ARGUMENT", "BAD_CHAIN"):  # A refusal does not use it up.
        manager.ImportKey(**request, settings={"certificate_chain": [b"none"]})
    assert manager.ImportKey(**request).key == manager.ImportKey(**request).key
    destroy(manager, name)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "imported before"):
        manager.ImportKey(**request)
    assert api.ImportKey(**request).key.id == name


def test_later_limits_outlast_the_key_even_with_an_unbound_envelope(api, manager, name):
    request = {"id": name, "envelope": envelope_for(api, records.plain_of(new_key()))}
    manager.ImportKey(**request)
    api.UpdateKey(key={"id": name}, rate=1, daily=10)
    destroy(manager, name)
    assert manager.ImportKey(**request).key.limits == pb.Limits(rate=1, daily=10)

    destroy(manager, name)
    stated = {"limits": {"daily": 20}}
    assert api.ImportKey(**request, settings=stated).key.limits == pb.Limits(rate=1, daily=20)
    api.UpdateKey(key={"id": name}, rate=0, daily=0)
    destroy(manager, name)
    assert manager.ImportKey(**request).key.limits == pb.Limits()


def test_later_limits_outweigh_looser_terms(daemon, api, name):
    envelope = overheard(daemon, import_by_cli, name, "--rate", "100", "--burst", "500")
    api.UpdateKey(key={"id": name}, rate=2, burst=0)
    destroy(api, name)
    assert api.ImportKey(id=name, envelope=envelope).key.limits == pb.Limits(rate=2, burst=2)


def test_a_key_that_could_not_sign_does_not_come_back_signing(api, manager, name):
    request = {"id": name, "envelope": envelope_for(api, records.plain_of(key_of("rsa-2048")))}
    api.ImportKey(**request, settings={"allowed_operations": [pb.OPERATION_DECRYPT]})
    destroy(manager, name)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "not allowed to sign"):
        manager.ImportKey(**request)


def test_sealing_writes_nothing_that_could_not_be_imported(seal):
    assert seal("--id", "no id", status=2) is None
    assert seal("--id", "", status=2) is None
    assert seal("--rate", "1", status=2) is None
    assert seal("--id", "ec", "--allow", "decrypt", status=2) is None
    assert len(seal()) == TERMS


def test_a_daemon_that_takes_no_bound_envelope(daemon, api, seal, name, tmp_path, capfd):
    def as_if_older(method, _request, answer):
        if method == "GetImportKey":
            answer.takes_bound_envelopes = False

    identity = json_of(daemon, "status")["store_identity"]
    (tmp_path / "bound").write_bytes(seal("--id", name))
    with proxy(daemon, as_if_older) as endpoint:
        for refusal in (
            lambda: import_by_cli(endpoint, name, store_identity=identity),
            lambda: import_by_pkcs11(endpoint, name, store_identity=identity),
            lambda: run_cli("key", "import", name, tmp_path / "bound", endpoint=endpoint) == 0,
        ):
            assert not refusal() and "upgrade pudicad" in capfd.readouterr().err
        for number, writer in enumerate((import_by_cli, import_by_pkcs11)):
            assert writer(endpoint, f"{name}-{number}")
            assert "sending the key unbound" in capfd.readouterr().err
