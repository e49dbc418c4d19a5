"""Every way to use, delete or change a key meets its rule, even for the owner and an admin."""

import hashlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.nodes import outcome
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from e2e.clients.pki import ISSUER, der, public_key_of
from support.api import SERVICE, Stream, pb, refused
from support.approvals import held_back, rule, sign, state
from support.daemon import wait_for
from support.keys import import_key, verify
from support.store import audited, create, entries, failure, key_entry, states, write_entries
from support.writers import new_key

ALL = {"allowed_operations": [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT, pb.OPERATION_RAW]}
SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")
SESSION = {"session": True}


@pytest.fixture(params=["owner", "admin"])
def api(request, daemon, office):
    return daemon.api if request.param == "owner" else office.connect(daemon, "dns:boss")


@pytest.fixture(scope="module")
def rsa(daemon):
    return daemon.api.CreateKey(id="root-rsa", type="rsa-2048", settings=ALL).key


def guarded():
    return refused("PERMISSION_DENIED", "KEY_GUARDED")


def streamed(api, **request):
    stream = Stream(api)
    try:
        return stream.sign(**request).error.reason or "OK"
    finally:
        stream.close()


def uses_of(api, key, public_key):
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    request = {"key": key, "data": b""}
    return {
        "Sign": lambda: outcome(api.Sign, **request),
        "SignBatch": lambda: api.SignBatch(requests=[request]).results[0].error.reason or "OK",
        "SignStream": lambda: streamed(api, **request),
        "Decrypt": lambda: outcome(api.Decrypt, key=key, ciphertext=public_key.encrypt(b"", oaep)),
        "RawRsa": lambda: outcome(api.RawRsa, key=key, input=b"\2"),
    }


def test_every_call_is_accounted_for():
    """So that a new call cannot come in without a thought for approvals."""
    tested = {*uses_of(None, None, None), "ImportKey", "StoreSessionKey", "CreateKey"}
    tested |= {f"{verb}Key" for verb in ("Update", "Disable", "Enable", "Delete", "Restore")}
    reads = ("Get", "List", "Find", "Suggest", "VerifyStore", "Backup")
    others = {each.name for each in SERVICE.methods if not each.name.startswith(reads)} - tested
    assert all(name.endswith(("Approval", "Certificate")) for name in others), others


@pytest.mark.parametrize("by", ["id", "label"])
def test_each_use_spends_one(daemon, office, api, rsa, by):
    public_key = serialization.load_der_public_key(rsa.public_key)
    for method, use in uses_of(api, {by: rsa.id}, public_key).items():
        assert use() == "APPROVAL_REQUIRED", method
        opened = office.allow(daemon, rsa.id, to=api)
        assert [use(), use()] == ["OK", "APPROVAL_REQUIRED"], method
        [record] = (each for each in audited(daemon, method) if each.get("approval") == opened)
        assert record["event"] == "use"


def test_a_batch_spends_item_by_item_in_one_commit(daemon, office, root, name):
    api = daemon.api
    keys = [api.GetKey(key={"id": root}).key, *create(daemon, name)] * 6
    first, second = (office.allow(daemon, root, uses=uses) for uses in (1, 3))
    requests = [{"key": {"id": key.id}, "data": b"%d" % n} for n, key in enumerate(keys)]
    results = api.SignBatch(requests=requests).results
    assert [each.error.reason for each in results] == [""] * 8 + ["APPROVAL_REQUIRED", ""] * 2
    for key, request, result in zip(keys, requests, results, strict=True):
        if result.signature:
            verify(key, result.signature, request["data"])
    spent = [each.get("approval") for each in audited(daemon, "SignBatch") if "digest" in each]
    assert spent[-10:] == [first, None, *[second, None] * 3, None, None]

    def commits_during_a_batch():
        office.allow(daemon, root, uses=100)
        before = api.GetStatus().generation
        assert all(each.signature for each in api.SignBatch(requests=requests[:1] * 100).results)
        return api.GetStatus().generation - before

    # The daemon also commits of its own accord, as when it stores the new key's reminder.
    assert min(commits_during_a_batch() for _ in range(3)) == 1


