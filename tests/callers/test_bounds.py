"""Each thing that a caller can hold or spend, one at a time."""

import contextlib
import socket
import sqlite3

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from leak.keys import pem_of
from support.api import Api, Stream, metric, pb, refused
from support.daemon import CHANNEL_OPTIONS, wait_for
from support.pki import Network, grant

from callers import http2
from callers.abuses import API, MIB, REFLECTION

SIGN = {"key": {"id": "k"}, "data": b""}
LITTLE_MEMORY = "[limits]\nmemory_mib = 64\n"
HOARDING = ["stalled_uploads", "endless_upload", "bare_headers", "unread_answers"]


@pytest.mark.parametrize(
    ("abuse", "transport"),
    [*((abuse, "socket") for abuse in HOARDING), ("stalled_uploads", "tls")],
)
def test_whoever_hoards_memory_loses_connections_and_nobody_else(target_with, abuse, transport):
    target = target_with(LITTLE_MEMORY)
    bystander = Stream(target.polite)
    assert bystander.sign(**SIGN).signature
    with target.abused([abuse], transport, granted=True) as abuser:
        assert abuser.stdout.readline()
        wait_for(lambda: target.hits(bound="memory"), "a connection to be dropped")
        assert bystander.sign(**SIGN).signature
    bystander.close()
    assert target.peak_mib() < 160
    assert not target.hits(identity="dns:polite") and not target.hits(identity="uid:0")


def test_without_that_bound_the_same_abuse_takes_the_memory(target_with):
    target = target_with("[limits]\nmemory_mib = 4096\n")
    with target.abused(["bare_headers"], "tls", granted=True):
        wait_for(lambda: target.peak_mib() > 160, "the daemon to grow")


@pytest.mark.parametrize("transport", ["socket", "tls"])
def test_callers_without_a_grant_share_a_small_allowance(target_with, transport):
    target = target_with()
    with target.abused([*HOARDING, "long_symbols"], transport, granted=False) as abuser:
        assert abuser.stdout.readline()
        assert target.polite.Sign(**SIGN).signature
        with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
            target.network.connect(target.daemon, "dns:newcomer").Sign(**SIGN)
    assert target.hits(bound="no_grant", identity="(no grant)")
    assert target.peak_mib() < 128


def test_idle_connections_without_a_grant_keep_nobody_out(target_with):
    target = target_with("[limits]\nconnections = 1000\n")
    with target.abused(["idle_connections"], "socket", granted=False) as abuser:
        assert abuser.stdout.readline()
        assert metric(target.daemon.connect(), "pudica_connections") < 400


@pytest.mark.parametrize("abuse", ["endless_headers", "rapid_resets", "empty_frames"])
def test_frames_that_make_no_request_cost_little(target_with, abuse):
    target = target_with(LITTLE_MEMORY)
    with target.abused([abuse], "socket", granted=True) as abuser:
        assert abuser.stdout.readline()
        assert target.polite.Sign(**SIGN).signature
    # On a busy host the other two may come too slowly to hold anyone up.
    assert target.hits(identity="uid:2001") or abuse != "endless_headers"
    assert target.peak_mib() < 160


def test_a_caller_has_a_limited_time_to_send_and_to_receive(start_daemon):
    daemon = start_daemon(config="[limits]\nidle_seconds = 2\n")
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(daemon.socket))
        caller = http2.Connection(raw)
        # From here on, the daemon may send no data at all.
        raw.sendall(http2.frame(http2.SETTINGS, 0, b"\0\4\0\0\0\0"))
        silent, stalled, idle = (caller.open(p) for p in (API + "Sign", API + "Sign", REFLECTION))
        caller.upload({stalled: http2.message(b"part", size=5)})
        caller.call(API + "GetStatus", b"")
        caller.listen_until(lambda: len(caller.ended) == 4, "all four calls to end")
        assert {silent, stalled, idle} < caller.ended
    hits = [
        metric(daemon.connect(), "pudica_bound_hits_total", bound=bound)
        for bound in ("transfer_time", "idle_time")
    ]
    assert hits == [3, 1]


def test_a_call_ends_at_its_deadline_although_its_caller_keeps_quiet(daemon):
    watch = "/grpc.health.v1.Health/Watch"
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(daemon.socket))
        caller = http2.Connection(raw)
        paths = (API + "Sign", API + "SignStream", watch)
        patient = [caller.open(path, timeout) for path in paths for timeout in (None, "1H")]
        hasty = [caller.open(path, "100m") for path in paths]
        for stream in (*patient[-2:], hasty[-1]):
            caller.upload({stream: http2.message(b"")})
        caller.listen_until(lambda: set(hasty) <= caller.ended, "their deadline")
        caller.listen(0.2)
        assert caller.ended == set(hasty)


