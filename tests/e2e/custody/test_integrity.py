"""What the daemon makes of an edited, stale or lost store. tests/unit/store goes entry by entry."""

import itertools
import random
import signal
import tempfile
import threading
from pathlib import Path

import grpc
import pytest
from support.api import refused
from support.approvals import rule
from support.daemon import wait_for
from support.store import (
    assert_signs,
    audited,
    create,
    entries,
    failure,
    json_of,
    key_entry,
    offline,
    refusal_to_start,
    save_disk,
    states,
    write_entries,
)
from support.tpm import Relay, Tpm


def reanchor(daemon, status=0):
    where = [
        "--dev",
        daemon.folder,
        *(["--config", daemon.config] if daemon.config.exists() else []),
    ]
    secret = ("--passphrase-file", daemon.folder / "passphrase")
    return offline("store", "reanchor", *where, *secret, status=status).stderr


def metric(daemon, name):
    return sum(sample.value for sample in daemon.api.GetMetrics().samples if sample.name == name)


@pytest.fixture
def tpm():
    with tempfile.TemporaryDirectory() as folder:
        tpm = Tpm(Path(folder))
        tpm.start()
        yield tpm
        tpm.stop()


def test_an_edited_record_takes_only_its_own_key_out_of_service(start_daemon):
    daemon = start_daemon()
    *_, intact = create(daemon, "replayed", "swapped", "destroyed", "intact")
    old = dict(key_entry(daemon.folder, name) for name in ("replayed", "destroyed"))
    daemon.cli("key", "disable", "replayed")
    daemon.cli("key", "delete", "destroyed", "--now", "--yes")
    assert json_of(daemon, "store", "verify")["damaged"] == 0
    assert not any(
        value in file.read_bytes()
        for file in daemon.folder.glob("keys.db*")
        for value in old.values()
    )

    daemon.stop()
    swapped = {key_entry(daemon.folder, "swapped")[0]: key_entry(daemon.folder, "intact")[1]}
    write_entries(daemon.folder, old | swapped)
    daemon.start()
    for name in "replayed", "swapped":
        with refused("DATA_LOSS", "STORE_DAMAGED", name):
            daemon.api.Sign(key={"id": name}, data=b"")
    assert_signs(daemon, intact)
    assert states(daemon) == {"replayed": "damaged", "swapped": "damaged", "intact": "enabled"}
    assert metric(daemon, "pudica_store_damaged_reads_total") >= 2

    for command in ("store", "verify"), ("backup", daemon.folder / "rest"):
        result = daemon.cli(*command, check=False, text=True)
        assert (
            result.returncode == 1
            and "'replayed'" in result.stderr
            and "'swapped'" in result.stderr
        )
    assert (
        "is kept"
        in daemon.cli("backup", daemon.folder / "rest", "--force", check=False, text=True).stderr
    )
    for name in "replayed", "swapped":
        daemon.cli("key", "delete", name, "--now", "--yes")
    daemon.cli("store", "verify")
    assert_signs(daemon, *create(daemon, "swapped"))


def test_edits_under_a_running_daemon(start_daemon):
    daemon = start_daemon()
    create(daemon, "a")
    write_entries(daemon.folder, {b"head": b"edited"})
    assert "head" in daemon.cli("store", "verify", check=False, text=True).stderr
    assert "another program" in failure(daemon, "key", "disable", "a")
    daemon.cli("seal")
    assert "changed" in failure(daemon, "unseal", "--passphrase-file", daemon.folder / "passphrase")
    assert json_of(daemon, "status")["sealed"]


def test_an_old_database_and_a_lost_anchor(start_daemon):
    daemon = start_daemon()
    create(daemon, "a")
    assert "in use" in refusal_to_start(daemon) and "in use" in reanchor(daemon, status=1)
    daemon.stop()
    put_back_old = save_disk(daemon, "keys.db")
    daemon.start().cli("key", "disable", "a")
    daemon.stop()
    put_back_newest = save_disk(daemon, "keys.db")

    put_back_old()
    message = refusal_to_start(daemon)
    assert "rolled back" in message and "pudica restore --force" in message
    assert "rolled back" in reanchor(daemon, status=1)

    put_back_newest()
    (daemon.folder / "keys.db.anchor").unlink()
    assert "pudica store reanchor" in refusal_to_start(daemon)
    reanchor(daemon)
    assert states(daemon.start().restart()) == {"a": "disabled"}
    assert len(audited(daemon, "reanchor")) == 1


