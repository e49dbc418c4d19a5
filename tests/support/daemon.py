"""Runs the built programs."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import grpc
import pytest

from support.api import ROOT, Api

BUILD = Path(os.environ.get("PUDICA_BUILD", ROOT / "build")).resolve()
PUDICAD = BUILD / "bin/pudicad"
PUDICA = BUILD / "bin/pudica"
CHANNEL_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.enable_http_proxy", 0),
]


def wait_for(condition, what, seconds=120):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def is_listening(path):
    """A Unix socket's file appears before the socket listens. This asks without connecting."""
    sockets = Path("/proc/net/unix").read_bytes().splitlines()
    return any(b" 00010000 " in each and each.endswith(b" " + bytes(path)) for each in sockets)


def free_port():
    """A loopback port that stays ours while no server listens on it.

    It lies below the kernel's own range, so no connection takes it. A name in the abstract socket
    namespace, held until this process ends, keeps other tests from it.
    """
    for port in random.SystemRandom().sample(range(20000, 32000), 1000):
        with (
            socket.socket(socket.AF_UNIX) as claim,
            socket.socket() as probe,
            contextlib.suppress(OSError),
        ):
            claim.bind(f"\0pudica-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise AssertionError("no port is free")


def fake_wall_clock(daemon):
    """From its next start, the daemon's wall clock is off by daemon.env["FAKETIME"]."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("faketime is not installed")
    daemon.env |= {"LD_PRELOAD": str(library), "DONT_FAKE_MONOTONIC": "1"}
    # A sanitized build would refuse to come second to faketime.
    daemon.env["ASAN_OPTIONS"] = daemon.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"


class Daemon:
    """A pudicad that keeps its files in `folder`.

    It runs as `--dev folder` with more `flags`. `config` is TOML, kept in folder/pudicad.toml and
    laid over what --dev implies. With dev=False it runs from `config` alone, which must put the
    socket at folder/pudica.sock, and starts sealed. `prefix` is a command to run it under.
    `build` has the programs.
    """

    def __init__(self, folder, *flags, config=None, dev=True, prefix=(), env=None, build=BUILD):
        self.build = build
        self.folder = Path(folder)
        self.socket = self.folder / "pudica.sock"
        self.endpoint = f"unix:{self.socket}"
        self.config = self.folder / "pudicad.toml"
        self.command = [*prefix, build / "bin/pudicad", *(["--dev", folder] if dev else []), *flags]
        if config is not None:
            self.config.write_text(config)
            self.command += ["--config", self.config]
        self.env = {**os.environ, "PUDICA_ENDPOINT": self.endpoint, **(env or {})}
        self.process = None
        self.api = None
        self._log = self.folder / "stderr"
        self._log.touch()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.env)
        wait_for(lambda: "ready on" in self.log or self.process.poll() is not None, "pudicad")
        assert self.process.poll() is None, self.log
        self.api = self.connect()
        return self

    def connect(self):
        """A new connection to the Unix socket."""
        return Api(grpc.insecure_channel(self.endpoint, CHANNEL_OPTIONS))

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.api:
            self.api.channel.close()
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def reload(self, config=None):
        """Sends SIGHUP, with a new config if one is given. Returns what the daemon logs."""
        if config is not None:
            self.config.write_text(config)
        seen = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reload" in self.log[seen:], "the reload")
        return self.log[seen:]

    def cli(self, *arguments, check=True, **options):
        """Runs `pudica` against this daemon. Its output is bytes unless text=True."""
        result = subprocess.run(
            [self.build / "bin/pudica", *arguments],
            capture_output=True,
            env=self.env,
            timeout=300,
            **options,
        )
        assert not check or result.returncode == 0, result.stderr
        return result
