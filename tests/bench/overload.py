"""Goodput, memory and fairness under ten times the load that one signing core can carry."""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

from leak.keys import key_of, pem_of
from support.daemon import BUILD, Daemon
from support.keys import import_key
from support.pki import Network, grant, port_of


class Bench:
    def __init__(self, folder, connections):
        self.folder, self.connections = folder, connections
        self.network = Network(folder)
        signing, *others = sorted(os.sched_getaffinity(0))
        config = self.network.table + grant("dns:*", "*", "use")
        self.daemon = Daemon(folder, "--cores", str(signing), config=config).start()
        os.sched_setaffinity(0, others or [signing])
        for key_type in ("rsa-4096", "p256"):
            import_key(self.daemon.api, key_type, key_of(key_type))

    def identity(self, name):
        holder = self.network.ca.issue(f"dns:{name}")
        self.network.write(name, pem_of(holder.key) + holder.pem)
        return self.folder / name

    def offer(self, names, rate, seconds, key="rsa-4096", connections=1):
        """Returns once the client is connected, with a function that waits for its figures."""
        words = [port_of(self.daemon), self.folder / "ca.pem", key, connections, rate, seconds]
        command = [BUILD / "tests/bin/overload_client", *words, *map(self.identity, names)]
        client = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        assert client.stdout.readline() == "connected\n"
        return lambda: json.loads(client.communicate()[0])

    def flood(self, names, peak, seconds):
        return self.offer(names, 10 * peak, seconds, connections=self.connections)

    def peak(self, seconds):
        flags = ["--key", "rsa-4096", "--seconds", str(seconds), "--concurrency", "4", "--json"]
        return json.loads(self.daemon.cli("bench", *flags).stdout)["ops_per_second"]

    def memory_mib(self):
        status = Path(f"/proc/{self.daemon.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def measure(bench, seconds):
    """Yields what was measured, the result, the target, and whether that is met."""
    peak = bench.peak(seconds / 6)
    yield "Peak, RSA-4096 on one core", f"{peak:.0f} a second", "", True

    many = [f"flood-{i}" for i in range(bench.connections)]
    for who, names in [("one identity", ["flood"]), ("an identity each", many)]:
        result = bench.flood(names, peak, seconds)()
        share = result["goodput"] / peak
        what = f"Goodput at ten times the peak, {bench.connections} connections, {who}"
        figures = f"{share:.0%} ({result['shed']} shed, {result['failed']} failed)"
        yield what, figures, "over 85%", share > 0.85

    rate = peak / 10
    quota = f'[[quota]]\nidentities = ["dns:polite"]\nrate = {2 * rate}\n'
    bench.daemon.reload(bench.daemon.config.read_text() + quota)
    for key, target in [("rsa-4096", "at most 5 times"), ("p256", "")]:
        quiet = bench.offer(["polite"], rate, seconds / 2, key)()
        flood = bench.flood(["flood"], peak, seconds / 2 + 1)
        beside = bench.offer(["polite"], rate, seconds / 2, key)()
        flood()
        errors, ratio = beside["shed"] + beside["failed"], beside["p99_ms"] / quiet["p99_ms"]
        yield f"Errors of a {key} client within its quota, beside the flood", errors, 0, not errors
        figures = f"{beside['p99_ms']:.1f} ms, {ratio:.1f} times the quiet one"
        yield "Its p99", figures, target, ratio <= 5 or not target

    memory = bench.memory_mib()
    yield "The daemon's most memory", f"{memory:.0f} MiB", "under 256 MiB", memory < 256


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of each flood")
    parser.add_argument("--connections", type=int, default=1000)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        bench = Bench(Path(folder), arguments.connections)
        try:
            print("| Measure | Result | Target |\n| --- | --- | --- |")
            for what, result, target, met in measure(bench, arguments.seconds):
                print(f"| {what} | {result} | {target}{'' if met else ': MISSED'} |", flush=True)
        finally:
            bench.daemon.stop()


if __name__ == "__main__":
    main()
