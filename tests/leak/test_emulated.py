"""Reads of pudicad's memory under load in Bochs, for hosts that cannot run the register engine.

The guest has one CPU, so a read sees a step where the scheduler has stopped it. A read takes about
a second there, which is why there are so few.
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

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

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
  pudica key import "copy-$(wc -l </tmp/reads)" /store/key.pem >/dev/null || echo >/tmp/failed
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
        # The command takes minutes here to check an RSA key, and the engine unwraps all alike.
        (store / "key.pem").write_bytes(pem_of(key_of("p384")))

        programs = [PUDICAD, PUDICA, LEAK_SCAN]
        initramfs = write_initramfs(tmp_path / "initramfs", programs, {"/store": store})
        recording = Recording(0, tmp_path / "recording")
        with Bochs(Kernel("6.1"), initramfs, tmp_path, "", 1024, patience=7200) as guest:
            script = UNDER_LOAD.format(
                engine=engine, reads=reads, types=" ".join(records.KEY_TYPES)
            )
            assert f'"engine": "{engine}"' in guest.run(script)
            fetch_recording(guest, recording)
        watched.learn_from(recording)
        assert "blinding value" in watched.needles.samples, "no read met a signature"
        return {each.kind for each in watched.search(recording)}

    return run


def test_two_hundred_reads_find_nothing(kinds_found):
    assert not kinds_found("registers", 200)


def test_control_thirty_find_the_portable_engines_keys(kinds_found):
    assert "private key" in kinds_found("portable", 30)
