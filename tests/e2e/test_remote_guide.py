"""The commands of docs/guide/remote.md, on two network namespaces that reach only each other."""

import contextlib
import os
import subprocess

import pytest
from e2e.clients.recipes import blocks
from support.daemon import PUDICA

PAGE = "guide/remote.md"
# As under the systemd unit: user 0, without a capability.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]


@contextlib.contextmanager
def namespaces(*unshare):
    """Gives a process that holds them, and the words that run a command in them."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*unshare, "--net", "--mount", "sh", "-c", "echo; cat"], **pipes
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"namespaces cannot be made here: {holder.stderr.read().decode()}")
        enter = ["nsenter", f"--target={holder.pid}", "--preserve-credentials"]
        yield holder.pid, [*enter, "--user", "--net", "--mount"]


def run(host, script, folder="/", **variables):
    environment = {"PATH": f"{PUDICA.parent}:{os.environ['PATH']}:/usr/sbin", **variables}
    command = [*host, "sh", "-ec", f'cd "$0"\n{script}', folder]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)


def must(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def hosts(tmp_path):
    (tmp_path / "hosts").write_text("192.0.2.1 signer.example\n")
    with (
        namespaces("unshare", "--map-root-user") as (_, signer),
        namespaces(*signer, "unshare") as (client_pid, client),
    ):
        link = run(signer, f"ip link add name wire type veth peer name wire netns {client_pid}")
        if "Unknown device type" in link.stderr or "not supported" in link.stderr:
            pytest.skip("this kernel has no veth to join two namespaces")
        must(link)
        for host, address in ((signer, "192.0.2.1"), (client, "192.0.2.2")):
            must(run(host, f"ip address add {address}/24 dev wire; ip link set wire up"))
        must(run(client, "mount --bind hosts /etc/hosts", tmp_path))
        yield signer, client


def test_three_commands_give_a_remote_signature(hosts, start_daemon, empty_store, tmp_path):
    signer, client = hosts
    daemon = start_daemon(config="", prefix=[*signer, *POWERLESS], store_from=empty_store)
    daemon.api.CreateKey(id="web-1", type="p256")
    there = tmp_path / "client"
    there.mkdir()

    def on_signer(script):
        script = script.replace("/etc/pudica", str(daemon.folder))
        return run(signer, script, tmp_path, PUDICA_ENDPOINT=daemon.endpoint)

    set_up, sign = blocks("Three commands", PAGE)
    assert len((set_up + sign).splitlines()) == 3
    low_port = on_signer(set_up.replace(":7443", ":443"))
    assert "undone: cannot listen on 0.0.0.0:443: Permission denied" in low_port.stderr
    must(on_signer(set_up))
    (tmp_path / "www").rename(there / "www")
    must(run(client, sign, there))
    daemon.cli("key", "public", "web-1", "-o", there / "public.pem")
    verify = "openssl dgst -verify public.pem -signature os-release.sig /etc/os-release"
    assert must(run(client, verify, there)) == "Verified OK\n"

    *renew, revoke = blocks("Renew and revoke", PAGE)[0].splitlines()
    assert must(on_signer("\n".join(renew))).count("valid") >= 4
    must(run(client, sign, there))
    must(run(client, sign, tmp_path))
    must(on_signer(revoke))
    assert "revoked" in run(client, sign, there).stderr
