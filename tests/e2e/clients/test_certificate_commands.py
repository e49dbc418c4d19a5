"""pudica key csr, self-sign, set-chain and chain."""

import base64
import datetime
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from e2e.clients.pki import ISSUER, ROOT, Authority, der, pem, private_pem, public_key_of


def extension(signed, kind):
    return signed.extensions.get_extension_for_class(kind).value


def stored(daemon, key_id):
    return x509.load_pem_x509_certificates(daemon.cli("key", "chain", key_id).stdout)


def test_request(daemon, label):
    names = ["--dns", "a.test", "--dns", "*.b.test", "--ip", "::1", "--uri", "spiffe://a/b,DNS:c"]
    request = x509.load_pem_x509_csr(daemon.cli("key", "csr", label, *names).stdout)
    assert request.is_signature_valid and request.public_key() == public_key_of(daemon.api, label)
    assert request.subject.rfc4514_string() == "CN=a.test"
    found = {str(each.value) for each in extension(request, x509.SubjectAlternativeName)}
    assert found == set(names[1::2])
    assert not extension(request, x509.BasicConstraints).ca


@pytest.mark.parametrize(
    "subject", [r"/C=DE/O=Müller, A\/S/CN=x=y", r"C = DE, O=Müller\, A/S, CN=x=y"]
)
def test_subjects(daemon, chains, subject):
    request = x509.load_pem_x509_csr(daemon.cli("key", "csr", "ec", "--subject", subject).stdout)
    assert [each.value for each in request.subject] == ["DE", "Müller, A/S", "x=y"]


@pytest.mark.parametrize("subject", ["Example", "/C=Germany", "/XX=a", "/CN=", "/CN=" + "x" * 65])
def test_bad_subjects(daemon, chains, subject):
    result = daemon.cli("key", "csr", "ec", "--subject", subject, check=False)
    assert result.returncode == 2 and b"cannot be part of a subject" in result.stderr


@pytest.mark.parametrize("key_type, hash_name", [("rsa-2048", "sha256"), ("p384", "sha384")])
def test_self_signed_certificate(daemon, key_type, hash_name):
    daemon.api.CreateKey(id=key_type, type=key_type)
    daemon.cli("key", "self-sign", key_type)
    assert b"has no certificate" in daemon.cli("key", "chain", key_type, check=False).stderr

    made = x509.load_pem_x509_certificate(
        daemon.cli("key", "self-sign", key_type, "--ca", "--days", "30", "--store").stdout
    )
    made.verify_directly_issued_by(made)
    assert stored(daemon, key_type) == [made]
    assert made.signature_hash_algorithm.name == hash_name
    assert (
        extension(made, x509.BasicConstraints).ca and extension(made, x509.KeyUsage).key_cert_sign
    )
    assert (made.not_valid_after_utc - datetime.datetime.now(datetime.UTC)).days == 29


FORMS = {
    "reversed, with a repeat": lambda chain: [pem(*chain[::-1], chain[1])],
    "one DER file each": lambda chain: [der(each) for each in chain],
    "bare base64": lambda chain: [base64.encodebytes(der(chain[0])), pem(*chain[1:])],
    "PKCS#7 as DER": lambda chain: [pkcs7.serialize_certificates(chain, Encoding.DER)],
    "PKCS#7 as PEM": lambda chain: [pkcs7.serialize_certificates(chain, Encoding.PEM)],
    "from Windows": lambda chain: [pem(*chain).decode().replace("\n", "\r\n").encode("utf-16")],
    "joined without line ends": lambda chain: [b"".join(pem(each).strip() for each in chain)],
    "among text and a key": lambda chain: [
        b"Bag Attributes\n" + private_pem(ROOT.key) + pem(*chain)
    ],
}


def set_chain(daemon, contents, folder):
    paths = [folder / str(index) for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return daemon.cli("key", "set-chain", "ec", *paths, check=False)


@pytest.mark.parametrize("form", FORMS)
def test_set_chain(daemon, chains, form, tmp_path):
    daemon.cli("key", "set-chain", "ec", "--clear")
    assert json.loads(daemon.cli("key", "chain", "ec", "--json").stdout) == []
    assert set_chain(daemon, FORMS[form](chains["ec"]), tmp_path).returncode == 0
    assert stored(daemon, "ec") == chains["ec"]


def test_a_bad_chain_leaves_the_old_one(daemon, chains, tmp_path):
    chain = ISSUER.certify(daemon.api, "ec")
    for content, cause in [
        (pem(*chains["rsa"]), b"no certificate is for key 'ec'"),
        (pem(*chain, Authority("Stranger").certificate), b"'CN=Stranger' is no part of the chain"),
        (pem(*chain)[:-100], b"certificate 3 in"),
        (b"", b"holds no certificates"),
        (der(chain[0])[:-1], b"holds no certificates"),
    ]:
        result = set_chain(daemon, [content], tmp_path)
        assert result.returncode == 1 and cause in result.stderr
    listed = json.loads(daemon.cli("key", "chain", "ec", "--json").stdout)
    assert [each["subject"] for each in listed] == ["CN=ec", "CN=Test issuer", "CN=Test root"]
    assert stored(daemon, "ec") == chain
