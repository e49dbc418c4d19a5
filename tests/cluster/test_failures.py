"""Nodes, members and the network fail."""

import contextlib
import itertools
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from cluster.etcd import Cable, Etcd
from cluster.nodes import HASTY, PATIENT, outcome, restart_with, secret, signing
from e2e.clients.test_failover import through_module, through_python
from support.api import metric, refused, trailer
from support.daemon import PUDICA, wait_for
from support.store import assert_signs, audited, create, failure, states

KEY = {"id": "key"}
# A node reserves one signature at a time.
CAPPED = {"id": "capped", "type": "p256", "settings": {"limits": {"daily": 100}}}


@contextlib.contextmanager
def through_command(endpoint, timeout):
    command = [PUDICA, "sign", "--key=key", f"--endpoint={endpoint}", f"--timeout={timeout}", "-"]
    yield lambda: subprocess.run(command, input=b"", stdout=subprocess.DEVNULL, check=True)


class Load:
    """Clients that know every node sign, and each node is asked for new keys."""

    SIGNERS = (through_module, through_python, through_command)

    def __init__(self, *nodes):
        self.acknowledged = set()
        self._signed = dict.fromkeys(self.SIGNERS, 0)
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(len(self.SIGNERS) + len(nodes))
        endpoints = ",".join(node.endpoint for node in nodes)
        self._work = [self._pool.submit(self._sign, each, endpoints) for each in self.SIGNERS]
        self._work += [self._pool.submit(self._create, node) for node in nodes]

    def _sign(self, signer, endpoints):
        with signer(endpoints, timeout=120) as sign:
            while not self._stop.wait(0.03):
                sign()
                self._signed[signer] += 1

    def _create(self, node):
        api = node.connect()
        for name in (f"{node.folder.name}-{number}" for number in itertools.count()):
            if self._stop.wait(0.1):
                return
            with contextlib.suppress(grpc.RpcError):
                self.acknowledged.add(api.CreateKey(id=name, type="p256").key.id)

    def goes_on(self):
        """Waits for more signatures from every client, and for more keys."""
        before = [*self._signed.values(), len(self.acknowledged)]

        def has_gone_on():
            for work in self._work:
                assert not work.done(), work.result()
            now = [*self._signed.values(), len(self.acknowledged)]
            return all(count >= earlier + 4 for count, earlier in zip(now, before, strict=True))

        wait_for(has_gone_on, "the load")

    def close(self):
        self._stop.set()
        for work in self._work:
            work.result()
        self._pool.shutdown()


def test_no_signature_fails_and_no_change_is_lost(start_node, tmp_path):
    with Etcd(tmp_path, size=3) as etcd, Cable(etcd) as cable:
        first, second = start_node(etcd.url()), start_node(cable.url)
        create(first, "key")
        with contextlib.closing(Load(first, second)) as load:
            load.goes_on()
            first.stop(signal.SIGKILL)
            load.goes_on()
            first.start()

            leader = etcd.leader()
            etcd.kill(leader)
            load.goes_on()
            etcd.start(leader)

            restart_with(second, HASTY)
            wait_for(lambda: signing(second, "key") == "OK", "the node to serve")
            cable.cut = True
            wait_for(lambda: not second.api.GetStatus().serving, "the cut-off")
            load.goes_on()
            cable.cut = False
            wait_for(lambda: signing(second, "key") == "OK", "the node to come back")
            load.goes_on()

        for node in (first, restart_with(second, PATIENT)):
            assert load.acknowledged <= states(node).keys()
            node.cli("store", "verify")


def test_a_node_that_is_cut_off_stops_and_then_catches_up(start_node, etcd):
    with Cable(etcd) as cable:
        first = start_node(etcd.url("/cut"))
        second = start_node(cable.url + "/cut", cutoff=HASTY)
        create(first, "key")
        wait_for(lambda: signing(second, "key") == "OK", "the node to serve")

        # The batch is let in, and its second item then holds up the first until after the cut-off.
        cable.cut = True
        try:
            requests = [{"key": {"id": name}, "data": b""} for name in ("key", "not-cached")]
            reason = second.api.SignBatch(requests=requests).results[0].error.reason
        except grpc.RpcError as error:  # On a slow machine the cut-off comes first.
            reason = trailer(error, "pudica-reason")
        assert reason == "STORE_CUT_OFF"

        first.api.DisableKey(key=KEY)
        create(first, "later")
        etcd.compact()
        wait_for(lambda: not second.api.GetStatus().serving, "the cut-off")
        assert signing(second, "key") == "STORE_CUT_OFF"
        assert outcome(second.api.CreateKey, id="refused", type="p256") == "STORE_CUT_OFF"

        cable.cut = False
        answers = (signing(second, "key") for _ in itertools.count())
        assert wait_for(lambda: {next(answers)} - {"STORE_CUT_OFF"}, "contact") == {"KEY_DISABLED"}
        assert states(first) == {"key": "disabled", "later": "enabled"}


