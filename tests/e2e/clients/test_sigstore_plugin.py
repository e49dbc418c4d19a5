"""What programs other than cosign may ask of sigstore-kms-pudica, in sigstore's own JSON."""

import base64
import hashlib
import json
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.signers import go_program, variables

SHA1, SHA256, SHA384 = 3, 5, 6  # Go's crypto.Hash.


@pytest.fixture(scope="module")
def ask(daemon, chains):
    def run(method, arguments, key="ec", version="v1"):
        options = {"protocolVersion": version, "keyResourceID": key, "hashFunc": SHA256}
        request = {"initOptions": options, "methodName": method, method: arguments}
        result = subprocess.run(
            [go_program("cmd/sigstore-kms-pudica"), version, json.dumps(request)],
            env=variables(endpoint=daemon.endpoint, timeout=120),
            input=b"a message",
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


def test_a_key_is_made_of_the_type_that_is_asked_for(ask, api):
    assert "p384" in ask("supportedAlgorithms", {})["supportedAlgorithms"]
    ask("createKey", {"algorithm": "p384"}, key="made")
    assert api.GetKey(key={"id": "made"}).key.type == "p384"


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
        (("createKey", {"algorithm": "dsa"}), {"key": "new"}, "dsa"),
        (("createKey", {"algorithm": "p256"}), {"key": "label/new"}, "label"),
    ],
)
def test_bad_requests_are_explained(ask, request_, options, cause):
    assert cause in ask(*request_, **options)
