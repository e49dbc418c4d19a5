"""--check-config refuses what no host could start with."""

import subprocess

import pytest
from support.daemon import PUDICAD
from support.pki import Network


def check(folder, text, *flags):
    (folder / "c.toml").write_text(text)
    command = [PUDICAD, "--check-config", "--config", "c.toml", *flags]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        ('backend = "user"', [], "debug-registers is required"),
        ("", ["--backend", "user"], "debug-registers is required"),
        ('require = "debug-registers"', ["--dev", "d"], "debug-registers is required"),
        ('require = "registers-only"\nengine = "portable"', [], "registers-only is required"),
        ('require = "transactional"\ntransactions = "off"', [], "transactional is required"),
        (f'socket = "{"s" * 100}"', [], "too long for a socket"),
        ('store.path = "x"\naudit.path = "./x/"', [], "the audit log and the store are both"),
        ('store = {path = "x", anchor_file = "x"}', [], "the anchor and the store are both"),
        ('store.root = "1:00"', [], "`root` is for a store in etcd"),
        ('store = {etcd = "etcd://127.0.0.1:1", root = "x"}', [], "copy it whole"),
        ('store = {etcd = "etcd://127.0.0.1:1", etcd_key = "k"}', [], "needs etcd_certificate"),
        ('store = {etcd = "etcd://127.0.0.1:1", etcd_ca = "c.toml"}', [], "holds no certificate"),
    ],
)
def test_a_conflict_is_named(tmp_path, text, flags, complaint):
    result = check(tmp_path, text, *flags)
    assert result.returncode == 1 and complaint in result.stderr, result


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('backend = "user"\nrequire = []', []),
        ('backend = "user"', ["--require", "none"]),
        ('backend = "kernel"\nrequire = ["registers-only", "transactional"]', []),
        (f'socket = "{"s" * 99}"', []),
    ],
)
def test_what_depends_on_the_host_passes(tmp_path, text, flags):
    assert check(tmp_path, text, *flags).returncode == 0


@pytest.mark.parametrize(
    ("listen", "metrics", "clash"),
    [
        ("127.0.0.1:7", "127.0.0.1:7", True),
        ("0.0.0.0:7", "127.0.0.1:7", True),
        ("[::1]:7", "[::]:7", True),
        ("0.0.0.0:7", "[::]:7", False),
        ("127.0.0.1:7", "127.0.0.2:7", False),
        ("127.0.0.1:0", "127.0.0.1:0", False),
    ],
)
def test_one_port_for_two_listeners(tmp_path, listen, metrics, clash):
    table = Network(tmp_path).table.replace("127.0.0.1:0", listen)
    result = check(tmp_path, table, "--metrics", metrics)
    assert (result.returncode, "cannot listen on both" in result.stderr) == (clash, clash)
