"""`pudica key import-softhsm`, on tokens that SoftHSM2 has made."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from e2e.clients import test_web_servers as web
from e2e.clients.cryptoki import ck, initialized
from e2e.clients.pki import ISSUER, ROOT, der, pem, start_with_tls
from e2e.clients.recipes import blocks
from support.api import pb
from support.daemon import PUDICA, free_port, wait_for
from support.softhsm import Token
from support.store import assert_signs, failure, states

P256 = "EC:prime256v1"
BINARY = b"\xff\x01 key"
PAGE = "guide/softhsm.md"
# The class, label and CKA_ID of each object of `token`.
MOVED = [
    *(
        (kind, *names)
        for kind in ("private key", "public key")
        for names in [("web", "01"), ("zone", "02"), ("zone", "03"), (r"\xff\x01 key", "04")]
    ),
    ("private key", "in the clear", "05"),
    ("certificate", "web's own", "01"),
    ("certificate", "zone", "02"),
    ("certificate", "issuer", "a1"),
    ("certificate", "root", "a2"),
    ("certificate", "spare", "a3"),
]


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


@pytest.fixture(scope="module")
def token(tmp_path_factory):
    made = Token(tmp_path_factory.mktemp("softhsm"), pin="pässword 1")
    made.generate("rsa:2048", "web", "01")
    made.add_key(zone := new_key(), "zone", "02")
    made.generate("EC:secp384r1", "zone", "03", "--always-auth", "--allowed-mechanisms", "ECDSA")
    made.generate(P256, BINARY, "04")
    made.add_key(clear := new_key(), "in the clear", "05", private=False)
    made.public = {"01": made.public_key("01"), "02": zone.public_key(), "05": clear.public_key()}
    made.leaf = ISSUER.issue("web", made.public["01"])
    made.add_certificate(ISSUER.issue("spare", made.public["01"]), "spare", "a3")
    made.add_certificate(made.leaf, "web's own", "01")
    made.add_certificate(ISSUER.issue("zone", zone.public_key()), "zone", "02", "--private")
    made.add_certificate(ISSUER.certificate, "issuer", "a1")
    made.add_certificate(ROOT.certificate, "root", "a2")
    return made


def move(daemon, token, *flags, status=0):
    """Returns the list of objects."""
    done = daemon.cli(*token.import_arguments(), "--json", *flags, check=False)
    assert done.returncode == status, done.stderr
    assert done.stderr.count(b"\n") >= status
    return json.loads(done.stdout)["objects"]


def having(result, objects):
    names = ("class", "label", "pkcs11_id")
    return sorted(tuple(map(each.get, names)) for each in objects if each["result"] == result)


def notes(objects, kind="private key"):
    return {
        each["pkcs11_id"]: "; ".join(each["notes"]) for each in objects if each["class"] == kind
    }


def keys_of(daemon):
    return {key.pkcs11_id.hex(): key for key in daemon.api.ListKeys().keys}


def on_disk(folder):
    def state(path):
        return path.stat().st_ctime_ns, path.is_file() and path.read_bytes()

    return {path: state(path) for path in (folder, *folder.rglob("*"))}


def test_a_token_moves_whole_and_stays_untouched(start_daemon, token):
    daemon, before = start_daemon(), on_disk(token.tokens)
    objects = move(daemon, token)
    assert on_disk(token.tokens) == before
    assert having("moved", objects) == sorted(MOVED) and len(objects) == len(MOVED)
    assert "no longer decrypts" in notes(objects)["01"] and not notes(objects)["02"]
    assert re.search("ALWAYS_AUTHENTICATE.*ALLOWED_MECHANISMS", notes(objects)["03"])

    keys = keys_of(daemon)
    assert_signs(daemon, *keys.values())
    for hex_id, public_key in token.public.items():
        assert serialization.load_der_public_key(keys[hex_id].public_key) == public_key
    assert (keys["01"].id, keys["01"].label) == ("web", "web")
    assert list(keys["01"].certificate_chain) == [*map(der, [token.leaf, *ISSUER.chain])]
    assert all(list(key.allowed_operations) == [pb.OPERATION_SIGN] for key in keys.values())


def test_each_curve_moves(start_daemon, tmp_path):
    daemon, token = start_daemon(), Token(tmp_path)
    token.generate("EC:secp521r1", "p521", "01")
    token.generate("EC:secp256k1", "secp256k1", "02")
    token.generate("EC:edwards25519", "ed25519", "03")
    token.add_key(key := ed25519.Ed25519PrivateKey.generate(), "from-a-file", "04")
    token.add_certificate(certificate := ROOT.issue("key", key.public_key()), "from-a-file", "04")
    for result in ("moved", "present"):
        assert len(having(result, move(daemon, token))) == len(token.objects())
    keys = keys_of(daemon)
    assert [keys[f"0{n}"].type for n in (1, 2, 3, 4)] == ["p521", "secp256k1", *["ed25519"] * 2]
    assert list(keys["04"].certificate_chain) == [der(certificate)]
    assert_signs(daemon, *keys.values())


def test_programs_find_each_object_by_its_old_names(start_daemon, token):
    daemon = start_daemon()
    move(daemon, token)
    classes = {
        "private key": ck.CKO_PRIVATE_KEY,
        "public key": ck.CKO_PUBLIC_KEY,
        "certificate": ck.CKO_CERTIFICATE,
    }
    with initialized(daemon.endpoint) as session:
        for kind, label, hex_id in MOVED:
            names = {"LABEL": BINARY if "\\" in label else label, "ID": bytes.fromhex(hex_id)}
            assert len(session.find(CLASS=classes[kind], **names)) == 1, (kind, label)
        assert len(session.find(CLASS=ck.CKO_CERTIFICATE)) == 5
        assert session.has(session.pair("web")[0], SIGN=True, DECRYPT=False)


def test_a_second_run_undoes_nothing(start_daemon, token):
    daemon = start_daemon()
    move(daemon, token)
    assert having("present", move(daemon, token)) == sorted(MOVED)

    keys = keys_of(daemon)
    daemon.api.UpdateKey(key={"id": "web"}, label="renamed", pkcs11_id=b"\x09")
    ISSUER.certify(daemon.api, "web")
    daemon.api.DisableKey(key={"id": keys["02"].id})
    daemon.api.DeleteKey(key={"id": keys["03"].id})
    before = keys_of(daemon), daemon.api.ListCertificates().certificates
    objects = move(daemon, token, "--allow-decrypt")
    assert (keys_of(daemon), daemon.api.ListCertificates().certificates) == before
    assert having("left", objects) == [("certificate", "web's own", "01")]
    assert re.search("'renamed'.* 09", notes(objects)["01"])
    assert "disabled" in notes(objects)["02"] and "deleted" in notes(objects)["03"]


def test_a_later_run_brings_what_is_new(start_daemon, tmp_path):
    daemon, token = start_daemon(), Token(tmp_path)
    assert move(daemon, token) == []
    daemon.api.CreateKey(id="app-key", type="p256", settings={"label": "key"})
    token.add_key(key := new_key(), "key", "01")
    assert "has this CKA_LABEL too" in notes(move(daemon, token, "--prefix", "app-"))["01"]
    token.add_certificate(certificate := ROOT.issue("key", key.public_key()), "key", "01")
    assert having("moved", move(daemon, token)) == [("certificate", "key", "01")]
    stored = keys_of(daemon)["01"]
    assert stored.id.startswith("app-key") and list(stored.certificate_chain) == [der(certificate)]


def as_team(start_daemon, folder, roles):
    daemon, settings = start_with_tls(start_daemon, folder, roles=roles, keys='["dns-*"]')
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    return daemon, flags


def test_a_team_with_a_prefix_grant(start_daemon, token, tmp_path):
    daemon, flags = as_team(start_daemon, tmp_path, '["read", "manage"]')
    objects = move(daemon, token, *flags, "--allow-decrypt", status=1)
    assert {hex_id for *_, hex_id in having("failed", objects)} == {"01"}
    assert "admin" in notes(objects)["01"]
    objects = move(daemon, token, *flags)
    assert sorted(having("moved", objects) + having("present", objects)) == sorted(MOVED)
    assert having("present", move(daemon, token, *flags)) == sorted(MOVED)
    assert len(states(daemon)) == 5 and all(name.startswith("dns-") for name in states(daemon))
    assert keys_of(daemon)["01"].pkcs11_label == b"web"
    assert len(daemon.api.ListCertificates().certificates) == 3


def test_a_manager_who_cannot_read_makes_no_copies(start_daemon, token, tmp_path):
    daemon, flags = as_team(start_daemon, tmp_path, '["manage"]')
    assert having("moved", move(daemon, token, *flags)) == sorted(MOVED)
    assert "came in before" in notes(move(daemon, token, *flags, status=1))["01"]
    assert len(states(daemon)) == 5 and len(daemon.api.ListCertificates().certificates) == 3


def forbid_signing(files):
    """The tools can only leave CKA_SIGN out, and SoftHSM's default is true."""
    flag = ck.CKA_SIGN.to_bytes(8) + (1).to_bytes(8)
    for file in files:
        file.write_bytes(file.read_bytes().replace(flag + b"\xff", flag + b"\0"))


