"""Starts the daemons that clients/go's tests need, and runs those."""

import os
import subprocess

from e2e.clients.newer_daemon import newer_daemon
from e2e.clients.pki import ISSUER, start_with_tls
from support.api import ROOT, pb
from support.approvals import rule


def test_go(start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path)
    approval = rule("guarded", approvers=[f"uid:{os.geteuid()}"], needed=1)
    daemon.reload(daemon.config.read_text() + approval)
    daemon.api.CreateKey(id="guarded", type="p256")
    both = {"allowed_operations": [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT]}
    daemon.api.CreateKey(id="rsa", type="rsa-2048", settings=both)
    daemon.api.CreateKey(id="ec", type="p256", settings={"label": "An EC key"})
    for name in ("p384", "p521", "secp256k1", "ed25519"):
        daemon.api.CreateKey(id=name, type=name)
    daemon.api.CreateKey(id="limited", type="p256", settings={"limits": {"rate": 10, "burst": 1}})
    for name in ("rsa", "ec", "p521", "ed25519"):
        ISSUER.certify(daemon.api, name)
    sealed = start_daemon()
    sealed.cli("seal")

    (tmp_path / "client.toml").write_text(
        f'\ufeffendpoint = ["{settings["endpoint"]}"]\r\ntimeout = 120\r\n'
        'tls_ca = "ca.pem"\r\ntls_cert = "client.pem"\r\ntls_key = "client.key"\r\n'
        f'store_identity = "{"0" * 64}"'
    )
    env = os.environ | {
        "PUDICA_CLIENT_CONFIG": str(tmp_path / "client.toml"),
        "PUDICA_TEST_SOCKET": str(daemon.socket),
        "PUDICA_TEST_SEALED": sealed.endpoint,
    }
    command = ["go", "test", "-count=1", "-v", "./..."]
    with newer_daemon(daemon) as newer:
        env["PUDICA_TEST_NEWER"] = newer
        result = subprocess.run(
            command, cwd=ROOT / "clients/go", env=env, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "--- PASS" in result.stdout and "--- SKIP" not in result.stdout
