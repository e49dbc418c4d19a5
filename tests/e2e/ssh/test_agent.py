"""What `pudica ssh-agent` offers, what it refuses, and its bounds."""

import contextlib
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, utils
from e2e.ssh.agent import FAILURE, LIST, SIGN, blob_of, exchange, string, strings
from support.pki import Network, grant, pem_of, port_of
from support.store import failure

TYPES = ["ed25519", "p256", "p384", "p521", "rsa-2048"]
LONGEST = 256 * 1024


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, network):
    daemon = start_module_daemon(config=network.table + grant("dns:user", "ed*", "use"))
    for key_type in [*TYPES, "secp256k1"]:
        daemon.api.CreateKey(id=key_type, type=key_type)
    return daemon


def public_key(daemon, key_id):
    der = daemon.api.GetPublicKey(key={"id": key_id}).key.public_key
    return serialization.load_der_public_key(der)


def line_of(daemon, key_id):
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return f"{public_key(daemon, key_id).public_bytes(*form).decode()} {key_id}"


def blob(daemon, key_id):
    return blob_of(line_of(daemon, key_id))


def certificate(daemon, key_id, serial=0, until=2**64 - 1):
    builder = serialization.SSHCertificateBuilder().public_key(public_key(daemon, key_id))
    builder = builder.type(serialization.SSHCertificateType.USER).valid_for_all_principals()
    builder = builder.serial(serial).valid_after(0).valid_before(until)
    line = builder.sign(ed25519.Ed25519PrivateKey.generate()).public_bytes()
    return f"{line.decode()} {key_id}"


def test_it_offers_every_type_that_openssh_has(daemon, start_agent):
    expected = [line_of(daemon, key_id) for key_id in TYPES]
    assert start_agent(daemon).lines() == expected
    for key_id, line in zip(TYPES, expected, strict=True):
        assert (
            daemon.cli("key", "public", key_id, "--format", "ssh", text=True).stdout == line + "\n"
        )
    assert "no secp256k1" in failure(daemon, "key", "public", "secp256k1", "--format", "ssh")


def test_flags_choose_the_hash_of_rsa(daemon, start_agent):
    agent = start_agent(daemon)
    for flags, name, digest in [
        (0, b"ssh-rsa", hashes.SHA1()),
        (2, b"rsa-sha2-256", hashes.SHA256()),
        (4, b"rsa-sha2-512", hashes.SHA512()),
    ]:
        algorithm, signature = agent.sign(blob(daemon, "rsa-2048"), flags=flags)
        assert algorithm == name
        public_key(daemon, "rsa-2048").verify(signature, b"data", padding.PKCS1v15(), digest)
    assert agent.sign(blob(daemon, "ed25519"), flags=4)[0] == b"ssh-ed25519"


def test_ecdsa_numbers_are_signed_and_as_short_as_can_be(daemon, start_agent):
    agent = start_agent(daemon)
    for key_id, digest in [("p256", hashes.SHA256()), ("p521", hashes.SHA512())]:
        key, identity, sizes = public_key(daemon, key_id), blob(daemon, key_id), set()
        for _ in range(24):
            fields = strings(agent.sign(identity)[1])
            numbers = [int.from_bytes(field, signed=True) for field in fields]
            key.verify(utils.encode_dss_signature(*numbers), b"data", ec.ECDSA(digest))
            assert [len(field) for field in fields] == [n.bit_length() // 8 + 1 for n in numbers]
            sizes |= set(map(len, fields))
        assert len(sizes) > 1


def test_the_list_follows_the_store(start_daemon, start_agent):
    daemon = start_daemon()
    agent = start_agent(daemon)
    assert agent.names() == agent.names() == [] and agent.log.count("no key suits") == 1
    daemon.api.CreateKey(id="late", type="ed25519")
    first = blob(daemon, "late")
    assert agent.sign(first) and agent.names() == ["late"]

    daemon.cli("key", "disable", "late")
    assert not agent.sign(first) and agent.names() == []
    assert "cannot sign with the key 'late'" in agent.log and "disabled" in agent.log
    daemon.cli("key", "enable", "late")
    assert agent.sign(first)

    daemon.api.DeleteKey(key={"id": "late"}, now=True)
    daemon.api.CreateKey(id="late", type="ed25519")
    assert not agent.sign(first) and agent.sign(blob(daemon, "late"))


def test_a_key_that_comes_back_under_another_id_signs(start_daemon, start_agent, home):
    daemon = start_daemon()
    agent = start_agent(daemon)
    agent.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id")
    for key_id in ("one", "two"):
        daemon.cli("key", "import", key_id, home / "id")
        assert agent.sign(blob_of((home / "id.pub").read_text()))
        daemon.api.DeleteKey(key={"id": key_id}, now=True)


def test_only_chosen_keys_sign_and_a_label_is_followed(start_daemon, start_agent):
    daemon = start_daemon()
    for key_id in "abcd":
        daemon.api.CreateKey(id=key_id, type="ed25519")
    daemon.api.UpdateKey(key={"id": "b"}, label="Alice's key")
    agent = start_agent(daemon, "--key", "d", "--key", "a", "--key", "a", "--label", "Alice's key")
    assert agent.names() == ["d", "a", "b"]
    assert not agent.sign(blob(daemon, "c")) and "not on offer" in agent.log

    daemon.api.UpdateKey(key={"id": "c"}, label="Alice's key", move_label=True)
    daemon.api.DeleteKey(key={"id": "d"}, now=True)
    assert not agent.sign(blob(daemon, "b")) and agent.sign(blob(daemon, "c"))
    assert agent.names() == ["a", "c"] and agent.log.count("cannot offer the key 'd'") == 1


def test_a_remote_caller_who_may_only_use_names_the_key(daemon, network, start_agent, home):
    user = network.ca.issue("dns:user")
    (home / "user.pem").write_bytes(user.pem + pem_of(user.key))
    flags = [f"--endpoint=127.0.0.1:{port_of(daemon)}", f"--tls-ca={network.folder}/ca.pem"]
    flags += [f"--tls-{part}={home}/user.pem" for part in ("cert", "key")]
    agent = start_agent(daemon, *flags)
    assert not agent.sign(blob(daemon, "ed25519")) and "--key" in agent.log
    assert agent.stop() == 0
    assert start_agent(daemon, *flags, "--key", "ed25519").sign(blob(daemon, "ed25519"))


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (("--key", "nothing"), "'nothing'"),
        (("--label", "nothing"), "'nothing'"),
        (("--key", "secp256k1"), "OpenSSH has no secp256k1"),
        (("--endpoint", "no endpoint"), "no endpoint"),
    ],
)
def test_a_wrong_choice_fails_at_once(daemon, home, flags, text):
    assert text in failure(daemon, "ssh-agent", "--socket", home / "socket", *flags)
    assert not (home / "socket").exists()


