"""What a process holds, and whether that grows."""

import os
import statistics
from pathlib import Path


def usage_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    return {
        # Pages of files come and go with the host's needs.
        "memory_kib": int(status["RssAnon"][0]) + int(status["VmSwap"][0]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"][0]),
    }


def by_quarter(samples):
    """The median of each measure in each quarter of one process's samples."""
    size = len(samples) // 4
    quarters = [samples[number * size : (number + 1) * size] for number in range(4)]
    return {
        name: [statistics.median_low(sample[name] for sample in quarter) for quarter in quarters]
        for name in samples[0]
    }


def growths(samples, memory_kib):
    """The measures that grew from the second quarter to the last. In the first, caches fill."""
    # gRPC starts and ends threads of its own, and closes a connection a moment after its client.
    allowed = {"memory_kib": memory_kib, "descriptors": 3, "threads": 4}
    return {
        name: medians
        for name, medians in by_quarter(samples).items()
        if medians[3] - medians[1] > allowed[name]
    }
