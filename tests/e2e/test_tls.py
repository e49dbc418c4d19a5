"""Mutual TLS: who gets in, for how long, and what happens when its files change."""

import contextlib
import socket
import subprocess
import time

import grpc
import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID
from leak.keys import pem_of
from support.api import Api, Stream, metric, pb, refused
from support.daemon import CHANNEL_OPTIONS, PUDICAD, wait_for
from support.pki import Holder, Network, grant, port_of

SIGN = {"key": {"id": "k"}, "data": b""}


@pytest.fixture
def network(tmp_path):
    return Network(tmp_path)


@pytest.fixture
def serve(start_daemon, network):
    def start(more=""):
        daemon = start_daemon(config=network.table + grant("dns:web", "*", "use") + more)
        daemon.api.CreateKey(id="k", type="p256")
        return daemon

    return start


@contextlib.contextmanager
def logging(daemon, text):
    seen = len(daemon.log)
    yield
    wait_for(lambda: text in daemon.log[seen:], text)


def test_only_a_valid_certificate_gets_in(serve, network):
    daemon, ca = serve(), network.ca
    for good in (ca.issue("dns:web"), ca.issue(ca=True).issue("dns:web")):
        assert network.connect(daemon, good).Sign(**SIGN).signature
    for bad in (
        None,
        ca.issue("dns:web", seconds=-60),
        Holder.root().issue("dns:web"),
        ca.issue("dns:not-a-ca").issue("dns:web"),
        ca.issue("dns:web", usage=ExtendedKeyUsageOID.SERVER_AUTH),
    ):
        with refused("UNAVAILABLE"):
            network.connect(daemon, bad).Sign(**SIGN)
    with refused("UNAVAILABLE"):
        Api(grpc.insecure_channel(f"127.0.0.1:{port_of(daemon)}", CHANNEL_OPTIONS)).Sign(**SIGN)
    with refused("UNAUTHENTICATED", "CERTIFICATE_UNTRUSTED", "alternative name"):
        network.connect(daemon, ca.issue()).Sign(**SIGN)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "uri:uid:0"):
        network.connect(daemon, "uri:uid:0").Sign(**SIGN)


def test_expiry_ends_an_open_connection_and_stream(serve, network):
    daemon = serve()
    brief = network.ca.issue("dns:web", seconds=4)
    ends = brief.certificate.not_valid_after_utc.timestamp()
    caller = network.connect(daemon, brief)
    stream = Stream(caller)
    try:
        assert stream.sign(**SIGN).signature
    except grpc.RpcError:
        assert time.time() > ends
        pytest.skip("the machine was too busy to connect within the certificate's life")
    wait_for(lambda: time.time() > ends + 1, "the expiry")
    for call in (caller.Sign, stream.sign):
        with refused("UNAUTHENTICATED", "CERTIFICATE_EXPIRED"):
            call(**SIGN)
    stream.close()


def test_revocation_reaches_open_connections_and_streams(serve, network):
    daemon, ca = serve(), network.ca
    stolen, issuer = ca.issue("dns:web"), ca.issue(ca=True)
    thief, branch, other = (
        network.connect(daemon, each) for each in (stolen, issuer.issue("dns:web"), "dns:web")
    )
    stream = Stream(thief)
    assert all(call(**SIGN).signature for call in (stream.sign, branch.Sign, other.Sign))
    network.write("crl.pem", ca.crl(stolen, issuer))
    daemon.reload()
    for call in (stream.sign, thief.Sign, branch.Sign, network.connect(daemon, stolen).Sign):
        with refused("UNAUTHENTICATED", "CERTIFICATE_REVOKED"):
            call(**SIGN)
    assert other.Sign(**SIGN).signature
    stream.close()

    with logging(daemon, "the old ones stay"):
        network.write("crl.pem", ca.crl()[:-40])
    with refused("UNAUTHENTICATED", "CERTIFICATE_REVOKED"):
        thief.Sign(**SIGN)


def test_changed_files_take_effect_by_themselves_and_drop_nothing(serve, network):
    daemon, next_ca = serve(), Holder.root()
    stream = Stream(network.connect(daemon, "dns:web"))
    assert stream.sign(**SIGN).signature
    renewed = next_ca.issue("ip:127.0.0.1")
    with logging(daemon, "is not the key of"):
        network.write("server.pem", renewed.pem)
    assert network.connect(daemon, "dns:web").Sign(**SIGN).signature
    with logging(daemon, "the new ones are in force"):
        network.write("server.key", pem_of(renewed.key))
    assert network.connect(daemon, "dns:web", trusting=next_ca).Sign(**SIGN).signature
    assert stream.sign(**SIGN).signature

    network.write("ca.pem", next_ca.pem)
    network.write("crl.pem", next_ca.crl())
    daemon.reload()
    with refused("UNAUTHENTICATED", "CERTIFICATE_UNTRUSTED"):
        stream.sign(**SIGN)
    assert network.connect(daemon, next_ca.issue("dns:web"), next_ca).Sign(**SIGN).signature
    stream.close()


def test_files_as_other_systems_save_them(serve, network):
    def saved(pem):
        return b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n").rstrip()

    network.write("crl.pem", network.ca.crl().replace(b"\n", b"\r"))
    for name in ("server.pem", "server.key"):
        network.write(name, saved((network.folder / name).read_bytes()))
    network.write("ca.pem", saved(Holder.root().pem) + saved(network.ca.pem))
    assert network.connect(serve(), "dns:web").Sign(**SIGN).signature


def test_check_config_names_a_bad_tls_file(network, tmp_path):
    config = tmp_path / "pudicad.toml"
    config.write_text(network.table)
    for name, contents, complaint in [
        ("crl.pem", Holder.root().crl(), "signed this CRL"),
        ("ca.pem", network.ca.issue(ca=True).pem, "no root certificate"),
        ("server.key", network.ca.pem, "no unencrypted PEM key"),
        ("server.pem", b"", "no whole PEM certificates"),
    ]:
        network.write(name, contents)
        command = [PUDICAD, "--config", config, "--check-config"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 1
        assert f"{name}: " in result.stderr and complaint in result.stderr


def test_connections_are_limited_and_the_socket_stays_open(serve, network):
    daemon = serve("[limits]\nconnections = 3\n")
    address = ("127.0.0.1", port_of(daemon))
    held = [socket.create_connection(address) for _ in range(3)]
    with socket.create_connection(address, timeout=60) as extra:
        assert extra.recv(1) == b""
    assert daemon.connect().Sign(**SIGN).signature
    held.pop().close()
    caller = network.connect(daemon, "dns:web")
    assert caller.raw.Sign(pb.SignRequest(**SIGN), wait_for_ready=True, timeout=60).signature


def test_idle_streams_and_connections_are_closed(serve, network):
    daemon = serve("[limits]\nidle_seconds = 1\n")
    stream = Stream(network.connect(daemon, "dns:web"))
    with refused("CANCELLED"):
        next(stream.answers)
    stream.close()
    wait_for(lambda: metric(daemon.api, "pudica_connections") == 1, "the connection to close")
