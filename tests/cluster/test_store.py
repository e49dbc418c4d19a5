"""The tests of tests/unit/store, with etcd in SQLite's place."""

import json
import os
import subprocess

import pytest
from support.daemon import BUILD

# These are about SQLite's own file. test_failures.py fills an etcd instead.
FOR_SQLITE_ALONE = {
    "Rows.OneProcessHasTheStoreAtATime",
    "FullDisk.RefusesChangesAndKeepsTheRest",
    "FullDisk.LeavesARotationUndone",
    "FullDisk.CostsOneWriteOfTheAnchorHoweverOftenItRefuses",
}


# The crash tests fork, so they need a process in which gRPC has not run.
@pytest.mark.parametrize("tests", ["-Crash.*", "Crash.*"])
def test_the_stores_own_tests_pass_on_etcd(etcd, tests, tmp_path):
    report = tmp_path / "report.json"
    command = [BUILD / "tests/bin/store_test", "--gtest_brief=1", f"--gtest_filter={tests}"]
    command.append(f"--gtest_output=json:{report}")
    env = {**os.environ, "PUDICA_TEST_ETCD": etcd.members[0]}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]

    results = {
        f"{suite['name']}.{test['name']}": test["result"]
        for suite in json.loads(report.read_text())["testsuites"]
        for test in suite["testsuite"]
    }
    assert results
    assert {name for name in results if results[name] != "COMPLETED"} <= FOR_SQLITE_ALONE
