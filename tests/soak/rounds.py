"""Rounds of load, in each of which something changes while calls are in flight."""

import collections
import concurrent.futures
import http.client
import random
import signal
import time

from support import store
from support.daemon import free_port

from soak.caller import Caller, Episodes
from soak.keyring import Keyring
from soak.usage import usage_of

CALLERS = 2


def config(metrics_port, number):
    """Small audit files, so that they are closed and pruned. Quotas that count but never refuse."""
    return f"""
        metrics = "127.0.0.1:{metrics_port}"
        audit.file_kib = 4096
        audit.keep_files = 4
        limits.queue_ms = 60000
        {store.config()}
        [[quota]]
        identities = ["*"]
        rate = {1_000_000 + number}
        [[quota]]
        keys = ["key-*"]
        in_flight = {10_000 + number}
    """


class Soak:
    """`connect(daemon)` gives the callers their connections."""

    def __init__(self, start_daemon, round_size, connect=lambda daemon: daemon.connect(), env=None):
        self._port = free_port()
        self.daemon = start_daemon(dev=False, config=config(self._port, 0), env=env)
        store.init(self.daemon)
        self._round_size = round_size
        self._round = 0
        self._outages, self._rotations = Episodes(), Episodes()
        self._events = collections.Counter()
        self._random = random.Random(0)
        self._keyring = Keyring(self.daemon, self._random, self._events)
        self._callers = [
            Caller(
                lambda: connect(self.daemon),
                self._keyring.changing,
                self._outages,
                self._rotations,
                random.Random(number + 1),
            )
            for number in range(CALLERS)
        ]

    @property
    def tally(self):
        return sum((caller.tally for caller in self._callers), self._events)

    def run(self, rounds, event=None, every=1):
        """Has `event` happen in every so many rounds. Returns the daemon's usage after each."""
        samples = []
        with concurrent.futures.ThreadPoolExecutor(CALLERS) as pool:
            for number in range(rounds):
                share = self._round_size // CALLERS
                names = self._keyring.names()
                work = [pool.submit(caller.work, share, *names) for caller in self._callers]
                time.sleep(self._random.uniform(0, 0.02))
                if event and number % every == every // 2:
                    event()
                self._routine()
                for each in work:
                    each.result()
                samples.append(usage_of(self.daemon.process.pid))
        return samples

    def _routine(self):
        self._round += 1
        self._keyring.change(self._round)
        if self._round % 5 == 0:
            assert "fail" not in self.daemon.reload(config(self._port, self._round))
            self._events["reload"] += 1
        if self._round % 7 == 0:
            scraper = http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)
            scraper.request("GET", "/metrics")
            assert b"pudica_" in scraper.getresponse().read()
            scraper.close()

    def rotate(self):
        with self._rotations:
            self.daemon.cli("store", "rotate", input=store.lines(store.PASSPHRASE))
        self.daemon.api.Backup()
        self._events["rotation"] += 1

    def interrupt(self):
        """A stop, a crash and a seal take turns."""
        kind = ("SIGTERM", "SIGKILL", "seal")[self._outages.edges // 2 % 3]
        with self._keyring.changing, self._outages:
            if kind == "seal":
                self.daemon.cli("seal")
            else:
                status = self.daemon.stop(signal.Signals[kind])
                assert status == (0 if kind == "SIGTERM" else -signal.SIGKILL), self.daemon.log
                self.daemon.start()
            store.unseal(self.daemon)
        self._events[kind] += 1

    def finish(self):
        """Checks what the soak has left on disk."""
        for caller in self._callers:
            caller.close()
        self.daemon.cli("store", "verify")
        key = self.daemon.folder / "audit.pem"
        key.write_bytes(self.daemon.cli("audit", "key").stdout)
        assert self.daemon.stop() == 0, self.daemon.log
        self.daemon.cli("audit", "verify", "--key", key, self.daemon.folder / "audit")
