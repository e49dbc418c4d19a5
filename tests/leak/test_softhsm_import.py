"""Where the PIN and the keys lie in memory while `pudica key import-softhsm` runs."""

import hashlib
import os

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.softhsm import Token

from leak.keys import key_of
from leak.needles import Needles
from leak.scan import search_dump
from leak.traced import trace_command

PIN = "Zq7-vK2m_Xw9pL4t+Rb8nC3h"
KINDS = {"PIN", "key from the PIN", "token key", "private key"}


def trace_import(daemon, token, **variables):
    return trace_command(daemon, token.import_arguments(), **variables)


def keys_of_token(token):
    """The key from the PIN, and the token's key that it opens."""
    file = (token.path / "token.object").read_bytes()
    locked = file.partition((0x8000534D).to_bytes(8))[2][16:88]
    salt, iv, box = locked[:8], locked[8:24], locked[24:]
    digest = salt + PIN.encode()
    for _ in range(1500 + salt[-1]):
        digest = hashlib.sha256(digest).digest()
    plain = Cipher(algorithms.AES(digest), modes.CBC(iv)).decryptor().update(box)
    assert plain.startswith(b"RJR")
    return digest, plain[3:35]


@pytest.fixture
def token(tmp_path):
    made = Token(tmp_path, pin=PIN)
    made.needles = Needles()
    made.needles.add_bytes("PIN", PIN.encode())
    for name, key in zip(("key from the PIN", "token key"), keys_of_token(made), strict=True):
        made.needles.add_aes_keys(name, key)
    return made


def add_key(token, key_type, private):
    token.add_key(key_of(key_type), key_type, key_type.encode().hex(), private)
    token.needles.add_private_key(key_type, key_of(key_type))


def found_in(token, pages):
    dump = token.folder / "pages"
    dump.write_bytes(b"".join(pages))
    return search_dump(token.needles, dump)


def kinds_in(token, pages):
    return {finding.kind for finding in found_in(token, pages)}


def test_secrets_lie_only_in_locked_pages_and_are_gone_at_exit(start_daemon, token):
    daemon = start_daemon()
    add_key(token, "rsa-2048", private=True)
    add_key(token, "p256", private=True)
    add_key(token, "p384", private=False)
    seed = os.urandom(32)
    token.add_key(Ed25519PrivateKey.from_private_bytes(seed), "ed25519", "01")
    token.needles.add_bytes("private key: seed", seed + hashlib.sha512(seed).digest())
    seen = trace_import(daemon, token)
    assert len(daemon.api.ListKeys().keys) == 4
    assert kinds_in(token, seen["locked"]) == KINDS
    assert not found_in(token, seen["unlocked"])
    assert not found_in(token, seen["at exit"])


def test_control_a_secret_that_is_passed_off_as_public_is_caught(start_daemon, token):
    add_key(token, "p256", private=True)
    secrets = b"".join(token.needles.samples.values())
    token.tool("--keygen", "--key-type", "AES:16", "--id", secrets[:64].hex())
    token.tool("--keygen", "--key-type", "AES:16", "--id", secrets[56:].hex())
    seen = trace_import(start_daemon(), token, PLANTED=PIN)
    assert kinds_in(token, seen["unlocked"]) == KINDS
    assert "PIN" in kinds_in(token, seen["at exit"])