def test_an_open_stream_meets_a_closed_window(daemon, office, root):
    stream = Stream(daemon.api)
    opened = office.allow(daemon, root, uses=5)
    assert stream.sign(key={"id": root}, data=b"").signature
    daemon.api.DenyApproval(id=opened)
    assert stream.sign(key={"id": root}, data=b"").error.reason == "APPROVAL_REQUIRED"
    stream.close()


def test_racing_calls_spend_no_more_than_there_is(daemon, office, root):
    office.allow(daemon, root, uses=10)
    office.allow(daemon, root, "update", uses=3)
    key = {"id": root}
    with ThreadPoolExecutor(8) as pool:
        uses = [pool.submit(outcome, daemon.api.Sign, key=key, data=b"") for _ in range(40)]
        changes = [pool.submit(outcome, daemon.api.UpdateKey, key=key, daily=0) for _ in range(9)]
    assert sorted(each.result() for each in uses) == ["APPROVAL_REQUIRED"] * 30 + ["OK"] * 10
    assert sorted(each.result() for each in changes) == ["APPROVAL_REQUIRED"] * 6 + ["OK"] * 3


def test_a_call_that_fails_its_checks_spends_nothing(daemon, office, root, name):
    api = daemon.api
    create(daemon, name)
    opened = [office.allow(daemon, root), office.allow(daemon, root, "update")]
    with refused("INVALID_ARGUMENT", "BAD_DIGEST"):
        api.Sign(key={"id": root}, digest=b"short", hash=pb.HASH_SHA256)
    with refused("ALREADY_EXISTS", "LABEL_TAKEN"):
        api.UpdateKey(key={"id": root}, label=name)
    api.DisableKey(key={"id": root})
    with refused("FAILED_PRECONDITION", "KEY_DISABLED"):
        sign(api, root)
    assert [state(api, each) for each in opened] == ["open", "open"]


def test_a_window_for_a_digest_signs_nothing_else(daemon, office, rsa, root):
    api = daemon.api
    # The audit log has the hash of an input this long, but the input itself would be signed.
    file = bytes(range(100))
    digest = hashlib.sha256(file).digest()
    for key in (rsa.id, root):
        office.allow(daemon, key, uses=3, digest=digest)
    ref = {"id": rsa.id}
    for call, fields in [
        (api.Sign, {"key": ref, "data": b"another"}),
        (api.Sign, {"key": ref, "data": file, "hash": pb.HASH_SHA512}),
        (api.Sign, {"key": ref, "digest": bytes(32), "hash": pb.HASH_SHA256}),
        (api.Sign, {"key": ref, "digest_info": file}),
        (api.Sign, {"key": ref, "digest_info": bytes(19) + digest}),
        (api.Sign, {"key": {"id": root}, "digest": file}),
        (api.RawRsa, {"key": ref, "input": file}),
    ]:
        with held_back("only for signing another digest"):
            call(**fields)
    for fields in [
        {"data": file},
        {"digest": digest, "hash": pb.HASH_SHA256},
        {"digest_info": SHA256_INFO + digest},
    ]:
        verify(rsa, api.Sign(key=ref, **fields).signature, file)
    api.Sign(key={"id": root}, digest=digest)


def test_each_change_spends_one(daemon, office, api, root):
    chain = ISSUER.issue(root, public_key_of(api, root))
    for change in [
        {"label": f"{root} renamed"},
        {"pkcs11_id": b"id"},
        {"pkcs11_label": b"\xff"},
        {"public_key_names": {"id": b"public"}},
        {"certificate_chain": {"certificates": [der(chain)]}},
        {"allowed_operations": {}},
        {"rate": 5},
    ]:
        before = api.GetKey(key={"id": root}).key
        with held_back("--action update"):
            api.UpdateKey(key={"label": before.label}, **change)
        assert api.GetKey(key={"id": root}).key == before
        opened = office.allow(daemon, root, "update", to=api)
        assert api.UpdateKey(key={"id": root}, **change).key != before
        assert audited(daemon, "UpdateKey")[-1]["approval"] == opened


