"""The `openssl` command, as a maker of keys and a judge of signatures."""

import subprocess
import tempfile
from pathlib import Path

NEWER_TYPES = {
    "p521": ("EC", "-pkeyopt", "ec_paramgen_curve:P-521"),
    "secp256k1": ("EC", "-pkeyopt", "ec_paramgen_curve:secp256k1"),
    "ed25519": ("ED25519",),
}


def openssl(*arguments, **options):
    result = subprocess.run(["openssl", *arguments], capture_output=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def new_key(key_type):
    """The private key in PEM, and the public one in DER."""
    pem = openssl("genpkey", "-algorithm", *NEWER_TYPES[key_type])
    return pem, openssl("pkey", "-pubout", "-outform", "DER", input=pem)


def verify(key, signature, message, hash_name="sha256"):
    """For a pb.Key."""
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in (("key", key.public_key), ("signature", signature), ("in", message)):
            Path(folder, name).write_bytes(contents)
        command = "pkeyutl -verify -rawin -pubin -keyform DER -inkey key -sigfile signature -in in"
        digest = () if key.type == "ed25519" else ("-digest", hash_name)
        openssl(*command.split(), *digest, cwd=folder)


def assert_signs(daemon, *keys):
    for key in keys:
        verify(key, daemon.api.Sign(key={"id": key.id}, data=b"message").signature, b"message")


def create_newer_keys(daemon):
    """One of each type that the first release lacks, with that as its ID."""
    return [daemon.api.CreateKey(id=name, type=name).key for name in NEWER_TYPES]
