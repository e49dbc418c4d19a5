"""Who may ask, grant and deny, how people are counted, and what shows of it."""

import os
import subprocess

import pytest
from support.api import metric, pb, refused
from support.approvals import APPROVERS, ask, held_back, rule, sign, state
from support.daemon import PUDICAD, Daemon
from support.pki import grant
from support.store import audit_records, create, failure, json_of

ME = f"uid:{os.geteuid()}"


def not_an_approver(message):
    return refused("PERMISSION_DENIED", "NOT_AN_APPROVER", message)


def test_a_window_opens_with_its_last_grant_and_closes_with_its_last_use(daemon, office, root):
    api = daemon.api
    with held_back(f"ask with `pudica approval request --key {root} --action use`"):
        sign(api, root)
    asked = ask(api, root, uses=2, note="for the intermediate")
    office.grant(daemon, asked, ["dns:ann"])
    with held_back(f"{asked} is still pending"):
        sign(api, root)
    waiting = api.GetApproval(id=asked).approval
    assert (waiting.grants_missing, waiting.approvers) == (1, ["dns:ben", "dns:cat"])
    office.grant(daemon, asked, ["dns:cat"])
    for _ in range(2):
        assert state(api, asked) == "open"
        sign(api, root)
    with held_back():
        sign(api, root)
    with refused("FAILED_PRECONDITION", "APPROVAL_ENDED", "is spent"):
        office.grant(daemon, asked, ["dns:ben"])

    trail = [each for each in audit_records(daemon) if each.get("approval") == asked]
    assert [(each["action"], each["who"], each["key"]) for each in trail] == [
        ("RequestApproval", ME, root),
        ("GrantApproval", "dns:ann", root),
        ("GrantApproval", "dns:cat", root),
        *[("Sign", ME, root)] * 2,
    ]
    assert trail[0]["detail"] == "action=use uses=2 minutes=60 note=for the intermediate"
    assert [" open " in each["detail"] for each in trail[1:3]] == [False, True]


def test_a_window_is_for_one_requester_one_key_and_one_action(daemon, office, root):
    boss = office.connect(daemon, "dns:boss")
    other = create(daemon, f"{root}-other")[0].id
    office.allow(daemon, root, to=boss, uses=5)
    with_another_name = office.connect(daemon, office.ca.issue("dns:boss", "dns:ann"))
    for api, key in [(daemon.api, root), (with_another_name, root), (boss, other)]:
        with held_back():
            sign(api, key)
    with held_back("to delete"):
        boss.DeleteKey(key={"id": root})
    with held_back("to update"):
        boss.UpdateKey(key={"id": root}, rate=1)
    sign(office.connect(daemon, "dns:boss"), root)  # A renewed certificate is the same caller.

    office.allow(daemon, root, "delete")
    daemon.api.DeleteKey(key={"id": root}, now=True)
    create(daemon, root)
    with held_back():
        sign(boss, root)


def test_nobody_counts_twice_or_for_themselves(start_daemon, office):
    people = ["dns:boss", ["dns:ann", "uri:urn:ann", ME], "dns:ben", "dns:cat"]
    daemon = start_daemon(config=office.table + rule("root", approvers=people))
    create(daemon, "root")

    def holder(*names):
        return office.connect(daemon, office.ca.issue(*names))

    def missing(api, approval_id):
        return api.GrantApproval(id=approval_id).approval.grants_missing

    asked = ask(holder("dns:boss"), "root")
    for names in [["dns:boss"], ["dns:ben", "dns:boss"]]:
        with not_an_approver("asked for this"):
            missing(holder(*names), asked)
    ann = [holder("dns:ann"), holder("dns:ann"), holder("uri:urn:ann"), daemon.api]
    assert [missing(api, asked) for api in ann] == [1] * 4

    asked = ask(holder("dns:boss"), "root")
    both = [holder("dns:ben", "dns:cat"), holder("dns:ben"), holder("dns:cat")]
    assert [missing(api, asked) for api in both] == [1] * 3
    assert missing(daemon.api, asked) == 0

    with not_an_approver("asked for this"):
        missing(holder("uri:urn:ann"), ask(daemon.api, "root"))


def test_no_role_makes_an_approver_and_an_approver_has_no_role(daemon, office, root):
    boss, ann = (office.connect(daemon, name) for name in ("dns:boss", "dns:ann"))
    for requester, other in [(boss, daemon.api), (daemon.api, boss)]:
        asked = ask(requester, root)
        with not_an_approver("is no approver"):
            other.GrantApproval(id=asked)
        with not_an_approver("neither"):
            other.DenyApproval(id=asked)
    for call in (lambda: sign(ann, root), lambda: ask(ann, root), ann.ListKeys):
        with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
            call()
    assert asked in ann.GetStatus().pending_approvals


