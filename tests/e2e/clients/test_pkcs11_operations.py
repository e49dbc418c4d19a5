"""Mechanisms, lengths and operation state, against the `cryptography` package."""

import ctypes
import hashlib
import struct

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from e2e.clients.cryptoki import Session, call, ck, fails, mechanism, number, oaep, pss
from e2e.clients.pki import public_key_of
from support.api import pb

MESSAGE = b"a message, " * 100
HASHES = ["SHA1", "SHA224", "SHA256", "SHA384", "SHA512"]


def signatures(session, label, whole, prehashed, digest):
    """Signs in one part, in many and from a digest. The module must verify each, and no other."""
    private, public = session.pair(label)
    session.SignInit(whole, private)
    for part in (MESSAGE[:7], b"", MESSAGE[7:]):
        session.SignUpdate(part, len(part))
    made = [session.output("SignFinal"), session.run("Sign", whole, private, MESSAGE)]
    made.append(session.run("Sign", prehashed, private, digest))
    for signature in made:
        session.verify(prehashed, public, digest, signature)
        session.VerifyInit(whole, public)
        session.VerifyUpdate(MESSAGE, len(MESSAGE))
        session.VerifyFinal(signature, len(signature))
        with fails("CKR_SIGNATURE_INVALID"):
            session.verify(whole, public, b"another", signature)
    with fails("CKR_SIGNATURE_LEN_RANGE"):
        session.verify(whole, public, MESSAGE, made[0][1:])
    return made


@pytest.mark.parametrize("name", HASHES)
def test_pkcs1(session, api, name):
    private, _ = session.pair("rsa")
    whole = mechanism(f"{name}_RSA_PKCS")
    key = public_key_of(api, "rsa")
    first = session.run("Sign", whole, private, MESSAGE)
    key.verify(first, MESSAGE, padding.PKCS1v15(), getattr(hashes, name)())
    info = key.recover_data_from_signature(first, padding.PKCS1v15(), None)
    assert signatures(session, "rsa", whole, mechanism("RSA_PKCS"), info) == [first] * 3


@pytest.mark.parametrize(
    "name, mgf1, salt",
    [*((name, name, 20) for name in HASHES), ("SHA256", "SHA1", 0), ("SHA512", "SHA256", 190)],
)
def test_pss(session, api, name, mgf1, salt):
    forms = [pss(form, name, salt, mgf1) for form in (f"{name}_RSA_PKCS_PSS", "RSA_PKCS_PSS")]
    scheme = padding.PSS(padding.MGF1(getattr(hashes, mgf1)()), salt)
    for signature in signatures(session, "rsa", *forms, hashlib.new(name, MESSAGE).digest()):
        public_key_of(api, "rsa").verify(signature, MESSAGE, scheme, getattr(hashes, name)())


@pytest.mark.parametrize(
    "curve, size", [("p256", 32), ("p384", 48), ("p521", 66), ("secp256k1", 32)]
)
def test_ecdsa(session, api, curve, size):
    api.CreateKey(id=curve, type=curve)
    for name in HASHES:
        digest = hashlib.new(name, MESSAGE).digest()
        for raw in signatures(
            session, curve, mechanism(f"ECDSA_{name}"), mechanism("ECDSA"), digest
        ):
            assert len(raw) == 2 * size
            signature = utils.encode_dss_signature(
                int.from_bytes(raw[:size]), int.from_bytes(raw[size:])
            )
            public_key_of(api, curve).verify(signature, MESSAGE, ec.ECDSA(getattr(hashes, name)()))


@pytest.mark.parametrize("name", HASHES)
def test_digests(session, name):
    how = mechanism(name.replace("SHA1", "SHA_1"))
    session.DigestInit(how)
    assert session.output("Digest", None, 0) == hashlib.new(name).digest()
    session.DigestInit(how)
    session.DigestUpdate(MESSAGE, 5)
    session.DigestUpdate(MESSAGE[5:], len(MESSAGE) - 5)
    assert session.output("DigestFinal") == hashlib.new(name, MESSAGE).digest()


