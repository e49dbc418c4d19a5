"""Certificates as objects of their own, and the chains that follow them."""

import json
from secrets import token_hex

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from e2e.clients.cryptoki import P256, Session, ck, fails, initialized, template
from e2e.clients.pki import Authority, der, pem, public_key_of, start_with_tls
from support.api import refused

CERTIFICATE = {"CLASS": ck.CKO_CERTIFICATE}


@pytest.fixture
def authority(request):
    """An issuer and a root that no other test has."""
    return Authority(f"{request.node.name[:50]} issuer", Authority(request.node.name[:50]))


@pytest.fixture
def key(api, request):
    """The ID of a new key, which is also its label and its CKA_ID."""
    name = request.node.name[:63].replace("[", "-").strip("]")
    api.CreateKey(id=name, type="p256", settings={"pkcs11_id": name.encode()})
    return name


def write(session, certificate, **names):
    return session.create(**CERTIFICATE, TOKEN=True, VALUE=der(certificate), **names)


def chain_of(api, key):
    return list(api.GetKey(key={"id": key}).key.certificate_chain)


def ders(*certificates):
    return [der(each) for each in certificates]


def test_one_with_no_key_is_stored_copied_renamed_and_destroyed(session, authority):
    names = {"LABEL": b"\xff\0", "ID": bytes(300)}
    original = write(session, authority.certificate, **names)
    copy = session.copy(original)
    session.SetAttributeValue(copy, *template(LABEL="copy"))
    assert session.find(**names) == [original] and session.find(LABEL="copy") == [copy]
    assert session.has(copy, ID=bytes(300), CERTIFICATE_CATEGORY=2)
    assert session.get(copy, "UNIQUE_ID") != session.get(original, "UNIQUE_ID")
    with fails("CKR_ATTRIBUTE_READ_ONLY"):
        session.copy(original, VALUE=der(authority.chain[1]))

    session.DestroyObject(original)
    assert session.find(VALUE=der(authority.certificate)) == [copy]
    again = write(session, authority.certificate, LABEL="copy", ID=bytes(300))
    session.DestroyObject(copy)
    assert session.find(VALUE=der(authority.certificate)) == [again]


def test_a_session_certificate_stays_in_its_process_until_it_is_copied(session, api, authority):
    other, before = Session(flags=0), api.ListCertificates()
    temporary = other.create(**CERTIFICATE, VALUE=der(authority.certificate), LABEL="for now")
    assert session.find(LABEL="for now") == [temporary] and api.ListCertificates() == before
    kept = session.copy(temporary, TOKEN=True)
    other.CloseSession()
    assert session.find(LABEL="for now") == [kept]


def test_renaming_a_certificate_leaves_its_key_alone(session, api, key, authority):
    chain = authority.certify(api, key)
    [leaf] = session.find(**CERTIFICATE, LABEL=key)
    session.SetAttributeValue(leaf, *template(LABEL="alias", ID="alias"))
    assert session.find(LABEL="alias") == session.find(ID="alias") == [leaf]
    assert session.find(LABEL=key) == list(session.pair(key))
    assert chain_of(api, key) == ders(*chain)

    renewed = authority.certify(api, key)
    [leaf] = session.find(LABEL="alias")
    assert session.has(leaf, VALUE=der(renewed[0]))


@pytest.mark.parametrize("order", ["write first", "destroy first", "copy"])
def test_a_replaced_certificate_keeps_its_issuers(session, api, authority, order):
    key = api.CreateKey(id=f"replace-{order.split()[0]}", type="p256").key.id
    authority = Authority(order, authority)
    chain = authority.certify(api, key)
    [old] = session.find(**CERTIFICATE, LABEL=key)
    if order != "copy":
        chain[0] = authority.issue(key, public_key_of(api, key))
    if order == "destroy first":
        session.DestroyObject(old)
        assert chain_of(api, key) == []
    new = session.copy(old, LABEL="a copy") if order == "copy" else write(session, chain[0])
    if order != "destroy first":
        session.DestroyObject(old)
    assert session.find(**CERTIFICATE, SUBJECT=chain[0].subject.public_bytes()) == [new]
    assert session.has(new, VALUE=der(chain[0])) and chain_of(api, key) == ders(*chain)


