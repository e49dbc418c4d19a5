"""A Debian server with systemd and a TPM under QEMU. Making its disk needs root."""

import os
import shutil
import subprocess
import zlib
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from vm.debian_packages import cached, mirror, output_of, sources_of
from vm.guest import DIES_WITH_PARENT, Qemu, wait_for

# The guest has no network, so it gets beforehand what apt would fetch for our packages.
PACKAGES = [
    "bash-completion",
    "curl",
    "dbus",
    "dkms",
    "libargon2-1",
    "libgrpc++1.51",
    "libnghttp2-14",
    "libprometheus-cpp-core1.0",
    "libprometheus-cpp-pull1.0",
    "libsqlite3-0",
    "libtomlplusplus3",
    "libtss2-esys-3.0.2-0",
    "libtss2-rc0",
    "libtss2-tctildr0",
    "linux-headers-cloud-amd64",
    "openssl",
    "systemd-sysv",
    "tpm-udev",
    "udev",
]
AGENT = """
[Service]
Environment=HOME=/root
ExecStart=/serve-commands
"""
POST_MORTEM = "sync; systemctl --failed; journalctl --boot --lines 60 --unit 'pudica*'"


def bootstrap(root):
    output_of("debootstrap", "--variant=minbase", "bookworm", root, mirror("Debian"))
    (root / "etc/apt/sources.list").write_text(sources_of("bookworm"))
    apt = ["chroot", root, "apt-get", "-y", "--no-install-recommends"]
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    output_of(*apt, "update", env=environment)
    output_of(*apt, "install", *PACKAGES, env=environment)
    # The kernel needs no initramfs, so it is only unpacked.
    (release,) = (folder.name for folder in (root / "lib/modules").iterdir())
    output_of(*apt, "download", f"linux-image-{release}", env=environment)
    (package,) = root.glob("linux-image-*.deb")
    unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
    output_of("sh", "-c", unpack, package, root)
    package.unlink()
    output_of("chroot", root, "depmod", release)
    output_of(*apt, "clean")
    shutil.rmtree(root / "var/lib/apt/lists")
    (root / "etc/hostname").write_text("guest\n")


class Server:
    """Its disk and its TPM are files in `folder`, which outlast a boot."""

    def __init__(self, folder):
        self.folder = folder
        self.base = cached(f"bookworm-{zlib.crc32(str(PACKAGES).encode()):08x}", bootstrap)
        (image,) = self.base.glob("boot/vmlinuz-*")
        self.kernel = SimpleNamespace(image=image)

    def make_disk(self, files):
        """`files` maps a path on the disk to a folder here."""
        root = self.folder / "root"
        output_of("cp", "--archive", self.base, root)
        shutil.copy(Path(__file__).with_name("serve-commands"), root)
        (root / "etc/systemd/system/agent.service").write_text(AGENT)
        (root / "etc/apt/sources.list").write_text("")  # It has no network.
        for name, source in files.items():
            shutil.copytree(source, root / name.lstrip("/"))
        output_of("mkfs.ext4", "-q", "-d", root, self.folder / "disk", "3G")
        shutil.rmtree(root)

    @contextmanager
    def tpm(self):
        control = self.folder / "tpm.sock"
        control.unlink(missing_ok=True)
        command = ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={self.folder}"]
        command += ["--ctrl", f"type=unixio,path={control}"]
        with subprocess.Popen([*DIES_WITH_PARENT, *command]) as process:
            try:
                wait_for(control.exists, "swtpm")
                yield ["-chardev", f"socket,id=tpm,path={control}"]
            finally:
                process.kill()

    @contextmanager
    def boot(self):
        flags = "root=/dev/nvme0n1 rootwait rw mitigations=off systemd.wants=agent.service"
        flags += " systemd.default_timeout_start_sec=900 systemd.mask=serial-getty@ttyS0.service"
        with self.tpm() as devices:
            devices += ["-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"]
            devices += ["-drive", f"id=disk,if=none,format=raw,file={self.folder}/disk"]
            devices += ["-device", "nvme,drive=disk,serial=1"]
            with Qemu(self.kernel, None, self.folder, flags, 1024, 3600, devices) as guest:
                guest.attempt("systemctl is-system-running --wait")
                try:
                    yield guest
                except AssertionError as failure:
                    failure.add_note(guest.attempt(POST_MORTEM).text)
                    raise
                guest.send("systemctl poweroff")
                guest.await_state("shutdown")
