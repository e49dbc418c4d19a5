"""The store's disk is full, and whatever is freed there is taken at once."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.api import metric, refused
from support.store import assert_signs, create, states


class Disk:
    """A small tmpfs, in a namespace that lasts as long as `holder`. Commands enter by `prefix`."""

    def __init__(self, folder, holder):
        self.store = folder / "keys.db"
        self.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        self.folder = Path(f"/proc/{holder.pid}/root{folder}")

    def fill(self):
        with contextlib.suppress(OSError), (self.folder / "filler").open("ab", 0) as filler:
            while True:
                filler.write(bytes(65536))
        assert os.statvfs(self.folder).f_bavail == 0


@pytest.fixture
def disk(tmp_path):
    script = f"mount -t tmpfs -o size=8m tmpfs {tmp_path} && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no test mount a small disk of its own")
        yield Disk(tmp_path, holder)


def warns(daemon):
    return any("store's disk" in line for line in daemon.api.GetStatus().warnings)


def test_keys_can_be_stopped_again_and_again(start_daemon, disk):
    daemon = start_daemon("--store", disk.store, prefix=disk.prefix)
    keys = create(daemon, *(f"key-{number}" for number in range(60)))
    assert not warns(daemon) and metric(daemon.api, "pudica_store_free_bytes") > 0
    disk.fill()
    assert warns(daemon) and metric(daemon.api, "pudica_store_free_bytes") == 0
    with refused("RESOURCE_EXHAUSTED", "DISK_FULL"):
        for number in range(1000):
            keys += create(daemon, f"more-{number}")
    daemon.cli("seal")
    daemon.cli("unseal", "--passphrase-file", daemon.folder / "passphrase")
    assert_signs(daemon, *keys)

    expected = {key.id: "enabled" for key in keys}
    for part, how in enumerate([signal.SIGKILL, signal.SIGTERM]):
        for key in keys[1 + part :: 2]:
            daemon.api.DisableKey(key={"id": key.id})
            daemon.api.DeleteKey(key={"id": key.id})
            expected[key.id] = "deleted"
            disk.fill()
        daemon.cli("key", "delete", keys[1 + part].id, "--now", "--yes")
        del expected[keys[1 + part].id]
        disk.fill()
        daemon.stop(how)
        # As if another program had been quicker when SQLite emptied this file.
        (disk.folder / "keys.db-shm").unlink()
        disk.fill()
        assert states(daemon.start()) == expected
    assert_signs(daemon, keys[0])
    daemon.cli("store", "verify")

    (disk.folder / "filler").unlink()
    create(daemon, "later")
    assert not warns(daemon)
