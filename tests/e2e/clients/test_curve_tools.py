"""Debian's programs with Ed25519, P-521 and secp256k1 keys, whether they know them or not."""

import subprocess
import sys

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import ISSUER, pem, private_pem, public_key_of
from e2e.clients.recipes import blocks, shell_in
from e2e.clients.signers import variables
from e2e.clients.test_tools import PROVIDER, openssl_of_debian_13
from e2e.clients.test_web_servers import expect_service, listens, nginx
from support.daemon import free_port, wait_for

CURVES = {"ed25519": "edwards25519", "p521": "secp521r1", "secp256k1": "secp256k1"}
AUTHORITY = "A CA with an Ed25519 key"


@pytest.fixture(scope="module", autouse=True)
def new_keys(daemon, chains):
    for name in CURVES:
        daemon.api.CreateKey(id=name, type=name)
        ISSUER.certify(daemon.api, name)


@pytest.fixture
def shell(daemon, tmp_path):
    (tmp_path / "message").write_text("a message, " * 1000)  # pkcs11-tool sends it in parts.
    return shell_in(tmp_path, daemon)


def new_private_key(kind):
    if kind == "ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(getattr(ec, CURVES[kind].upper())())


@pytest.mark.parametrize("kind", CURVES)
def test_pkcs11_tool(shell, api, kind, tmp_path):
    old, tag = new_private_key(kind), kind.encode().hex()
    (tmp_path / "old.pem").write_bytes(private_pem(old))
    mechanism, digest = ("EDDSA", "") if kind == "ed25519" else ("ECDSA-SHA512", "-digest sha512")
    output = shell(f"""
        tool() {{ pkcs11-tool --module "$MODULE" "$@"; }}
        tool --keypairgen --key-type EC:{CURVES[kind]} --usage-sign --label made-{kind} --id {tag}
        tool --sign --id {tag} -m {mechanism} --signature-format openssl -i message -o signature
        tool --verify --id {tag} -m {mechanism} --signature-format openssl -i message \\
          --signature-file signature
        pudica key public made-{kind} > public.pem
        openssl pkeyutl -verify -pubin -inkey public.pem -rawin {digest} -in message \\
          -sigfile signature
    """)
    assert "Signature is valid" in output
    assert api.GetKey(key={"id": f"made-{kind}"}).key.type == kind
    if kind != "ed25519":  # Debian 12's reads no such file.
        shell(f'pkcs11-tool --module "$MODULE" -w old.pem -y privkey --label old-{kind}')
        assert public_key_of(api, f"old-{kind}") == old.public_key()


@pytest.mark.parametrize(
    "kind, options", [("ed25519", "ed25519"), ("p521", "ecdsa --curve secp521r1")]
)
def test_p11tool(shell, api, kind, options, tmp_path):
    old = new_private_key(kind)
    (tmp_path / "old.pem").write_bytes(private_pem(old))
    output = shell(f"""
        tool() {{ p11tool --provider "$MODULE" "$@"; }}
        tool --generate-privkey {options} --label gnu-{kind} pkcs11:token=pudica
        tool --write --load-privkey old.pem --label gnu-old-{kind} pkcs11:token=pudica
        tool --hash sha512 --test-sign 'pkcs11:object=gnu-{kind};type=private'
        tool --export-pubkey 'pkcs11:object=gnu-{kind};type=public' --outfile public.pem
        tool --list-all pkcs11:token=pudica
    """)
    assert "Verifying against public key in the token... ok" in output
    exported = serialization.load_pem_public_key((tmp_path / "public.pem").read_bytes())
    assert exported == public_key_of(api, f"gnu-{kind}")
    assert public_key_of(api, f"gnu-old-{kind}") == old.public_key()


def test_python_pkcs11(daemon):
    script = f"""
import pkcs11
from pkcs11 import Attribute, KeyType
from pkcs11.util.ec import encode_named_curve_parameters

with pkcs11.lib({str(MODULE)!r}).get_token(token_label="pudica").open() as session:
    for kind, name in [("EC_EDWARDS", "1.3.101.112"), ("EC", "secp521r1"), ("EC", "secp256k1")]:
        curve = {{Attribute.EC_PARAMS: encode_named_curve_parameters(name)}}
        domain = session.create_domain_parameters(KeyType[kind], curve, local=True)
        public, private = domain.generate_keypair()
        signature = private.sign(b"text")
        assert public.verify(b"text", signature) and not public.verify(b"other", signature)
    private = session.get_key(pkcs11.ObjectClass.PRIVATE_KEY, KeyType.EC_EDWARDS, "ed25519")
    print(private.sign([b"te", b"xt"]).hex())
"""
    env = variables(endpoint=daemon.endpoint, timeout=120, pkcs11_log="stderr")
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    public_key_of(daemon.api, "ed25519").verify(bytes.fromhex(output), b"text")


def test_openssh_and_keytool_list_what_they_know(shell, api):
    output = shell('ssh-keygen -D "$MODULE"')
    for name in ("rsa", "ec", "p521"):
        form = Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        assert public_key_of(api, name).public_bytes(*form).decode() in output

    settings, script, _ = blocks("Java")
    output = shell(f"""
        export JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1
        echo '{settings}' > pudica.cfg
        {script[: script.index("jarsigner")]}
    """)
    assert all(f"{name}, PrivateKeyEntry" in output for name in ("rsa", "ec", "p521"))


def test_nginx_serves_with_p521_beside_keys_that_its_engine_does_not_know(daemon, api, tmp_path):
    (tmp_path / "web.pem").write_bytes(pem(*ISSUER.certify(api, "p521")))
    command, _ = nginx(tmp_path, port := free_port())
    settings = (tmp_path / "nginx.conf").read_text().replace("object=web", "object=p521")
    settings = settings.replace("www-data", "root").replace(f"root {tmp_path}", "return 200 served")
    (tmp_path / "nginx.conf").write_text(settings)
    env = variables(endpoint=daemon.endpoint, timeout=120) | {"PKCS11_MODULE_PATH": str(MODULE)}
    with subprocess.Popen(command, env=env) as master:
        try:
            wait_for(lambda: master.poll() is not None or listens(port), "nginx")
            expect_service(port)
        finally:
            master.terminate()


@pytest.mark.parametrize(
    "way", ["certtool", "provider", pytest.param("Debian 13", marks=pytest.mark.long)]
)
def test_a_ca_with_an_ed25519_key(shell, api, way, tmp_path):
    if way == "provider" and not PROVIDER.exists():
        pytest.skip("pkcs11-provider is not installed; `tests/run --all` takes Debian 13's")
    create, with_openssl, with_certtool, check = blocks(AUTHORITY)
    script = with_certtool if way == "certtool" else with_openssl
    if way == "Debian 13":
        script = openssl_of_debian_13() + script
    (tmp_path / "ca.cnf").write_text(blocks("OpenSSL with the engine")[1])
    request = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=host"))
    host = ec.generate_private_key(ec.SECP256R1())
    (tmp_path / "host.csr").write_bytes(pem(request.sign(host, hashes.SHA256())))

    assert "host.pem: OK" in shell(create + script + check)
    authority, issued = (
        x509.load_pem_x509_certificate((tmp_path / name).read_bytes())
        for name in ("ca.pem", "host.pem")
    )
    assert authority.public_key() == public_key_of(api, "ca")
    assert issued.signature_algorithm_oid == x509.SignatureAlgorithmOID.ED25519
    assert issued.public_key() == host.public_key()
    api.DeleteKey(key={"id": "ca"}, now=True)
