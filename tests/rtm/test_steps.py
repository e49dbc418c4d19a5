"""The shipped engines under the model of RTM. Nothing here runs a real transaction."""

import itertools
import os

import pytest
from leak import records
from support.api import ROOT
from support.engines import ENGINES, skip_if_avx512_runs, skip_unless_it_runs

from rtm.jobs import CONTENDED, DRIVER, Jobs, Operation
from rtm.modelled import CAUSES, Model
from rtm.mutants import Frame, mutant

WITH_AVX512 = ROOT / "tests/vm/with-avx512"
ALL_OPCODES = set(range(28))
UNUSED_OPCODES = {"portable": {14, 15, 16}, "avx2": {14, 15, 16, 27}, "avx512": {27}}
ARENA_STACK_BYTES = 1024


class Bench:
    """Runs jobs on one engine under the model."""

    def __init__(self, engine, folder, emulated):
        self.engine = engine
        self.folder = folder
        self.emulated = emulated

    def run(self, jobs, percent=0, cause="any", needles=None, trace=False, **options):
        model = Model(self.folder, needles=needles, trace=trace)
        model.abort(percent, cause)
        if self.emulated:
            prefix = [
                WITH_AVX512,
                "--file",
                self.folder,
                "--file",
                DRIVER,
                "--fetch",
                model.log_file,
            ]
        else:
            # On one CPU, the tracer and the driver hand over to each other without waking a second.
            prefix = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
        prefix = [*map(str, prefix), *model.prefix]
        return jobs.run(self.folder, prefix, engine=ENGINES[self.engine], **options), model.log()

    def mutant(self, place, code=b""):
        return mutant(self.folder, getattr(Frame(self.engine), place), code)


@pytest.fixture(
    params=[*ENGINES, pytest.param("emulated", marks=[pytest.mark.long, pytest.mark.timeout(3600)])]
)
def bench(request, tmp_path):
    """On a CPU without AVX-512, the long tests run that engine in Bochs."""
    if request.param != "emulated":
        skip_unless_it_runs(request.param)
        return Bench(request.param, tmp_path, emulated=False)
    skip_if_avx512_runs()
    return Bench("avx512", tmp_path, emulated=True)


@pytest.fixture(scope="module")
def every_kind():
    return Jobs.of_every_kind()


def signatures(*key_types):
    jobs = Jobs()
    for key_type in key_types:
        jobs.sign(key_type)
    return jobs


def macs():
    jobs = Jobs()
    jobs.mac()
    return jobs


def counters_of(outcome):
    names = ["starts", "commits", *(f"aborts_{cause}" for cause in CAUSES)]
    return {name: outcome.totals[name] for name in names if outcome.totals[name]}


# Adaptive steps shrink to their shortest at high rates, and then there are a great many.
@pytest.mark.parametrize(
    ("percent", "fixed_steps"),
    [(0, 0), (10, 0), (30, 0), (50, 1), (70, 1), (90, 1)]
    + [pytest.param(percent, 0, marks=pytest.mark.long) for percent in (50, 70, 90)],
)
def test_results_are_right_and_aborts_are_counted(bench, every_kind, percent, fixed_steps):
    if bench.emulated and percent >= 30 and not fixed_steps:
        pytest.skip("too many steps for an emulator")
    outcome, log = bench.run(every_kind, percent, fixed_steps=fixed_steps, abort_limit=1000)
    assert outcome.results == every_kind.answers
    assert counters_of(outcome) == log.counters
    assert outcome.totals["committed_cycles"] > 0
    assert (outcome.totals["wasted_cycles"] > 0) == (percent > 0)
    assert abs(100 - percent - 100 * log.counters["commits"] / log.counters["starts"]) < 15
    if percent >= 70:
        assert outcome.totals["backoffs"] > 0
        assert all(log.counters[f"aborts_{cause}"] for cause in CAUSES)
        assert len(log.abort_points) > 20


def test_a_job_fails_at_the_limit_when_everything_aborts(bench):
    jobs = signatures(*records.KEY_TYPES)
    outcome, log = bench.run(jobs, 100, "capacity", abort_limit=23)
    count = len(records.KEY_TYPES)
    assert outcome.results == [(CONTENDED, b"")] * count
    assert counters_of(outcome) == log.counters
    assert log.counters == {"starts": count * 23, "aborts_capacity": count * 23}
    assert (outcome.totals["backoffs"], outcome.totals["give_ups"]) == (count * 4, count)
    assert outcome.totals["steps"] == 0, "a step ran outside a transaction"