def test_stopping_never_waits_but_starting_again_does(daemon, office, api, root):
    key = {"id": root}
    api.DisableKey(key=key)
    with held_back("--action update"):
        api.EnableKey(key=key)
    assert states(daemon)[root] == "disabled"
    office.allow(daemon, root, "update", to=api)
    api.EnableKey(key=key)
    daemon.cli("seal")
    daemon.cli("unseal", "--passphrase-file", daemon.folder / "passphrase")
    with held_back():
        sign(api, root)


def test_deleting_restoring_and_destroying_each_wait(daemon, office, api, root):
    for call, fields, action, after in [
        (api.DeleteKey, {}, "delete", "deleted"),
        (api.RestoreKey, {}, "update", "enabled"),
        (api.DeleteKey, {}, "delete", "deleted"),
        (api.DeleteKey, {"now": True}, "delete", None),
    ]:
        before = states(daemon)[root]
        for by in ("id", "label"):
            with held_back(f"--action {action}"):
                call(key={by: root}, **fields)
        if before == "enabled":
            with held_back():
                api.DeleteKey(key={"id": root}, now=True)
        assert states(daemon)[root] == before
        opened = office.allow(daemon, root, action, to=api)
        call(key={"id": root}, **fields)
        assert (states(daemon).get(root), state(api, opened)) == (after, "spent")
        if after == "deleted":
            api.DeleteKey(key={"id": root})  # A repeat needs none.


def test_a_label_moves_neither_to_nor_from_a_key_unasked(daemon, office, root, name):
    api = daemon.api
    create(daemon, name, f"{root}-next")

    def move(label, to):
        api.UpdateKey(key={"id": to}, label=label, move_label=True)

    for label, to in [(root, name), (name, root)]:
        with held_back(f"--key {root} --action update"):
            move(label, to)
    office.allow(daemon, root, "update")
    move(name, root)
    with held_back():
        api.Sign(key={"label": name}, data=b"")

    taking = office.allow(daemon, f"{root}-next", "update")
    with held_back(f"--key {root} --action update"):
        move(name, f"{root}-next")
    giving = office.allow(daemon, root, "update")
    move(name, f"{root}-next")
    records = audited(daemon, "UpdateKey")[-2:]
    assert {each["key"]: each["approval"] for each in records} == {
        root: giving,
        f"{root}-next": taking,
    }


def test_a_deleted_key_keeps_its_label_from_a_new_key(daemon, office, root, name):
    office.allow(daemon, root, "delete")
    daemon.api.DeleteKey(key={"id": root})
    made = daemon.api.CreateKey(id=name, type="p256", settings={"pkcs11_label": root.encode()}).key
    assert (made.label, daemon.api.GetKey(key={"id": root}).key.label) == (name, root)


def test_commands_that_sign_wait_too(daemon, office, root, tmp_path):
    for command in [
        ("key", "csr", root, "--dns=a.example"),
        ("key", "self-sign", root, "--dns=a.example"),
        ("ca", "init", tmp_path / "ca", "--key", root),
    ]:
        assert "approval request" in failure(daemon, *command)
        opened = office.allow(daemon, root, uses=2)
        daemon.cli(*command)
        assert daemon.api.GetApproval(id=opened).approval.used > 0
        outcome(daemon.api.DenyApproval, id=opened)
    assert "approval request" in failure(daemon, "ca", "issue", tmp_path / "ca", "client")


def test_a_private_key_comes_in_again_under_no_other_id(start_daemon, office):
    daemon = start_daemon(config=office.table + rule("root-*"))
    private = new_key()
    import_key(daemon.api, "root-1", private)

    def no_copy():
        for key_id, settings in [("copy", {}), ("copy", SESSION), ("root-2", {})]:
            with guarded():
                import_key(daemon.api, key_id, private, settings=settings)

    no_copy()
    office.allow(daemon, "root-1", "delete")
    daemon.api.DeleteKey(key={"id": "root-1"}, now=True)
    daemon.restart(signal.SIGKILL)
    no_copy()
    import_key(daemon.api, "root-1", private)
    with held_back():
        sign(daemon.api, "root-1")


def test_a_rule_for_every_key_takes_no_copy_either(start_daemon):
    daemon = start_daemon(config=rule("*", actions=["update"]))
    import_key(daemon.api, "first", private := new_key(), settings={"limits": {"rate": 1}})
    with guarded():
        import_key(daemon.api, "unlimited", private)


