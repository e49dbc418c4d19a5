"""Measures Pudica beside its peers, pinned and with interleaved repeats, and prints Markdown."""

import argparse
import subprocess
import sys
from pathlib import Path

from bench import calls, engines, generation, https, outside, pods, prediction, rates
from bench.measure import Plan, describe_host

SECTIONS = {
    "rates": rates.beside_peers,
    "engines": engines.without_avx512,
    "prediction": prediction.avx512_on_zen5,
    "steps": engines.step_lengths,
    "generation": generation.beside_openssl,
    "calls": calls.through_the_daemon,
    "latency": calls.cost_of_a_call,
    "outside": outside.beside_the_release,
    "neighbours": calls.with_neighbours,
    "idle": calls.idle,
    "https": https.handshakes,
    "pods": pods.beside_plain_clang,
}
# These are programs of their own, with options of their own.
PROGRAMS = ["pkcs11", "store", "overload", "cluster"]


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    names = [*SECTIONS, *PROGRAMS]
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--repeats", type=int, default=3, help="of each measurement")
    parser.add_argument("--seconds", type=int, default=1, help="of each repeat")
    parser.add_argument("--openssl", default="openssl", help="the peer; use 3.1 or later")
    parser.add_argument("--charts", type=Path, metavar="DIR", help="where to draw the charts")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(names):
        parser.error(f"there is no section {unknown.pop()}; choose from {', '.join(names)}")

    plan = Plan(arguments.repeats, arguments.seconds, arguments.openssl, arguments.charts)
    print(describe_host(plan))
    for name in arguments.sections or names:
        print(f"\n## {name}\n", flush=True)
        if name in SECTIONS:
            SECTIONS[name](plan)
        else:
            subprocess.run([sys.executable, "-m", f"bench.{name}"], check=True)


main()
