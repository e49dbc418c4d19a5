import datetime
import os
import shutil
import subprocess
import sys

import grpc
import pudica
import pytest
from Crypto.Hash import SHA512
from Crypto.Signature import eddsa
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, utils
from e2e.clients.newer_daemon import newer_daemon
from e2e.clients.pki import ROOT as ROOT_CA
from e2e.clients.pki import Authority
from e2e.clients.recipes import blocks
from support.api import ROOT, pb, refused

SHA256 = hashes.SHA256()


@pytest.fixture
def client(daemon, chains):
    with pudica.Client(daemon.endpoint, timeout=120) as connected:
        yield connected


def test_cryptography_builds_certificates_with_a_key(client, chains, label):
    key = client.key(label)
    assert key.certificate_chain == chains[label]
    authority = Authority("In Pudica", key=key)
    assert authority.certificate.public_key() == chains[label][0].public_key()
    authority.issue("host", ROOT_CA.key.public_key()).verify_directly_issued_by(
        authority.certificate
    )
    with pytest.raises(TypeError, match="cannot be exported"):
        key.private_numbers()


@pytest.mark.parametrize(
    "key_type, curve, algorithm",
    [
        ("p521", "secp521r1", hashes.SHA512()),
        ("secp256k1", "secp256k1", SHA256),
        ("ed25519", None, None),
    ],
)
def test_each_curve_signs_requests_certificates_and_crls(client, key_type, curve, algorithm):
    key, name = client.create_key(key_type, key_type), x509.Name.from_rfc4514_string("CN=A")
    assert key.curve.name == curve if curve else isinstance(key, ed25519.Ed25519PrivateKey)
    assert x509.CertificateSigningRequestBuilder(name).sign(key, algorithm).is_signature_valid

    times = datetime.datetime(2020, 1, 1), datetime.datetime(2040, 1, 1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, *times).sign(key, algorithm)
    made.verify_directly_issued_by(made)
    assert client.set_certificate_chain(key, [made]).certificate_chain == [made]
    revoked = x509.CertificateRevocationListBuilder(name, *times).sign(key, algorithm)
    assert revoked.is_signature_valid(key.public_key())


@pytest.fixture(scope="module")
def edwards(daemon):
    return daemon.api.CreateKey(id="edwards", type="ed25519").key.id


@pytest.mark.parametrize("context", [b"", b"\xff" * 255], ids=["no context", "a context"])
def test_ed25519_and_its_variants(client, edwards, context):
    key = client.key(edwards)
    public = eddsa.import_public_key(key.public_key().public_bytes_raw())
    verify = eddsa.new(public, "rfc8032", context).verify
    for message in (b"", bytearray(b"text"), memoryview(b"text").cast("I")):
        verify(bytes(message), key.sign(message, context=context))
    hashed = SHA512.new(b"text")
    verify(hashed, key.sign_prehashed(hashed.digest(), context=context))


def test_ed25519_refuses_what_it_cannot_do(client, edwards):
    key = client.key(edwards)
    with pytest.raises(pudica.Error, match="BAD_DIGEST"):
        key.sign_prehashed(bytes(32))
    with pytest.raises(TypeError, match="cannot be exported"):
        key.private_bytes_raw()
    for sign in (key.sign, key.sign_prehashed):
        with pytest.raises(TypeError):
            sign(64)


def test_ed25519_fills_a_request_and_sends_no_more(client, api, edwards):
    key = client.key(edwards)
    name = {"id": key.id, "uid": key.uid}
    longest = bytes(2**23 - pb.SignRequest(key=name, data=bytes(2**22)).ByteSize())
    key.public_key().verify(key.sign(longest), longest)
    with refused("RESOURCE_EXHAUSTED"):
        api.Sign(key=name, data=longest + b"x")

    client.close()
    for message, context in ((longest + b"x", b""), (longest, b"x")):
        with pytest.raises(pudica.Error, match=r"TOO_LARGE: .* 4 MiB; .*sign_prehashed"):
            key.sign(message, context=context)