def test_a_second_certificate_does_not_displace_one_with_names_of_its_own(
    session, api, key, authority
):
    first, second = (authority.issue(name, public_key_of(api, key)) for name in ("1st", "2nd"))
    write(session, first, LABEL="first")
    handle = write(session, second, LABEL="second", ID="second")
    assert session.find(ID="second") == [handle] and chain_of(api, key) == ders(first)


def test_a_renewal_under_other_names_replaces_one_with_the_keys(session, api, key, authority):
    authority.certify(api, key)
    for names in ({"ID": b"\1"}, {"LABEL": "web-2026"}, {"LABEL": "web-2027", "ID": b"\2"}):
        renewed = authority.issue(key, public_key_of(api, key))
        handle = write(session, renewed, **names)
        assert chain_of(api, key) == ders(renewed, *authority.chain)
        for wanted in ({"LABEL": key}, {"ID": key}, {"SUBJECT": renewed.subject.public_bytes()}):
            assert session.find(**CERTIFICATE, **wanted) == [handle]


def test_a_renewal_that_destroys_first_keeps_issuers_that_other_keys_have(session, api, authority):
    for name in ("keeps-1", "keeps-2"):
        api.CreateKey(id=name, type="p256")
        chain = authority.certify(api, name)
    session.DestroyObject(*session.find(**CERTIFICATE, LABEL=name))
    write(session, chain[0])
    assert chain_of(api, name) == ders(*chain)


def test_destroying_a_stored_issuer_leaves_a_chain_that_was_set_whole(session, api, key, authority):
    chain = authority.certify(api, key)
    session.DestroyObject(write(session, authority.certificate))
    assert chain_of(api, key) == ders(*chain)


@pytest.mark.parametrize(
    "name, is_unnamed",
    [
        ("pkcs11-0123abcd", True),
        ("dns-pkcs11-0123abcd", True),
        ("my-pkcs11-signer", False),
        ("pkcs11-selfmade", False),
        ("pkcs11-0123abcd-2", False),
    ],
)
def test_only_a_key_with_no_name_takes_its_certificates_label(session, api, name, is_unnamed):
    api.CreateKey(id=name, type="p256")
    write(session, Authority(name).issue("leaf", public_key_of(api, name)), LABEL=f"for {name}")
    assert api.GetKey(key={"id": name}).key.label == (f"for {name}" if is_unnamed else name)


def test_keys_share_issuers_in_whatever_order_they_are_written(session, api, authority):
    impostor = Authority(authority.name, Authority("Another root"))
    leaves = {}
    write(session, impostor.certificate)
    write(session, authority.chain[1])
    for name in ("share-1", "share-2", "share-3"):
        api.CreateKey(id=name, type="p256")
        leaves[name] = authority.issue(name, public_key_of(api, name))
        write(session, leaves[name])
        if name == "share-2":
            issuer = write(session, authority.certificate, ID="issuer")
    for name, leaf in leaves.items():
        assert chain_of(api, name) == ders(leaf, *authority.chain)
    assert session.find(VALUE=der(authority.certificate)) == [issuer]

    session.DestroyObject(issuer)
    assert session.find(VALUE=der(authority.certificate)) == []
    assert [chain_of(api, name) for name in leaves] == [ders(leaf) for leaf in leaves.values()]


