"""Reads of pudicad's memory under load in Bochs, for hosts that cannot run the register engine.

The guest has one CPU, so a read sees a step where the scheduler has stopped it.
"""

import base64
import hashlib
import re

import pytest
from rtm.jobs import Feature, cpu_features
from support.daemon import PUDICA, PUDICAD
from vm.bochs import Bochs
from vm.initramfs import write_initramfs
from vm.kernels import Kernel

from leak import records
from leak.keys import key_of, pem_of
from leak.scan import LEAK_SCAN, Recording, mapped
from leak.watched import Watched

pytestmark = [pytest.mark.long, pytest.mark.timeout(4 * 3600)]

UNDER_LOAD = """
export PUDICA_ENDPOINT=unix:/store/pudica.sock
chmod -R go= /store
pudicad --dev /store --engine {engine} 2>/tmp/log &
daemon=$!
until grep -q "ready on" /tmp/log; do kill -0 $daemon || ! cat /tmp/log; sleep 0.1; done
for type in {types}; do
  pudica bench --key $type --seconds 3600 --concurrency 1 --batch 8 >/dev/null &
  callers="$callers $!"
done
: >/tmp/reads
until [ "$(wc -l </tmp/reads)" -ge {reads} ]; do
  for type in {types}; do
    pudica key import "$type-$(wc -l </tmp/reads)" /store/$type.pem >/dev/null || echo >/tmp/failed
  done
done | leak_scan record $daemon /tmp/recording >/tmp/reads
[ ! -e /tmp/failed ]
pudica status --json
kill -KILL $callers $daemon
"""
# The serial line would take hours. Numbered lines of one page each can be picked out of the RAM.
INTO_PAGES = """
base64 -w 4079 /tmp/recording | awk '{ printf "PIECE-%010d%s\\n", NR, $0 }' >/tmp/pieces
md5sum </tmp/recording
"""
PIECE = re.compile(rb"PIECE-(\d{10})([\w+/=]{1,4079})\n")


def fetch_recording(guest, recording):
    checksum = guest.run(INTO_PAGES).split()[0]
    dump = guest.dump_ram()
    with mapped(dump) as ram:
        found = (PIECE.match(ram, page, page + 4096) for page in range(0, len(ram), 4096))
        pieces = dict(piece.groups() for piece in found if piece)
    dump.unlink()
    content = base64.b64decode(b"".join(text for _, text in sorted(pieces.items())))
    assert hashlib.md5(content).hexdigest() == checksum
    recording.path.write_bytes(content)


@pytest.fixture
def kinds_found(start_daemon, tmp_path):
    if Feature.REGISTERS in cpu_features():
        pytest.skip("this CPU runs the register engine itself")

    def run(engine, reads):
        watched = Watched(start_daemon, tmp_path, "portable")
        watched.import_files()
        watched.daemon.stop()
        watched.learn_store()
        store = watched.daemon.folder
        for key_type in records.KEY_TYPES:
            (store / f"{key_type}.pem").write_bytes(pem_of(key_of(key_type)))

        programs = [PUDICAD, PUDICA, LEAK_SCAN]
        initramfs = write_initramfs(tmp_path / "initramfs", programs, {"/store": store})
        recording = Recording(0, tmp_path / "recording")
        with Bochs(Kernel("6.1"), initramfs, tmp_path, "", 1024, patience=4 * 3600) as guest:
            script = UNDER_LOAD.format(
                engine=engine, reads=reads, types=" ".join(records.KEY_TYPES)
            )
            assert f'"engine": "{engine}"' in guest.run(script)
            fetch_recording(guest, recording)
        watched.learn_from(recording)
        assert {"nonce", "blinding value", "transport key"} <= set(watched.needles.samples)
        return {each.kind for each in watched.search(recording)}

    return run


def test_a_thousand_reads_find_nothing(kinds_found):
    assert not kinds_found("registers", 1000)


def test_control_a_hundred_find_the_portable_engines_keys(kinds_found):
    assert "private key" in kinds_found("portable", 100)
