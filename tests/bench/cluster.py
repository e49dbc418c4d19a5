"""Measures two nodes on a three-member etcd, all on loopback, and prints a Markdown table."""

import base64
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path

import grpc
from cluster.etcd import Etcd
from support.daemon import Daemon

KEYS = 200


def start_node(stack: contextlib.ExitStack, folder: Path, *flags: str) -> Daemon:
    folder.mkdir()
    (folder / "passphrase").write_text("benchmark\n")
    node = Daemon(folder, *flags).start()
    stack.callback(node.stop)
    return node


def creations_per_second(node: Daemon) -> float:
    start = time.perf_counter()
    for number in range(KEYS):
        node.api.CreateKey(id=f"k{number}", type="p256")
    return KEYS / (time.perf_counter() - start)


def milliseconds_to_stop(first: Daemon, second: Daemon, key_id: str) -> float:
    key = {"id": key_id}
    second.api.Sign(key=key, data=b"")
    first.api.DisableKey(key=key)
    start = time.perf_counter()
    with contextlib.suppress(grpc.RpcError):
        while time.perf_counter() < start + 10:
            second.api.Sign(key=key, data=b"")
    return 1000 * (time.perf_counter() - start)


def live_bytes(etcd: Etcd) -> int:
    return sum(
        len(base64.b64decode(entry["key"])) + len(base64.b64decode(entry["value"]))
        for family in ("row", "page")
        for entry in json.loads(etcd.ctl("get", "--prefix", f"/pudica/{family}/"))["kvs"]
    )


def main() -> None:
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pudica-")))
        alone = creations_per_second(start_node(stack, root / "sqlite"))
        etcd = stack.enter_context(Etcd(root, size=3))
        first, second = (start_node(stack, root / name, "--store", etcd.url()) for name in "ab")
        shared = creations_per_second(first)
        size = live_bytes(etcd) / KEYS
        delays = [milliseconds_to_stop(first, second, f"k{number}") for number in range(KEYS)]
    print("| Two nodes, three etcd members, one host | Result |\n| --- | --- |")
    print(f"| P-256 keys created a second | {shared:.0f}, {shared / alone:.2f} of SQLite's |")
    print(
        f"| A disabled key stops on the other node, median | {statistics.median(delays):.1f} ms |"
    )
    print(f"| The same, slowest of {KEYS} | {max(delays):.1f} ms |")
    print(f"| Bytes in etcd for each P-256 key | {size:.0f} |")


if __name__ == "__main__":
    main()
