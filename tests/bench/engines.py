"""The engines alone, with blinding and the fault check, beside the fastest OpenSSL at hand."""

import json
import re
import sys
from functools import partial

from support.daemon import BUILD
from support.engines import BEST, RUNNABLE

from bench.measure import HAS_AVX512, SIGNING_CPU, output_of, pinned, print_table

KEY_TYPES = ["rsa-2048", "rsa-3072", "rsa-4096", "p256", "p384", "p521", "secp256k1", "ed25519"]
DEFAULT_STEP_US = 50
# Clears AVX-512 F, DQ, IFMA, BW and VL from what OpenSSL sees of CPUID leaf 7.
WITHOUT_AVX512 = {"OPENSSL_ia32cap": ":~0xc0230000"}
RATE = "ops_per_second"


def engine(plan, name, key_type, step_us=DEFAULT_STEP_US, at_once=1):
    command = [BUILD / "tests/bin/engine_bench", name, key_type, plan.seconds, step_us, at_once]
    return json.loads(output_of(*pinned(SIGNING_CPU), *command))


def crypto_mb(plan, key_type):
    command = [sys.executable, "-m", "bench.crypto_mb_rate", key_type, plan.seconds]
    libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
    return {RATE: float(output_of(*pinned(SIGNING_CPU), *command, env=libraries))}


def openssl(plan, key_type, env=None):
    """No one build is the fastest at everything, and `openssl speed` lacks secp256k1."""
    library = [sys.executable, "-m", "bench.library_rate", key_type, plan.seconds]
    rates = [float(output_of(*pinned(SIGNING_CPU), *library, env=env))]
    if key_type != "secp256k1":
        algorithm = f"ecdsa{key_type}" if key_type.startswith("p") else key_type.replace("-", "")
        command = [plan.openssl, "speed", "-mr", "-seconds", plan.seconds, algorithm]
        report = output_of(*pinned(SIGNING_CPU), *command, env=env)
        rates.append(float(re.search(r"^\+F[246]:\d+:\d+:(?:Ed\w+:)?([\d.]+)", report, re.M)[1]))
    return {RATE: max(rates)}


def without_avx512(plan):
    """The peer is OpenSSL on a CPU that would need these engines."""
    masked = WITHOUT_AVX512 if HAS_AVX512 else None
    names = ["avx2", "avx2-without-vaes"] * ("avx2" in RUNNABLE) + ["portable"]
    rows = []
    for key_type in KEY_TYPES:
        turns = {name: partial(engine, plan, name, key_type) for name in names}
        found = plan.medians(turns | {"peer": partial(openssl, plan, key_type, masked)})
        peer = found["peer"][RATE]
        rows.append([key_type, peer, *(found[name][RATE] / peer for name in names)])
    print_table(["Key", "OpenSSL/s", *names], rows)


def step_lengths(plan):
    lengths = [5, 10, 25, DEFAULT_STEP_US, 200, 1_000_000]
    found = plan.medians({us: partial(engine, plan, BEST, "rsa-2048", us) for us in lengths})
    unsplit = found[lengths[-1]][RATE]
    print_table(
        ["step_us", f"RSA-2048/s ({BEST})", "Of one step", "Steps", "Step p50 (µs)"],
        [
            [us, each[RATE], each[RATE] / unsplit, round(each["steps"]), each["step_p50_us"]]
            for us, each in found.items()
        ],
    )
