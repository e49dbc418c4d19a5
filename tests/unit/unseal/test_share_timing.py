"""Splitting, writing, reading and combining shares, under Valgrind."""

import subprocess

from support.daemon import BUILD

COMMAND = ["valgrind", "--quiet", "--error-exitcode=9", BUILD / "tests/bin/share_timing"]


def test_no_branch_or_address_depends_on_a_share():
    result = subprocess.run(COMMAND, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_control_a_look_up_by_the_secret_is_caught():
    result = subprocess.run([*COMMAND, "control"], capture_output=True, text=True)
    assert result.returncode == 9 and "Use of uninitialised value" in result.stderr
