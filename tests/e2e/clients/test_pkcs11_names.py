"""Labels, IDs and usage in templates, for the owner and for a team with a prefix grant."""

import json

import pytest
from cryptography import x509
from e2e.clients.cryptoki import P256, ck, fails, initialized, template
from e2e.clients.pki import ROOT, der, public_key_of, start_with_tls
from support.api import pb, refused

PRIVATE = {"CLASS": ck.CKO_PRIVATE_KEY}
MANAGER = '["use", "read", "manage"]'
RSA = "RSA_PKCS_KEY_PAIR_GEN", {"MODULUS_BITS": 2048}


@pytest.fixture(scope="module")
def team(start_module_daemon, tmp_path_factory):
    """A daemon, and the settings of a client that manages dns-*."""
    folder = tmp_path_factory.mktemp("team")
    return start_with_tls(start_module_daemon, folder, MANAGER, '["dns-*"]')


def key_behind(api, session, private):
    uid = session.get(private, "UNIQUE_ID").decode()
    [key] = [key for key in api.ListKeys().keys if key.uid == uid]
    return key


def test_keys_share_a_cka_label_and_the_api_label_names_the_first(session, api):
    pairs = [session.generate_ec(LABEL="zone", ID=bytes([number])) for number in (1, 2)]
    first, second = (private for private, _ in pairs)
    assert session.find(**PRIVATE, LABEL="zone") == [first, second]
    assert session.find(LABEL="zone", ID=b"\2") == list(pairs[1])
    assert api.GetKey(key={"label": "zone"}).key.pkcs11_id == b"\1"

    newer = key_behind(api, session, second)
    api.UpdateKey(key={"id": newer.id}, label="renamed")
    assert session.find(**PRIVATE, LABEL="zone") == [first]
    session.SetAttributeValue(first, *template(LABEL="renamed"))
    assert session.find(**PRIVATE, LABEL="renamed") == [second, first]


@pytest.mark.parametrize("label", [b"\xff\xfe\0", b"line\nbreak", b"x" * 1024], ids=len)
def test_a_label_that_the_api_cannot_have_is_kept(daemon, chains, label):
    with initialized(daemon.endpoint) as session:
        session.generate_ec(LABEL=label)
    with initialized(daemon.endpoint) as session:
        private, public = session.pair(label)
        assert session.has(public, LABEL=label)
        key = key_behind(daemon.api, session, private)
    assert key.label == key.id
    assert "pkcs11_label" in json.loads(daemon.cli("key", "show", key.id, "--json").stdout)


def test_names_past_the_bounds_are_refused_with_a_cause(daemon, tmp_path):
    with initialized(daemon.endpoint, pkcs11_log=tmp_path / "log") as session:
        for names in ({"LABEL": bytes(1025)}, {"ID": bytes(129)}):
            with fails("CKR_ATTRIBUTE_VALUE_INVALID"):
                session.generate_ec(**names)
    log = (tmp_path / "log").read_text()
    assert "at most 1024 bytes" in log and "at most 128 bytes" in log


def test_a_public_key_keeps_names_of_its_own(session):
    for_public = {"EC_PARAMS": P256, "LABEL": "own-public", "ID": "own-1"}
    private, public = session.generate(
        "EC_KEY_PAIR_GEN", for_public, TOKEN=True, LABEL="own-private", ID="own-2"
    )
    assert session.find(LABEL="own-public") == session.find(ID="own-1") == [public]
    session.SetAttributeValue(public, *template(LABEL="own-renamed"))
    assert session.find(LABEL="own-private") == session.find(ID="own-2") == [private]

    point = session.get(public, "EC_POINT")
    kind = {"CLASS": ck.CKO_PUBLIC_KEY, "KEY_TYPE": ck.CKK_EC, "EC_PARAMS": P256}
    assert session.create(**kind, TOKEN=True, EC_POINT=point, ID="own-3") == public
    assert session.has(public, LABEL="own-renamed", ID="own-3")


def test_unique_ids_differ_and_last(daemon, chains):
    def unique_ids():
        with initialized(daemon.endpoint) as session:
            found = [session.get(handle, "UNIQUE_ID") for handle in session.find()]
            assert len(session.find(UNIQUE_ID=found[-1])) == 1
            return found

    first = unique_ids()
    assert first == unique_ids() and len(set(first)) == len(first) >= 8


