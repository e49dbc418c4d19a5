"""What a reader of pudicad's memory finds, with the user backend."""

import pytest
from support.daemon import wait_for
from support.engines import ENGINES, REGISTER_ENGINES

from leak import records
from leak.keys import key_of
from leak.needles import Needles
from leak.scan import search_dump
from leak.watched import Watched, outside_the_arenas, request_for, watch_from_birth

KINDS = {"passphrase", "slot key", "master key", "derived key", "transport key", "private key"}
KINDS |= {"blinding value", "nonce", "seed", "seed's prefix"}
GENERATED_TYPES = records.CURVE_TYPES  # test_rsa_generation.py has the others.


def unseal(watched):
    watched.daemon.cli("seal")
    watched.daemon.cli("unseal", "--passphrase-file", watched.passphrase_file)


def generate(watched):
    for key_type in GENERATED_TYPES:
        watched.api.CreateKey(id=f"new-{key_type}", type=key_type)


def rotate(watched):
    watched.daemon.cli("store", "rotate", "--passphrase-file", watched.passphrase_file)


AFTER_INIT = {
    "unseal": unseal,
    "import": Watched.import_files,
    "generation": generate,
    "signing": Watched.sign_with_each_type,
    "rotation": rotate,
}
PHASES = ["init", *AFTER_INIT]


@pytest.fixture(scope="module", params=ENGINES)
def life(request, start_module_daemon, tmp_path_factory):
    """One daemon's life, with recordings of its memory during and after each phase."""
    folder = tmp_path_factory.mktemp("life")
    watched, birth = watch_from_birth(start_module_daemon, folder, request.param)
    watched.during, watched.after = {"init": birth}, {"init": watched.idle_recording()}
    watched.learn_store()
    for name, phase in AFTER_INIT.items():
        with watched.recording() as watched.during[name]:
            phase(watched)
        watched.after[name] = watched.idle_recording()
        watched.stored = watched.learn_store()
    for recording in (*watched.during.values(), *watched.after.values()):
        watched.learn_from(recording)
    return watched


def test_the_search_knows_every_key_of_the_store(life):
    assert all(records.plain_of(key_of(name)) in life.stored for name in records.KEY_TYPES)
    # The import key makes one more, and the daemon may have keys of its own.
    assert len(life.stored) > len(records.KEY_TYPES) + len(GENERATED_TYPES)


@pytest.mark.parametrize("phase", PHASES)
def test_an_idle_daemon_holds_no_secret(life, phase):
    assert life.after[phase].bytes_per_read > 1 << 20
    assert not life.search(life.after[phase])


@pytest.mark.parametrize("phase", PHASES)
def test_a_busy_daemon_holds_none_outside_the_portable_engines_arenas(life, phase):
    findings = life.exposed(life.during[phase])
    if phase == "init":
        findings = [each for each in findings if not each.in_child]
    assert not findings


def test_control_the_reads_during_init_catch_the_child_that_makes_the_keys(life):
    """With --dev a child stands in for `pudica init`, and holds what that would."""
    kinds = {each.kind for each in life.exposed(life.during["init"]) if each.in_child}
    assert {"passphrase", "master key"} <= kinds


def test_control_each_kind_of_secret_is_caught_once_a_client_sends_it(life, start_daemon, tmp_path):
    """A key's PKCS#11 ID is public bytes that stay in memory. Another daemon gets them."""
    told = Watched(start_daemon, tmp_path, life.engine)
    life.needles.add_signature(key_of(life.signatures[0][0]), *life.signatures[0][1:])
    assert set(life.needles.samples) == KINDS
    for number, sample in enumerate(life.needles.samples.values()):
        told.api.CreateKey(id=f"key-{number}", type="p256", settings={"pkcs11_id": sample[3:19]})
    recording = told.idle_recording()
    assert {each.kind for each in outside_the_arenas(recording, life.search(recording))} == KINDS


def test_each_curves_nonces_are_the_ones_that_the_engine_derived(start_daemon, tmp_path):
    """The two ways of learning a nonce check each other: its KDF input outlasts a signature."""
    watched = Watched(start_daemon, tmp_path, "portable")
    watched.import_files()
    watched.learn_store()
    for key_type in records.CURVE_TYPES:

        def agree(key_type=key_type):
            signed = bytes(range(32))
            signature = watched.api.Sign(**request_for(key_type, signed)).signature
            watched.learn_from(watched.idle_recording())
            nonce = Needles().add_signature(key_of(key_type), signed, signature)
            (tmp_path / "dump").write_bytes(nonce.to_bytes(80, "little"))
            return search_dump(watched.needles, tmp_path / "dump")

        # Another job may come between, and a low s may stand for the other nonce.
        assert wait_for(agree, f"a nonce of {key_type}")[0].kind == "nonce"


def read_under_load(watched, reads):
    """Reads memory while the daemon imports and signs with each type of key."""
    with watched.signing_at_full_speed(), watched.recording() as recording:
        while True:
            for key_type in records.KEY_TYPES:
                watched.import_copy(key_type)
                enough = min(recording.reads + 50, reads)
                wait_for(lambda n=enough: recording.reads >= n or not recording.running, "reads")
            if recording.reads >= reads or not recording.running:
                break
    assert recording.reads >= reads
    watched.learn_store()
    watched.learn_from(recording)
    findings = watched.search(recording)
    elsewhere = outside_the_arenas(recording, findings)
    recording.path.unlink()
    return findings, elsewhere


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("reads", [1000, pytest.param(10_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("engine", REGISTER_ENGINES)
def test_reads_under_load_find_nothing(start_daemon, tmp_path, engine, reads):
    watched = Watched(start_daemon, tmp_path, engine)
    assert watched.api.GetStatus().protection.registers_only
    watched.import_files()
    findings, _ = read_under_load(watched, reads)
    assert not findings
    assert len(watched.signatures) > 100


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("reads", [250, pytest.param(10_000, marks=pytest.mark.long)])
def test_control_the_same_reads_find_the_portable_engines_keys(start_daemon, tmp_path, reads):
    watched = Watched(start_daemon, tmp_path, "portable")
    watched.import_files()
    kinds = set()
    # A read meets a nonce only now and then.
    for _ in range(10):
        findings, elsewhere = read_under_load(watched, reads)
        assert not elsewhere
        kinds |= {each.kind for each in findings}
        if {"private key", "nonce"} <= kinds:
            break
    assert {"private key", "nonce"} <= kinds
    assert not kinds & {"passphrase", "slot key", "master key", "derived key", "seed"}
