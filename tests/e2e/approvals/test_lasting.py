"""What is spent stays spent. tests/unit/daemon moves the clocks of a running daemon."""

import signal

import pytest
from e2e.custody.test_full_disk import disk  # noqa: F401
from support.api import refused
from support.approvals import ask, held_back, rule, sign, state
from support.daemon import fake_wall_clock, wait_for
from support.store import audited, create, offline, refusal_to_start, save_disk, states


@pytest.fixture
def daemon(start_daemon, office):
    daemon = start_daemon(config=office.table + rule("root"))
    create(daemon, "root")
    return daemon


def test_a_window_outlasts_a_kill_a_seal_and_a_rotation(daemon, office):
    secret = ("--passphrase-file", daemon.folder / "passphrase")
    asked = office.grant(daemon, ask(daemon.api, "root", uses=3), ["dns:ann"])
    office.grant(daemon.restart(signal.SIGKILL), asked, ["dns:ben"])
    sign(daemon.api, "root")
    daemon.restart(signal.SIGKILL).cli("seal")
    daemon.cli("unseal", *secret)
    sign(daemon.api, "root")
    daemon.cli("store", "rotate", *secret)
    sign(daemon.api, "root")
    with held_back():
        sign(daemon.restart(signal.SIGKILL).api, "root")


def test_an_old_database_brings_no_window_back(daemon, office):
    office.allow(daemon, "root")
    daemon.stop()
    put_back = save_disk(daemon, "keys.db", "keys.db-wal")
    sign(daemon.start().api, "root")
    daemon.stop()
    put_back()
    assert "rolled back" in refusal_to_start(daemon)


def test_a_restored_backup_brings_no_approval_back(daemon, office):
    opened, pending = office.allow(daemon, "root"), ask(daemon.api, "root")
    daemon.cli("backup", backup := daemon.folder / "backup")
    sign(daemon.api, "root")
    daemon.stop()
    place = ("--store", daemon.folder / "keys.db", "--force")
    offline("restore", backup, *place, secret=(daemon.folder / "passphrase").read_text().strip())
    with held_back():
        sign(daemon.start().api, "root")
    assert [state(daemon.api, each) for each in (opened, pending)] == ["expired"] * 2
    with refused("FAILED_PRECONDITION", "APPROVAL_ENDED"):
        office.grant(daemon, pending)
    wait_for(lambda: len(audited(daemon, "expire")) == 2, "their records")
    office.allow(daemon, "root")
    sign(daemon.api, "root")


def test_a_window_that_ran_out_stays_shut_when_the_clock_goes_back(daemon, office):
    opened = office.allow(daemon, "root", uses=9, minutes=30)
    fake_wall_clock(daemon)
    daemon.env["FAKETIME"] = "+1500"
    sign(daemon.restart().api, "root")
    daemon.env["FAKETIME"] = "+1800"
    with held_back():
        sign(daemon.restart().api, "root")
    [record] = wait_for(lambda: audited(daemon, "expire"), "its record")
    assert (record["approval"], record["key"]) == (opened, "root") and "used=1" in record["detail"]
    daemon.env["FAKETIME"] = "+0"
    with held_back():
        sign(daemon.restart().api, "root")


def test_a_use_under_an_approval_is_never_summed(start_daemon, office):
    summed = '[audit]\nsummarize_uses = ["*"]\n'
    daemon = start_daemon(config=summed + office.table + rule("root"))
    create(daemon, "root")
    opened = office.allow(daemon, "root")
    sign(daemon.api, "root")
    assert [(each["event"], each["approval"]) for each in audited(daemon, "Sign")] == [
        ("use", opened)
    ]


def test_a_full_disk_stops_no_denial_and_no_deletion(start_daemon, office, disk):  # noqa: F811
    settings = office.table + rule("root")
    daemon = start_daemon("--store", disk.store, prefix=disk.prefix, config=settings)
    create(daemon, "root")
    opened = office.allow(daemon, "root", uses=10000)
    disk.fill()
    with refused("RESOURCE_EXHAUSTED", "DISK_FULL"):
        for number in range(1000):
            create(daemon, f"more-{number}")
    daemon.api.DenyApproval(id=opened)
    office.allow(daemon, "root", "delete")
    daemon.api.DeleteKey(key={"id": "root"}, now=True)
    assert "root" not in states(daemon)
