"""Session keys, PKCS#11 names and certificates are no way round a limit, or into another team."""

import itertools

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.pki import ISSUER, der
from support.api import refused
from support.keys import import_key, verify
from support.pki import Network, grant
from support.store import audited

SESSION = {"session": True}
RANGES = {
    "a": ["a-*"],
    "dns": ["dns-*"],
    "both": ["a-*", "dns-*"],
    "pair": ["one", "two"],
    "hoard": ["hoard-*"],
    "slow": ["slow-*"],
}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Network(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, network):
    grants = [
        grant(f"dns:{name}", keys, "use", "manage") for name in RANGES for keys in RANGES[name]
    ]
    quota = '[[quota]]\nidentities = ["dns:slow"]\ncreations_per_minute = 1\n'
    return start_module_daemon(config=network.table + "".join(grants) + quota)


@pytest.fixture
def caller(daemon, network):
    return lambda name: network.connect(daemon, f"dns:{name}")


def new_session_key(api, private_key=None):
    name = api.SuggestKeyId(session=True).id
    if private_key:
        return import_key(api, name, private_key, settings=SESSION)
    return api.CreateKey(id=name, type="p256", settings=SESSION).key


def new_certificate(api, **fields):
    certificate = {"id": "c", "der": der(ISSUER.certificate)} | fields
    return api.CreateCertificate(certificate=certificate).certificate


def test_storing_a_session_key_again_needs_admin(daemon, caller):
    team = caller("a")
    source = new_session_key(team)
    request = {"key": {"id": source.id}, "id": "a-first", "request_id": "once"}
    assert team.StoreSessionKey(**request).key == team.StoreSessionKey(**request).key
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "admin"):
        team.StoreSessionKey(key={"id": source.id}, id="a-second")
    team.DeleteKey(key={"id": "a-first"}, now=True)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "admin"):
        team.StoreSessionKey(**request)

    owners = {"id": new_session_key(daemon.api).id}
    for name in ("first", "second"):
        daemon.api.StoreSessionKey(key=owners, id=name)

    first = next(each for each in audited(daemon, "StoreSessionKey") if each["key"] == "a-first")
    assert f"source={source.id} source_uid={source.uid}" in first["detail"]


@pytest.mark.parametrize("way", ["copy", "twin", "import"])
def test_a_session_key_has_the_state_and_quotas_of_its_stored_key(daemon, caller, way):
    team, stored = caller("a"), {"id": f"a-{way}"}
    private_key = None if way == "copy" else ec.generate_private_key(ec.SECP256R1())
    source = new_session_key(team, private_key)
    if way == "import":
        import_key(team, stored["id"], private_key)
    else:
        copied = new_session_key(team, private_key) if way == "twin" else source
        team.StoreSessionKey(key={"id": copied.id}, **stored)

    def sign():
        verify(source, team.Sign(key={"id": source.id, "uid": source.uid}, data=b"").signature, b"")

    daemon.api.UpdateKey(key=stored, daily=1)
    team.DisableKey(key=stored)
    with refused("FAILED_PRECONDITION", "KEY_DISABLED"):
        sign()
    team.EnableKey(key=stored)
    sign()
    with refused("RESOURCE_EXHAUSTED"):
        sign()
    team.DeleteKey(key=stored, now=True)
    with refused("NOT_FOUND", "KEY_NOT_FOUND"):
        sign()


def test_only_its_maker_uses_a_session_key(caller):
    key = new_session_key(caller("both"))
    verify(key, caller("both").Sign(key={"id": key.id}, data=b"").signature, b"")
    assert key.id.startswith("a-")
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "only its maker"):
        caller("a").Sign(key={"id": key.id}, data=b"")


@pytest.mark.parametrize(
    "name", ["a-session-signer", "a-session-20240101", "a-session-" + "0" * 16]
)
def test_no_chosen_id_passes_for_a_suggested_one(caller, name):
    team = caller("a")
    import_key(team, name, ec.generate_private_key(ec.SECP256R1()), settings=SESSION)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "admin"):
        team.StoreSessionKey(key={"id": name}, id="a-elsewhere")


