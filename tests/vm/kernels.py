"""Debian's stock kernels, and the modules built for them."""

import lzma
import shutil
import struct
import subprocess
import tempfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from subprocess import PIPE, STDOUT

from support.locks import locked
from vm.debian_packages import Archive, cached, output_of

ROOT = Path(__file__).resolve().parents[2]
HELPER = ROOT / "kernel-helper"
BUILD_PRODUCTS = shutil.ignore_patterns(
    "*.o", "*.ko", "*.mod*", ".*", "Module.symvers", "*.order", "imports"
)
FLAVOURS = {"6.1": "cloud-amd64", "6.12": "6.12-cloud-amd64"}
KVM_MODULES = ["irqbypass", "ccp", "kvm", "kvm-amd"]  # in the order of loading


@dataclass
class Module:
    path: Path
    warnings: str
    folder: tempfile.TemporaryDirectory


class Kernel:
    def __init__(self, series):
        self.series = series
        self.folder = cached(f"kernel-{series}", self.fetch)
        (self.image,) = self.folder.glob("boot/vmlinuz-*")
        (self.headers,) = self.folder.glob("usr/src/linux-headers-*-amd64")

    def fetch(self, folder):
        archive = Archive("bookworm")
        flavour = FLAVOURS[self.series]
        (image,) = archive.dependencies(f"linux-image-{flavour}", "linux-image")
        (headers,) = archive.dependencies(f"linux-headers-{flavour}", "linux-headers")
        rest = archive.dependencies(headers, r"linux-(headers|kbuild)")
        archive.unpack([image, headers, *rest], folder)
        (folder / "kvm").mkdir()
        for name in KVM_MODULES:
            for path in folder.glob(f"lib/modules/**/{name}.ko*"):
                with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as module:
                    (folder / f"kvm/{name}.ko").write_bytes(module.read())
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

    def build(self, name, folders, *options):
        """Gives a copy of the build, which tests that run beside this one cannot disturb."""
        shared = self.folder / f"{name}-{zlib.crc32(bytes(ROOT)):08x}"
        own = tempfile.TemporaryDirectory(prefix="pudica-module-")
        with locked(self.folder):
            warnings = self.make(shared, folders, options)
            shutil.copytree(shared, own.name, dirs_exist_ok=True, symlinks=True)
        (path,) = Path(own.name).glob("*.ko")
        return Module(path, warnings, own)

    def make(self, copy, folders, options):
        """Builds in a copy of the folders, laid one over another. Only changes are rebuilt."""
        had_warnings = copy / "had-warnings"
        if had_warnings.exists():
            shutil.rmtree(copy)  # So that this build repeats them.
        for folder in folders:
            shutil.copytree(folder, copy, dirs_exist_ok=True, ignore=BUILD_PRODUCTS)
        (copy / "Kbuild").write_text("".join((f / "Kbuild").read_text() for f in folders))
        shutil.copy2(HELPER / "Makefile", copy)
        command = ["make", "--silent", "-j2", "-C", copy, f"KDIR={self.headers}"]
        command += ["CONFIG_DEBUG_INFO_BTF_MODULES=", *options]  # It needs a vmlinux.
        done = subprocess.run(command, text=True, check=False, stdout=PIPE, stderr=STDOUT)
        assert done.returncode == 0, done.stdout
        if done.stdout:
            had_warnings.touch()
        return done.stdout

    @cached_property
    def pudica(self):
        """The shipped module, built with the extra warnings and with sparse."""
        return self.build("pudica", [HELPER], "W=1", "C=1")

    @cached_property
    def pudica_with_seams(self):
        return self.build("seams", [HELPER, ROOT / "tests/vm/seams"])

    def released(self, commit):
        """The module of that commit, which must be in this checkout's history."""

        def unpack(folder):
            output_of("git", "-C", ROOT, "archive", "-o", folder / "tar", commit, "kernel-helper")
            output_of("tar", "-xf", "tar", cwd=folder)

        return self.build(commit, [cached(f"release-{commit}", unpack) / "kernel-helper"])

    @cached_property
    def hardware(self):
        return self.build("hardware", [ROOT / "tests/vm/hardware"])

    @cached_property
    def hazards(self):
        return self.build("hazards", [ROOT / "tests/vm/hazards"])


def fetch_checkpatch(folder):
    """Debian ships the kernel's style checker only inside the kernel's source."""
    Archive("bookworm").unpack(["linux-source-6.1"], folder)
    files = ["checkpatch.pl", "const_structs.checkpatch", "spelling.txt"]
    tar = ["tar", "-xf", "usr/src/linux-source-6.1.tar.xz", "--occurrence", "--strip-components=2"]
    output_of(*tar, *(f"linux-source-6.1/scripts/{name}" for name in files), cwd=folder)
    shutil.rmtree(folder / "usr")
