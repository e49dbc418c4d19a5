"""pudica tls setup, enroll and revoke."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import tomllib

import pytest
from cryptography import x509
from leak.keys import key_of, pem_of
from support.daemon import PUDICA, free_port
from support.pki import Network

CONFIG = "# The operator's own words, and no last newline.\nstep_us = 50"
GRANT = ("--keys", "web-*", "--roles", "use")
PLAIN_ENV = {name: value for name, value in os.environ.items() if not name.startswith("PUDICA_")}


def tls(daemon, *words, fails=None, **options):
    """The command's JSON, with its notices under "stderr"."""
    result = daemon.cli("--json", "tls", *words, check=not fails, text=True, **options)
    if not fails:
        return json.loads(result.stdout) | {"stderr": result.stderr}
    assert result.returncode in (1, 2) and fails in result.stderr.splitlines()[-1], result.stderr
    return None


def set_up(daemon, *more, **options):
    listen = f"127.0.0.1:{free_port()}"
    return tls(daemon, "setup", "--dns", "signer.test", "--listen", listen, *more, **options)


def refusal(folder, key="web-1"):
    """Why the client with this folder cannot sign; empty if it can."""
    sign = [PUDICA, "--client-config", folder / "client.toml", "sign", "--key", key, "/dev/null"]
    result = subprocess.run(sign, capture_output=True, env=PLAIN_ENV)
    assert bool(result.stdout) != bool(result.stderr)
    return result.stderr.decode()


def files_in(*folders):
    found = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.read_bytes() for path in found if path.is_file()}


def drop_ins(daemon):
    return daemon.folder / "pudicad.toml.d"


def with_keys(daemon, *ids):
    for key_id in ("web-1", *ids):
        daemon.api.CreateKey(id=key_id, type="p256")
    return daemon


@pytest.fixture
def serving(start_daemon):
    daemon = with_keys(start_daemon(config=CONFIG), "other")
    assert set_up(daemon, "--config", daemon.config)["in_force"]
    return daemon


def test_a_client_signs_from_a_moved_folder_until_it_is_revoked(serving, tmp_path):
    made, moved = tmp_path / "made", tmp_path / 'it\'s "moved"'
    assert tls(serving, "enroll", "Www", *GRANT, "-o", made)["identity"] == "dns:www"
    made.rename(moved)
    assert refusal(moved) == ""
    assert "dns:www lacks the role use" in refusal(moved, "other")
    assert serving.config.read_text() == CONFIG
    assert not serving.api.GetStatus().sealed

    settings = tomllib.loads((moved / "client.toml").read_text())
    identity = hashlib.sha256(serving.api.GetStatus().audit_public_key).hexdigest()
    assert (settings["store_identity"], settings["tls_server_name"]) == (identity, "signer.test")
    assert (moved / "client.key").read_bytes() not in files_in(drop_ins(serving)).values()
    private = [moved, moved / "client.key", *drop_ins(serving).glob("ca/*.key")]
    assert [path.stat().st_mode & 0o077 for path in private] == [0] * 4

    serving.restart()
    assert refusal(moved) == ""
    assert [tls(serving, "revoke", "www")["revoked"] for _ in range(2)] == [1, 0]
    assert "revoked" in refusal(moved)
    tls(serving, "enroll", "www", "-o", made, fails="needs --keys and --roles")

    shutil.copytree(moved, made)
    tls(serving, "enroll", "www", *GRANT, "-o", made)
    assert refusal(made) == "" and "revoked" in refusal(moved)
    assert (made / "client.key").read_bytes() != (moved / "client.key").read_bytes()


def test_running_again_renews_and_cuts_nobody_off(serving, tmp_path):
    first, copy, fresh = (tmp_path / name for name in ("first", "copy", "fresh"))
    early = tls(serving, "enroll", "www", *GRANT, "--days", "1", "-o", first)
    shutil.copytree(first, copy)
    before = files_in(first)
    assert tls(serving, "enroll", "www", "-o", first)["expires"] > early["expires"]
    changed = [path.name for path, text in files_in(first).items() if text != before[path]]
    assert changed == ["client.pem"]

    renewed = tls(serving, "setup", "--days", "700")
    assert (renewed["names"], renewed["stderr"]) == (["dns:signer.test"], "")
    served = x509.load_pem_x509_certificate((drop_ins(serving) / "ca/pudicad.pem").read_bytes())
    assert renewed["expires"].startswith(str(served.not_valid_after_utc.date()))
    assert refusal(first) == refusal(copy) == ""

    wider = tls(serving, "enroll", "www", "--keys", "a, other", "--roles", "use", "-o", fresh)
    assert "an earlier key of 'www' stays good" in wider["stderr"]
    assert refusal(copy, "other") == "" and "lacks the role" in refusal(fresh)
    assert tls(serving, "revoke", "www")["revoked"] == 3
    assert "lacks dns:signer.test" in tls(serving, "setup", "--dns", "new.test")["stderr"]


