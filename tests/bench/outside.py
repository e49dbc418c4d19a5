"""What a P-256 signature costs outside the engine, beside the first release."""

import contextlib
import json
import os
import resource
from collections import Counter
from functools import partial
from pathlib import Path

from support.daemon import BUILD
from support.release import RELEASE, built_checkout

from bench.calls import BATCHED, UNARY, daemon_with_keys, load_command
from bench.measure import HAS_AVX512, OTHER_CPU, SIGNING_CPU, output_of, pinned, print_table

TICK_US = 1e6 / os.sysconf("SC_CLK_TCK")
THREADS = 16
# The best that both have.
ENGINE = "registers" if HAS_AVX512 else "portable"
WAYS = {
    "Batches of 32": BATCHED,
    "Batches of 128": ["--concurrency", 2, "--batch", 128],
    "A lone call": ["--concurrency", 1],
    "Unary, 16 in flight": UNARY,
    "Streamed": [*UNARY, "--stream"],
}
FIGURES = {
    "daemon_us": "Daemon (µs)",
    "client_us": "Client (µs)",
    "switches": "Daemon's switches",
    "p50_us": "Call, p50 (µs)",
}


def usage(daemon):
    """The key threads run only the engine in user mode, so of them only system time counts."""
    client = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = Counter(client_us=1e6 * (client.ru_utime + client.ru_stime))
    for thread in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        ran_ns, _, turns = map(int, (thread / "schedstat").read_text().split())
        name, fields = (thread / "stat").read_text().rsplit(") ", 1)
        is_key_thread = "(pudica-key-" in name
        used["daemon_us"] += int(fields.split()[12]) * TICK_US if is_key_thread else ran_ns / 1000
        used["switches"] += turns
    return used


def work_done(daemon):
    done = Counter()
    for sample in daemon.api.GetMetrics().samples:
        done[sample.name] += sample.value
    return done["pudica_core_operations_total"], done["pudica_core_groups_total"]


def per_signature(daemon, run_client):
    operations, groups = work_done(daemon)
    before = usage(daemon)
    figures = run_client(daemon.env)
    used = usage(daemon) - before
    operations, groups = (
        a - b for a, b in zip(work_done(daemon), (operations, groups), strict=True)
    )
    figures |= {name: used[name] / operations for name in FIGURES if name != "p50_us"}
    return figures | {"group": operations / groups if groups else 0}


def command_line(seconds, options, env):
    command = load_command("p256", seconds, options, [SIGNING_CPU])
    report = json.loads(output_of(*command, "--json", env=env))
    assert report["errors"] == 0 < report["verified"]
    return {"p50_us": report["p50_us"]}


def pkcs11_threads(seconds, env):
    program = [BUILD / "tests/bin/pkcs11_rate", BUILD / "lib/libpudica-pkcs11.so", "p256"]
    env = env | {"PUDICA_CLIENT_CONFIG": os.devnull}
    output_of(*pinned(OTHER_CPU), *program, seconds, THREADS, env=env)
    return {}


def beside_the_release(plan):
    """Today's clients call both daemons, on their core. All figures but the latency are CPU time or
    counts for one signature, so they hold on a busy host."""
    seconds = 3 * plan.seconds  # System time comes in ticks.
    clients = {way: partial(command_line, seconds, options) for way, options in WAYS.items()}
    clients[f"PKCS#11, {THREADS} threads"] = partial(pkcs11_threads, seconds)
    rows = []
    with contextlib.ExitStack() as stack:
        daemons = {
            name: stack.enter_context(daemon_with_keys(SIGNING_CPU, build=build, engine=ENGINE))
            for name, build in {RELEASE: built_checkout() / "build", "today": BUILD}.items()
        }
        for way, client in clients.items():
            found = plan.medians(
                {name: partial(per_signature, daemon, client) for name, daemon in daemons.items()}
            )
            for name, of in found.items():
                ratio = of["daemon_us"] / found[RELEASE]["daemon_us"]
                cells = [of.get(figure, "") for figure in FIGURES]
                rows.append([f"{way}, {name}", ratio, *cells, of["group"] or ""])
    print_table(["P-256", f"Of {RELEASE}'s cost", *FIGURES.values(), "Mean group"], rows)
