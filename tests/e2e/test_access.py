"""What each role may do, and what a caller can learn of other people's keys."""

import json
import os
import stat
import subprocess
import sys
import uuid

import grpc
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding
from e2e.clients.pki import ISSUER, der
from leak.keys import key_of
from leak.records import plain_of
from support.api import ROOT, SERVICE, Stream, pb, refused, trailer
from support.daemon import PUDICA
from support.keys import envelope_for, import_key
from support.pki import Network, grant

CERTIFICATE = der(ISSUER.certificate)
ROLES = ["use", "read", "manage", "admin"]
OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, network):
    grants = [grant(f"dns:{role}", "a-*", role) for role in ROLES]
    grants += [
        grant("uri:spiffe://example.org/a/*", "a-*", *ROLES),
        grant("dns:Root.Example", "*", "admin"),
        *(grant("dns:patchy", keys, "read") for keys in ["m", "m-1*", "m-10", "m-3", "z*"]),
    ]
    daemon = start_module_daemon(config=network.table + "".join(grants))
    for key_id in ("a-key", "b-key"):
        settings = {"allowed_operations": [1, 2, 3], "pkcs11_id": b"\7", "limits": {"daily": 9999}}
        import_key(daemon.api, key_id, key_of("rsa-2048"), settings=settings)
    return daemon


def fresh_id(key):
    return f"{key.get('id', 'b-')[:2]}{uuid.uuid4().hex}"


def calls(owner, key):
    """For each call or field: the roles that allow it, and a request that is otherwise good."""
    sign = {"key": key, "data": b""}
    ciphertext = key_of("rsa-2048").public_key().encrypt(b"", OAEP)
    envelope = envelope_for(owner, plain_of(ec.generate_private_key(ec.SECP256R1())))
    in_session = {"id": fresh_id(key)}
    certificate = {"owner": fresh_id(key), "id": "c"}
    return [
        ("Sign", "use", sign),
        ("SignBatch", "use", {"requests": [sign]}),
        ("SignStream", "use", {"request": sign}),
        ("Decrypt", "use", {"key": key, "ciphertext": ciphertext}),
        ("RawRsa", "use", {"key": key}),
        ("GetPublicKey", "use read", {"key": key}),
        ("FindKeys", "use read", {}),
        ("GetKey", "read", {"key": key}),
        ("ListKeys", "read", {}),
        ("GetImportKey", "manage", {}),
        ("CreateKey", "manage", {"id": fresh_id(key), "type": "p256"}),
        (
            "CreateKey",
            "",
            {"id": fresh_id(key), "type": "p256", "settings": {"limits": {"rate": 1}}},
        ),
        ("ImportKey", "manage", {"id": fresh_id(key), "envelope": envelope}),
        ("ImportKey", "", {"id": fresh_id(key), "settings": {"allowed_operations": [3]}}),
        ("UpdateKey", "manage", {"key": key, "label": "a-key"}),
        ("UpdateKey", "manage", {"key": key, "pkcs11_id": b"\7"}),
        ("UpdateKey", "manage", {"key": key, "certificate_chain": {}}),
        ("UpdateKey", "manage", {"key": key, "pkcs11_label": b"a-key"}),
        ("UpdateKey", "admin", {"key": key, "allowed_operations": {"operations": [1, 2, 3]}}),
        ("UpdateKey", "admin", {"key": key, "rate": 0}),
        ("UpdateKey", "admin", {"key": key, "daily": 9999}),
        ("DisableKey", "manage", {"key": key}),
        ("EnableKey", "manage", {"key": key}),
        ("DeleteKey", "manage", {"key": key}),
        ("RestoreKey", "manage", {"key": key}),
        ("SuggestKeyId", "manage", {}),
        ("CreateKey", "manage", {**in_session, "type": "p256", "settings": {"session": True}}),
        ("StoreSessionKey", "manage", {"key": in_session, "id": fresh_id(key)}),
        ("CreateCertificate", "manage", {"certificate": {**certificate, "der": CERTIFICATE}}),
        ("ListCertificates", "use read", {}),
        ("UpdateCertificate", "manage", {**certificate, "pkcs11_id": b"\7"}),
        ("DeleteCertificate", "manage", certificate),
        ("RequestApproval", "use", {"key": key, "terms": {"action": pb.APPROVAL_ACTION_USE}}),
        ("RequestApproval", "manage", {"key": key, "terms": {"action": pb.APPROVAL_ACTION_DELETE}}),
        (
            "RequestApproval",
            "manage admin",
            {"key": key, "terms": {"action": pb.APPROVAL_ACTION_UPDATE}},
        ),
        *(
            (name, "use read manage admin", {})
            for name in ("ListApprovals", "GetApproval", "GrantApproval", "DenyApproval")
        ),
        ("GetStatus", "use read manage admin", {}),
        *((name, "", {}) for name in ("GetMetrics", "Backup", "VerifyStore")),
    ]


