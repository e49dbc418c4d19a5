"""What the audit log says of where a caller was, and of the config and its rules."""

import hashlib
import shutil
import signal

from observe.test_audit import ME, records, save_key, verify
from support.api import refused
from support.pki import Network, grant
from support.store import audit_records

SIGN = {"key": {"id": "k"}, "data": b""}


def changes(daemon):
    """The rules that the latest start or reload names."""
    found = []
    for record in audit_records(daemon):
        if record["event"] == "start" or record.get("action") == "reload":
            found = []
        elif record["event"] == "rule":
            found.append(f"{record['action']} {record['detail']}")
    return found


def test_a_remote_caller_is_recorded_with_its_address_and_serial(start_daemon, tmp_path):
    network = Network(tmp_path)
    rules = grant("dns:a", "*", "use", "manage") + '[audit]\nsummarize_uses = ["busy"]\n'
    daemon = start_daemon(config=network.table + rules)
    daemon.api.CreateKey(id="k", type="p256")
    first, renewed = network.ca.issue("dns:a"), network.ca.issue("dns:a")
    one, other = (network.connect(daemon, each) for each in (first, renewed))
    one.CreateKey(id="busy", type="p256")
    for api in (one, other):
        api.Sign(**SIGN)
        api.Sign(key={"id": "busy"}, data=b"")
    with refused("NOT_FOUND", "KEY_NOT_FOUND"):
        other.Sign(key={"id": "none"}, data=b"")
    daemon.api.Sign(**SIGN)
    daemon.stop()

    def origins(event):
        return [
            (each["address"], int(each["serial"], 16)) if "address" in each else each.get("serial")
            for each in records(daemon, event)
        ]

    a, b = (("127.0.0.1", each.certificate.serial_number) for each in (first, renewed))
    assert origins("use") == [a, b, None]
    assert sorted(origins("summary")) == sorted([a, b])
    assert origins("management")[-2:] == [None, a]
    assert origins("refusal") == [b]


def test_each_rule_that_comes_or_goes_is_recorded(start_daemon):
    a, b = "grant identities=dns:a keys=k roles=read,use", "grant identities=dns:b keys=* roles=use"
    daemon = start_daemon(config=grant("dns:a", "k", "use", "read"))
    (start,) = records(daemon, "start")
    assert start["config_sha256"] == hashlib.sha256(daemon.config.read_bytes()).hexdigest()
    assert start["owner"] == ME and changes(daemon) == [f"added {a}"]

    drop_in = daemon.folder / "pudicad.toml.d/b.toml"
    drop_in.parent.mkdir()
    drop_in.write_text(grant("dns:b", "*", "use") + '[[quota]]\nkeys = "k"\nrate = 2.5\n')
    daemon.cli("reload")
    assert changes(daemon) == [f"added {b}", "added quota keys=k rate=2.5"]
    assert {"who": ME, "file": str(drop_in)}.items() <= records(daemon, "rule")[-1].items()
    reload = records(daemon, "management")[-1]
    both = daemon.config.read_bytes() + drop_in.read_bytes()
    assert reload["config_sha256"] == hashlib.sha256(both).hexdigest()
    assert reload["rules_before"] == start["rules_sha256"] != reload["rules_sha256"]

    # Another spelling of the same rule is no change, and nor is a config that was refused.
    daemon.reload("\ufeff# a note\r\nstep_us = 9\r\n" + grant("dns:a", "k", "read", "use"))
    assert changes(daemon) == [] and "restart" in records(daemon, "management")[-1]["detail"]
    daemon.reload(grant("dns:c", "k", "rule"))
    assert changes(daemon) == [] and "config_sha256" not in records(daemon, "management")[-1]

    key = save_key(daemon)
    daemon.stop(signal.SIGKILL)
    daemon.config.write_text("trust_owner = false\n" + grant("dns:a", "k", "admin"))
    daemon.start()
    assert changes(daemon) == [
        f"removed {a}",
        "added grant identities=dns:a keys=k roles=admin",
        "added trust_owner=false",
    ]
    assert "owner" not in records(daemon, "start")[-1]
    assert changes(daemon.restart()) == []
    assert verify(key, daemon.folder / "audit").returncode == 0

    daemon.stop()
    shutil.rmtree(daemon.folder / "audit")
    assert len(changes(daemon.start())) == 4


def test_a_long_rule_is_recorded_whole(start_daemon):
    names = sorted(f"uri:spiffe://ü/{'é' * 20}/{number}" for number in range(1000))
    daemon = start_daemon(config=f"[[grant]]\nidentities = {names}\nkeys = 'k'\nroles = 'use'\n")
    parts = records(daemon, "rule")
    whole = "".join(each["detail"] for each in parts)
    assert whole == f"grant identities={','.join(names)} keys=k roles=use"
    assert [each["part"] for each in parts] == list(range(1, parts[0]["parts"] + 1))
    assert verify(save_key(daemon), daemon.folder / "audit").returncode == 0
