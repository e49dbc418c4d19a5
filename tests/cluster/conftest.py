import secrets
import tempfile
from pathlib import Path

import pytest
from cluster.etcd import NO_SYNC, Etcd
from cluster.nodes import PATIENT


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    """One member, for tests that leave it running."""
    with Etcd(tmp_path_factory.mktemp("etcd"), NO_SYNC) as running:
        yield running


@pytest.fixture
def url(etcd):
    """Of a store that is the test's own."""
    return etcd.url(f"/{secrets.token_hex(4)}")


@pytest.fixture
def start_node(start_daemon):
    """start_node(url, "a line of [store]", ...) gives a Daemon. All have one passphrase."""
    with tempfile.TemporaryDirectory(prefix="pudica-") as root:
        nodes = []

        def start(url, *settings, cutoff=PATIENT, flags=()):
            folder = Path(tempfile.mkdtemp(dir=root))
            (folder / "passphrase").write_text("the same on every node")
            config = "\n".join(["[store]", cutoff, *settings])
            nodes.append(start_daemon("--store", url, *flags, folder=folder, config=config))
            return nodes[-1]

        yield start
        assert not [n.log for n in nodes if n.process.poll() is None and n.stop() != 0]
