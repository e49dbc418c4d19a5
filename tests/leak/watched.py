"""A daemon whose memory a test reads, and the work that the test gives it meanwhile."""

import contextlib
import itertools
import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from support.api import ROOT, pb
from support.daemon import wait_for
from support.engines import skip_unless_it_runs
from support.keys import import_key
from support.threads import all_asleep

from leak import records
from leak.keys import key_of, pem_of
from leak.needles import Needles
from leak.scan import Finding, Recording, mapped
from leak.store import add_store

# In one batch. The slow types get most of the time, since every nonce has to be searched for.
BATCH_SIZES = {"rsa-2048": 8, "rsa-3072": 4, "rsa-4096": 2, "p256": 8, "p384": 4}
BATCH_SIZES |= {"p521": 2, "secp256k1": 4, "ed25519": 8}
NONCES_PER_SEARCH = 4000
CORE_ALIGNMENT = 4096


def readable_by_us() -> list[str]:
    """pudicad lets only root read its memory. In a user namespace of our own, we are root."""
    if os.geteuid() == 0:
        return []
    prefix = ["unshare", "--user", "--map-root-user"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("reading the daemon's memory needs root or a user namespace")
    return prefix


def skip_unless_runnable(engine: str) -> None:
    readable_by_us()
    skip_unless_it_runs(engine)


def arenas_in(recording: Recording) -> list[range]:
    """A core begins with its arena, and shows itself by the KDF input of its key check."""
    machine = ROOT / "kernel-helper/engine/machine"
    macros = ["cpp", "-P", f"-imacros{machine}/offsets.h", f"-imacros{machine}/instructions.h"]
    wanted = "CORE_ARENA_END, CORE_SEALINGS + SEALING_CHECK * SEALING_SIZE + 4"
    size, offset = eval(subprocess.check_output(macros, input=wanted, text=True).strip())
    landmark = b"checked" + bytes(17) + b"\0\0\2\0"
    places = {
        address + piece.find(landmark) for address, piece in recording.pieces() if landmark in piece
    }
    return [
        range(place - offset, place - offset + size)
        for place in places
        if (place - offset) % CORE_ALIGNMENT == 0
    ]


def outside_the_arenas(recording: Recording, findings: list[Finding]) -> list[Finding]:
    arenas = arenas_in(recording)
    return [each for each in findings if not any(each.address in arena for arena in arenas)]


def request_for(key_type: str, signed: bytes) -> dict:
    if key_type == "ed25519":
        return {"key": {"id": key_type}, "data": signed}
    return {"key": {"id": key_type}, "digest": signed, "hash": pb.HASH_SHA256}


class Watched:
    def __init__(self, start_daemon, folder, engine: str, prefix: Sequence = ()) -> None:
        skip_unless_runnable(engine)
        # More cores would only make more secrets to search for.
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        prefix = [*readable_by_us(), *prefix]
        self.daemon = start_daemon("--engine", engine, "--cores", cores, prefix=prefix)
        self.engine = engine
        self.api = self.daemon.api
        self.folder = folder
        self.passphrase_file = self.daemon.folder / "passphrase"
        self.needles = Needles()
        self.signatures: list[tuple[str, bytes, bytes]] = []  # key type, input, signature
        self._numbers = itertools.count()

    def recording(self) -> Recording:
        return Recording(self.daemon.process.pid, self.folder / f"recording-{next(self._numbers)}")

    def idle_recording(self) -> Recording:
        """The daemon signs its audit log when it likes, so this waits for a read with no step."""
        while True:
            before = [core.steps for core in self.api.GetStatus().cores]
            with self.recording() as recording:
                pass
            # A step that was preempted is not counted until it has ended.
            wait_for(lambda: all_asleep(self.daemon), "the daemon to rest")
            if before == [core.steps for core in self.api.GetStatus().cores]:
                return recording

    def import_files(self) -> None:
        """One key of each type, which is also its ID."""
        for key_type in records.KEY_TYPES:
            self.daemon.cli("key", "import", key_type, "-", input=pem_of(key_of(key_type)))
            self.needles.add_private_key(key_type, key_of(key_type))

    def import_copy(self, key_type: str) -> None:
        import_key(self.api, f"copy-{next(self._numbers)}", key_of(key_type))

    def sign_with_each_type(self) -> None:
        batch = [(name, os.urandom(32)) for name, size in BATCH_SIZES.items() for _ in range(size)]
        requests = [request_for(*each) for each in batch]
        results = self.api.SignBatch(requests=requests).results
        for (key_type, signed), result in zip(batch, results, strict=True):
            assert result.signature, result
            if key_type in records.CURVE_TYPES:
                self.signatures.append((key_type, signed, result.signature))

    @contextlib.contextmanager
    def signing_at_full_speed(self) -> Iterator[None]:
        """Keeps two batches waiting for each core."""
        done = Event()

        def sign() -> None:
            while not done.is_set():
                self.sign_with_each_type()

        callers = 2 * len(self.api.GetStatus().cores)
        with ThreadPoolExecutor(callers) as pool:
            futures = [pool.submit(sign) for _ in range(callers)]
            try:
                yield
            finally:
                done.set()
        for future in futures:
            future.result()

    def learn_store(self) -> list[records.Plain]:
        passphrase = self.passphrase_file.read_bytes().strip()
        return add_store(self.needles, self.daemon.folder / "keys.db", passphrase)

    def learn_from(self, recording: Recording, needles: Needles | None = None) -> None:
        with mapped(recording.path) as memory:
            (needles or self.needles).add_all_named_in(memory)

    def search(self, recording: Recording) -> list[Finding]:
        """For all that has been learnt, and for the nonce of every signature so far."""
        findings = recording.search(self.needles)
        keys = {name: records.plain_of(key_of(name)) for name in records.CURVE_TYPES}
        for start in range(0, len(self.signatures), NONCES_PER_SEARCH):
            nonces = Needles()
            for key_type, signed, signature in self.signatures[start : start + NONCES_PER_SEARCH]:
                nonces.add_signature(keys[key_type], signed, signature)
            findings += recording.search(nonces)
        return findings

    def exposed(self, recording: Recording) -> list[Finding]:
        """What a search finds, but for what the portable engine is known to show during a step."""
        findings = self.search(recording)
        return outside_the_arenas(recording, findings) if self.engine == "portable" else findings


def watch_from_birth(start_daemon, folder, engine: str) -> tuple[Watched, Recording]:
    """Also gives a recording from before the daemon's first instruction until it is ready."""
    skip_unless_runnable(engine)
    # A shell says through this pipe who it is, waits for a word, and becomes the daemon.
    gate = folder / "gate"
    os.mkfifo(gate)
    prefix = ["sh", "-c", 'echo $$ >"$0" && read -r _ <"$0" && exec "$@"', gate]
    with ThreadPoolExecutor(1) as pool:
        watched = pool.submit(Watched, start_daemon, folder, engine, prefix)
        with Recording(int(gate.read_text()), folder / "recording-birth") as recording:
            gate.write_text("go\n")
            return watched.result(), recording
