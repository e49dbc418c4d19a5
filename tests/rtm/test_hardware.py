"""Real transactions, wherever the CPU has them; and the validator itself, anywhere."""

import os

import pytest
from support.engines import ENGINES, skip_unless_it_runs

from rtm.jobs import Feature, Jobs, cpu_features
from rtm.modelled import Model
from rtm.validator import NO_RTM, Exposure, Validator, verdict_on


@pytest.fixture
def rtm():
    if Feature.RTM not in cpu_features():
        pytest.skip(NO_RTM)


@pytest.fixture
def two_cpus():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("reading the arena during a step needs a second CPU")


@pytest.mark.parametrize("engine", ENGINES)
def test_every_kind_of_job_commits(rtm, tmp_path, engine):
    skip_unless_it_runs(engine)
    jobs = Jobs.of_every_kind()
    outcome = jobs.run(tmp_path, engine=ENGINES[engine])
    assert outcome.results == jobs.answers
    assert outcome.totals["commits"] == outcome.totals["steps"] > 0


def test_a_second_core_never_sees_into_the_arena(rtm, two_cpus, tmp_path):
    validator = Validator(tmp_path, seconds=0.5)
    assert verdict_on(validator.exposure(False), validator.exposure(True)).startswith("PASS")


def test_the_daemon_uses_transactions_by_itself(rtm, start_daemon):
    api = start_daemon("--require", "transactional").api
    api.CreateKey(id="key", type="p256")
    assert api.Sign(key={"id": "key"}, data=b"text").protection.transactional


def test_control_the_validator_fails_the_model_which_hides_nothing(two_cpus, tmp_path, capsys):
    assert not Validator(tmp_path, 0.1, Model(tmp_path).prefix).report()
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1].startswith("FAIL") and "saw into the arena" in lines[-1]
    rows = {tuple(line.split()[:2]): line.split()[2:] for line in lines}
    for steps in "123":
        assert rows[steps, "quiet"][1] == rows[steps, "streaming"][1] == f"{steps}.0"


@pytest.mark.parametrize(
    ("control", "protected", "verdict"),
    [
        (Exposure(500, 400, 9), Exposure(500, 0, 9), "PASS"),
        (Exposure(500, 400, 9), Exposure(500, 1, 9), "FAIL"),
        (Exposure(500, 400, 9), Exposure(500, 0, 0), "FAIL"),
        (Exposure(500, 0, 9), Exposure(500, 0, 9), "UNSETTLED"),
        (Exposure(500, 400, 9), Exposure(5, 0, 9), "UNSETTLED"),
    ],
)
def test_only_evidence_passes(control, protected, verdict):
    assert verdict_on(control, protected).startswith(verdict)
