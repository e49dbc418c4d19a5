"""pudicad under the model of RTM. Nothing here runs a real transaction."""

import os
import subprocess

import grpc
import pytest
from leak import records
from leak.keys import key_of
from leak.needles import Needles
from leak.store import add_store
from support.api import pb, refused
from support.daemon import PUDICAD, wait_for
from support.keys import import_key, verify

from rtm.jobs import Feature, cpu_features
from rtm.modelled import CAUSES, Model

COUNTERS = ["starts", "commits", *(f"aborts_{cause}" for cause in CAUSES)]


@pytest.fixture(scope="module")
def modelled(start_module_daemon, tmp_path_factory):
    """Steps keep their length, or a signature would take thousands at high abort rates."""
    model = Model(tmp_path_factory.mktemp("model"))
    config = "fixed_steps = true\nabort_limit = 400\n"
    daemon = start_module_daemon("--require", "transactional", prefix=model.prefix, config=config)
    for key_type in records.KEY_TYPES:
        import_key(daemon.api, key_type, key_of(key_type))
    daemon.model = model
    return daemon


@pytest.fixture
def model(modelled):
    yield modelled.model
    modelled.model.abort(0)


def sign_and_verify(api, key_type):
    response = api.Sign(key={"id": key_type}, data=b"text")
    verify(api.GetKey(key={"id": key_type}).key, response.signature, b"text")
    return response


def total(api, name):
    return sum(getattr(core.transactions, name) for core in api.GetStatus().cores)


def uncounted(daemon):
    """What the model did and the status does not show: only the start-up's probe and self-test."""

    def while_no_step_runs():
        injected = daemon.model.log().counters
        first, second = ({name: total(daemon.api, name) for name in COUNTERS} for _ in range(2))
        still = first == second and injected == daemon.model.log().counters
        return still and {name: injected[name] - first[name] for name in COUNTERS}

    return wait_for(while_no_step_runs, "a pause between steps")


@pytest.mark.parametrize("percent", [0, 50, 90])
def test_every_key_type_signs_and_the_status_counts_the_aborts(modelled, model, percent):
    before, aborts = uncounted(modelled), total(modelled.api, "aborts_conflict")
    model.abort(percent)
    for key_type in records.KEY_TYPES:
        assert sign_and_verify(modelled.api, key_type).protection.transactional
    model.abort(0)
    wait_for(lambda: uncounted(modelled) == before, "the counters to agree", seconds=30)
    assert not any(before[f"aborts_{cause}"] for cause in CAUSES)
    assert (total(modelled.api, "aborts_conflict") > aborts) == (percent > 0)


def test_a_request_fails_when_everything_aborts_and_the_daemon_lives_on(modelled, model):
    api = modelled.api
    sign_and_verify(api, "p256")
    give_ups = total(api, "give_ups")
    model.abort(100, "capacity")
    request = pb.SignRequest(key={"id": "p256"}, data=b"text")
    call = api.raw.Sign.future(request, timeout=300)
    assert not api.GetStatus().sealed
    with refused("UNAVAILABLE", message="abort"):
        call.result()
    assert total(api, "give_ups") > give_ups
    assert api.GetStatus().protection.transactional

    model.abort(0)
    sign_and_verify(api, "p256")


def test_the_callers_deadline_ends_the_retries(start_daemon, tmp_path):
    model = Model(tmp_path)
    api = start_daemon(prefix=model.prefix, config="abort_limit = 1000000\n").api
    api.CreateKey(id="key", type="p256")
    api.Sign(key={"id": "key"}, data=b"text")
    model.abort(100)
    try:
        with pytest.raises(grpc.RpcError) as caught:
            api.raw.Sign(pb.SignRequest(key={"id": "key"}, data=b"text"), timeout=2)
        assert caught.value.code().name in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
        wait_for(lambda: total(api, "give_ups"), "the worker to give up", seconds=30)
    finally:
        model.abort(0)


@pytest.mark.long
def test_no_secret_outlasts_a_step_anywhere_in_the_daemon(start_daemon, tmp_path):
    first = start_daemon()
    import_key(first.api, "p256", key_of("p256"))
    needles = Needles()
    add_store(needles, first.folder / "keys.db", (first.folder / "passphrase").read_bytes().strip())
    first.stop()

    model = Model(tmp_path, needles=needles)
    config = "step_us = 1000\nfixed_steps = true\n"
    api = start_daemon(folder=first.folder, prefix=model.prefix, config=config).api
    model.abort(50)
    while not model.log().inspections["after-abort"]:
        sign_and_verify(api, "p256")
    assert not model.log().residue


def test_transactions_off_means_none(start_daemon, tmp_path):
    model = Model(tmp_path)
    api = start_daemon("--transactions", "off", prefix=model.prefix).api
    assert not api.CreateKey(id="key", type="p256").protection.transactional
    assert not model.log().counters
    assert not any(total(api, name) for name in COUNTERS)


def test_rtm_that_never_commits_is_not_claimed(start_daemon, tmp_path):
    model = Model(tmp_path)
    model.abort(100)
    daemon = start_daemon(prefix=model.prefix)
    assert not daemon.api.CreateKey(id="key", type="p256").protection.transactional
    assert "commits no transaction" in daemon.log

    command = [*model.prefix, PUDICAD, "--dev", tmp_path / "dev", "--require", "transactional"]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refusal.returncode == 1
    assert "commits no transaction" in refusal.stderr


def test_requiring_transactions_without_rtm_refuses_to_start(tmp_path):
    if Feature.RTM in cpu_features():
        pytest.skip("this CPU has RTM")
    command = [PUDICAD, "--dev", tmp_path, "--require", "transactional"]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refusal.returncode == 1
    assert "RTM" in refusal.stderr and "tsx=on" in refusal.stderr


def test_the_status_names_smt_siblings(start_daemon, tmp_path):
    """The daemon gets a mount namespace of its own, in which its CPU has a sibling."""
    cpu = min(os.sched_getaffinity(0))
    (tmp_path / "siblings").write_text(f"{cpu},{cpu + 64}\n")
    real = f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
    script = f'mount --bind {tmp_path / "siblings"} {real} && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("showing the daemon a sibling needs a user namespace")
    daemon = start_daemon("--cores", str(cpu), prefix=prefix)
    assert daemon.api.GetStatus().cores[0].smt_siblings == [cpu + 64]
    lines = daemon.cli("status", text=True).stdout.splitlines()
    assert any("SMT" in line and str(cpu + 64) in line for line in lines), lines
