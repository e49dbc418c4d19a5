"""Restarts, lost nodes, deadlines and TLS, for the PKCS#11 module and the Python client alike."""

import contextlib
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from e2e.clients.cryptoki import Session, fails, initialized
from e2e.clients.pki import CLIENT, ROOT, Authority, pem, requests_to, start_twins, start_with_tls
from e2e.clients.signers import ECDSA, FAILURES, through_module, through_python
from support.daemon import PUDICA, wait_for


@pytest.fixture(params=[through_module, through_python])
def signer(request):
    """Gives a function that signs with the key "key", and checks the signature."""
    return request.param


@pytest.fixture
def served(start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path)
    daemon.api.CreateKey(id="key", type="p256")
    return daemon, settings


@contextlib.contextmanager
def frozen(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)  # Until then, some threads go on.
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_a_call_waits_out_a_restart(served, signer):
    daemon, settings = served
    with signer(**settings) as sign, ThreadPoolExecutor() as pool:
        sign()
        for how in (signal.SIGTERM, signal.SIGKILL):
            daemon.stop(how)
            waiting = pool.submit(sign)
            daemon.start()
            waiting.result()


def test_a_silent_daemon_costs_the_deadline_and_no_more(served, signer):
    daemon, _ = served
    with signer(daemon.endpoint, timeout=2.5) as sign:
        started = time.monotonic()
        with frozen(daemon), pytest.raises(FAILURES, match="CKR_DEVICE_ERROR|DEADLINE_EXCEEDED"):
            sign()
        assert 2 < time.monotonic() - started < 9
        sign()


def test_signatures_are_spread(start_daemon, signer):
    twins = start_twins(start_daemon)
    with signer(",".join(each.endpoint for each in twins)) as sign:
        for _ in range(10):
            sign()
    assert [requests_to(each, "Sign") for each in twins] == [5, 5]


def test_failover(start_daemon, signer):
    first, second = start_twins(start_daemon)
    endpoints = f"unix:{first.folder}/absent.sock,{first.endpoint},{second.endpoint}"
    with signer(endpoints, timeout=6) as sign:
        sign()
        with frozen(first):
            for _ in range(4):
                sign()
        second.cli("seal")
        sign()
        second.restart()
        first.stop(signal.SIGKILL)
        sign()


def test_the_commands_bench_gives_a_silent_endpoint_only_its_share(start_daemon):
    first, second = start_twins(start_daemon)
    bench = ["bench", "--key", "key", "--seconds", "0.1", "--concurrency", "2", "--json"]
    with frozen(second):
        endpoints = f"{first.endpoint},{second.endpoint}"
        figures = json.loads(first.cli("--endpoint", endpoints, "--timeout", "4", *bench).stdout)
    assert figures["operations"] > 0 and figures["errors"] == 0


def test_the_commands_bench_streams_to_an_endpoint_that_answers(start_daemon):
    first, second = start_twins(start_daemon)
    bench = ["bench", "--key", "key", "--seconds", "0.1", "--stream", "--json"]
    with frozen(first):
        endpoints = f"{first.endpoint},{second.endpoint}"
        figures = json.loads(second.cli("--endpoint", endpoints, "--timeout", "8", *bench).stdout)
    assert figures["operations"] > 0 and figures["errors"] == 0 and figures["seconds"] < 4


def test_the_commands_bench_goes_on_after_a_restart(start_daemon):
    daemon = start_daemon()
    daemon.api.CreateKey(id="key", type="p256")

    def is_busy():
        return sum(core.operations for core in daemon.api.GetStatus().cores) > 200

    command = [PUDICA, "bench", "--key", "key", "--seconds", "600", "--json"]
    with subprocess.Popen(command, env=daemon.env) as bench:
        try:
            wait_for(is_busy, "the first signatures")
            daemon.stop()
            daemon.start()
            wait_for(is_busy, "signatures after the restart", seconds=30)
        finally:
            bench.kill()


def test_a_quota_is_waited_for_only_within_the_deadline(served, signer):
    daemon, settings = served
    daemon.api.UpdateKey(key={"id": "key"}, rate=10, burst=1)
    with signer(**settings) as sign:
        for _ in range(3):
            sign()
        daemon.api.UpdateKey(key={"id": "key"}, rate=0.001, burst=1)
        with pytest.raises(FAILURES, match="CKR_FUNCTION_FAILED|QUOTA_EXCEEDED"):
            sign()
            sign()


def test_only_the_right_server_is_trusted(served, signer, tmp_path):
    _, settings = served
    with signer(**settings, tls_server_name="localhost") as sign:
        sign()
    (tmp_path / "other.pem").write_bytes(pem(Authority("Test root").certificate))
    for wrong in ({"tls_server_name": "elsewhere.test"}, {"tls_ca": str(tmp_path / "other.pem")}):
        with pytest.raises(FAILURES), signer(**settings | wrong, timeout=0.3):
            pass


def test_the_log_says_why(served, tmp_path):
    _, settings = served
    log = tmp_path / "log"
    with (
        initialized(**settings, tls_server_name="a.test", pkcs11_log=log) as session,
        fails("CKR_DEVICE_ERROR"),
    ):
        session.find()
    last = log.read_text().splitlines()[-1]
    assert (
        "C_FindObjectsInit" in last and settings["endpoint"] in last and "hostname mismatch" in last
    )


def test_the_module_keeps_lost_credentials_and_takes_renewed_ones(served, tmp_path):
    daemon, settings = served
    with through_module(**settings) as sign:
        (tmp_path / "client.key").unlink()
        daemon.restart()
        sign()
        ROOT.write_identity(tmp_path, "client", [x509.UniformResourceIdentifier(CLIENT + "-2")])
        daemon.restart()
        with fails("CKR_KEY_FUNCTION_NOT_PERMITTED"):
            sign()


def test_threads_do_not_wait_for_each_other(served):
    daemon, settings = served
    daemon.api.CreateKey(id="slow", type="p256", settings={"limits": {"rate": 0.5, "burst": 1}})
    with initialized(**settings) as session, ThreadPoolExecutor() as pool:
        slow, quick = session.pair("slow")[0], session.pair("key")[0]
        session.run("Sign", ECDSA, slow, b"")
        waiting = pool.submit(Session().run, "Sign", ECDSA, slow, b"")
        signed = 0
        while not waiting.done():
            signed += len(session.run("Sign", ECDSA, quick, b"")) == 64
        assert len(waiting.result()) == 64 and signed > 10
