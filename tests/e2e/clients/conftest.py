import os

import pytest
from e2e.clients.cryptoki import initialized
from e2e.clients.pki import ISSUER


@pytest.fixture(autouse=True)
def no_settings_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith("PUDICA_") and name != "PUDICA_BUILD":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PUDICA_CLIENT_CONFIG", os.devnull)


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    """With what the packaged config changes about signing."""
    return start_module_daemon(config="strict_digest_info = true")


@pytest.fixture(scope="module")
def chains(daemon):
    """Gives the daemon the keys "rsa" and "ec", and returns the chain of each."""
    daemon.api.CreateKey(id="rsa", type="rsa-2048")
    daemon.api.CreateKey(id="ec", type="p256")
    return {name: ISSUER.certify(daemon.api, name) for name in ("rsa", "ec")}


@pytest.fixture(params=["rsa", "ec"])
def label(request, chains):
    return request.param


@pytest.fixture
def session(daemon, chains):
    with initialized(daemon.endpoint) as opened:
        yield opened
