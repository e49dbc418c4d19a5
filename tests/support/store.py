"""For tests of the store: an operator's steps, and an attacker's."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import tempfile

from support.daemon import PUDICA
from support.keys import verify

PASSPHRASE = "correct horse battery staple"
CHEAP = ("--argon2-memory", "1", "--argon2-passes", "1")


def config(store=""):
    """For a daemon that starts sealed. `store` is more of the [store] table."""
    return f"""
        socket = "pudica.sock"
        backend = "user"
        require = []
        audit.path = "audit"
        [store]
        path = "keys.db"
        {store}
    """


def lines(*secrets):
    return "".join(f"{secret}\n" for secret in secrets).encode()


def json_of(daemon, *arguments, **options):
    return json.loads(daemon.cli(*arguments, "--json", **options).stdout)


def init(daemon):
    """Returns the recovery key."""
    return json_of(daemon, "init", *CHEAP, input=lines(PASSPHRASE))["recovery_key"]


def unseal(daemon, secret=PASSPHRASE):
    daemon.cli("unseal", input=lines(secret))


def failure(daemon, *arguments, status=1, **options):
    """Runs a command that must fail with one line, and returns that."""
    options.setdefault("input", b"")
    result = daemon.cli(*arguments, check=False, **options)
    message = result.stderr.decode()
    assert (result.returncode, result.stdout) == (status, b""), message
    assert message.startswith("pudica: ") and message.count("\n") == 1, message
    return message


def refusal_to_start(daemon):
    result = subprocess.run(daemon.command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1, result.stderr
    return result.stderr


def offline(*arguments, secret=PASSPHRASE, status=0):
    """Runs `pudica` where no daemon can be reached."""
    with tempfile.TemporaryDirectory() as empty:
        command = [PUDICA, *arguments, "--endpoint", f"unix:{empty}/none"]
        result = subprocess.run(command, input=f"{secret}\n", capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def create(daemon, *names):
    """Makes P-256 keys, and returns them."""
    return [daemon.api.CreateKey(id=name, type="p256").key for name in names]


def assert_signs(daemon, *keys):
    for key in keys:
        verify(key, daemon.api.Sign(key={"id": key.id}, data=b"message").signature, b"message")


def states(daemon):
    return {key["id"]: key["state"] for key in json_of(daemon, "key", "list")}


def audit_lines(daemon):
    """Only whole lines: the daemon may be writing the last."""
    files = sorted((daemon.folder / "audit").glob("audit-*.jsonl"))
    return b"".join(path.read_bytes() for path in files).split(b"\n")[:-1]


def audit_records(daemon):
    return [json.loads(line) for line in audit_lines(daemon)]


def audited(daemon, action):
    """Without refusals: the sum of repeated ones comes later, between any two records."""
    records = (each for each in audit_records(daemon) if each["event"] != "refusal")
    return [each for each in records if each.get("action") == action]


def refusals(daemon, action):
    records = (each for each in audit_records(daemon) if each["event"] == "refusal")
    return [each["outcome"] for each in records if each["action"] == action]


def save_disk(daemon, *names):
    """Copies files of a stopped daemon, and returns a function that puts them back."""
    saved = tempfile.mkdtemp(dir=daemon.folder)
    for name in names:
        shutil.copy(daemon.folder / name, saved)
    return lambda: shutil.copytree(saved, daemon.folder, dirs_exist_ok=True)


def entries(folder):
    with contextlib.closing(sqlite3.connect(folder / "keys.db")) as database:
        return dict(database.execute("SELECT name, value FROM entries"))


def write_entries(folder, values):
    with contextlib.closing(sqlite3.connect(folder / "keys.db")) as database, database:
        database.executemany("REPLACE INTO entries VALUES (?, ?)", values.items())


def key_entry(folder, name):
    """The name and value of a key's entry."""
    (found,) = (item for item in entries(folder).items() if item[0].endswith(f"/1/{name}".encode()))
    return found