def test_certificates_are_found_and_renewed(daemon, start_agent, home):
    agent = start_agent(daemon, "--key", "ed25519")
    key, path = line_of(daemon, "ed25519"), home / ".ssh/any-cert.pub"
    (home / ".ssh/other-cert.pub").write_text(certificate(daemon, "p256"))
    for serial, encoding in enumerate(["utf-8", "utf-8-sig", "utf-16"]):
        line = certificate(daemon, "ed25519", serial)
        path.write_text(f"{line}\r\n# {certificate(daemon, 'ed25519')}\r\n{line}", encoding)
        assert agent.lines() == [key, line]
    public_key(daemon, "ed25519").verify(agent.sign(blob_of(line))[1], b"data")
    assert agent.log.count("\n") == 1

    path.write_text(certificate(daemon, "ed25519", until=86400))
    assert agent.lines() == [key] and "expired at 1970-01-02" in agent.log


def test_certificates_are_where_the_flag_says(daemon, start_agent, home):
    lines = [certificate(daemon, "p256", serial) for serial in range(3)]
    (home / "folder").mkdir()
    for name, line in zip(["file", "folder/a-cert.pub", ".ssh/a-cert.pub"], lines, strict=True):
        (home / name).write_text(line)
    (home / "cut").write_text(lines[2][:300])
    (home / "large").write_text(lines[2] + "\n" * 70000)
    (home / "other").write_text(certificate(daemon, "p384"))
    os.mkfifo(home / "pipe")
    flaws = {
        "cut": "holds no whole SSH certificate",
        "large": "64 KiB",
        "other": "not on offer",
        "pipe": "not a regular file",
        "missing": "No such file",
    }
    flags = [f"--certificate={home / name}" for name in ["file", "folder", *flaws]]
    agent = start_agent(daemon, "--key", "p256", *flags)
    assert agent.lines() == agent.lines() == [line_of(daemon, "p256"), *lines[:2]]
    for name, flaw in flaws.items():
        (complaint,) = (line for line in agent.log.splitlines() if f"/{name}'" in line)
        assert flaw in complaint


def test_a_list_ends_where_openssh_would_refuse_it(daemon, start_agent, home):
    for number in range(8):
        lines = [certificate(daemon, "rsa-2048", serial) for serial in range(70)]
        (home / f".ssh/{number}-cert.pub").write_text("\n".join(lines))
    agent = start_agent(daemon, "--key", "rsa-2048")
    assert LONGEST - 1000 < len(agent.ask(LIST)) <= LONGEST
    assert f"only the first {len(agent.lines())} " in agent.log


def test_keys_are_neither_added_nor_removed(daemon, start_agent, home):
    agent = start_agent(daemon, "--key", "ed25519")
    agent.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id")
    (home / "own.pub").write_text(line_of(daemon, "ed25519"))
    for arguments in (["id"], ["-t", "60", "id"], ["-d", "own.pub"], ["-D"]):
        assert agent.run("ssh-add", *arguments, check=False).returncode == 1
    assert agent.names() == ["ed25519"]
    assert "pudica key import" in agent.log and "pudica key disable" in agent.log


