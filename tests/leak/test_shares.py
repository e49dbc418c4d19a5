"""Where shares, and the secret that they combine to, lie in memory and in files."""

import tempfile
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.daemon import is_listening, wait_for
from support.shares import collecting, combine, giving, point_of, share_files, split_options
from support.store import config, entries

from leak.needles import Needles
from leak.scan import Recording
from leak.store import fields_of, hkdf, open_slot
from leak.traced import found_in, kinds_in, trace_command
from leak.watched import readable_by_us

KINDS = {"share", "share's text", "split secret"}


def needles_for(files):
    needles = Needles()
    points = {}
    for file in files.values():
        number, points[number] = point_of(file.read_text())
        digits = file.read_bytes().strip().rpartition(b":")[2]
        needles.add_bytes(f"share: {number}", points[number])
        for form in digits, digits.lower(), digits.replace(b"-", b""):
            needles.add_bytes(f"share's text: {number}", form)
    needles.secret = combine(points)
    needles.add_bytes("split secret", needles.secret)
    return needles


def assert_only_in_locked_pages(needles, seen, kinds=KINDS):
    assert kinds_in(needles, seen["locked"]) >= kinds
    assert not found_in(needles, seen["unlocked"] | seen["at exit"])


@pytest.fixture(scope="module")
def split(start_module_daemon):
    daemon = start_module_daemon(dev=False, config=config(), prefix=readable_by_us())
    daemon.seen_in_init = trace_command(daemon, ("init", *split_options(daemon.folder / "shares")))
    daemon.files = share_files(daemon.folder / "shares")
    daemon.needles = needles_for(daemon.files)
    header = fields_of(entries(daemon.folder)[b"header"])
    salt = fields_of(fields_of(header[4])[1])[2]
    secret = daemon.needles.secret
    daemon.needles.add_bytes("slot key", open_slot(header, secret)[1][32:])
    daemon.needles.add_bytes("slot key: consent", hkdf(secret, salt, b"pudica slot consent"))
    daemon.meeting = daemon.folder / "meeting"
    return daemon


def give(daemon, *numbers):
    wait_for(lambda: is_listening(daemon.meeting), "the collector")
    for number in numbers:
        daemon.cli("share", "give", daemon.meeting, *giving(daemon.files, number))


def test_init_leaves_no_share(split):
    assert_only_in_locked_pages(split.needles, split.seen_in_init)


def test_unseal_leaves_no_share(split):
    split.cli("seal")
    seen = trace_command(split, ("unseal", *giving(split.files, 1, 2, 3)))
    assert_only_in_locked_pages(split.needles, seen)


def test_the_collector_leaves_no_share(split):
    split.cli("seal")
    with ThreadPoolExecutor(1) as pool:
        holders = pool.submit(give, split, 2, 4, 5)
        seen = trace_command(split, ("unseal", "--collect", split.meeting))
        holders.result()
    assert_only_in_locked_pages(split.needles, seen)


def test_a_holder_s_command_leaves_no_share(split):
    split.cli("seal")
    with collecting(split, split.meeting, "unseal", *giving(split.files, 1, 2)) as collector:
        seen = trace_command(split, ("share", "give", split.meeting, *giving(split.files, 3)))
        assert collector.wait(60) == 0
    assert_only_in_locked_pages(split.needles, seen, KINDS - {"split secret"})


def test_control_shares_in_the_environment_are_caught(split):
    planted = split.files[1].read_text() + " ".join(
        b64encode(sample).decode() for sample in split.needles.samples.values()
    )
    seen = trace_command(split, ("share", "check", *giving(split.files, 1)), PLANTED=planted)
    assert kinds_in(split.needles, seen["unlocked"]) >= KINDS
    assert kinds_in(split.needles, seen["at exit"]) >= KINDS


def in_files(daemon, needles):
    files = [*daemon.folder.glob("keys.db*"), *daemon.folder.glob("audit/*")]
    return kinds_in(needles, [daemon.log.encode(), *(file.read_bytes() for file in files)])


def test_no_share_reaches_the_daemon_its_store_or_its_logs(split):
    folder = Path(tempfile.mkdtemp(dir=split.folder))
    pid = split.process.pid
    with Recording(pid, folder / "recording") as recording:
        split.cli("seal")
        assert split.cli("unseal", *giving(split.files, 1, 2), check=False).returncode == 1
        with collecting(split, split.meeting, "unseal") as collector:
            give(split, 1, 3, 5)
            assert collector.wait(60) == 0
        more = "slot", "add", "more", *split_options(folder / "more")
        split.cli(*more, *giving(split.files, 2, 3, 4))
    for needles in split.needles, needles_for(share_files(folder / "more")):
        assert not recording.search(needles) and not in_files(split, needles)

    # The control: a holder pastes a share where the name of a key belongs.
    with Recording(pid, folder / "control") as recording:
        line = split.files[1].read_text().strip()
        split.api.CreateKey(id="pasted", type="p256", settings={"label": line})
        split.cli("sign", "--key", line[-23:], "-", input=b"", check=False)
    assert "share's text" in {finding.kind for finding in recording.search(split.needles)}
    assert in_files(split, split.needles) == {"share's text"}
    logs = [file.read_bytes() for file in split.folder.glob("audit/*")]
    assert kinds_in(split.needles, logs) == {"share's text"}
