"""The code blocks of the manual, so that the tests run what it says."""

import os
import re
import subprocess

from e2e.clients.cryptoki import MODULE
from support.api import ROOT
from support.daemon import BUILD

INSTALLED = "/usr/lib/x86_64-linux-gnu/pkcs11/libpudica-pkcs11.so"


def blocks(heading, page="guide/recipes.md"):
    """Those of the whole page, if the heading is None."""
    text = (ROOT / "docs" / page).read_text().replace(INSTALLED, str(MODULE))
    if heading:
        text = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]
    return re.findall(r"^```\w+\n(.*?)^```", text, re.M | re.S)


def shell_in(folder, daemon, **more):
    """Gives a function that runs a script with the recipes' variables, and these too."""
    env = os.environ | {
        "PUDICA_ENDPOINT": daemon.endpoint,
        "PUDICA_TIMEOUT": "120",
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "HOME": str(folder),
        **more,
    }
    _, variables = blocks("Recipes for existing programs")

    def run(script):
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", variables + script],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    return run


def nginx_writes_only_in(folder):
    """Directives for the http block."""
    uses = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return "access_log off;" + "".join(f"{use}_temp_path {folder}/{use};" for use in uses)
