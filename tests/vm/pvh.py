"""A disk for pvh_boot.S: a kernel, its initramfs and its command line, as they lie in RAM."""

import struct
from pathlib import Path

from vm.debian_packages import output_of

MEGABYTE = 1 << 20
CYLINDER = 16 * 63 * 512
BASE = 15 * MEGABYTE
START_INFO = BASE + 4096
KERNEL = 16 * MEGABYTE
INITRAMFS = 96 * MEGABYTE
PT_LOAD, PT_NOTE = 1, 4
ENTRY_NOTE = struct.pack("<I", 18) + b"Xen\0"  # XEN_ELFNOTE_PHYS32_ENTRY


def flatten(elf):
    """The kernel as it lies in RAM from KERNEL on, and its entry point."""
    (table,) = struct.unpack_from("<Q", elf, 0x20)
    width, count = struct.unpack_from("<HH", elf, 0x36)
    image = bytearray()
    for header in range(table, table + width * count, width):
        kind, _, offset, _, address, size = struct.unpack_from("<IIQQQQ", elf, header)
        contents = elf[offset : offset + size]
        if kind == PT_LOAD:
            image += bytes(address - KERNEL - len(image)) + contents
        elif kind == PT_NOTE:
            (entry,) = struct.unpack_from("<I", contents.partition(ENTRY_NOTE)[2])
    return image, entry


def start_info(flags, initramfs_size, megabytes):
    """A struct hvm_start_info, then the module list, memory map and text that it points to."""
    modules, memory_map, text = (START_INFO + offset for offset in (64, 96, 144))
    # The BIOS keeps its ACPI tables in the last megabyte.
    usable = [(0, 0x9F000), (MEGABYTE, (megabytes - 2) * MEGABYTE)]
    header = struct.pack("<4I4QI12x", 0x336EC578, 1, 0, 1, modules, text, 0, memory_map, 2)
    regions = b"".join(struct.pack("<QQI4x", *region, 1) for region in usable)
    return header + struct.pack("<QQ16x", INITRAMFS, initramfs_size) + regions + flags.encode()


def write_disk(path, kernel, initramfs, flags, megabytes):
    image, entry = flatten(kernel.uncompressed())
    size = initramfs.stat().st_size
    end = INITRAMFS + size + -size % MEGABYTE
    addresses = {"BASE": BASE, "START_INFO": START_INFO, "ENTRY": entry, "END": end}
    definitions = [f"-D{name}={value}" for name, value in addresses.items()]
    output_of("gcc", "-c", *definitions, Path(__file__).with_name("pvh_boot.S"), "-o", path)
    output_of("objcopy", "--only-section=.text", "--output-target=binary", path)
    parts = {
        START_INFO: start_info(flags, size, megabytes),
        KERNEL: image,
        INITRAMFS: initramfs.read_bytes(),
    }
    with path.open("r+b") as disk:
        for address, contents in parts.items():
            disk.seek(address - BASE)
            disk.write(contents)
        disk.truncate((end - BASE) // CYLINDER * CYLINDER + CYLINDER)