def test_random_bytes_differ(session):
    buffers = [ctypes.create_string_buffer(32) for _ in range(2)]
    for buffer in buffers:
        session.GenerateRandom(buffer, 32)
    assert len({bytes(32), *(buffer.raw for buffer in buffers)}) == 3


def test_decryption_and_raw_rsa_follow_what_the_key_allows(session, api):
    api.CreateKey(id="decrypting", type="rsa-2048")
    key = public_key_of(api, "decrypting")
    private, public = session.pair("decrypting")
    raw = mechanism("RSA_X_509")

    def allow(*operations):
        api.UpdateKey(key={"id": "decrypting"}, allowed_operations={"operations": operations})

    def offered():
        listed = {
            each for (each,) in struct.iter_unpack("L", session.get(private, "ALLOWED_MECHANISMS"))
        }
        return [
            name
            for name in ("RSA_PKCS", "RSA_PKCS_OAEP", "RSA_X_509")
            if getattr(ck, f"CKM_{name}") in listed
        ]

    assert session.has(private, DECRYPT=False) and offered() == ["RSA_PKCS"]
    with fails("CKR_KEY_FUNCTION_NOT_PERMITTED"):
        session.DecryptInit(oaep("SHA256"), private)
    with fails("CKR_MECHANISM_INVALID"):
        session.SignInit(raw, private)

    allow(pb.OPERATION_DECRYPT)
    how = oaep("SHA256", "SHA1", b"label")
    theirs = key.encrypt(
        b"secret", padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA256(), b"label")
    )
    assert session.run("Decrypt", how, private, theirs) == b"secret"
    assert session.has(private, DECRYPT=True, SIGN=False) and offered() == ["RSA_PKCS_OAEP"]
    for message in (b"", bytes(190)):
        assert (
            session.run("Decrypt", how, private, session.run("Encrypt", how, public, message))
            == message
        )
    with fails("CKR_DATA_LEN_RANGE"):
        session.run("Encrypt", how, public, bytes(191))
    with fails("CKR_ENCRYPTED_DATA_INVALID"):
        session.run("Decrypt", oaep("SHA256"), private, theirs)
    with fails("CKR_ENCRYPTED_DATA_LEN_RANGE"):
        session.run("Decrypt", how, private, theirs[1:])
    with fails("CKR_MECHANISM_INVALID"):
        session.DecryptInit(mechanism("RSA_PKCS"), private)

    # A buffer need only hold the plaintext itself.
    session.DecryptInit(how, private)
    buffer, size = ctypes.create_string_buffer(6), ctypes.pointer(ctypes.c_ulong(5))
    with fails("CKR_BUFFER_TOO_SMALL"):
        session.Decrypt(theirs, 256, buffer, size)
    assert size[0] == 6
    session.Decrypt(theirs, 256, buffer, size)
    assert buffer.raw == b"secret"

    allow(pb.OPERATION_RAW)
    signature = session.run("Sign", raw, private, b"\x07")
    assert pow(int.from_bytes(signature), 65537, key.public_numbers().n) == 7
    session.verify(raw, public, b"\x07", signature)
    assert session.run("Decrypt", raw, private, session.run("Encrypt", raw, public, b"\x07")) == (
        7
    ).to_bytes(256)
    assert offered() == ["RSA_X_509"]
    with fails("CKR_DATA_INVALID"):
        session.run("Sign", raw, private, b"\xff" * 256)


def test_only_a_length_query_or_a_small_buffer_spares_the_operation(session, api):
    private, _ = session.pair("rsa")
    how = mechanism("SHA256_RSA_PKCS")
    buffer, size = ctypes.create_string_buffer(300), number()
    session.SignInit(how, private)
    with fails("CKR_OPERATION_ACTIVE"):
        session.SignInit(how, private)
    session.Sign(b"ab", 2, None, size)
    assert size[0] == 256
    size[0] = 255
    with fails("CKR_BUFFER_TOO_SMALL"):
        session.Sign(b"ab", 2, buffer, size)
    assert (size[0], buffer.raw) == (256, bytes(300))
    size[0] = 300
    session.Sign(b"ab", 2, buffer, size)
    assert buffer.raw[: size[0]] == api.Sign(key={"id": "rsa"}, data=b"ab").signature

    def expect_ended():
        with fails("CKR_OPERATION_NOT_INITIALIZED"):
            session.SignFinal(buffer, size)
        session.SignInit(how, private)

    expect_ended()
    with fails("CKR_ARGUMENTS_BAD"):
        session.Sign(None, 2, buffer, size)
    expect_ended()
    session.SignUpdate(b"a", 1)
    with fails("CKR_OPERATION_ACTIVE"):
        session.Sign(b"b", 1, buffer, size)
    expect_ended()
    session.SignInit(None, 0)
    expect_ended()
    session.SessionCancel(ck.CKF_SIGN)
    expect_ended()


