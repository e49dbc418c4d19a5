"""Signatures and decryptions, checked by OpenSSL through `cryptography`."""

import hashlib
import random

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from google.protobuf.wrappers_pb2 import BytesValue
from leak.keys import key_of
from leak.records import CURVE_TYPES, ECDSA_TYPES, KEY_TYPES, RSA_TYPES
from support.api import pb, refused
from support.keys import import_key, verify

HASHES = {
    pb.HASH_SHA1: hashes.SHA1(),
    pb.HASH_SHA224: hashes.SHA224(),
    pb.HASH_SHA256: hashes.SHA256(),
    pb.HASH_SHA384: hashes.SHA384(),
    pb.HASH_SHA512: hashes.SHA512(),
}
EVERYTHING = {"allowed_operations": [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT, pb.OPERATION_RAW]}
RSA, P256 = {"id": "rsa-2048"}, {"id": "p256"}
DATA = b"a message"


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    daemon = start_module_daemon(config="allow_weak_keys = true")
    for key_type in KEY_TYPES:
        settings = EVERYTHING if key_type.startswith("rsa") else {}
        import_key(daemon.api, key_type, key_of(key_type), settings=settings)
    return daemon


@pytest.mark.parametrize("key_type", ["rsa-2048", *CURVE_TYPES])
def test_a_created_key_signs(api, key_type):
    key = api.CreateKey(id=f"new-{key_type}", type=key_type).key
    answer = api.Sign(key={"id": key.id}, data=DATA)
    verify(key, answer.signature, DATA)
    assert (key.type, answer.key_id, answer.key_uid) == (key_type, key.id, key.uid)
    assert answer.protection.master_key == pb.MASTER_KEY_HOME_USER_REGISTERS
    assert answer.protection == api.GetStatus().protection


