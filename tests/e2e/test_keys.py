"""A key's life, from its creation or import to its destruction."""

import concurrent.futures
import dataclasses
import signal
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding
from leak.keys import key_of
from leak.records import plain_of
from support.api import pb, refused
from support.keys import envelope_for, import_key, verify
from support.pki import Holder


@pytest.fixture
def key(api, request):
    """A reference to a new P-256 key."""
    return {"id": api.CreateKey(id=request.node.originalname[5:60], type="p256").key.id}


def test_a_new_key_has_the_stated_defaults(api, key):
    made = api.GetKey(key=key).key
    assert (made.label, made.pkcs11_id.hex(), len(made.uid)) == (made.id, made.uid, 32)
    assert made.allowed_operations == [pb.OPERATION_SIGN]
    assert made.provenance == pb.PROVENANCE_GENERATED_IN_ENGINE
    assert (made.state, made.destroy_time) == (pb.KEY_STATE_ENABLED, 0)
    assert abs(made.create_time - time.time()) < 600


def test_disable_delete_and_restore(api, key):
    assert api.DisableKey(key=key).key.state == pb.KEY_STATE_DISABLED
    with refused("FAILED_PRECONDITION", "KEY_DISABLED", "pudica key enable"):
        api.Sign(key=key, data=b"")
    deleted = api.DeleteKey(key=key).key
    assert abs(deleted.destroy_time - time.time() - 7 * 86400) < 600
    assert api.DeleteKey(key=key).key == deleted
    for call in (api.Sign, api.EnableKey, api.UpdateKey):
        with refused("FAILED_PRECONDITION", "KEY_DELETED", "pudica key restore"):
            call(key=key)
    with refused("ALREADY_EXISTS", "KEY_EXISTS", "--now"):
        api.CreateKey(**key, type="p256")
    assert api.RestoreKey(key=key).key.state == pb.KEY_STATE_DISABLED
    verify(api.EnableKey(key=key).key, api.Sign(key=key, data=b"").signature, b"")


def test_a_pinned_uid_never_reaches_a_successor(api, key):
    pinned = {**key, "uid": api.Sign(key=key, data=b"").key_uid}
    assert api.DeleteKey(key=pinned, now=True).key.state == pb.KEY_STATE_DESTROYED
    for call in (api.Sign, api.RestoreKey, api.GetKey):
        with refused("NOT_FOUND", "KEY_NOT_FOUND"):
            call(key=key)
    api.CreateKey(**key, type="p256")
    for call, fields in [(api.Sign, {"data": b""}), (api.DeleteKey, {"now": True})]:
        with refused("FAILED_PRECONDITION", "UID_MISMATCH"):
            call(key=pinned, **fields)


def test_moving_a_label_rotates_a_key(api):
    label = {"label": "Release – 2026 / ünï"}
    api.CreateKey(id="old", type="p256", settings=label)
    api.CreateKey(id="new", type="p256")
    assert api.Sign(key=label, data=b"").key_id == "old"
    with refused("ALREADY_EXISTS", "LABEL_TAKEN"):
        api.UpdateKey(key={"id": "new"}, **label)
    with refused("ALREADY_EXISTS", "LABEL_TAKEN"):
        api.CreateKey(id="third", type="p256", settings=label)

    api.UpdateKey(key={"id": "new"}, move_label=True, **label)
    assert api.Sign(key=label, data=b"").key_id == "new"
    assert api.Sign(key={"label": "old"}, data=b"").key_id == "old"
    with refused("NOT_FOUND", "KEY_NOT_FOUND"):
        api.Sign(key={"label": "new"}, data=b"")

    api.UpdateKey(key={"id": "new"}, label="old", move_label=True)
    old = api.GetKey(key={"id": "old"}).key
    assert old.label == f"old@{old.uid}"


def test_a_request_id_makes_a_repeat_harmless(api):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        made = pool.map(lambda _: api.CreateKey(id="once", type="p256", request_id="1"), range(8))
    assert len({answer.key.uid for answer in made}) == 1
    for fields in [{"request_id": "2"}, {}, {"request_id": "1", "type": "p384"}]:
        with refused("ALREADY_EXISTS", "KEY_EXISTS"):
            api.CreateKey(**{"id": "once", "type": "p256", **fields})

    first = import_key(api, "twice", key_of("p256"), request_id="3")
    assert first.provenance == pb.PROVENANCE_IMPORTED
    assert import_key(api, "twice", key_of("p256"), request_id="3") == first
    with refused("ALREADY_EXISTS", "KEY_EXISTS"):
        import_key(api, "twice", key_of("p384"), request_id="3")


def test_decrypt_and_raw_are_off_until_allowed(api, key):
    ref = {"id": import_key(api, "strict", key_of("rsa-2048")).id}
    for call in (api.Decrypt, api.RawRsa):
        with refused("FAILED_PRECONDITION", "OPERATION_NOT_ALLOWED", "--allow"):
            call(key=ref)
    api.UpdateKey(key=ref, allowed_operations={"operations": [pb.OPERATION_RAW]})
    assert api.RawRsa(key=ref, input=b"\1").output == (1).to_bytes(256)
    with refused("FAILED_PRECONDITION", "OPERATION_NOT_ALLOWED"):
        api.Sign(key=ref, data=b"")
    with refused("INVALID_ARGUMENT", "BAD_PARAMETERS", "EC key"):
        api.UpdateKey(key=key, allowed_operations={"operations": [pb.OPERATION_DECRYPT]})