def outcome(api, name, fields):
    """The reason and the message, or ("OK", "")."""
    try:
        if name == "SignStream":
            item = next(api.raw.SignStream(iter([pb.SignStreamRequest(**fields)]))).result
        else:
            answer = getattr(api, name)(**fields)
            item = answer.results[0] if name == "SignBatch" else pb.SignResult()
    except grpc.RpcError as error:
        reason = trailer(error, "pudica-reason")
        # No rule here calls for approvals, so those calls get no further than this.
        return ("OK", "") if reason.startswith("APPROVAL_NOT_") else (reason, error.details())
    return item.error.reason or "OK", item.error.message


def test_the_table_has_every_call(api):
    assert {name for name, _, _ in calls(api, {})} == {method.name for method in SERVICE.methods}


@pytest.mark.parametrize("role", [*ROLES, "nobody"])
def test_each_role_against_each_call(daemon, network, role):
    caller = network.connect(daemon, f"dns:{role}")
    for name, allowed, fields in calls(daemon.api, {"id": "a-key"}):
        expected = "OK" if role in allowed.split() else "ACCESS_DENIED"
        assert outcome(caller, name, fields)[0] == expected, (name, fields)


@pytest.mark.parametrize("by", ["id", "label"])
def test_a_key_outside_the_grants_looks_like_no_key(daemon, network, by):
    caller = network.connect(daemon, "uri:spiffe://example.org/a/web")
    before = daemon.api.GetKey(key={"id": "b-key"})
    tables = [
        [*calls(daemon.api, {by: name}), ("DeleteKey", "", {"key": {by: name}, "now": True})]
        for name in ("b-key", "b-not")
    ]
    for (name, _, there), (_, _, absent) in zip(*tables, strict=True):
        if there.keys() & {"key", "request", "requests"} and name != "StoreSessionKey":
            reason, message = outcome(caller, name, there)
            assert reason == ("ACCESS_DENIED" if by == "id" else "KEY_NOT_FOUND")
            assert (reason, message.replace("b-key", "b-not")) == outcome(caller, name, absent)
    assert daemon.api.GetKey(key={"id": "b-key"}) == before


def test_no_call_lists_finds_or_displaces_another_teams_key(daemon, network):
    caller = network.connect(daemon, "uri:spiffe://example.org/a/web")
    assert {key.id[:2] for key in caller.ListKeys().keys} == {"a-"}
    assert [key.id for key in caller.FindKeys(pkcs11_id=b"\7").keys] == ["a-key"]
    for fields in [{"id": "b-key"}, {"id": "a-squatter", "settings": {"label": "b-future"}}]:
        with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
            caller.CreateKey(type="p256", **fields)
    daemon.api.CreateKey(id="b-odd", type="p256", settings={"label": "a-label"})
    with refused("ALREADY_EXISTS", "LABEL_TAKEN") as caught:
        caller.UpdateKey(key={"id": "a-key"}, label="a-label", move_label=True)
    assert "b-odd" not in caught.value.details()


@pytest.mark.parametrize("chosen", [b"chosen", b""])
def test_a_squatted_cka_id_still_finds_the_key_that_had_it_first(daemon, network, chosen):
    owner, squatter = daemon.api, network.connect(daemon, "uri:spiffe://example.org/a/web")
    first, heir, made, updated = (fresh_id({"id": team}) for team in ("b-", "b-", "a-", "a-"))
    taken = owner.CreateKey(id=first, type="p256", settings={"pkcs11_id": chosen}).key.pkcs11_id

    def found(caller):
        return {key.id for key in caller.FindKeys(pkcs11_id=taken).keys}

    squatter.CreateKey(id=made, type="p256", settings={"pkcs11_id": taken})
    squatter.CreateKey(id=updated, type="p256")
    assert squatter.UpdateKey(key={"id": updated}, pkcs11_id=taken).key.pkcs11_id == taken
    assert (found(owner), found(squatter)) == ({first}, {made, updated})

    # The claim outlasts other changes, and passes to a key whose maker manages the first.
    owner.UpdateKey(key={"id": first}, pkcs11_id=taken, rate=5)
    owner.DisableKey(key={"id": first})
    assert found(owner) == {first}
    owner.CreateKey(id=heir, type="p256", settings={"pkcs11_id": taken})
    assert found(owner) == {first, heir}
    owner.DeleteKey(key={"id": first}, now=True)
    assert (found(owner), found(squatter)) == ({heir}, {made, updated})


def test_another_teams_envelope_cannot_be_imported_even_after_its_key_is_gone(daemon, network):
    caller = network.connect(daemon, "uri:spiffe://example.org/a/web")
    envelope = envelope_for(daemon.api, plain_of(key_of("p384")))
    daemon.api.ImportKey(id="b-victim", envelope=envelope)
    for change in (daemon.api.DisableKey, lambda key: daemon.api.DeleteKey(key=key, now=True)):
        change(key={"id": "b-victim"})
        with refused("PERMISSION_DENIED", "ACCESS_DENIED", "came in before") as caught:
            caller.ImportKey(id="a-copy", envelope=envelope)
        assert "b-victim" not in caught.value.details()
    assert daemon.api.ImportKey(id="b-again", envelope=envelope).key.type == "p384"


