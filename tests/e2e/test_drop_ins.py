"""The config's drop-in folder, `pudica reload`, and listeners that follow a reload."""

import json
import os
import socket
import subprocess

import pytest
from support.api import refused
from support.daemon import PUDICAD, free_port
from support.pki import Network, grant

SIGN = {"key": {"id": "k"}, "data": b""}


@pytest.fixture
def drop_ins(tmp_path):
    (tmp_path / "c.toml").touch()
    (tmp_path / "c.toml.d").mkdir()
    return tmp_path / "c.toml.d"


def complaint_about(drop_ins):
    command = [PUDICAD, "--check-config", "--config", drop_ins.with_suffix("")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == bool(result.stderr)
    return result.stderr


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_drop_ins_add_to_the_config(start_daemon, tmp_path):
    network = Network(tmp_path)
    daemon = start_daemon(config=network.table + grant("dns:a", "k", "use"))
    daemon.api.CreateKey(id="k", type="p256")
    folder = daemon.folder / "pudicad.toml.d"
    folder.mkdir()
    quota = '[[quota]]\nidentities = ["dns:b"]\ndaily = 1'
    text = grant("dns:b", "k", "use") + quota
    (folder / "b.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for passed_over in (".c.toml", "c.toml~", "c.toml.dpkg-old"):
        (folder / passed_over).write_text(grant("dns:c", "k", "use"))
    daemon.cli("reload")

    a, b, c = (network.connect(daemon, f"dns:{name}") for name in "abc")
    assert a.Sign(**SIGN).signature and b.Sign(**SIGN).signature
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED"):
        b.Sign(**SIGN)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
        c.Sign(**SIGN)

    (folder / "b.toml").write_text(text.replace("roles", "rolls"))
    failed = daemon.cli("reload", check=False, text=True)
    assert failed.returncode == 1 and "b.toml:4: `rolls`" in failed.stderr
    (folder / "b.toml").unlink()
    assert "need a restart" not in daemon.reload()
    with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
        b.Sign(**SIGN)


def test_listeners_follow_a_reload_or_stay_as_they_were(start_daemon, tmp_path):
    network = Network(tmp_path)
    daemon = start_daemon(config="")
    daemon.api.CreateKey(id="k", type="p256")
    first, second, taken = free_port(), free_port(), free_port()

    def reload(*ports, host="127.0.0.1"):
        listen = json.dumps([f"{host}:{port}" for port in ports])
        table = network.table.replace('["127.0.0.1:0"]', listen) if ports else ""
        daemon.config.write_text(table + grant("dns:a", "k", "use"))
        return daemon.cli("reload", "--json", check=False, text=True)

    endpoints = json.loads(reload(first).stdout)["endpoints"]
    assert endpoints == [daemon.endpoint, f"127.0.0.1:{first}"]
    caller = network.connect(daemon, "dns:a", port=first)
    assert caller.Sign(**SIGN).signature

    with socket.create_server(("127.0.0.1", taken)):
        assert f"127.0.0.1:{taken}: Address already in use" in reload(second, taken).stderr
    assert listens(first) and not listens(second)
    assert reload(first, host="127.1").returncode == 0  # Another name, which needs the same port.
    assert listens(first)

    assert reload(second).returncode == 0
    assert listens(second) and not listens(first)
    assert caller.Sign(**SIGN).signature

    assert reload().returncode == 0
    assert not listens(second)
    with refused("UNAUTHENTICATED", "CERTIFICATE_UNTRUSTED"):
        caller.Sign(**SIGN)
    assert daemon.api.Sign(**SIGN).signature


@pytest.mark.parametrize("text", ["trust_owner = true", "require = []", "[store]"])
def test_a_drop_in_sets_nothing_else(drop_ins, text):
    (drop_ins / "a.toml").write_text(text)
    assert "a.toml:1: " in complaint_about(drop_ins)
    assert "choose from tls, grant, quota" in complaint_about(drop_ins)


def test_only_one_file_has_tls(drop_ins, tmp_path):
    table = Network(tmp_path).table
    (drop_ins / "a.toml").write_text(table)
    assert complaint_about(drop_ins) == ""
    (tmp_path / "c.toml").write_text(table)
    assert f"a.toml:1: `tls` is set in {tmp_path}/c.toml too" in complaint_about(drop_ins)


def test_a_pipe_or_too_much_is_refused_unread(drop_ins):
    os.mkfifo(drop_ins / "a.toml")
    assert "not a plain file" in complaint_about(drop_ins)
    (drop_ins / "a.toml").unlink()
    for name in "ab":
        with (drop_ins / f"{name}.toml").open("wb") as file:
            file.truncate(9 << 20)
    assert "16 MiB" in complaint_about(drop_ins)


def test_a_stranger_cannot_bring_grants_of_their_own(drop_ins, tmp_path):
    drop_ins.chmod(0o777)
    assert "anyone could add a grant" in complaint_about(drop_ins)
    drop_ins.chmod(0o755)
    if os.geteuid() != 0:
        pytest.skip("giving a folder to another user needs root")
    os.chown(drop_ins, 65534, -1)
    assert complaint_about(drop_ins) == ""
    tmp_path.chmod(0o1777)
    assert "belongs to neither root nor the config's owner" in complaint_about(drop_ins)


def test_no_file_may_be_open_to_a_strangers_edits(drop_ins, tmp_path):
    file, elsewhere = drop_ins / "a.toml", tmp_path / "elsewhere"
    file.write_text(Network(tmp_path).table)
    for path in (file, tmp_path / "ca.pem"):
        path.chmod(0o646)
        assert f"anyone could change '{path}'" in complaint_about(drop_ins)
        path.chmod(0o664)
    assert complaint_about(drop_ins) == ""

    elsewhere.mkdir()
    (elsewhere / "b.toml").touch()
    (drop_ins / "b.toml").symlink_to("../elsewhere/b.toml")
    for mode, is_safe in ((0o755, True), (0o777, False), (0o1777, True)):
        elsewhere.chmod(mode)
        assert (complaint_about(drop_ins) == "") == is_safe
    if os.geteuid() == 0:
        os.chown(elsewhere / "b.toml", 65534, -1)
        assert "anyone could have put" in complaint_about(drop_ins)
