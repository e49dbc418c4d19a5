"""Making RSA keys through the daemon, beside OpenSSL on the same core."""

import os
import time
from functools import partial

from cryptography.hazmat.backends.openssl import backend
from cryptography.hazmat.primitives.asymmetric import rsa

from bench.measure import SIGNING_CPU, cpu_ns, daemon_on, output_of, pinned, print_table

# One key can take ten times as long as another, so only the mean of many says anything.
KEYS_PER_REPEAT = 20


def in_daemon(daemon, bits):
    before = cpu_ns(daemon.process)
    daemon.api.CreateKey(id=os.urandom(8).hex(), type=f"rsa-{bits}")
    return (cpu_ns(daemon.process) - before) / 1e6


def in_program(plan, bits):
    before = os.times()
    output_of(*pinned(SIGNING_CPU), plan.openssl, "genrsa", bits)
    return 1e3 * (os.times().children_user - before.children_user)


def in_library(bits):
    before = time.process_time()
    rsa.generate_private_key(65537, bits)
    return 1e3 * (time.process_time() - before)


def beside_openssl(plan):
    rows, count = [], KEYS_PER_REPEAT * plan.repeats
    with daemon_on(SIGNING_CPU) as daemon:
        for bits in (2048, 3072, 4096):
            makers = [partial(in_daemon, daemon), partial(in_program, plan), in_library]
            turns = [[make(bits) for make in makers] for _ in range(count)]
            ours, *peers = (sum(times) / count for times in zip(*turns, strict=True))
            rows.append([f"rsa-{bits}", ours, *peers, ours / min(peers)])
    library = " ".join(backend.openssl_version_text().split()[:2])
    print(f"Milliseconds of CPU time, as means of {count} keys.\n")
    print_table(["Key", "Pudica", "`openssl genrsa`", library, "Of the faster"], rows)
