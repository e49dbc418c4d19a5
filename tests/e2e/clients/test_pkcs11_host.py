"""The module as a guest in another program's process."""

import os
import re
import subprocess

import pytest
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import start_with_tls
from support.daemon import BUILD


@pytest.fixture(scope="module")
def tls_daemon(start_module_daemon, tmp_path_factory):
    daemon, settings = start_with_tls(start_module_daemon, tmp_path_factory.mktemp("tls"))
    daemon.api.CreateKey(id="key", type="p256")
    return daemon, settings


@pytest.fixture(params=["unix", "tls"])
def host(request, tls_daemon):
    daemon, settings = tls_daemon
    if request.param == "unix":
        settings = {"endpoint": daemon.endpoint}
    settings = {**settings, "timeout": "120", "pkcs11_log": "stderr"}
    env = os.environ | {f"PUDICA_{name.upper()}": value for name, value in settings.items()}

    def run(scenario):
        command = [BUILD / "tests/bin/pkcs11_host", MODULE, "key", scenario]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
        # A call that had to be repeated would be in the log.
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.mark.parametrize(
    "scenario",
    [
        "fork",
        "fork-and-initialize",
        "fork-and-close",
        "fork-among-threads",
        "unload",
        "exit-while-signing",
    ],
)
def test_signing_goes_on(host, scenario):
    host(scenario)


def test_calls_during_exit(host):
    assert host("sign-during-exit") == "signed during exit\n"


def test_no_thread_and_one_kept_connection(host):
    assert host("keep-to-itself") == "0 1 0\n"


def symbols(which):
    lines = subprocess.check_output(["nm", "-D", which, MODULE], text=True).splitlines()
    return {line.split()[-1].split("@")[0] for line in lines}


def test_exports_the_standard_functions_alone():
    exported = symbols("--defined-only")
    assert len(exported) == 92
    assert all(name.startswith("C_") for name in exported)


def test_imports_nothing_of_openssl_protobuf_or_grpc():
    imported = symbols("--undefined-only")
    assert "nghttp2_submit_request" in imported
    assert not [
        name for name in imported if re.search("^(EVP|SSL|OPENSSL|BN)_|protobuf|grpc", name)
    ]
    needed = subprocess.check_output(["readelf", "-d", MODULE], text=True)
    assert not re.search("libssl|libcrypto|libproto|libgrpc", needed)
