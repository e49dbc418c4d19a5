"""Debian packages of any release, unpacked in a folder. Nothing is installed on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.locks import locked

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pudica-tests"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{' '.join(map(str, command))}:\n{done.stdout}{done.stderr}"
    return done.stdout


def mirror(label):
    """Where this machine's own apt gets that archive."""
    found = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
    assert found, f"apt knows no archive labelled {label}: run apt-get update"
    return found.split()[0]


def sources_of(release, kind="deb"):
    suites = {"Debian": release, "Debian-Security": f"{release}-security"}
    return "".join(
        f"{kind} [signed-by={KEYRING}] {mirror(label)} {suite} main\n"
        for label, suite in suites.items()
    )


class Archive:
    """A private apt state for one release's packages, or with "deb-src" for their sources."""

    def __init__(self, release, kind="deb"):
        self.kind = kind
        self.state = CACHE / f"apt-{kind}-{release}"
        self.updated = False
        self.release = release

    def apt(self, program, *arguments, **options):
        settings = {
            "Dir::State": self.state,
            "Dir::State::status": "/dev/null",
            "Dir::Cache": self.state,
            "Dir::Etc::SourceList": self.state / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": 1,
        }
        flags = [f"-o{name}={value}" for name, value in settings.items()]
        for partial in ("lists/partial", "archives/partial"):
            (self.state / partial).mkdir(parents=True, exist_ok=True)
        with locked(self.state):
            if not self.updated:
                (self.state / "sources.list").write_text(sources_of(self.release, self.kind))
                output_of("apt-get", *flags, "update")
                self.updated = True
            return output_of(program, *flags, *arguments, **options)

    def dependencies(self, package, pattern):
        listing = self.apt("apt-cache", "depends", "--important", package)
        return [name for name in re.findall(r"Depends: (\S+)", listing) if re.match(pattern, name)]

    def closure(self, *packages):
        plan = self.apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages, root):
        with tempfile.TemporaryDirectory() as downloads:
            self.apt("apt-get", "download", *packages, cwd=downloads)
            for package in Path(downloads).glob("*.deb"):
                output_of("dpkg-deb", "--extract", package, root)


def cached(name, fill):
    """A folder that outlives the test run. `fill` is called until it has once ended well."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    lock = CACHE / f"{name}.lock"
    lock.touch()
    with locked(lock):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / ".complete").touch()
    return folder
