"""Ed25519, P-521 and secp256k1 through the module's own calls."""

import ctypes
import hashlib
import itertools
import os
import subprocess

import pytest
from Crypto.Hash import SHA512
from Crypto.Signature import eddsa as other_eddsa
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from e2e.clients.cryptoki import P256, call, ck, eddsa, fails, mechanism
from e2e.clients.pki import public_key_of

MESSAGE = b"a message, " * 100
EDDSA = mechanism("EDDSA")
BY_NAME, BY_OID = b"\x13\x0cedwards25519", bytes.fromhex("06032b6570")
P521, SECP256K1 = bytes.fromhex("06052b81040023"), bytes.fromhex("06052b8104000a")
POINT_HEADERS = [b"\4\x20", b"", b"\3\x21\0"]
LONGEST = 4 * 2**20 - 512
EDWARDS = {"KEY_TYPE": ck.CKK_EC_EDWARDS, "EC_PARAMS": BY_OID}
SCHEMES = [(True, b""), (True, b"a context"), (False, b"a context"), (False, bytes(255))]


@pytest.fixture(scope="module")
def keys(daemon):
    for name in ("ed25519", "p521", "secp256k1"):
        daemon.api.CreateKey(id=name, type=name)


@pytest.fixture
def pair(session, keys):
    return session.pair("ed25519")


def sign_in_parts(session, how, private, *parts):
    session.SignInit(how, private)
    for part in parts:
        session.SignUpdate(part, len(part))
    return session.output("SignFinal")


def verify_elsewhere(api, signature, message, prehash=False, context=b"", key="ed25519"):
    public = other_eddsa.import_public_key(public_key_of(api, key).public_bytes_raw())
    verifier = other_eddsa.new(public, "rfc8032", context)
    verifier.verify(SHA512.new(message) if prehash else message, signature)


@pytest.mark.parametrize("spelling", [BY_NAME, BY_OID], ids=["name", "oid"])
def test_either_spelling_makes_a_key_that_both_find(session, api, spelling):
    name = spelling.hex()
    private, public = session.generate(
        "EC_EDWARDS_KEY_PAIR_GEN", {"EC_PARAMS": spelling}, TOKEN=True, LABEL=name
    )
    key = api.GetKey(key={"id": name}).key
    point = public_key_of(api, name).public_bytes_raw()
    assert key.type == "ed25519"
    for handle in private, public:
        assert session.has(
            handle,
            KEY_TYPE=ck.CKK_EC_EDWARDS,
            EC_PARAMS=BY_NAME,
            EC_POINT=b"\4\x20" + point,
            PUBLIC_KEY_INFO=key.public_key,
            KEY_GEN_MECHANISM=ck.CKM_EC_EDWARDS_KEY_PAIR_GEN,
            ALLOWED_MECHANISMS=ck.CKM_EDDSA,
        )
    with fails("CKR_ATTRIBUTE_SENSITIVE"):
        session.get(private, "VALUE")
    for curve, header in itertools.product([BY_NAME, BY_OID], POINT_HEADERS):
        assert set(session.find(EC_PARAMS=curve, EC_POINT=header + point)) == {private, public}
    assert session.find(LABEL=name, EC_PARAMS=P256) == []
    assert session.find(LABEL=name, KEY_TYPE=ck.CKK_EC) == []


@pytest.mark.parametrize("on_token", [True, False])
def test_rfc_8032_s_first_key_imports_and_its_signature_verifies(session, on_token):
    seed = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
    point = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")
    private = session.create(CLASS=ck.CKO_PRIVATE_KEY, TOKEN=on_token, VALUE=seed, **EDWARDS)
    assert session.has(private, EC_POINT=b"\4\x20" + point, LOCAL=False)
    ours = session.run("Sign", EDDSA, private, b"")
    ed25519.Ed25519PublicKey.from_public_bytes(point).verify(ours, b"")
    theirs = ed25519.Ed25519PrivateKey.from_private_bytes(seed).sign(b"")
    for curve, header in itertools.product([BY_NAME, BY_OID], POINT_HEADERS):
        attributes = EDWARDS | {"EC_PARAMS": curve, "EC_POINT": header + point}
        public = session.create(CLASS=ck.CKO_PUBLIC_KEY, **attributes)
        for signature in ours, theirs:
            session.verify(EDDSA, public, b"", signature)


