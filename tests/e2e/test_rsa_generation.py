"""RSA keys are made in the engine, in turn with other work."""

import os

import pytest
from cryptography.hazmat.primitives.serialization import load_der_public_key
from support.api import metric, pb
from support.daemon import wait_for
from support.keys import verify


@pytest.fixture
def one_core(start_daemon):
    return start_daemon("--cores", str(max(os.sched_getaffinity(0))))


def jobs_done(api):
    return metric(api, "pudica_core_operations_total")


def begin_search(api, key_id):
    """A search for an RSA-4096 key that is under way. It takes some 300 jobs, and at least 15."""
    before = jobs_done(api)
    search = api.raw.CreateKey.future(pb.CreateKeyRequest(id=key_id, type="rsa-4096"))
    wait_for(lambda: jobs_done(api) > before + 2, "the search to begin")
    return search


@pytest.mark.parametrize("bits", [2048, 3072, 4096])
def test_a_new_key_is_born_in_the_engine(api, bits):
    key = api.CreateKey(id=f"k{bits}", type=f"rsa-{bits}").key
    assert key.provenance == pb.PROVENANCE_GENERATED_IN_ENGINE
    public = load_der_public_key(key.public_key)
    assert (public.key_size, public.public_numbers().e) == (bits, 65537)
    verify(key, api.Sign(key={"id": key.id}, data=b"born").signature, b"born")


def test_a_lone_core_signs_between_the_jobs_of_a_search(one_core):
    api = one_core.api
    api.CreateKey(id="small", type="p256")
    signed_meanwhile = 0
    for attempt in range(10):
        search = begin_search(api, f"large{attempt}")
        while not search.done() and signed_meanwhile < 20:
            api.Sign(key={"id": "small"}, data=b"")
            signed_meanwhile += not search.done()
        search.cancel()
    assert signed_meanwhile == 20


def test_a_cancelled_search_stops_and_leaves_no_key(one_core):
    api = one_core.api

    def ended(**labels):
        return metric(api, "pudica_requests_total", method="CreateKey", **labels)

    # A lucky search is over before the cancelling reaches it.
    for attempt in range(10):
        key_id = f"k{attempt}"
        begin_search(api, key_id).cancel()
        wait_for(lambda attempt=attempt: ended() > attempt, "the search to end")
        if ended(code="CANCELLED"):
            break
    assert ended(code="CANCELLED") == 1
    assert key_id not in [key.id for key in api.ListKeys().keys]