@pytest.mark.parametrize(
    "key, how, size, outcome",
    [
        ("rsa", mechanism("RSA_PKCS"), 246, "CKR_DATA_LEN_RANGE"),
        ("rsa", pss("RSA_PKCS_PSS", "SHA256", 32), 31, "CKR_DATA_LEN_RANGE"),
        ("rsa", pss("RSA_PKCS_PSS", "SHA256", 223), 32, "CKR_MECHANISM_PARAM_INVALID"),
        ("rsa", pss("RSA_PKCS_PSS", "SHA256", 2**64 - 1), 32, "CKR_MECHANISM_PARAM_INVALID"),
        ("rsa", pss("SHA384_RSA_PKCS_PSS", "SHA256", 32), 1, "CKR_MECHANISM_PARAM_INVALID"),
        ("rsa", mechanism("RSA_PKCS_PSS"), 32, "CKR_MECHANISM_PARAM_INVALID"),
        ("rsa", mechanism("MD5_RSA_PKCS"), 1, "CKR_MECHANISM_INVALID"),
        ("rsa", mechanism("ECDSA"), 32, "CKR_KEY_TYPE_INCONSISTENT"),
        ("ec", mechanism("ECDSA"), 0, "CKR_DATA_LEN_RANGE"),
        ("ec", mechanism("ECDSA"), 1025, "CKR_DATA_LEN_RANGE"),
    ],
)
def test_refusals(session, key, how, size, outcome):
    with fails(outcome):
        session.run("Sign", how, session.pair(key)[0], bytes(size))


def test_sessions_and_login(session):
    def state(of):
        of.GetSessionInfo(info := (ctypes.c_ulong * 4)())
        return info[1]

    reader = Session(flags=0)
    assert (state(reader), state(session)) == (ck.CKS_RO_PUBLIC_SESSION, ck.CKS_RW_PUBLIC_SESSION)
    reader.Login(ck.CKU_USER, b"anything", 8)
    assert (state(reader), state(session)) == (ck.CKS_RO_USER_FUNCTIONS, ck.CKS_RW_USER_FUNCTIONS)
    with fails("CKR_USER_ALREADY_LOGGED_IN"):
        session.Login(ck.CKU_USER, None, 0)
    with fails("CKR_SESSION_READ_ONLY"):
        reader.DestroyObject(reader.pair("ec")[0])
    with fails("CKR_CRYPTOKI_ALREADY_INITIALIZED"):
        call("Initialize", None)
    call("CloseAllSessions", 0)
    with fails("CKR_SESSION_HANDLE_INVALID"):
        state(reader)
    assert state(Session()) == ck.CKS_RW_PUBLIC_SESSION


def test_interfaces():
    def version(*arguments):
        found = ctypes.POINTER(ctypes.c_void_p * 3)()
        call("GetInterface", *arguments, ctypes.byref(found), 0)
        return tuple(ctypes.string_at(found[0][1], 2))

    assert version(None, None) == version(b"PKCS 11", bytes([3, 0])) == (3, 0)
    assert version(b"PKCS 11", bytes([2, 40])) == (2, 40)
    with fails("CKR_ARGUMENTS_BAD"):
        version(b"Vendor", None)
    call("GetInterfaceList", None, count := number())
    assert count[0] == 2
    with fails("CKR_CRYPTOKI_NOT_INITIALIZED"):
        call("GetSlotList", 0, None, count)