def test_an_approval_is_hidden_from_other_teams(start_daemon, office):
    rules = rule("root") + rule("web", approvers=["dns:eve"], needed=1)
    daemon = start_daemon(config=office.table + rules + grant("dns:user", "web", "use", "read"))
    create(daemon, "root")
    asked = ask(daemon.api, "root")
    for name in ("dns:eve", "dns:user"):
        api = office.connect(daemon, name)
        assert not api.ListApprovals(all=True).approvals and not api.GetStatus().pending_approvals
        for call in (api.GetApproval, api.GrantApproval, api.DenyApproval):
            with refused("NOT_FOUND", "APPROVAL_NOT_FOUND"):
                call(id=asked)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED"):
        ask(api, "root")


def test_one_approver_denies_a_request_or_closes_a_window(daemon, office, root):
    cat = office.connect(daemon, "dns:cat")
    for approvers in ([], APPROVERS[:2]):
        asked = office.grant(daemon, ask(daemon.api, root, uses=9), approvers)
        for _ in range(2):
            assert cat.DenyApproval(id=asked).approval.denied_by == "dns:cat"
        with refused("FAILED_PRECONDITION", "APPROVAL_ENDED", "denied by dns:cat"):
            office.grant(daemon, asked)
        with held_back():
            sign(daemon.api, root)
        trail = [each for each in audit_records(daemon) if each.get("approval") == asked]
        assert [each["who"] for each in trail if each["action"] == "DenyApproval"] == ["dns:cat"]


def test_the_rules_in_force_judge_each_use(start_daemon, office):
    daemon = start_daemon(config=office.table)
    create(daemon, "root")
    sign(daemon.api, "root")
    daemon.reload(office.table + rule("root"))
    assert "restart" not in daemon.log
    with held_back():
        sign(daemon.api, "root")
    asked = office.allow(daemon, "root", uses=10)
    for stricter in [
        rule("root", needed=3),
        rule("root", approvers=APPROVERS[1:]),
        rule("root", approvers=[APPROVERS[:2], APPROVERS[2]]),
        rule("root", max_uses=9),
        rule("root") + rule("r*", approvers=["dns:eve"], needed=1),
    ]:
        daemon.reload(office.table + stricter)
        assert state(daemon.api, asked) == "pending"
        with held_back():
            sign(daemon.api, "root")
    office.grant(daemon, asked, ["dns:eve"])
    sign(daemon.api, "root")
    daemon.reload(office.table)
    sign(daemon.api, "root")
    assert daemon.api.GetApproval(id=asked).approval.used == 1


def test_requests_that_cannot_be_granted_are_refused(start_daemon, office):
    rules = rule("root", actions=["use"], max_uses=10, max_minutes=5)
    daemon = start_daemon(config=office.table + rules + rule("own", approvers=[ME, "dns:ann"]))
    api = daemon.api
    create(daemon, "root", "own", "free")
    for terms in [{"uses": 11}, {"minutes": 6}, {"note": "two\nlines"}, {"note": "n" * 257}]:
        with refused("INVALID_ARGUMENT", "BAD_PARAMETERS"):
            ask(api, "root", **terms)
    with refused("INVALID_ARGUMENT", "BAD_DIGEST"):
        ask(api, "root", digest=bytes(31))
    with refused("INVALID_ARGUMENT", "BAD_PARAMETERS", "the action must be"):
        api.RequestApproval(key={"id": "root"})
    for key, action in [("free", "use"), ("root", "delete")]:
        with refused("FAILED_PRECONDITION", "APPROVAL_NOT_NEEDED"):
            ask(api, key, action)
    with refused("FAILED_PRECONDITION", "TOO_FEW_APPROVERS"):
        ask(api, "own")
    assert not api.ListApprovals(all=True).approvals

    request = {"key": {"id": "root"}, "terms": {"action": pb.APPROVAL_ACTION_USE}}
    first, repeat = (api.RequestApproval(**request, request_id="r").approval for _ in range(2))
    assert first == repeat and first.terms.minutes == 5


def test_what_a_requester_holds_is_bounded_and_keeps_nobody_else_out(start_daemon, office):
    daemon = start_daemon(config=office.table + rule("root"))
    create(daemon, "root")
    for api in (office.connect(daemon, "dns:boss"), daemon.api):
        for _ in range(55):
            api.DenyApproval(id=ask(api, "root"))
        live = [ask(api, "root") for _ in range(16)]
        with refused("RESOURCE_EXHAUSTED", "TOO_MANY_APPROVALS", "approval deny"):
            ask(api, "root")
    listed = json_of(daemon, "approval", "list", "--all")  # It takes two pages.
    assert len({each["id"] for each in listed}) == len(listed) == 2 * 64
    assert set(live) <= {each["id"] for each in listed}


