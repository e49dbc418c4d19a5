"""The first release's clients meet today's daemon, and keys of types that they lack."""

import copy
import os
import subprocess
import sys

import pytest
from e2e.clients import cryptoki
from e2e.clients.cryptoki import ck, initialized, mechanism
from support.openssl import NEWER_TYPES, create_newer_keys, verify
from support.store import create, failure, json_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

PYTHON = """
import sys, pudica
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
client = pudica.Client()
print(*(key.type for key in client.list_keys()))
for name in sys.argv[1:]:
    try:
        print(client.key(name).sign(b"message", ec.ECDSA(hashes.SHA256())).hex())
    except pudica.Error as error:
        print(error)
"""

GO = """
package main

import ("context"; "crypto"; "crypto/sha256"; "fmt"; "os"; "pudica")

func main() {
    config, _ := pudica.LoadConfig("")
    client, _ := pudica.NewClient(config)
    digest := sha256.Sum256([]byte("message"))
    for _, name := range os.Args[1:] {
        var signature []byte
        key, err := client.Key(context.Background(), name)
        if err == nil { signature, err = key.Sign(nil, digest[:], crypto.SHA256) }
        if err == nil { fmt.Printf("%x\\n", signature) } else { fmt.Println(err) }
    }
}
"""


@pytest.fixture(scope="module")
def keys(daemon):
    return {key.id: key for key in create_newer_keys(daemon) + create(daemon, "old")}


def lines_of(command, daemon, **options):
    env = daemon.env | {"PUDICA_CLIENT_CONFIG": os.devnull, "PUDICA_TIMEOUT": "120"}
    return subprocess.check_output(command, env=env, text=True, **options).splitlines()


@pytest.mark.parametrize("settings", [{}, {"pkcs11_labels": "ed25519,p521,secp256k1,old"}])
def test_the_module_passes_over_them(daemon, keys, release, monkeypatch, settings):
    monkeypatch.setattr(cryptoki, "MODULE", release / "build/lib/libpudica-pkcs11.so")
    with initialized(daemon.endpoint, **settings) as session:
        for name in NEWER_TYPES:
            assert session.find(LABEL=name) == session.find(ID=keys[name].pkcs11_id) == []
        (only,) = session.find(CLASS=ck.CKO_PRIVATE_KEY)
        private, public = session.pair("old")
        assert only == private
        signature = session.run("Sign", mechanism("ECDSA_SHA256"), private, b"message")
        session.verify(mechanism("ECDSA_SHA256"), public, b"message", signature)


def test_the_command_uses_them_rightly_or_fails(daemon, keys, release):
    old = copy.copy(daemon)
    old.build = release / "build"
    listed = {key["id"]: key["type"] for key in json_of(old, "key", "list")}
    assert listed == {key.id: key.type for key in keys.values()}
    for name, key in keys.items():
        assert old.cli("key", "public", name).stdout == daemon.cli("key", "public", name).stdout
        if name == "ed25519":
            assert "older client" in failure(old, "sign", "--key", name, "-")
            failure(old, "key", "csr", name)
            continue
        verify(key, old.cli("sign", "--key", name, "-", input=b"message").stdout, b"message")
        request = old.cli("key", "csr", name).stdout
        check = ["openssl", "req", "-verify", "-noout"]
        assert b"verify OK" in subprocess.run(check, input=request, capture_output=True).stderr


def test_python_signs_on_the_curves_and_is_told_of_ed25519(daemon, keys, release):
    command = [sys.executable, "-B", "-c", PYTHON, *keys]
    listed, *answers = lines_of(command, daemon, cwd=release / "clients/python")
    assert listed == "ed25519 p256 p521 secp256k1"
    answers = dict(zip(keys, answers, strict=True))
    assert "older client" in answers.pop("ed25519")
    for name, signature in answers.items():
        verify(keys[name], bytes.fromhex(signature), b"message")


def test_go_signs_with_p521_and_says_what_it_lacks(daemon, keys, release, tmp_path):
    (tmp_path / "main.go").write_text(GO)
    command = ["go", "run", tmp_path / "main.go", *keys]
    answers = dict(zip(keys, lines_of(command, daemon, cwd=release / "clients/go"), strict=True))
    assert "older client" in answers.pop("ed25519")
    assert "unsupported elliptic curve" in answers.pop("secp256k1")
    for name, signature in answers.items():
        verify(keys[name], bytes.fromhex(signature), b"message")
