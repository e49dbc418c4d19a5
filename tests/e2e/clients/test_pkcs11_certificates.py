"""Certificates as objects of their own, and the chains that follow them."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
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


def test_a_second_certificate_for_a_key_does_not_displace_the_first(session, api, key, authority):
    chain = authority.certify(api, key)
    second = authority.issue("second", public_key_of(api, key))
    handle = write(session, second, LABEL="second", ID="second")
    assert session.find(ID="second") == [handle] and chain_of(api, key) == ders(*chain)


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
