"""Whoever has the old master key must not find the next one, wrapped, in the daemon's memory."""

import re

from leak.scan import Recording
from support.store import PASSPHRASE, config, create, init, lines

# A next-master record, as far as its ciphertext.
WRAPPED = re.compile(rb"PDKR\x01\x03\x06\x00{5}.{52}(.{32})", re.DOTALL)


def test_no_wrapped_master_key_outlives_a_rotation(start_daemon, tmp_path):
    daemon = start_daemon(config=config(), dev=False)
    init(daemon)
    create(daemon, *(f"k{number}" for number in range(100)))

    for _ in range(20):
        with Recording(daemon.process.pid, tmp_path / "during") as during:
            daemon.cli("store", "rotate", input=lines(PASSPHRASE))
        found = {each for _, piece in during.pieces() for each in WRAPPED.findall(piece)}
        seen = {each for each in found if bytes(4) not in each}  # not one that was half wiped
        if seen:
            break
    assert seen, "the control: the record is in memory while it is in use"

    with Recording(daemon.process.pid, tmp_path / "after") as after:
        pass
    assert not [hex(at) for at, piece in after.pieces() if any(each in piece for each in seen)]