@pytest.mark.parametrize("key_type", KEY_TYPES)
def test_the_public_key_is_encoded_as_openssl_does(api, key_type):
    form = (serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    expected = key_of(key_type).public_key().public_bytes(*form)
    assert api.GetPublicKey(key={"id": key_type}).key.public_key == expected


@pytest.mark.parametrize("key_type", RSA_TYPES)
def test_pkcs1_equals_openssl_for_every_hash_and_form_of_input(api, key_type):
    key, public = {"id": key_type}, key_of(key_type).public_key()
    for number, algorithm in HASHES.items():
        expected = key_of(key_type).sign(DATA, padding.PKCS1v15(), algorithm)
        digest = hashlib.new(algorithm.name, DATA).digest()
        info = public.recover_data_from_signature(expected, padding.PKCS1v15(), None)
        assert api.Sign(key=key, data=DATA, hash=number).signature == expected
        assert api.Sign(key=key, digest=digest, hash=number).signature == expected
        assert api.Sign(key=key, digest_info=info).signature == expected


def sized_rsa_key(bits):
    """OpenSSL rounds odd sizes, so the primes come from keys of two sizes."""
    while True:
        p = rsa.generate_private_key(65537, 1024).private_numbers().p
        q = rsa.generate_private_key(65537, 2 * (bits - 512)).private_numbers().p
        if (p * q).bit_length() == bits:
            d = pow(65537, -1, (p - 1) * (q - 1))
            public = rsa.RSAPublicNumbers(65537, p * q)
            parts = (p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
            return rsa.RSAPrivateNumbers(*parts).private_key()


@pytest.mark.parametrize("bits", [1024, 1025, 1026, 1031])
def test_pss_takes_every_salt_length_that_fits(api, bits):
    private = sized_rsa_key(bits)
    key = {"id": import_key(api, f"pss-{bits}", private).id}
    assert api.GetKey(key=key).key.type == f"rsa-{bits}"
    for number, algorithm in HASHES.items():
        room = (bits + 6) // 8 - algorithm.digest_size - 2
        request = {"key": key, "data": DATA, "hash": number, "padding": pb.PADDING_PSS}
        for salt, mask in [(0, number), (1, pb.HASH_SHA1), (room, pb.HASH_SHA512)]:
            signature = api.Sign(**request, pss_salt_length=salt, mgf1_hash=mask).signature
            scheme = padding.PSS(padding.MGF1(HASHES[mask]), salt)
            private.public_key().verify(signature, DATA, scheme, algorithm)
        with refused("INVALID_ARGUMENT", "BAD_PARAMETERS", f"salt of {room} bytes"):
            api.Sign(**request, pss_salt_length=room + 1)


def test_pss_defaults_to_a_fresh_salt_as_long_as_the_digest(api):
    first, second = (api.Sign(key=RSA, data=DATA, padding=pb.PADDING_PSS) for _ in range(2))
    scheme = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
    key_of("rsa-2048").public_key().verify(first.signature, DATA, scheme, hashes.SHA256())
    assert first.signature != second.signature


@pytest.mark.parametrize("key_type", ECDSA_TYPES)
def test_ecdsa_with_every_hash_named_or_not(api, key_type):
    key, public = {"id": key_type}, key_of(key_type).public_key()
    for number, algorithm in HASHES.items():
        der = api.Sign(key=key, data=DATA, hash=number).signature
        public.verify(der, DATA, ec.ECDSA(algorithm))
        digest = hashlib.new(algorithm.name, DATA).digest()
        raw = api.Sign(key=key, digest=digest, ecdsa_encoding=pb.ECDSA_ENCODING_RAW).signature
        size = (public.key_size + 7) // 8
        assert len(raw) == 2 * size
        r, s = int.from_bytes(raw[:size]), int.from_bytes(raw[size:])
        public.verify(utils.encode_dss_signature(r, s), DATA, ec.ECDSA(algorithm))


@pytest.mark.parametrize("digest", [bytes(32), b"\xff" * 32])
def test_ecdsa_takes_digests_at_and_past_the_order(api, digest):
    signature = api.Sign(key=P256, digest=digest).signature
    key_of("p256").public_key().verify(
        signature, digest, ec.ECDSA(utils.Prehashed(hashes.SHA256()))
    )


def test_a_full_batch_keeps_its_order_and_encodes_short_numbers(api):
    requests = [{"key": P256, "data": b"%d" % i} for i in range(1024)]
    key = api.GetKey(key=P256).key
    for request, result in zip(requests, api.SignBatch(requests=requests).results, strict=True):
        verify(key, result.signature, request["data"])  # OpenSSL takes minimal DER only.


def test_items_of_a_batch_fail_alone(api):
    results = api.SignBatch(
        requests=[
            {"key": {"id": "absent"}, "data": DATA},
            {"key": RSA, "data": DATA},
            {"key": P256, "digest": b"short", "hash": pb.HASH_SHA256},
            {"key": P256, "data": b""},
        ]
    ).results
    assert [(r.error.code, r.error.reason) for r in results] == [
        (5, "KEY_NOT_FOUND"),
        (0, ""),
        (3, "BAD_DIGEST"),
        (0, ""),
    ]
    verify(api.GetKey(key=RSA).key, results[1].signature, DATA)
    verify(api.GetKey(key=P256).key, results[3].signature, b"")


def test_a_stream_answers_every_message_once(api):
    def message(tag):
        key = {"id": "absent"} if tag == 7 else RSA if tag % 50 == 0 else P256
        return pb.SignStreamRequest(tag=tag, request={"key": key, "data": b"%d" % tag})

    answers = list(api.raw.SignStream(map(message, range(300)), timeout=300))
    assert sorted(answer.tag for answer in answers) == list(range(300))
    keys = {key["id"]: api.GetKey(key=key).key for key in (RSA, P256)}
    for answer in answers:
        if answer.tag == 7:
            assert answer.result.error.reason == "KEY_NOT_FOUND"
        else:
            verify(keys[answer.result.key_id], answer.result.signature, b"%d" % answer.tag)


def test_oaep_with_every_hash_label_and_length(api):
    chance = random.Random(1)
    for number, algorithm in HASHES.items():
        for size in (0, 1, 256 - 2 * algorithm.digest_size - 2):
            mask, label = chance.choice(list(HASHES)), chance.randbytes(chance.choice([0, 9]))
            message = bytes(chance.choices([0, 1, 255], k=size))
            scheme = padding.OAEP(padding.MGF1(HASHES[mask]), algorithm, label or None)
            ciphertext = key_of("rsa-2048").public_key().encrypt(message, scheme)
            answer = api.Decrypt(
                key=RSA, ciphertext=ciphertext, hash=number, mgf1_hash=mask, oaep_label=label
            )
            assert answer.plaintext == message


def oaep_ciphertext(first_byte, data):
    def masked(text, seed):
        mask = b"".join(hashlib.sha256(seed + i.to_bytes(4)).digest() for i in range(8))
        return bytes(a ^ b for a, b in zip(text, mask, strict=False))

    seed = bytes(range(32))
    block = bytes([first_byte]) + masked(seed, masked(data, seed)) + masked(data, seed)
    numbers = key_of("rsa-2048").public_key().public_numbers()
    return pow(int.from_bytes(block), numbers.e, numbers.n).to_bytes(256)


def test_every_fault_in_oaep_padding_looks_the_same(api):
    label = hashlib.sha256().digest()
    good = label + bytes(188) + b"\1hi"
    assert api.Decrypt(key=RSA, ciphertext=oaep_ciphertext(0, good)).plaintext == b"hi"
    messages = set()
    for ciphertext in [
        oaep_ciphertext(1, good),
        oaep_ciphertext(0, bytes(32) + good[32:]),
        oaep_ciphertext(0, label + bytes(191)),
        oaep_ciphertext(0, label + bytes(187) + b"\2\1hi"),
        b"\xff" * 256,
        bytes(256),
    ]:
        with refused("INVALID_ARGUMENT", "DECRYPTION_FAILED") as caught:
            api.Decrypt(key=RSA, ciphertext=ciphertext)
        messages.add(caught.value.details())
    assert len(messages) == 1


def test_raw_rsa_on_edge_values(api):
    numbers = key_of("rsa-2048").private_numbers()
    n = numbers.public_numbers.n
    for value in (0, 1, 2, numbers.p, n - 1):
        output = api.RawRsa(key=RSA, input=value.to_bytes((value.bit_length() + 7) // 8)).output
        assert output == pow(value, numbers.d, n).to_bytes(256)
    for too_large in (n.to_bytes(256), bytes(257)):
        with refused("INVALID_ARGUMENT", "BAD_INPUT", "below the modulus"):
            api.RawRsa(key=RSA, input=too_large)


BAD_REQUESTS = [
    (RSA, {"digest": bytes(31), "hash": pb.HASH_SHA256}, "BAD_DIGEST", "32 bytes, not 31"),
    (RSA, {"digest": bytes(32)}, "BAD_PARAMETERS", "hash"),
    (RSA, {"digest_info": bytes(246)}, "BAD_DIGEST", "245 bytes, not 246"),
    (RSA, {"digest_info": bytes(51), "padding": pb.PADDING_PSS}, "BAD_PARAMETERS", "DigestInfo"),
    (RSA, {"data": DATA, "pss_salt_length": 0}, "BAD_PARAMETERS", "PSS"),
    (RSA, {"data": DATA, "ecdsa_encoding": pb.ECDSA_ENCODING_RAW}, "BAD_PARAMETERS", "RSA key"),
    (RSA, {"data": DATA, "hash": 259}, "BAD_PARAMETERS", "does not know"),
    (RSA, {"data": DATA, "padding": -1}, "BAD_PARAMETERS", "does not know"),
    (RSA, {}, "BAD_PARAMETERS", "nothing to sign"),
    (P256, {"digest": b""}, "BAD_DIGEST", "not 0"),
    (P256, {"digest": bytes(1025)}, "BAD_DIGEST", "not 1025"),
    (P256, {"data": DATA, "padding": pb.PADDING_PSS}, "BAD_PARAMETERS", "EC key"),
    ({}, {"data": DATA}, "BAD_KEY_ID", "no key ID"),
    ({"id": "../\n" * 100_000}, {"data": DATA}, "BAD_KEY_ID", "no key ID"),
    ({"label": "a\tb"}, {"data": DATA}, "BAD_LABEL", "no label"),
]


@pytest.mark.parametrize("case", BAD_REQUESTS, ids=lambda case: case[3])
def test_a_bad_request_is_told_why(api, case):
    key, fields, reason, message = case
    with refused("INVALID_ARGUMENT", reason, message):
        api.Sign(key=key, **fields)


def test_stated_limits(api):
    large = bytes((4 << 20) - 100)
    verify(api.GetKey(key=P256).key, api.Sign(key=P256, data=large).signature, large)
    with refused("RESOURCE_EXHAUSTED", "TOO_LARGE", "the limit is 4 MiB"):
        api.Sign(key=P256, data=bytes(4 << 20))
    for count in (0, 1025):
        with refused("INVALID_ARGUMENT", "BAD_BATCH", "1 to 1024"):
            api.SignBatch(requests=[{}] * count)
    with refused("INVALID_ARGUMENT", "BAD_INPUT", "256 bytes, not 255"):
        api.Decrypt(key=RSA, ciphertext=bytes(255))


@pytest.mark.parametrize(("method", "depth"), [("Sign", 0), ("Sign", 1), ("SignBatch", 2)])
def test_a_swarm_of_tiny_fields_is_refused_at_any_depth(api, method, depth):
    message = b"\x78\x00" * 2_000_000
    for _ in range(depth):
        message = BytesValue(value=message).SerializeToString()  # as field 1
    with refused("INVALID_ARGUMENT", "TOO_LARGE", "32768 fields"):
        api.channel.unary_unary(f"/pudica.v1.Pudica/{method}")(message)


def test_the_largest_batch_is_within_the_limit_on_fields(api):
    key = P256 | {"uid": api.GetKey(key=P256).key.uid}
    results = api.SignBatch(requests=[{"key": key, "data": bytes(1000)}] * 1024).results
    assert sum(bool(each.signature) for each in results) == 1024


def test_bytes_that_are_no_message(api):
    with refused("INVALID_ARGUMENT", "BAD_MESSAGE"):
        api.channel.unary_unary("/pudica.v1.Pudica/Sign")(b"\xff\xff\xff")
    with refused("INVALID_ARGUMENT", "BAD_MESSAGE"):
        list(api.channel.stream_stream("/pudica.v1.Pudica/SignStream")(iter([b"\xff"])))
    with refused("INVALID_ARGUMENT", "BAD_MESSAGE"):
        api.channel.unary_unary("/pudica.v1.Pudica/Sign")(b"\x7b\x7c" * 2_000_000)
    with refused("UNIMPLEMENTED"):
        api.channel.unary_unary("/pudica.v1.Pudica/Export")(b"")
