"""An operator's first days, on Debian with systemd: install, restart, reboot, upgrade, purge."""

import json
import os
import platform
import re

import pytest
from support.daemon import BUILD
from support.locks import locked
from vm.debian_image import Server
from vm.debian_packages import output_of
from vm.guest import wait_for
from vm.kernels import ROOT
from vm.machine import NO_KEY

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]
PASSPHRASE = "a passphrase for this test only"
MODULE_LOADED = "pudica: self-tests passed"


def lines_under(page, heading, language="sh"):
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2]
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", section.partition("\n## ")[0])
    assert blocks, f"{page} has no {language} under {heading}"
    return "".join(blocks).splitlines()


def follow(guest, page, heading, folder="/root/first"):
    """Runs the page's own commands, and answers any that asks for the passphrase."""
    shell = f"cd {folder}; export DEBIAN_FRONTEND=noninteractive; echo {PASSPHRASE} | {{\n%s\n}}"
    return "\n".join(guest.run(shell % line) for line in lines_under(page, heading))


def status(guest):
    return json.loads(guest.attempt("pudica status --json").text)


def assert_signs_with_the_first_key(guest):
    assert status(guest)["protection"]["master_key"] == "debug-registers"
    guest.run("pudica sign --key first -o /tmp/again /etc/hostname")
    check = "openssl dgst -verify /root/first/first.pem -signature /tmp/again /etc/hostname"
    assert guest.run(check) == "Verified OK"


@pytest.fixture
def server(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("the guest is Debian 12, and its packages must be built on that release")
    files = {}
    for revision, name in enumerate(["first", "second"], 1):
        environment = os.environ | {"PUDICA_REVISION": str(revision)}
        with locked(BUILD):  # The fuzzers are built there too.
            output_of(ROOT / "deploy/package", tmp_path / name / "packages", env=environment)
        files[f"/root/{name}"] = tmp_path / name
    server = Server(tmp_path)
    server.make_disk(files)
    return server


def install_and_sign(guest):
    follow(guest, "guide/install.md", "Install")
    assert "installed" in guest.run("dkms status pudica")
    follow(guest, "guide/install.md", "Start")
    assert "Verified OK" in follow(guest, "guide/install.md", "Sign")
    assert "pudica_sealed 0" in follow(guest, "guide/runbook.md", "Watch with Prometheus")
    process = guest.run("cat /proc/$(systemctl show -P MainPID pudicad)/status")
    assert re.search(r"CapBnd:\s0{16}", process)
    guest.run("systemctl restart pudicad")
    assert_signs_with_the_first_key(guest)


def let_a_program_sign(guest):
    guest.run("pudica key create web-1 --type p256")
    sign = "runuser -u www-data -- pudica sign /etc/hostname --key"
    assert guest.attempt(f"{sign} web-1").status == 1
    grant = "\n".join(lines_under("guide/access.md", "Let a program sign", "toml"))
    guest.run(f"echo '{grant}' >> /etc/pudica/pudicad.toml")
    follow(guest, "reference/settings.md", "Apply a change")
    wait_for(lambda: guest.attempt(f"{sign} web-1").status == 0, "the grant to apply")
    assert guest.attempt(f"{sign} first").status == 1


def seal_and_unseal(guest):
    guest.run("pudica seal")
    assert guest.debug_registers() == [NO_KEY] * 2
    wait_for(lambda: 'Status: "sealed' in guest.run("systemctl status pudicad"), "its status")
    follow(guest, "guide/unseal-and-backup.md", "Unseal by hand")


def upgrade_beside_the_old_module(guest):
    daemon = guest.run("systemctl show -P MainPID pudicad")
    follow(guest, "guide/install.md", "Upgrade the packages", "/root/second")
    assert guest.run("dpkg-query -W -f '${Version}' pudica").endswith("-2")
    assert "installed" in guest.run("dkms status pudica")
    assert guest.run("systemctl show -P MainPID pudicad") != daemon
    assert guest.take_log().count(MODULE_LOADED) == 1  # At boot.
    assert guest.run("journalctl --boot --unit pudica-unseal | grep -c Finished") == "1"


def test_from_a_bare_server_to_an_upgraded_one(server):
    with server.boot() as guest:
        install_and_sign(guest)
        master_key, _ = guest.debug_registers()
        assert master_key != NO_KEY
        let_a_program_sign(guest)
        seal_and_unseal(guest)
        follow(guest, "guide/unseal-and-backup.md", "Unseal at boot")
        assert "unattended" in guest.run("pudica slot list")

    with server.boot() as guest:
        assert guest.run("systemctl is-system-running") == "running"
        assert_signs_with_the_first_key(guest)

        upgrade_beside_the_old_module(guest)
        assert guest.debug_registers() == [master_key] * 2
        assert_signs_with_the_first_key(guest)

        follow(guest, "guide/install.md", "Load the new module")
        assert guest.take_log().count(MODULE_LOADED) == 1
        follow(guest, "guide/unseal-and-backup.md", "Make a backup")
        follow(guest, "guide/unseal-and-backup.md", "Restore a backup")
        assert_signs_with_the_first_key(guest)

        guest.run(f"echo {PASSPHRASE} | pudica slot remove unattended")
        guest.run("pudica-unattended disable; test ! -e /etc/pudica/unattended.cred")

        guest.run("apt-get -y purge pudica pudica-clients pudica-dkms")
        assert guest.debug_registers() == [NO_KEY] * 2
        guest.run("test -s /var/lib/pudica/keys.db -a -s /var/lib/pudica/keys.db.anchor")

    (server.folder / "disk").unlink()  # After a failure it stays, for `Server(folder).boot()`.
