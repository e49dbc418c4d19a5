"""The guest's whole file system: busybox, our programs with their libraries, and a few files."""

import re
import shutil
import stat
import subprocess
from pathlib import Path


def libraries_of(program):
    """None for a static program, or for anything that is no program."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def entry(number, name, mode, data=b""):
    """One member of a cpio archive in the "newc" format."""
    name = name.encode() + b"\0"
    fields = [number, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0]
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
    return header + bytes(-len(header) % 4) + data + bytes(-len(data) % 4)


def write_initramfs(path, programs, files):
    """`programs` go in /bin. `files` maps a path in the guest to a file or a folder here."""
    contents = {f"/{name}": Path(__file__).with_name(name) for name in ("init", "serve-commands")}
    for program in [shutil.which("busybox"), *programs]:
        contents[f"/bin/{Path(program).name}"] = Path(program)
        contents |= {str(library): library for library in libraries_of(program)}
    for name, source in files.items():
        inside = source.rglob("*") if source.is_dir() else [source]
        contents |= {str(name / f.relative_to(source)): f for f in inside if f.is_file()}

    folders = sorted({str(folder) for name in contents for folder in Path(name).parents} - {"/"})
    members = [(folder, stat.S_IFDIR | 0o755, b"") for folder in folders]
    members += [(name, f.stat().st_mode, f.read_bytes()) for name, f in contents.items()]
    with path.open("wb") as archive:
        for number, (name, mode, data) in enumerate([*members, ("TRAILER!!!", 0, b"")], 1):
            archive.write(entry(number, name.lstrip("/"), mode, data))
    return path
