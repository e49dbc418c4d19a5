"""The commands of docs/guide/ceremony.md, in their order."""

import os
import shutil
import subprocess

import pytest
from e2e.clients import recipes
from support.approvals import held_back, sign
from support.daemon import PUDICA
from support.shares import share_files

CONFIG = """
socket = "pudica.sock"
backend = "user"
require = []
store.path = "keys.db"
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")
def test_the_ceremony(start_daemon, tmp_path):
    page = recipes.blocks(None, "guide/ceremony.md")
    rules, init, prove, create, grant, issue, back_up, ask, recover, seal, audit = page
    daemon = start_daemon(
        dev=False, config=CONFIG + rules.replace("[audit]", '[audit]\npath = "audit"')
    )
    daemon.folder.chmod(0o755)
    shutil.copy(PUDICA, daemon.folder)
    shell = recipes.shell_in(tmp_path, daemon, PUDICA_CLIENT_CONFIG=os.devnull)
    places = {"/run/new-shares": tmp_path / "new", "/var/log/pudica": daemon.folder / "audit"}

    def operator(block, holders=()):
        for written, here in places.items():
            block = block.replace(written, str(here))
        typed = "".join(papers[number] for number in holders)
        return shell(f"{{\n{block}\n}} <<'END OF SHARES'\n{typed}END OF SHARES\n")

    def request(block):
        return operator(block + 'echo "$ID"').split()[-1]

    def approve(approval, uid):
        env = daemon.env | {"ID": approval, "PATH": f"{daemon.folder}:/usr/bin"}
        subprocess.run(["sh", "-ec", grant], env=env, user=uid, cwd="/", check=True)

    operator(init)
    papers = {number: file.read_text() for number, file in share_files(tmp_path / "new").items()}
    operator(prove, (1, 3, 5))
    assert not list((tmp_path / "new").iterdir())

    approval = request(create)
    approve(approval, 1001)
    with held_back():
        sign(daemon.api, "root-ca")
    approve(approval, 1003)
    assert "issuing.pem: OK" in operator(issue)
    with held_back():
        sign(daemon.api, "root-ca")
    assert "root-ca" in operator(back_up, (2, 3, 4))

    approval = request(ask)
    approve(approval, 1002)
    assert "approval" in operator(f"! {recover.splitlines()[0]}")
    approve(approval, 1003)
    operator(recover, (1, 2, 4))
    with held_back():
        sign(daemon.api, "root-ca")

    operator(seal)
    daemon.stop()
    answers = operator(audit)
    assert "approvers=uid:1001,uid:1002,uid:1003" in answers
    assert "shares 1, 3, 5" in answers and "shares 1, 2, 4" in answers
    rows = [line.split() for line in answers.rpartition("SEQ")[2].splitlines()[1:]]
    done = [(row[3], row[5]) for row in rows if row[8:9] == ["OK"] and row[2].isdigit()]
    assert done == [
        ("uid:0", "CreateKey"),
        ("uid:0", "RequestApproval"),
        ("uid:1001", "GrantApproval"),
        ("uid:1003", "GrantApproval"),
        ("uid:0", "Sign"),
        ("uid:0", "Sign"),
        ("uid:0", "RequestApproval"),
        ("uid:1002", "GrantApproval"),
        ("uid:1003", "GrantApproval"),
        ("uid:0", "DeleteKey"),
        ("uid:0", "recover"),
    ]
