"""Very many reads of pudicad's memory, while it signs with one type of key at a time.

The daemon and its client run at the lowest priority. Where they share a CPU with the reader, they
run while that pauses, and each read finds them stopped at another instruction.
"""

import copy
import subprocess

import pytest
from support.daemon import PUDICA, wait_for
from support.engines import REGISTER_ENGINES

from leak import records
from leak.watched import Watched

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

READS = 100_000
# Each round has secrets of its own to search for, so the search stays small.
READS_PER_ROUND = 5000
YIELDING = ["chrt", "--idle", "0"]


def steps_of(watched):
    return sum(core.steps for core in watched.api.GetStatus().cores)


def read_for_a_round(watched, key_type):
    steps = steps_of(watched)
    with watched.recording() as recording:
        while recording.reads < READS_PER_ROUND:
            reads = recording.reads
            wait_for(lambda n=reads: recording.reads >= n + 100, "reads")
    assert steps_of(watched) - steps > recording.reads / 2, "the reads met few steps"

    needles = copy.deepcopy(watched.needles)
    watched.learn_from(recording, needles)
    assert ("nonce" if key_type in records.CURVE_TYPES else "blinding value") in needles.samples
    findings = recording.search(needles)
    recording.path.unlink()
    return findings


def findings_under_load(start_daemon, folder, engine, key_type, reads):
    watched = Watched(start_daemon, folder, engine, YIELDING)
    watched.import_files()
    watched.learn_store()
    bench = [*YIELDING, PUDICA, "bench", "--key", key_type, "--seconds", "3600", "--batch", "32"]
    bench += ["--concurrency", "2", "--json"]
    with subprocess.Popen(bench, env=watched.daemon.env) as client:
        try:
            rounds = range(reads // READS_PER_ROUND)
            return [each for _ in rounds for each in read_for_a_round(watched, key_type)]
        finally:
            client.kill()


@pytest.mark.parametrize("key_type", records.KEY_TYPES)
@pytest.mark.parametrize("engine", REGISTER_ENGINES)
def test_a_hundred_thousand_reads_find_nothing(start_daemon, tmp_path, engine, key_type):
    assert not findings_under_load(start_daemon, tmp_path, engine, key_type, READS)


@pytest.mark.parametrize("key_type", records.KEY_TYPES)
def test_control_one_round_catches_the_portable_engine(start_daemon, tmp_path, key_type):
    findings = findings_under_load(start_daemon, tmp_path, "portable", key_type, READS_PER_ROUND)
    kinds = {each.kind for each in findings}
    print(f"{key_type}: {len(findings)} findings of {sorted(kinds)}")
    assert ("nonce" if key_type in records.CURVE_TYPES else "private key") in kinds