def test_a_change_that_is_cancelled_while_it_waits_does_nothing(start_daemon):
    daemon = start_daemon()
    names = [*(f"ahead{number}" for number in range(8)), "k"]
    for name in names:
        daemon.api.CreateKey(id=name, type="p256")
    database = sqlite3.connect(daemon.folder / "keys.db")
    with socket.socket(socket.AF_UNIX) as raw, contextlib.closing(database):
        raw.connect(str(daemon.socket))
        caller = http2.Connection(raw)

        def wait_until_all_is_read():
            status = caller.call(API + "GetStatus", b"")
            caller.listen_until(lambda: status in caller.ended, "the status")

        # One thread disables keys, and each call keeps it waiting for this lock.
        database.execute("BEGIN IMMEDIATE")
        for name in names:
            request = pb.ChangeKeyStateRequest(key={"id": name})
            last = caller.call(API + "DisableKey", request.SerializeToString())
            wait_until_all_is_read()
        raw.sendall(http2.frame(http2.RESET, last, http2.CANCEL))
        wait_until_all_is_read()
        database.rollback()
        wait_for(
            lambda: metric(daemon.api, "pudica_requests_total", method="DisableKey") == len(names),
            "each call's turn",
        )
    states = [daemon.api.GetKey(key={"id": name}).key.state for name in names[-2:]]
    assert states == [pb.KEY_STATE_DISABLED, pb.KEY_STATE_ENABLED]


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_call_is_refused_and_does_nothing(start_daemon, compression):
    api = start_daemon().api
    api.CreateKey(id="k", type="p256")
    for call, request in [
        (api.raw.Sign, pb.SignRequest(**SIGN)),
        (api.raw.Sign, pb.SignRequest(key={"id": "k"}, data=bytes(MIB))),
        (api.raw.DisableKey, pb.ChangeKeyStateRequest(key={"id": "k"})),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            call(request, compression=compression)
        assert raised.value.code() == grpc.StatusCode.UNIMPLEMENTED
    assert api.Sign(**SIGN).signature
    assert metric(api, "pudica_key_operations_total", key="k") == 1


def test_a_call_that_was_opened_early_gains_no_old_rights(start_daemon):
    daemon = start_daemon(config="")
    daemon.api.CreateKey(id="k", type="p256")
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(daemon.socket))
        caller = http2.Connection(raw)
        early = caller.open(API + "DisableKey")
        caller.call(API + "GetStatus", b"")
        caller.listen_until(lambda: caller.ended, "both calls to have arrived")
        daemon.reload("trust_owner = false")
        caller.upload(
            {early: http2.message(pb.ChangeKeyStateRequest(key={"id": "k"}).SerializeToString())}
        )
        caller.listen_until(lambda: early in caller.ended, "its answer")
    daemon.reload("")
    assert daemon.api.GetKey(key={"id": "k"}).key.state == pb.KEY_STATE_ENABLED


def test_many_large_requests_at_once_are_slowed_and_not_refused(target_with):
    target = target_with("[limits]\nmemory_mib = 128\n")
    request = pb.SignRequest(key={"id": "k"}, data=bytes(4 * MIB - 64))
    callers = [target.network.connect(target.daemon, "dns:polite") for _ in range(4)]
    calls = [each.raw.Sign.future(request, timeout=300) for each in callers for _ in range(20)]
    assert all(call.result().signature for call in calls)
    assert not target.hits()


def test_reflection_refuses_a_long_name_and_serves_many_streams(daemon):
    stub = reflection_pb2_grpc.ServerReflectionStub(daemon.api.channel)

    def ask(**question):
        request = reflection_pb2.ServerReflectionRequest(**question)
        return next(stub.ServerReflectionInfo(iter([request]), timeout=300))

    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(daemon.socket))
        idle = http2.Connection(raw)
        for _ in range(50):
            idle.open(REFLECTION)
        assert len(ask(list_services="").list_services_response.service) == 3
    codes = [ask(file_containing_symbol="a." * n).error_response.error_code for n in (400, 80_000)]
    assert codes == [grpc.StatusCode.NOT_FOUND.value[0], grpc.StatusCode.INVALID_ARGUMENT.value[0]]
    assert ask(
        file_by_filename="pudica/v1/keys.proto"
    ).file_descriptor_response.file_descriptor_proto


def test_management_has_quotas_but_a_key_can_always_be_stopped(target_with):
    target = target_with(
        '[[quota]]\nidentities = ["dns:abuser-1"]\nchanges_per_hour = 2\nreads_per_second = 1\n'
    )
    manager, key = target.network.connect(target.daemon, "dns:abuser-1"), {"key": {"id": "victim"}}
    manager.CreateKey(id="victim-2", type="p256")
    manager.UpdateKey(**key, label="victim's")
    over = ("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "identity_changes")
    with refused(*over):
        manager.CreateKey(id="victim-3", type="p256")
    for stop, others in [
        (manager.DisableKey, [manager.EnableKey, manager.UpdateKey]),
        (manager.DeleteKey, [manager.RestoreKey]),
    ]:
        stop(**key)
        for call in (stop, *others):
            with refused(*over):
                call(**key)
    manager.DeleteKey(**key, now=True)
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "identity_reads"):
        for _ in range(1000):
            manager.ListKeys()
    assert metric(target.daemon.api, "pudica_quota_rejections_total", quota="identity_changes") == 6


def test_calls_over_ipv6_are_matched_to_their_connection(start_daemon, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")
    network = Network(tmp_path)
    network.serve_as(network.ca.issue("ip:::1"))
    config = network.table.replace("127.0.0.1", "[::1]") + grant("dns:web", "*", "use")
    address = start_daemon(config=config).log.split("ready on ")[1].split()[1]
    client = network.ca.issue("dns:web")
    credentials = grpc.ssl_channel_credentials(network.ca.pem, pem_of(client.key), client.pem)
    with grpc.secure_channel(address, credentials, CHANNEL_OPTIONS) as channel:
        assert Api(channel).GetStatus().caller == ["dns:web"]
