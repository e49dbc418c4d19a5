"""pudica tls setup, enroll and revoke."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from cryptography import x509
from leak.keys import key_of, pem_of
from support.daemon import PUDICA, free_port
from support.pki import Network, grant

CONFIG = "# The operator's own words, and no last newline.\nstep_us = 50"
GRANT = ("--keys", "web-*", "--roles", "use")
PLAIN_ENV = {name: value for name, value in os.environ.items() if not name.startswith("PUDICA_")}
NOBODY = 65534
# By way of a descriptor, since that user may be unable to reach the build.
SETPRIV = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
AS_NOBODY = ["sh", "-c", f'exec {SETPRIV} /dev/fd/9 "$@" 9<"$0"']

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting for another user needs root")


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


def test_an_edited_file_passes_only_for_what_it_says(serving, tmp_path):
    enroll = ("enroll", "www", *GRANT, "-o", tmp_path)
    file = drop_ins(serving) / "client-www.toml"
    tls(serving, *enroll)
    made = file.read_text()
    for wider in (
        made.replace("web-*", "*"),
        made.replace('"use"', '"use", "admin"'),
        made.replace("dns:www", "dns:*"),
        made + grant("dns:w*", "other", "use"),
    ):
        file.write_text(wider)
        tls(serving, *enroll, fails="differs from what you ask for")
        assert file.read_text() == wider
    same = grant("dns:WWW", "web-*", "use") + '[[quota]]\nidentities = ["dns:www"]\ndaily = 9'
    file.write_text(same)
    assert tls(serving, *enroll)["stderr"] == "" and file.read_text() == same

    client = tmp_path / "client.toml"
    client.write_text(client.read_text().replace("signer.test", "other.test"))
    assert "may be stale" in tls(serving, *enroll)["stderr"]

    table = drop_ins(serving) / "tls.toml"
    (listen,) = tomllib.loads(table.read_text())["tls"]["listen"]
    moved = f"127.0.0.1:{free_port()}"
    table.write_text(table.read_text().replace(listen, moved))
    tls(serving, "setup", "--listen", listen, fails="differs from what you ask for")
    assert tls(serving, "setup", "--listen", moved)["listen"] == [moved]


@pytest.mark.parametrize("holder", [("app", "--dns", "a.test", "--dns", "wWw"), ("WWW",)])
def test_a_client_is_whoever_has_its_identity(serving, tmp_path, holder):
    ca, folder, other = drop_ins(serving) / "ca", tmp_path / "www", tmp_path / "other"
    enroll = ("enroll", "www", *GRANT, "-o", folder)
    serving.cli("ca", "issue", ca, *holder)
    tls(serving, *enroll, fails=f"taken by the certificate of '{holder[0]}'")
    serving.cli("ca", "revoke", ca, holder[0])
    serving.cli("ca", "issue", ca, "node", "--server", "--dns", "www")
    assert tls(serving, *enroll)["other_grants"] == []

    serving.config.write_text(CONFIG + "\n" + grant("dns:w*", "other", "use"))
    again = tls(serving, *enroll)
    assert again["other_grants"] == [str(serving.config)] and "also gets" in again["stderr"]
    serving.cli("ca", "issue", ca, *holder)
    shutil.copytree(folder, other)
    for suffix in (".pem", ".key"):
        shutil.copy(ca / (holder[0] + suffix), other / f"client{suffix}")
    assert refusal(other) == ""
    revoked = tls(serving, "revoke", "www")
    assert revoked["revoked"] == 3 and f"issued to '{holder[0]}'" in revoked["stderr"]
    assert "revoked" in refusal(other, "other")


def test_bad_settings_do_not_stop_a_revocation(serving, tmp_path):
    names = ("typo", "pipe", "config", "record", "table")
    for name in names:
        tls(serving, "enroll", name, *GRANT, "-o", tmp_path / name)
    folder = drop_ins(serving)

    (folder / "a.toml").write_text("[[grant]")
    done = tls(serving, "revoke", "typo", "--config", serving.config)
    assert (done["revoked"], done["in_force"]) == (1, False) and "a.toml:1" in done["stderr"]
    assert "revoked" in refusal(tmp_path / "typo") and refusal(tmp_path / "pipe") == ""
    tls(serving, "enroll", "new", *GRANT, "-o", tmp_path / "new", fails="a.toml:1")

    (folder / "client-pipe.toml").unlink()
    os.mkfifo(folder / "client-pipe.toml")
    tls(serving, "revoke", "pipe")
    serving.config.write_text("step_us = ")
    tls(serving, "revoke", "config")
    (folder / "ca/issued/00.pem").touch()
    tls(serving, "revoke", "record", fails="only the certificates that could be read")
    (folder / "ca/issued/00.pem").unlink()
    (folder / "tls.toml").write_text("[tls")
    tls(serving, "revoke", "table", fails="may still have access")
    assert all("revoked" in refusal(tmp_path / name) for name in names)
    assert [path.name for path in folder.glob("client-*")] == ["client-pipe.toml"]


def test_a_revocation_that_the_daemon_cannot_take_is_a_failure(serving, tmp_path):
    tls(serving, "enroll", "www", *GRANT, "-o", tmp_path)
    (drop_ins(serving) / "ca/pudicad.key").write_text("damaged")
    tls(serving, "revoke", "www", fails="may still have access")
    assert refusal(tmp_path) == ""


def test_undoing_puts_a_link_back_as_a_link(serving, tmp_path):
    link, target = drop_ins(serving) / "ca/pudicad.pem", tmp_path / "kept.pem"
    shutil.move(link, target)
    link.symlink_to(target)
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        tls(serving, "setup", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", fails="undone")
    assert link.readlink() == target


def daemon_of_nobody(start_daemon, *flags):
    """A daemon that has the key web-1, and a folder of its own."""
    daemon = with_keys(start_daemon())
    daemon.stop()
    subprocess.run(["chown", "-R", str(NOBODY), daemon.folder], check=True)
    return start_daemon(*flags, folder=daemon.folder, prefix=AS_NOBODY)


@needs_root
def test_root_sets_up_a_daemon_of_another_user_from_a_config_of_roots(start_daemon, tmp_path):
    with tempfile.TemporaryDirectory() as etc:
        os.chmod(etc, 0o755)
        config = Path(etc, "pudicad.toml")
        config.touch()
        config.chmod(0o644)
        daemon = daemon_of_nobody(start_daemon, "--config", config)
        named = ("--config", config)
        for too_little in ((), named):
            set_up(daemon, *too_little, fails="is another user's")
        config.write_text(f'socket = "{daemon.socket}"')
        set_up(daemon, *named, umask=0o077)
        tls(daemon, "enroll", "www", *named, *GRANT, "-o", tmp_path, umask=0o077)
        assert refusal(tmp_path) == ""
        assert "store_identity" in (tmp_path / "client.toml").read_text()
        owners = {path.name: path.stat().st_uid for path in Path(etc).rglob("*.key")}
        assert owners == {"ca.key": 0, "pudicad.key": NOBODY}
        tls(daemon, "revoke", "www", *named)
        assert "revoked" in refusal(tmp_path)


@needs_root
def test_root_leaves_another_users_folder_to_that_user(serving, start_daemon):
    theirs = daemon_of_nobody(start_daemon)
    drop_ins(theirs).mkdir()
    (drop_ins(theirs) / "ca").symlink_to(drop_ins(serving) / "ca")
    before = files_in(drop_ins(serving))
    set_up(theirs, fails="is another user's")
    set_up(theirs, "--dev", theirs.folder, fails=f"belongs to uid {NOBODY}")
    assert files_in(drop_ins(serving)) == before
    assert (drop_ins(serving) / "ca/pudicad.key").stat().st_uid == 0

    shutil.rmtree(drop_ins(theirs))
    for words in (
        ("setup", "--dns", "signer.test", "--listen", f"127.0.0.1:{free_port()}"),
        ("enroll", "www", *GRANT, "-o", "www"),
    ):
        environment = theirs.env | {"HOME": str(theirs.folder)}
        command = [*AS_NOBODY, PUDICA, "tls", *words]
        subprocess.run(command, cwd=theirs.folder, env=environment, check=True)
    assert refusal(theirs.folder / "www") == ""


@needs_root
def test_root_relies_on_no_path_that_others_can_change(serving, tmp_path):
    enroll = ("enroll", "www", *GRANT, "-o", tmp_path / "home/www")
    folder = drop_ins(serving)
    for path in (serving.folder, serving.config, folder, folder / "ca", folder / "ca/issued"):
        mode = path.stat().st_mode
        for command in (("setup",), enroll):
            os.chown(path, NOBODY, -1)
            tls(serving, *command, fails=f"'{path}' belongs to uid {NOBODY}")
            os.chown(path, 0, -1)
        path.chmod(mode | 0o020)
        tls(serving, "setup", fails=f"'{path}' is writable by others")
        path.chmod(mode)

    # The client's folder may be in a user's own, as under sudo.
    (tmp_path / "home").mkdir()
    os.chown(tmp_path / "home", NOBODY, -1)
    (tmp_path / "home/www").symlink_to(tmp_path)
    os.lchown(tmp_path / "home/www", NOBODY, -1)
    tls(serving, *enroll, fails="another user's link")
    (tmp_path / "home/www").unlink()
    tls(serving, *enroll)

    serving.stop()
    tmp_path.chmod(0o1777)
    set_up(serving, "--dev", tmp_path / "new", fails="could be made by another user")