def test_a_job_fails_at_its_deadline_when_everything_aborts(bench):
    outcome, _ = bench.run(signatures("p256"), 100, abort_limit=2**31, deadline_ms=50)
    assert outcome.results == [(CONTENDED, b"")]
    assert outcome.totals["nanoseconds"] >= 50_000_000


def test_counters_stay_zero_without_transactions(bench):
    jobs = signatures("p256")
    outcome, log = bench.run(jobs, 100, transactions=0)
    assert outcome.results == jobs.answers
    assert not counters_of(outcome) and not log.counters


@pytest.mark.parametrize("step_us", [50, 1_000_000, pytest.param(1, marks=pytest.mark.long)])
def test_no_secret_outlasts_a_commit_or_an_abort(bench, every_kind, step_us):
    if bench.emulated and step_us == 1:
        pytest.skip("too many steps for an emulator")
    outcome, log = bench.run(
        every_kind, 50, needles=every_kind.needles, step_us=step_us, fixed_steps=1
    )
    assert outcome.results == every_kind.answers
    assert not log.residue
    commits, aborts = log.counters["commits"], log.counters["starts"] - log.counters["commits"]
    assert log.inspections == {"at-commit": commits, "after-commit": commits, "after-abort": aborts}


def test_control_without_the_wipe(bench):
    """Short steps end in many places, so each kind of secret shows at one of them."""
    jobs = signatures("p256")
    jobs.unwrap("p256")
    _, log = bench.run(jobs, needles=jobs.needles, driver=bench.mutant("wipe"), step_us=1)
    numbers = ["private key", "nonce (Montgomery", "transport key: z"]
    if bench.engine == "portable":
        # Its steps can be as short as one instruction, so even the briefest values show.
        numbers += ["nonce: inverted (Montgomery", "blinding value (64", "blinding value (Mont"]
        keys = ["transport key (", "master key", "derived key: pausing"]
        expected = [f"memory: {name}" for name in numbers] + [f"registers: {name}" for name in keys]
    else:
        # Its roots stay in the two registers that the frame clears apart from the wipe.
        expected = [f"registers: {name}" for name in [*numbers, "derived key"]]
    for start in expected:
        assert any(each.startswith(f"at-commit {start}") for each in log.residue), start
    assert "at-commit registers: a vector or mask is not zero" in log.residue
    assert "at-commit memory: the arena is not zero" in log.residue
    if bench.engine != "avx512":
        assert "at-commit registers: a general register holds a wide value" in log.residue


def unseen_without_the_wipe(bench, jobs, *names):
    """A value shows only if a step ends while it is at hand, and aborts move the steps' ends."""
    unseen = set(names)
    for step_us, percent in itertools.product((5, 2, 3, 1), (0, 10, 25, 40)):
        driver = bench.mutant("wipe")
        _, log = bench.run(jobs, percent, needles=jobs.needles, driver=driver, step_us=step_us)
        unseen -= {name for name in unseen for each in log.residue if f": {name}" in each}
        if not unseen:
            break
    return unseen


@pytest.mark.parametrize("key_type", ["p521", "secp256k1", "ed25519"])
def test_control_without_the_wipe_each_curves_secrets_show(bench, key_type):
    jobs = signatures(key_type)
    jobs.generate(key_type)
    if bench.engine == "avx512":
        jobs.sign_together(key_type, 2)
    assert not unseen_without_the_wipe(bench, jobs, "private key", "nonce")


def test_control_without_the_wipe_a_search_shows_its_primes(bench):
    jobs = Jobs()
    jobs.search("rsa-2048")
    names = ("private key: a prime", "private key: a base", "private key: record")
    assert not unseen_without_the_wipe(bench, jobs, *names)


@pytest.mark.parametrize(
    ("place", "moment"),
    [("key_wipe_before_commit", "at-commit"), ("key_wipe_at_exit", "after-abort")],
)
def test_control_without_a_wipe_of_the_master_key(bench, place, moment):
    jobs = signatures("rsa-2048")
    _, log = bench.run(jobs, 50, needles=jobs.needles, driver=bench.mutant(place), fixed_steps=1)
    assert f"{moment} registers: master key (bytes)" in log.residue
    assert all(each.startswith(moment) for each in log.residue)


