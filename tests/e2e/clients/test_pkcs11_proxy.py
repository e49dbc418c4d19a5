"""The PKCS#11 module with nginx where it expects a daemon."""

import contextlib
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from e2e.clients.cryptoki import ck, fails, initialized
from e2e.clients.recipes import nginx_writes_only_in
from support.daemon import wait_for


@contextlib.contextmanager
def nginx(location):
    """Gives an endpoint that speaks HTTP/2, and answers as the directives say."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{
                {nginx_writes_only_in(folder)}
                server {{ listen unix:{folder}/socket http2; location / {{ {location} }} }}
            }}
        """)
        command = ["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
        with subprocess.Popen(command) as server:
            try:
                wait_for((folder / "pid").exists, "nginx")
                yield f"unix:{folder}/socket"
            finally:
                server.kill()


@pytest.mark.parametrize(
    "status, location",
    [
        (404, "return 404;"),
        (403, "return 403;"),
        (500, "add_header grpc-status 0 always; return 500;"),
    ],
)
def test_a_lasting_http_failure_ends_the_call_and_is_named(status, location, capfd):
    with (
        nginx(location) as endpoint,
        initialized(endpoint, timeout=3600) as session,
        fails("CKR_DEVICE_ERROR"),
    ):
        session.find(CLASS=ck.CKO_PRIVATE_KEY, LABEL="ec")
    last = capfd.readouterr().err.splitlines()[-1]
    assert "BAD_HTTP_STATUS" in last and f"HTTP status {status}" in last


@pytest.mark.parametrize("status", [404, 503])
def test_the_next_endpoint_is_tried(status, daemon, chains):
    with (
        nginx(f"return {status};") as endpoint,
        initialized(f"{endpoint},{daemon.endpoint}") as session,
    ):
        assert session.pair("ec")


def test_a_proxy_that_has_lost_its_daemon_is_waited_for(daemon, chains, capfd):
    link = daemon.folder / "later.sock"
    with (
        nginx(f"grpc_pass unix:{link};") as endpoint,
        initialized(endpoint) as session,
        ThreadPoolExecutor() as pool,
    ):
        search = pool.submit(session.pair, "ec")
        try:
            # capfd.readouterr() can lose what another thread writes meanwhile.
            captured = Path("/proc/self/fd/2")
            wait_for(lambda: "HTTP status 502" in captured.read_text(), "a failed try", 30)
            time.sleep(0.3)
        finally:
            link.symlink_to(daemon.socket)
        assert search.result()
