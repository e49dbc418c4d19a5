"""The `pudica` command with P-521, secp256k1 and Ed25519 keys, judged by `openssl`."""

import hashlib
import json
import subprocess

import jwt
import pytest
from Crypto.Hash import SHA512
from Crypto.PublicKey import ECC
from Crypto.Signature import eddsa
from cryptography.hazmat.primitives import serialization
from support.api import Stream, refused
from support.daemon import PUDICA
from support.openssl import NEWER_TYPES, create_newer_keys, new_key, openssl, verify
from support.pki import Network, grant, pem_of, port_of
from support.store import audit_records, failure, json_of

DATA = b"a message\0\r\n"
LIMIT = 4 << 20
SIGN = ("sign", "--key", "ed25519")
each_type = pytest.mark.parametrize("name", NEWER_TYPES)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, network):
    rules = grant("dns:user", "*", "use") + grant("dns:rationed", "*", "use")
    rules += '[[quota]]\nidentities = ["dns:rationed"]\nreads_per_second = 1\n'
    return start_module_daemon(config=network.table + rules)


@pytest.fixture(scope="module", autouse=True)
def keys(daemon):
    daemon.api.CreateKey(id="p256", type="p256")
    return {key.id: key for key in create_newer_keys(daemon)}


def verify_variant(key, signature, message, context=b""):
    """OpenSSL 3.0 knows neither Ed25519ctx nor Ed25519ph, which a hash object selects."""
    eddsa.new(ECC.import_key(key.public_key), "rfc8032", context).verify(message, signature)


def tls_flags(daemon, network, name):
    client = network.ca.issue(f"dns:{name}")
    network.write(f"{name}.pem", client.pem)
    network.write(f"{name}.key", pem_of(client.key))
    files = {"ca": "ca.pem", "cert": f"{name}.pem", "key": f"{name}.key"}
    flags = [f"--tls-{flag}={network.folder / file}" for flag, file in files.items()]
    return [f"--endpoint=127.0.0.1:{port_of(daemon)}", *flags]


@each_type
def test_single_batch_and_stream(api, keys, name):
    request = {"key": {"id": name}, "data": DATA}
    stream = Stream(api)
    answers = [api.Sign(**request), stream.sign(**request)]
    stream.close()
    answers += api.SignBatch(requests=[request] * 2).results
    assert len({answer.signature for answer in answers}) == 4
    for answer in answers:
        verify(keys[name], answer.signature, DATA)
    with pytest.raises(AssertionError, match="Failure"):
        verify(keys[name], answers[0].signature, DATA + b".")


@each_type
def test_the_role_use_is_enough_to_sign(daemon, network, keys, name):
    signed = daemon.cli(
        "sign", "--label", name, "-", *tls_flags(daemon, network, "user"), input=DATA
    )
    verify(keys[name], signed.stdout, DATA)


def test_a_quota_on_reads_stops_no_signature_of_a_digest(daemon, network, keys):
    command = ["sign", "--key", "p521", "--hash", "sha512", *tls_flags(daemon, network, "rationed")]
    api = network.connect(daemon, "dns:rationed")
    with refused("RESOURCE_EXHAUSTED"):
        for _ in range(1000):
            api.GetPublicKey(key={"id": "p521"})
    for _ in range(3):
        verify(keys["p521"], daemon.cli(*command, "-", input=DATA).stdout, DATA, "sha512")


@pytest.mark.parametrize("size", [0, 1, LIMIT - 16])
def test_ed25519_signs_the_file_itself(daemon, keys, tmp_path, size):
    (tmp_path / "file").write_bytes(message := b"m" * size)
    verify_variant(keys["ed25519"], daemon.cli(*SIGN, tmp_path / "file").stdout, message)


