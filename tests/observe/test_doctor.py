"""`pudica doctor` on this host. tests/unit/observe tries it on made-up ones."""

import json
import subprocess

from support.daemon import PUDICA


def doctor(*arguments):
    return subprocess.run([PUDICA, "doctor", *arguments], capture_output=True, text=True)


def test_it_foretells_what_a_daemon_gets(daemon):
    told = json.loads(doctor("--json").stdout)["protection"]
    got = json.loads(daemon.cli("status", "--json").stdout)["protection"]
    assert told.keys() == got.keys()
    assert all(told[fact] == got[fact] for fact in ("registers_only", "virtualized"))
    assert told["transactional"] >= got["transactional"]


def test_the_text_has_every_check_and_fix():
    text = doctor()
    assert (text.returncode, text.stderr) == (0, "")
    for check in json.loads(doctor("--json").stdout)["checks"]:
        assert all(check[part] in text.stdout for part in ("check", "detail", "fix"))
    assert doctor("--cores", "x").returncode == 2
