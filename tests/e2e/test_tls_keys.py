"""Which TLS keys work, as docs/guide/remote.md lists them."""

import re
import shutil
import subprocess

import pytest
from support.daemon import PUDICAD, wait_for
from support.pki import grant, port_of

CURVE = "ec -pkeyopt ec_paramgen_curve:"
GOOD = {
    "P-256": CURVE + "P-256",
    "P-384": CURVE + "P-384",
    "P-521": CURVE + "P-521",
    "Ed25519": "ed25519",
    "RSA-2048": "rsa:2048",
    "RSA-PSS": "rsa-pss -pkeyopt rsa_keygen_bits:2048",
}
BAD = {
    "RSA-1024": "rsa:1024",
    "P-224": CURVE + "P-224",
    "secp256k1": CURVE + "secp256k1",
    "Ed448": "ed448",
    "SHA-1": CURVE + "P-256 -sha1",
}


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")

    def make(name, key, more=""):
        words = f"openssl req -x509 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        command = f"{words} -newkey {key} {more}".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca", GOOD["P-256"])
    leaf = "-addext basicConstraints=CA:false -addext subjectAltName=DNS:web,IP:127.0.0.1"
    for name, key in (GOOD | BAD).items():
        make(name, key, f"-CA ca.pem -CAkey ca.key {leaf}")
    make("weak-issuer", BAD["RSA-1024"], "-CA ca.pem -CAkey ca.key")
    make("weak-chain", GOOD["P-256"], f"-CA weak-issuer.pem -CAkey weak-issuer.key {leaf}")
    with (folder / "weak-chain.pem").open("a") as chain:
        chain.write((folder / "weak-issuer.pem").read_text())
    return folder


def config(pki, name):
    return (
        f'[tls]\nlisten = "127.0.0.1:0"\ncertificate = "{pki}/{name}.pem"\n'
        f'key = "{pki}/{name}.key"\nclient_ca = "{pki}/ca.pem"\n'
    ) + grant("dns:web", "*", "use")


@pytest.fixture(scope="module")
def server(start_module_daemon, pki):
    return start_module_daemon(config=config(pki, "P-256"))


def answers(server, pki, name):
    files = (
        f"--tls-ca={pki}/ca.pem",
        f"--tls-cert={pki}/{name}.pem",
        f"--tls-key={pki}/{name}.key",
    )
    endpoint = f"--endpoint=127.0.0.1:{port_of(server)}"
    return server.cli("status", "--check", endpoint, *files, check=False).returncode == 0


@pytest.mark.parametrize("name", GOOD)
def test_it_works_on_both_sides(server, pki, name):
    assert "reloaded" in server.reload(config(pki, name))
    assert answers(server, pki, name)


@pytest.mark.parametrize("name", [*BAD, "weak-chain"])
def test_it_is_refused_at_a_start_and_at_a_reload(server, pki, name, tmp_path):
    complaint = f"{name}.pem: TLS cannot be served with this"
    assert complaint in server.reload(config(pki, name))
    assert answers(server, pki, "P-256")
    for flags in (["--check-config"], ["--dev", tmp_path]):
        command = [PUDICAD, "--config", server.config, *flags]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == 1 and complaint in result.stderr


def test_it_is_refused_when_the_files_change(server, pki):
    def install(name):
        for suffix in (".pem", ".key"):
            shutil.copy(pki / (name + suffix), pki / ("live" + suffix))

    install("P-256")
    assert "reloaded" in server.reload(config(pki, "live"))
    install("RSA-1024")
    wait_for(lambda: re.search("old ones stay.*live.pem: TLS cannot", server.log), "the refusal")
    assert answers(server, pki, "P-256")
