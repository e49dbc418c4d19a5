"""The manual's recipes for signing code and tokens."""

import base64
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from e2e.clients import recipes
from e2e.clients.pki import public_key_of, requests_to
from support import keys
from support.api import ROOT
from support.daemon import BUILD
from vm.debian_packages import Archive, cached

PAGE = "guide/signing.md"


def blocks(heading):
    return recipes.blocks(heading, PAGE)


def with_keys(*types):
    return pytest.mark.parametrize("release", types, indirect=True)


def go_folders():
    """Go's caches stay where they are, although a recipe gets a home of its own."""
    names = ["GOCACHE", "GOMODCACHE", "GOENV"]
    return json.loads(subprocess.check_output(["go", "env", "-json", *names]))


class Release:
    """A daemon with the page's key, and a folder for the page's commands."""

    def __init__(self, daemon, folder):
        self.daemon = daemon
        self.env = (
            os.environ
            | go_folders()
            | {
                "PUDICA_ENDPOINT": daemon.endpoint,
                "PUDICA_TIMEOUT": "120",
                "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
                "HOME": str(folder),
                "CHECKOUT": str(ROOT),
            }
        )
        self.folder = folder

    def run(self, script, status=0):
        _, variables, _ = blocks("Recipes for signing code and tokens")
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", variables + script],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    @property
    def public_key(self):
        return public_key_of(self.daemon.api, "release")


@pytest.fixture(scope="module")
def release(request, start_module_daemon):
    # A short name, since GnuPG puts sockets there.
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        made = Release(start_module_daemon(), Path(folder))
        create, _, _ = blocks("Recipes for signing code and tokens")
        made.run(create.replace("rsa-3072", request.param))
        (made.folder / "release.tar").write_text("a release")
        yield made


@pytest.fixture
def certified(release):
    _, _, certify = blocks("Recipes for signing code and tokens")
    release.run(certify)


def link_program(release, name):
    """The least that is a program for Windows or UEFI."""
    release.run(f"""
        echo '.globl start; start: ret' | as -o start.o
        objcopy -O pe-x86-64 start.o
        ld -m i386pep -s -e start --subsystem 10 -o {name} start.o
    """)


@with_keys("rsa-3072", "p256")
def test_git(release):
    sign, verify = blocks("Git")
    output = release.run(f"""
        git init -q repository && cd repository
        git config user.name Alice && git config user.email alice@example.org
        export SSH_ASKPASS=/bin/echo SSH_ASKPASS_REQUIRE=force
        unset SSH_AGENT_PID
        trap 'ssh-agent -k' EXIT
        {sign}{verify}
    """)
    assert output.count('Good "git" signature for alice@example.org') == 2


@with_keys("rsa-3072", "p256")
def test_osslsigncode(release, certified):
    link_program(release, "app.exe")
    [script] = blocks("osslsigncode")
    assert "Signature verification: ok" in release.run(script)


@with_keys("rsa-3072")
def test_sbsign(release, certified):
    link_program(release, "boot.efi")
    [script] = blocks("sbsign")
    assert "Signature verification OK" in release.run(script)


@with_keys("rsa-3072")
def test_gnupg(release, certified):
    before = requests_to(release.daemon, "Sign")
    output = release.run("trap 'gpgconf --kill all' EXIT\n" + "".join(blocks("GnuPG")))
    assert 'Good signature from "Example releases <releases@example.org>"' in output
    assert requests_to(release.daemon, "Sign") >= before + 2
    release.run(
        "gpg --dearmor release.asc && gpgv --keyring ./release.asc.gpg release.tar.sig release.tar"
    )


def expect_token(release, token):
    algorithms = ["RS256", "ES256", "ES384", "ES512", "ES256K", "EdDSA"]
    assert jwt.decode(token, release.public_key, algorithms) == {"sub": "alice"}
    uid = release.daemon.api.GetKey(key={"id": "release"}).key.uid
    assert jwt.get_unverified_header(token)["kid"] == uid


@with_keys("rsa-3072", "p256", "p384", "p521", "ed25519", "secp256k1")
def test_jwt_in_python(release):
    [program] = blocks("JWT in Python")
    (release.folder / "tokens.py").write_text(program)
    output = release.run(f"PYTHONPATH='{ROOT}/clients/python' '{sys.executable}' tokens.py")
    expect_token(release, output.split()[-1])


@with_keys("rsa-3072", "p256", "p384", "p521", "ed25519")
def test_jwt_in_go(release):
    program, script = blocks("JWT in Go")
    (release.folder / "tokens").mkdir()
    (release.folder / "tokens/main.go").write_text(program)
    expect_token(release, release.run("cd tokens\n" + script).split()[-1])


@pytest.fixture(scope="module")
def cosign():
    """A shell function for Debian 13's cosign, which also runs on 12. It has no network."""
    root = cached(
        "cosign-2.5.0", lambda folder: Archive("trixie").unpack(["cosign=2.5.0-*"], folder)
    )
    return f'cosign() {{ unshare --map-root-user --net {root}/usr/bin/cosign "$@"; }}\n'


@with_keys("rsa-3072", "p256", "p384", "p521", "ed25519")
def test_cosign(release, cosign):
    install, sign, generate = blocks("cosign")
    assert "Verified OK" in release.run(cosign + install + sign)
    bundle = json.loads((release.folder / "release.bundle").read_text())
    key = release.daemon.api.GetKey(key={"id": "release"}).key
    keys.verify(key, base64.b64decode(bundle["base64Signature"]), b"a release")

    cosign += install.splitlines(keepends=True)[-1]
    verify = "cosign verify-blob --key pudica://label/release --insecure-ignore-tlog"
    verify += " --bundle release.bundle"
    assert "Verified OK" in release.run(f"{cosign}{verify} release.tar")
    assert "signature is not one" in release.run(f"{cosign}{verify} cosign.pub", status=1)
    assert "'absent'" in release.run(f"{cosign}cosign public-key --key pudica://absent", status=1)

    for _ in range(2):
        release.run(cosign + generate)
        written = load_pem_public_key((release.folder / "cosign.pub").read_bytes())
        assert written == public_key_of(release.daemon.api, "images")
