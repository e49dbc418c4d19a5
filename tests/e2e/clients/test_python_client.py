import os
import shutil
import subprocess
import sys

import grpc
import pudica
import pytest
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from e2e.clients.newer_daemon import newer_daemon
from e2e.clients.pki import ROOT as ROOT_CA
from e2e.clients.pki import Authority
from e2e.clients.recipes import blocks
from support.api import ROOT, pb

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
