"""`pudica audit show`."""

import gzip
import hashlib
import json
import lzma
import shutil
import signal
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from observe.test_audit import ME
from observe.test_audit_bounds import RELEASED, SMALL_FILES, key_option, metric, records, turn_over
from support.api import refused
from support.approvals import Office, rule, sign
from support.daemon import PUDICA, wait_for
from support.pki import grant
from support.store import offline

RELEASED_KEY = ("--key", RELEASED / "audit.pem")


def show(*arguments, status=0):
    return offline("audit", "show", *arguments, status=status)


def rows(*arguments, status=0):
    return json.loads(show(*arguments, "--json", status=status).stdout)


def members(found, *names):
    return [tuple(row.get(name) for name in names) for row in found]


def fingerprint_of(path):
    key = serialization.load_pem_public_key(path.read_bytes())
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    return hashlib.sha256(key.public_bytes(*form)).hexdigest()


class Log:
    """Writes a chain as the reference lays it down, with a key of its own."""

    def __init__(self, folder):
        self.key = ec.generate_private_key(ec.SECP256R1())
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        (folder / "key.pem").write_bytes(self.key.public_key().public_bytes(*form))
        self.arguments = folder, "--key", folder / "key.pem"
        self.file = (folder / f"audit-{1:016}.jsonl").open("wb")
        self.head = 0, "0" * 64
        self.time = "2026-03-01T12:00:00.000000Z"

    def add(self, event, **fields):
        seq, prev = self.head[0] + 1, self.head[1]
        record = {"v": 1, "seq": seq, "time": self.time, "event": event, **fields, "prev": prev}
        line = json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode()
        self.file.write(line + b"\n")
        self.head = seq, hashlib.sha256(line).hexdigest()

    def sign(self, head=None):
        covers, digest = head or self.head
        statement = f"pudica audit checkpoint 1 {covers} {digest} {self.time}".encode()
        signature = self.key.sign(statement, ec.ECDSA(hashes.SHA256()))
        self.add("checkpoint", covers=covers, hash=digest, signature=signature.hex())
        self.file.flush()


def test_it_says_who_used_and_changed_a_key_through_labels_and_a_reused_id(start_daemon):
    daemon = start_daemon(config=grant("dns:a", "ro*", "use") + grant("dns:b", "other", "use"))
    api, folder = daemon.api, daemon.folder / "audit"
    first = api.CreateKey(id="root", type="p256", settings={"label": "Root CA"}).key
    api.CreateKey(id="other", type="p256")
    api.Sign(key={"label": "Root CA"}, data=b"by label")
    api.UpdateKey(key={"id": "other"}, label="Root CA", move_label=True)
    api.Sign(key={"label": "Root CA"}, data=b"with the other key")
    api.DeleteKey(key={"id": "root"}, now=True)
    second = api.CreateKey(id="root", type="p256").key
    api.DisableKey(key={"id": "root"})
    with refused("FAILED_PRECONDITION", "KEY_DISABLED"):
        api.Sign(key={"id": "root"}, data=b"")
    key = key_option(daemon)
    daemon.restart()

    found = rows(folder, *key, "--key-id", "root")
    assert members(found, "event", "action", "key") == [
        ("management", "CreateKey", "root"),
        ("use", "Sign", "root"),
        ("management", "UpdateKey", "other"),
        ("management", "DeleteKey", "root"),
        ("management", "CreateKey", "root"),
        ("management", "DisableKey", "root"),
        ("refusal", "Sign", "root"),
    ]
    assert found[1]["digest"] == hashlib.sha256(b"by label").hexdigest()
    assert set(members(found, "who", "covered", "verified_with")) == {
        (ME, True, fingerprint_of(key[1]))
    }
    assert rows(folder, *key, "--uid", second.uid[:8]) == found[4:]
    assert rows(folder, "--key-id", "root", "--who", "uid:") == []
    some = rows(folder, *key, "--key-id", "root", "--who", ME, "--event", "use,deletekey")
    assert some == [found[1], found[3]]
    (allowed,) = rows(folder, "--key-id", "root", "--event", "rule")
    assert "dns:a" in allowed["detail"]

    table = daemon.cli("audit", "show", folder, "--key-id", "root", text=True).stdout
    cells = [str(found[1]["checkpoint"]), ME, "use", "Sign", "root", first.uid[:8], "OK"]
    assert table.splitlines()[2].split()[2:9] == cells
    assert f"{fingerprint_of(key[1])}, which the daemon gave" in table
    assert f"--uid chooses among {first.uid}, {second.uid}" in table
    foreign = daemon.cli("audit", "show", RELEASED / "audit", text=True).stdout
    assert "NOT verified" in foreign and "another store's" in foreign