def test_pages_follow_scattered_grants(daemon, network):
    for key_id in ["m", "m-0", "m-1", "m-10", "m-11", "m-2", "m-3", "m-30", "y", "z", "zz"]:
        daemon.api.CreateKey(id=key_id, type="p256")
    caller = network.connect(daemon, "dns:patchy")
    for size in (1, 2, 100):
        pages = [caller.ListKeys(page_size=size)]
        while token := pages[-1].next_page_token:
            assert token == pages[-1].keys[-1].id
            pages.append(caller.ListKeys(page_size=size, page_token=token))
        listed = [key.id for page in pages for key in page.keys]
        assert listed == ["m", "m-1", "m-10", "m-11", "m-3", "z", "zz"]


def test_any_name_of_a_certificate_counts_and_users_see_no_limits(daemon, network):
    caller = network.connect(daemon, network.ca.issue("dns:other", "dns:ROOT.example", "dns:use"))
    assert caller.GetStatus().caller == ["dns:other", "dns:root.example", "dns:use"]
    assert caller.GetMetrics().samples
    assert not caller.GetPublicKey(key={"id": "a-key"}).key.HasField("limits")


def test_a_reload_changes_grants_on_open_streams_and_a_bad_one_does_not(start_daemon, network):
    granted = network.table + grant("dns:web", "k", "use")
    daemon = start_daemon(config=granted)
    daemon.api.CreateKey(id="k", type="p256")
    stream = Stream(network.connect(daemon, "dns:web"))
    assert stream.sign(key={"id": "k"}, data=b"").signature

    assert "pudicad.toml:10: `rolls`" in daemon.reload(granted.replace("roles", "rolls"))
    assert stream.sign(key={"id": "k"}, data=b"").signature
    assert any("reload failed" in warning for warning in daemon.api.GetStatus().warnings)

    assert "need a restart" in daemon.reload("trust_owner = false\nstep_us = 9\n" + network.table)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "dns:web lacks the role use"):
        stream.sign(key={"id": "k"}, data=b"")
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", f"uid:{os.geteuid()}"):
        daemon.api.GetStatus()
    stream.close()


def test_the_socket_is_the_owners_until_a_grant_names_a_uid(start_daemon):
    daemon = start_daemon(config="")
    for config, mode in [("", 0o600), (grant("uid:7", "*", "use"), 0o666), ("", 0o600)]:
        daemon.reload(config)
        assert stat.S_IMODE(daemon.socket.stat().st_mode) == mode


def test_a_user_who_may_not_open_the_socket_is_told_of_grants(start_daemon):
    daemon = start_daemon()
    daemon.socket.chmod(0)
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    refusal = subprocess.run([*powerless, PUDICA, "status"], env=daemon.env, capture_output=True)
    assert refusal.returncode == 1
    assert b"name your uid in a [[grant]]" in refusal.stderr


RECONNECT = """
import os, sys, grpc
from support.api import Api, pb
from support.daemon import CHANNEL_OPTIONS
uid = int(sys.argv[2])
request = pb.SignRequest(key={"id": f"k{uid}"}, digest=uid.to_bytes(2))
import grpc._channel  # Now, as the other uid may be unable to read the checkout.
os.setuid(uid)
for _ in range(50):
    api = Api(grpc.insecure_channel(sys.argv[1], CHANNEL_OPTIONS))
    calls = [api.raw.Sign.future(request) for _ in range(12)]
    assert calls[0].result().signature
    api.channel.close()
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_two_uids_that_reconnect_with_calls_in_flight_are_never_confused(start_daemon):
    uids = (60001, 60002)
    daemon = start_daemon(config="".join(grant(f"uid:{uid}", f"k{uid}", "use") for uid in uids))
    daemon.folder.chmod(0o711)
    for uid in uids:
        daemon.api.CreateKey(id=f"k{uid}", type="p256")
    command = [sys.executable, "-c", RECONNECT, daemon.endpoint]
    clients = [subprocess.Popen([*command, str(uid)], cwd=ROOT / "tests") for uid in uids]
    assert [client.wait() for client in clients] == [0, 0]
    daemon.stop()

    lines = [line for file in (daemon.folder / "audit").iterdir() for line in file.open()]
    signs = [record for record in map(json.loads, lines) if record.get("action") == "Sign"]
    assert len(signs) >= 100
    assert {record["outcome"] for record in signs} <= {"OK", "CANCELLED"}
    assert {(r["who"], r["digest"]) for r in signs if r["outcome"] == "OK"} == {
        (f"uid:{uid}", f"{uid:04x}") for uid in uids
    }
