"""What P-521, secp256k1 and Ed25519 have that the other types do not."""

import hashlib

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from leak.keys import pem_of
from support.api import pb, refused
from support.keys import verify

DATA = b"a message"
ED = {"id": "ed25519"}
# RFC 8032, section 7.1: each secret key and its public key.
RFC_8032 = {
    "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60": (
        "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
    ),
    "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb": (
        "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c"
    ),
    "c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7": (
        "fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025"
    ),
    "f5e5767cf153319517630f226876b86c8160cc583bc013744c6bf255f5cc0ee5": (
        "278117fc144c72340f67d0f2316e8386ceffbf2b2428c9c51fef7c597f1d426e"
    ),
    "833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42": (
        "ec172b93ad5e563bf4932c70e1245034c35467ef2efd4d64ebf819683467e2bf"
    ),
}


@pytest.fixture(scope="module")
def keys(daemon):
    names = ["p256", "p521", "secp256k1", "ed25519"]
    return {name: daemon.api.CreateKey(id=name, type=name).key for name in names}


def imported(daemon, key_id, private_key):
    daemon.cli("key", "import", key_id, "-", input=pem_of(private_key))
    return daemon.api.GetKey(key={"id": key_id}).key


def test_each_new_key_signs(api, keys):
    for name, key in keys.items():
        assert (key.type, key.provenance) == (name, pb.PROVENANCE_GENERATED_IN_ENGINE)
        verify(key, api.Sign(key={"id": name}, data=DATA).signature, DATA)


@pytest.mark.parametrize("seed", RFC_8032)
def test_the_rfc_s_keys_give_its_public_keys(daemon, api, seed):
    private_key = ed25519.Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))
    key = imported(daemon, seed[:8], private_key)
    assert key.public_key.hex() == "302a300506032b6570032100" + RFC_8032[seed]
    verify(key, api.Sign(key={"id": key.id}, data=b"").signature, b"")


@pytest.mark.parametrize("curve", [ec.SECP521R1(), ec.SECP256K1()], ids=lambda curve: curve.name)
def test_the_least_and_the_greatest_scalars_import(daemon, api, curve):
    form = (serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    for scalar in (1, curve.group_order - 1):
        private_key = ec.derive_private_key(scalar, curve)
        key = imported(daemon, f"{curve.name}-{scalar % 97}", private_key)
        assert key.public_key == private_key.public_key().public_bytes(*form)
        verify(key, api.Sign(key={"id": key.id}, data=DATA).signature, DATA)


@pytest.mark.parametrize("size", [1, 64, 65, 66, 67, 1024])
def test_p521_signs_the_first_521_bits_of_a_digest(api, keys, size):
    digest = bytes(range(255, 0, -1)) * 5
    digest = digest[:size]
    raw = api.Sign(key={"id": "p521"}, digest=digest, ecdsa_encoding=pb.ECDSA_ENCODING_RAW)
    assert len(raw.signature) == 132
    r, s = int.from_bytes(raw.signature[:66]), int.from_bytes(raw.signature[66:])
    any_size = type("Any", (hashes.SHA512,), {"digest_size": size})()
    public = serialization.load_der_public_key(keys["p521"].public_key)
    public.verify(utils.encode_dss_signature(r, s), digest, ec.ECDSA(utils.Prehashed(any_size)))


def test_only_secp256k1_keeps_s_low(api, keys):
    for name, curve in [("secp256k1", ec.SECP256K1), ("p256", ec.SECP256R1)]:
        results = api.SignBatch(requests=[{"key": {"id": name}, "data": DATA}] * 100).results
        highest = max(utils.decode_dss_signature(each.signature)[1] for each in results)
        assert (2 * highest < curve.group_order) == (name == "secp256k1")


def test_ed25519_signs_a_message_as_long_as_a_request_and_differently_each_time(api, keys):
    longest = bytes(4 * 2**20 - 100)
    signatures = {api.Sign(key=ED, data=longest).signature for _ in range(2)}
    assert len(signatures) == 2
    for signature in signatures:
        verify(keys["ed25519"], signature, longest)


DIGEST = hashlib.sha512(DATA).digest()


@pytest.mark.parametrize(
    ("fields", "reason", "message"),
    [
        ({"digest": DIGEST}, "BAD_PARAMETERS", "the message itself"),
        ({"digest": DIGEST, "hash": pb.HASH_SHA512}, "BAD_PARAMETERS", "Ed25519ph"),
        ({"data": DATA, "hash": pb.HASH_SHA256}, "BAD_PARAMETERS", "the message itself"),
        ({"digest_info": DATA}, "BAD_PARAMETERS", "DigestInfo"),
        ({"data": DATA, "padding": pb.PADDING_PSS}, "BAD_PARAMETERS", "padding"),
        ({"data": DATA, "ed25519_context": bytes(256)}, "BAD_PARAMETERS", "at most 255"),
        ({"data": DATA, "ed25519ph": True, "hash": pb.HASH_SHA256}, "BAD_PARAMETERS", "SHA-512"),
        ({"digest": DIGEST[:32], "ed25519ph": True}, "BAD_DIGEST", "64 bytes"),
        ({"key": {"id": "p256"}, "data": DATA, "ed25519ph": True}, "BAD_PARAMETERS", "Ed25519 key"),
        ({"key": {"id": "p256"}, "data": DATA, "ed25519_context": b"c"}, "BAD_PARAMETERS", "only"),
    ],
)
def test_options_that_do_not_suit_the_key_are_refused(api, keys, fields, reason, message):
    with refused("INVALID_ARGUMENT", reason, message):
        api.Sign(**{"key": ED} | fields)
