"""A daemon with callers of every standing, over its socket and TLS."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from leak.keys import pem_of
from support.api import ROOT, metric
from support.pki import Network, grant, port_of

# Abuser number N is uid 2000 + N, or dns:abuser-N at 127.0.1.N. The odd ones have a grant.
GRANTED = ["uid:2001", "uid:2003", "dns:abuser-1", "dns:abuser-3"]


class Target:
    def __init__(self, start_daemon, folder, config):
        self.network = Network(folder)
        grants = [grant(who, "victim*", "use", "read", "manage") for who in GRANTED]
        grants.append(grant("dns:polite", "k", "use"))
        self.daemon = start_daemon(config=config + self.network.table + "".join(grants))
        self.daemon.folder.chmod(0o711)
        for key in ("k", "victim"):
            self.daemon.api.CreateKey(id=key, type="p256")
        self.polite = self.network.connect(self.daemon, "dns:polite")

    @contextlib.contextmanager
    def abused(self, names, transport, granted, seconds=300, pause=300, another=False):
        """Runs callers/abuses.py, and gives its process."""
        number = (1 if granted else 2) + (2 if another else 0)
        if transport == "socket":
            if os.geteuid() != 0:
                pytest.skip("only root can call as another uid")
            where, who = self.daemon.socket, 2000 + number
        else:
            holder = self.network.ca.issue(f"dns:abuser-{number}")
            name = f"{holder.certificate.serial_number}.pem"
            self.network.write(name, pem_of(holder.key) + holder.pem)
            where, who = f"127.0.1.{number}:{port_of(self.daemon)}", self.network.folder / name
        words = map(str, [seconds, pause, ",".join(names), where, who])
        with subprocess.Popen(
            [sys.executable, "-m", "callers.abuses", *words],
            cwd=ROOT / "tests",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def peak_mib(self):
        status = Path(f"/proc/{self.daemon.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def hits(self, **labels):
        return metric(self.daemon.api, "pudica_bound_hits_total", **labels)


@pytest.fixture
def target_with(start_daemon, tmp_path):
    return lambda config="": Target(start_daemon, tmp_path, config)
