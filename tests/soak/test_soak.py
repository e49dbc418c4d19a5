"""No wrong answer and no growth, with controls that have each."""

import itertools

import pytest
from support.daemon import BUILD

from soak.caller import WrongAnswerError
from soak.keyring import LABELS
from soak.rounds import Soak
from soak.usage import by_quarter, growths

WAYS = ("unary", "streamed", "batched", "decrypted")
CHANGES = ("CreateKey", "ImportKey", "UpdateKey", "DisableKey", "DeleteKey", "RestoreKey")
EVENTS = ("reload", "rotation", "SIGTERM", "SIGKILL", "seal")
# The allocator is still settling after a short soak.
SHORT_KIB = 6144
LONG_KIB = 2048


@pytest.mark.parametrize(
    ("rounds", "round_size", "outages", "rotations", "memory_kib"),
    [
        pytest.param(50, 500, 2, 1, SHORT_KIB, id="short"),
        pytest.param(
            *(5000, 2000, 15, 20, LONG_KIB),
            id="ten-million",
            marks=[pytest.mark.long, pytest.mark.timeout(6 * 3600)],
        ),
    ],
)
def test_soak(start_daemon, rounds, round_size, outages, rotations, memory_kib):
    soak = Soak(start_daemon, round_size)
    tenth = rounds // 10
    soak.run(tenth, soak.interrupt, every=tenth // outages)
    # One process serves four fifths, so that no restart hides a leak.
    samples = soak.run(8 * tenth, soak.rotate, every=8 * tenth // rotations)
    print("by quarter:", by_quarter(samples), flush=True)
    soak.run(tenth, soak.interrupt, every=tenth // outages)
    print(dict(sorted(soak.tally.items())))
    soak.finish()

    assert not growths(samples, memory_kib)
    assert sum(soak.tally[way] for way in WAYS) == rounds * round_size
    key_types = (key_type for key_type, _ in LABELS.values())
    assert all(soak.tally[each] for each in (*WAYS, *CHANGES, *EVENTS, *key_types)), soak.tally


def spoiling(spoil):
    """Connections on which `spoil(call, request)` makes the fifth batch's call."""
    batches = itertools.count(1)

    def connect(daemon):
        api = daemon.connect()
        call = api.raw.SignBatch
        api.raw.SignBatch = lambda request, **options: (
            spoil(call, request) if next(batches) == 5 else call(request, **options)
        )
        return api

    return connect


def flip_a_bit(call, request):
    answer = call(request)
    result = next(result for result in answer.results if result.signature)
    result.signature = result.signature[:-1] + bytes([result.signature[-1] ^ 1])
    return answer


def use_another_key(call, request):
    for item in request.requests:
        item.key.label = "p384"
    return call(request)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [(flip_a_bit, "wrong signature"), (use_another_key, "should not have led to")],
)
def test_control_wrong_answer(start_daemon, spoil, complaint):
    with pytest.raises(WrongAnswerError, match=complaint):
        Soak(start_daemon, 500, spoiling(spoil)).run(40)


def test_control_growth(start_daemon):
    soak = Soak(start_daemon, 500, env={"LD_PRELOAD": str(BUILD / "lib/libleaky_free.so")})
    hoard = []

    def hoard_a_connection():
        hoard.append(soak.daemon.connect())
        hoard[-1].GetStatus()

    samples = soak.run(24, hoard_a_connection)
    assert growths(samples, SHORT_KIB).keys() >= {"memory_kib", "descriptors"}, by_quarter(samples)
