"""Signing through the daemon, with its audit log, quotas and metrics on."""

import contextlib
import json
import re
import tempfile
import time
from functools import partial
from pathlib import Path

from leak.keys import pem_of
from support.daemon import PUDICA
from support.engines import BEST
from support.pki import Network, grant, port_of

from bench.engines import RATE, engine, openssl
from bench.measure import (
    OTHER_CPU,
    SIGNING_CPU,
    cpu_ns,
    daemon_on,
    in_background,
    memory_streaming,
    output_of,
    pinned,
    print_table,
)

KEY_TYPES = ["rsa-2048", "p256"]
# Counted on every call, and too high to refuse one.
QUOTA = '[[quota]]\nkeys = ["*"]\nrate = 1000000\nburst = 1000000\ndaily = 1000000000\n'
UNARY, BATCHED = ["--concurrency", 16], ["--concurrency", 2, "--batch", 32]
WAYS = {"unary": UNARY, "streamed": [*UNARY, "--stream"], "batched": BATCHED}


@contextlib.contextmanager
def daemon_with_keys(*cpus, config="", key_types=KEY_TYPES, **options):
    with daemon_on(*cpus, config=config + QUOTA, **options) as daemon:
        for key_type in key_types:
            daemon.api.CreateKey(id=key_type, type=key_type)
        yield daemon


def load_command(key_type, seconds, options, cpus):
    return [*pinned(*cpus), PUDICA, "bench", "--key", key_type, "--seconds", seconds, *options]


def load(plan, env, key_type, options, cpus=(SIGNING_CPU,)):
    command = load_command(key_type, plan.seconds, options, cpus)
    report = json.loads(output_of(*command, "--json", env=env))
    assert report["errors"] == 0 < report["verified"]
    return {figure: report[figure] for figure in (RATE, "p50_us")}


def over_tls(network, daemon):
    client = network.ca.issue("dns:bench")
    network.write("client.pem", client.pem)
    network.write("client.key", pem_of(client.key))
    files = {"CA": "ca.pem", "CERT": "client.pem", "KEY": "client.key"}
    env = {f"PUDICA_TLS_{name}": str(network.folder / file) for name, file in files.items()}
    return env | {"PUDICA_ENDPOINT": f"127.0.0.1:{port_of(daemon)}"}


def through_the_daemon(plan):
    """The client shares the daemon's cores, so its cost is in every figure."""
    both = (OTHER_CPU, SIGNING_CPU)
    with tempfile.TemporaryDirectory() as folder:
        network = Network(Path(folder))
        config = network.table + grant("dns:bench", "*", "use")
        with daemon_with_keys(SIGNING_CPU, config=config) as one, daemon_with_keys(*both) as two:
            routes = {"Unix": one.env, "TLS": over_tls(network, one)}
            found = {}
            for key_type in KEY_TYPES:
                turns = {"OpenSSL": partial(openssl, plan, key_type)}
                for route, env in routes.items():
                    for way, options in WAYS.items():
                        turns[f"{route} {way}"] = partial(load, plan, env, key_type, options)
                options = ["--concurrency", 4, "--batch", 32]
                turns["Two cores"] = partial(load, plan, two.env, key_type, options, both)
                found[key_type] = {name: each[RATE] for name, each in plan.medians(turns).items()}

    names = list(turns)
    rates = found.values()
    print_table(
        ["Way", *(cell for key_type in KEY_TYPES for cell in (f"{key_type}/s", "Ratio"))],
        [
            [name, *(x for of in rates for x in (of[name], of[name] / of["OpenSSL"]))]
            for name in names
        ],
    )
    plan.chart(
        "calls",
        f"Through the daemon ({BEST} engine), relative to OpenSSL on one core",
        ["Way", *KEY_TYPES],
        [
            [name.replace(" ", "\\n"), *(of[name] / of["OpenSSL"] for of in rates)]
            for name in names[1:]
        ],
    )


def lone_calls(plan, daemon, key_type):
    before = cpu_ns(daemon.process)
    figures = load(plan, daemon.env, key_type, ["--concurrency", 1])
    used_us = (cpu_ns(daemon.process) - before) / 1000
    return figures | {"daemon_us": used_us / (figures[RATE] * plan.seconds)}


def cost_of_a_call(plan):
    rows = []
    with daemon_with_keys(SIGNING_CPU) as daemon:
        for key_type in KEY_TYPES:
            found = plan.medians(
                {
                    "engine": partial(engine, plan, BEST, key_type),
                    "call": partial(lone_calls, plan, daemon, key_type),
                }
            )
            alone, call = 1e6 / found["engine"][RATE], found["call"]
            rows.append(
                [key_type, alone, call["p50_us"], call["p50_us"] - alone, call["daemon_us"] - alone]
            )
    print_table(["Key", "Engine (µs)", "Call, p50 (µs)", "Difference", "The daemon's part"], rows)


def beside(neighbour, measure):
    with neighbour():
        time.sleep(0.5)
        return measure()


def with_neighbours(plan):
    """Each neighbour has a core of its own: what is shared is the cache and the memory."""

    def sorting():
        with tempfile.NamedTemporaryFile("r") as report:
            options = ["--timeout", plan.seconds, "--metrics", "--yaml", report.name]
            output_of(*pinned(OTHER_CPU), "stress-ng", "--radixsort", 1, *options)
            return {RATE: float(re.search(r"per-second-real-time: ([\d.]+)", report.read())[1])}

    with daemon_with_keys(SIGNING_CPU) as daemon:
        signing = partial(load, plan, daemon.env, "rsa-2048", BATCHED)
        peer = partial(openssl, plan, "rsa-2048")
        streamer = partial(memory_streaming, OTHER_CPU)
        command = load_command("rsa-2048", 600, BATCHED, [SIGNING_CPU])
        pairs = {
            "Pudica's RSA-2048, beside memory streaming": (signing, streamer),
            "OpenSSL's RSA-2048, beside memory streaming": (peer, streamer),
            "Sorts, beside Pudica": (sorting, partial(in_background, *command, env=daemon.env)),
        }
        rows = []
        for name, (measure, neighbour) in pairs.items():
            found = plan.medians({"alone": measure, "beside": partial(beside, neighbour, measure)})
            alone, disturbed = found["alone"][RATE], found["beside"][RATE]
            rows.append([name, alone, disturbed, disturbed / alone])
    print_table(["Rate a second", "Alone", "Beside", "Ratio"], rows)


def idle(plan):
    seconds = 10 * plan.seconds
    with daemon_with_keys(OTHER_CPU, SIGNING_CPU) as daemon:
        process = Path(f"/proc/{daemon.process.pid}")

        time.sleep(2)
        before = cpu_ns(daemon.process)
        time.sleep(seconds)
        used = (cpu_ns(daemon.process) - before) / seconds / 1e7
        resident = int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) / 1024
    print_table(["Daemon", "CPU (%)", "Resident (MiB)"], [["Idle, two cores", used, resident]])
