"""TLS and client certificates between a node and etcd."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.etcd import NO_SYNC, Cable, Etcd
from support.daemon import PUDICA, Daemon
from support.store import assert_signs, create, refusal_to_start

GOOD = {"ca": "ours/ca.pem", "certificate": "ours/client.pem", "key": "ours/client.key"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    for ca in (folder / "ours", folder / "theirs"):
        for verb, *words in (
            ["init"],
            ["issue", "etcd", "--server", "--ip", "127.0.0.1"],
            ["issue", "client"],
        ):
            subprocess.run([PUDICA, "ca", verb, ca, *words], check=True, capture_output=True)
    (folder / "empty").touch()
    locking = ["-in", folder / GOOD["key"], "-aes256", "-passout", "pass:secret"]
    subprocess.run(["openssl", "pkey", *locking, "-out", folder / "locked.key"], check=True)
    return folder


@pytest.fixture
def settings(files):
    """settings(ca=None, ...) gives lines of [store]: the good ones, but for these."""
    return lambda **other: [f'etcd_{k} = "{files / v}"' for k, v in (GOOD | other).items() if v]


@pytest.fixture
def unstarted(settings, tmp_path_factory):
    def make(url, **other):
        config = "\n".join(["[store]", *settings(**other)])
        return Daemon(tmp_path_factory.mktemp("n"), "--store", url, config=config)

    return make


def test_each_side_trusts_only_the_right_other(
    start_node, etcd, files, settings, unstarted, tmp_path
):
    with (
        Etcd(tmp_path, NO_SYNC, ca=files / "ours") as secure,
        Cable(secure) as named,
        Cable(secure, host="127.0.0.2") as unnamed,
        ThreadPoolExecutor(6) as pool,
    ):
        # Each tries for as long as an election may take, so they all try at once.
        refused = [
            unstarted(secure.url(), ca="theirs/ca.pem"),
            unstarted(unnamed.url),
            unstarted(etcd.url("/plain")),
            unstarted(secure.url(), certificate="theirs/client.pem", key="theirs/client.key"),
            unstarted(secure.url(), certificate=None, key=None),
            unstarted(secure.url(), ca=None, certificate=None, key=None),
        ]
        messages = pool.map(refusal_to_start, refused)
        node = start_node(named.url, *settings())
        assert_signs(node, *create(node, "k"))
        for message in messages:
            assert "cannot reach etcd://" in message and "certificates" in message


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"ca": None}, "needs etcd_certificate, etcd_key and etcd_ca"),
        ({"key": None}, "needs etcd_certificate, etcd_key and etcd_ca"),
        ({"ca": "empty"}, "empty' holds no certificate"),
        ({"ca": "ours/client.key"}, "client.key' holds no certificate"),
        ({"certificate": "absent"}, "absent"),
        ({"key": "locked.key"}, "holds no unencrypted key"),
        ({"key": "theirs/client.key"}, "is not the key of"),
    ],
)
def test_a_bad_file_is_named(unstarted, url, other, cause):
    assert cause in refusal_to_start(unstarted(url, **other))