def test_a_refusal_leaves_the_connection_usable(daemon, start_agent):
    agent = start_agent(daemon)
    good = SIGN + string(blob(daemon, "ed25519")) + string(b"") + bytes(4)
    refused = [
        SIGN + string(string(b"ssh-\n")) + string(b"") + bytes(4),
        b"\x1b" + string(b"session-bind@openssh.com"),
        b"\xf0",
        good[:-1] + b"\x08",
        good + b"\0",
        *(good[:size] for size in range(1, len(good))),
    ]
    with agent.connect() as connection:
        assert {exchange(connection, message) for message in refused} == {FAILURE}
        assert exchange(connection, good)[0] == 14
    assert r"'ssh-\x0a'" in agent.log
    assert agent.log.count("\n") < len(refused) / 2


def test_the_size_of_a_message_is_bounded(daemon, start_agent):
    agent = start_agent(daemon)
    identity = blob(daemon, "ed25519")
    data = bytes(LONGEST - len(SIGN + string(identity)) - 8)
    public_key(daemon, "ed25519").verify(agent.sign(identity, data)[1], data)
    for size in (0, LONGEST + 1, 2**32 - 1):
        with agent.connect() as connection:
            connection.sendall(size.to_bytes(4))
            assert connection.recv(1) == b""
        assert f"a message of {size} bytes" in agent.log


def test_stalled_and_idle_connections_make_way(daemon, start_agent):
    agent = start_agent(daemon, "--key", "ed25519")
    with contextlib.ExitStack() as stack:
        stalled = stack.enter_context(agent.connect())
        stalled.sendall(b"\0\0\0\2\x0b")
        idlest = stack.enter_context(agent.connect())
        assert exchange(idlest, LIST)[0] == 12
        assert stalled.recv(1) == b""
        *_, last = [stack.enter_context(agent.connect()) for _ in range(255)]
        assert agent.names() == ["ed25519"]
        assert idlest.recv(1) == b""
        assert exchange(last, LIST)[0] == 12
    assert "stalled" in agent.log and "idlest of 256" in agent.log


def test_clients_sign_at_once(daemon, start_agent):
    agent, identity = start_agent(daemon), blob(daemon, "ed25519")
    messages = [bytes([number]) for number in range(64)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda message: agent.sign(identity, message), messages))
    key = public_key(daemon, "ed25519")
    for (_, signature), message in zip(answers, messages, strict=True):
        key.verify(signature, message)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_whatever_the_mode(daemon, start_agent, home):
    agent = start_agent(daemon)
    home.chmod(0o755)
    assert "Permission denied" in agent.run("ssh-add", "-L", user=65534, check=False).stderr
    agent.socket.chmod(0o666)
    listed = agent.run("ssh-add", "-L", user=65534, check=False)
    assert listed.returncode != 0 and not listed.stdout
    assert "refused a connection from uid 65534" in agent.log


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT])
def test_a_signal_removes_the_socket(daemon, start_agent, how):
    agent = start_agent(daemon)
    assert stat.S_IMODE(agent.socket.stat().st_mode) == 0o600
    with agent.connect() as idle, agent.connect() as stalled:
        stalled.sendall(b"\0")
        assert exchange(idle, LIST)[0] == 12
        assert agent.stop(how) == 0
    assert not agent.socket.exists()


def test_only_a_stale_socket_is_replaced(daemon, start_agent, home):
    killed = start_agent(daemon)
    killed.stop(signal.SIGKILL)
    assert killed.socket.exists()
    agent = start_agent(daemon)
    (home / "file").write_text("mine")
    (home / "link").symlink_to("nowhere")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(home / "datagrams"))
        for name, text in {
            "agent.sock": "already in use",
            "datagrams": "already in use",
            "file": "no socket",
            "link": "no socket",
            "no/folder": "make its folder",
            "x" * 108: "107 bytes",
        }.items():
            assert text in failure(daemon, "ssh-agent", "--socket", home / name)
    failure(daemon, "ssh-agent", "--socket", "", status=2)
    assert (home / "file").read_text() == "mine" and agent.names() == TYPES

    agent.socket.unlink()
    successor = start_agent(daemon)
    assert agent.stop() == 0 and successor.names() == TYPES


def test_it_outlives_the_daemon(start_daemon, start_agent):
    daemon = start_daemon()
    daemon.api.CreateKey(id="key", type="ed25519")
    identity = blob(daemon, "key")
    daemon.stop()
    agent = start_agent(daemon, "--key", "key")
    assert agent.ask(LIST) == FAILURE and "cannot list the keys: cannot reach" in agent.log
    daemon.start()
    with agent.connect() as connection:
        for how in (signal.SIGTERM, signal.SIGKILL):
            assert agent.sign(identity)
            daemon.restart(how)
            assert exchange(connection, LIST)[:5] == b"\x0c\0\0\0\1"