def test_a_client_imports_under_its_pin_which_outlasts_a_sealed_renewal(serving, tmp_path):
    tls(serving, "enroll", "www", "--keys", "web-*", "--roles", "use,manage", "-o", tmp_path)
    (tmp_path / "key.pem").write_bytes(pem_of(key_of("p256")))
    remote = [PUDICA, "--client-config", "client.toml", "key", "import", "web-2", "key.pem"]
    subprocess.run(remote, cwd=tmp_path, env=PLAIN_ENV, check=True)
    assert refusal(tmp_path, "web-2") == ""

    pinned = (tmp_path / "client.toml").read_text()
    serving.cli("seal")
    assert tls(serving, "enroll", "www", "-o", tmp_path)["stderr"] == ""
    assert (tmp_path / "client.toml").read_text() == pinned


def test_edits_are_kept(serving, tmp_path):
    tls(serving, "enroll", "www", *GRANT, "-o", tmp_path)
    edited = [tmp_path / "client.toml", *drop_ins(serving).glob("*.toml")]
    for path in edited:
        path.write_text(path.read_text() + "# Mine.\n", encoding="utf-8-sig", newline="\r\n")
    before = [path.read_bytes() for path in edited]

    tls(serving, "setup")
    set_up(serving, fails="edited by hand")
    assert tls(serving, "enroll", "www", *GRANT, "-o", tmp_path)["stderr"] == ""
    wider = ("--keys", "*", "--roles", "use")
    tls(serving, "enroll", "www", *wider, "-o", tmp_path, fails="edited by hand")
    elsewhere = tls(serving, "enroll", "www", "--address", "127.0.0.1:1", "-o", tmp_path)
    assert "was edited, so it stays" in elsewhere["stderr"]
    assert refusal(tmp_path) == ""
    assert "yours to remove" in tls(serving, "revoke", "www")["stderr"]
    assert "revoked" in refusal(tmp_path)
    assert [path.read_bytes() for path in edited] == before


def test_a_refusal_changes_no_file(serving, tmp_path):
    tls(serving, "enroll", "www", *GRANT, "-o", tmp_path / "www")
    (tmp_path / "client.key").write_text("somebody's")
    (tmp_path / "other.toml").touch()
    before = files_in(drop_ins(serving), tmp_path)
    out = ("-o", tmp_path / "new")
    for name in ("../up", "a/b", 'a"b', "a'b", "a\nb", "a*", "", "CA", "x" * 65):
        tls(serving, "enroll", name, *GRANT, *out, fails="cannot name")
    for words, cause in [
        (("a..b", *GRANT, *out), "not a DNS name"),
        (("pudicad", *GRANT, *out), "is taken"),
        (("a", "--keys", '*"]\nroles = ["admin', "--roles", "use", *out), "--keys cannot have"),
        (("a", "--keys", "a,", "--roles", "use", *out), "--keys cannot have ''"),
        (("a", "--keys", "*", "--roles", "sign", *out), "--roles cannot have 'sign'"),
        (("a", "--keys", "*", *out), "go together"),
        (("a", *GRANT, "--address", "unix:/a", *out), "must be HOST:PORT"),
        (("a", *GRANT, "-o", tmp_path), "client.key' exists already"),
        (("a", *GRANT, "-o", tmp_path / "www"), "is the folder of 'www'"),
        (("a", *GRANT, "--config", tmp_path / "other.toml", *out), "runs with --config"),
    ]:
        tls(serving, "enroll", *words, fails=cause)
    tls(serving, "setup", "--dns", 'a"b', fails="not a DNS name")
    tls(serving, "setup", "--listen", "7443", fails="must be HOST:PORT")
    tls(serving, "setup", "--listen", 'a"b:7443', fails="not a DNS name")
    tls(serving, "setup", "--ca-key", "other", fails="has another key")
    tls(serving, "revoke", "nobody", fails="issued nothing")
    tls(serving, "revoke", "pudicad", fails="not a client")
    assert files_in(drop_ins(serving), tmp_path) == before