def test_a_certificate_may_come_before_its_key_and_outlives_it(session, api, authority):
    def bring(private):
        value = private.private_numbers().private_value.to_bytes(32)
        kind = {"CLASS": ck.CKO_PRIVATE_KEY, "KEY_TYPE": ck.CKK_EC, "EC_PARAMS": P256}
        return session.create(**kind, TOKEN=True, VALUE=value, **names)

    names = {"LABEL": "early", "ID": "early"}
    first, second = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    certificate = authority.issue("early", first.public_key())
    handle = write(session, certificate, **names)
    private = bring(first)
    assert chain_of(api, "early") == ders(certificate)
    assert session.find(**CERTIFICATE, **names) == [handle]

    session.DestroyObject(private)
    assert session.find(**names) == [handle]
    api.RestoreKey(key={"id": "early"})
    assert session.find(**CERTIFICATE, **names) == [handle]
    session.DestroyObject(session.pair("early")[0])

    bring(second)
    successor = write(session, authority.issue("early", second.public_key()), **names)
    assert session.find(**CERTIFICATE, **names) == [successor]


def store(api, owner, value, **names):
    """As a team that manages `owner` can."""
    fields = {f"pkcs11_{name}": text.encode() for name, text in names.items()}
    api.CreateCertificate(certificate={"owner": owner, "id": token_hex(8), "der": value, **fields})


def cross_signed(authority):
    """What anyone can make: it has the authority's name and key."""
    return Authority("Stranger").issue(authority.name, authority.key.public_key(), ca=True)


def values(session, **wanted):
    return [session.get(handle, "VALUE") for handle in session.find(**CERTIFICATE, **wanted)]


@pytest.mark.parametrize("place", ["stored", "chain"])
def test_another_teams_issuer_enters_no_chain(session, api, key, authority, place):
    theirs = cross_signed(authority)
    if place == "stored":
        store(api, "b-certificates", der(theirs))
    else:
        api.CreateKey(id="b-cross", type="p256")
        own = authority.issue("b-cross", public_key_of(api, "b-cross"))
        api.UpdateKey(key={"id": "b-cross"}, certificate_chain={"certificates": ders(own, theirs)})
    leaf = authority.issue("leaf", public_key_of(api, key))
    write(session, leaf)
    assert chain_of(api, key) == ders(leaf)
    write(session, authority.certificate)
    assert chain_of(api, key) == ders(leaf, authority.certificate)


def test_an_issuer_needs_a_key_that_verifies_and_an_owner_that_is_tied(session, api, authority):
    api.CreateKey(id="tied-key", type="p256")
    point = authority.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    store(api, "certificates", der(authority.certificate).replace(point, b"\4" + bytes(64)))
    store(api, "tied-certificates", der(authority.certificate))
    store(api, "tied-key", der(authority.chain[1]))
    leaf = authority.issue("leaf", public_key_of(api, "tied-key"))
    write(session, leaf)
    assert chain_of(api, "tied-key") == ders(leaf, *authority.chain)


def test_another_teams_certificate_does_not_become_a_keys_own(session, api, authority):
    private = ec.generate_private_key(ec.SECP256R1())
    theirs = Authority("Stranger").issue("awaited", private.public_key())
    store(api, "b-certificates", der(theirs), label="awaited", id="awaited")
    kind = {"CLASS": ck.CKO_PRIVATE_KEY, "KEY_TYPE": ck.CKK_EC, "EC_PARAMS": P256}
    value = private.private_numbers().private_value.to_bytes(32)
    session.create(**kind, TOKEN=True, VALUE=value, LABEL="awaited", ID="awaited")
    assert chain_of(api, "awaited") == []
    session.DestroyObject(write(session, authority.issue("awaited", private.public_key())))
    assert chain_of(api, "awaited") == []


def test_a_keys_cka_id_does_not_find_another_teams_certificate(session, api, key, authority):
    store(api, "b-certificates", der(cross_signed(authority)), id=key)
    assert values(session, ID=key) == []
    leaf = authority.certify(api, key)[0]
    store(api, key, der(authority.certificate), id=key)
    assert values(session, ID=key) == ders(leaf, authority.certificate)
    api.DisableKey(key={"id": key})
    assert values(session, ID=key) == ders(authority.certificate)