def test_each_record_of_a_released_log_has_the_checkpoint_that_covers_it():
    written = records(RELEASED / "audit", "*")
    found = rows(RELEASED / "audit", *RELEASED_KEY)
    for record, row in zip(written, found, strict=True):
        own = {name: value for name, value in record.items() if name not in ("v", "prev")}
        later = [each for each in written if each["seq"] > record["seq"]]
        end = next((each["seq"] for each in later if each["event"] == "start"), len(written) + 1)
        covering = [e["seq"] for e in later if e["seq"] < end and e.get("covers", 0) >= own["seq"]]
        assert own.items() <= row.items() and row["checkpoint"] == min(covering, default=None)

    unverified = show(RELEASED / "audit", "--json")
    assert "NOT verified" in unverified.stderr
    doubted = [row | {"covered": False, "verified_with": None} for row in found]
    assert json.loads(unverified.stdout) == doubted
    assert show(RELEASED / "audit").stdout.splitlines()[1].split()[2] == "3?"


def test_what_was_edited_or_signed_by_another_key_is_shown_as_not_covered(tmp_path):
    folder = shutil.copytree(RELEASED / "audit", tmp_path / "audit")
    first = min(folder.iterdir())
    lines = first.read_bytes().splitlines(True)
    lines[8] = lines[8].replace(b"uid:0", b"uid:7")
    lines.insert(15, lines[17].replace(b"uid:0", b"uid:8"))
    first.write_bytes(b"".join(lines))
    found = rows(folder, *RELEASED_KEY, "--event", "use", status=1)
    assert members(found, "seq", "who", "covered") == [
        (9, "uid:7", False),
        (11, "uid:0", True),
        (14, "uid:0", False),
        (18, "uid:8", False),
        (16, "uid:0", True),
        (18, "uid:0", True),
        (22, "uid:0", True),
    ]
    assert "record 9 or 10 was edited" in show(folder, *RELEASED_KEY, status=1).stderr

    Log(tmp_path).sign()
    strange = "--key", tmp_path / "key.pem"
    assert not any(row["covered"] for row in rows(RELEASED / "audit", *strange, status=1))
    (row, *_) = rows(RELEASED / "audit", *strange, *RELEASED_KEY)
    assert row["verified_with"] == fingerprint_of(RELEASED_KEY[1])


def test_pruned_records_come_from_the_history_and_come_once(start_daemon, tmp_path):
    daemon = start_daemon(config=SMALL_FILES + 'keep_uses = "root"\ncheckpoint_seconds = 3600')
    key, folder = key_option(daemon), daemon.folder / "audit"
    for key_id in ("root", "web"):
        daemon.api.CreateKey(id=key_id, type="p256")
    daemon.restart().api.Sign(key={"id": "root"}, data=b"left unsigned by a crash")
    daemon.restart(signal.SIGKILL).api.Sign(key={"id": "root"}, data=b"")
    before = rows(shutil.copytree(folder, tmp_path / "early"), *key, "--key-id", "root")
    turn_over(daemon, folder)
    daemon.api.DisableKey(key={"id": "root"})
    daemon.stop()

    found = rows(folder, *key, "--key-id", "root")
    assert members(found[:3], "seq", "time", "digest") == members(before, "seq", "time", "digest")
    assert [row["covered"] for row in found] == [True, False, True, True]
    assert all("history_seq" in row for row in found[:3]) and found[3]["action"] == "DisableKey"
    table = show(folder, *key, "--key-id", "root").stdout
    assert " history:" in table and "uses only under keep_uses" in table
    alone = rows(*folder.glob("history-*"), *key, "--key-id", "root")
    assert alone[:3] == found[:3]
    # An archive with a gap before the log: the history fills it, and doubles nothing signed.
    both = rows(tmp_path / "early", folder, *key, "--event", "CreateKey,DisableKey", status=1)
    assert members(both, "action", "key") == [
        ("CreateKey", "root"),
        ("CreateKey", "web"),
        ("DisableKey", "root"),
    ]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("ending", "pack"), [("gz", gzip.compress), ("xz", lzma.compress), ("zst", zstd)]
)
def test_compressed_files_are_read_like_the_others(tmp_path, ending, pack):
    log = Log(tmp_path)
    for number in range(4000):
        log.add("use", key=f"k{number % 100}")
    log.sign()
    plain = next(tmp_path.glob("audit-*"))
    expected, text = rows(*log.arguments, "--key-id", "k99"), plain.read_bytes()
    packed = plain.with_suffix(f".jsonl.{ending}")
    packed.write_bytes(pack(text[:1000]) + pack(text[1000:]))
    assert rows(*log.arguments, "--key-id", "k99") == expected and len(expected) == 40
    plain.unlink()
    assert rows(*log.arguments, "--key-id", "k99") == expected
    offline("audit", "verify", "--strict", packed, *log.arguments[1:])
    for damaged in (packed.read_bytes()[:-3], text, b""):
        packed.write_bytes(damaged)
        assert "cannot unpack" in show(*log.arguments, status=1).stderr


