"""Import reads what ssh-keygen writes."""

import base64
import itertools
import random
import subprocess

import pytest
from e2e.ssh.agent import string, strings
from support.store import failure, json_of, offline

PASSWORD = "pässword 1"
NAMES = (f"key-{number}" for number in itertools.count())
CIPHERS = subprocess.check_output(["ssh", "-Q", "cipher"], text=True).split()
MAGIC = b"openssh-key-v1\0"


@pytest.fixture
def keygen(tmp_path):
    """keygen(*flags) gives the path of a new key. Its password is in keygen.password."""

    def make(*flags, password=""):
        path = tmp_path / next(NAMES)
        command = ["ssh-keygen", "-q", "-C", "me", "-N", password, "-f", path, *flags]
        subprocess.run(command, check=True)
        return path

    make.password = tmp_path / "password"
    make.password.write_text(PASSWORD + "\n")
    return make


def assert_imports(daemon, path, *flags, data=None):
    name = next(NAMES)
    daemon.cli("key", "import", name, "-", *flags, input=data or path.read_bytes())
    line = daemon.cli("key", "public", name, "--format", "ssh").stdout
    assert line.split()[:2] == path.with_suffix(".pub").read_bytes().split()[:2]


def refusal(daemon, data, *flags):
    return failure(daemon, "key", "import", "refused", "-", *flags, input=data)


def binary_of(path):
    return base64.b64decode("".join(path.read_text().splitlines()[1:-1]))


def armoured(binary):
    edge = b"-----%s OPENSSH PRIVATE KEY-----\n"
    return edge % b"BEGIN" + base64.encodebytes(binary) + edge % b"END"


def header(key_type, cipher=b"aes256-ctr", kdf=b"bcrypt", rounds=16, count=1):
    """A whole file, but for the key in it."""
    options = string(bytes(16)) + rounds.to_bytes(4)
    fields = b"".join(map(string, [cipher, kdf, options])) + count.to_bytes(4)
    return armoured(MAGIC + fields + string(string(key_type)) + string(bytes(64)))


@pytest.mark.parametrize(
    "kind", ["ed25519", "ecdsa -b256", "ecdsa -b384", "ecdsa -b521", "rsa -b2048"]
)
def test_each_type(daemon, keygen, kind):
    assert_imports(daemon, keygen("-t", *kind.split()))


def test_ssh_keygens_own_choice_of_encryption(daemon, keygen):
    path = keygen("-t", "ed25519", password=PASSWORD)
    assert_imports(daemon, path, "--password-file", keygen.password)
    assert "--password-file" in refusal(daemon, path.read_bytes())


@pytest.mark.parametrize("cipher", CIPHERS)
def test_each_cipher(daemon, keygen, cipher):
    path = keygen("-t", "ed25519", "-Z", cipher, "-a", "2", password=PASSWORD)
    flags = "--password-file", keygen.password
    assert_imports(daemon, path, *flags)
    if "@" in cipher:
        spoilt = bytearray(binary_of(path))
        spoilt[-1] ^= 1
        assert "wrong password" in refusal(daemon, armoured(spoilt), *flags)
    keygen.password.write_text("password 2\n")
    assert "wrong password" in refusal(daemon, path.read_bytes(), *flags)


def test_files_as_saved(daemon, keygen):
    path = keygen("-t", "ed25519")
    text = path.read_text()
    for data in [
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.strip().replace("\n", "\\n").encode(),
        base64.b64encode(text.encode()),
        (text + path.with_suffix(".pub").read_text()).encode(),
    ]:
        assert_imports(daemon, path, data=data)


def test_copies_of_a_key_are_decrypted_once(daemon, keygen):
    path = keygen("-t", "ed25519", "-a", "1", password=PASSWORD)
    undecryptable = armoured(binary_of(path).replace(b"aes256-ctr", b"aes128-ctr"))
    flags = "--password-file", keygen.password
    assert "wrong password" in refusal(daemon, undecryptable, *flags)
    assert_imports(daemon, path, *flags, data=path.read_bytes() + undecryptable)
    other = keygen("-t", "ed25519").read_bytes()
    assert "more than one" in refusal(daemon, path.read_bytes() + other, *flags)


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (header(b"sk-ssh-ed25519@openssh.com"), "FIDO security key"),
        (header(b"sk-ecdsa-sha2-nistp256@openssh.com"), "FIDO security key"),
        (header(b"ssh-dss"), "(DSA)"),
        (header(b"ssh-xmss@openssh.com"), "ssh-xmss@openssh.com"),
        (header(b"ssh-ed25519", cipher=b"arcfour"), "'arcfour'"),
        (header(b"ssh-ed25519", kdf=b"none"), "'none'"),
        (header(b"ssh-ed25519", rounds=2048), "--password-file"),
        (header(b"ssh-ed25519", rounds=2049), "the limit is 2048"),
        (header(b"ssh-ed25519", rounds=2**32 - 1), "4294967295 rounds"),
        (header(b"ssh-ed25519", rounds=0), "damaged"),
        (header(b"ssh-ed25519", count=2), "more than one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused_before_a_password_is_asked_for(daemon, data, text):
    assert text in refusal(daemon, data)


def test_a_certificate_is_named_for_what_it_is(daemon, keygen):
    path = keygen("-t", "ed25519")
    subprocess.run(["ssh-keygen", "-q", "-s", path, "-I", "me", path], check=True)
    assert "certificate" in refusal(daemon, path.with_name(f"{path.name}-cert.pub").read_bytes())


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa -b2048"])
def test_damage_to_any_field_is_noticed(daemon, keygen, kind):
    binary = binary_of(keygen("-t", *kind.split()))
    start = len(MAGIC + string(b"none") * 2 + string(b"")) + 4
    public, private = strings(binary[start:])
    fields = strings(private[8 : private.rindex(string(b"me"))])
    chance = random.Random(1)
    for field in [public, private[:8], *fields]:
        spoilt = bytearray(binary)
        spoilt[binary.rindex(field) + chance.randrange(len(field))] ^= 2
        refusal(daemon, armoured(spoilt))
    assert "cut short" in refusal(daemon, armoured(binary[:-9]))


def test_offline_sealing(daemon, keygen, tmp_path):
    path = keygen("-t", "ed25519", "-a", "1", password=PASSWORD)
    pem, sealed = tmp_path / "import.pem", tmp_path / "sealed"
    fingerprint = json_of(daemon, "store", "import-key", "-o", pem)["fingerprint"]
    flags = "--import-key", pem, "--fingerprint", fingerprint, "--password-file", keygen.password
    offline("key", "seal", path, *flags, "-o", sealed)
    assert_imports(daemon, path, data=sealed.read_bytes())
