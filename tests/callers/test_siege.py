"""Every abuse at once, from callers with and without grants, over the socket and TLS."""

import contextlib
import itertools
import socket
import time

import pytest
from support.api import Stream, pb
from support.daemon import free_port

from callers.abuses import ABUSES

SIGN = {"key": {"id": "k"}, "data": b""}


@pytest.mark.parametrize("seconds", [10, pytest.param(300, marks=pytest.mark.long)])
def test_a_caller_within_its_quota_has_no_error(target_with, seconds):
    metrics_port = free_port()
    target = target_with(
        f'metrics = "127.0.0.1:{metrics_port}"\n'
        '[[quota]]\nidentities = ["dns:polite"]\nrate = 100\n'
    )
    stream = Stream(target.polite)
    assert stream.sign(**SIGN).signature
    # Abuses that soon get their sender barred would keep it from the rest, so another sends them.
    barring = ["endless_headers", "rapid_resets", "empty_frames"]
    rest = [name for name in ABUSES if name not in barring]
    waits = []
    with contextlib.ExitStack() as siege:
        for _ in range(100):
            siege.enter_context(socket.create_connection(("127.0.0.1", metrics_port)))
        groups = [rest[::2], rest[1::2], barring]
        for transport, granted, names in itertools.product(
            ["socket", "tls"], [True, False], groups
        ):
            another = names is barring
            siege.enter_context(
                target.abused(names, transport, granted, seconds + 120, 0.1, another)
            )
        end = time.monotonic() + seconds
        while (began := time.monotonic()) < end:
            assert target.polite.raw.Sign(pb.SignRequest(**SIGN), timeout=60).signature
            waits.append(time.monotonic() - began)
            if len(waits) % 20 == 0:
                assert target.network.connect(target.daemon, "dns:polite").Sign(**SIGN).signature
                assert target.daemon.connect().Sign(**SIGN).signature
            if len(waits) < 100:  # The stream has a deadline of its own.
                assert stream.sign(**SIGN).signature
            time.sleep(0.05)
        assert target.hits() and not target.hits(identity="dns:polite")
        peak = target.peak_mib()
        hits = {bound: target.hits(bound=bound) for bound in ("memory", "no_grant", "parsing_time")}
        target.daemon.process.terminate()
        stopping = time.monotonic()
        assert target.daemon.process.wait(20) == 0, target.daemon.log
        stopped = time.monotonic() - stopping
    stream.close()
    print(
        f"{len(waits)} calls, median {sorted(waits)[len(waits) // 2]:.3f} s, longest "
        f"{max(waits):.1f} s; peak {peak:.0f} MiB; stopped in {stopped:.1f} s; {hits}"
    )
    assert peak < 300