def test_unknown_events_and_members_are_shown_and_text_stays_text(tmp_path):
    log = Log(tmp_path)
    hostile = 'a\x1b[2J\n9 "b" \\ \u202e\x9b é'
    log.add("quorum", who=hostile, key="k", holders=[1, {"uid": 3}], **{hostile: "x y"})
    log.add("use", key="k", covered=True, checkpoint=5, verified_with="00")
    log.file.close()
    first, second = rows(*log.arguments)
    assert (first["event"], first["holders"], first[hostile]) == ("quorum", [1, {"uid": 3}], "x y")
    assert members([second], "covered", "checkpoint", "verified_with") == [(False, None, None)]
    for form in ([], ["--json"]):
        text = show(*log.arguments, "--event", "quorum", *form).stdout
        assert text.replace("\n", "").isprintable() and "é" in text
    row = show(*log.arguments).stdout.splitlines()[1]
    assert (
        'holders=[1,{"uid":3}]' in row and r'"a\u001b[2J\n9 \"b\" \\ \u202e\u009b é"="x y"' in row
    )


def test_times_are_taken_as_people_write_them_and_a_sum_counts_throughout(tmp_path):
    log = Log(tmp_path)
    for time in ("02-28T23:59:59.999999", "03-01T00:00:00.000000", "03-01T12:00:00.500000"):
        log.time = f"2026-{time}Z"
        log.add("use")
    log.add("summary", since="2026-03-01T11:00:00.000000Z", count=7)

    def between(since, until):
        found = rows(*log.arguments, "--since", since, "--until", until, "--event", "use")
        return [row["seq"] for row in found]

    log.sign()
    assert between("2026", "2026-03") == [1]
    assert between("2026-03-01", "2026-03-01 11:30") == [2, 4]
    assert between("2026-03-01T12:00:00Z", "2026-03-01T12:00:00.6") == [3, 4]
    assert between("2026-03-01T01:00+01:00", "2026-02-28T20:00:00-05:00") == [2]
    for wrong in ("yesterday", "2026-3-1", "2026-02-30", "2026-03-01T1", "2026-03-01T12Zulu", "1"):
        assert "2026-03-01T12:00" in show(*log.arguments, "--since", wrong, status=2).stderr


def test_a_folder_without_a_log_is_an_error(tmp_path):
    result = show(tmp_path, "--json", status=1)
    assert "no audit records" in result.stderr and not result.stdout


def test_rules_that_were_compared_with_a_forged_state_are_pointed_out(start_daemon):
    daemon = start_daemon(config=grant("dns:a", "k", "use"))
    folder, state = daemon.folder / "audit", daemon.folder / "keys.db.rules"
    daemon.restart().stop()
    assert "may be missing" not in show(folder).stdout
    for path in (daemon.config, state):
        path.write_text(path.read_text().replace("dns:a", "dns:b"))
    daemon.start().stop()
    assert "dns:b" not in show(folder).stdout and "may be missing" in show(folder).stdout


def test_rules_that_no_signed_record_introduced_are_pointed_out(tmp_path):
    none, old, new = (hashlib.sha256(rules).hexdigest() for rules in (b"", b"old", b"new"))

    def is_doubted(*runs):
        log = Log(tmp_path)
        for before, after, signed in runs:
            log.add("start", rules_sha256=after, rules_before=before)
            if signed:
                log.sign()
        return "may be missing" in show(*log.arguments, "--event", "rule").stdout

    assert not is_doubted((none, old, True), (old, old, False), (old, new, True))
    assert is_doubted((none, old, True), (old, new, False), (new, new, True))
    assert is_doubted((new, new, True))


