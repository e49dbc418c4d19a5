"""Each client, as a function that signs with the key "key" and checks the signature."""

import contextlib
import functools
import os
import subprocess

import pudica
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.cryptoki import Failed, initialized, mechanism
from support.api import ROOT
from support.daemon import BUILD

ECDSA = mechanism("ECDSA_SHA256")
FAILURES = (Failed, pudica.Error)


@contextlib.contextmanager
def through_module(endpoint, **settings):
    with initialized(endpoint, **settings) as session:
        private, public = session.pair("key")
        yield lambda: session.verify(ECDSA, public, b"", session.run("Sign", ECDSA, private, b""))


@contextlib.contextmanager
def through_python(endpoint, timeout=120, **settings):
    scheme = ec.ECDSA(hashes.SHA256())
    with pudica.Client(endpoint, timeout=timeout, **settings) as client:
        key = client.key(label="key")
        yield lambda: key.public_key().verify(key.sign(b"", scheme), b"", scheme)


@functools.cache
def go_program(package):
    """Builds a program of clients/go. Go replaces the file in one step, and only if it is stale."""
    folder = BUILD / "tests/go"
    env = os.environ | {"GOBIN": str(folder)}
    subprocess.run(["go", "install", f"./{package}"], cwd=ROOT / "clients/go", env=env, check=True)
    return folder / os.path.basename(package)


def variables(**settings):
    return os.environ | {f"PUDICA_{name.upper()}": str(value) for name, value in settings.items()}


@contextlib.contextmanager
def through_go(endpoint, timeout=120, **settings):
    env = variables(endpoint=endpoint, timeout=timeout, **settings)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([go_program("testdata/signer")], env=env, **pipes) as program:

        def sign():
            print(file=program.stdin, flush=True)
            answer = program.stdout.readline()
            assert answer, "the program has ended"
            if answer != "ok\n":
                raise Failed(answer)

        assert program.stdout.readline() == "ok\n"
        yield sign
