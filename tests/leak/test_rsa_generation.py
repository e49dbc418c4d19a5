"""What a reader of pudicad and its children finds while it makes an RSA key.

The key is known only afterwards, from its record, so the reads are kept and searched then.
"""

import os

import pytest
from support.daemon import wait_for
from support.engines import ENGINES

from leak import primes, records
from leak.needles import Needles
from leak.scan import search_dump
from leak.watched import Watched

SIZES = [2048, *(pytest.param(bits, marks=pytest.mark.long) for bits in (3072, 4096))]


def learn_key(watched, key_id):
    return primes.learn_key(watched, watched.daemon.cli("key", "public", key_id).stdout)


@pytest.mark.parametrize("bits", SIZES)
@pytest.mark.parametrize("engine", ENGINES)
def test_the_making_of_a_key_leaves_no_fragment(start_daemon, tmp_path, engine, bits):
    watched = Watched(start_daemon, tmp_path, engine)
    with watched.recording() as during:
        watched.daemon.cli("key", "create", "new", "--type", f"rsa-{bits}")
    after = watched.idle_recording()

    primes.learn_search(watched, learn_key(watched, "new"), during)
    assert not watched.exposed(during)
    assert not watched.search(after)


# The shell becomes the daemon, whose child then makes a key for each size that it is sent.
OPENSSL_IN_A_CHILD = """
while read -r bits; do
  openssl genpkey -quiet -algorithm RSA -pkeyopt "rsa_keygen_bits:$bits" -out "$0.new"
  mv "$0.new" "$0.pem"
done <"$0" &
exec "$@"
"""


def test_control_a_key_that_openssl_makes_in_a_child_is_caught(start_daemon, tmp_path):
    """That is how release cbeb494 made them."""
    orders, made = tmp_path / "orders", tmp_path / "orders.pem"
    os.mkfifo(orders)
    found = []
    with open(orders, "r+b", buffering=0) as child:
        watched = Watched(
            start_daemon, tmp_path, "portable", ["sh", "-c", OPENSSL_IN_A_CHILD, orders]
        )
        # A lucky search can end between two reads.
        for key_id in map(str, range(10)):
            with watched.recording() as during:
                child.write(b"2048\n")
                wait_for(made.exists, "OpenSSL's key")
            watched.daemon.cli("key", "import", key_id, made)
            made.unlink()
            learn_key(watched, key_id)
            if found := watched.exposed(during):
                break
    assert {(each.kind, each.in_child) for each in found} == {("private key", True)}


def test_control_a_prime_is_caught_as_it_was_drawn_and_as_it_is_tested(tmp_path):
    keys = primes.keys_of_draw(bytes(32), primes.Place(bytes(32), 0))
    p, q = (primes.candidate_of(each, 128) for each in (keys, keys[::-1]))
    needles = Needles()
    primes.add_working_forms(
        needles, records.Plain(records.SHAPES["rsa-2048"], b"", {"p": p, "q": q})
    )
    drawn = records.ctr(keys, bytes(128))
    limb = int.from_bytes(drawn, "little") >> 7 * 52 & (1 << 52) - 1
    for piece in (
        drawn[40:56],
        limb.to_bytes(8, "little"),
        (p // 2).to_bytes(128, "little")[40:56],
    ):
        (tmp_path / "dump").write_bytes(piece)
        assert [each.kind for each in search_dump(needles, tmp_path / "dump")] == ["private key"]
