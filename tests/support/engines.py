"""The engines, and which of them this CPU runs."""

import re
from pathlib import Path

import pytest

# By their numbers in settings.h, with the least protection first.
ENGINES = {"portable": 1, "avx2": 3, "avx512": 2}
REGISTER_ENGINES = ["avx2", "avx512"]

_NEEDS = {"portable": {"aes"}, "avx2": {"avx2", "adx"}, "avx512": {"avx512ifma", "vaes"}}
_FLAGS = set(re.search(r"^flags\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)[1].split())

RUNNABLE = [engine for engine in ENGINES if _NEEDS[engine] <= _FLAGS]
BEST = RUNNABLE[-1]


def skip_unless_it_runs(engine):
    if engine not in RUNNABLE:
        pytest.skip(f"the {engine} engine needs {' and '.join(sorted(_NEEDS[engine]))}")


def skip_if_avx512_runs():
    if "avx512" in RUNNABLE:
        pytest.skip("this CPU runs the AVX-512 engine itself")
