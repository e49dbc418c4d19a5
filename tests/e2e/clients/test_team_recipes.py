"""The manual's recipes for programs that make their own keys, run by a team with a prefix grant."""

import os
import re
import subprocess
import tomllib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from e2e.clients.pki import ISSUER, der, pem, public_key_of, start_with_tls
from e2e.clients.recipes import blocks
from support.api import pb
from support.daemon import free_port, is_listening, wait_for


class Team:
    """Runs programs in a folder, as a client with the grant of the recipe for Knot DNS."""

    def __init__(self, start_daemon, folder):
        [grant] = tomllib.loads(blocks("Knot DNS")[0])["grant"]
        daemon, settings = start_with_tls(start_daemon, folder, grant["roles"], grant["keys"])
        settings |= {"timeout": "120", "pkcs11_log": str(folder / "module.log")}
        self.api, self.folder = daemon.api, folder
        self.env = os.environ | {f"PUDICA_{name.upper()}": text for name, text in settings.items()}
        self.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        self.env["PATH"] += ":/usr/sbin"

    def run(self, script):
        command = ["bash", "-euc", blocks("Recipes for existing programs")[1] + script]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr + self.log
        return done.stdout

    @property
    def log(self):
        file = self.folder / "module.log"
        return file.read_text() if file.exists() else ""

    def stored_keys(self, state=pb.KEY_STATE_ENABLED):
        return [key for key in self.api.ListKeys().keys if key.state == state]


@pytest.fixture
def team(start_daemon, tmp_path):
    return Team(start_daemon, tmp_path)


def keytool_of(team, on_token=False):
    """Gives a function that runs lines of a script with the recipe's $TOKEN."""
    settings, script, more_settings = blocks("Java")
    (team.folder / "pudica.cfg").write_text(settings + (more_settings if on_token else ""))
    return lambda lines: team.run(script[: script.index("keytool")] + lines)


def test_keytool_makes_certifies_imports_renames_and_deletes(team, tmp_path):
    keytool = keytool_of(team)
    make, certify, bring, change = blocks("keytool")
    keytool(make)
    [made] = team.stored_keys()
    assert made.provenance == pb.PROVENANCE_GENERATED_IN_ENGINE and made.type == "rsa-2048"
    assert list(made.allowed_operations) == [pb.OPERATION_SIGN]
    request = x509.load_pem_x509_csr((tmp_path / "app.csr").read_bytes())
    assert request.is_signature_valid and request.public_key() == public_key_of(team.api, made.id)

    old = ec.generate_private_key(ec.SECP256R1())
    chains = {
        name: [ISSUER.issue(name, key), *ISSUER.chain]
        for name, key in {"app": request.public_key(), "old": old.public_key()}.items()
    }
    (tmp_path / "reply.pem").write_bytes(pem(*chains["app"]))
    locked = serialization.BestAvailableEncryption(b"changeit")
    (tmp_path / "old.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"old", old, chains["old"][0], ISSUER.chain, locked)
    )
    keytool(certify + bring)
    stored = {tuple(key.certificate_chain) for key in team.stored_keys()}
    assert stored == {tuple(map(der, chain)) for chain in chains.values()}

    listing = keytool(change + "keytool $TOKEN -list -v")
    assert re.findall("Alias name: (.*)", listing) == ["release"] and "length: 3" in listing
    [renamed] = team.stored_keys()
    assert renamed.uid == made.uid and list(renamed.certificate_chain) == [*map(der, chains["app"])]

    keytool("keytool $TOKEN -delete -alias release")
    assert team.stored_keys() == [] and not team.api.ListCertificates().certificates
    wait_for(lambda: not team.api.ListKeys(session=True).keys, "Java's session key to go")


@pytest.mark.long
@pytest.mark.parametrize("kind", ["RSA -keysize 2048", "EC -groupname secp256r1"])
def test_keytool_makes_a_key_on_the_token_at_once_and_uses_an_alias_again(team, kind):
    keytool = keytool_of(team, on_token=True)
    make = f"keytool $TOKEN -genkeypair -alias app -keyalg {kind} -dname CN=app\n"
    listing = keytool(f"{make}keytool $TOKEN -delete -alias app\n{make}keytool $TOKEN -list")
    assert listing.count("app, PrivateKeyEntry") == 1
    [key] = team.stored_keys()
    assert key.provenance == pb.PROVENANCE_GENERATED_IN_ENGINE


@pytest.mark.parametrize(
    "command",
    [
        'pkcs11-tool --module "$MODULE" --keypairgen --key-type rsa:2048 --id 01',
        'p11tool --provider "$MODULE" --generate-privkey rsa --bits 2048 --label a pkcs11:',
    ],
    ids=["pkcs11-tool", "p11tool"],
)
def test_a_default_rsa_template_yields_a_signing_key(team, command):
    team.run(command)
    [key] = team.stored_keys()
    assert list(key.allowed_operations) == [pb.OPERATION_SIGN]
    assert f"key '{key.id}' only signs" in team.log


@pytest.mark.parametrize(
    "edits",
    [
        {},
        pytest.param({"ecdsap256sha256": "rsasha256"}, marks=pytest.mark.long),
        pytest.param({"ecdsap256sha256": "ed25519"}, marks=pytest.mark.long),
        pytest.param({"key-label: on": "key-label: off"}, marks=pytest.mark.long),
    ],
    ids=["as written", "rsa", "ed25519", "no labels"],
)
def test_knot_signs_a_zone_and_rolls_its_key_over(team, tmp_path, edits):
    _, settings, rollover = blocks("Knot DNS")
    in_a_hurry = "    propagation-delay: 1\n    dnskey-ttl: 1\n    zone-max-ttl: 1\n"
    edits = {**edits, "    algorithm:": f"{in_a_hurry}    algorithm:"}
    for old, new in edits.items():
        assert old in settings
        settings = settings.replace(old, new)
    (tmp_path / "knot.conf").write_text(
        f"server:\n  rundir: {tmp_path}\n  listen: 127.0.0.1@{free_port()}\n"
        f"database:\n  storage: {tmp_path}\n"
        f"template:\n  - id: default\n    storage: {tmp_path}\n{settings}"
    )
    zone = tmp_path / "example.com.zone"
    zone.write_text("$TTL 1\n@ SOA ns admin 1 60 60 60 1\n@ NS ns\nns A 192.0.2.1\n")

    def signer():
        """The tag of the key that signs the zone, once there is one."""
        assert server.poll() is None
        tags = re.findall(r"RRSIG\s+SOA(?: \S+){5} (\d+)", zone.read_text())
        return tags[0] if len(tags) == 1 else None

    with subprocess.Popen(["knotd", "-c", tmp_path / "knot.conf"], env=team.env) as server:
        try:
            first = wait_for(signer, "a signed zone")
            assert [key.id[:4] for key in team.stored_keys()] == ["dns-"] * 2
            wait_for(lambda: is_listening(tmp_path / "knot.sock"), "Knot's control socket")
            team.run(rollover.replace("knotc", "knotc -c knot.conf"))
            wait_for(lambda: signer() not in (first, None), "the new key to sign")
            wait_for(lambda: team.stored_keys(pb.KEY_STATE_DELETED), "the old key to go")
        finally:
            server.terminate()
    team.run(f"kzonecheck --dnssec on --origin example.com {zone}")
    assert len(team.stored_keys()) == 2
