"""A guest with pudica.ko, seen through the probe: no daemon stands between test and module."""

import json
import random
import re
import time
from dataclasses import dataclass

from leak import records
from support.daemon import BUILD
from vm.guest import Qemu, wait_for

PROBE = BUILD / "tests/bin/vm_probe"
NO_KEY = bytes(32)
OK, BAD_REQUEST, KEY_LOST, CONTENDED = 0, 1, 6, 7
HARMLESS = (
    "taint|no longer affine|hrtimer: interrupt took|clocksource|TSC found unstable|RT throttling"
)
HAZARDS = "/sys/kernel/debug/hazards"


@dataclass
class MasterKey:
    key: bytes
    store: bytes

    @classmethod
    def from_seed(cls, seed):
        source = random.Random(seed)
        return cls(source.randbytes(32), source.randbytes(16))

    @property
    def tag(self):
        """What the probe's MAC of zeros must give."""
        return records.cmac(records.derive(self.key, b"storage")[32:], bytes(64)).hex()

    def words_in(self, text):
        """The key's words that `text` shows as the kernel prints a register."""
        words = [self.key[at : at + 8][::-1].hex() for at in range(0, 32, 8)]
        return [word for word in words if word in text]


def complaints_in(log):
    """The lines of level "warning" or worse."""
    return [line for line in re.findall(r"(?m)^<[0-4]>.*", log) if not re.search(HARMLESS, line)]


class Machine:
    def __init__(self, guest):
        self.guest = guest
        self.run = guest.run
        self.attempt = guest.attempt

    def probe(self, arguments, cpu=None):
        pin = "" if cpu is None else f"taskset -c {cpu} "
        return json.loads(self.run(f"{pin}vm_probe {arguments}"))

    def load(self, master, key=None, prefix=""):
        """Returns the errno. `key` stands in for the one that `master` names."""
        request = master.store + records.master_info(master.key, 1) + (key or master.key)
        return self.probe(f"{prefix} load {request.hex()}")

    def tags(self):
        """Each CPU's MAC of zeros, or its status if it gives none."""
        replies = [self.probe("mac", cpu) for cpu in (0, 1)]
        return [reply["tag"] or reply["status"] for reply in replies]

    def steps(self):
        return sum(cpu["steps"] for cpu in self.probe("state")["cpus"])

    def is_at_rest(self):
        before = self.steps()
        self.run("sleep 1")
        return self.steps() == before

    def dump_ram_while_signing(self):
        if isinstance(self.guest, Qemu):
            text = self.run("grep -E ' pudica_(avx2|portable)_code' /proc/kallsyms | sort")
            marks = [int(line.split()[0], 16) for line in text.splitlines()]
            self.guest.stop_within([range(*marks[:2]), range(*marks[2:])])
        return self.guest.dump_ram()

    def order(self, hazard, cpu=0):
        return self.attempt(f"taskset -c {cpu} sh -c 'echo {hazard} > {HAZARDS}/order'")

    def hazard_count(self, name):
        return int(self.run(f"cat {HAZARDS}/{name}"))

    def await_hit(self, single_step=False):
        """QEMU interrupts only between its blocks of code, so a narrow aim needs single steps."""

        def has_hit():
            if single_step:
                self.guest.single_step("on")
                time.sleep(2)
                self.guest.single_step("off")
            return self.run(f"cat {HAZARDS}/raining") == "N"

        wait_for(has_hit, "an NMI to hit its target")

    def start_job(self, command):
        """Runs in the background until `stop_jobs`."""
        self.run(f"{command} >>/tmp/job-output 2>&1 & echo $! >> /tmp/jobs")

    def stop_jobs(self):
        self.run(
            "for job in $(cat /tmp/jobs 2>/dev/null); do kill -KILL $job 2>/dev/null || true\n"
            "  while grep -qs '^State:.[^Z]' /proc/$job/status; do sleep 0.05; done\n"
            "done; rm -f /tmp/jobs"
        )

    def keep_busy(self):
        for cpu in (0, 1):
            self.start_job(f"taskset -c {cpu} vm_probe mac 1000000000")