@pytest.mark.parametrize("label", ["a-web", "a-web\0"], ids=["label", "only a CKA_LABEL"])
def test_a_label_yields_even_to_a_key_that_is_out_of_use(daemon, caller, label):
    holder, settings = {"id": f"a-z{len(label)}"}, {"pkcs11_label": label.encode()}

    def found(api):
        return [key.id for key in api.FindKeys(**settings).keys]

    rival = caller("dns").CreateKey(id=f"dns-{len(label)}", type="p256", settings=settings).key.id
    assert found(daemon.api) == [rival]
    caller("a").CreateKey(**holder, type="p256", settings=settings)
    for change in (daemon.api.EnableKey, daemon.api.DisableKey):
        change(key=holder)
        assert (found(daemon.api), found(caller("dns"))) == ([holder["id"]], [rival])
    daemon.api.DeleteKey(key=holder)
    assert rival not in found(daemon.api)
    daemon.api.DeleteKey(key=holder, now=True)
    assert found(daemon.api) == [rival]


def test_yielding_keys_do_not_crowd_out_the_holder(daemon, caller):
    rivals, settings = caller("a"), {"pkcs11_label": b"dns-zone\0"}
    for index in range(101):
        rivals.CreateKey(id=f"a-crowd{index}", type="p256", settings=settings)
    assert len(daemon.api.FindKeys(**settings).keys) == 100
    caller("dns").CreateKey(id="dns-holder", type="p256", settings=settings)
    assert [key.id for key in daemon.api.FindKeys(**settings).keys] == ["dns-holder"]


@pytest.mark.parametrize("label", [b"zone", b"", b"a", b"a zone"])
def test_the_daemon_does_not_guess_among_ranges(caller, label):
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "begins with 'a-' or 'dns-'"):
        caller("both").SuggestKeyId(wish=label)
    with refused("PERMISSION_DENIED", "ACCESS_DENIED", "begins with 'a-' or 'dns-'"):
        new_certificate(caller("both"), pkcs11_label=label)


def test_a_label_picks_the_range(caller):
    both, pair = caller("both"), caller("pair")
    assert both.SuggestKeyId(wish=b"dns-new").id == "dns-new"
    assert both.SuggestKeyId(wish=b"dns-my key").id.startswith("dns-my-key-")
    assert new_certificate(both, pkcs11_label=b"dns-my CA").owner == "dns-certificates"
    for unlabelled in (pair.SuggestKeyId, lambda: new_certificate(pair)):
        with refused("PERMISSION_DENIED", "ACCESS_DENIED", "is 'one' or 'two'"):
            unlabelled()
    pair.CreateKey(id=pair.SuggestKeyId(wish=b"one").id, type="p256")
    assert pair.SuggestKeyId().id == "two"


@pytest.mark.long
def test_a_prefix_has_a_bounded_number_of_certificates(daemon, caller):
    team, owners = caller("hoard"), (f"hoard-{index}" for index in itertools.count())
    for owner in itertools.islice(owners, 1024):
        new_certificate(team, owner=owner)
    with refused("RESOURCE_EXHAUSTED", "TOO_MANY_CERTIFICATES", "hoard-"):
        new_certificate(team, owner=next(owners))
    new_certificate(team, owner="hoard-0")  # A repeat takes no room.
    new_certificate(caller("a"), owner="a-other")
    team.DeleteCertificate(owner="hoard-0", id="c")
    new_certificate(team, owner=next(owners))
    new_certificate(daemon.api, owner=next(owners))


def test_a_certificate_counts_as_a_creation(caller):
    new_certificate(caller("slow"), id="first")
    with refused("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "identity_creations"):
        new_certificate(caller("slow"), id="second")
