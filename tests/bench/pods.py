"""Mbed TLS's RSA-2048 in a pod, beside the same program from plain Clang."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from leak.keys import key_of, pem_of
from peapods.building import PROGRAMS, PUDICA_CC, Mbedtls
from peapods.service import OAEP, Service

from bench.measure import CPUINFO, SIGNING_CPU, pinned, print_table

PLAIN = "Plain Clang"
OFF = {"PUDICA_POD_TRANSACTIONS": "off"}
WAYS = {
    PLAIN: {},
    "Pod, no splits": OFF,
    **{f"Pod, split at {us} µs": OFF | {"PUDICA_POD_STEP_US": us} for us in ("400", "100", "25")},
}
if " rtm " in CPUINFO:
    WAYS["Pod, as transactions"] = {"PUDICA_POD_TRANSACTIONS": "require"}
# Turns this short keep a change in the host's speed out of the ratios.
OPERATIONS_PER_TURN = 5


def rows_for(services, operation, given, seconds):
    times = {name: [] for name in services}
    steps = {name: service.status().steps for name, service in services.items()}
    end = time.monotonic() + seconds * len(services)
    while time.monotonic() < end:
        for name, service in services.items():
            taken = service.ask("time", operation, OPERATIONS_PER_TURN, given.hex())
            times[name].append(int(taken) / OPERATIONS_PER_TURN / 1000)
    for name, service in services.items():
        ratio = statistics.median(a / b for a, b in zip(times[name], times[PLAIN], strict=True))
        each = (service.status().steps - steps[name]) / (len(times[name]) * OPERATIONS_PER_TURN)
        yield [name, operation, statistics.median(times[name]), ratio, round(each)]


def beside_plain_clang(plan):
    if not PUDICA_CC.exists():
        print("Not run: pudica-cc is not built.")
        return
    key = key_of("rsa-2048")
    inputs = {"sign": bytes(32), "decrypt": key.public_key().encrypt(b"a message", OAEP)}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "key").write_bytes(pem_of(key))
        plain = Mbedtls(protected=False).build(folder / "plain", PROGRAMS / "rsa_service.c")
        pods = Mbedtls().build(folder / "pods", PROGRAMS / "rsa_service.c")
        services = {}
        for name, env in WAYS.items():
            command = [*pinned(SIGNING_CPU), plain if name == PLAIN else pods, folder / "key"]
            services[name] = stack.enter_context(Service(command, key.public_key(), env))
            services[name].work()
        seconds = plan.repeats * plan.seconds
        rows = [row for each in inputs.items() for row in rows_for(services, *each, seconds)]
    print_table(["Build", "Operation", "µs", "Time beside plain", "Steps"], rows)