@pytest.mark.parametrize("order", [("root", "twin"), ("twin", "root")], ids="-".join)
def test_a_twin_from_before_the_rule_shares_it(start_daemon, office, order):
    daemon = start_daemon(config=office.table)
    private = new_key()
    for key_id in order:
        import_key(daemon.api, key_id, private)
    import_key(daemon.api, "brief", private, settings=SESSION)
    create(daemon, "other")
    daemon.reload(office.table + rule("another"))
    for key_id in ("twin", "brief"):
        sign(daemon.api, key_id)

    def twin_waits():
        sign(daemon.api, "other")
        for call, fields in [("Sign", {"data": b""}), ("UpdateKey", {}), ("DeleteKey", {})]:
            with held_back():
                getattr(daemon.api, call)(key={"id": "twin"}, **fields)

    daemon.reload(office.table + rule("root"))
    twin_waits()
    with held_back():
        sign(daemon.api, "brief")
    office.allow(daemon, "twin")
    sign(daemon.api, "twin")
    office.allow(daemon, "root", "delete")
    daemon.api.DeleteKey(key={"id": "root"}, now=True)
    daemon.restart(signal.SIGKILL)
    twin_waits()


def test_a_twin_in_use_is_held_once_its_key_comes_under_a_rule(daemon, name):
    import_key(daemon.api, name, private := new_key())
    for _ in range(2):
        sign(daemon.api, name)
    import_key(daemon.api, f"root-{name}", private)
    with held_back():
        sign(daemon.api, name)


def test_a_session_key_is_no_way_round(daemon, office, name):
    api = daemon.api
    api.CreateKey(id=name, type="p256", settings=SESSION)
    sign(api, name)
    api.StoreSessionKey(key={"id": name}, id=f"root-{name}")
    with held_back(f"--key root-{name} "):
        sign(api, name)
    with guarded():
        api.StoreSessionKey(key={"id": name}, id=f"copy-{name}")
    office.allow(daemon, f"root-{name}")
    sign(api, name)

    brief = api.CreateKey(id=f"root-brief-{name}", type="p256", settings=SESSION).key.id
    with held_back():
        sign(api, brief)
    with guarded():
        api.StoreSessionKey(key={"id": brief}, id=f"free-{name}")
    api.StoreSessionKey(key={"id": brief}, id=f"root-kept-{name}")
    api.DeleteKey(key={"id": brief})


def test_damage_frees_neither_a_key_nor_its_twin(start_daemon, office):
    daemon = start_daemon(config=office.table)
    private = new_key()
    for key_id in ("twin", "root"):
        import_key(daemon.api, key_id, private)
    daemon.reload(office.table + rule("root"))
    wait_for(lambda: any(b"/13/root/" in each for each in entries(daemon.folder)), "its reminder")
    opened = office.allow(daemon, "twin")
    daemon.stop()
    rows = [key_entry(daemon.folder, "root")]
    rows += [
        row for row in entries(daemon.folder).items() if b"/13/" in row[0] or b"/12/" in row[0]
    ]
    write_entries(daemon.folder, {name: value[:-1] for name, value in rows})

    api = daemon.start().api
    with held_back():
        sign(api, "twin")
    with refused("NOT_FOUND", "APPROVAL_NOT_FOUND"):
        api.GetApproval(id=opened)
    with held_back():
        api.DeleteKey(key={"id": "root"}, now=True)
    office.allow(daemon, "root", "delete")
    api.DeleteKey(key={"id": "root"}, now=True)
    wait_for(lambda: not api.VerifyStore()[-1].report.problems, "the rows to be mended")
    with held_back():
        sign(daemon.restart().api, "twin")


def test_a_rule_covers_only_its_actions_and_its_keys(start_daemon, office):
    daemon = start_daemon(config=office.table + rule("root", actions=["delete"]))
    create(daemon, "root", "root-2")
    sign(daemon.api, "root")
    daemon.api.UpdateKey(key={"id": "root"}, rate=1)
    daemon.api.DeleteKey(key={"id": "root-2"}, now=True)
    with held_back():
        daemon.api.DeleteKey(key={"id": "root"})