def test_a_tpm_refuses_an_old_disk_and_can_be_replaced(start_daemon, tpm):
    daemon = start_daemon(config=tpm.config)
    assert json_of(daemon, "status")["anchor"] == "tpm"
    create(daemon, "a")
    daemon.stop()
    assert not (daemon.folder / "keys.db.anchor").exists()
    put_back_old = save_disk(daemon, "keys.db")
    daemon.start().cli("key", "disable", "a")
    daemon.stop()
    put_back_newest = save_disk(daemon, "keys.db")
    tpm.stop()
    assert "TPM" in refusal_to_start(daemon)
    tpm.start()
    put_back_old()
    assert "rolled back" in refusal_to_start(daemon)
    put_back_newest()

    tpm.stop()
    for file in tpm.folder.glob("tpm2-*"):
        file.unlink()
    tpm.start()
    assert "pudica store reanchor" in refusal_to_start(daemon)
    reanchor(daemon)
    assert states(daemon.start()) == {"a": "disabled"}
    assert "NV index" in audited(daemon, "reanchor")[0]["detail"]


@pytest.mark.parametrize("rules", ["", rule("a")], ids=["plain", "guarded"])
def test_a_failing_tpm_stops_changes_and_not_signing(start_daemon, tpm, rules):
    daemon = start_daemon(config=f"{tpm.config}\n{rules}")
    _, other = create(daemon, "a", "other")
    tpm.stop()
    for _ in range(2):
        with refused("UNAVAILABLE", "ANCHOR_FAILED"):
            daemon.api.DisableKey(key={"id": "a"})
    assert_signs(daemon, other)
    assert metric(daemon, "pudica_store_anchor_failures_total") > 0
    tpm.start()
    daemon.api.DisableKey(key={"id": "a"})
    if rules:  # Else the key's reminder could be the one commit that gets in below.
        wait_for(lambda: any(b"/13/a/" in each for each in entries(daemon.folder)), "its reminder")
        daemon.api.VerifyStore()  # It waits for that commit's anchor.

    tpm.stop()
    with refused("UNAVAILABLE", "ANCHOR_FAILED"):
        daemon.api.DisableKey(key={"id": "other"})
    tpm.start()
    assert states(daemon.restart(signal.SIGKILL)) == {"a": "disabled", "other": "disabled"}
    # That last call failed, but took effect, so it must be among the changes in the audit log.
    last = audited(daemon, "DisableKey")[-1]
    assert (last["key"], last["outcome"]) == ("other", "ANCHOR_FAILED")


@pytest.mark.parametrize(
    ("made_with", "index"), [("", "0x01904443"), ("store.tpm_index = 0x01504443", "0x01504443")]
)
def test_the_default_nv_index_is_the_owners_unless_a_store_has_the_former(
    start_daemon, tpm, made_with, index
):
    daemon = start_daemon(config=f"{tpm.config}\n{made_with}")
    create(daemon, "a")
    daemon.config.write_text(tpm.config)
    daemon.restart().cli("key", "disable", "a")
    daemon.config.write_text(f"{tpm.config}\nstore.tpm_index = {index}")
    assert states(daemon.restart()) == {"a": "disabled"}


def test_a_tpm_is_written_seldom_for_a_cap_and_may_say_later(start_daemon, tpm):
    with Relay(tpm) as relay:
        daemon = start_daemon(config=relay.config)
        relay.refusals = 3
        daemon.api.CreateKey(id="a", type="p256", settings={"limits": {"daily": 200}})
        assert relay.refusals == 0
        before = relay.writes
        daemon.api.SignBatch(requests=[{"key": {"id": "a"}, "data": b""}] * 200)
        # Midnight would begin a second cap.
        assert 0 < relay.writes - before <= 20
        assert daemon.stop() == 0


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.parametrize("anchor", ["file", "tpm"])
def test_kills_lose_nothing_acknowledged(start_daemon, request, anchor, kills):
    daemon = start_daemon(config=request.getfixturevalue("tpm").config if anchor == "tpm" else "")
    chance = random.Random(kills)
    names = (f"key-{number}" for number in itertools.count())
    created, disabled = set(), set()
    for _ in range(kills):
        created.add(name := next(names))
        create(daemon, name)
        killer = threading.Timer(chance.uniform(0, 0.05), daemon.process.kill)
        killer.start()
        with pytest.raises(grpc.RpcError):
            while True:
                daemon.api.DisableKey(key={"id": name})
                disabled.add(name)
                create(daemon, name := next(names))
                created.add(name)
        killer.join()
        daemon.restart(signal.SIGKILL)
    found = states(daemon)
    assert created <= found.keys() and all(found[name] == "disabled" for name in disabled)
    daemon.cli("store", "verify")
