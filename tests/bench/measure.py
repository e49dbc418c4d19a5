"""Pinning, repeats, tables and charts."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.backends.openssl import backend
from support.daemon import BUILD, Daemon
from support.engines import RUNNABLE

CPUS = sorted(os.sched_getaffinity(0))
SIGNING_CPU, OTHER_CPU = CPUS[-1], CPUS[0]
CPUINFO = Path("/proc/cpuinfo").read_text()
HAS_AVX512 = "avx512" in RUNNABLE


@dataclass
class Plan:
    repeats: int
    seconds: int
    openssl: str
    charts: Path | None

    def medians(self, measurements):
        """Takes turns at functions that return named figures. Gives each figure's median."""
        runs = {name: [] for name in measurements}
        for _ in range(self.repeats):
            for name, measure in measurements.items():
                runs[name].append(measure())
        return {
            name: {figure: statistics.median(run[figure] for run in each) for figure in each[0]}
            for name, each in runs.items()
        }

    def chart(self, name, title, header, rows):
        """Draws a bar for each figure of each row, and a line at 1."""
        if not self.charts:
            return
        data = "\n".join("\t".join(map(str, row)) for row in [header, *rows])
        script = f"""$data << END\n{data}\nEND
            set terminal svg size 720,320 background "white" font "sans-serif,13"
            set output "{name}.svg"; set title "{title}"; set datafile separator tab
            set style data histograms; set style fill solid noborder; set yrange [0:*]
            set border 3; set tics nomirror; set key top left
            plot for [i=2:{len(header)}] $data using i:xtic(1) title columnhead, \\
                1 notitle dashtype 2 linecolor "gray30"
        """
        self.charts.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gnuplot"], input=script, text=True, check=True, cwd=self.charts)


def pinned(*cpus):
    return ["taskset", "--cpu-list", ",".join(map(str, cpus))]


def output_of(*command, env=None):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {})
    )
    assert result.returncode == 0, f"{command} failed: {result.stderr}"
    return result.stdout


def cpu_ns(*processes):
    threads = (each for one in processes for each in Path(f"/proc/{one.pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


@contextlib.contextmanager
def daemon_on(*cpus, config=None, build=BUILD, engine="auto"):
    """A daemon as it is deployed, with its audit log and metrics, and every thread on `cpus`."""
    flags = ["--cores", ",".join(map(str, cpus)), "--metrics", "127.0.0.1:0", "--engine", engine]
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        daemon = Daemon(folder, *flags, config=config, prefix=pinned(*cpus), build=build).start()
        try:
            yield daemon
        finally:
            daemon.stop()


@contextlib.contextmanager
def in_background(*command, env=None):
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | (env or {}),
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def memory_streaming(cpu):
    options = ["--quiet", "--stream", "1", "--stream-l3-size", "32M", "--timeout", "600"]
    return in_background(*pinned(cpu), "stress-ng", *options)


def print_table(header, rows):
    def cell(value):
        if isinstance(value, str):
            return value
        return f"{value:,.0f}" if value >= 20 or isinstance(value, int) else f"{value:.2f}"

    for row in [header, ["---"] + ["--:"] * (len(header) - 1), *rows]:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def describe_host(plan):
    def fact(name):
        return re.search(rf"^{name}\s*: (.*)", CPUINFO, re.M)[1]

    return (
        f"{fact('model name')} (family {fact('cpu family')}, model {fact('model')}), "
        f"{len(CPUS)} CPUs{', virtual' if 'hypervisor' in CPUINFO else ''}, "
        f"{'with' if HAS_AVX512 else 'without'} AVX-512 IFMA; "
        f"{' '.join(output_of(plan.openssl, 'version').split()[:2])} and, in Python, "
        f"{backend.openssl_version_text().split()[1]}; "
        f"medians of {plan.repeats} runs of {plan.seconds} s."
    )
