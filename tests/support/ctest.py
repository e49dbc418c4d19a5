"""A pytest plugin: each test that a CMakeLists.txt adds runs in the same pool as the others."""

import functools
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.api import ROOT
from support.daemon import BUILD

CTEST = ["ctest", "--test-dir", BUILD]


@functools.cache
def tests_by_file():
    """The name and labels of each test, by the path from the root of the file that added it."""
    listing = json.loads(subprocess.check_output([*CTEST, "--show-only=json-v1"]))
    assert listing["tests"], f"{BUILD} has no tests: run tests/prepare"
    source = re.search(r"CMAKE_HOME_DIRECTORY:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    graph, found = listing["backtraceGraph"], {}
    for test in listing["tests"]:
        call = graph["nodes"][test["backtrace"]]
        while "parent" in call:
            call = graph["nodes"][call["parent"]]
        file = Path(graph["files"][call["file"]]).relative_to(source)
        if not file.is_relative_to("tests"):  # pytest looks nowhere else.
            file = Path("tests/CMakeLists.txt")
        properties = {each["name"]: each["value"] for each in test.get("properties", [])}
        found.setdefault(file, []).append((test["name"], properties.get("LABELS", [])))
    return found


class CMakeTest(pytest.Item):
    def runtest(self):
        options = ["--output-on-failure", "--no-tests=error", "-R", f"^{re.escape(self.name)}$"]
        if subprocess.run([*CTEST, *options]).returncode != 0:
            pytest.fail(f"{self.name} failed", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class CMakeLists(pytest.File):
    def collect(self):
        for name, labels in tests_by_file().get(self.path.resolve().relative_to(ROOT), []):
            test = CMakeTest.from_parent(self, name=name)
            if "long" in labels:
                test.add_marker("long")
            yield test


def pytest_collect_file(file_path, parent):
    if file_path.name == "CMakeLists.txt":
        return CMakeLists.from_parent(parent, path=file_path)
    return None
