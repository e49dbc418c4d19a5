"""Talks to programs/rsa_service.c."""

import hashlib
import os
import subprocess
from typing import NamedTuple

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

SHA256 = hashes.SHA256()
PSS = padding.PSS(padding.MGF1(SHA256), SHA256.digest_size)
OAEP = padding.OAEP(padding.MGF1(SHA256), SHA256, None)


class Status(NamedTuple):
    transactional: int
    steps: int
    aborts: int
    widest_step: int


class Service:
    """It has loaded its key by the time that the `with` begins."""

    def __init__(self, command, public_key, env=None, **options):
        self.public_key = public_key
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            env=os.environ | (env or {}),
            **options,
        )

    def __enter__(self):
        self.status()
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def ask(self, *words):
        print(*words, file=self.process.stdin)
        return self.process.stdout.readline().strip()

    def status(self):
        return Status(*map(int, self.ask("status").split()))

    def work(self, message=b"a message"):
        """Signs and decrypts, and checks both results."""
        signature = self.ask("sign", hashlib.sha256(message).hexdigest())
        self.public_key.verify(bytes.fromhex(signature), message, PSS, SHA256)
        assert self.ask("decrypt", self.public_key.encrypt(message, OAEP).hex()) == message.hex()
