"""What programs other than cosign may ask of sigstore-kms-pudica, in sigstore's own JSON."""

import base64
import hashlib
import json
import subprocess

import pytest
from Crypto.Hash import SHA512 as PrehashedMessage
from Crypto.Signature import eddsa
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.pki import public_key_of
from e2e.clients.signers import go_program, variables

SHA1, SHA256, SHA384, SHA512 = 3, 5, 6, 7  # Go's crypto.Hash.


@pytest.fixture(scope="module")
def ask(daemon, chains):
    for name in ("p521", "secp256k1", "ed25519"):
        daemon.api.CreateKey(id=name, type=name)

    def run(method, arguments, key="ec", version="v1", message=b"a message"):
        options = {"protocolVersion": version, "keyResourceID": key, "hashFunc": SHA256}
        request = {"initOptions": options, "methodName": method, method: arguments}
        result = subprocess.run(
            [go_program("cmd/sigstore-kms-pudica"), version, json.dumps(request)],
            env=variables(endpoint=daemon.endpoint, timeout=120),
            input=message,
            capture_output=True,
        )
        response = json.loads(result.stdout)
        assert result.returncode == ("errorMessage" in response)
        return response.get("errorMessage") or response[method]

    return run


def signing(rpc=None, **message):
    return "signMessage", {"signOptions": {"rpcOptions": rpc or {}, "messageOptions": message}}


def test_a_digest_and_a_hash_may_be_given(ask, api, chains):
    digest = base64.b64encode(hashlib.sha384(b"another").digest()).decode()
    pinned = {"keyVersion": api.GetKey(key={"id": "ec"}).key.uid}
    for signed, request in (
        (b"another", signing(digest=digest, hashFunc=SHA384)),
        (b"a message", signing(pinned, digest=None, hashFunc=SHA384)),
    ):
        signature = base64.b64decode(ask(*request)["signature"])
        chains["ec"][0].public_key().verify(signature, signed, ec.ECDSA(hashes.SHA384()))


def encoded(data):
    return base64.b64encode(data).decode()


ITS_SHA512 = encoded(hashlib.sha512(b"a message").digest())


def test_a_digest_may_come_without_the_name_of_its_hash(ask, api):
    signature = base64.b64decode(ask(*signing(digest=ITS_SHA512), key="p521")["signature"])
    public_key_of(api, "p521").verify(signature, b"a message", ec.ECDSA(hashes.SHA512()))


@pytest.mark.parametrize(
    "options, signed",
    [
        ({}, b"a message"),
        ({"hashFunc": 0, "digest": encoded(b"another")}, b"another"),
        ({"hashFunc": SHA512}, PrehashedMessage.new(b"a message")),
        ({"digest": ITS_SHA512}, PrehashedMessage.new(b"a message")),
    ],
)
def test_ed25519_signs_the_message_unless_sha512_is_asked_for(ask, api, options, signed):
    signature = base64.b64decode(ask(*signing(**options), key="ed25519")["signature"])
    public = eddsa.import_public_key(public_key_of(api, "ed25519").public_bytes_raw())
    eddsa.new(public, "rfc8032").verify(signed, signature)

    def verdict(signature):
        arguments = {"signature": encoded(signature), "verifyOptions": {"messageOptions": options}}
        return ask("verifySignature", arguments, key="ed25519")

    answer = verdict(signature)
    if "build the plugin with Go 1.20" in answer:
        pytest.skip("it has signed, but Go 1.19 cannot verify Ed25519ph")
    assert answer == {}
    assert "is not one" in verdict(signature[::-1])


@pytest.mark.parametrize("key_type", ["p384", "p521", "ed25519"])
def test_a_key_is_made_of_the_type_that_is_asked_for(ask, api, key_type):
    assert key_type in ask("supportedAlgorithms", {})["supportedAlgorithms"]
    ask("createKey", {"algorithm": key_type}, key=f"made-{key_type}")
    assert api.GetKey(key={"id": f"made-{key_type}"}).key.type == key_type


@pytest.mark.parametrize(
    "request_, options, cause",
    [
        (signing(), {"version": "v2"}, "speaks the protocol v1"),
        (("decrypt", {}), {}, 'no method "decrypt"'),
        (signing(digest="not base64"), {}, "malformed"),
        (signing(digest="AAAA"), {}, "has 32 bytes, not 3"),
        (signing(hashFunc=SHA1), {}, "not SHA-1"),
        (signing(hashFunc=99), {}, "takes SHA-224"),
        (signing({"keyVersion": "1"}), {}, "is its uid"),
        (signing({"ctxDeadline": "2001-01-01T00:00:00Z"}), {}, "deadline"),
        (signing(hashFunc=SHA256), {"key": "ed25519"}, "takes no hash"),
        (signing(digest=encoded(bytes(32))), {"key": "ed25519"}, "has 64 bytes, not 32"),
        (signing(), {"key": "ed25519", "message": bytes(5 << 20)}, "4 MiB; sign a file of"),
        (signing(), {"key": "secp256k1"}, "sigstore has no secp256k1"),
        (("createKey", {"algorithm": "secp256k1"}), {"key": "new"}, "sigstore has no secp256k1"),
        (("createKey", {"algorithm": "dsa"}), {"key": "new"}, "dsa"),
        (("createKey", {"algorithm": "p256"}), {"key": "label/new"}, "label"),
    ],
)
def test_bad_requests_are_explained(ask, request_, options, cause):
    assert cause in ask(*request_, **options)
