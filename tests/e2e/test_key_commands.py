"""Naming a key by its label, the forms of a public key, and what `key show` says of quotas."""

import json
import re
import subprocess
import time

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from leak.keys import key_of
from support.daemon import PUDICA
from support.keys import import_key
from support.openssl import NEWER_TYPES

LABEL = 'the "café" key'
HELP = subprocess.run([PUDICA, "key", "create", "--help"], capture_output=True, text=True).stdout
TYPES = re.search(r"--type (\S+)", HELP)[1].split("|")


def json_of(daemon, *words):
    return json.loads(daemon.cli("--json", *words).stdout)


def test_every_command_that_takes_a_key_takes_its_label(daemon, tmp_path):
    def by_label(command, *more):
        return json_of(daemon, "key", command, "--label", LABEL, *more)

    daemon.cli("key", "create", "named", "--type", "p256", "--label", LABEL)
    assert by_label("show")["id"] == by_label("public")["id"] == "named"
    changes = [by_label(command)["state"] for command in ("disable", "enable", "delete", "restore")]
    assert changes[:3] == ["disabled", "enabled", "deleted"] and changes[3] != "deleted"
    by_label("enable")
    updated = by_label("update", "--in-flight", "9")
    assert (updated["label"], updated["limits"]["in_flight"]) == (LABEL, 9)
    assert x509.load_pem_x509_csr(by_label("csr")["pem"].encode()).is_signature_valid
    pem = by_label("self-sign")["pem"]
    (tmp_path / "own.pem").write_text(pem)
    assert by_label("set-chain", tmp_path / "own.pem")["certificates"] == 1
    assert [each["pem"] for each in by_label("chain")] == [pem]
    assert by_label("set-chain", "--clear")["certificates"] == 0
    assert json_of(daemon, "key", "update", "named", "--label", "renamed")["label"] == "renamed"

    listed = daemon.cli("key", "--help", text=True).stdout.partition("Subcommands:")[2]
    for command in re.findall(r"(?m)^  ([a-z-]+) ", listed):
        usage = daemon.cli("key", command, "--help", text=True).stdout
        assert "--uid" not in usage or "--label" in usage


@pytest.mark.parametrize(
    "words",
    [
        "show",
        "show a --label b",
        "delete a --label b",
        "update --label b",
        "update --rate 1",
        "set-chain --label a b.pem --clear",
    ],
)
def test_a_key_is_named_exactly_once(daemon, words):
    assert daemon.cli("key", *words.split(), check=False).returncode == 2


def check_forms(daemon, key_id, private, folder):
    def printed(form):
        return daemon.cli("key", "public", key_id, "--format", form).stdout

    public = private.public_key()
    assert serialization.load_pem_public_key(printed("pem")) == public
    assert serialization.load_der_public_key(printed("der")) == public
    as_json = json_of(daemon, "key", "public", key_id, "--format", "der")
    assert bytes.fromhex(as_json["public_key"]) == printed("der")

    daemon.cli("key", "public", key_id, "-o", folder / "key.pem")
    convert = ["ssh-keygen", "-i", "-m", "PKCS8", "-f", folder / "key.pem"]
    assert printed("ssh") == subprocess.check_output(convert).strip() + f" {key_id}\n".encode()

    jwk = jwt.PyJWK.from_json(printed("jwk"))
    assert (jwk.key, jwk.key_id) == (public, key_id)
    assert jwt.decode(jwt.encode({"a": 1}, private, jwk.algorithm_name), jwk) == {"a": 1}


# test_curve_commands.py has the others.
@pytest.mark.parametrize("key_type", [name for name in TYPES if name not in NEWER_TYPES])
def test_each_type_in_each_form(daemon, key_type, tmp_path):
    private = key_of(key_type)
    import_key(daemon.api, key_type, private)
    check_forms(daemon, key_type, private, tmp_path)


def test_a_coordinate_keeps_its_leading_zero(daemon, tmp_path):
    keys = (ec.derive_private_key(number, ec.SECP256R1()) for number in range(2, 5000))
    short = next(key for key in keys if key.public_key().public_numbers().x < 1 << 248)
    import_key(daemon.api, "short", short)
    check_forms(daemon, "short", short, tmp_path)


def test_show_has_the_use_of_each_quota_and_a_refusal_a_readable_time(start_daemon):
    if time.time() % 86400 > 86400 - 60:
        time.sleep(61)  # The day must not turn.
    daemon = start_daemon(config='[[quota]]\nkeys = ["k"]\ndaily = 1000')
    daemon.api.CreateKey(id="free", type="p256")
    assert "quota_use" not in json_of(daemon, "key", "show", "free")
    daemon.cli("key", "create", "k", "--type=p256", "--rate=0.00004", "--burst=5", "--in-flight=7")
    assert json_of(daemon, "key", "show", "k")["quota_use"]["used_today"] == 0
    for _ in range(3):
        daemon.api.Sign(key={"id": "k"}, data=b"")
    shown = re.sub(" +", " ", daemon.cli("key", "show", "k", text=True).stdout)
    midnight = time.strftime("%Y-%m-%dT00:00:00Z", time.gmtime(time.time() + 86400))
    assert f"Used today 3 of 1000, until {midnight}\nBurst left 2, " in shown
    assert "In flight 0 of 7\n" in shown

    daemon.restart()
    assert json_of(daemon, "key", "show", "k")["quota_use"]["used_today"] == 3
    daemon.api.SignBatch(requests=[{"key": {"id": "k"}, "data": b""}] * 5)
    refusal = daemon.cli("sign", "--key", "k", "/dev/null", check=False, text=True).stderr
    assert re.search(r"retry in 6 h 5[4-7] min$", refusal)


def test_the_audit_key_goes_to_a_file(daemon, tmp_path):
    assert daemon.cli("audit", "key", "-o", tmp_path / "audit.pem").stdout == b""
    assert (tmp_path / "audit.pem").read_bytes() == daemon.cli("audit", "key").stdout
