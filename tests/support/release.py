"""The first release's source and programs."""

import os
import subprocess
from pathlib import Path

import pytest
from vm.debian_packages import cached, output_of

from support.api import ROOT

RELEASE = "cbeb494"


def require_its_commit():
    lookup = ["git", "-C", ROOT, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if subprocess.run(lookup, capture_output=True, check=False).returncode != 0:
        pytest.skip(f"the release is built from commit {RELEASE}, which is not here")


def _build(folder):
    output_of("git", "-C", ROOT, "archive", "-o", folder / "tar", RELEASE)
    output_of("tar", "-xf", "tar", cwd=folder)
    output_of("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja")
    output_of("cmake", "--build", folder / "build")


def built_checkout():
    """The one that PUDICA_RELEASE names, or else one that is built once and kept."""
    if "PUDICA_RELEASE" in os.environ:
        return Path(os.environ["PUDICA_RELEASE"]).resolve()
    require_its_commit()
    return cached(f"programs-{RELEASE}", _build)
