"""A Linux guest under QEMU's emulator, with a shell inside and a monitor outside."""

import base64
import json
import re
import select
import shlex
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass

PATIENCE = 600  # seconds; an emulator on a loaded machine is very slow
DIES_WITH_PARENT = [shutil.which("setpriv"), "--pdeathsig", "KILL"]
# With the same addresses each time, QEMU translates a program only once.
KERNEL_FLAGS = "norandmaps console=ttyS0 quiet panic=0 log_buf_len=1M no_timer_check nowatchdog"


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


@dataclass
class Outcome:
    status: int
    data: bytes

    @property
    def text(self):
        return self.data.decode(errors="replace").strip()


class Guest:
    """What is the same under every emulator: see `serve-commands` for the other end."""

    folder = None
    process = None
    commands = None
    terminal = None

    def await_boot(self):
        assert self.commands.readline().strip() == b"ready", self.console()

    def send(self, script):
        line = base64.b64encode(script.encode()) + b"\n"
        assert len(line) < 4096, "the terminal's buffer would overflow"
        self.commands.write(line)
        self.commands.flush()

    def receive(self):
        line = self.commands.readline()
        assert line, f"the guest has stopped:\n{self.console()}"
        status, _, data = line.strip().partition(b" ")
        return Outcome(int(status), base64.b64decode(data))

    def attempt(self, script):
        self.send(script)
        return self.receive()

    def run(self, script):
        outcome = self.attempt(f"set -e\n{script}")
        assert outcome.status == 0, f"{script}\n{outcome.text}\n{self.console()[-3000:]}"
        return outcome.text

    def stream(self, script, output):
        """Copies what the script prints to `output` as it comes, and returns its exit status."""
        end = b"\0end of output\0"
        self.send(
            f"exec >/dev/ttyS2 2>&1; stty -F /dev/ttyS2 raw -echo 115200; {script}\n"
            "status=$?; printf '\\0end of output\\0\\n'; exit $status"
        )
        pending = b""
        while not pending.endswith(end + b"\n"):
            piece = self.terminal.read1()
            assert piece, f"the guest has stopped:\n{self.console()}"
            pending += piece
            if not pending.endswith(end + b"\n"):
                lines, newline, pending = pending.rpartition(b"\n")
                output.write(lines + newline)
                output.flush()
        output.write(pending.removesuffix(end + b"\n"))
        return self.receive().status

    def read(self, path):
        outcome = self.attempt(f"cat {shlex.quote(str(path))}")
        assert outcome.status == 0, outcome.text
        return outcome.data

    def write(self, path, data):
        self.run(f": >{path}")
        for start in range(0, len(data), 2048):
            piece = base64.b64encode(data[start : start + 2048]).decode()
            self.run(f"echo {piece} | base64 -d >>{path}")

    def take_log(self):
        """What the kernel has logged since the last call."""
        return self.run("dmesg -r && dmesg -c >/dev/null")

    def console(self):
        return (self.folder / "console").read_text(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class StaleCode(Exception):
    """Now and then an emulated CPU hits a breakpoint that the booting kernel has taken out."""


class Qemu(Guest):
    def __init__(
        self, kernel, initramfs, folder, flags="", megabytes=256, patience=PATIENCE, devices=()
    ):
        self.folder = folder
        self.megabytes = megabytes
        for tries_left in (2, 1, 0):
            self.launch(kernel, initramfs, flags, patience, devices)
            try:
                self.await_boot()
                break
            except StaleCode:
                self.__exit__()
                if not tries_left:
                    raise

    def await_boot(self):
        while not self.speaking.poll(1000):
            if "int3: 0000" in self.console():
                raise StaleCode(self.console())
            self.waited += 1
            assert self.waited < self.patience, self.console()
        super().await_boot()

    def launch(self, kernel, initramfs, flags, patience, devices):
        folder, megabytes = self.folder, self.megabytes
        self.patience, self.waited = patience, 0
        pairs = {name: socket.socketpair() for name in ("commands", "terminal", "monitor")}
        command = [*DIES_WITH_PARENT, "qemu-system-x86_64"]
        command += ["-nodefaults", "-display", "none", "-no-reboot", "-no-shutdown"]
        command += ["-accel", "tcg", "-cpu", "max,la57=off", "-smp", "2", "-m", str(megabytes)]
        command += ["-kernel", kernel.image, *(["-initrd", initramfs] if initramfs else [])]
        command += devices
        command += ["-append", f"{KERNEL_FLAGS} {flags}"]
        for name, (_, theirs) in pairs.items():
            command += ["-chardev", f"socket,id={name},fd={theirs.fileno()}"]
        command += ["-serial", f"file:{folder / 'console'}", "-serial", "chardev:commands"]
        command += ["-serial", "chardev:terminal", "-mon", "monitor,mode=control"]
        self.process = subprocess.Popen(command, pass_fds=[p[1].fileno() for p in pairs.values()])
        self.speaking = select.poll()
        self.speaking.register(pairs["commands"][0], select.POLLIN)
        for name, (ours, theirs) in pairs.items():
            ours.settimeout(patience)
            setattr(self, name, ours.makefile("rwb"))
            ours.close()
            theirs.close()
        self.qmp("qmp_capabilities")

    def qmp(self, command, **arguments):
        self.monitor.write(json.dumps({"execute": command, "arguments": arguments}).encode())
        self.monitor.flush()
        while True:
            reply = json.loads(self.monitor.readline())
            assert "error" not in reply, reply
            if "return" in reply:
                return reply["return"]

    def human_monitor(self, line):
        return self.qmp("human-monitor-command", **{"command-line": line})

    def single_step(self, setting):
        names = ("one-insn-per-tb", "singlestep")  # Debian 12's QEMU knows only the second.
        assert any(self.human_monitor(f"{name} {setting}") == "" for name in names)

    def await_state(self, state):
        wait_for(lambda: self.qmp("query-status")["status"] == state, f"the guest to be {state}")

    def debug_registers(self):
        """DR0 to DR3 of each CPU as 32 bytes, read from outside as a hypervisor can."""
        words = re.findall(r"DR[0-3]=(\w+)", self.human_monitor("info registers -a"))
        data = b"".join(int(word, 16).to_bytes(8, "little") for word in words)
        assert len(data) == 64
        return [data[:32], data[32:]]

    def stop_within(self, code):
        """Leaves it stopped with a CPU in one of these ranges of addresses."""

        def is_there():
            self.qmp("stop")
            places = re.findall(r"RIP=(\w+)", self.human_monitor("info registers -a"))
            if any(int(place, 16) in each for place in places for each in code):
                return True
            self.qmp("cont")
            return False

        wait_for(is_there, "a CPU to be in that code")

    def dump_ram(self):
        path = self.folder / "ram"
        self.qmp("stop")
        self.qmp("pmemsave", val=0, size=self.megabytes << 20, filename=str(path))
        self.qmp("cont")
        return path
