"""Debian's sshd, on loopback, for one made-up user.

The package is only unpacked: installing it would start a server on this machine.
"""

import contextlib
import os
import platform
import shutil
import subprocess

from support.daemon import free_port, wait_for
from vm.debian_packages import Archive, cached

NOBODY = 65534
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def unpacked_packages():
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]

    def fill(folder):
        archive = Archive(release)
        libraries = archive.dependencies("openssh-server", "lib(wrap|wtmpdb)")
        archive.unpack(["openssh-server", "libnss-wrapper", *libraries], folder)

    return cached(f"sshd-{release}", fill)


class Server:
    """Keeps its files in `folder`. The user alice has no other keys than in `authorized_keys`."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.authorized_keys = folder / "authorized_keys"
        # As root it would want an account and a folder on this machine.
        self._uid = os.geteuid() or NOBODY
        self._programs = shutil.copytree(unpacked_packages() / "usr", folder / "usr", symlinks=True)
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "host"]
        subprocess.run(keygen, check=True)
        os.chown(folder / "host", self._uid, -1)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def _as_alice(self, uid, home):
        """Variables with which a program takes this uid for hers."""
        (home / "passwd").write_text(f"alice:x:{uid}:{uid}::{home}:/bin/sh\n")
        (home / "group").write_text(f"alice:x:{uid}:\n")
        return {
            "LD_PRELOAD": str(self.folder / LIBRARIES / "libnss_wrapper.so"),
            "NSS_WRAPPER_PASSWD": str(home / "passwd"),
            "NSS_WRAPPER_GROUP": str(home / "group"),
        }

    def introduce_to(self, home):
        """Gives the variables with which `ssh server` comes here, and reads only this ~/.ssh."""
        (home / ".ssh/known_hosts").write_text("server " + (self.folder / "host.pub").read_text())
        (home / ".ssh/config").write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nHostKeyAlias server\nBatchMode yes\n"
            "KexAlgorithms curve25519-sha256\nProxyCommand none\n"
        )
        return self._as_alice(os.geteuid(), home)

    @contextlib.contextmanager
    def running(self, more_config=""):
        helpers = (self._programs / "lib/openssh").glob("sshd-*")  # From OpenSSH 9.8 on.
        config = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder}/host",
            f"AuthorizedKeysFile {self.authorized_keys}",
            "AuthenticationMethods publickey",
            "DisableForwarding yes",
            "ForceCommand echo alice",
            "PidFile none",
            "StrictModes no",
            *(f"Sshd{path.name.removeprefix('sshd-')}Path {path}" for path in helpers),
            more_config,
        ]
        (self.folder / "config").write_text("\n".join(config) + "\n")
        env = self._as_alice(self._uid, self.folder)
        env["LD_LIBRARY_PATH"] = str(self.folder / LIBRARIES)
        account = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        command = [self._programs / "sbin/sshd", "-D", "-e", "-f", self.folder / "config"]
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(command, stderr=log, env=env, **account)
        try:
            wait_for(lambda: "Server listening" in self.log or process.poll() is not None, "sshd")
            assert process.poll() is None, self.log
            yield
        finally:
            process.terminate()
            process.wait()
