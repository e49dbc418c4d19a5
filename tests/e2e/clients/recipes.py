"""The code blocks of the manual, so that the tests run what it says."""

import re

from e2e.clients.cryptoki import MODULE
from support.api import ROOT

INSTALLED = "/usr/lib/x86_64-linux-gnu/pkcs11/libpudica-pkcs11.so"


def blocks(heading, page="guide/recipes.md"):
    text = (ROOT / "docs" / page).read_text().replace(INSTALLED, str(MODULE))
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)


def nginx_writes_only_in(folder):
    """Directives for the http block."""
    uses = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return "access_log off;" + "".join(f"{use}_temp_path {folder}/{use};" for use in uses)
