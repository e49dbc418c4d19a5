"""strict_digest_info: a caller chooses at most 64 bytes of what an RSA key signs."""

import os
import tomllib

import pytest
from cryptography.hazmat.primitives.asymmetric import padding
from leak.keys import key_of
from support.api import ROOT, pb, refused
from support.keys import import_key

NULL = b"\5\0"
NIST_HASH = bytes.fromhex("6086480165030402")
SHA512 = NIST_HASH + b"\3"


def der(tag, *parts):
    body = b"".join(parts)
    return bytes([tag, len(body)]) + body


def info(oid, size, parameters=NULL):
    return der(0x30, der(0x30, der(6, oid), parameters), der(4, os.urandom(size)))


TAKEN = {
    "MD5 and SHA-1": os.urandom(36),
    "64 bytes": os.urandom(64),
    "SHA-256": info(NIST_HASH + b"\1", 32),
    "SHA-384": info(NIST_HASH + b"\2", 48),
    "SHA-512": info(SHA512, 64),
    "SHA3-384": info(NIST_HASH + b"\x09", 48),
    "SHA3-512": info(NIST_HASH + b"\x0a", 64),
    "no parameters": info(SHA512, 64, b""),
}
REFUSED = {
    "65 bytes": os.urandom(65),
    "all that fits": os.urandom(245),
    "a trailing byte": info(SHA512, 64) + b"\0",
    "a long digest": info(SHA512, 65),
    "a short digest": info(SHA512, 63),
    "bytes as parameters": info(SHA512, 64, der(4, os.urandom(30))),
    "bytes in the hash's name": info(SHA512 + b"abcdefgh", 64),
    "a length in BER": b"\x30\x81" + info(SHA512, 64)[1:],
}


@pytest.fixture(scope="module")
def daemon(start_module_daemon, empty_store):
    daemon = start_module_daemon(
        config="strict_digest_info = true\nallow_weak_keys = true", store_from=empty_store
    )
    import_key(daemon.api, "rsa", key_of("rsa-2048"))
    return daemon


def assert_signs(api, key_id, message):
    signature = api.Sign(key={"id": key_id}, digest_info=message).signature
    public = key_of("rsa-2048").public_key()
    assert public.recover_data_from_signature(signature, padding.PKCS1v15(), None) == message


def warns(api):
    return any("strict_digest_info" in line for line in api.GetStatus().warnings)


@pytest.mark.parametrize("name", TAKEN)
def test_what_programs_sign_is_taken(api, name):
    assert_signs(api, "rsa", TAKEN[name])


@pytest.mark.parametrize("name", REFUSED)
def test_the_rest_is_refused_alone_and_in_a_batch(api, name):
    request = {"key": {"id": "rsa"}, "digest_info": REFUSED[name]}
    with refused("INVALID_ARGUMENT", "BAD_DIGEST", "strict_digest_info"):
        api.Sign(**request)
    assert api.SignBatch(requests=[request]).results[0].error.reason == "BAD_DIGEST"


def test_a_key_that_allows_raw_rsa_signs_anything(api):
    allowed = {"allowed_operations": [pb.OPERATION_SIGN, pb.OPERATION_RAW]}
    import_key(api, "raw", key_of("rsa-2048"), settings=allowed)
    assert_signs(api, "raw", REFUSED["all that fits"])


def test_without_the_setting_any_bytes_are_signed_and_status_warns(start_daemon, api):
    lax = start_daemon().api
    import_key(lax, "rsa", key_of("rsa-2048"))
    assert_signs(lax, "rsa", REFUSED["all that fits"])
    assert warns(lax) and not warns(api)


def test_the_packaged_config_sets_it():
    assert tomllib.loads((ROOT / "deploy/pudicad.toml").read_text())["strict_digest_info"] is True


def test_a_weak_key_takes_less_than_a_third_of_its_size_bare(api):
    key = {"id": import_key(api, "weak", key_of("rsa-1024")).id}
    for taken in (os.urandom(41), TAKEN["SHA-512"]):
        assert len(api.Sign(key=key, digest_info=taken).signature) == 128
    with refused("INVALID_ARGUMENT", "BAD_DIGEST", "41 bare bytes"):
        api.Sign(key=key, digest_info=os.urandom(42))
