"""Clients that outlive their certificates and their connections."""

import contextlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.clients.relay import Relay
from e2e.clients.signers import (
    FAILURES,
    go_program,
    through_go,
    through_module,
    through_python,
    variables,
)
from leak.keys import pem_of
from support.daemon import PUDICA, free_port, wait_for
from support.pki import Holder, Network, from_now, grant, port_of

NAME = "uri:spiffe://test/client"
LIBRARIES = [through_python, through_go]
each_library = pytest.mark.parametrize("signer", LIBRARIES)
each_client = pytest.mark.parametrize("signer", [through_module, *LIBRARIES])


class Site(Network):
    """A daemon with the key "key", and a client's files."""

    def __init__(self, folder, start_daemon):
        super().__init__(folder)
        self.table = self.table.replace("127.0.0.1:0", f"127.0.0.1:{free_port()}")
        self.daemon = start_daemon(config=self.table + grant(NAME, "*", "use", "admin"))
        self.daemon.api.CreateKey(id="key", type="p256")
        self.write("trusted.pem", self.ca.pem)
        self.enroll()
        files = {"tls_ca": "trusted.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
        self.settings = {name: str(folder / file) for name, file in files.items()}
        self.settings["endpoint"] = f"127.0.0.1:{port_of(self.daemon)}"

    def enroll(self, **options):
        self.client = self.ca.issue(NAME, **options)
        self.write("client.key", pem_of(self.client.key))
        self.write("client.pem", self.client.pem)

    def revoke(self, client):
        self.write("crl.pem", self.ca.crl(client))
        self.daemon.reload()


@pytest.fixture
def site(tmp_path, start_daemon):
    return Site(tmp_path, start_daemon)


@pytest.fixture
def relay(site):
    with Relay(site.settings["endpoint"]) as running:
        site.settings["endpoint"] = running.endpoint
        yield running


@pytest.fixture(scope="module", autouse=True)
def built():
    """Before any certificate's seconds begin to run."""
    go_program("testdata/signer")


def test_a_certificate_that_expires_is_replaced_by_the_renewed_file(site):
    site.enroll(seconds=8)
    expiry = site.client.certificate.not_valid_after_utc
    with contextlib.ExitStack() as stack:
        signers = [
            stack.enter_context(each(**site.settings)) for each in (through_module, *LIBRARIES)
        ]
        wait_for(lambda: from_now(-1) > expiry, "the certificate's end")
        for sign in signers[1:]:
            with pytest.raises(FAILURES, match="CERTIFICATE_EXPIRED"):
                sign()
        site.enroll()
        for sign in signers:
            sign()


@each_client
def test_a_new_authority_is_trusted(site, signer):
    with signer(**site.settings) as sign:
        site.daemon.stop()
        site.ca = Holder.root()
        site.serve_as(site.ca.issue("ip:127.0.0.1"))
        for name in ("ca.pem", "trusted.pem"):
            site.write(name, site.ca.pem)
        site.write("crl.pem", site.ca.crl())
        site.enroll()
        site.daemon.start()
        sign()


@each_client
def test_files_that_are_half_renewed_or_gone_are_passed_over(site, signer, tmp_path):
    renewed = site.ca.issue(NAME)
    with signer(**site.settings) as sign:
        for spoil in (
            lambda: site.write("client.pem", renewed.pem),
            lambda: site.write("client.key", pem_of(renewed.key)[:80]),
            lambda: site.write("client.key", b""),
            (tmp_path / "client.key").unlink,
        ):
            spoil()
            sign()
        site.daemon.restart()
        sign()
        site.revoke(site.client)
        (tmp_path / "client.key").write_text(
            pem_of(renewed.key).decode().rstrip(), encoding="utf-8-sig", newline="\r\n"
        )
        sign()


@each_library
def test_only_a_change_of_the_files_costs_a_connection(site, relay, signer):
    with signer(**site.settings) as sign:
        site.write("client.pem", site.client.pem)
        sign()
        site.revoke(site.client)
        for _ in range(3):
            with pytest.raises(FAILURES, match="CERTIFICATE_REVOKED"):
                sign()
        assert relay.accepted == 1
        site.enroll()
        sign()
        assert relay.accepted == 2
        wait_for(lambda: len(relay.open) == 1, "the old connection's end")


@each_client
@pytest.mark.parametrize("pause", [0, 0.1], ids=["busy", "idle"])
def test_a_call_outlasts_a_silent_connection(site, relay, signer, pause):
    with signer(**site.settings, timeout=6) as sign:
        sign()
        time.sleep(pause)
        relay.forget_connections()
        sign()
        sign()
        assert relay.accepted == 2
        wait_for(lambda: not relay.open & relay.silent, "the silent connection's end")


@each_library
def test_calls_too_short_to_notice_the_silence_add_up(site, relay, signer):
    def signs():
        with contextlib.suppress(*FAILURES):
            sign()
            return True

    with signer(**site.settings, timeout=1) as sign:
        relay.forget_connections()
        wait_for(signs, "a new connection", seconds=30)


@each_library
def test_a_slow_answer_still_has_the_whole_timeout(site, relay, signer):
    with signer(**site.settings, timeout=10) as sign:
        relay.delay = 7.5
        time.sleep(0.1)
        sign()
        assert relay.accepted == 2


def test_threads_share_the_one_new_connection(site, relay):
    with through_python(**site.settings, timeout=6) as sign, ThreadPoolExecutor(8) as pool:
        relay.forget_connections()
        list(pool.map(lambda _: sign(), range(32)))
        assert relay.accepted == 2


@pytest.mark.parametrize("mishap", ["renewal", "silence"])
def test_top_goes_on(site, relay, mishap):
    command = [PUDICA, "top", "--json", "--interval", "0.1", "--count", "100000"]
    env = variables(**site.settings, timeout=3)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as top:
        try:
            assert json.loads(top.stdout.readline())
            if mishap == "renewal":
                old = site.client
                site.enroll()
                site.revoke(old)
            else:
                relay.forget_connections()
            while relay.accepted == 1:
                assert json.loads(top.stdout.readline())
            for _ in range(3):
                assert json.loads(top.stdout.readline())
        finally:
            top.terminate()


@pytest.mark.long
def test_a_backup_over_a_connection_that_falls_silent_ends(site, relay, tmp_path):
    for number in range(20):
        site.daemon.api.CreateKey(id=f"key-{number}", type="p256")
    relay.capacity = 4096
    result = subprocess.run(
        [PUDICA, "backup", tmp_path / "backup"],
        env=variables(**site.settings),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 1 and "keepalive" in result.stderr, result.stderr
    assert not (tmp_path / "backup").exists()
