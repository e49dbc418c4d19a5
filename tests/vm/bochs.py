"""A Linux guest under Bochs, which is slow but emulates AVX-512 IFMA and VAES on any host."""

import os
import pty
import re
import signal
import socket
import subprocess
import threading
from contextlib import suppress

from vm import pvh
from vm.debian_packages import Archive, cached
from vm.guest import DIES_WITH_PARENT, KERNEL_FLAGS, PATIENCE, Guest

# Bochs has FSRM without the ERMS that Linux takes it to imply. The other flags only save time.
FLAGS = (
    "clearcpuid=fsrm mitigations=off cryptomgr.notests acpi=off pci=off tsc=reliable "
    "i8042.nokbd i8042.noaux ima_appraise=off lsm=capability audit=0 trace_clock=local "
    "initcall_blacklist=tracer_init_tracefs,trace_eval_init,init_kprobe_trace,"
    "load_system_certificate_list,init_ima,slab_sysfs_init,btf_vmlinux_init"
)
INSTRUCTIONS_A_SECOND = 20_000_000
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def fetch_bochs(root):
    """Debian 13's: version 2.7 misreports its XSAVE layout, and Linux then turns AVX off."""
    archive = Archive("trixie")
    archive.unpack(archive.closure("bochs", "bochs-term", "bochsbios", "vgabios"), root)


def discard(terminal):
    with suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while screen.read(4096):
            pass


class Bochs(Guest):
    def __init__(self, kernel, initramfs, folder, flags="", megabytes=256, patience=PATIENCE):
        self.patience = patience
        self.folder = folder
        self.megabytes = megabytes
        self.root = cached("bochs", fetch_bochs)
        flags = f"{KERNEL_FLAGS} {FLAGS} {flags}"
        pvh.write_disk(folder / "disk", kernel, initramfs, flags, megabytes)
        any_port = ("127.0.0.1", 0)
        with socket.create_server(any_port) as commands, socket.create_server(any_port) as terminal:
            self.configure([commands, terminal])
            self.start()
            self.commands = self.accept(commands)
            self.terminal = self.accept(terminal)
        self.await_boot()

    def configure(self, listeners):
        lines = [
            f"cpu: model=corei7_icelake_u, ips={INSTRUCTIONS_A_SECOND}, reset_on_triple_fault=0",
            f"memory: guest={self.megabytes}, host={self.megabytes}",
            f"romimage: file={self.root}/usr/share/bochs/BIOS-bochs-latest, options=fastboot",
            f"vgaromimage: file={self.root}/usr/share/vgabios/vgabios.bin",
            "plugin_ctrl: speaker=0, parallel=0",
            "display_library: term",
            "clock: sync=none, time0=utc",
            "panic: action=fatal",
            "error: action=ignore",
            f"log: {self.folder}/bochs.log",
            f"ata0-master: type=disk, mode=flat, path={self.folder}/disk",
            "boot: disk",
            f"com1: enabled=1, mode=file, dev={self.folder}/console",
        ]
        for number, listener in enumerate(listeners, 2):
            port = listener.getsockname()[1]
            lines.append(f"com{number}: enabled=1, mode=socket-client, dev=127.0.0.1:{port}")
        (self.folder / "bochsrc").write_text("\n".join(lines) + "\n")
        (self.folder / "console").touch()

    def start(self):
        libraries = self.root / LIBRARIES
        command = [*DIES_WITH_PARENT, libraries / "ld-linux-x86-64.so.2"]
        command += ["--library-path", f"{libraries}:{libraries}/pulseaudio"]
        command += [self.root / "usr/bin/bochs-bin", "-q", "-unlock", "-f", self.folder / "bochsrc"]
        environment = {"TERM": "vt100", "LTDL_LIBRARY_PATH": f"{libraries}/bochs/plugins"}
        # Debian builds no display that does without a terminal.
        ours, theirs = pty.openpty()
        with (self.folder / "bochs.errors").open("w") as errors:
            self.process = subprocess.Popen(
                command, stdin=theirs, stdout=theirs, stderr=errors, env=environment
            )
        os.close(theirs)
        threading.Thread(target=discard, args=[ours], daemon=True).start()

    def accept(self, listener):
        listener.settimeout(1)
        while self.process.poll() is None:
            with suppress(TimeoutError), listener.accept()[0] as connection:
                connection.settimeout(self.patience)
                return connection.makefile("rwb")
        raise AssertionError((self.folder / "bochs.errors").read_text())

    def dump_ram(self):
        """Stops the emulator wherever it is, and copies the guest's RAM but not its registers."""
        path = self.folder / "ram"
        start = re.search(r"vector=(0x\w+)", (self.folder / "bochs.log").read_text())[1]
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        with open(f"/proc/{self.process.pid}/mem", "rb") as memory:
            memory.seek(int(start, 16))
            path.write_bytes(memory.read(self.megabytes << 20))
        self.process.send_signal(signal.SIGCONT)
        return path
