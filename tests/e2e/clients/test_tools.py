"""The manual's recipes for command-line programs."""

import zipfile
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import pem, public_key_of
from e2e.clients.recipes import blocks, shell_in
from support.api import pb
from vm.debian_packages import Archive, cached

PROVIDER = Path("/usr/lib/x86_64-linux-gnu/ossl-modules/pkcs11.so")


@pytest.fixture
def shell(daemon, label, tmp_path):
    """Runs a script in a folder of its own, with the label "web" on the key under test."""
    daemon.api.UpdateKey(key={"id": label}, label="web", move_label=True)
    (tmp_path / "release.tar").write_text("a release")
    return shell_in(tmp_path, daemon, ID=label)


def openssl_of_debian_13():
    """A shell function that stands in for `openssl`, and has pkcs11-provider."""

    def fill(folder):
        archive = Archive("trixie")
        archive.unpack(archive.closure("openssl", "pkcs11-provider"), folder)

    root = cached("pkcs11-provider", fill)
    lib = root / "usr/lib/x86_64-linux-gnu"
    return f"""openssl() {{
        OPENSSL_MODULES={lib}/ossl-modules {lib}/ld-linux-x86-64.so.2 --library-path {lib} \\
          {root}/usr/bin/openssl "$@"
    }}
    """


@pytest.mark.parametrize(
    "way", ["engine", "provider", pytest.param("Debian 13", marks=pytest.mark.long)]
)
def test_openssl(shell, way, api, label, tmp_path):
    signing, settings, authority = blocks("OpenSSL with the engine")
    script = signing + authority
    if way == "provider" and not PROVIDER.exists():
        pytest.skip("pkcs11-provider is not installed; `tests/run --all` takes Debian 13's")
    if way != "engine":
        [script] = blocks("OpenSSL with pkcs11-provider")
    if way == "Debian 13":
        script = openssl_of_debian_13() + script
    (tmp_path / "ca.cnf").write_text(settings)
    request = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=host"))
    (tmp_path / "host.csr").write_bytes(
        pem(request.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()))
    )

    shell(script)
    shell("""
        openssl dgst -sha256 -verify <(pudica key public "$ID") -signature release.sig release.tar
        openssl verify -check_ss_sig -CAfile ca.pem -crl_check -CRLfile crl.pem host.pem issued.pem
    """)
    made = x509.load_pem_x509_certificate((tmp_path / "ca.pem").read_bytes())
    assert made.public_key() == public_key_of(api, label)


def test_a_host_whose_openssl_loads_the_module_for_everything(shell, tmp_path):
    (tmp_path / "openssl.cnf").write_text(f"""
        openssl_conf = start
        [start]
        engines = engines
        [engines]
        pkcs11 = pkcs11
        [pkcs11]
        MODULE_PATH = {MODULE}
        default_algorithms = ALL
        init = 1
    """)
    shell("""
        export OPENSSL_CONF=openssl.cnf
        openssl dgst -engine pkcs11 -keyform engine -sign "$KEY" -out s release.tar
        unset OPENSSL_CONF
        openssl dgst -verify <(pudica key public "$ID") -signature s release.tar
    """)


def test_openssh(shell, tmp_path):
    authority, agent = blocks("OpenSSH")
    shell("ssh-keygen -q -t ed25519 -N '' -f alice\n" + authority)
    certificate = serialization.load_ssh_public_identity((tmp_path / "alice-cert.pub").read_bytes())
    certificate.verify_cert_signature()
    assert certificate.signature_key() == serialization.load_ssh_public_key(
        (tmp_path / "web.pub").read_bytes()
    )

    output = shell(f"""
        export SSH_ASKPASS=/bin/echo SSH_ASKPASS_REQUIRE=force
        unset SSH_AGENT_PID
        trap 'ssh-agent -k' EXIT
        {agent}
        echo "me $(cat web.pub)" > signers
        ssh-keygen -Y verify -n file -I me -f signers -s release.tar.sig < release.tar
    """)
    assert 'Good "file" signature for me' in output


def test_java(shell, chains, label, tmp_path):
    settings, script, _ = blocks("Java")
    (tmp_path / "pudica.cfg").write_text(settings)
    with zipfile.ZipFile(tmp_path / "app.jar", "w") as jar:
        jar.writestr("hello.txt", "hello")
    quick_start = "export JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1\n"
    output = shell(quick_start + script + "jarsigner -verify app.jar")
    assert "web, PrivateKeyEntry" in output and output.count("PrivateKeyEntry") == 2
    assert "jar verified" in output
    with zipfile.ZipFile(tmp_path / "app.jar") as jar:
        block = jar.read(f"META-INF/WEB.{label.upper()}")
    assert set(pkcs7.load_der_pkcs7_certificates(block)) == set(chains[label])


def test_p11tool(shell, chains, label, tmp_path):
    [script] = blocks("p11tool")
    output = shell(script)
    assert "Verifying against public key in the token... ok" in output
    assert x509.load_pem_x509_certificates((tmp_path / "web.pem").read_bytes()) == chains[label][:1]


def test_pkcs11_tool(shell, api, label, tmp_path):
    old = (
        rsa.generate_private_key(65537, 2048)
        if label == "rsa"
        else ec.generate_private_key(ec.SECP384R1())
    )
    form = serialization.PrivateFormat.TraditionalOpenSSL
    (tmp_path / "old-key.der").write_bytes(
        old.private_bytes(Encoding.DER, form, serialization.NoEncryption())
    )
    [script] = blocks("pkcs11-tool")
    output = shell(script)
    assert "No errors" in output and "SHA256-RSA-PKCS: OK" in output and "in forked child" in output
    assert api.GetKey(key={"id": "made"}).key.pkcs11_id == b"\1"
    assert api.GetKey(key={"id": "old"}).key.state == pb.KEY_STATE_DELETED
    api.RestoreKey(key={"id": "old"})
    assert public_key_of(api, "old") == old.public_key()
    for name in ("made", "old"):
        api.DeleteKey(key={"id": name}, now=True)
