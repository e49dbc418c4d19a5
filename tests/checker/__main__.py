"""Usage: PYTHONPATH=tests python3 -m checker FILE..., where each holds the register engines."""

import subprocess
import sys
from pathlib import Path

from checker.conventions import CONVENTIONS
from checker.flow import Checker


def passes(path: Path, engine: str) -> bool:
    try:
        checker = Checker(path, engine)
    except (ValueError, subprocess.CalledProcessError) as error:
        print(f"checker: {error}", file=sys.stderr)
        return False
    for fault in sorted(map(str, checker.faults)):
        print(f"{path}: {fault}")
    print(f"{path}, {engine}: {len(checker.faults)} faults in {len(checker.reached)} instructions")
    return not checker.faults


if len(sys.argv) < 2:
    print(__doc__, file=sys.stderr)
    sys.exit(2)
verdicts = [passes(Path(name), engine) for name in sys.argv[1:] for engine in CONVENTIONS]
sys.exit(0 if all(verdicts) else 1)
