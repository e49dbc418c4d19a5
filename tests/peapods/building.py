"""Builds C programs, and Debian's Mbed TLS, with pudica-cc or with plain Clang as the control."""

import hashlib
import os
import subprocess
from pathlib import Path

from support.api import ROOT
from support.daemon import BUILD
from vm.debian_packages import Archive, cached, output_of

PUDICA_CC = BUILD / "bin/pudica-cc"
PEAPODS = ROOT / "clients/peapods"
PROGRAMS = Path(__file__).parent / "programs"
UNPROTECTED = ["clang-22", "-DPUDICA_POD_UNPROTECTED", f"-I{PEAPODS}/include"]
PROTECTED = [PUDICA_CC, "-fverify-intermediate-code"]
# Debian's own build of the library has these too.
THREADING = ["-DMBEDTLS_THREADING_C", "-DMBEDTLS_THREADING_PTHREAD"]


def run(*command, env=None, timeout=120, **options):
    """Real transactions would make the steps differ from host to host, so they are off."""
    environment = os.environ | {"PUDICA_POD_TRANSACTIONS": "off"} | (env or {})
    options.setdefault("text", not isinstance(options.get("input"), bytes))
    command = list(map(str, command))
    return subprocess.run(
        command, capture_output=True, env=environment, timeout=timeout, check=False, **options
    )


def build(output, *arguments, protected=True):
    """Any warning is a failure."""
    compiler = PROTECTED if protected else UNPROTECTED
    done = run(*compiler, "-Wall", "-Wextra", f"-I{PEAPODS}", *arguments, "-o", output)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return output


def _fetch_mbedtls(folder):
    Archive("bookworm", "deb-src").apt(
        "apt-get", "source", "--download-only", "mbedtls", cwd=folder
    )
    output_of("dpkg-source", "--extract", *folder.glob("*.dsc"), "source", cwd=folder)


def mbedtls_source():
    return cached("mbedtls", _fetch_mbedtls) / "source"


class Mbedtls:
    """The library as its own CMake files build it. It is kept until the compiler changes."""

    def __init__(self, protected=True):
        self.protected = protected
        self.source = mbedtls_source()
        made_by = BUILD / "lib/pudica-cc/peapods.so" if protected else Path("/usr/bin/clang-22")
        digest = hashlib.sha256(made_by.read_bytes()).hexdigest()[:16]
        self.archive = cached(f"mbedtls-{digest}", self._build) / "libmbedcrypto.a"

    def _build(self, folder):
        compiler, *flags = PROTECTED if self.protected else ["clang-22"]
        settings = {
            "CMAKE_C_COMPILER": compiler,
            "CMAKE_C_FLAGS": " ".join(flags + THREADING),
            "CMAKE_BUILD_TYPE": "Release",
            "ENABLE_PROGRAMS": "OFF",
            "ENABLE_TESTING": "OFF",
            "MBEDTLS_FATAL_WARNINGS": "OFF",
        }
        work = folder / "build"
        options = [f"-D{name}={value}" for name, value in settings.items()]
        output_of("cmake", "-S", self.source, "-B", work, "-G", "Ninja", *options)
        output_of("cmake", "--build", work, "--target", "mbedcrypto", "--parallel", "2")
        (work / "library/libmbedcrypto.a").rename(folder / "libmbedcrypto.a")
        output_of("rm", "-r", work)

    def build(self, output, program):
        flags = ["-O2", *THREADING, "-isystem", self.source / "include"]
        return build(output, *flags, program, self.archive, protected=self.protected)