@pytest.mark.parametrize(
    "salt, length", [(padding.PSS.MAX_LENGTH, 222), (padding.PSS.DIGEST_LENGTH, 32), (0, 0)]
)
def test_pss(client, salt, length):
    key, mask = client.key("rsa"), padding.MGF1(hashes.SHA1())
    signature = key.sign(bytes(32), padding.PSS(mask, salt), utils.Prehashed(SHA256))
    key.public_key().verify(
        signature, bytes(32), padding.PSS(mask, length), utils.Prehashed(SHA256)
    )


def test_decryption(client, api):
    key = client.key("rsa")
    scheme = padding.OAEP(padding.MGF1(hashes.SHA1()), SHA256, b"label")
    ciphertext = key.public_key().encrypt(b"secret", scheme)
    with pytest.raises(pudica.Error, match="OPERATION_NOT_ALLOWED"):
        key.decrypt(ciphertext, scheme)
    api.UpdateKey(
        key={"id": "rsa"},
        allowed_operations={"operations": [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT]},
    )
    assert key.decrypt(ciphertext, scheme) == b"secret"
    with pytest.raises(ValueError, match="decryption failed"):
        key.decrypt(bytes(256), scheme)
    with pytest.raises(UnsupportedAlgorithm):
        key.decrypt(ciphertext, padding.PKCS1v15())


def test_a_key_is_bound_to_its_uid(client, api):
    key = client.create_key("made", "p384", label="Made here")
    certificate = Authority("Made", key=key).certificate
    assert client.set_certificate_chain(key, [certificate]).certificate_chain == [certificate]
    assert (key.uid, "Made here") in [(each.uid, each.label) for each in client.list_keys()]
    assert client.status().serving
    api.DeleteKey(key={"id": "made"}, now=True)
    client.create_key("made", "p384")
    with pytest.raises(pudica.Error) as caught:
        Authority("Made", key=key)
    assert (caught.value.code, caught.value.reason) == (
        grpc.StatusCode.FAILED_PRECONDITION,
        "UID_MISMATCH",
    )


def test_a_pinned_store_identity_is_left_to_the_clients_that_import(daemon, chains, tmp_path):
    (tmp_path / "client.toml").write_text(f'store_identity = "{"0" * 64}"')
    with pudica.Client(daemon.endpoint, config=tmp_path / "client.toml", timeout=120) as client:
        assert client.key("ec").type == "p256"


def test_a_key_of_an_unknown_type_is_refused_and_the_others_work(daemon, chains):
    with newer_daemon(daemon) as endpoint, pudica.Client(endpoint, timeout=120) as client:
        with pytest.raises(UnsupportedAlgorithm, match="'future' has the type 'brainpool-p256'"):
            client.key("future")
        assert {"future", "ec"} <= {each.id for each in client.list_keys()}
        signature = client.key("ec").sign(b"text", ec.ECDSA(SHA256))
    chains["ec"][0].public_key().verify(signature, b"text", ec.ECDSA(SHA256))


@pytest.mark.parametrize("source", ["path", pytest.param("git", marks=pytest.mark.long)])
def test_the_manual_s_example_runs_from_an_installed_copy(daemon, chains, source, tmp_path):
    checkout = tmp_path / "checkout"
    requirement = shutil.copytree(ROOT / "clients/python", checkout / "clients/python")
    if source == "git":
        script = (
            "git init -q && git add . && git -c user.name=t -c user.email=t@t.test commit -qm t"
        )
        subprocess.run(script, shell=True, cwd=checkout, check=True)
        requirement = f"git+{checkout.as_uri()}#subdirectory=clients/python"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "site", requirement], check=True)
    assert (tmp_path / "site/pudica/py.typed").exists()

    daemon.api.UpdateKey(key={"id": "ec"}, label="web")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PUDICA_ENDPOINT": daemon.endpoint}
    example = blocks("Python", "reference/clients.md")[1]
    request = x509.load_pem_x509_csr(
        subprocess.check_output([sys.executable, "-c", example], env=env, cwd=tmp_path)
    )
    assert request.is_signature_valid and request.public_key() == chains["ec"][0].public_key()