def test_what_the_daemon_refuses_is_undone(start_daemon, tmp_path):
    daemon = with_keys(start_daemon())
    tls(daemon, "enroll", "www", *GRANT, "-o", tmp_path, fails="run `pudica tls setup` first")
    port = free_port()
    taken = ("setup", "--dev", daemon.folder, "--dns", "a.test", "--listen", f"127.0.0.1:{port}")
    with socket.create_server(("127.0.0.1", port)):
        tls(daemon, *taken, fails="undone: cannot listen")
        assert not list(drop_ins(daemon).glob("*.toml"))
        set_up(daemon)
        tls(daemon, "enroll", "www", *GRANT, "-o", tmp_path)
        tls(daemon, *taken, fails="Address already in use")
        assert not any("reload" in warning for warning in daemon.api.GetStatus().warnings)
        assert refusal(tmp_path) == ""
        daemon.restart()
    assert refusal(tmp_path) == ""


def test_with_the_daemon_stopped_it_waits_for_the_start(start_daemon, tmp_path):
    daemon = with_keys(start_daemon(config=CONFIG))
    daemon.stop()
    tls(daemon, "setup", fails="start pudicad")
    place = {"cwd": daemon.folder}
    assert not set_up(daemon, "--config", "pudicad.toml", **place)["in_force"]
    enrolled = tls(
        daemon, "enroll", "www", "--config=pudicad.toml", *GRANT, "-o", tmp_path, **place
    )
    assert not enrolled["in_force"] and "does not pin" in enrolled["stderr"]
    daemon.start()
    assert refusal(tmp_path) == ""


def test_the_cas_key_can_be_in_the_daemon(start_daemon, tmp_path):
    daemon = with_keys(start_daemon())
    set_up(daemon, "--ca-key", "root", fails="'root'")
    assert not drop_ins(daemon).exists()
    daemon.api.CreateKey(id="root", type="p384", settings={"label": "the CA"})
    assert "may use key 'root'" in set_up(daemon, "--ca-label", "the CA")["stderr"]
    assert [path.name for path in drop_ins(daemon).rglob("*.key")] == ["pudicad.key"]
    wide = tls(daemon, "enroll", "www", "--keys", "*", "--roles", "use", "-o", tmp_path)
    assert "may use the CA's key" in wide["stderr"]
    assert refusal(tmp_path) == ""

    daemon.api.DisableKey(key={"id": "root"})
    tls(daemon, "revoke", "www", fails="its grant is gone, but it is not revoked yet")
    assert "lacks the role" in refusal(tmp_path)
    daemon.api.EnableKey(key={"id": "root"})
    assert tls(daemon, "revoke", "www")["revoked"] == 1
    assert "revoked" in refusal(tmp_path)

    daemon.api.DeleteKey(key={"id": "root"}, now=True)
    daemon.api.CreateKey(id="root", type="p384")
    tls(daemon, "setup", fails="not the one in the issuer's certificate")


def test_a_tls_table_of_ones_own_stays(start_daemon, tmp_path):
    table = Network(tmp_path).table
    daemon = with_keys(start_daemon(config=table))
    out = ("-o", tmp_path / "www")
    set_up(daemon, fails="a [tls] table of your own")
    tls(daemon, "enroll", "www", *GRANT, *out, fails="your own CA")
    assert daemon.config.read_text() == table and not drop_ins(daemon).exists()

    pki = tmp_path / "pki"
    daemon.cli("ca", "init", pki)
    daemon.cli("ca", "issue", pki, "server", "--server", "--ip", "127.0.0.1")
    daemon.reload(table.replace(str(tmp_path), str(pki)))
    tls(daemon, "enroll", "www", *GRANT, *out)
    assert refusal(tmp_path / "www") == ""
    tls(daemon, "revoke", "www")
    assert "revoked" in refusal(tmp_path / "www")


@pytest.mark.skipif(os.geteuid() != 0, reason="starting a daemon as another user needs root")
def test_root_sets_up_a_daemon_of_another_user(start_daemon, tmp_path):
    daemon = with_keys(start_daemon())
    daemon.stop()
    subprocess.run(["chown", "-R", "65534", daemon.folder], check=True)
    # By way of a descriptor, since that user may be unable to reach the build.
    nobody = 'exec setpriv --reuid=65534 --regid=65534 --clear-groups /dev/fd/9 "$@" 9<"$0"'
    daemon = start_daemon(folder=daemon.folder, prefix=["sh", "-c", nobody])
    set_up(daemon, umask=0o077)
    tls(daemon, "enroll", "www", *GRANT, "-o", tmp_path, umask=0o077)
    assert refusal(tmp_path) == ""
    assert "store_identity" in (tmp_path / "client.toml").read_text()
    owners = {path.name: path.stat().st_uid for path in drop_ins(daemon).glob("ca/*.key")}
    assert owners == {"ca.key": 0, "pudicad.key": 65534}
