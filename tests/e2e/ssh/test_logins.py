"""The recipes of the guide, and every type of key, against Debian's sshd and git."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from e2e.clients.recipes import blocks
from e2e.ssh.sshd import Server
from support.daemon import BUILD

PAGE = "guide/ssh.md"
PROLOGUE = """
    trap 'kill $(jobs -p); wait' EXIT
    await() { until grep -q "ready on .*/$1" log; do kill -0 $!; sleep 0.05; done; }
"""


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        Path(folder).chmod(0o755)
        yield Server(Path(folder))


def test_the_guide(start_daemon, server, home):
    (start,) = blocks("Start the agent", PAGE)
    (log_in,) = blocks("Log in", PAGE)
    sign, verify = blocks("Sign commits", PAGE)
    authority, trust, certify = blocks("Run a certificate authority", PAGE)
    script = f"""{PROLOGUE}
        {start}
        await pudica-agent.sock
        if {log_in.strip()}; then exit 1; fi
        cp ~/.ssh/me.pub {server.authorized_keys}
        {log_in}

        git init -q
        git config user.name Alice
        git config user.email alice@example.org
        git add .ssh/me.pub
        {sign}{verify}

        rm {server.authorized_keys}
        {authority}
        await ssh-ca.sock
        cp ssh-ca.pub {server.folder}
        if {log_in.strip()}; then exit 1; fi
        {certify}
        {log_in}
    """
    daemon = start_daemon()
    env = {
        "PATH": f"{BUILD / 'bin'}:{daemon.env['PATH']}",
        "PUDICA_ENDPOINT": daemon.endpoint,
        "HOME": str(home),
        "XDG_RUNTIME_DIR": str(home),
    }
    settings = " ".join(f"{name}={value}" for name, value in server.introduce_to(home).items())
    script = f'ssh() {{ {settings} command ssh "$@"; }}\n{script}'
    with server.running(trust.replace("/etc/ssh", str(server.folder))):
        with (home / "log").open("w") as log:
            result = subprocess.run(
                ["bash", "-euc", script], cwd=home, env=env, stdout=subprocess.PIPE, stderr=log
            )
        said = (home / "log").read_text()
        assert result.returncode == 0, said + server.log
    assert result.stdout.splitlines().count(b"alice") == 2
    assert said.count("Permission denied (publickey)") == 2
    assert 'Good "git" signature for alice@example.org with ED25519 key' in said
    plain, certified = (line for line in server.log.splitlines() if line.startswith("Accepted"))
    assert "ssh2: ED25519 SHA256:" in plain
    assert "ED25519-CERT" in certified and "ID alice@example.org (serial 0) CA ED25519" in certified


@pytest.mark.parametrize(
    ("key_type", "algorithm"),
    [
        ("rsa-2048", "rsa-sha2-256"),
        ("rsa-2048", "rsa-sha2-512"),
        ("p256", "ecdsa-sha2-nistp256"),
        ("p384", "ecdsa-sha2-nistp384"),
        ("p521", "ecdsa-sha2-nistp521"),
    ],
)
def test_other_types_log_in_and_certify(daemon, server, start_agent, home, key_type, algorithm):
    daemon.api.CreateKey(id=key_type, type=key_type, request_id="once")
    public = home / ".ssh/key.pub"
    daemon.cli("key", "public", key_type, "--format", "ssh", "-o", public)
    agent = start_agent(daemon, "--key", key_type)
    agent.run("ssh-keygen", "-Us", public, "-t", algorithm, "-I", "me", "-n", "alice", public)
    agent.env |= server.introduce_to(home)
    server.authorized_keys.write_text(f"{public.read_text()}cert-authority {public.read_text()}")
    with server.running():
        for only in (algorithm, f"{algorithm}-cert-v01@openssh.com"):
            result = agent.run("ssh", f"-oPubkeyAcceptedAlgorithms={only}", "server", "whoami")
            assert result.stdout == "alice\n"
    server.authorized_keys.unlink()
    assert server.log.count("Accepted publickey") == 2 and server.log.count("-CERT") == 1