def test_what_is_left_is_listed_with_the_reason(start_daemon, tmp_path):
    daemon, token = start_daemon(), Token(tmp_path)
    token.add_key(ed448.Ed448PrivateKey.generate(), "edwards", "01")
    token.generate("EC:brainpoolP256r1", "brainpool", "02")
    token.generate("rsa:1024", "weak", "03")
    signing = token.objects()
    token.generate(P256, "agrees", "04", "--usage-derive")
    token.generate("rsa:2048", "decrypts", "05", "--usage-decrypt")
    forbid_signing(token.objects() - signing)
    token.add_certificate(ROOT.issue("decrypts", token.public_key("05")), "decrypts", "05")
    token.tool("--keygen", "--key-type", "AES:32", "--label", "aes", "--id", "06")
    token.write("data", b"note", "note", "07")
    spki = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    token.write(
        "pubkey",
        rsa.generate_private_key(65537, 1024).public_key().public_bytes(*spki),
        "lone",
        "08",
    )

    objects = move(daemon, token)
    assert len(having("left", objects)) == len(token.objects()) and not states(daemon)
    reasons = ["ED448", "brainpoolP256r1", "allow_weak_keys", "neither sign", "--allow-decrypt"]
    for number, reason in enumerate(reasons, 1):
        assert reason in notes(objects)[f"0{number}"]
    assert all(each["notes"] for each in objects)

    objects = move(daemon, token, "--allow-decrypt")
    assert [hex_id for *_, hex_id in having("moved", objects)] == ["05"] * 3
    assert "it may decrypt" in notes(objects)["05"]
    assert list(keys_of(daemon)["05"].allowed_operations) == [pb.OPERATION_DECRYPT]


