"""An envelope leaves the daemon's memory with its call, whether that succeeds or not."""

import time

import grpc
import pytest
from support.keys import envelope_for
from support.pki import Network, grant
from support.writers import new_key

from leak import records
from leak.scan import Recording
from leak.watched import readable_by_us

# Parsers and vector registers leave shorter pieces on a stack. Those are of no use alone.
PIECE = 64


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, empty_store, network):
    config = network.table + grant("dns:manager", "own-*", "manage") + grant("dns:user", "*", "use")
    return start_module_daemon(config=config, store_from=empty_store, prefix=readable_by_us())


def new_envelope(daemon):
    return envelope_for(daemon.api, records.plain_of(new_key()))


def pieces_in_memory(daemon, envelopes, folder):
    """For each envelope, how many pieces of its encapsulated key a read of the daemon finds."""
    with Recording(daemon.process.pid, folder / "recording") as recording:
        pass
    memory = b"".join(piece for _, piece in recording.pieces())
    starts = range(
        records.ENVELOPE_HEADER_SIZE, records.ENVELOPE_HEADER_SIZE + records.KEM_SIZE, PIECE
    )
    return {
        name: sum(envelope[start : start + PIECE] in memory for start in starts)
        for name, envelope in envelopes.items()
    }


def send(api, **fields):
    try:
        api.ImportKey(**fields)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize("transport", ["unix", "tls"])
def test_no_envelope_outlasts_its_call(daemon, network, transport, tmp_path):
    api = daemon.connect() if transport == "unix" else network.connect(daemon, "dns:manager")
    key_id = f"own-{transport}"
    long_chain = {"settings": {"certificate_chain": [bytes(50_000)]}}
    cases = {
        "imported": (api, {"id": key_id}, "OK"),
        "ID taken": (api, {"id": key_id}, "ALREADY_EXISTS"),
        "bad ID": (api, {"id": "own-?"}, "INVALID_ARGUMENT"),
        "no role": (network.connect(daemon, "dns:user"), {"id": "a"}, "PERMISSION_DENIED"),
        "too large": (api, {"id": "own-a", "request_id": "x" * 200_000}, "INVALID_ARGUMENT"),
        "refused after opening": (api, {"id": "own-b", **long_chain}, "INVALID_ARGUMENT"),
    }
    envelopes = {name: new_envelope(daemon) for name in cases}
    for name, (caller, fields, outcome) in cases.items():
        assert send(caller, envelope=envelopes[name], **fields) == outcome, name
    envelopes["damaged"] = new_envelope(daemon)[:-16] + bytes(16)
    assert send(api, id="own-c", envelope=envelopes["damaged"]) == "INVALID_ARGUMENT"
    assert_soon_gone(daemon, envelopes, tmp_path)


def test_a_request_that_is_never_read_goes_with_its_connection(daemon, network, tmp_path):
    stranger = network.connect(daemon, "dns:stranger")
    envelopes = {"no grant": new_envelope(daemon)}
    assert send(stranger, id="a", envelope=envelopes["no grant"]) == "PERMISSION_DENIED"
    stranger.channel.close()
    assert_soon_gone(daemon, envelopes, tmp_path)


def assert_soon_gone(daemon, envelopes, folder):
    """The answer leaves a moment before the request is freed."""
    for _ in range(5):
        found = pieces_in_memory(daemon, envelopes, folder)
        if not any(found.values()):
            break
        time.sleep(0.5)
    assert found == dict.fromkeys(envelopes, 0)


def test_control_a_piece_that_the_daemon_keeps_is_found(daemon, tmp_path):
    envelope = new_envelope(daemon)
    kept = envelope[records.ENVELOPE_HEADER_SIZE :][: 2 * PIECE]
    daemon.api.CreateKey(id="control", type="p256", settings={"pkcs11_id": kept})
    daemon.api.GetKey(key={"id": "control"})
    assert pieces_in_memory(daemon, {"kept": envelope}, tmp_path) == {"kept": 2}