def test_a_bare_point_that_looks_like_der_stays_whole(session):
    point = b"\4\x1e" + bytes(30)
    public = session.create(CLASS=ck.CKO_PUBLIC_KEY, EC_POINT=point, **EDWARDS)
    assert session.get(public, "EC_POINT") == b"\4\x20" + point


@pytest.mark.parametrize(
    "change, outcome",
    [
        ({"EC_PARAMS": b"\x13\x0aedwards448"}, "CKR_CURVE_NOT_SUPPORTED"),
        ({"EC_PARAMS": bytes.fromhex("06032b656e")}, "CKR_CURVE_NOT_SUPPORTED"),  # X25519
        ({"EC_PARAMS": P256}, "CKR_CURVE_NOT_SUPPORTED"),
        ({"KEY_TYPE": ck.CKK_EC}, "CKR_CURVE_NOT_SUPPORTED"),
        *(
            ({"VALUE": bytes(size), "EC_POINT": bytes(size)}, "CKR_ATTRIBUTE_VALUE_INVALID")
            for size in (0, 31, 34, 64)
        ),
    ],
)
def test_what_is_no_ed25519_key_is_refused(session, change, outcome):
    for kind in ck.CKO_PRIVATE_KEY, ck.CKO_PUBLIC_KEY:
        with fails(outcome):
            session.create(
                CLASS=kind, **EDWARDS | {"VALUE": b"s" * 32, "EC_POINT": b"p" * 32} | change
            )


@pytest.mark.parametrize("how", [EDDSA, eddsa(False)], ids=["no parameters", "empty ones"])
def test_ed25519_signs_and_verifies_whole_and_in_parts(session, api, pair, how):
    private, public = pair
    whole = session.run("Sign", how, private, MESSAGE)
    for signature in whole, sign_in_parts(session, how, private, MESSAGE[:7], b"", MESSAGE[7:]):
        public_key_of(api, "ed25519").verify(signature, MESSAGE)
        session.VerifyInit(how, public)
        for part in MESSAGE[:9], MESSAGE[9:]:
            session.VerifyUpdate(part, len(part))
        session.VerifyFinal(signature, len(signature))
    with fails("CKR_SIGNATURE_INVALID"):
        session.verify(how, public, b"another", whole)
    with fails("CKR_SIGNATURE_LEN_RANGE"):
        session.verify(how, public, MESSAGE, whole[1:])


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: f"{scheme[0]}-{len(scheme[1])}")
def test_ed25519ph_and_ed25519ctx(session, api, pair, scheme, capfd):
    (private, public), how = pair, eddsa(*scheme)
    whole = session.run("Sign", how, private, MESSAGE)
    for signature in whole, sign_in_parts(session, how, private, MESSAGE[:7], MESSAGE[7:]):
        verify_elsewhere(api, signature, MESSAGE, *scheme)
    with fails("CKR_SIGNATURE_INVALID"):
        session.verify(EDDSA, public, MESSAGE, whole)

    if subprocess.run(["pkg-config", "--atleast-version=3.4", "libcrypto"]).returncode != 0:
        with fails("CKR_MECHANISM_PARAM_INVALID"):
            session.VerifyInit(how, public)
        assert "OpenSSL 3.4 or later" in capfd.readouterr().err
        return
    session.verify(how, public, MESSAGE, whole)
    for other in EDDSA, eddsa(scheme[0], b"another"), eddsa(not scheme[0], scheme[1]):
        signature = session.run("Sign", other, private, MESSAGE)
        with fails("CKR_SIGNATURE_INVALID"):
            session.verify(how, public, MESSAGE, signature)


def test_the_longest_message_and_the_way_past_it(session, api, capfd):
    name, context, message = "n" * 63, bytes(255), os.urandom(LONGEST)
    api.CreateKey(id=name, type="ed25519")
    private, _ = session.pair(name)
    signature = session.run("Sign", eddsa(False, context), private, message)
    verify_elsewhere(api, signature, message, False, context, name)

    for too_long in (
        lambda: session.run("Sign", EDDSA, private, message + b"!"),
        lambda: sign_in_parts(session, EDDSA, private, message, b"!"),
    ):
        with fails("CKR_DATA_LEN_RANGE"):
            too_long()
        assert f"{LONGEST} bytes; Ed25519ph" in capfd.readouterr().err
    signature = sign_in_parts(session, eddsa(True), private, message, message)
    verify_elsewhere(api, signature, 2 * message, True, key=name)

    other = ed25519.Ed25519PrivateKey.generate()
    point = other.public_key().public_bytes_raw()
    public = session.create(CLASS=ck.CKO_PUBLIC_KEY, EC_POINT=point, **EDWARDS)
    session.verify(EDDSA, public, 2 * message, other.sign(2 * message))


