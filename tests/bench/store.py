"""How the store scales from 10,000 to 100,000 keys, and what its checks cost a signature."""

import argparse
import concurrent.futures
import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.daemon import Daemon
from support.store import assert_signs

from bench.measure import OTHER_CPU, SIGNING_CPU, pinned, print_table

SAMPLES = 200


def name_of(number):
    """Spread over the whole tree, as real names are."""
    return f"key-{number * 2654435761 % 2**32:08x}"


def grow(folder, have, want):
    daemon = Daemon(folder).start()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for start in range(have, want, 1000):
            names = map(name_of, range(start, min(start + 1000, want)))
            list(pool.map(lambda name: daemon.api.CreateKey(id=name, type="p256"), names))
            print(f"\rMaking keys: {start:,} of {want:,}", end="", file=sys.stderr)
    print(file=sys.stderr)
    daemon.stop()
    shutil.rmtree(Path(folder) / "audit")


def microseconds(work, arguments):
    times = []
    for argument in arguments:
        start = time.perf_counter()
        work(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def sign_with_every_key(api, size):
    for start in range(0, size, 500):
        numbers = range(start, min(start + 500, size))
        requests = [{"key": {"id": name_of(number)}, "data": b""} for number in numbers]
        assert all(result.signature for result in api.SignBatch(requests=requests).results)


def store_work_while_signing(daemon):
    """The engine's operations that were not signatures, and the pages read, for 100 signatures."""

    def totals():
        pages = (s.value for s in daemon.api.GetMetrics().samples if "store_page_loads" in s.name)
        return sum(core.operations for core in daemon.api.GetStatus().cores), sum(pages)

    before = totals()
    report = json.loads(
        daemon.cli("bench", "--key", name_of(0), "--seconds", "2", "--batch", "32", "--json").stdout
    )
    operations, pages = (now - then for now, then in zip(totals(), before, strict=True))
    signatures = report["operations"]
    return {
        "Signatures a second, one P-256 key": report["ops_per_second"],
        "Other engine operations per 100 signatures": 100 * (operations - signatures) / signatures,
        "Pages read per 100 signatures": 100 * pages / signatures,
    }


def measure(folder, size, seed):
    names = [
        name_of(number)
        for number in random.Random(seed).sample(range(size), min(size, 3 * SAMPLES))
    ]
    daemon = Daemon(folder, "--cores", str(SIGNING_CPU), prefix=pinned(OTHER_CPU, SIGNING_CPU))
    figures = {"Start-up and unseal, ms": microseconds(Daemon.start, [daemon]) / 1000}
    api = daemon.api
    tokens = [""]
    while len(tokens) < 5 and (
        token := api.ListKeys(page_token=tokens[-1], page_size=size // 100).next_page_token
    ):
        tokens.append(token)
    figures |= {
        "First lookup of a key, µs": microseconds(
            lambda name: api.GetKey(key={"id": name}), names[::3]
        ),
        "Update, µs": microseconds(
            lambda name: api.UpdateKey(key={"id": name}, burst=seed + 1000), names[1::3]
        ),
        "Page of 100 keys, µs": microseconds(
            lambda token: api.ListKeys(page_token=token), tokens * 4
        ),
    }
    figures |= store_work_while_signing(daemon)
    assert_signs(daemon, api.GetKey(key={"id": names[2]}).key)
    if seed == 0:
        sign_with_every_key(api, size)
        api.VerifyStore()
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        figures["Peak memory after using every key, MiB"] = peak
    daemon.stop()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=100_000, help="in the larger store")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    sizes = arguments.keys // 10, arguments.keys

    with tempfile.TemporaryDirectory(prefix="pudica-") as disk:
        # The stores are filled in memory, which is quicker, and measured on the disk.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
            for have, size in zip((0, sizes[0]), sizes, strict=True):
                grow(memory, have, size)
                shutil.copytree(memory, f"{disk}/{size}")
        runs = {size: [] for size in sizes}
        for seed in range(arguments.repeats):
            for size in sizes:
                runs[size].append(measure(f"{disk}/{size}", size, seed))

    rows = []
    for figure in runs[sizes[0]][0]:
        small, large = (
            statistics.median(run[figure] for run in runs[size] if figure in run) for size in sizes
        )
        rows.append([figure, small, large, "" if "per 100" in figure else large / small])
    print_table(["", *(f"{size:,} keys" for size in sizes), "Ratio"], rows)


if __name__ == "__main__":
    main()
