"""Predicts the AVX-512 engine's speed on a host that cannot run it.

No branch of the engine depends on a vector, but for its checks. So with the vector instructions
left out, and every check passing, it takes the same path on any CPU. That path, with the
instructions put back, goes to llvm-mca. Its cycles are scaled by what the first release's engine
took on a Zen 5.
"""

import array
import re
import subprocess
import tempfile
from pathlib import Path

from leak import records
from leak.keys import key_of
from rtm.jobs import Operation
from support.api import ROOT
from support.release import RELEASE, built_checkout

from bench.measure import output_of, print_table

# llvm-mca's models of Zen are further from a Zen 5 than this one is.
MODEL = "icelake-server"
GROUP = 8
# llvm-mca gets a sample of pieces of a long path. Each begins with an empty pipeline.
PIECE = 20_000
MOST_PIECES = 60

# Signatures a second on that Zen 5, from docs/reference/performance.md: the release's in batches,
# and OpenSSL's. Its fastest build is three times as fast at P-384 as the one that ran there.
RELEASE_RATES = {"rsa-2048": 2778, "rsa-3072": 1116, "rsa-4096": 663, "p256": 24999, "p384": 8524}
OPENSSL_RATES = {"rsa-2048": 2336, "rsa-3072": 1172, "rsa-4096": 496, "p256": 35376}
OPENSSL_RATES |= {"p384": 3 * 828, "ed25519": 23000}
# The release spent this much of a batched signature outside the engine, daemon and client apart.
DAEMON_US, CLIENT_US = 8.4, 3.6
# Today's daemon, beside the release's: the section `outside` measures it.
DAEMON_SHARE = 0.5

VECTOR = re.compile(r"%[xyz]?mm\d|%k\d|^vzero")
BRANCH = re.compile(r"j[a-z]+\b|call|ret|xbegin")
NOTE_BLOCK = """pushq %rax; pushq %rcx; movq trace(%rip), %rax; movl ${}, (%rax)
    movq trace_stride(%rip), %rcx; leaq (%rax,%rcx), %rax; movq %rax, trace(%rip)
    popq %rcx; popq %rax"""


class TracedEngine:
    def __init__(self, checkout, folder):
        self.folder = folder
        self.blocks = []
        engine = checkout / "kernel-helper/engine"
        lists = (engine / "sources.mk").read_text()
        flags = " ".join(re.findall(r"^ENGINE_\w*FLAGS .= (.*)", lists, re.M)).split()
        folder.mkdir()
        for number, stem in enumerate(re.findall(r"(\S+)\.o\b", lists)):
            (source,) = engine.glob(f"{stem}.[cS]")
            stage = "-S" if source.suffix == ".c" else "-E"
            output_of("gcc", *flags, "-fcf-protection=none", stage, source, "-o", folder / "one")
            plain = output_of("llvm-mc-22", folder / "one")  # It expands the macros.
            (folder / f"{number}.s").write_text("\n".join(self._traced(plain.splitlines())) + "\n")
        driver = Path(__file__).with_name("traced_engine.c")
        output_of("gcc", f"-I{engine}", driver, *folder.glob("*.s"), "-o", folder / "engine")

    def _traced(self, lines):
        block = None
        for line in map(str.strip, lines):
            if line.endswith(":") or not re.match(r"[a-z{]", line):
                block = None if line.endswith(":") else block
                yield line
                continue
            if block is None:
                yield NOTE_BLOCK.format(len(self.blocks))
                self.blocks.append(block := [])
            # llvm-mca follows no branch, and takes a call for 100 cycles.
            block.append("jne ." if BRANCH.match(line) else line)
            if not VECTOR.search(line):
                yield line
            if BRANCH.match(line):
                block = None

    def _path(self, key_type, jobs):
        plain = records.plain_of(key_of(key_type))
        shape = plain.shape
        operation, data = Operation.RSA, (2).to_bytes(2 * shape.field_size)
        if shape.ecdsa:
            operation, data = Operation.ECDSA, bytes(range(shape.scalar_size))
        elif shape.order:
            operation, data = Operation.EDDSA, bytes(2 + 32)
        key, given = self.folder / "key", self.folder / "input"
        key.write_bytes(records.seal(plain, bytes(32), records.SIGNING_KEY, 1, bytes(16)))
        given.write_bytes(data)
        command = [self.folder / "engine", str(operation.value), str(jobs), key, given]
        numbers = array.array("I", subprocess.check_output(command))
        return [line for number in numbers for line in self.blocks[number]]

    def cycles(self, key_type, jobs=1):
        """For each of the jobs."""
        path = self._path(key_type, jobs)
        stride = max(PIECE, len(path) // MOST_PIECES)
        pieces = [path[start : start + PIECE] for start in range(0, len(path), stride)]
        text = "".join(
            "# LLVM-MCA-BEGIN\n" + "\n".join(each) + "\n# LLVM-MCA-END\n" for each in pieces
        )
        (self.folder / "path").write_text(text)
        options = [f"-mcpu={MODEL}", "-iterations=1", "-all-views=false", "-summary-view"]
        report = output_of("llvm-mca-22", *options, self.folder / "path")
        sampled = sum(map(int, re.findall(r"Total Cycles: +(\d+)", report)))
        return sampled * len(path) / sum(map(len, pieces)) / jobs


def avx512_on_zen5(_plan):
    with tempfile.TemporaryDirectory() as folder:
        release = TracedEngine(built_checkout(), Path(folder, "release"))
        today = TracedEngine(ROOT, Path(folder, "today"))
        before = {key_type: release.cycles(key_type) for key_type in RELEASE_RATES}
        rows = []
        for key_type, openssl_rate in OPENSSL_RATES.items():
            alone = today.cycles(key_type)
            grouped = alone if key_type in records.RSA_TYPES else today.cycles(key_type, GROUP)
            known = key_type if key_type in before else "p256"  # The release has no Ed25519.
            us_per_cycle = (1e6 / RELEASE_RATES[known] - DAEMON_US - CLIENT_US) / before[known]
            engine_us = grouped * us_per_cycle
            batched_us = engine_us + DAEMON_SHARE * DAEMON_US + CLIENT_US
            ratios = (1e6 / openssl_rate / us for us in (engine_us, batched_us))
            rows.append([key_type, before.get(key_type, ""), alone, grouped, *ratios])
    header = [f"Cycles, {RELEASE}", "Today, alone", "Today, in a group", "Engine", "Batched"]
    print_table(["Predicted, beside OpenSSL", *header], rows)
