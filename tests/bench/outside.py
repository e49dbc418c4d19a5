"""What a P-256 signature costs outside the engine, beside the first release."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from support.daemon import BUILD
from support.release import RELEASE, built_checkout

from bench.calls import BATCHED, UNARY, daemon_with_keys, load_command
from bench.measure import HAS_AVX512, OTHER_CPU, SIGNING_CPU, pinned, print_table

TICK_US = 1e6 / os.sysconf("SC_CLK_TCK")
THREADS = 16
TURN_SECONDS = 0.1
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
    "group": "Mean group",
}


def usage(daemon):
    """The key threads run only the engine in user mode, so of them only system time counts."""
    used = Counter()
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


def take_turns(clients):
    """One runs at a time, briefly, since the host's speed drifts. Returns their CPU time."""
    for client in clients.values():
        os.kill(client.pid, signal.SIGSTOP)
    client_us = {}
    while running := [name for name in clients if name not in client_us]:
        for name in running:
            client = clients[name]
            os.kill(client.pid, signal.SIGCONT)
            time.sleep(TURN_SECONDS)
            os.kill(client.pid, signal.SIGSTOP)
            ended, status, used = os.wait4(client.pid, os.WNOHANG)
            if ended:
                client.returncode = os.waitstatus_to_exitcode(status)
                client_us[name] = 1e6 * (used.ru_utime + used.ru_stime)
    return client_us


def per_signature(daemons, command):
    work = {name: work_done(daemon) for name, daemon in daemons.items()}
    used = {name: usage(daemon) for name, daemon in daemons.items()}
    env = os.environ | {"PUDICA_CLIENT_CONFIG": os.devnull}
    with contextlib.ExitStack() as stack:
        clients = {}
        for name, daemon in daemons.items():
            client = subprocess.Popen(
                map(str, command),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=env | daemon.env,
            )
            clients[name] = stack.enter_context(client)
            stack.callback(client.kill)
        client_us = take_turns(clients)
        outputs = {name: client.stdout.read() for name, client in clients.items()}
    figures = {}
    for name, daemon in daemons.items():
        assert clients[name].returncode == 0
        spent = usage(daemon) - used[name] + Counter(client_us=client_us[name])
        operations, groups = (a - b for a, b in zip(work_done(daemon), work[name], strict=True))
        figures[name] = {figure: total / operations for figure, total in spent.items()}
        figures[name]["group"] = operations / groups if groups else 0
        figures[name]["p50_us"] = median_latency(outputs[name]) if "--json" in command else 0
    return figures


def median_latency(output):
    report = json.loads(output)
    assert report["errors"] == 0 < report["verified"]
    return report["p50_us"]


def each_way(plan):
    seconds = 5 * plan.seconds  # System time comes in ticks.
    commands = {
        way: [*load_command("p256", seconds, options, [SIGNING_CPU]), "--json"]
        for way, options in WAYS.items()
    }
    pkcs11 = [BUILD / "tests/bin/pkcs11_rate", BUILD / "lib/libpudica-pkcs11.so", "p256"]
    commands[f"PKCS#11, {THREADS} threads"] = [*pinned(OTHER_CPU), *pkcs11, seconds, THREADS]
    with contextlib.ExitStack() as stack:
        daemons = {
            name: stack.enter_context(daemon_with_keys(SIGNING_CPU, build=build, engine=ENGINE))
            for name, build in {RELEASE: built_checkout() / "build", "today": BUILD}.items()
        }
        return {way: per_signature(daemons, command) for way, command in commands.items()}


def beside_the_release(plan):
    """Today's clients call both daemons, on their core. All figures but the latency are CPU time or
    counts for one signature. Where a process's code lands matters, so each repeat has new ones."""
    repeats = [each_way(plan) for _ in range(plan.repeats)]
    rows = []
    for way in repeats[0]:
        runs = [repeat[way] for repeat in repeats]
        ratios = [run["today"]["daemon_us"] / run[RELEASE]["daemon_us"] for run in runs]
        spread = [statistics.median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"]
        for name, share in {RELEASE: ["", ""], "today": spread}.items():
            cells = [statistics.median(run[name][each] for run in runs) or "" for each in FIGURES]
            rows.append([f"{way}, {name}", *share, *cells])
    print_table(["P-256", f"Of {RELEASE}'s cost", "Range", *FIGURES.values()], rows)
