"""No session is resumed: every connection proves afresh that it has its certificate's key."""

import socket
import ssl
import threading

import grpc
import pytest
from grpc.experimental.session_cache import ssl_session_cache_lru
from leak.keys import pem_of
from support.api import Api
from support.daemon import CHANNEL_OPTIONS
from support.pki import Network, grant, port_of

VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, empty_store, network):
    config = network.table + grant("dns:web", "*", "use")
    return start_module_daemon(config=config, store_from=empty_store)


def resumes(network, port, version):
    """Whether a second connection can use the session of the first."""
    client = network.ca.issue("dns:web")
    network.write("client.pem", pem_of(client.key) + client.pem)
    context = ssl.create_default_context(cafile=network.folder / "ca.pem")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(network.folder / "client.pem")
    context.set_alpn_protocols(["h2"])
    context.minimum_version = context.maximum_version = version
    session = None
    for _ in range(2):
        plain = socket.create_connection(("127.0.0.1", port), timeout=60)
        with context.wrap_socket(plain, server_hostname="127.0.0.1", session=session) as tls:
            assert tls.recv(1)  # A ticket comes before the server's first byte.
            session, reused = tls.session, tls.session_reused
    return reused


@pytest.mark.parametrize("version", VERSIONS)
def test_no_session_is_resumed_even_after_a_reload(daemon, network, version):
    assert not resumes(network, port_of(daemon), version)
    network.serve_as(network.ca.issue("ip:127.0.0.1"))
    daemon.reload()
    assert not resumes(network, port_of(daemon), version)


@pytest.mark.parametrize("version", VERSIONS)
def test_control_an_ordinary_server_resumes(network, version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(network.folder / "server.pem", network.folder / "server.key")

    def serve():
        for _ in range(2):
            with context.wrap_socket(listener.accept()[0], server_side=True) as tls:
                tls.sendall(b"!")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert resumes(network, listener.getsockname()[1], version)


def test_a_client_that_caches_sessions_connects_again_and_again(daemon, network):
    client = network.ca.issue("dns:web")
    credentials = grpc.ssl_channel_credentials(network.ca.pem, pem_of(client.key), client.pem)
    options = [*CHANNEL_OPTIONS, ("grpc.ssl_session_cache", ssl_session_cache_lru(4))]
    for _ in range(3):
        with grpc.secure_channel(f"127.0.0.1:{port_of(daemon)}", credentials, options) as channel:
            assert Api(channel).GetStatus().caller == ["dns:web"]
