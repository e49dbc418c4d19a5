"""The daemon's tests, in builds with the sanitizers."""

import subprocess

import pytest
from support.api import ROOT


@pytest.mark.long
@pytest.mark.timeout(7200)
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_the_sanitizer_reports_nothing(sanitizer):
    subprocess.run([ROOT / "tests/sanitize", sanitizer], check=True)
