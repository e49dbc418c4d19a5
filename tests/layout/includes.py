"""Checks that includes go one way, between folders and between files."""

import graphlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ENGINE = "kernel-helper/engine"
# From the bottom up: a folder may include those before it, and none after it.
LAYERS = f"""
    {ENGINE}/machine {ENGINE}/portable {ENGINE}/avx512 {ENGINE}/avx2
    {ENGINE}/algorithms {ENGINE} kernel-helper/module
    daemon/shared/base daemon/shared/secrets daemon/shared/key_types daemon/shared/envelope
    daemon/shared/key_files daemon/shared/audit daemon/shared/key_thread
    daemon/signer
    daemon/store/core daemon/store/tree daemon/store/backends daemon/store/anchors
    daemon/store/replication daemon/store daemon/store/backup
    daemon/keys/schemes daemon/keys daemon/observe daemon/policy
    daemon/api/connections daemon/api
    daemon/config daemon/unseal daemon/admin daemon
    clients/common clients/common/http2 clients/pkcs11/rpc clients/pkcs11/token clients/pkcs11/entry
    clients/cli/core clients/cli/ca clients/cli/doctor clients/cli/softhsm clients/cli/bench
    clients/cli/keys clients/cli/approvals clients/cli/monitor clients/cli/store clients/cli/tls
    clients/cli/agent clients/cli
    clients/peapods/include/pudica clients/peapods/runtime clients/peapods/module
    clients/peapods/facts clients/peapods/compiler clients/peapods/linker clients/peapods/examples
""".split()

# If a file that matches the first includes one that matches the second, that must match the third.
FENCES = [
    ("clients/(?!cli/(store|tls)/)", "daemon/", "daemon/shared/"),
    # `pudica unseal` and its like are the short-lived processes that hold the master key.
    ("clients/cli/store/", "daemon/", "daemon/(shared|unseal)/"),
    # `pudica tls` reads config and certificates as the daemon does, and uses the control socket.
    (
        "clients/cli/tls/",
        "daemon/",
        "daemon/(shared/|config/|policy/(certificate_names|tls_context)|unseal/control_client)",
    ),
    ("clients/cli/", "clients/", "clients/(cli|common)/"),
    ("daemon/api/", "daemon/(keys|store)/", "$^"),
    ("clients/peapods/", "clients/", "clients/peapods/"),
    # A pod's step runs in the engine's frame, and is sealed with its cipher.
    ("clients/peapods/runtime/", "kernel-helper/", rf"{ENGINE}/(machine/|portable/aes|\w+\.h)"),
    (
        "daemon/|clients/(?!peapods/runtime/)",
        "kernel-helper/",
        rf"({ENGINE}/(engine|record|host)|.*/uapi)\.h",
    ),
    (
        f"{ENGINE}/(portable|avx512|avx2)/",
        f"{ENGINE}/",
        f"{ENGINE}/(machine|portable|avx512|avx2)/",
    ),
]

ROOTS = ("daemon", "clients", "kernel-helper")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.*)[">]', re.MULTILINE)


def sources_in(root: Path) -> dict[str, str]:
    """The text of the product's C, C++ and assembly files, by path."""
    found = (path for top in ROOTS for path in (root / top).rglob("*"))
    return {
        path.relative_to(root).as_posix(): path.read_text()
        for path in found
        if path.suffix in (".c", ".cc", ".h", ".S") and ".mod" not in path.suffixes
    }


def includes_in(sources: dict[str, str]) -> Iterator[tuple[str, str]]:
    for path, text in sources.items():
        for name in INCLUDE.findall(text):
            places = (os.path.normpath(f"{top}/{name}") for top in (folder_of(path), *ROOTS))
            if included := next((place for place in places if place in sources), None):
                yield path, included


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


def violations(sources: dict[str, str]) -> list[str]:
    if strangers := {folder_of(path) for path in sources} - set(LAYERS):
        return [f"{folder} is in no layer; add it to LAYERS" for folder in sorted(strangers)]
    found = []
    # A header and its source are one thing.
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, included in includes_in(sources):
        if LAYERS.index(folder_of(included)) > LAYERS.index(folder_of(path)):
            found.append(f"{path} includes {included}, which is above it")
        for includer, fenced, allowed in FENCES:
            crosses = re.match(includer, path) and re.match(fenced, included)
            if crosses and not re.match(allowed, included):
                found.append(f"{path} includes {included}, which is closed to it")
        stems = [os.path.splitext(each)[0] for each in (path, included)]
        if stems[0] != stems[1]:
            order.add(*stems)
    try:
        order.prepare()
    except graphlib.CycleError as cycle:
        found.append("these include each other: " + ", ".join(cycle.args[1]))
    return found