def test_the_rules_of_a_key_include_whether_the_owner_is_trusted(tmp_path):
    log = Log(tmp_path)
    for detail in ("trust_owner=false", "grant identities=uid:1 keys=other roles=use"):
        log.add("rule", action="added", detail=detail)
    log.sign()
    found = rows(*log.arguments, "--key-id", "root", "--event", "rule")
    assert members(found, "detail") == [("trust_owner=false",)]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_that_is_in_the_archive_too_is_read_once_and_whole(tmp_path, compressed):
    log, archive = Log(tmp_path), tmp_path / "archive"
    log.add("start")
    log.sign()
    archive.mkdir()
    (live,) = tmp_path.glob("audit-*")
    if compressed:
        (archive / f"{live.name}.gz").write_bytes(gzip.compress(live.read_bytes()))
    else:
        shutil.copy(live, archive)
    log.add("use")
    log.sign()
    for folders in ((archive, tmp_path), (tmp_path, archive)):
        assert rows(*folders, *log.arguments[1:]) == rows(*log.arguments)


def test_a_history_alone_still_tells_of_damage(start_daemon):
    daemon = start_daemon(config=SMALL_FILES)
    key, folder = key_option(daemon), daemon.folder / "audit"
    daemon.api.CreateKey(id="web", type="p256")
    with max(folder.glob("audit-*")).open("a") as live:
        live.write("a stranger's line\n")
    wait_for(lambda: metric(daemon, "audit_damage_total") == 1, "the daemon to notice")
    turn_over(daemon, folder)
    daemon.stop()
    assert "found damage" in show(*folder.glob("history-*"), *key, status=1).stderr


def peak_kib(*arguments):
    """And what it printed."""
    command = ["/usr/bin/time", "-f", "%M", PUDICA, "audit", "show", *arguments, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(result.stderr.split()[-1]), json.loads(result.stdout)


@pytest.mark.long
def test_memory_does_not_grow_with_a_log_that_no_checkpoint_interrupts(tmp_path):
    log = Log(tmp_path)
    log.add("start")
    early, peaks = log.head, []
    for _ in range(2):
        for number in range(300_000):
            log.add("use", **({"key": "k", "detail": "x" * 2000} if number % 20 == 0 else {}))
        log.file.flush()
        peak, found = peak_kib(*log.arguments, "--key-id", "k")
        assert len(found) == log.head[0] // 20 and not any(row["covered"] for row in found)
        peaks.append(peak)
    # Keeping either the 300,000 more hashes or the 15,000 more rows would take over 20 MiB.
    assert peaks[1] < peaks[0] + 8192
    log.sign(early)
    log.sign()
    found = peak_kib(*log.arguments, "--key-id", "k")[1]
    assert members(found, "seq", "checkpoint") == [(n, log.head[0]) for n in range(2, 600_002, 20)]


def test_approval_rules_and_approvals_are_shown(start_daemon, tmp_path):
    office = Office(tmp_path)
    daemon = start_daemon(config=office.table + rule("root-*", actions=["use"]))
    daemon.api.CreateKey(id="root-ca", type="p256")
    approval = office.allow(daemon, "root-ca")
    sign(daemon.api, "root-ca")
    daemon.stop()
    daemon.config.write_text(office.table + rule("root-*", actions=["use"], needed=1))
    daemon.start().reload(office.table)

    of_key = daemon.folder / "audit", "--key-id", "root-ca"
    text = "approval actions=use approvers=dns:ann,dns:ben,dns:cat keys=root-* needed="
    found = members(rows(*of_key, "--event", "rule"), "action", "detail")
    assert [each for each in found if each[1].startswith("approval")] == [
        ("added", f"{text}2"),
        ("removed", f"{text}2"),
        ("added", f"{text}1"),
        ("removed", f"{text}1"),
    ]
    spent = [row for row in rows(*of_key) if row.get("approval") == approval]
    assert [row["who"] for row in spent] == [ME, "dns:ann", "dns:ben", ME]
    assert spent[1]["address"] == "127.0.0.1" and spent[3]["event"] == "use"
    assert f"approval={approval}" in show(*of_key, "--event", "use").stdout
