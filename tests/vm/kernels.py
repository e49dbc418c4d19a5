"""Debian's stock kernels, and the modules built for them."""

import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from vm.debian_packages import Archive, cached, output_of

ROOT = Path(__file__).resolve().parents[2]
FLAVOURS = {"6.1": "cloud-amd64", "6.12": "6.12-cloud-amd64"}


@dataclass
class Module:
    path: Path
    build_log: str


class Kernel:
    def __init__(self, series):
        self.series = series
        self.folder = cached(f"linux-{series}", self.fetch)
        (self.image,) = self.folder.glob("boot/vmlinuz-*")
        (self.headers,) = self.folder.glob("usr/src/linux-headers-*-amd64")

    def fetch(self, folder):
        archive = Archive("bookworm")
        flavour = FLAVOURS[self.series]
        (image,) = archive.dependencies(f"linux-image-{flavour}", "linux-image")
        (headers,) = archive.dependencies(f"linux-headers-{flavour}", "linux-headers")
        rest = archive.dependencies(headers, r"linux-(headers|kbuild)")
        archive.unpack([image, headers, *rest], folder)
        shutil.rmtree(folder / "lib/modules")
        (makefile,) = folder.glob("usr/src/linux-headers-*-amd64/Makefile")
        makefile.write_text(makefile.read_text().replace("/usr/src", f"{folder}/usr/src"))

    def uncompressed(self):
        """The ELF file inside the bzImage, whose header says where it is."""
        image = self.image.read_bytes()
        offset, size = struct.unpack_from("<II", image, 0x248)
        start = (image[0x1F1] + 1) * 512 + offset
        payload = image[start : start + size - 4]  # It ends with the unpacked length.
        return subprocess.check_output(["lz4", "--decompress", "--stdout"], input=payload)

    def build(self, name, source, *options):
        """Builds in a copy, since kbuild writes beside the sources. Only changes are rebuilt."""
        copy = self.folder / name
        ignored = (
            output_of(
                "git",
                "ls-files",
                "--others",
                "--ignored",
                "--exclude-standard",
                "--directory",
                cwd=source,
            )
            if (ROOT / ".git").exists()
            else ""
        )
        stale = {source / line for line in ignored.splitlines()}
        shutil.copytree(
            source,
            copy,
            dirs_exist_ok=True,
            ignore=lambda folder, names: [n for n in names if Path(folder, n) in stale],
        )
        own_makefile = (copy / "Makefile").exists()
        where = [copy, f"KDIR={self.headers}"] if own_makefile else [self.headers, f"M={copy}"]
        done = subprocess.run(
            ["make", "-j2", "-C", *where, *options],
            text=True,
            check=False,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert done.returncode == 0, done.stdout
        (path,) = copy.glob("*.ko")
        return Module(path, done.stdout)


def fetch_checkpatch(folder):
    """Debian ships the kernel's style checker only inside the kernel's source."""
    Archive("bookworm").unpack(["linux-source-6.1"], folder)
    files = ["checkpatch.pl", "const_structs.checkpatch", "spelling.txt"]
    tar = ["tar", "-xf", "usr/src/linux-source-6.1.tar.xz", "--occurrence", "--strip-components=2"]
    output_of(*tar, *(f"linux-source-6.1/scripts/{name}" for name in files), cwd=folder)
    shutil.rmtree(folder / "usr")
