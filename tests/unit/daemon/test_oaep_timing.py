import subprocess

import pytest
from support.daemon import BUILD


@pytest.mark.parametrize(("control", "status"), [([], 0), (["control"], 9)])
def test_no_branch_or_address_depends_on_a_decrypted_block(control, status):
    command = ["valgrind", "--quiet", "--error-exitcode=9", BUILD / "tests/bin/oaep_timing"]
    result = subprocess.run([*command, *control], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    assert ("depends on uninitialised" in result.stderr) == bool(control)