def test_an_abort_takes_back_what_the_step_wrote(bench):
    """With no wipe, only the rollback can have removed the secrets."""
    jobs = signatures("rsa-2048")
    _, log = bench.run(jobs, 100, needles=jobs.needles, driver=bench.mutant("wipe"), abort_limit=30)
    assert log.abort_points["xend"] and log.inspections == {"after-abort": 30}
    assert not log.residue


def faults_of(trace):
    limits = {"written_bytes": 16 * 1024 - 1, "most_in_a_set": 4, "stack_bytes": ARENA_STACK_BYTES}
    limits |= {"cold_code": 0, "cold_reads": 0, "cold_writes": 0}
    exceeded = {name for name, limit in limits.items() if int(trace[name]) > limit}
    return exceeded | set(trace["aborting"].split(",")) - {""}


@pytest.mark.parametrize("step_us", [5, pytest.param(50, marks=pytest.mark.long)])
def test_each_kind_of_step_fits_a_transaction(bench, every_kind, step_us):
    outcome, log = bench.run(every_kind, trace=True, step_us=step_us)
    assert outcome.results == every_kind.answers
    assert not [trace for trace in log.traces if faults_of(trace)]
    assert {int(trace["operation"]) for trace in log.traces} == set(Operation)
    assert {int(trace["shape"]) for trace in log.traces} == {
        shape.number for shape in records.SHAPES.values()
    }
    opcodes = {int(code) for trace in log.traces for code in trace["opcodes"].split(",")[:-1]}
    assert opcodes == ALL_OPCODES - UNUSED_OPCODES[bench.engine]


@pytest.mark.parametrize("step_us", [5, 50])
def test_a_group_fits_transactions_and_leaves_no_secret(bench, step_us):
    if bench.engine != "avx512":
        pytest.skip("it runs one job at a time")
    jobs = Jobs()
    for key_type, count in {"p256": 8, "secp256k1": 2, "ed25519": 3, "p384": 4, "p521": 2}.items():
        jobs.sign_together(key_type, count)
    outcome, log = bench.run(jobs, trace=True, step_us=step_us)
    assert outcome.results == jobs.answers
    assert log.traces and not [trace for trace in log.traces if faults_of(trace)]

    outcome, log = bench.run(jobs, 30, needles=jobs.needles, step_us=step_us, fixed_steps=1)
    assert outcome.results == jobs.answers and not log.residue
    assert not unseen_without_the_wipe(bench, jobs, "nonce"), "the control"


# Each takes the place of the preload, so it also shows what is missed without one.
@pytest.mark.parametrize(
    ("code", "faults"),
    [
        ("", set()),
        ("f390", {"pause"}),
        ("0f6fe4", {"movq"}),  # movq %mm4, %mm4
        ("0fc303", {"movnti"}),  # movnti %eax, (%rbx)
        # orb $0 at 0x5000, 0x6000 ... 0x9000 from RBX: five lines of one set
        ("".join(f"808b00{page}0000000" for page in range(5, 10)), {"most_in_a_set"}),
        # orb $0 on each of the core's first 257 lines
        ("b900400000 800c0b00 83e940 79f7", {"most_in_a_set", "written_bytes"}),
    ],
    ids=["nothing", "pause", "mmx", "non-temporal", "one set", "many lines"],
)
def test_control_without_the_preload(bench, code, faults):
    driver = bench.mutant("preload", bytes.fromhex(code))
    _, log = bench.run(macs(), trace=True, driver=driver)
    trace = log.traces[0]
    assert faults_of(trace) - {"cold_writes"} == {"cold_code", "cold_reads"} | faults
    assert "cold_writes" in faults_of(trace) or "written_bytes" in faults


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("0f01d6 7403 c6f82a", 0x2A000001),  # xtest; jz over; xabort $42
        ("31c0 8b00", 0),  # a load from address 0
    ],
    ids=["xabort", "fault"],
)
def test_the_model_aborts_where_the_hardware_would(bench, code, status):
    driver = bench.mutant("preload", bytes.fromhex(code))
    outcome, log = bench.run(macs(), driver=driver, abort_limit=3)
    assert set(outcome.results) == {(CONTENDED, b"")}
    assert log.statuses == {status}
    assert counters_of(outcome) == log.counters
