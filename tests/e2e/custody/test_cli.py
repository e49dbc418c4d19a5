"""The everyday commands, checked with the openssl program."""

import hashlib
import json
import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support.api import ROOT, pb
from support.daemon import BUILD, PUDICA
from support.store import failure, json_of, states

MESSAGE = b"a release\n"


def openssl(*arguments, **options):
    return subprocess.run(
        ["openssl", *arguments], check=True, capture_output=True, **options
    ).stdout


@pytest.fixture(scope="module")
def folder(daemon):
    """Has a message, and the public halves of the keys "rsa" and "ec"."""
    (daemon.folder / "message").write_bytes(MESSAGE)
    for name, kind in ("rsa", "rsa-2048"), ("ec", "p384"):
        daemon.cli("key", "create", name, "--type", kind)
        (daemon.folder / f"{name}.pem").write_bytes(daemon.cli("key", "public", name).stdout)
    return daemon.folder


def verify(folder, key, *flags, data=MESSAGE):
    openssl("dgst", *flags, "-verify", f"{key}.pem", "-signature", "sig", input=data, cwd=folder)


def test_quickstart_ends_in_a_verified_signature(start_daemon):
    scratch = start_daemon().folder
    result = subprocess.run(
        [ROOT / "deploy/quickstart"],
        env={**os.environ, "PUDICA_BUILD": BUILD, "TMPDIR": scratch},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    for text in "Verified OK", "user-registers", "What to do next":
        assert text in result.stdout
    assert not list(scratch.glob("pudica-quickstart-*/pudica.sock"))


@pytest.mark.parametrize(
    ("key", "ours", "theirs"),
    [
        ("rsa", "", "-sha256"),
        ("rsa", "--hash sha1 --padding pkcs1", "-sha1"),
        ("rsa", "--padding pss", "-sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32"),
        (
            "rsa",
            "--hash sha512 --padding pss --salt-length 0 --mgf1-hash sha224",
            "-sha512 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:0"
            " -sigopt rsa_mgf1_md:sha224",
        ),
        ("ec", "", "-sha256"),
        ("ec", "--hash sha384", "-sha384"),
    ],
)
def test_openssl_verifies(daemon, folder, key, ours, theirs):
    daemon.cli("sign", "--key", key, *ours.split(), "-o", "sig", "message", cwd=folder)
    verify(folder, key, *theirs.split())


def test_every_way_in_and_out_gives_one_signature(daemon, folder):
    signature = daemon.cli("sign", "--key", "rsa", folder / "message").stdout
    assert daemon.cli("sign", "--label", "rsa", "-", input=MESSAGE).stdout == signature
    digest = hashlib.sha256(MESSAGE).digest()
    assert daemon.cli("sign", "--key", "rsa", "--digest", "-", input=digest).stdout == signature
    assert (
        json_of(daemon, "sign", "--key", "rsa", "-", input=MESSAGE)["signature"] == signature.hex()
    )
    assert len(daemon.cli("sign", "--key", "ec", "--encoding", "raw", "-", input=b"").stdout) == 96


def test_a_large_file_is_streamed(daemon, folder):
    with (folder / "large").open("wb") as large:
        large.truncate(300 << 20)
    command = [PUDICA, "sign", "--key", "ec", "-o", "sig", "large"]
    process = subprocess.Popen(command, env=daemon.env, cwd=folder)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    # A child's peak starts at that of the process that forked it.
    assert usage.ru_maxrss < resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 100 * 1024
    openssl("dgst", "-sha256", "-verify", "ec.pem", "-signature", "sig", "large", cwd=folder)


def test_decrypt_once_allowed(daemon, folder):
    options = ["rsa_padding_mode:oaep", "rsa_oaep_md:sha256", "rsa_oaep_label:abcd"]
    flags = [word for option in options for word in ("-pkeyopt", option)]
    box = openssl(
        "pkeyutl", "-encrypt", "-pubin", "-inkey", folder / "rsa.pem", *flags, input=MESSAGE
    )
    decrypt = ("decrypt", "--key", "rsa", "--padding", "oaep", "--oaep-label", "abcd", "-")
    assert "allow" in failure(daemon, *decrypt, input=box)
    daemon.cli("key", "update", "rsa", "--allow", "sign,decrypt")
    assert daemon.cli(*decrypt, input=box).stdout == MESSAGE
    daemon.cli(*decrypt, "-o", folder / "plain", input=box)
    assert (folder / "plain").stat().st_mode & 0o077 == 0


def test_a_keys_life(daemon):
    # The name of a command is as good an ID as any.
    daemon.cli("key", "create", "list", "--type", "p256")
    for command, state in [
        ("disable", "disabled"),
        ("delete", "deleted"),
        ("restore", "disabled"),
        ("enable", "enabled"),
    ]:
        assert json_of(daemon, "key", command, "list")["state"] == states(daemon)["list"] == state
    failure(daemon, "key", "delete", "list", "--now", status=2)
    failure(daemon, "key", "delete", "list", "--now", "--yes", "--uid", "0" * 32)
    daemon.cli("key", "delete", "list", "--now", "--yes")
    assert "list" not in states(daemon)


def test_settings_and_a_moving_label(daemon):
    label = 'Clé "web" $(x)'
    daemon.cli("key", "create", "old", "--type", "p256", "--label", label, "--pkcs11-id", "0a:0B")
    daemon.cli("key", "create", "new", "--type", "p256", "--daily", "010")
    failure(daemon, "key", "update", "new", "--label", label, "--no-move")
    daemon.cli("key", "update", "new", "--label", label, "--rate", "2.5", "--burst", "7")
    new = json_of(daemon, "key", "show", "new")
    assert new["limits"] == {"rate": 2.5, "burst": 7, "in_flight": 0, "daily": 10}
    assert json_of(daemon, "key", "show", "old")["pkcs11_id"] == "0a0b"
    assert json_of(daemon, "sign", "--label", label, "-", input=b"")["key_uid"] == new["uid"]
    assert label in daemon.cli("key", "list", text=True).stdout


def test_status(daemon):
    status = json_of(daemon, "status")
    assert (status["sealed"], status["anchor"]) == (False, "file")
    assert status["protection"]["master_key"] == "user-registers"
    assert set(status["protection"]) == {
        "master_key",
        "registers_only",
        "transactional",
        "virtualized",
    }
    assert daemon.cli("--version", text=True).stdout == f"pudica {status['version']}\n"


@pytest.mark.parametrize("batch", ["1", "8"])
def test_bench_counts_real_signatures(daemon, folder, batch):
    def operations():
        return sum(core["operations"] for core in json_of(daemon, "status")["cores"])

    before = operations()
    result = json_of(
        daemon, "bench", "--key", "ec", "--seconds", "0.2", "--concurrency", "2", "--batch", batch
    )
    assert 0 < result["operations"] <= operations() - before
    assert result["errors"] == 0 and 0 < result["p50_us"] <= result["p99_us"]
    assert min(result["operations"], 64) <= result["verified"] <= 128


@pytest.mark.parametrize("way", ["--batch=1", "--batch=8", "--stream"])
def test_bench_counts_what_a_quota_refuses(daemon, way):
    name = f"rationed{way}".replace("=", "")
    daemon.api.CreateKey(id=name, type="p256")
    daemon.api.UpdateKey(key={"id": name}, rate=0.001, burst=4)
    result = daemon.cli("bench", "--key", name, "--seconds", "0.1", "--json", way, text=True)
    figures = json.loads(result.stdout)
    assert figures["operations"] == 3 and figures["errors"] >= 13
    assert "the quota key_rate" in result.stderr


def test_bench_fails_when_a_relay_spoils_later_signatures(daemon, folder):
    class Relay(grpc.GenericRpcHandler):
        signed = 0

        def service(self, call):
            def relay(request, _context):
                answer = daemon.api.channel.unary_unary(call.method)(request)
                self.signed += call.method.endswith("/Sign")
                if self.signed < 3:
                    return answer
                spoilt = pb.SignResponse.FromString(answer)
                spoilt.signature = spoilt.signature[::-1]
                return spoilt.SerializeToString()

            return grpc.unary_unary_rpc_method_handler(relay)

    server = grpc.server(ThreadPoolExecutor(1), [Relay()])
    server.add_insecure_port(f"unix:{folder}/relay")
    server.start()
    try:
        flags = ["--key", "rsa", "--seconds", "0.1", "--endpoint", f"unix:{folder}/relay"]
        result = daemon.cli("bench", *flags, check=False, text=True)
    finally:
        server.stop(None).wait()
    assert (result.returncode, result.stdout) == (1, "")
    assert "sampled signatures do not verify" in result.stderr


def test_an_absent_endpoint_is_passed_over(daemon, folder):
    absent = f"unix:{folder}/absent"
    daemon.cli("key", "show", "ec", "--endpoint", f"{absent},{daemon.endpoint}")
    assert "start pudicad" in failure(daemon, "status", "--endpoint", absent)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("", 2, "--help"),
        ("key frob", 2, "unknown command 'frob'"),
        ("status --frob", 2, "unknown option '--frob'"),
        ("key create a --type ed448", 2, "p256"),
        ("key update ec", 2, "nothing"),
        ("key update ec --rate nan", 2, "--rate"),
        ("key update ec --daily -1", 2, "--daily"),
        ("key update ec --allow sing", 2, "'sing'"),
        ("sign message", 2, "--key"),
        ("sign --key ec -o message message", 2, "overwrite"),
        ("sign --key ec absent", 1, "'absent'"),
        ("sign --key ec .", 1, "directory"),
        ("sign --key ec -o /dev/full message", 1, "space"),
        ("sign --key nobody -o never message", 1, "'nobody'"),
        ("key create ec --type p256", 1, "'ec'"),
        ("key show \udcff", 1, "UTF-8"),
        ("bench --key nobody", 1, "'nobody'"),
    ],
)
def test_mistakes_get_one_line(daemon, folder, arguments, status, text):
    assert text in failure(daemon, *arguments.split(), status=status, cwd=folder)
    assert (folder / "message").read_bytes() == MESSAGE and not (folder / "never").exists()