def test_a_member_without_a_quorum_keeps_no_node_signing(start_node, tmp_path):
    with Etcd(tmp_path, size=2) as etcd:
        node = start_node(f"etcd://{etcd.members[0]}", cutoff=HASTY)
        wait_for(lambda: node.api.GetStatus().serving, "the node to serve")
        etcd.kill(1)
        wait_for(lambda: not node.api.GetStatus().serving, "the cut-off")
        assert etcd.ctl("get", "--consistency=s", "/pudica/head", check=False)
        assert not node.api.GetStatus().serving


def test_a_change_without_an_answer_is_audited_and_signing_goes_on(start_node, etcd):
    with Cable(etcd) as cable:
        node = start_node(cable.url + "/muted")
        key, _ = create(node, "key", "other")
        assert_signs(node, key, node.api.CreateKey(**CAPPED).key)

        cable.mute_after = b"/muted/past/"
        with refused("UNAVAILABLE", "STORE_UNREACHABLE", "may or may not hold"):
            node.api.UpdateKey(key={"id": "other"}, label="landed")
        (record,) = audited(node, "UpdateKey")
        assert (record["key"], record["outcome"]) == ("other", "STORE_UNREACHABLE")
        assert record["detail"] == "label='landed'"

        wait_for(lambda: "cannot reach" in node.log, "the outage")
        assert_signs(node, key)
        assert signing(node, "capped") == "STORE_UNREACHABLE"
        assert outcome(node.api.CreateKey, id="refused", type="p256") == "STORE_UNREACHABLE"

        cable.muted = False
        wait_for(lambda: outcome(node.api.GetKey, key={"label": "landed"}) == "OK", "the change")
        assert states(node).keys() == {"key", "other", "capped"}


def test_a_full_etcd_refuses_changes_and_keeps_the_rest(start_node, tmp_path):
    with Etcd(tmp_path) as etcd:
        node = start_node(etcd.url())
        keys = create(node, "key", "other")
        node.api.CreateKey(**CAPPED)
        node.stop()
        etcd.kill(0)
        # Some releases then refuse even a transaction that only reads. The second flag does so too.
        etcd.start(0, more=["--quota-backend-bytes=4096", "--max-txn-ops=1"])

        assert_signs(node.start(), *keys)
        with refused("UNAVAILABLE", "STORE_REFUSED", "space exceeded"):
            node.api.UpdateKey(key=KEY, rate=5)
        assert "space exceeded" in failure(node, "store", "rotate", *secret(node))
        assert states(node) == dict.fromkeys(["key", "other", "capped"], "enabled")
        assert signing(node, "capped") == "STORE_REFUSED"
        assert_signs(node, *keys)
        node.cli("backup", tmp_path / "backup")

        with refused("UNAVAILABLE", "STORE_REFUSED", "stopped on this node only"):
            node.api.DisableKey(key=KEY)
        assert "stopped on this node only" in failure(node, "key", "delete", "other")
        assert [signing(node, key.id) for key in keys] == ["KEY_DISABLED"] * 2
        assert states(node)["key"] == "disabled"
        assert metric(node.api, "pudica_store_unsaved_stops") == 2
        assert any("this node only" in line for line in node.api.GetStatus().warnings)

        etcd.kill(0)
        etcd.start(0)
        etcd.ctl("alarm", "disarm")
        wait_for(lambda: outcome(node.api.CreateKey, id="later", type="p256") == "OK", "room")
        node.cli("key", "enable", "key")
        node.cli("key", "delete", "other")
        assert metric(node.api, "pudica_store_unsaved_stops") == 0
        node.cli("key", "restore", "other")
        assert node.api.GetStatus().master_key_epoch == 1
        node.cli("store", "rotate", *secret(node))
        assert_signs(node, *keys)


def test_a_learner_among_the_members_is_passed_over(start_node, tmp_path):
    with Etcd(tmp_path) as etcd:
        voter, learner = etcd.members[0], etcd.add_learner()
        node = start_node(f"etcd://{learner},{voter}")
        assert_signs(node, *create(node, "key"))


def test_so_is_a_learner_that_answers_as_etcd_3_6_does(start_node, url):
    asked = threading.Event()

    def refuse(_, context):
        asked.set()
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, "rpc not supported for learner")

    methods = dict.fromkeys(["Range", "Txn"], grpc.unary_unary_rpc_method_handler(refuse))
    handler = grpc.method_handlers_generic_handler("etcdserverpb.KV", methods)
    learner = grpc.server(ThreadPoolExecutor(2), [handler])
    port = learner.add_insecure_port("127.0.0.1:0")
    learner.start()
    try:
        node = start_node(url.replace("//", f"//127.0.0.1:{port},"))
        assert_signs(node, *create(node, "key"))
    finally:
        learner.stop(0)
    assert asked.is_set()
