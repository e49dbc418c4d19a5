"""Where the secrets lie in memory while `pudica key recover` runs."""

import pytest

from leak.keys import key_of, pem_of
from leak.traced import found_in, kinds_in, trace_command
from leak.watched import Watched

KINDS = {"passphrase", "slot key", "master key", "private key"}


def lose(watched, key_type, planted=()):
    """Backs a key up and destroys it. Returns the command that recovers it."""
    daemon, backup = watched.daemon, watched.folder / "backup"
    daemon.cli("key", "import", "k", "-", input=pem_of(key_of(key_type)))
    watched.needles.add_private_key(key_type, key_of(key_type))
    watched.learn_store()
    samples = b"".join(watched.needles.samples[kind] for kind in planted)
    daemon.api.UpdateKey(key={"id": "k"}, pkcs11_label=samples or b"k")
    daemon.cli("backup", backup)
    daemon.api.DeleteKey(key={"id": "k"}, now=True)
    return "key", "recover", "k", "--from", backup, "--passphrase-file", watched.passphrase_file


@pytest.fixture
def watched(start_daemon, tmp_path):
    return Watched(start_daemon, tmp_path, "portable")


@pytest.mark.parametrize("key_type", ["rsa-2048", "ed25519"])
def test_secrets_lie_only_in_the_command_s_locked_pages(watched, key_type):
    seen = trace_command(watched.daemon, lose(watched, key_type))
    assert watched.api.GetKey(key={"id": "k"}).key.type == key_type
    assert kinds_in(watched.needles, seen["locked"]) >= KINDS
    assert not found_in(watched.needles, seen["unlocked"])
    assert not found_in(watched.needles, seen["at exit"])
    assert not watched.search(watched.idle_recording())
    log = [path.read_bytes() for path in (watched.daemon.folder / "audit").iterdir()]
    assert not found_in(watched.needles, log)


def test_control_a_secret_that_is_passed_off_as_public_is_caught(watched):
    command = lose(watched, "p256", planted=KINDS)
    passphrase = watched.passphrase_file.read_text().strip()
    seen = trace_command(watched.daemon, command, PLANTED=passphrase)
    assert kinds_in(watched.needles, seen["unlocked"]) >= KINDS
    assert "passphrase" in kinds_in(watched.needles, seen["at exit"])
    assert {each.kind for each in watched.search(watched.idle_recording())} >= KINDS