def test_a_damaged_file_fails_alone(start_daemon, tmp_path):
    daemon, token = start_daemon(), Token(tmp_path)
    token.add_key(new_key(), "hurt", "01", private=False)
    [file] = token.objects()
    whole = file.read_bytes()
    token.add_key(new_key(), "sound", "02")
    # The last of these ends where an attribute would begin.
    for size in (0, 5, 30, len(whole) // 2, len(whole) - 1, whole.index((0x202).to_bytes(8))):
        file.write_bytes(whole[:size])
        [failed] = (each for each in move(daemon, token, status=1) if each["result"] == "failed")
        assert failed["file"] == file.name and "damaged" in failed["notes"][0]
    file.unlink()
    os.mkfifo(file)
    assert file.name in daemon.cli(*token.import_arguments(), check=False, text=True).stdout
    assert list(states(daemon)) == ["sound"]
    file.unlink()
    file.write_bytes(whole)
    assert having("moved", move(daemon, token)) == [("private key", "hurt", "01")]


def test_finding_and_opening_the_token(start_daemon, tmp_path):
    daemon = start_daemon()

    def arguments(folder, *flags):
        return "key", "import-softhsm", folder, "--pin-file", "-", *flags

    def refusal(folder, *flags, pin=b"1234\n"):
        return failure(daemon, *arguments(folder, *flags), input=pin)

    assert "No such file" in refusal(tmp_path / "none")
    assert "directories.tokendir" in refusal(tmp_path)
    first = Token(tmp_path, "first")
    assert b"'first'" in daemon.cli(*arguments(first.tokens), input=b"1234").stdout
    second = Token(tmp_path, "second", pin="pässword")
    second.generate(P256, "key", "01")
    choice = refusal(first.tokens)
    assert "--token" in choice and "'first'" in choice
    assert "no token is called 'third'" in refusal(first.tokens, "--token", "third")
    for wrong in (b"1234\n", b"officer\n", b""):
        assert "wrong user PIN" in refusal(second.path, pin=wrong)
    assert "white space" in refusal(first.path, pin=b"1234 \n")
    assert "--pin-file" in failure(daemon, "key", "import-softhsm", first.path)
    assert not states(daemon)

    cut = first.path / "token.object"
    cut.write_bytes(cut.read_bytes()[:-1])
    assert "cut short" in refusal(first.path) and "cut short" in refusal(first.tokens)
    serial = re.search(r"'second' \(serial (\w+)", choice)[1]
    for name, encoding in (("second", "utf-8-sig"), (serial, "utf-16")):
        daemon.cli(*arguments(first.tokens, "--token", name), input="pässword\r\n".encode(encoding))
    assert list(states(daemon)) == ["key"]

    cut.rename(first.path / "sqlite3.db")
    assert "db backend" in refusal(first.path)


@pytest.fixture
def site():
    with tempfile.TemporaryDirectory(prefix="pudica-web-") as name:
        os.chmod(name, 0o755)
        Path(name, "index.html").write_text("served")
        yield Path(name)


def test_the_manual_moves_nginx(start_daemon, site):
    command, listing = blocks("Move the token", PAGE)
    [changes] = blocks("Switch nginx over", PAGE)
    token = Token(site)
    Token(site, "another")
    token.generate("rsa:2048", "web", "01")
    token.add_certificate(leaf := ISSUER.issue("web", token.public_key("01")), "web", "01")
    token.tool("--keygen", "--key-type", "AES:32", "--label", "tickets", "--id", "02")
    (site / "web.pem").write_bytes(pem(leaf, *ISSUER.chain))
    if web.IS_ROOT:
        subprocess.run(["chown", "-R", "www-data", token.tokens], check=True)
    daemon = start_daemon(config=blocks("nginx")[1])
    daemon.folder.chmod(0o711)
    (site / "client.toml").write_text(f'endpoint = "{daemon.endpoint}"\ntimeout = 120\n')

    def serves(sign):
        unit, key = (line[1:] for line in changes.splitlines() if line.startswith(sign))
        nginx, _ = web.nginx(site, port := free_port())
        config = site / "nginx.conf"
        text, count = re.subn("ssl_certificate_key .*", key, config.read_text())
        assert count == 1
        config.write_text(f"env SOFTHSM2_CONF;\n{text}")
        variables = unit.removeprefix("Environment="), f"SOFTHSM2_CONF={token.config}"
        with web.running(["env", *variables, *nginx], site) as master:
            wait_for(lambda: master.poll() is not None or web.listens(port), "nginx")
            web.expect_service(port)

    serves("-")
    token.pin_file.rename(site / "pin.txt")
    command = command.replace("/var/lib/softhsm", str(site)).replace("pudica", str(PUDICA), 1)
    assert (
        subprocess.check_output(command, shell=True, cwd=site, env=daemon.env, text=True) == listing
    )
    shutil.rmtree(token.tokens)
    serves("+")
