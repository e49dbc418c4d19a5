"""The examples work with Debian's Mbed TLS, which is compiled with pudica-cc and not changed."""

import hashlib
import hmac
import random

import pytest
from support.api import ROOT

from peapods.building import PEAPODS, PROGRAMS, Mbedtls, run
from peapods.service import OAEP, PSS, SHA256

RSA, TOKEN = PEAPODS / "examples/rsa.c", PEAPODS / "examples/token.c"
MESSAGE = b"a message"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    sources = (RSA, TOKEN, PROGRAMS / "self_tests.c")
    return {source.stem: Mbedtls().build(folder / source.stem, source) for source in sources}


def test_rsa_signs_and_decrypts(built, rsa_key, rsa_file, either_clone):
    def result_of(operation, given):
        done = run(built["rsa"], operation, rsa_file, input=given, env=either_clone)
        assert done.returncode == 0, done.stderr
        return done.stdout

    public = rsa_key.public_key()
    public.verify(result_of("sign", hashlib.sha256(MESSAGE).digest()), MESSAGE, PSS, SHA256)
    assert result_of("decrypt", public.encrypt(MESSAGE, OAEP)) == MESSAGE


def test_rsa_says_when_a_ciphertext_is_bad(built, rsa_file):
    done = run(built["rsa"], "decrypt", rsa_file, input=bytes(255) + b"\2")
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"rsa: Mbed TLS error -0x4100\n")


def test_the_rsa_example_has_under_fifty_lines():
    assert len(RSA.read_text().splitlines()) < 50


def test_tokens(built, tmp_path, either_clone):
    key = random.Random(1).randbytes(32)
    (tmp_path / "key").write_bytes(key)
    claims = ["user=1", "", "x" * 5000]
    done = run(built["token"], tmp_path / "key", *claims, env=either_clone)
    tags = (hmac.new(key, claim.encode(), "sha256").hexdigest() for claim in claims)
    assert done.stdout.split("\n")[:-1] == list(map(".".join, zip(claims, tags, strict=True)))
    assert "readable while in use" in done.stderr


def test_the_guide_shows_the_token_example_as_it_is():
    assert TOKEN.read_text() in (ROOT / "docs/guide/pods.md").read_text()


@pytest.mark.parametrize("env", [{}, {"PUDICA_POD_STEP_US": "20"}], ids=["whole", "split"])
def test_the_librarys_own_known_answers_hold_in_a_pod(built, env):
    done = run(built["self_tests"], env=env)
    assert done.stdout == "aes\nchachapoly\nctr_drbg\necp\ngcm\nmpi\nsha256\nsha512\n", done
