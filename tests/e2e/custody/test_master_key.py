"""Init, unseal, seal, slots and rotation."""

import concurrent.futures
import os
import pty
import shutil
import socket
import subprocess
import termios
import textwrap
import threading

import grpc
import pytest
from support.api import refused, trailer
from support.daemon import PUDICA
from support.store import (
    CHEAP,
    PASSPHRASE,
    assert_signs,
    audited,
    config,
    create,
    failure,
    init,
    json_of,
    lines,
    refusals,
    unseal,
)

NOBODY = 65534


@pytest.fixture
def blank(start_daemon):
    return start_daemon(dev=False, config=config())


def on_a_terminal(daemon, arguments, answers, prompt_end=b": "):
    """Types an answer at each prompt. Returns the exit status and all that the terminal showed."""
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", PUDICA, *arguments]
    process = subprocess.Popen(command, env=daemon.env, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = b""
    for answer in answers:
        while not (shown := shown + os.read(ours, 1)).endswith(prompt_end):
            pass
        os.write(ours, answer.encode())
    status = process.wait(300)
    assert termios.tcgetattr(theirs)[3] & termios.ECHO
    os.write(theirs, b"END")
    while not shown.endswith(b"END"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return status, shown.decode()


def test_from_init_through_seal_and_restart(blank, tmp_path):
    assert "pudica init" in failure(blank, "unseal")
    assert "--passphrase-file" in failure(blank, "init")
    recovery_key = init(blank)
    assert "already" in failure(blank, "init")
    (key,) = create(blank, "a")

    blank.cli("seal")
    assert json_of(blank, "status")["sealed"]
    assert "pudica unseal" in failure(blank, "sign", "--key", "a", "-")
    assert "wrong passphrase" in failure(blank, "unseal", input=b"guess\n")
    assert "white space" in failure(blank, "unseal", input=lines(PASSPHRASE + " "))
    unseal(blank, recovery_key.upper().replace("-", " "))
    assert_signs(blank, key)

    file = tmp_path / "passphrase"
    file.write_text(PASSPHRASE + "\r\n", encoding="utf-8-sig")
    blank.restart()
    with refused("UNAVAILABLE", "SEALED"):
        assert_signs(blank, key)
    with file.open() as opened:
        blank.cli("unseal", "--passphrase-fd", str(opened.fileno()), pass_fds=[opened.fileno()])
    assert_signs(blank, key)
    assert [record["outcome"] for record in audited(blank, "unseal")] == ["OK", "OK"]
    assert "WRONG_SECRET" in refusals(blank, "unseal")
    assert len(audited(blank, "init")) == len(audited(blank, "seal")) == 1


def test_prompts_do_not_echo(blank):
    typed = PASSPHRASE + "\n"
    status, shown = on_a_terminal(blank, ["init"], [typed, "another\n"])
    assert status == 1 and "differ" in shown
    assert on_a_terminal(blank, ["init"], ["\x03"])[0] == 1
    # With the default cost, this once.
    status, shown = on_a_terminal(blank, ["init"], [typed, typed])
    assert status == 0 and "Recovery key" in shown and PASSPHRASE not in shown
    blank.cli("seal")
    status, shown = on_a_terminal(blank, ["unseal"], [typed])
    assert status == 0 and PASSPHRASE not in shown
    assert not json_of(blank, "status")["sealed"]


def test_slots(blank):
    init(blank)
    second = "the second passphrase"
    assert "wrong" in failure(blank, "slot", "add", "second", input=lines("guess", second))
    blank.cli("slot", "add", "second", *CHEAP, input=lines(PASSPHRASE, second))
    assert "already" in failure(blank, "slot", "add", "second")
    made = blank.cli("slot", "add", "made", "--generate", input=lines(second)).stdout.decode()

    assert "stays" in failure(blank, "slot", "remove", "passphrase", input=lines(PASSPHRASE))
    removed = blank.cli("slot", "remove", "passphrase", input=lines(second))
    assert b"only `pudica store rotate` revokes" in removed.stderr

    blank.restart()
    assert [slot["name"] for slot in json_of(blank, "slot", "list")] == [
        "recovery",
        "second",
        "made",
    ]
    assert "sealed" in failure(blank, "slot", "add", "third")
    failure(blank, "unseal", input=lines(PASSPHRASE))
    unseal(blank, made.strip())
    for name in "recovery", "made":
        blank.cli("slot", "remove", name, input=lines(second))
    assert "last slot" in failure(blank, "slot", "remove", "second")
    assert [record["detail"] for record in audited(blank, "slot-add")] == [
        "slot 'second'",
        "slot 'made'",
    ]


def test_rotation_under_load(blank, tmp_path):
    recovery_key = init(blank)
    names = [f"key-{number}" for number in range(20)]
    keys = dict(zip(names, create(blank, *names), strict=True))
    keys["rsa"] = blank.api.CreateKey(id="rsa", type="rsa-2048").key
    before = json_of(blank, "status")
    import_key = blank.api.GetImportKey().public_key
    done = threading.Event()

    def sign_all():
        assert_signs(blank, *keys.values())

    def keep_signing():
        while not done.is_set():
            try:
                sign_all()
            except grpc.RpcError as error:
                assert trailer(error, "pudica-reason") == "MASTER_KEY_CHANGED"

    with concurrent.futures.ThreadPoolExecutor() as pool:
        signers = [pool.submit(keep_signing) for _ in range(2)]
        try:
            assert (
                json_of(blank, "store", "rotate", input=lines(PASSPHRASE))["master_key_epoch"] == 2
            )
        finally:
            done.set()
        for signer in signers:
            signer.result()
    sign_all()
    assert blank.api.GetImportKey().public_key != import_key
    keys["later"] = blank.api.CreateKey(id="later", type="rsa-2048").key

    # The rotation did not know this secret.
    unseal(blank.restart(), recovery_key)
    sign_all()
    after = json_of(blank, "status")
    assert (after["master_key_epoch"], after["audit_public_key"]) == (2, before["audit_public_key"])
    blank.stop()
    (tmp_path / "audit.pem").write_text(before["audit_public_key"])
    blank.cli("audit", "verify", "--key", tmp_path / "audit.pem", blank.folder / "audit")


def test_the_control_socket_survives_bad_packets(daemon):
    path = f"{daemon.socket}.control"
    assert os.stat(path).st_mode & 0o777 == 0o600
    for packet in b"\xff\xff", b"\x12\x03\x0a\x01x", b"\x22\x00", bytes(100_000):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(path)
            connection.send(packet)
            assert connection.recv(65536)[0] == 0x12  # Reply.failure
    assert not json_of(daemon, "status")["sealed"]


def test_control_is_local(daemon):
    two = f"{daemon.endpoint},{daemon.endpoint}2"
    assert "on this host" in failure(daemon, "seal", "--endpoint", two)


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_control_is_for_the_owner(blank):
    blank.folder.chmod(0o1777)
    os.chmod(f"{blank.socket}.control", 0o666)
    program = shutil.copy(PUDICA, blank.folder)
    result = subprocess.run([program, "seal"], env=blank.env, user=NOBODY, capture_output=True)
    assert result.returncode == 1 and b"as root or as the daemon's user" in result.stderr

    # Nor is the master key given to another user's socket.
    path = blank.folder / "other.control"
    listen = textwrap.dedent("""
        import socket, sys
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind(sys.argv[1])
        listener.listen()
        input("ready\\n")
    """)
    command = ["/usr/bin/python3", "-uc", listen, path]
    with subprocess.Popen(
        command, user=NOBODY, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "another user" in failure(
            blank, "unseal", "--endpoint", f"unix:{path.with_suffix('')}"
        )
        other.communicate(b"\n")
