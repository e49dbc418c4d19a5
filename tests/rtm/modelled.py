"""Runs a program under the model of RTM, and reads the model's log.

A daemon takes it as a prefix:

    model = Model(tmp_path)
    daemon = start_daemon(prefix=model.prefix)
    model.abort(50, "capacity")
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from leak.needles import Needles
from support.daemon import BUILD

RTM_MODEL = BUILD / "tests/bin/rtm_model"
# In the order in which the engine tells them apart, by the bits of XBEGIN's status.
CAUSES = {"explicit": 1, "conflict": 4, "capacity": 8, "other": 0}


@dataclass
class Log:
    counters: Counter[str] = field(default_factory=Counter)  # under the engine's names for them
    statuses: set[int] = field(default_factory=set)
    abort_points: Counter[str] = field(default_factory=Counter)
    inspections: Counter[str] = field(default_factory=Counter)
    residue: set[str] = field(default_factory=set)
    page_faults: int = 0  # counted only for pods
    traces: list[dict[str, str]] = field(default_factory=list)

    def add(self, line: str) -> None:
        event, *words = line.split()
        if event == "commit":
            self.counters.update(["starts", "commits"])
        elif event == "abort":
            status = int(words[0])
            cause = next(name for name, bit in CAUSES.items() if status & bit == bit)
            self.counters.update(["starts", f"aborts_{cause}"])
            self.statuses.add(status)
            self.abort_points[words[1]] += 1
        elif event == "inspected":
            self.inspections[words[0]] += 1
        elif event == "fault":
            self.page_faults += 1
        elif event == "residue":
            self.residue.add(" ".join(words))
        else:
            self.traces.append(dict(word.split("=") for word in words))


class Model:
    """With `needles` it looks for residue, and with `trace` it follows one step of each kind."""

    def __init__(
        self, folder: Path, seed: int = 1, needles: Needles | None = None, trace: bool = False
    ) -> None:
        self.log_file = folder / "model.log"
        self._aborts = folder / "model.aborts"
        flags = ["--log", self.log_file, "--aborts", self._aborts, "--seed", seed]
        if needles:
            flags += ["--needles", needles.write(folder / "model.needles")]
        self.prefix = [str(word) for word in (RTM_MODEL, *flags, "--trace", int(trace), "--")]
        self.log_file.write_text("")
        self.abort(0)

    def abort(self, percent: int, cause: str = "any") -> None:
        """From now on, this share of transactions aborts. `cause` is "any" or one of CAUSES."""
        fresh = self._aborts.with_suffix(".new")
        fresh.write_text(f"{percent} {cause}\n")
        fresh.replace(self._aborts)

    def log(self) -> Log:
        log = Log()
        *lines, _unfinished = self.log_file.read_text().split("\n")
        for line in lines:
            log.add(line)
        return log
