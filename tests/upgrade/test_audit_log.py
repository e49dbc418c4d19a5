"""The first release's `pudica audit verify` reads today's log."""

import copy

import pytest
from support.pki import Network, grant
from support.store import audit_records, create, json_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]


def test_it_accepts_origins_rules_and_the_config_s_hash(start_daemon, release, tmp_path):
    network = Network(tmp_path)
    daemon = start_daemon(config=network.table + grant("dns:a", "k", "use"))
    create(daemon, "k")
    network.connect(daemon, "dns:a").Sign(key={"id": "k"}, data=b"")
    daemon.reload(network.table + grant("dns:" + "é" * 3000, "k", "use"))
    key = tmp_path / "audit.pem"
    daemon.cli("audit", "key", "-o", key)
    daemon.stop()
    records = audit_records(daemon)
    assert {"serial", "parts", "config_sha256"} <= {name for each in records for name in each}
    old = copy.copy(daemon)
    old.build = release / "build"
    verdict = json_of(old, "audit", "verify", "--strict", "--key", key, daemon.folder / "audit")
    assert verdict["ok"] and verdict["last"] == len(records)