def test_a_larger_file_is_refused_at_once_and_has_a_way_out(daemon, keys, tmp_path):
    (tmp_path / "file").write_bytes(large := bytes(LIMIT - 15))
    for path in (tmp_path / "file", "/dev/zero"):
        message = failure(daemon, *SIGN, path, "-o", tmp_path / "never")
        assert "4 MiB" in message and "--ed25519ph" in message
    assert not (tmp_path / "never").exists()
    signature = daemon.cli(*SIGN, "--ed25519ph", tmp_path / "file").stdout
    verify_variant(keys["ed25519"], signature, SHA512.new(large))


def test_the_daemon_names_the_limit_and_the_way_out(api):
    request = {"key": {"id": "ed25519"}, "data": bytes(LIMIT)}
    for send in (api.Sign, lambda **one: api.SignBatch(requests=[one]), Stream(api).sign):
        with refused("RESOURCE_EXHAUSTED", "TOO_LARGE", "the limit is 4 MiB") as caught:
            send(**request)
        assert "Ed25519ph" in caught.value.details()


@pytest.mark.parametrize(
    ("flags", "given", "signed", "context"),
    [
        ("--context=café", DATA, DATA, "café"),
        ("--ed25519ph --context=c --hash=sha512", DATA, SHA512.new(DATA), "c"),
        ("--ed25519ph --digest", hashlib.sha512(DATA).digest(), SHA512.new(DATA), ""),
    ],
    ids=["ctx", "ph", "digest"],
)
def test_the_variants(daemon, keys, flags, given, signed, context):
    signature = daemon.cli(*SIGN, *flags.split(), "-", input=given).stdout
    verify_variant(keys["ed25519"], signature, signed, context.encode())
    with pytest.raises(ValueError, match="not authentic"):
        verify_variant(keys["ed25519"], signature, DATA)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("sign --key ed25519 - --hash sha256", "no --hash"),
        ("sign --key ed25519 - --digest", "no --digest"),
        ("sign --key ed25519 - --padding pkcs1", "no --padding"),
        ("sign --key ed25519 - --salt-length 0", "no --salt-length"),
        ("sign --key ed25519 - --mgf1-hash sha1", "no --mgf1-hash"),
        ("sign --key ed25519 - --encoding raw", "no --encoding"),
        ("sign --key ed25519 - --ed25519ph --hash sha256", "SHA-512 only"),
        ("sign --key ed25519 - --ed25519ph --digest", "64 bytes"),
        ("sign --key ed25519 - --context " + "c" * 256, "at most 255"),
        ("sign --key p256 - --ed25519ph", "an Ed25519 key only"),
        ("sign --key p256 - --context c", "an Ed25519 key only"),
        ("decrypt --key ed25519 -", "can only sign"),
        ("key csr ed25519 --hash sha512", "no --hash"),
        ("key public secp256k1 --format ssh", "OpenSSH"),
    ],
    ids=lambda text: text[:60],
)
def test_options_that_do_not_suit_the_key(daemon, words, said):
    assert said in failure(daemon, *words.split(), input=DATA)


@each_type
def test_bench(daemon, name):
    for mode in ("--batch=2", "--stream"):
        result = json_of(daemon, "bench", "--key", name, "--seconds=0.01", "--concurrency=2", mode)
        assert result["errors"] == 0 and result["verified"] > 0