def test_a_chain_must_start_with_the_keys_own_certificate(api):
    ca = Holder.root()
    own = ca.issue("dns:own.example")
    chain = [each.certificate.public_bytes(Encoding.DER) for each in (own, ca)]
    ref = {"id": import_key(api, "chained", own.key, settings={"certificate_chain": chain}).id}
    for bad in (chain[::-1], [own.pem], [chain[0] + b"\0"], chain * 9):
        with refused("INVALID_ARGUMENT", "BAD_CHAIN"):
            api.UpdateKey(key=ref, label="lost", certificate_chain={"certificates": bad})
    kept = api.GetPublicKey(key=ref).key
    assert (kept.certificate_chain, kept.label) == (chain, "chained")
    assert api.UpdateKey(key=ref, certificate_chain={}).key.certificate_chain == []


def test_keys_are_found_by_cka_id(api):
    def found(pkcs11_id):
        return [key.id for key in api.FindKeys(pkcs11_id=pkcs11_id).keys]

    ids = [f"same-{i}" for i in range(6)]
    for key_id in ids:
        api.CreateKey(id=key_id, type="p256", settings={"pkcs11_id": b"\1"})
    api.UpdateKey(key={"id": ids[0]}, pkcs11_id=b"\1\2")
    api.DeleteKey(key={"id": ids[1]}, now=True)
    assert (found(b"\1"), found(b"\1\2"), found(b"\2")) == (ids[2:], ids[:1], [])


def test_found_keys_fit_a_reply_however_long_their_chains(api):
    ca = Holder.root()
    own = ca.issue(*(f"dns:{number}.{'x' * 50}.example" for number in range(950)))
    chain = [own.certificate.public_bytes(Encoding.DER)]
    count = (4 << 20) // len(chain[0]) + 1
    assert count < 100
    ids = [f"long-{number:02}" for number in range(count)]
    for key_id in ids:
        settings = {"pkcs11_id": b"long", "certificate_chain": chain}
        import_key(api, key_id, own.key, settings=settings)
    found = [key.id for key in api.FindKeys(pkcs11_id=b"long").keys]
    assert found == ids[: (1 << 20) // len(chain[0]) + 1]
    for key_id in ids:
        api.DeleteKey(key={"id": key_id}, now=True)


BAD_CREATIONS = [
    ({"id": ""}, "BAD_KEY_ID"),
    ({"id": "-a"}, "BAD_KEY_ID"),
    ({"id": "a" * 64}, "BAD_KEY_ID"),
    ({"id": "é"}, "BAD_KEY_ID"),
    ({"type": "ed448"}, "BAD_KEY_TYPE"),
    ({"type": "rsa-1024"}, "BAD_KEY_TYPE"),
    ({"request_id": "r" * 129}, "BAD_PARAMETERS"),
    ({"settings": {"label": "l" * 256}}, "BAD_LABEL"),
    ({"settings": {"label": "two\nlines"}}, "BAD_LABEL"),
    ({"settings": {"pkcs11_id": bytes(129)}}, "BAD_PARAMETERS"),
    ({"settings": {"limits": {"rate": float("nan")}}}, "BAD_PARAMETERS"),
    ({"settings": {"limits": {"rate": -1}}}, "BAD_PARAMETERS"),
    ({"settings": {"allowed_operations": [77]}}, "BAD_PARAMETERS"),
    ({"settings": {"certificate_chain": [b"x"]}}, "BAD_CHAIN"),
    ({"settings": {"certificate_chain": [bytes(200_000)]}}, "TOO_LARGE"),
]


def test_bad_creations_and_imports_change_nothing(api):
    before = api.GetStatus().generation
    for fields, reason in BAD_CREATIONS:
        with refused("INVALID_ARGUMENT", reason):
            api.CreateKey(**{"id": "bad", "type": "p256", **fields})

    good = envelope_for(api, plain_of(key_of("p256")))
    damaged = good[:100] + bytes([good[100] ^ 1]) + good[101:]
    envelopes = [(each, "BAD_ENVELOPE") for each in (b"", good[:-1], good + b"\0", damaged)]
    for key_type, part in [("rsa-2048", "dp"), ("rsa-2048", "qinv"), ("p256", "d")]:
        plain = plain_of(key_of(key_type))
        wrong = dataclasses.replace(plain, private={**plain.private, part: plain.private[part] ^ 2})
        envelopes.append((envelope_for(api, wrong), "INCONSISTENT_KEY"))
    weak = plain_of(rsa.generate_private_key(65537, 1024))
    for envelope, reason in [*envelopes, (envelope_for(api, weak), "WEAK_KEY")]:
        with refused("INVALID_ARGUMENT", reason):
            api.ImportKey(id="bad", envelope=envelope)
    assert api.GetStatus().generation == before > 0


def test_pages_cover_every_key_once_and_all_survives_a_kill(start_daemon):
    daemon = start_daemon()
    made = [daemon.api.CreateKey(id=f"k{i}", type="p256").key for i in range(30)]
    made[3] = daemon.api.UpdateKey(key={"id": "k3"}, label="three", rate=2.5, daily=9).key
    made[4] = daemon.api.DeleteKey(key={"id": "k4"}).key
    api = daemon.restart(signal.SIGKILL).api
    for size in (1, 7, 30, 0):
        pages = [api.ListKeys(page_size=size)]
        while token := pages[-1].next_page_token:
            pages.append(api.ListKeys(page_size=size, page_token=token))
        assert [key for page in pages for key in page.keys] == sorted(made, key=lambda k: k.id)
        assert len(pages) == -(-30 // (size or 100))
    verify(made[3], api.Sign(key={"label": "three"}, data=b"").signature, b"")
    with refused("INVALID_ARGUMENT", "BAD_PARAMETERS", "page token"):
        api.ListKeys(page_token="\0")