def test_parameters_and_mechanisms_that_do_not_suit(session, pair):
    null_context = bytes(8) + (1).to_bytes(8, "little") + bytes(8)
    for how in eddsa(True, bytes(256)), mechanism("EDDSA", b"\1"), mechanism("EDDSA", null_context):
        with fails("CKR_MECHANISM_PARAM_INVALID"):
            session.SignInit(how, pair[0])
    for how, private in (mechanism("ECDSA"), pair[0]), (EDDSA, session.pair("secp256k1")[0]):
        with fails("CKR_KEY_TYPE_INCONSISTENT"):
            session.SignInit(how, private)
    for generator, curve in ("EC_KEY_PAIR_GEN", BY_NAME), ("EC_EDWARDS_KEY_PAIR_GEN", P256):
        with fails("CKR_CURVE_NOT_SUPPORTED"):
            session.generate(generator, {"EC_PARAMS": curve})


@pytest.mark.parametrize(
    "curve, oid, header",
    [(ec.SECP521R1(), P521, b"\4\x81\x85"), (ec.SECP256K1(), SECP256K1, b"\4\x41")],
    ids=["p521", "secp256k1"],
)
def test_ecdsa_keys_are_made_imported_and_found_by_their_curve(session, api, curve, oid, header):
    common = {"KEY_TYPE": ck.CKK_EC, "EC_PARAMS": oid}
    made, brought = f"made-{curve.name}", f"brought-{curve.name}"
    session.generate("EC_KEY_PAIR_GEN", common, TOKEN=True, LABEL=made)
    scalar = curve.group_order - 2
    value = scalar.to_bytes((curve.key_size + 7) // 8)
    session.create(CLASS=ck.CKO_PRIVATE_KEY, TOKEN=True, LABEL=brought, VALUE=value, **common)
    assert public_key_of(api, brought) == ec.derive_private_key(scalar, curve).public_key()

    how = mechanism("ECDSA_SHA512")
    for name in made, brought:
        key, (private, public) = public_key_of(api, name), session.pair(name)
        point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        assert key.curve.name == curve.name
        assert session.has(public, EC_POINT=header + point, **common)
        assert private in session.find(EC_PARAMS=oid) and private not in session.find(
            EC_PARAMS=P256
        )
        signature = session.run("Sign", how, private, MESSAGE)
        for spelling in point, header + point:
            assert public in session.find(EC_POINT=spelling)
            copy = session.create(CLASS=ck.CKO_PUBLIC_KEY, EC_POINT=spelling, **common)
            session.verify(how, copy, MESSAGE, signature)


@pytest.mark.parametrize("name, half", [("p521", 66), ("secp256k1", 32)])
def test_ecdsa_takes_the_first_bits_of_any_input(session, api, keys, name, half):
    private, public = session.pair(name)
    for size in 1, half - 1, half, half + 1, 1024:
        digest = b"\xff" + hashlib.shake_128().digest(size - 1)
        raw = session.run("Sign", mechanism("ECDSA"), private, digest)
        session.verify(mechanism("ECDSA"), public, digest, raw)
        signature = utils.encode_dss_signature(*map(int.from_bytes, (raw[:half], raw[half:])))
        any_size = type("Any", (hashes.SHA512,), {"digest_size": size})()
        public_key_of(api, name).verify(signature, digest, ec.ECDSA(utils.Prehashed(any_size)))


@pytest.mark.parametrize(
    "name, least, most, function",
    [
        ("ECDSA", 256, 521, ck.CKF_SIGN),
        ("EC_KEY_PAIR_GEN", 256, 521, ck.CKF_GENERATE_KEY_PAIR),
        ("EDDSA", 255, 256, ck.CKF_SIGN),
        ("EC_EDWARDS_KEY_PAIR_GEN", 255, 256, ck.CKF_GENERATE_KEY_PAIR),
    ],
)
def test_mechanisms_report_their_sizes(session, name, least, most, function):
    call("GetMechanismInfo", 0, getattr(ck, f"CKM_{name}"), info := (ctypes.c_ulong * 3)())
    assert info[:2] == [least, most] and info[2] & function
