"""Programs that know nothing of approvals, the guide's commands, and the Python library."""

import os
import pty
import subprocess
import zipfile

import pudica
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients import recipes
from e2e.clients.cryptoki import MODULE, ck, fails, initialized, mechanism, template
from e2e.clients.pki import ISSUER
from e2e.ssh.agent import Agent, blob_of
from pudica.v1 import approvals_pb2
from support.approvals import APPROVERS, state
from support.pki import pem_of, port_of

REQUEST = "pudica approval request --key"


def blocks(heading):
    return recipes.blocks(heading, "guide/approvals.md")


def settings_of(name, daemon, office):
    """A client's, for a new certificate with this name."""
    holder = office.ca.issue(name)
    office.write(f"{name}.pem", holder.pem)
    office.write(f"{name}.key", pem_of(holder.key))
    files = {"tls_ca": "ca.pem", "tls_cert": f"{name}.pem", "tls_key": f"{name}.key"}
    paths = {setting: str(office.folder / file) for setting, file in files.items()}
    return {"endpoint": f"127.0.0.1:{port_of(daemon)}", **paths}


@pytest.fixture(autouse=True)
def no_settings_of_the_user(monkeypatch):
    monkeypatch.setenv("PUDICA_CLIENT_CONFIG", os.devnull)


@pytest.fixture(params=["p256", "rsa-2048"])
def guided(request, start_daemon, office):
    """A daemon with the guide's rule and key, which has the label that the recipes use."""
    daemon = start_daemon(config=office.table)
    daemon.api.CreateKey(id="root-1", type=request.param, settings={"label": "web"})
    ISSUER.certify(daemon.api, "root-1")
    daemon.reload(office.table + blocks("Write a rule")[0])
    return daemon


def test_the_guide_with_openssl_ca(guided, office, tmp_path):
    shell = recipes.shell_in(tmp_path, guided)
    ask, grant, issue = blocks("Ask, grant and sign")
    ask_for_one, sign_one = blocks("Approve one file")
    by_two = ""
    for name in APPROVERS[:2]:
        settings = settings_of(name, guided, office)
        exports = " ".join(f"PUDICA_{key.upper()}={value}" for key, value in settings.items())
        by_two += f"(export {exports}\n{grant})\n"
    (tmp_path / "ca.cnf").write_text(recipes.blocks("OpenSSL with the engine")[1])
    office.allow(guided, "root-1")
    shell("""
        pudica key self-sign root-1 --ca -o ca.pem; touch index.txt; echo a release > release.tar
        openssl req -newkey ed25519 -nodes -keyout host.key -subj /CN=host -out host.csr
    """)

    def is_refused(script):
        command = script.splitlines()[0]
        return f"{REQUEST} root-1" in shell(f"! PUDICA_PKCS11_LOG=stderr {command}")

    assert is_refused(issue)
    shell(ask + by_two + issue)
    shell("openssl verify -CAfile ca.pem issued.pem")
    assert "verify OK" in shell("openssl crl -in crl.pem -CAfile ca.pem -noout")
    assert is_refused(issue.splitlines()[1])

    shell(ask_for_one + by_two)
    assert is_refused(sign_one.replace("release.tar", "ca.cnf"))
    shell(sign_one)
    shell("openssl dgst -verify <(pudica key public root-1) -signature release.sig release.tar")


def test_jarsigner(guided, office, tmp_path):
    shell = recipes.shell_in(tmp_path, guided, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1")
    settings, script, _ = recipes.blocks("Java")
    (tmp_path / "pudica.cfg").write_text(settings)
    with zipfile.ZipFile(tmp_path / "app.jar", "w") as jar:
        jar.writestr("hello.txt", "hello")
    script = script.replace("keytool $TOKEN -list\n", "")
    refusal = shell(script.replace("jarsigner", "! PUDICA_PKCS11_LOG=stderr jarsigner"))
    assert f"{REQUEST} root-1" in refusal
    opened = office.allow(guided, "root-1")
    assert "jar verified" in shell(script + "jarsigner -verify app.jar")
    assert state(guided.api, opened) == "spent"


def test_the_module_goes_on_in_the_same_session(daemon, office, root, capfd):
    with initialized(daemon.endpoint) as session:
        private, _ = session.pair(root)
        for action, result, call in [
            (
                "use",
                "FUNCTION_REJECTED",
                lambda: session.run("Sign", mechanism("ECDSA"), private, b"d"),
            ),
            (
                "update",
                "ACTION_PROHIBITED",
                lambda: session.SetAttributeValue(private, *template(ID=b"i")),
            ),
            ("delete", "ACTION_PROHIBITED", lambda: session.DestroyObject(private)),
        ]:
            with fails(f"CKR_{result}"):
                call()
            assert f"{REQUEST} {root} --action {action}" in capfd.readouterr().err
            opened = office.allow(daemon, root, action)
            call()
            assert state(daemon.api, opened) == "spent"
        assert not session.find(CLASS=ck.CKO_PRIVATE_KEY, LABEL=root)


def test_without_a_log_the_module_tells_only_a_terminal(daemon, root):
    key = f"pkcs11:object={root};type=private"
    command = ["openssl", "dgst", "-engine", "pkcs11", "-keyform", "engine", "-sign", key]
    options = {"env": daemon.env | {"PKCS11_MODULE_PATH": str(MODULE)}, "input": b""}
    piped = subprocess.run(command, capture_output=True, **options)
    assert piped.returncode != 0 and REQUEST.encode() not in piped.stderr
    screen, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, **options)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(screen, 4096)
    for each in (screen, terminal):
        os.close(each)
    assert f"{REQUEST} {root}".encode() in shown


def test_the_ssh_agent(daemon, office, root, tmp_path):
    agent = Agent(daemon, tmp_path, "--key", root).await_start()
    try:
        [blob] = map(blob_of, agent.lines())
        assert agent.sign(blob) is None and f"{REQUEST} {root}" in agent.log
        office.allow(daemon, root)
        assert agent.sign(blob) and agent.sign(blob) is None
    finally:
        agent.stop()


def test_the_python_library(daemon, office, root):
    algorithm = ec.ECDSA(hashes.SHA256())
    with pudica.Client(daemon.endpoint, timeout=120) as client:
        key = client.key(root)
        with pytest.raises(pudica.Error, match=REQUEST) as refusal:
            key.sign(b"", algorithm)
        assert refusal.value.reason == "APPROVAL_REQUIRED"
        asked = client.request_approval(key, uses=2, minutes=5, note="why")
        for name in APPROVERS[:2]:
            with pudica.Client(**settings_of(name, daemon, office), timeout=120) as approver:
                assert asked.id in [each.id for each in approver.list_approvals()]
                approver.grant_approval(asked.id)
        key.public_key().verify(key.sign(b"", algorithm), b"", algorithm)
        assert client.approval(asked.id).used == 1
        assert client.deny_approval(asked.id).state == approvals_pb2.APPROVAL_STATE_DENIED
        assert not list(client.list_approvals())
