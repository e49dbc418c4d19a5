"""Settles on real hardware what the model cannot, and prints a report."""

import argparse
import math
import os
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from support.engines import ENGINES, RUNNABLE

from rtm.jobs import Feature, Jobs, cpu_features

CYCLES_PER_US = 3000  # the planner's
UNSPLIT_US = 1_000_000
FEWEST_READS = 100
NO_RTM = "this CPU does not offer RTM; on an Intel Xeon, boot with tsx=on"


def siblings_of(cpu: int) -> set[int]:
    text = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings").read_text()
    mask = int(text.replace(",", ""), 16)
    return {bit for bit in range(mask.bit_length()) if mask >> bit & 1}


@dataclass
class Exposure:
    reads: int
    exposed: int
    signatures: int


class Validator:
    """Signs with RSA-2048 on one CPU, and disturbs it from another. `prefix` runs the driver."""

    def __init__(self, folder: Path, seconds: float, prefix: Sequence[str] = ()) -> None:
        *others, self.signer = sorted(os.sched_getaffinity(0))
        if not others:
            raise RuntimeError("the validator needs two CPUs")
        self.other = max(others, key=lambda cpu: cpu not in siblings_of(self.signer))
        self._folder, self._seconds, self._prefix = folder, seconds, prefix
        self._jobs = Jobs()
        self._jobs.sign("rsa-2048")

    def _run(self, seconds: float, **options: int) -> dict[str, int]:
        outcome = self._jobs.run(
            self._folder, self._prefix, cpu=self.signer, repeat_ms=int(1000 * seconds), **options
        )
        [(status, _)] = outcome.results
        if status == 0 and outcome.results != self._jobs.answers:
            raise RuntimeError("the engine gave a wrong signature")
        return outcome.totals

    def exposure(self, transactions: bool) -> Exposure:
        """The portable engine's arena is zero between steps, so anything else in it is exposed."""
        totals = self._run(5 * self._seconds, transactions=transactions, reader_cpu=self.other)
        return Exposure(totals.get("reads", 0), totals.get("exposed_reads", 0), totals["jobs_done"])

    def step_length(self, engine: int, steps: int) -> int:
        """A step, in microseconds, that cuts a signature into up to three of about equal length.

        With transactions the program has shorter digits, and so takes a little longer.
        """
        whole = self._run(0, engine=engine, transactions=0, step_us=UNSPLIT_US)["planned_cycles"]
        return math.ceil(1.15 * whole / CYCLES_PER_US / steps)

    def speed(self, engine: int, steps: int | str, loaded: bool) -> str:
        options = {"engine": engine, "streamer_cpu": self.other if loaded else -1}
        if steps == "off":
            options["transactions"] = 0
        elif isinstance(steps, int):
            options |= {"step_us": self.step_length(engine, steps), "fixed_steps": 1}
        totals = self._run(self._seconds, **options)
        wasted, done = totals["wasted_cycles"], totals["jobs_done"]
        return (
            f"{done * 1e9 / totals['nanoseconds']:>12.0f}"
            f"{totals['steps'] / max(done, 1):>12.1f}"
            f"{wasted / max(wasted + totals['committed_cycles'], 1):>14.1%}"
            f"{totals['give_ups']:>10}"
        )

    def describe_host(self) -> None:
        facts = dict(re.findall(r"(.+?)\t*: (.*)", Path("/proc/cpuinfo").read_text()))
        virtual = "yes" if Feature.HYPERVISOR in cpu_features() else "no"
        print(f"CPU: {facts['model name']}, microcode {facts.get('microcode', 'unknown')}")
        print(f"Kernel: {platform.release()}; virtualized: {virtual}")
        print(f"Signing on CPU {self.signer}, disturbed from CPU {self.other}")
        print(f"SMT siblings of the signer: {sorted(siblings_of(self.signer) - {self.signer})}")

    def report(self) -> bool:
        """Returns whether transactions hid the arena."""
        self.describe_host()
        print("\nReads of the portable engine's arena while it signs at full speed")
        print(f"{'transactions':<14}{'reads':>10}{'exposed':>10}{'signatures':>12}")
        control, protected = self.exposure(False), self.exposure(True)
        for name, seen in (("off", control), ("on", protected)):
            print(f"{name:<14}{seen.reads:>10}{seen.exposed:>10}{seen.signatures:>12}")

        for name, engine in ENGINES.items():
            if name not in RUNNABLE:
                print(f"\nThe {name} engine does not run on this CPU.")
                continue
            print(f"\nRSA-2048, {name} engine")
            print("steps     load       signatures/s  steps each  abort cycles  give-ups")
            for steps in ("off", 1, 2, 3, "adaptive"):
                for load in ("quiet", "streaming"):
                    print(f"{steps:<10}{load:<11}{self.speed(engine, steps, load != 'quiet')}")

        verdict = verdict_on(control, protected)
        print(f"\n{verdict}")
        return verdict.startswith("PASS")


def verdict_on(control: Exposure, protected: Exposure) -> str:
    if protected.exposed:
        return f"FAIL: {protected.exposed} reads saw into the arena despite transactions"
    if not control.exposed or protected.reads < FEWEST_READS:
        return "UNSETTLED: too few reads met a step; run it on a quieter machine, or for longer"
    if not protected.signatures:
        return "FAIL: no signature got through while the arena was being read"
    return f"PASS: none of {protected.reads} reads saw into the arena"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/rtm/validate", description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each row of the tables")
    seconds = parser.parse_args().seconds
    if Feature.RTM not in cpu_features():
        print(f"validate: {NO_RTM}", file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory() as folder:
        try:
            return 0 if Validator(Path(folder), seconds).report() else 1
        except RuntimeError as error:
            print(f"validate: {error}", file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main())
