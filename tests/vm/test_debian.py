"""An operator's first days, on Debian with systemd: install, restart, reboot, upgrade, purge."""

import json
import os
import re

import pytest
from vm.debian_image import Server
from vm.debian_packages import output_of
from vm.kernels import ROOT
from vm.machine import NO_KEY

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]
PASSPHRASE = "a passphrase for this test only"


def commands_under(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2]
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", section.partition("\n## ")[0])
    assert blocks, f"{page} has no commands under {heading}"
    return "".join(blocks).splitlines()


def follow(guest, page, heading, folder="/root/first"):
    """Runs the page's own commands, and answers any that asks for the passphrase."""
    shell = f"cd {folder}; export DEBIAN_FRONTEND=noninteractive; echo {PASSPHRASE} | {{\n%s\n}}"
    return "\n".join(guest.run(shell % line) for line in commands_under(page, heading))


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
    files = {}
    for revision, name in enumerate(["first", "second"], 1):
        environment = os.environ | {"PUDICA_REVISION": str(revision)}
        output_of(ROOT / "deploy/package", tmp_path / name / "packages", env=environment)
        files[f"/root/{name}"] = tmp_path / name
    yield Server(tmp_path, files)
    (tmp_path / "disk").unlink()


def test_from_a_bare_server_to_an_upgraded_one(server):
    with server.boot() as guest:
        follow(guest, "install.md", "Install")
        assert "installed" in guest.run("dkms status pudica")
        follow(guest, "install.md", "Start")
        assert "Verified OK" in follow(guest, "install.md", "Sign")
        assert "pudica_sealed 0" in follow(guest, "install.md", "Monitor")
        master_key, _ = guest.debug_registers()
        assert master_key != NO_KEY
        process = guest.run("cat /proc/$(systemctl show -P MainPID pudicad)/status")
        assert re.search(r"CapBnd:\s0{16}", process)

        guest.run("systemctl reload pudicad && systemctl restart pudicad")
        assert_signs_with_the_first_key(guest)

        guest.run("pudica seal")
        guest.run("until systemctl status pudicad | grep -q 'Status: .sealed'; do sleep 1; done")
        follow(guest, "unsealing.md", "By hand")
        follow(guest, "unsealing.md", "Unattended")
        assert "unattended" in guest.run("pudica slot list")

    with server.boot() as guest:
        assert guest.run("systemctl is-system-running") == "running"
        assert_signs_with_the_first_key(guest)

        daemon = guest.run("systemctl show -P MainPID pudicad")
        follow(guest, "upgrade.md", "Upgrade the packages", "/root/second")
        assert guest.run("dpkg-query -W -f '${Version}' pudica").endswith("-2")
        assert guest.run("systemctl show -P MainPID pudicad") != daemon
        assert guest.take_log().count("pudica: self-tests passed") == 1
        assert guest.debug_registers() == [master_key] * 2
        assert_signs_with_the_first_key(guest)

        follow(guest, "upgrade.md", "Load the new module")
        follow(guest, "backup.md", "Make one")
        follow(guest, "backup.md", "Restore one")
        assert_signs_with_the_first_key(guest)

        guest.run("apt-get -y purge pudica pudica-clients pudica-dkms")
        assert guest.debug_registers() == [NO_KEY] * 2
        guest.run("test -s /var/lib/pudica/keys.db -a -s /var/lib/pudica/keys.db.anchor")
