"""Where an OpenSSH key and its password lie in the memory of `key import` and of the agent."""

import base64
import hashlib
import struct
import subprocess
import tempfile
from pathlib import Path

import bcrypt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from e2e.ssh.agent import Agent

from leak.needles import Needles
from leak.traced import found_in, kinds_in, pages_of, trace_command

PASSWORD = b"Zq7-vK2m_Xw9pL4t+Rb8nC3h"
KINDS = {"password", "hash of the password", "key from the password", "private key"}


def new_key(path, key_type, password=b""):
    """Returns the needles for it."""
    flags = "-t", *key_type.split(), "-a", "1", "-N", password, "-f", path
    subprocess.run(["ssh-keygen", "-q", *flags], check=True)
    needles = Needles()
    key = serialization.load_ssh_private_key(path.read_bytes(), password or None)
    if isinstance(key, Ed25519PrivateKey):
        seed = key.private_bytes_raw()
        needles.add_bytes("private key", seed + hashlib.sha512(seed).digest())
    else:
        needles.add_private_key(key_type, key)
    if password:
        digest = hashlib.sha512(password).digest()
        words = struct.pack("<16I", *struct.unpack(">16I", digest))
        binary = base64.b64decode("".join(path.read_text().splitlines()[1:-1]))
        salt = binary.partition(b"bcrypt")[2][8:24]
        derived = bcrypt.kdf(password, salt, 48, 1, ignore_few_rounds=True)
        needles.add_bytes("password", password)
        needles.add_bytes("hash of the password", digest + words)
        needles.add_aes_keys("key from the password", derived[:32])
    return needles


def trace_import(daemon, folder, **variables):
    (folder / "password").write_bytes(PASSWORD)
    arguments = "key", "import", folder.name, folder / "id", "--password-file", folder / "password"
    return trace_command(daemon, arguments, **variables)


def planted(needles):
    return " ".join(base64.b64encode(secret).decode() for secret in needles.samples.values())


@pytest.mark.parametrize("key_type", ["ed25519", "ecdsa", "rsa -b2048"])
def test_import_keeps_secrets_in_locked_pages(daemon, tmp_path, key_type):
    needles = new_key(tmp_path / "id", key_type, PASSWORD)
    seen = trace_import(daemon, tmp_path)
    # The hash is wiped before the first look that could have seen it.
    assert kinds_in(needles, seen["locked"]) >= KINDS - {"hash of the password"}
    assert not found_in(needles, seen["unlocked"] | seen["at exit"])


def test_control_secrets_in_the_environment_are_caught(daemon, tmp_path):
    needles = new_key(tmp_path / "id", "ed25519", PASSWORD)
    seen = trace_import(daemon, tmp_path, PLANTED=planted(needles))
    assert kinds_in(needles, seen["unlocked"]) == kinds_in(needles, seen["at exit"]) == KINDS


@pytest.mark.parametrize("is_control", [False, True])
def test_the_agent_forgets_a_key_that_ssh_add_sends(daemon, is_control):
    home = Path(tempfile.mkdtemp(dir=daemon.folder))
    needles = new_key(home / "id", "ed25519")
    flags = [f"--certificate={planted(needles)}"] if is_control else []
    agent = Agent(daemon, home, *flags)
    try:
        assert agent.await_start().run("ssh-add", "id", check=False).returncode == 1
        assert "refused to add a key" in agent.log
        pages = [page for page, _ in pages_of(agent.process.pid)]
    finally:
        agent.stop()
    assert kinds_in(needles, pages) == ({"private key"} if is_control else set())
