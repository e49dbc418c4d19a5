"""Backing up and restoring, as docs/guide/unseal-and-backup.md tells it."""

import json
import subprocess

import pytest
from support.daemon import PUDICA, Daemon
from support.store import (
    PASSPHRASE,
    assert_signs,
    audited,
    config,
    create,
    failure,
    init,
    lines,
    offline,
    refusal_to_start,
    states,
    unseal,
)

STATES = {"kept": "enabled", "paused": "disabled"}


@pytest.fixture(scope="module")
def source(start_module_daemon):
    daemon = start_module_daemon(dev=False, config=config())
    daemon.recovery_key = init(daemon)
    daemon.kept, _ = create(daemon, "kept", "paused")
    daemon.cli("key", "disable", "paused")
    daemon.backup = daemon.folder / "backup"
    daemon.cli("backup", daemon.backup)
    return daemon


def test_restore_on_another_machine(source, start_daemon):
    folder = source.folder / "other"
    folder.mkdir()
    offline(
        "restore",
        source.backup,
        "--config",
        Daemon(folder, config=config()).config,
        secret=source.recovery_key,
    )
    other = start_daemon(folder=folder, dev=False, config=config())
    unseal(other)
    assert states(other) == STATES
    assert_signs(other, source.kept)
    assert len(audited(other, "restore")) == 1 and audited(source, "Backup")


def test_check_lists_the_keys(source):
    assert b"kept" not in source.backup.read_bytes()
    found = json.loads(offline("restore", source.backup, "--check", "--json").stdout)
    assert {key["id"]: key["state"] for key in found["keys"]} == STATES
    assert found["slots"] == ["passphrase", "recovery"]
    assert "2 keys" in offline("restore", source.backup, "--check").stdout


def test_through_a_pipe(source, tmp_path):
    (tmp_path / "secret").write_text(PASSPHRASE)
    command = [PUDICA, "restore", "-", "--store", "new/keys.db", "--passphrase-file", "secret"]
    subprocess.run(command, input=source.cli("backup", "-").stdout, cwd=tmp_path, check=True)
    assert (tmp_path / "new/keys.db.anchor").exists()


def test_a_failed_backup_leaves_the_old_file(source):
    before = source.backup.read_bytes()
    assert "--force" in failure(source, "backup", source.backup)
    failure(source, "backup", source.backup, "--force", "--endpoint", f"{source.endpoint}-absent")
    assert source.backup.read_bytes() == before
    assert list(source.folder.glob("backup*")) == [source.backup]


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda data: b"", "not a Pudica backup"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-100] + bytes(100), "damaged"),
        (lambda data: data[:4] + b"\2" + data[5:], "upgrade Pudica"),
    ],
)
def test_bad_backups(source, tmp_path, change, text):
    (tmp_path / "bad").write_bytes(change(source.backup.read_bytes()))
    result = offline("restore", tmp_path / "bad", "--check", status=1)
    assert text in result.stderr and not result.stdout


def test_going_back_in_time(start_daemon, source):
    daemon = start_daemon(dev=False, config=config())
    init(daemon)
    (key,) = create(daemon, "a")
    backup = daemon.folder / "backup"
    daemon.cli("backup", backup)
    daemon.cli("key", "delete", "a", "--now", "--yes")
    daemon.cli("store", "rotate", input=lines(PASSPHRASE))

    restore = ("restore", backup, "--config", daemon.config)
    assert "in use" in offline(*restore, "--force", status=1).stderr
    daemon.stop()
    assert "--force" in offline(*restore, status=1).stderr
    assert "wrong" in offline(*restore, "--force", secret="guess", status=1).stderr
    (daemon.folder / "keys.db").unlink()
    assert "pudica restore" in refusal_to_start(daemon)
    foreign = offline("restore", source.backup, "--config", daemon.config, "--force", status=1)
    assert "another store" in foreign.stderr

    offline(*restore, "--force")
    unseal(daemon.start())
    assert_signs(daemon, key)
    assert "over generation" in audited(daemon, "restore")[0]["detail"]
