"""`pudica ca`, checked by OpenSSL and by a daemon."""

import json
import re
import subprocess

import pytest
from support.daemon import PUDICA, wait_for


@pytest.fixture
def ca(tmp_path):
    def run(command, *arguments, fails=None):
        words = [PUDICA, "ca", command, run.folder, "--json", *arguments]
        result = subprocess.run(words, capture_output=True, text=True)
        if fails:
            assert result.returncode in (1, 2)
            assert fails in result.stderr
            return None
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    run.folder = tmp_path / "ca"
    run("init")
    return run


def openssl(*arguments):
    result = subprocess.run(["openssl", *arguments], capture_output=True, text=True)
    return result.stdout + result.stderr


def check(ca, certificate, purpose="sslclient"):
    trust = ("-CAfile", ca.folder / "ca.pem", "-crl_check", "-CRLfile", ca.folder / "crl.pem")
    return openssl("verify", "-x509_strict", *trust, "-purpose", purpose, certificate)


def test_a_daemon_serves_its_holders_until_they_are_revoked(ca, start_daemon):
    ca("issue", "node", "--server", "--ip", "127.0.0.1")
    ca("issue", "web", "--uri", "spiffe://example/web")
    files = {"certificate": "node.pem", "key": "node.key", "client_ca": "ca.pem", "crl": "crl.pem"}
    config = 'grant = [{identities = "uri:spiffe://example/web", keys = "*", roles = "use"}]\n'
    config += "".join(f'tls.{name} = "{ca.folder / file}"\n' for name, file in files.items())
    daemon = start_daemon(config=config + 'tls.listen = "127.0.0.1:0"')
    endpoint = re.search(r"127\.0\.0\.1:\d+", daemon.log)[0]

    def status():
        own = (f"--tls-cert={ca.folder}/web.pem", f"--tls-key={ca.folder}/web.key")
        where = (f"--endpoint={endpoint}", f"--tls-ca={ca.folder}/ca.pem")
        return daemon.cli("status", *where, *own, check=False, text=True)

    assert "uri:spiffe://example/web" in status().stdout
    ca("renew", "web")
    assert status().returncode == 0
    ca("revoke", "web")
    wait_for(lambda: "revoked" in status().stderr, "the daemon to read the list")


def test_each_certificate_serves_one_side_and_ends_with_the_ca(ca):
    ca("issue", "node", "--server", "--days", "36500")
    assert ca("issue", "web", "--uri", "x:a,DNS:admin")["names"] == ["uri:x:a,DNS:admin"]
    node, web = ca.folder / "node.pem", ca.folder / "web.pem"
    assert ": OK" in check(ca, node, "sslserver")
    assert ": OK" in check(ca, web)
    assert "unsuitable" in check(ca, node)
    assert "unsuitable" in check(ca, web, "sslserver")
    ends = [openssl("x509", "-noout", "-enddate", "-in", f) for f in (node, ca.folder / "ca.pem")]
    assert ends[0] == ends[1]
    assert {path.stat().st_mode & 0o777 for path in ca.folder.glob("*.key")} == {0o600}


def test_revoking_takes_every_certificate_of_a_name_and_no_other(ca):
    ca("issue", "other")
    first = ca("issue", "web", "--dns", "a.example", "--ip", "::1")
    key = (ca.folder / "web.key").read_bytes()
    assert ca("renew", "web")["names"] == first["names"] == ["dns:a.example", "ip:::1"]
    assert (ca.folder / "web.key").read_bytes() == key
    assert (ca("revoke", "web"), ca("revoke", "web")) == ({"revoked": 2}, {"revoked": 0})
    ca("renew", "web", fails="is revoked")

    ca("issue", "web")
    assert (ca.folder / "web.key").read_bytes() != key
    ca("revoke", "other")
    assert "revoked" in check(ca, ca.folder / f"issued/{first['serial']}.pem")
    assert ": OK" in check(ca, ca.folder / "web.pem")
    assert sorted(each["state"] for each in ca("list")) == ["revoked"] * 3 + ["valid"]


def test_a_request_gives_its_key_but_not_its_names(ca, tmp_path):
    def request(algorithm):
        out = ("-keyout", tmp_path / "key", "-out", tmp_path / "csr")
        names = ("-subj", "/CN=admin", "-addext", "subjectAltName=DNS:admin")
        openssl("req", "-new", "-nodes", "-newkey", algorithm, *names, *out)
        return tmp_path / "csr"

    ca("issue", "web", "--csr", request("rsa:1024"), fails="too weak")
    ca("issue", "web", "--csr", request("ed25519"))
    text = openssl("x509", "-text", "-pubkey", "-noout", "-in", ca.folder / "web.pem")
    assert "admin" not in text
    assert openssl("pkey", "-pubout", "-in", tmp_path / "key") in text
    assert not (ca.folder / "web.key").exists()


def test_a_refusal_changes_no_file(ca):
    def contents():
        return {path: path.read_bytes() for path in ca.folder.parent.rglob("*") if path.is_file()}

    ca("issue", "web")
    before = contents()
    ca("init", fails="exists already")
    ca("issue", "web", fails="has a certificate already")
    for name in ("ca", "crl", "../up", ""):
        ca("issue", name, "--dns", "a", fails="cannot name")
    ca("issue", "a", "--dns", "a b", fails="not a DNS name")
    ca("issue", "a", "--uri", "web", fails="not a URI")
    ca("issue", "a", "--server", "--ip", "300.0.0.1", fails="not an IP address")
    ca("issue", "a", "--ip", "127.0.0.1", fails="--uri or a --dns")
    ca("issue", "a", "--csr", ca.folder / "ca.pem", fails="does not hold a certificate request")
    ca("revoke", "nobody", fails="issued nothing")
    assert contents() == before