def test_the_real_issuer_is_found_before_another_teams(daemon, api, key, authority):
    label, theirs = f"CN={authority.name}", cross_signed(authority)
    searches = [{"LABEL": label}, {"SUBJECT": theirs.subject.public_bytes()}]
    authority.certify(api, key)
    store(api, "b-certificates", der(theirs), label=label)
    store(api, "b-certificates", der(authority.certificate), label="out of sight")
    for wanted in searches:
        with initialized(daemon.endpoint) as session:
            assert values(session, **wanted) == ders(authority.certificate, theirs)

    api.CreateKey(id="b-first", type="p256")
    own = authority.issue("b-first", public_key_of(api, "b-first"))
    api.UpdateKey(key={"id": "b-first"}, certificate_chain={"certificates": ders(own, theirs)})
    with initialized(daemon.endpoint) as session:
        assert len(values(session, LABEL=key)) == 1
        for wanted in searches:
            assert values(session, **wanted) == ders(authority.certificate, theirs)


def test_a_team_sees_and_changes_only_its_own(start_daemon, tmp_path, authority):
    daemon, settings = start_with_tls(start_daemon, tmp_path, '["use", "manage"]', '["dns-*"]')
    theirs = {"owner": "web", "id": "ca", "der": der(authority.chain[1])}
    daemon.api.CreateCertificate(certificate=theirs)
    with initialized(**settings) as session:
        own = write(session, authority.certificate, LABEL="Our CA")
        assert session.find(**CERTIFICATE) == [own]
    owners = [each.owner for each in daemon.api.ListCertificates().certificates]
    assert owners == ["dns-certificates", "web"]


def test_the_api_bounds_them_and_repeats_safely(api, authority):
    def create(**fields):
        good = {"owner": "hoard", "id": "0", "der": der(authority.certificate)}
        return api.CreateCertificate(certificate=good | fields).certificate

    assert create() == create()
    with refused("ALREADY_EXISTS", "CERTIFICATE_EXISTS"):
        create(pkcs11_label=b"other")
    for bad in ({"der": b"junk"}, {"id": "a!b"}, {"id": "1", "pkcs11_label": bytes(1025)}):
        with refused("INVALID_ARGUMENT"):
            create(**bad)
    names = {"pkcs11_label": bytes(1024), "pkcs11_id": bytes(1024)}
    for index in range(1, 256):
        create(id=str(index), **names)
    with refused("RESOURCE_EXHAUSTED", "TOO_MANY_CERTIFICATES"):
        create(id="256")
    create(owner="hoard2")

    first = api.ListCertificates()
    second = api.ListCertificates(page_token=first.next_page_token)
    listed = [(one.owner, one.id) for page in (first, second) for one in page.certificates]
    assert len(set(listed)) == len(listed) > 256 and not second.next_page_token
    for index in range(256):
        api.DeleteCertificate(owner="hoard", id=str(index))
    with refused("NOT_FOUND", "CERTIFICATE_NOT_FOUND"):
        api.DeleteCertificate(owner="hoard", id="0")


def test_the_cli_shows_and_deletes_them_and_a_backup_keeps_them(start_daemon, authority):
    daemon = start_daemon(new_store=True)
    with initialized(daemon.endpoint) as session:
        write(session, authority.certificate, LABEL=b"a\x1b\xff")
    [listed] = json.loads(daemon.cli("certificate", "list", "--json").stdout)
    assert listed["subject"] == f"CN={authority.name}" and listed["pkcs11_label"] == r"a\x1b\xff"
    assert listed["name"] in daemon.cli("certificate", "list", text=True).stdout
    daemon.cli("backup", daemon.folder / "backup")
    daemon.cli("certificate", "delete", listed["name"])
    assert daemon.cli("certificate", "show", listed["name"], check=False).returncode == 1

    daemon.stop()
    secret = ("--passphrase-file", daemon.folder / "passphrase")
    daemon.cli("restore", daemon.folder / "backup", "--dev", daemon.folder, "--force", *secret)
    shown = daemon.start().cli("certificate", "show", listed["name"]).stdout
    assert shown == pem(authority.certificate)
