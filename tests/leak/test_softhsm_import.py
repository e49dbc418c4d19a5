"""Where the PIN and the keys lie in memory while `pudica key import-softhsm` runs."""

import contextlib
import ctypes
import errno
import hashlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.daemon import PUDICA
from support.softhsm import Token

from leak.keys import key_of
from leak.needles import Needles
from leak.scan import search_dump
from leak.watched import readable_by_us

PIN = "Zq7-vK2m_Xw9pL4t+Rb8nC3h"
KINDS = {"PIN", "key from the PIN", "token key", "private key"}
PAGE = 4096
TRACEME, PEEKUSER, SYSCALL = 0, 3, 24
RAX, ORIG_RAX = 10 * 8, 15 * 8
MUNMAP, EXIT_GROUP = 11, 231
MAPPING = re.compile(r"^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$", re.M | re.S)

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def pages_of(pid):
    """Each writable page that is in RAM, and whether it is locked."""
    proc = Path(f"/proc/{pid}")
    with open(proc / "mem", "rb", 0) as memory, open(proc / "pagemap", "rb", 0) as table:
        for begin, end, flags in MAPPING.findall((proc / "smaps").read_text()):
            first, last = int(begin, 16) // PAGE, int(end, 16) // PAGE
            entries = os.pread(table.fileno(), 8 * (last - first), 8 * first)
            for present in re.finditer(rb"[\x40-\xff]", entries[7::8]):
                with contextlib.suppress(OSError):  # Another thread has unmapped it.
                    address = (first + present.start()) * PAGE
                    yield os.pread(memory.fileno(), PAGE, address), "lo" in flags.split()


def trace_import(daemon, token, **variables):
    """The pages that it had, as "locked", "unlocked" and "at exit".

    A Secret's life ends with munmap, so a look at each of those calls follows every use of one.
    """
    seen = {"locked": set(), "unlocked": set(), "at exit": set()}
    process = subprocess.Popen(
        [*readable_by_us(), PUDICA, *token.import_arguments(), "--timeout", "300"],
        env=daemon.env | variables,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: ptrace(TRACEME, 0, 0, 0),
    )
    try:
        while os.WIFSTOPPED(status := os.waitpid(process.pid, 0)[1]):
            call = ptrace(PEEKUSER, process.pid, ORIG_RAX, 0)
            begins = ptrace(PEEKUSER, process.pid, RAX, 0) == -errno.ENOSYS
            if begins and call in (MUNMAP, EXIT_GROUP):
                for page, locked in pages_of(process.pid):
                    place = "locked" if locked else "unlocked"
                    seen["at exit" if call == EXIT_GROUP else place].add(page)
            stop = os.WSTOPSIG(status)
            ptrace(SYSCALL, process.pid, 0, 0 if stop == signal.SIGTRAP else stop)
    finally:
        process.kill()
        process.wait()
    assert status == 0 and all(seen.values())
    return seen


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
