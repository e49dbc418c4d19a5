"""Private keys that go with their session."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.cryptoki import MODULE, P256, Session, ck, fails, initialized, mechanism, template
from e2e.clients.pki import start_twins, start_with_tls
from support.api import ROOT, pb, refused
from support.daemon import wait_for
from support.keys import import_key

ECDSA = mechanism("ECDSA_SHA256")
SESSION = {"session": True}


def session_keys(api):
    return [key.id for key in api.ListKeys(session=True, page_size=1000).keys]


def check_signs(session, private, public):
    session.verify(ECDSA, public, b"", session.run("Sign", ECDSA, private, b""))


def start_program(endpoint, script):
    """Runs Python with a `session`, in a process of its own."""
    start = f"""
from e2e.clients.cryptoki import *
with initialized({endpoint!r}) as session:"""
    return subprocess.Popen(
        [sys.executable, "-c", start + script],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def test_it_is_in_the_daemon_but_not_the_store_and_goes_with_its_session(daemon, session, api):
    stored, generation = api.ListKeys().keys, api.GetStatus().generation
    other = Session(flags=0)
    private, public = other.generate_ec(TOKEN=False, LABEL="brief", ID=b"\1")
    check_signs(session, private, public)
    assert session.has(private, TOKEN=False, SENSITIVE=True, NEVER_EXTRACTABLE=True, ID=b"\1")
    session.SetAttributeValue(private, *template(LABEL="renamed"))
    assert session.find(LABEL="renamed") == [private] and session.find(LABEL="brief") == [public]
    assert session.find(TOKEN=True, ID=b"\1") == []
    [listed] = json.loads(daemon.cli("key", "list", "--session", "--json").stdout)
    assert listed["session"] and api.ListKeys().keys == stored

    other.CloseSession()
    assert session_keys(api) == [] and api.GetStatus().generation == generation
    with fails("CKR_KEY_HANDLE_INVALID"):
        session.run("Sign", ECDSA, private, b"")


def test_it_goes_when_destroyed_finalized_or_deleted_by_an_operator(daemon, api):
    with initialized(daemon.endpoint) as session:
        deleted, _ = session.generate_ec(TOKEN=False)
        [name] = session_keys(api)
        with refused("FAILED_PRECONDITION", "SESSION_KEY"):
            api.UpdateKey(key={"id": name}, label="kept")
        assert "Destroyed" in daemon.cli("key", "delete", name, text=True).stdout
        with fails("CKR_KEY_HANDLE_INVALID"):
            session.run("Sign", ECDSA, deleted, b"")
        session.DestroyObject(deleted)

        session.DestroyObject(session.generate_ec(TOKEN=False)[0])
        assert session_keys(api) == []
        session.generate_ec(TOKEN=False)
    assert session_keys(api) == []


def test_a_team_brings_one_again_and_again_and_then_keeps_it(start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path, '["use", "manage"]', '["dns-*"]')
    value = ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value.to_bytes(32)
    key = {"CLASS": ck.CKO_PRIVATE_KEY, "KEY_TYPE": ck.CKK_EC, "EC_PARAMS": P256, "VALUE": value}
    with initialized(**settings) as session:
        session.DestroyObject(session.create(**key))
        temporary = session.create(**key, LABEL="dns-kept")
        kept = session.copy(temporary, TOKEN=True, ID="kept")
        session.DestroyObject(temporary)
        check_signs(session, *session.pair("dns-kept"))
        assert session.has(kept, TOKEN=True, ID="kept", LOCAL=False)

        # Either would be free of any limits that the stored key is given.
        for on_token in (False, True):
            with fails("CKR_ACTION_PROHIBITED"):
                session.copy(kept, TOKEN=on_token)
        with fails("CKR_ACTION_PROHIBITED"):
            session.create(**key)
    assert daemon.api.GetKey(key={"id": "dns-kept"}).key.provenance == pb.PROVENANCE_IMPORTED


def test_a_copy_is_no_way_round_an_envelope_for_another_id(start_daemon):
    grant = f'identities = ["uid:{os.getuid()}"]\nkeys = ["*"]\nroles = ["manage"]'
    api = start_daemon(config=f"trust_owner = false\n[[grant]]\n{grant}").api
    import_key(api, "web", ec.generate_private_key(ec.SECP256R1()), settings=SESSION)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "admin"):
        api.StoreSessionKey(key={"id": "web"}, id="elsewhere")


def test_it_outlasts_an_idle_client_and_its_children_but_not_a_dead_one(start_daemon):
    daemon = start_daemon()
    script = """
    private, _ = session.generate_ec(TOKEN=False)
    if os.fork() == 0:
        session.run("Sign", mechanism("ECDSA_SHA256"), private, b"")
        call("Finalize", None)
        os._exit(0)
    print(os.wait()[1], flush=True)
    os.read(0, 1)
    """
    with start_program(daemon.endpoint, script) as idle:
        assert idle.stdout.readline() == b"0\n"
        survivors = session_keys(daemon.api)
        with start_program(daemon.endpoint, script) as killed:
            assert killed.stdout.readline() == b"0\n"
            assert len(session_keys(daemon.api)) == 2
            killed.send_signal(signal.SIGKILL)
        wait_for(lambda: len(session_keys(daemon.api)) < 2, "the dead client's key to go")
        assert session_keys(daemon.api) == survivors
    daemon.stop()
    log = "".join(file.read_text() for file in (daemon.folder / "audit").glob("*.*"))
    assert log.count("session key of a client that has gone") == 1


def test_it_expires_when_idle_and_not_when_its_connection_does(start_daemon):
    daemon = start_daemon(config="[limits]\nidle_seconds = 1\nsession_key_idle_seconds = 8")
    with initialized(daemon.endpoint) as session:
        start = time.monotonic()
        session.generate_ec(TOKEN=False)
        wait_for(lambda: not session_keys(daemon.api), "the key to expire")
        assert time.monotonic() - start >= 8


@pytest.mark.parametrize("event", ["restart", "seal", "rotate"])
def test_it_is_lost_with_the_daemons_memory_or_master_key(start_daemon, event):
    daemon = start_daemon(new_store=event == "rotate")
    secret = ("--passphrase-file", daemon.folder / "passphrase")
    with initialized(daemon.endpoint) as session:
        private, _ = session.generate_ec(TOKEN=False)
        if event == "restart":
            daemon.restart()
        elif event == "seal":
            daemon.cli("seal")
            daemon.cli("unseal", *secret)
        else:
            daemon.cli("store", "rotate", *secret)
        with fails("CKR_KEY_HANDLE_INVALID"):
            session.run("Sign", ECDSA, private, b"")
        check_signs(session, *session.generate_ec(TOKEN=False))


def test_it_stays_on_its_node_and_new_ones_fail_over(start_daemon):
    first, second = start_twins(start_daemon)
    first.stop()
    with initialized(f"{first.endpoint},{second.endpoint}", timeout=6) as session:
        pair = session.generate_ec(TOKEN=False)
        first.start()
        for _ in range(4):
            check_signs(session, *pair)
        assert (len(session_keys(first.api)), len(session_keys(second.api))) == (0, 1)


def test_an_identity_has_a_bounded_number(start_daemon):
    daemon = start_daemon()
    for index in range(256):
        daemon.api.CreateKey(id=f"s{index}", type="p256", settings=SESSION)
    with initialized(daemon.endpoint) as session:
        with fails("CKR_DEVICE_MEMORY"):
            session.generate_ec(TOKEN=False)
        daemon.api.DeleteKey(key={"id": "s0"})
        session.generate_ec(TOKEN=False)
    with refused("ALREADY_EXISTS", "KEY_EXISTS"):
        daemon.api.CreateKey(id="s1", type="p256")


def test_python_pkcs11_with_its_defaults(daemon):
    script = f"""
import pkcs11
from pkcs11 import Attribute, KeyType, Mechanism
from pkcs11.util.ec import encode_named_curve_parameters

with pkcs11.lib({str(MODULE)!r}).get_token(token_label="pudica").open() as session:
    public, private = session.generate_keypair(KeyType.RSA, 2048)
    assert public.verify(b"text", private.sign(b"text"))
    assert private.decrypt(public.encrypt(b"text")) == b"text"
    curve = {{Attribute.EC_PARAMS: encode_named_curve_parameters("secp256r1")}}
    domain = session.create_domain_parameters(KeyType.EC, curve, local=True)
    public, private = domain.generate_keypair()
    assert public.verify(b"text", private.sign(b"text"))
"""
    env = os.environ | {"PUDICA_ENDPOINT": daemon.endpoint, "PUDICA_PKCS11_LOG": "stderr"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert session_keys(daemon.api) == []
