"""Attributes, searches and changes."""

import ctypes

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from e2e.clients.cryptoki import (
    P256,
    UNAVAILABLE,
    Session,
    ck,
    fails,
    initialized,
    mechanism,
    template,
)
from e2e.clients.pki import Authority, der, public_key_of, requests_to, start_with_tls
from support.api import pb

ECDSA = mechanism("ECDSA_SHA256")


def big(number):
    return number.to_bytes((number.bit_length() + 7) // 8)


def point_of(key):
    return b"\x04\x41" + key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def test_public_attributes(session, chains):
    numbers = chains["rsa"][0].public_key().public_numbers()
    for handle in session.pair("rsa"):
        assert session.has(
            handle, MODULUS=big(numbers.n), PUBLIC_EXPONENT=b"\1\0\1", MODULUS_BITS=2048
        )
    for handle in session.pair("ec"):
        assert session.has(handle, EC_PARAMS=P256, EC_POINT=point_of(chains["ec"][0].public_key()))


def test_private_values_are_sensitive_and_the_rest_is_still_returned(session):
    private, _ = session.pair("rsa")
    for name in (
        "PRIVATE_EXPONENT",
        "PRIME_1",
        "PRIME_2",
        "EXPONENT_1",
        "EXPONENT_2",
        "COEFFICIENT",
    ):
        with fails("CKR_ATTRIBUTE_SENSITIVE"):
            session.get(private, name)
    with fails("CKR_ATTRIBUTE_SENSITIVE"):
        session.get(session.pair("ec")[0], "VALUE")

    slots, count = template(MODULUS=bytes(255), EC_POINT=bytes(99), LABEL=bytes(range(40)))
    with fails("CKR_(BUFFER_TOO_SMALL|ATTRIBUTE_TYPE_INVALID)"):
        session.GetAttributeValue(private, slots, count)
    assert [slot.size for slot in slots] == [UNAVAILABLE, UNAVAILABLE, 3]
    assert slots[2].value.startswith(b"rsa")


def test_chains_can_be_walked_and_shared_issuers_appear_once(session, chains):
    [handle] = session.find(CLASS=ck.CKO_CERTIFICATE, ID=session.get(session.pair("ec")[0], "ID"))
    for certificate in chains["ec"]:
        assert session.has(
            handle, VALUE=der(certificate), SUBJECT=certificate.subject.public_bytes()
        )
        [handle] = session.find(CLASS=ck.CKO_CERTIFICATE, SUBJECT=session.get(handle, "ISSUER"))
    assert session.find(LABEL="CN=Test root") == [handle]
    with fails("CKR_ACTION_PROHIBITED"):
        session.DestroyObject(handle)


def test_finding_by_name_is_one_call_and_needs_no_right_to_list(start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path, roles='["use"]', keys='["web-*"]')
    for name in ("web-1", "web-2", "other"):
        daemon.api.CreateKey(id=name, type="p256", settings={"pkcs11_id": name.encode()})

    def calls():
        return requests_to(daemon, "GetPublicKey", "FindKeys", "GetKey", "ListKeys")

    with initialized(**settings) as session:
        assert session.find() == []
        before = calls()
        [first] = session.find(CLASS=ck.CKO_PRIVATE_KEY, LABEL="web-1")
        [second] = session.find(CLASS=ck.CKO_PRIVATE_KEY, ID=b"web-2")
        assert session.has(first, ID=b"web-1") and session.has(second, LABEL="web-2")
        assert calls() == before + 2
        assert session.find(LABEL="other") == session.find(ID=b"other") == []
        assert sorted(session.find(CLASS=ck.CKO_PRIVATE_KEY)) == [first, second]
        assert len(session.run("Sign", ECDSA, first, b"")) == 64
        with fails("CKR_ACTION_PROHIBITED"):
            session.DestroyObject(first)
        with fails("CKR_ACTION_PROHIBITED"):
            session.generate_ec(LABEL="web-3")
    with initialized(**settings, pkcs11_labels="web-2, other, absent") as session:
        [only] = session.find(CLASS=ck.CKO_PRIVATE_KEY)
        assert session.has(only, LABEL="web-2")


def test_a_listing_spans_pages(start_daemon):
    daemon = start_daemon()
    for index in range(205):
        daemon.api.CreateKey(id=f"key-{index}", type="p256")
    with initialized(daemon.endpoint) as session:
        assert len(set(session.find(CLASS=ck.CKO_PRIVATE_KEY))) == 205


def test_a_handle_never_comes_to_mean_another_key(session, api):
    api.CreateKey(id="first", type="p256", settings={"label": "rotated"})
    private, public = session.pair("rotated")
    api.CreateKey(id="second", type="p256")
    api.UpdateKey(key={"id": "second"}, label="rotated", move_label=True)
    assert private not in session.pair("rotated")
    session.verify(ECDSA, public, b"", session.run("Sign", ECDSA, private, b""))

    api.DisableKey(key={"id": "first"})
    assert session.find(LABEL="first") == []
    with fails("CKR_KEY_FUNCTION_NOT_PERMITTED"):
        session.run("Sign", ECDSA, private, b"")
    api.EnableKey(key={"id": "first"})
    assert session.pair("first") == (private, public)

    api.DeleteKey(key={"id": "first"}, now=True)
    api.CreateKey(id="first", type="p256")
    assert private not in session.pair("first")
    with fails("CKR_KEY_HANDLE_INVALID"):
        session.run("Sign", ECDSA, private, b"")


def test_generate_change_destroy_and_generate_again(session, api):
    private, public = session.generate_ec(LABEL="made", ID=b"\0\1")
    assert session.has(private, LOCAL=True, ALWAYS_SENSITIVE=True, NEVER_EXTRACTABLE=True)
    assert session.has(public, KEY_GEN_MECHANISM=ck.CKM_EC_KEY_PAIR_GEN, ID=b"\0\1")
    session.SetAttributeValue(private, *template(ID=b"new", SENSITIVE=True))
    assert api.GetKey(key={"id": "made"}).key.pkcs11_id == b"new"
    with fails("CKR_ATTRIBUTE_READ_ONLY"):
        session.SetAttributeValue(private, *template(LABEL="lost", EXTRACTABLE=True))
    with fails("CKR_ACTION_PROHIBITED"):
        session.DestroyObject(public)

    session.DestroyObject(private)
    session.DestroyObject(public)
    assert api.GetKey(key={"id": "made"}).key.state == pb.KEY_STATE_DELETED
    assert session.find(LABEL="made") == []
    with fails("CKR_OBJECT_HANDLE_INVALID"):
        session.DestroyObject(private)
    assert session.generate_ec(LABEL="made") == session.pair("made")


@pytest.mark.parametrize("text", ["Schlüssel für '*'; a/b", "x" * 200])
def test_any_label_is_kept(session, api, text):
    private, _ = session.generate_ec(LABEL=text)
    assert api.GetKey(key={"label": text}).key.label == text
    session.SetAttributeValue(private, *template(LABEL=text + "!"))
    assert session.pair(text + "!")[0] == private


@pytest.mark.parametrize(
    "attributes, outcome",
    [
        ({"EXTRACTABLE": True}, "CKR_ATTRIBUTE_VALUE_INVALID"),
        ({"SENSITIVE": False}, "CKR_ATTRIBUTE_VALUE_INVALID"),
        ({"KEY_TYPE": ck.CKK_RSA}, "CKR_TEMPLATE_INCONSISTENT"),
        ({"EC_PARAMS": bytes.fromhex("06092b2403030208010107")}, "CKR_CURVE_NOT_SUPPORTED"),
    ],
)
def test_templates_that_cannot_be_honoured_make_no_key(session, attributes, outcome):
    with fails(outcome):
        session.generate_ec(LABEL="refused", **attributes)
    assert session.find(LABEL="refused") == []


def test_import_rsa(session):
    key = rsa.generate_private_key(65537, 2048)
    numbers = key.private_numbers()
    values = {
        "MODULUS": numbers.public_numbers.n,
        "PUBLIC_EXPONENT": 65537,
        "PRIVATE_EXPONENT": numbers.d,
        "PRIME_1": numbers.p,
        "PRIME_2": numbers.q,
        "EXPONENT_1": numbers.dmp1,
        "EXPONENT_2": numbers.dmq1,
        "COEFFICIENT": numbers.iqmp,
    }
    attributes = {name: b"\0" + big(value) for name, value in values.items()}
    attributes |= {"CLASS": ck.CKO_PRIVATE_KEY, "KEY_TYPE": ck.CKK_RSA, "TOKEN": True}
    with fails("CKR_ATTRIBUTE_VALUE_INVALID"):
        session.create(**attributes | {"PRIME_1": big(numbers.p + 2)})
    private = session.create(**attributes)
    assert session.has(private, LOCAL=False, ALWAYS_SENSITIVE=False, NEVER_EXTRACTABLE=False)
    assert session.has(private, SENSITIVE=True, EXTRACTABLE=False, KEY_GEN_MECHANISM=UNAVAILABLE)
    expected = key.sign(b"text", padding.PKCS1v15(), SHA256())
    assert session.run("Sign", mechanism("SHA256_RSA_PKCS"), private, b"text") == expected


def test_import_ec_and_write_its_chain(session, api):
    key = ec.generate_private_key(ec.SECP256R1())
    value = big(key.private_numbers().private_value)
    common = {"KEY_TYPE": ck.CKK_EC, "EC_PARAMS": P256, "LABEL": "brought"}
    private = session.create(CLASS=ck.CKO_PRIVATE_KEY, TOKEN=True, VALUE=value, **common)
    assert public_key_of(api, "brought") == key.public_key()

    other = Session()
    public = {"CLASS": ck.CKO_PUBLIC_KEY, "EC_POINT": point_of(key.public_key()), **common}
    assert session.create(TOKEN=True, **public) == session.pair("brought")[1]
    temporary = other.create(**public)
    session.verify(ECDSA, temporary, b"", session.run("Sign", ECDSA, private, b""))
    other.CloseSession()
    with fails("CKR_OBJECT_HANDLE_INVALID"):
        session.get(temporary, "CLASS")

    def write(value):
        return session.create(CLASS=ck.CKO_CERTIFICATE, TOKEN=True, VALUE=value)

    def stored():
        return list(api.GetKey(key={"id": "brought"}).key.certificate_chain)

    issuer = Authority("Its issuer", Authority("Its root"))
    chain = [der(each) for each in (issuer.issue("brought", key.public_key()), *issuer.chain)]
    handles = [write(each) for each in chain]
    write(chain[1])
    assert stored() == chain
    with fails("CKR_ATTRIBUTE_VALUE_INVALID"):
        write(chain[0][:-1])
    session.DestroyObject(handles[2])
    assert stored() == chain[:2]


def test_search_state(session):
    with fails("CKR_OPERATION_NOT_INITIALIZED"):
        session.FindObjectsFinal()
    for nonsense in (b"", b"\xff\xfe", b"x" * 100_000):
        assert session.find(LABEL=nonsense) == session.find(ID=nonsense + b"?") == []
    session.FindObjectsInit(None, 0)
    with fails("CKR_OPERATION_ACTIVE"):
        session.FindObjectsInit(None, 0)
    with fails("CKR_ARGUMENTS_BAD"):
        session.FindObjects(None, 1, ctypes.pointer(ctypes.c_ulong()))
