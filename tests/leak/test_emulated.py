"""Reads of pudicad's memory under load in Bochs, for hosts that cannot run the AVX-512 engine.

The guest has one CPU, so a read sees a step where the scheduler has stopped it. A read takes about
a second there, which is why there are so few.
"""

import base64
import hashlib
import re
import subprocess

import pytest
from support.daemon import PUDICA, PUDICAD
from support.engines import skip_if_avx512_runs
from vm.bochs import Bochs
from vm.initramfs import write_initramfs
from vm.kernels import Kernel

from leak import primes, records
from leak.keys import key_of, pem_of
from leak.scan import LEAK_SCAN, Recording, mapped
from leak.watched import Watched

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

START = """
export PUDICA_ENDPOINT=unix:/store/pudica.sock
chmod -R go= /store
sh -c 'renice {nice} -p $$ && exec pudicad --dev /store --engine {engine}' 2>/tmp/log &
daemon=$!
until grep -q "ready on" /tmp/log; do
  kill -0 $daemon || (cat /tmp/log && false)
  sleep 0.1
done
"""
UNDER_LOAD = """
for type in {types}; do
  pudica bench --key $type --seconds 3600 --concurrency 1 --batch 8 >/dev/null &
  callers="$callers $!"
done
: >/tmp/reads
until [ "$(wc -l </tmp/reads)" -ge {reads} ]; do
  pudica key import "copy-$(wc -l </tmp/reads)" /store/key.pem >/dev/null || echo >/tmp/failed
done | leak_scan record $daemon /tmp/recording >/tmp/reads
[ ! -e /tmp/failed ]
"""
MAKING_A_KEY = """
: >/tmp/reads
(
  until [ -s /tmp/reads ]; do sleep 0.1; done
  pudica key create new --type rsa-2048 >/dev/null
  true  # Or the shell would exec that command, and close the pipe early.
) | leak_scan record $daemon /tmp/recording >/tmp/reads
pudica key public new
echo "reads: $(wc -l </tmp/reads)"
"""
STOP = """
pudica status --json
kill -KILL ${callers:-} $daemon
"""
# The serial line would take hours. Numbered lines of one page each can be picked out of the RAM.
INTO_PAGES = """
cd /tmp && cp /store/keys.db* . && tar -cf results recording keys.db* && rm recording
base64 -w 4079 results | awk '{ printf "PIECE-%010d%s\\n", NR, $0 }' >/tmp/pieces
md5sum <results
"""
PIECE = re.compile(rb"PIECE-(\d{10})([\w+/=]{1,4079})\n")


def fetch_results(guest, folder):
    """The recording and the store."""
    checksum = guest.run(INTO_PAGES).split()[0]
    dump = guest.dump_ram()
    with mapped(dump) as ram:
        found = (PIECE.match(ram, page, page + 4096) for page in range(0, len(ram), 4096))
        pieces = dict(piece.groups() for piece in found if piece)
    dump.unlink()
    content = base64.b64decode(b"".join(text for _, text in sorted(pieces.items())))
    assert hashlib.md5(content).hexdigest() == checksum
    subprocess.run(["tar", "-x", "-C", folder], input=content, check=True)


@pytest.fixture
def watched(start_daemon, tmp_path):
    """A daemon of this machine, which makes the store for the guest's."""
    skip_if_avx512_runs()
    return Watched(start_daemon, tmp_path, "portable")


def record_in_guest(watched, engine, script, nice=0):
    """Returns the recording that the script makes, and its output. The store comes back too."""
    watched.daemon.stop()
    programs, files = [PUDICAD, PUDICA, LEAK_SCAN], {"/store": watched.daemon.folder}
    initramfs = write_initramfs(watched.folder / "initramfs", programs, files)
    recording = Recording(0, watched.daemon.folder / "recording")
    with Bochs(Kernel("6.1"), initramfs, watched.folder, "", 1024, patience=7200) as guest:
        output = guest.run(START.format(engine=engine, nice=nice) + script + STOP)
        assert f'engine": "{engine}"' in output
        fetch_results(guest, watched.daemon.folder)
    return recording, output


def kinds_found(watched, engine, reads):
    watched.import_files()
    # The command takes minutes here to check an RSA key, and the engine unwraps all alike.
    (watched.daemon.folder / "key.pem").write_bytes(pem_of(key_of("p384")))
    script = UNDER_LOAD.format(reads=reads, types=" ".join(records.KEY_TYPES))
    recording, _ = record_in_guest(watched, engine, script)
    watched.learn_store()
    watched.learn_from(recording)
    assert {"blinding value", "nonce"} <= set(watched.needles.samples), "no read met a signature"
    return {each.kind for each in watched.search(recording)}


def test_two_hundred_reads_find_nothing(watched):
    assert not kinds_found(watched, "avx512", 200)


def test_control_thirty_find_the_portable_engines_keys(watched):
    assert "private key" in kinds_found(watched, "portable", 30)


def test_the_making_of_an_rsa_key_leaves_no_fragment(watched):
    # At a low priority, the search lasts for more reads.
    recording, output = record_in_guest(watched, "avx512", MAKING_A_KEY, nice=7)
    print(re.search(r"reads: \d+", output)[0])
    primes.learn_search(watched, primes.learn_key(watched, output.encode()), recording)
    assert not watched.search(recording)
