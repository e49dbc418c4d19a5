"""Other implementations accept what a daemon signs with P-521, secp256k1 and Ed25519."""

import base64
import dataclasses
import hashlib
import itertools
import json
import subprocess
from pathlib import Path
from random import Random

import pytest
from Crypto.Hash import SHA512
from Crypto.Signature import eddsa
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key
from e2e.verifiers.cases import CURVES, cases, key_type_of, private_keys
from leak.keys import pem_of

BATCH = 1000


class AnyDigest(hashes.SHA512):
    digest_size = None

    def __init__(self, size):
        self.digest_size = size


def point_of(case):
    if case.scheme in CURVES:
        return case.public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return case.public_key.public_bytes_raw()


def openssl_accepts(case):
    prehashed = utils.Prehashed(AnyDigest(len(case.input)))
    options = [ec.ECDSA(prehashed)] if case.scheme in CURVES else []
    try:
        case.public_key.verify(case.signature, case.input, *options)
    except InvalidSignature:
        return False
    return True


def pycryptodome_accepts(case):
    """For the schemes that `cryptography` does not pass on to OpenSSL."""
    verifier = eddsa.new(eddsa.import_public_key(point_of(case)), "rfc8032", case.context)
    message = SHA512.new(case.input) if case.scheme == "ed25519ph" else case.input
    try:
        verifier.verify(message, case.signature)
    except ValueError:
        return False
    return True


def line_for_go(case):
    signed = hashlib.sha512(case.input).digest() if case.scheme == "ed25519ph" else case.input
    fields = {
        "point": point_of(case),
        "context": case.context,
        "input": signed,
        "signature": case.signature,
    }
    encoded = {name: base64.b64encode(value).decode() for name, value in fields.items()}
    return json.dumps(encoded | {"scheme": case.scheme}) + "\n"


@pytest.fixture(scope="module")
def ask_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "verifier"
    subprocess.run(["go", "build", "-o", program], cwd=Path(__file__).parent / "go", check=True)
    return lambda batch: subprocess.check_output(
        [program], input="".join(map(line_for_go, batch)), text=True
    ).split()


def bring_keys(daemon, scheme, random, most):
    """Public keys by ID. Those of imported keys are OpenSSL's, and owe nothing to the daemon."""
    generated = daemon.api.CreateKey(id="generated", type=key_type_of(scheme)).key
    public_keys = {generated.id: load_der_public_key(generated.public_key)}
    for number, key in enumerate(private_keys(scheme, random, most)):
        daemon.cli("key", "import", f"imported-{number}", "-", input=pem_of(key))
        public_keys[f"imported-{number}"] = key.public_key()
    return public_keys


def request_for(case):
    return {
        "key": {"id": case.key_id},
        "digest" if case.scheme in CURVES else "data": case.input,
        "ed25519ph": case.scheme == "ed25519ph",
        "ed25519_context": case.context,
    }


def signed_batches(api, unsigned):
    while batch := list(itertools.islice(unsigned, BATCH)):
        results = api.SignBatch(requests=map(request_for, batch)).results
        assert [each.error for each in results if not each.signature] == []
        yield [
            dataclasses.replace(case, signature=result.signature)
            for case, result in zip(batch, results, strict=True)
        ]


def spoiled(case, random):
    """One bit within s changes, so the signature is still well formed."""
    signature = bytearray(case.signature)
    signature[-random.randint(2, 20)] ^= 1 << random.randrange(8)
    return dataclasses.replace(case, signature=bytes(signature))


def runs(scheme, long_count):
    long = [pytest.mark.long, pytest.mark.timeout(3600)]  # Go is slow to verify with P-521.
    return [
        pytest.param(scheme, 300, 3, id=f"{scheme}-300"),
        pytest.param(scheme, long_count, 200, id=f"{scheme}-{long_count}", marks=long),
    ]


@pytest.mark.parametrize(
    ("scheme", "count", "more_keys"),
    [
        *runs("p521", 100_000),
        *runs("secp256k1", 100_000),
        *runs("ed25519", 100_000),
        *runs("ed25519ctx", 7_000),
        *runs("ed25519ph", 7_000),
    ],
)
def test_signatures_verify(start_daemon, ask_go, scheme, count, more_keys):
    daemon, random = start_daemon(), Random(scheme)
    public_keys = bring_keys(daemon, scheme, random, more_keys)
    accepts = openssl_accepts if scheme == key_type_of(scheme) else pycryptodome_accepts
    verified = by_go = 0
    for batch in signed_batches(daemon.api, cases(scheme, public_keys, count, random)):
        control = spoiled(random.choice(batch), random)
        checked = [*batch, control]
        assert [case for case in checked if not accepts(case)] == [control]
        verified += len(batch)

        verdicts = ask_go(checked)
        if "unknown" not in verdicts:
            pairs = zip(checked, verdicts, strict=True)
            assert [case for case, verdict in pairs if verdict != "valid"] == [control]
            by_go += len(batch)
        if scheme == "secp256k1":
            highest = max(utils.decode_dss_signature(case.signature)[1] for case in batch)
            assert 2 * highest < CURVES[scheme].group_order

    print(f"{scheme}: {len(public_keys)} keys; {verified} verified, and {by_go} by Go too")
    assert verified == count
    if accepts is pycryptodome_accepts and not by_go:
        pytest.skip(f"only PyCryptodome has verified them: Go knows {scheme} from version 1.20")
    assert by_go == count
