"""Each key type on the best engine, alone and through the daemon, beside its peers on one core."""

from functools import partial

from support.engines import BEST

from bench.calls import daemon_with_keys, load
from bench.engines import KEY_TYPES, RATE, crypto_mb, engine, openssl
from bench.measure import HAS_AVX512, SIGNING_CPU, print_table

GROUP = 8
BATCHED = ["--concurrency", 2, "--batch", 128]
RATIOS = ["One at a time", "Eight at once", "Through the daemon", "crypto_mb"]


def rates_of(plan, daemon, key_type):
    turns = {
        "OpenSSL": partial(openssl, plan, key_type),
        "One at a time": partial(engine, plan, BEST, key_type),
        "Eight at once": partial(engine, plan, BEST, key_type, at_once=GROUP),
        "Through the daemon": partial(load, plan, daemon.env, key_type, BATCHED),
    }
    if HAS_AVX512 and key_type != "secp256k1":
        turns["crypto_mb"] = partial(crypto_mb, plan, key_type)
    return plan.medians(turns)


def beside_peers(plan):
    rows, bars = [], []
    with daemon_with_keys(SIGNING_CPU, key_types=KEY_TYPES) as daemon:
        for key_type in KEY_TYPES:
            found = rates_of(plan, daemon, key_type)
            peer = found["OpenSSL"][RATE]
            ratios = [found[name][RATE] / peer if name in found else "" for name in RATIOS]
            rows.append([key_type, peer, *ratios, found["Eight at once"]["step_p999_us"]])
            bars.append([key_type, *ratios[:3]])
    print(f"The {BEST} engine, as ratios to OpenSSL.\n")
    print_table(["Key", "OpenSSL/s", *RATIOS, "Step p99.9 (µs)"], rows)
    plan.chart("rates", "Signatures a second, relative to OpenSSL", ["Key", *RATIOS[:3]], bars)