@each_type
def test_an_imported_key_is_shown_and_printed(daemon, name):
    key_id, (pem, public) = f"imported-{name}", new_key(name)
    daemon.cli("key", "import", key_id, "-", input=pem)
    shown = json_of(daemon, "key", "show", key_id)
    assert (shown["type"], shown["fingerprint"]) == (name, hashlib.sha256(public).hexdigest())
    assert {key["id"]: key["type"] for key in json_of(daemon, "key", "list")}[key_id] == name
    assert daemon.cli("key", "public", key_id).stdout == openssl("pkey", "-pubout", input=pem)
    assert daemon.cli("key", "public", key_id, "--format=der").stdout == public

    text = daemon.cli("key", "public", key_id, "--format=jwk").stdout
    expected = {"p521": "EC P-521 ES512", "secp256k1": "EC secp256k1 ES256K"}
    members = " ".join(json.loads(text)[member] for member in ("kty", "crv", "alg"))
    assert members == expected.get(name, "OKP Ed25519 EdDSA")
    jwk = jwt.PyJWK.from_json(text)
    token = jwt.encode({"a": 1}, serialization.load_pem_private_key(pem, None), jwk.algorithm_name)
    assert jwt.decode(token, jwk) == {"a": 1}


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [("p521", b"ecdsa-with-SHA512"), ("secp256k1", b"ecdsa-with-SHA256"), ("ed25519", b"ED25519")],
)
def test_a_self_signed_ca_has_a_chain_that_openssl_verifies(daemon, tmp_path, name, algorithm):
    def pudica(command):
        return daemon.cli(*command.split(), cwd=tmp_path).stdout

    def run(command):
        return openssl(*command.split(), cwd=tmp_path)

    # The CA's folder gets the certificate from `self-sign`, in place of its own.
    pudica(f"ca init ca --key {name} --name Root")
    pudica(f"key self-sign {name} --ca --subject /CN=Root --store -o ca/ca.pem")
    assert b"Signature Algorithm: " + algorithm in run("x509 -text -in ca/ca.pem")
    pudica(f"key create leaf-{name} --type {name}")
    pudica(f"key csr leaf-{name} --dns leaf.test -o leaf.csr")
    pudica("ca issue ca leaf --server --dns leaf.test --csr leaf.csr")
    pudica(f"key set-chain leaf-{name} ca/ca.pem ca/leaf.pem")
    pudica(f"key chain leaf-{name} -o chain.pem")
    check = "verify -check_ss_sig -x509_strict -verify_hostname leaf.test -CAfile ca/ca.pem"
    assert run(f"{check} chain.pem") == b"chain.pem: OK\n"
    wrong = failure(daemon, "key", "set-chain", name, "ca/leaf.pem", cwd=tmp_path)
    assert "certificate" in wrong


@each_type
def test_pudica_ca_issues_renews_and_revokes(daemon, tmp_path, name):
    for command in (f"init ca --key {name}", "issue ca client", "renew ca client"):
        daemon.cli("ca", *command.split(), cwd=tmp_path)
    check = "verify -check_ss_sig -crl_check -CAfile ca/ca.pem -CRLfile ca/crl.pem ca/client.pem"
    openssl(*check.split(), cwd=tmp_path)
    daemon.cli("ca", "revoke", "ca", "client", cwd=tmp_path)
    with pytest.raises(AssertionError, match="certificate revoked"):
        openssl(*check.split(), cwd=tmp_path)


@pytest.mark.parametrize("summed", ["", 'audit.summarize_uses = ["k"]'], ids=["each", "summed"])
def test_the_audit_log_has_the_digest_of_each_message(start_daemon, tmp_path, summed):
    daemon = start_daemon(config=summed)
    daemon.api.CreateKey(id="k", type="ed25519")
    uses = {"ed25519": [], "ed25519ctx": ["--context=c"], "ed25519ph": ["--ed25519ph"]}
    for flags in uses.values():
        daemon.cli("sign", "--key=k", "-", *flags, input=DATA)
    daemon.cli("audit", "key", "-o", tmp_path / "audit.pem")
    daemon.stop()
    records = [each for each in audit_records(daemon) if each["event"] in ("use", "summary")]
    assert sorted(record["detail"] for record in records) == list(uses)

    def verifies(*hashes):
        (tmp_path / "digests").write_text("\n".join(each(DATA).hexdigest() for each in hashes))
        command = ["audit", "verify", "--key=audit.pem", "--key-id=k", "--digests=digests"]
        result = subprocess.run([PUDICA, *command, daemon.folder / "audit"], cwd=tmp_path)
        return result.returncode == 0

    assert verifies(hashlib.sha256, hashlib.sha256, hashlib.sha512)
    assert not verifies(hashlib.sha256, hashlib.sha256, hashlib.sha256)
