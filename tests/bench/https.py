"""Full TLS handshakes of one nginx worker, with its key in Pudica or in a file."""

import contextlib
import os
import socket
import tempfile
from functools import partial
from pathlib import Path

from leak.keys import key_of, pem_of
from support.daemon import BUILD, free_port, wait_for
from support.keys import import_key
from support.pki import Holder

from bench.calls import KEY_TYPES, QUOTA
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

CONFIG = """
daemon off; master_process off; pid pid; {engine}
events {{}}
http {{
    access_log off; {temporary}
    server {{
        listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; ssl_session_tickets off;
        ssl_certificate chain.pem; ssl_certificate_key "{key}"; return 200 ok;
    }}
}}
"""
# A host's own settings may prefer a key exchange so slow that it hides the signature.
OPENSSL_DEFAULTS = {"OPENSSL_CONF": os.devnull}
TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


@contextlib.contextmanager
def nginx(folder, daemon, key):
    port = free_port()
    config = folder / f"{port}.conf"
    engine = "ssl_engine pkcs11;" if key.startswith("engine:") else ""
    temporary = "".join(f"{use}_temp_path {use};" for use in TEMPORARY)
    config.write_text(CONFIG.format(engine=engine, temporary=temporary, port=port, key=key))
    env = (
        daemon.env
        | {"PKCS11_MODULE_PATH": str(BUILD / "lib/libpudica-pkcs11.so")}
        | OPENSSL_DEFAULTS
    )
    command = ["/usr/sbin/nginx", "-e", os.devnull, "-p", folder, "-c", config]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with in_background(*pinned(SIGNING_CPU), *command, env=env) as process:
        wait_for(listens, "nginx", seconds=20)
        yield port, (process, daemon.process)


def visit(plan, folder, server, neighbour):
    port, processes = server
    before = cpu_ns(*processes)
    options = ["-q", "-c", 4, "-t", plan.seconds, "-e", folder / "percentiles"]
    with neighbour():
        command = [*pinned(OTHER_CPU), "ab", *options, f"https://127.0.0.1:{port}/"]
        report = output_of(*command, env=OPENSSL_DEFAULTS)
    facts = dict(line.split(":", 1) for line in report.splitlines() if ":" in line)
    assert int(facts["Failed requests"]) == 0 and "X25519" in facts["Server Temp Key"]
    percentiles = dict(
        line.split(",") for line in (folder / "percentiles").read_text().splitlines()
    )
    return {
        "Handshakes/s": float(facts["Requests per second"].split()[0]),
        "p95 (ms)": float(percentiles["95"]),
        "Server CPU each (ms)": (cpu_ns(*processes) - before)
        / 1e6
        / int(facts["Complete requests"]),
    }


def handshakes(plan):
    """nginx and the daemon share one core. The client, and the memory streaming, have the other."""
    neighbours = {
        "quiet": contextlib.nullcontext,
        "streaming": partial(memory_streaming, OTHER_CPU),
    }
    rows = []
    with tempfile.TemporaryDirectory() as name, daemon_on(SIGNING_CPU, config=QUOTA) as daemon:
        folder = Path(name)
        for key_type in KEY_TYPES:
            key = key_of(key_type)
            import_key(daemon.api, key_type, key)
            (folder / "key.pem").write_bytes(pem_of(key))
            (folder / "chain.pem").write_bytes(Holder.root().issue("ip:127.0.0.1", key=key).pem)
            uri = f"engine:pkcs11:pkcs11:token=pudica;object={key_type};type=private"
            with nginx(folder, daemon, uri) as ours, nginx(folder, daemon, "key.pem") as plain:
                turns = {
                    (load, place): partial(visit, plan, folder, server, neighbour)
                    for load, neighbour in neighbours.items()
                    for place, server in {"Pudica": ours, "A file": plain}.items()
                }
                for names, figures in plan.medians(turns).items():
                    rows.append([key_type, *names, *figures.values()])
    print_table(["Key", "Host", "Key in", *figures], rows)
