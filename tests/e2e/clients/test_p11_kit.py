"""The module as p11-kit loads it into every program, beside the system's store of CAs."""

import subprocess
import time

import pytest
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import requests_to, start_with_tls
from e2e.clients.signers import variables
from support.api import ROOT
from support.daemon import wait_for

SIGNERS = {
    "p11tool": "p11tool --test-sign 'pkcs11:token=pudica;object=key'",
    "engine": "openssl dgst -engine pkcs11 -keyform engine -hex"
    " -sign 'pkcs11:token=pudica;object=key;type=private' /dev/null",
}


@pytest.fixture
def start(tmp_path):
    """Starts a command that sees only these two modules. A wait for a daemon would last an hour."""
    modules = tmp_path / "modules"
    modules.mkdir()
    entry = (ROOT / "clients/pkcs11/pudica.module").read_text()
    (modules / "pudica.module").write_text(entry.replace(MODULE.name, str(MODULE)))
    (modules / "trust.module").write_text("module: p11-kit-trust.so\npriority: -1\n")
    started = []

    def run(command, **settings):
        script = f"mount --bind {modules} /usr/share/p11-kit/modules && exec {command}"
        env = variables(timeout=3600, pkcs11_log=tmp_path / "log", **settings)
        env.pop("PKCS11_MODULE_PATH", None)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(["unshare", "-rm", "sh", "-c", script], env=env, **pipes))
        return started[-1]

    yield run
    for process in started:
        with process:
            process.kill()


def output_of(process):
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, output
    return output


@pytest.mark.parametrize("state", ["stopped", "sealed", "out of reach"])
def test_a_search_for_another_token_goes_on_without_a_daemon(start, state, start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path)
    if state == "sealed":
        daemon.cli("seal")
    else:
        daemon.stop()
    if state != "out of reach":
        settings = {"endpoint": daemon.endpoint}
    output = output_of(start("p11tool --list-all-certs --only-urls pkcs11:type=cert", **settings))
    assert "p11-kit-trust" in output
    assert "nothing is found without a daemon" in (tmp_path / "log").read_text()


def test_a_search_for_private_keys_does_not_wait_for_a_service_that_is_off(start, tmp_path):
    search = start("p11tool --list-all pkcs11:type=private", endpoint=f"unix:{tmp_path}/off/socket")
    assert "No matching objects" in search.communicate(timeout=60)[0]


def test_a_daemon_that_runs_is_searched(start, daemon, chains):
    search = start("p11tool --list-all-certs pkcs11:object=ec", endpoint=daemon.endpoint)
    assert "token=pudica" in output_of(search)


def test_the_engine_finds_its_key_beside_one_of_a_type_that_it_lacks(start, start_daemon):
    daemon = start_daemon()
    daemon.api.CreateKey(id="key", type="p256")
    daemon.api.CreateKey(id="another", type="ed25519")
    output_of(start(SIGNERS["engine"], endpoint=daemon.endpoint))
    assert requests_to(daemon, "Sign") == 1
    listing = start(
        "p11tool --list-all 'pkcs11:token=pudica;type=private'", endpoint=daemon.endpoint
    )
    assert "object=another" in output_of(listing)


@pytest.mark.parametrize("program", SIGNERS)
def test_a_program_that_signs_waits_out_a_restart(start, program, start_daemon, tmp_path):
    daemon = start_daemon()
    daemon.api.CreateKey(id="key", type="p256")
    daemon.stop()
    signer = start(SIGNERS[program], endpoint=daemon.endpoint)
    log = tmp_path / "log"
    wait_for(lambda: log.exists() and "cannot connect" in log.read_text(), "a first try")
    time.sleep(0.3)
    daemon.start()
    output_of(signer)
    assert requests_to(daemon, "Sign") == 1