def test_the_commands_status_and_metrics(start_daemon, office):
    daemon = start_daemon(config=office.table + rule("root", approvers=[ME, "dns:ann"], needed=1))
    create(daemon, "root")

    def counts():
        return [metric(daemon.api, f"pudica_approvals_{each}") for each in ("pending", "open")]

    def text(*arguments):
        return daemon.cli(*arguments, text=True).stdout

    assert "approval request --key root --action use" in failure(daemon, "sign", "--key=root", "-")
    request = ("approval", "request", "--key=root", "--action=use")
    for wrong in ("--digest=", "--digest=xy", "--uses=0", "--note=a\nb"):
        failure(daemon, *request, wrong, status=2)
    mine = text(*request, "--uses=3", "--minutes=5", f"--digest={'ab' * 32}", "--note=v2").strip()
    theirs = ask(office.connect(daemon, "dns:boss"), "root", "delete")
    assert counts() == [2, 0] and metric(daemon.api, "pudica_approval_rules") == 1
    assert "2 pending, 0 open" in text("status")
    assert "asked for this" in failure(daemon, "approval", "grant", mine)
    assert "open for 1 more use" in text("approval", "grant", theirs)
    status = json_of(daemon, "status")
    assert (status["pending_approvals"], status["open_approvals"]) == ([mine], [theirs])
    assert counts() == [1, 1]

    shown = json_of(daemon, "approval", "show", mine)
    expected = {"state": "pending", "key": "root", "action": "use", "requester": ME, "uses": 3}
    expected |= {"minutes": 5, "digest": "ab" * 32, "note": "v2", "approvers": ["dns:ann"]}
    assert expected.items() <= shown.items()
    assert f"denied by {ME}" in text("approval", "deny", mine)
    assert mine not in text("approval", "list") and theirs in text("approval", "list")
    assert mine in text("approval", "list", "--all")
    assert "no approval" in failure(daemon, "approval", "show", "none")


def test_a_uid_that_only_approves_can_reach_the_socket(start_daemon):
    daemon = start_daemon(config=rule("root", approvers=["uid:4242"], needed=1))
    assert daemon.socket.stat().st_mode & 0o777 == 0o666


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rule(), "`keys` must name"),
        (rule("a", actions=[]), "`actions` must have"),
        (rule("a", actions=["sign"]), "choose from use, delete, update"),
        (rule("a", approvers=[]), "`approvers` must name"),
        (rule("a", approvers=["dns:*", "uid:1"]), "without *"),
        (rule("a", approvers=["ann", "uid:1"]), "write uid:NUMBER"),
        (rule("a", approvers=["dns:ann", "dns:ANN"]), "twice"),
        (rule("a", approvers=["uid:1", []]), "empty list"),
        (rule("a", approvers=[["uid:1", "uid:2"]]), "`needed` must be a whole number from 1 to 1"),
        (rule("a", needed=0), "`needed` must be"),
        (rule("a").replace("needed", "need"), "`need` is no setting"),
        (rule("a").replace("needed = 2", ""), "`needed` is missing"),
    ],
    ids=range(12),
)
def test_a_rule_that_would_not_hold_is_refused(tmp_path, text, cause):
    command = [PUDICAD, "--config", Daemon(tmp_path, config=text).config, "--check-config"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and cause in result.stderr, result.stderr


def test_the_log_shows_a_rule_weakened_or_removed(start_daemon):
    people = ["dns:ann", ["dns:ben", "uid:7"]]
    daemon = start_daemon(config=rule("root", approvers=people))
    daemon.reload(rule("root", approvers=people, needed=1))
    daemon.reload(rule("root", approvers=["dns:ann", "dns:ben", "uid:7"], needed=1))
    daemon.config.write_text("")
    daemon.restart()
    changes = [each for each in audit_records(daemon) if each["event"] == "rule"]
    assert [each["action"] for each in changes] == ["added", "removed"] * 3
    details = [each["detail"] for each in changes]
    assert details[::2] == details[1::2] and len(set(details)) == 3
    assert "uid:7" in details[0] and details[0].endswith("keys=root needed=2")
    assert details[-1] == (
        "approval actions=delete,update,use approvers=dns:ann,dns:ben,uid:7 keys=root needed=1"
    )
