"""client.toml and its variables, as the CLI, the module and the Python client read them."""

import re
import subprocess

import pudica
import pytest
from e2e.clients.cryptoki import MODULE
from support.api import ROOT
from support.daemon import PUDICA


def ask_module():
    command = ["pkcs11-tool", "--module", MODULE, "--list-token-slots", "--list-objects"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def path(tmp_path, monkeypatch):
    (tmp_path / "pudica").mkdir()
    monkeypatch.delenv("PUDICA_CLIENT_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "pudica/client.toml"


def expect_all_to_reach_the_daemon():
    assert "label:      rsa" in ask_module().stdout
    assert b"rsa" in subprocess.check_output([PUDICA, "key", "list"])
    with pudica.Client() as client:
        assert client.key("rsa").key_size == 2048


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_one_file_serves_every_client(daemon, chains, path, monkeypatch, start, end):
    absent = f"unix:{daemon.folder}/absent"
    lines = [
        f'endpoint = ["{absent}", "{daemon.endpoint}"]',
        "timeout = 60.5",
        'token_label = "ours"',
    ]
    path.write_text(start + end.join(lines))
    expect_all_to_reach_the_daemon()
    assert re.search("token label +: ours", ask_module().stdout)

    path.write_text(f'endpoint = "{absent}"')
    monkeypatch.setenv("PUDICA_ENDPOINT", f" {absent} , {daemon.endpoint},")
    expect_all_to_reach_the_daemon()


@pytest.mark.parametrize(
    "text, cause",
    [
        ('endpont = "unix:a"', "unknown setting 'endpont'"),
        ("endpoint = unix:a", "line 1"),
        ('endpoint = "/a.sock"', "is not an endpoint"),
        ('endpoint = "https://localhost:1"', "is not an endpoint"),
        ('endpoint = "localhost:1"', "needs mutual TLS"),
        ('endpoint = "localhost:1"\ntls_ca = "absent"\ntls_cert = "absent"', "pudica/absent"),
        ("timeout = 0", "timeout"),
        ("timeout = nan", "timeout"),
        ('timeout = "5s"', "timeout"),
        pytest.param("#" * 70_000, "larger than 65536 bytes", id="huge"),
    ],
)
def test_bad_settings_are_explained(daemon, path, text, cause):
    path.write_text(
        text if text.startswith("endpoint") else f'{text}\nendpoint = "{daemon.endpoint}"'
    )
    result = ask_module()
    assert result.returncode != 0 and cause in result.stderr
    with pytest.raises(pudica.ConfigError, match=cause):
        pudica.Client()


def test_the_example_file_names_real_settings(daemon, chains, path, monkeypatch):
    example = (ROOT / "clients/common/client.toml").read_text().replace('["web"]', '["rsa"]')
    path.write_text(re.sub(r"^#(?=\w)", "", example, flags=re.M))
    monkeypatch.setenv("PUDICA_ENDPOINT", daemon.endpoint)
    expect_all_to_reach_the_daemon()
