"""The audit log under floods, on a small or full disk, and with files that are no log."""

import errno
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.api import ROOT, refused
from support.daemon import PUDICA, wait_for
from support.store import config, unseal

RELEASED = ROOT / "tests/fixtures/release-cbeb494"
SMALL_FILES = "[audit]\nfile_kib = 16\nkeep_files = 2\n"


def records(folder, pattern):
    files = sorted(folder.glob(pattern))
    return [json.loads(line) for path in files for line in path.read_bytes().split(b"\n")[:-1]]


def sign_many(daemon, key_id, count=200):
    daemon.api.SignBatch(requests=[{"key": {"id": key_id}, "data": b""}] * count)


def metric(daemon, name):
    (value,) = (s.value for s in daemon.api.GetMetrics().samples if s.name == f"pudica_{name}")
    return value


def warnings(daemon):
    return " ".join(daemon.api.GetStatus().warnings)


def turn_over(daemon, folder):
    """Signs with `web` until all that the log holds now is pruned."""
    last = metric(daemon, "audit_sequence")

    def pruned():
        sign_many(daemon, "web")
        return int(min(folder.glob("audit-*")).stem.removeprefix("audit-")) > last

    wait_for(pruned, "the log to turn over")


def audit_verify(*arguments):
    command = [PUDICA, "audit", "verify", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def key_option(daemon):
    (daemon.folder / "audit.pem").write_bytes(daemon.cli("audit", "key").stdout)
    return "--key", daemon.folder / "audit.pem"


def test_a_flood_leaves_the_changes_and_the_marked_uses(start_daemon):
    daemon = start_daemon(config=SMALL_FILES + 'keep_uses = ["root-*"]\nsummarize_uses = "root-ca"')
    key, folder = key_option(daemon), daemon.folder / "audit"
    for key_id in ("root-ca", "web"):
        daemon.api.CreateKey(id=key_id, type="p256")
    daemon.api.Sign(key={"id": "root-ca"}, data=b"certificate")
    turn_over(daemon, folder)
    daemon.stop()

    kept = [r for r in records(folder, "history-*") if "key" in r]
    assert [(r["action"], r["key"]) for r in kept] == [
        ("CreateKey", "root-ca"),
        ("CreateKey", "web"),
        ("Sign", "root-ca"),
    ]
    assert kept[-1]["digest"] == hashlib.sha256(b"certificate").hexdigest()
    assert "Its history is whole" in audit_verify(*key, "--strict", folder).stdout
    log_alone = audit_verify(*key, *folder.glob("*.jsonl"))
    assert log_alone.returncode == 0 and "history was not checked" in log_alone.stdout
    next(folder.glob("history-*")).unlink()
    assert "history: " in audit_verify(*key, folder).stderr


def test_a_released_log_gets_a_history_too(start_daemon):
    with tempfile.TemporaryDirectory(prefix="pudica-") as name:
        copy = shutil.copytree(RELEASED, Path(name, "copy"))
        small_files = "audit.file_kib = 16\naudit.keep_files = 2\n"
        daemon = start_daemon(folder=copy, dev=False, config=small_files + config())
        unseal(daemon)
        daemon.api.CreateKey(id="web", type="p256")
        turn_over(daemon, copy / "audit")
        daemon.stop()
        assert audit_verify("--key", copy / "audit.pem", "--strict", copy / "audit").returncode == 0
        kept = records(copy / "audit", "history-*")

    def changes(found, number):
        return [(r[number], r["time"], r["action"]) for r in found if r["event"] == "management"]

    then = changes(records(RELEASED / "audit", "*"), "seq")
    assert then and changes(kept, "log_seq")[: len(then)] == then


def test_a_full_history_slows_its_flooder_and_never_the_stopping_of_a_key(start_daemon):
    daemon = start_daemon(
        config='[audit]\nfile_kib = 256\nkeep_files = 2\nhistory_mib = 1\nkeep_uses = "ca"'
    )
    api, folder = daemon.api, daemon.folder / "audit"
    for key_id in ("ca", "web"):
        api.CreateKey(id=key_id, type="p256")
    with refused("RESOURCE_EXHAUSTED", "AUDIT_HISTORY_FULL"):
        wait_for(lambda: sign_many(daemon, "ca"), "the history to fill")
    assert "history is nearly full" in warnings(daemon)
    sign_many(daemon, "ca", 100)
    with refused("RESOURCE_EXHAUSTED", "AUDIT_HISTORY_FULL"):
        api.UpdateKey(key={"id": "ca"}, label="new")
    api.Sign(key={"id": "web"}, data=b"")
    for change in (api.DisableKey, api.DisableKey, api.DeleteKey, api.DeleteKey):
        change(key={"id": "ca"})
    daemon.stop()  # Or it may prune a file while this reads them.
    actions = [r["action"] for r in records(folder, "audit-*") if r["event"] == "management"]
    assert actions == ["DisableKey", "DeleteKey"]


def rfc3526_prime():
    command = ["openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "group:modp_2048"]
    pem = subprocess.run(command, capture_output=True, check=True).stdout
    parsed = subprocess.run(["openssl", "asn1parse"], input=pem, capture_output=True, check=True)
    return int(re.search(rb":([0-9A-F]{512})", parsed.stdout)[1], 16)


def test_summaries_are_checked_against_the_digests_in_any_order(start_daemon, tmp_path):
    daemon = start_daemon(config='audit.summarize_uses = ["web*"]')
    key, folder = key_option(daemon), daemon.folder / "audit"
    daemon.api.CreateKey(id="web", type="p256")
    messages = [b"%d" % (number % 500) for number in range(600)]
    for first in range(0, 600, 100):
        batch = [{"key": {"id": "web"}, "data": data} for data in messages[first : first + 100]]
        daemon.api.SignBatch(requests=batch)
        if first == 200:
            daemon.api.UpdateKey(key={"id": "web"}, label="ends a summary")
    daemon.stop()

    summaries = [r for r in records(folder, "audit-*") if r["event"] in ("use", "summary")]
    assert 2 <= len(summaries) <= 6 and sum(r["count"] for r in summaries) == 600
    digests = sorted(hashlib.sha256(data).digest() for data in messages)
    prime, logged, held = rfc3526_prime(), 1, 1
    for summary in summaries:
        logged = logged * int(summary["digests"], 16) % prime
    for digest in digests:
        held = held * int.from_bytes(hashlib.shake_256(digest).digest(256), "big") % prime
    assert logged == held

    def status(given, *more):
        (tmp_path / "held").write_text("".join(f"{digest.hex()}  name\r\n" for digest in given))
        options = ("--digests", tmp_path / "held", "--key-id", "web", *more)
        return audit_verify(*key, *options, folder).returncode

    assert status(digests) == status(digests, "--who", f"uid:{os.geteuid()}") == 0
    assert status(digests[1:]) == status([bytes(32), *digests[1:]]) == 1
    assert status([], "--who", "uid:77777") == status([], "--until", "2001") == 0
    first = [hashlib.sha256(data).digest() for data in messages[: summaries[0]["count"]]]
    assert status(first, "--until", summaries[1]["time"]) == 0
    assert status(digests, "--since", summaries[1]["time"]) == 1


def test_a_summary_is_written_unasked_and_a_failed_use_is_not_summed(start_daemon):
    daemon = start_daemon(config='[audit]\nsummarize_uses = "*"\ncheckpoint_seconds = 1')
    daemon.api.CreateKey(id="web", type="rsa-2048")
    daemon.cli("key", "update", "web", "--allow", "sign,decrypt")
    with refused("INVALID_ARGUMENT", "DECRYPTION_FAILED"):
        daemon.api.Decrypt(key={"id": "web"}, ciphertext=bytes(255) + b"\2")
    sign_many(daemon, "web", 3)

    def uses():
        found = records(daemon.folder / "audit", "audit-*")
        return [(r["event"], r.get("count")) for r in found if r["event"] in ("use", "summary")]

    wait_for(lambda: uses() == [("use", None), ("summary", 3)], "the summary")


def test_an_idle_daemon_notices_that_its_file_is_gone(start_daemon):
    daemon = start_daemon()
    folder = daemon.folder / "audit"
    daemon.api.CreateKey(id="web", type="p256")
    next(folder.iterdir()).unlink()
    wait_for(lambda: metric(daemon, "audit_damage_total") == 1, "the daemon to notice")
    assert "removed, cut or edited" in warnings(daemon)
    daemon.api.Sign(key={"id": "web"}, data=b"")
    events = [r["event"] for r in records(folder, "audit-*") if r["event"] != "checkpoint"]
    assert events == ["start", "management", "management", "damage", "use"]
    assert "was removed" in audit_verify(*key_option(daemon), folder).stderr


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a disk of 8 MiB, which lasts as long as the process that has it mounted."""
    script = f"mount -t tmpfs -o size=8m tmpfs {tmp_path} && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no test mount a small disk of its own")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def fill(disk, leave=0):
    with (disk / "filler").open("ab", buffering=0) as filler:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            while True:
                filler.write(bytes(65536))
        filler.truncate(filler.tell() - leave)


def test_a_small_disk_is_pruned_before_it_fills(start_daemon, small_disk):
    daemon = start_daemon(config=f'audit.path = "{small_disk}/audit"')
    daemon.api.CreateKey(id="web", type="p256")
    prune_below = (8 << 20) // 3
    while metric(daemon, "audit_written_bytes_total") < 10 << 20:
        sign_many(daemon, "web", 1000)
        wait_for(lambda: metric(daemon, "audit_free_bytes") >= prune_below, "pruning")
    assert metric(daemon, "audit_write_failures_total") == 0
    key = key_option(daemon)
    daemon.stop()
    assert audit_verify(*key, "--strict", small_disk / "audit").returncode == 0
    assert any(r.get("key") == "web" for r in records(small_disk / "audit", "history-*"))


def test_protection_goes_up_and_is_recorded_on_a_full_disk(start_daemon, small_disk):
    daemon = start_daemon(config=f'audit.path = "{small_disk}/audit"')
    key, folder = key_option(daemon), small_disk / "audit"
    for key_id in ("web", "disabled", "deleted", "destroyed"):
        daemon.api.CreateKey(id=key_id, type="p256")
    assert "MiB free" not in warnings(daemon)
    fill(small_disk, leave=900_000)
    assert "MiB free" in warnings(daemon) and daemon.api.GetStatus().serving
    fill(small_disk)
    with refused("UNAVAILABLE", "AUDIT_FAILED"):
        for _ in range(100):
            sign_many(daemon, "web", 20)
    with refused("UNAVAILABLE", "AUDIT_FAILED"):
        daemon.api.CreateKey(id="more", type="p256")

    daemon.api.DisableKey(key={"id": "disabled"})
    daemon.api.DeleteKey(key={"id": "deleted"})
    daemon.restart(signal.SIGKILL)
    fill(small_disk)
    with refused("UNAVAILABLE", "AUDIT_FAILED"):
        sign_many(daemon, "web", 1000)
    daemon.api.DeleteKey(key={"id": "destroyed"}, now=True)
    daemon.cli("seal")
    daemon.stop(signal.SIGKILL)
    actions = [r["action"] for r in records(folder, "audit-*") if r["event"] == "management"]
    assert actions[-5:] == ["DisableKey", "DeleteKey", "unseal", "DeleteKey", "seal"]
    assert audit_verify(*key, folder).returncode == 0

    daemon.start()
    (small_disk / "filler").unlink()
    wait_for(lambda: daemon.api.GetStatus().serving, "the log to recover")
    sign_many(daemon, "web")


def test_the_daemon_starts_on_a_full_disk_without_a_reserve(start_daemon, small_disk):
    fill(small_disk)
    daemon = start_daemon(config=f'audit.path = "{small_disk}/audit"', new_store=True)
    assert not daemon.api.GetStatus().serving
    (small_disk / "filler").unlink()
    wait_for(lambda: daemon.api.GetStatus().serving, "the log to recover")
    first, second, *_ = records(small_disk / "audit", "audit-*")
    assert (first["event"], second["action"]) == ("start", "init") and "happened" in second


def test_endless_and_huge_inputs_are_refused(tmp_path):
    key, log = ("--key", RELEASED / "audit.pem"), RELEASED / "audit"
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    with (tmp_path / "lines").open("wb") as lines:
        lines.write(b"junk\n" * 2000)
        lines.truncate(1 << 40)
    cases = {
        "/dev/zero": "not a regular file",
        tmp_path / "pipe": "not a regular file",
        tmp_path / "huge": "check that it is the right file",
        tmp_path / "lines": "",
    }
    for number, (path, complaint) in enumerate(cases.items()):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "audit-0000000000000001.jsonl").symlink_to(path)
        for arguments in (
            (*key, path),
            (*key, folder),
            ("--key", path, log),
            (*key, "--digests", path, "--key-id", "k", log),
        ):
            result = audit_verify(*arguments)
            assert result.returncode == 1 and complaint in result.stderr, arguments
    piped = f"{PUDICA} audit verify --key <(cat {key[1]}) {log}"
    assert subprocess.run(["bash", "-c", piped], capture_output=True).returncode == 0