@pytest.mark.parametrize(
    "label, key_id",
    [("", "dns-pkcs11-"), ("dns-a", "dns-a"), ("b", "dns-b"), ("c. KSK", "dns-c.-KSK-")],
)
def test_a_team_gets_an_id_within_its_grants(team, label, key_id):
    daemon, settings = team
    with initialized(**settings) as session:
        private, _ = session.generate_ec(LABEL=label)
        key = key_behind(daemon.api, session, private)
        assert key.id.startswith(key_id) and key.label == key.id
        assert session.pair(label or key.id)[0] == private


def test_a_grant_that_spells_an_id_out_serves_one_key(start_daemon, tmp_path):
    daemon, settings = start_with_tls(start_daemon, tmp_path, MANAGER, '["only"]')
    with initialized(**settings) as session:
        with fails("CKR_ACTION_PROHIBITED"):
            session.generate_ec(LABEL="another")
        session.generate_ec()
        with fails("CKR_ACTION_PROHIBITED"):
            session.generate_ec()
    assert [key.id for key in daemon.api.ListKeys().keys] == ["only"]


def test_a_team_cannot_pose_under_the_label_of_another(team):
    daemon, settings = team
    with initialized(**settings) as session:
        session.generate_ec(LABEL="web", ID="impostor")
    daemon.api.CreateKey(id="web", type="p256")
    with initialized(daemon.endpoint) as session:
        private, _ = session.pair("web")
        labels = {handle: session.get(handle, "LABEL") for handle in session.find(**PRIVATE)}
        assert [handle for handle, label in labels.items() if label == b"web"] == [private]
        assert key_behind(daemon.api, session, private).id == "web"
    with initialized(**settings) as session:
        assert session.has(session.pair("web")[0], ID="impostor")


@pytest.mark.parametrize("stop", ["DisableKey", "DeleteKey"])
def test_a_stopped_key_keeps_other_teams_from_its_label(team, stop):
    daemon, settings = team
    daemon.api.CreateKey(id=stop, type="p256")
    with initialized(**settings) as session:
        session.generate_ec(LABEL=stop)
        session.create(
            CLASS=ck.CKO_CERTIFICATE, TOKEN=True, VALUE=der(ROOT.certificate), LABEL=stop
        )
    getattr(daemon.api, stop)(key={"id": stop})
    for only in ({}, {"pkcs11_labels": stop}):
        with initialized(daemon.endpoint, **only) as session:
            assert session.find(LABEL=stop) == []
            assert stop.encode() not in [session.get(each, "LABEL") for each in session.find()]


def test_a_search_by_label_goes_on_where_long_chains_end_the_answer(start_daemon):
    daemon = start_daemon()
    bulk = [x509.DNSName("x" * 60_000)]
    for index in range(20):
        name = f"long-{index}"
        daemon.api.CreateKey(id=name, type="p256", settings={"pkcs11_label": b"long"})
        leaf = ROOT.issue(name, public_key_of(daemon.api, name), bulk)
        daemon.api.UpdateKey(key={"id": name}, certificate_chain={"certificates": [der(leaf)]})
    assert len(daemon.api.FindKeys(pkcs11_label=b"long").keys) < 20
    with initialized(daemon.endpoint) as session:
        assert len(session.find(**PRIVATE, LABEL="long")) == 20


def test_without_admin_a_key_that_would_also_decrypt_only_signs(team, tmp_path):
    _, settings = team
    with initialized(**settings, pkcs11_log=tmp_path / "log") as session:
        private, _ = session.generate(*RSA, TOKEN=True, SIGN=True, DECRYPT=True, LABEL="dns-rsa")
        assert session.has(private, SIGN=True, DECRYPT=False)
        with fails("CKR_ACTION_PROHIBITED"):
            session.generate(*RSA, TOKEN=True, DECRYPT=True)
    assert "key 'dns-rsa' only signs" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("only_sign", [False, True])
def test_with_admin_it_decrypts_unless_a_setting_prevents_that(start_daemon, only_sign):
    daemon = start_daemon(config=f"new_keys_only_sign = {json.dumps(only_sign)}")
    with initialized(daemon.endpoint) as session:
        private, _ = session.generate(*RSA, TOKEN=True, SIGN=True, DECRYPT=True, LABEL="rsa")
        assert session.has(private, DECRYPT=not only_sign)
    listed = daemon.cli("key", "list", text=True).stdout.split()
    assert listed[-1] == ("sign" if only_sign else "sign,decrypt")
    if only_sign:
        both = [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT]
        with refused("PERMISSION_DENIED", "ACCESS_DENIED", "new_keys_only_sign"):
            daemon.api.CreateKey(id="b", type="rsa-2048", settings={"allowed_operations": both})
        daemon.api.UpdateKey(key={"id": "rsa"}, allowed_operations={"operations": both})
