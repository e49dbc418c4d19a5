"""pudicad as a process: its flags, its config, its health, and how it starts and stops."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from leak.keys import key_of
from leak.watched import readable_by_us
from support.api import ROOT, SERVICE, Stream, pb, refused
from support.daemon import PUDICAD, wait_for
from support.engines import BEST, ENGINES, RUNNABLE
from support.keys import import_key
from support.threads import stopped_thread

CPU_FLAGS = set(re.search(r"flags\s*:(.*)", Path("/proc/cpuinfo").read_text())[1].split())


def fails(*flags, status=1):
    """Returns the one line with which pudicad refuses."""
    result = subprocess.run([PUDICAD, *flags], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    (line,) = (line for line in result.stderr.splitlines() if "warning:" not in line)
    return line


def health(api, service=""):
    answer = health_pb2_grpc.HealthStub(api.channel).Check(
        health_pb2.HealthCheckRequest(service=service)
    )
    return health_pb2.HealthCheckResponse.ServingStatus.Name(answer.status)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "give --config FILE"),
        (["--dev"], "--dev needs a value"),
        (["--dev", "d", "--fast"], "'--fast' is no option"),
        (["--dev", "d", "extra"], "'extra' is no option"),
        (["--dev", "d", "--engine", "v8"], "choose from auto, registers, avx512, avx2, portable"),
        (["--dev", "d", "--cores", "3-1"], "--cores must list CPUs"),
        (["--dev", "d", "--cores", "1000"], "CPU 1000"),
        (["--dev", "d", "--require", "everything"], "debug-registers"),
        (["--dev", "d", "--metrics", "9464"], "HOST:PORT"),
    ],
)
def test_wrong_usage(flags, complaint):
    assert complaint in fails("--check-config", *flags, status=2)


GRANT = '[[grant]]\nidentities = ["uid:1"]\nkeys = ["a"]\nroles = ["use"]\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\n\nsokcet = "s"', ":3: `sokcet` is no setting here; choose from socket"),
        ("\nbackend = user", ":2: "),
        ('allow_weak_keys = "no"', ":1: `allow_weak_keys` must be true or false"),
        ("step_us = 0", ":1: `step_us` must be a whole number from 1 to"),
        ('require = ["debug_registers"]', ":1: `require` cannot be"),
        ("[limits]\nstreams = -1", ":2: `streams`"),
        ('[tls]\nlisten = ["127.0.0.1:1"]', ":1: `certificate` is missing"),
        (GRANT.replace("[[grant]]", "[grant]"), ":1: `grant` must be headed [[grant]]"),
        (GRANT.replace("uid:1", "uid:www-data"), ":2: `identities` cannot have"),
        (GRANT.replace("uid:1", "dns:*.example.org"), ":2: `identities` cannot have"),
        (GRANT.replace('"a"', '"*-a"'), ":3: `keys` cannot have"),
        (GRANT.replace("use", "sign"), ":4: `roles` cannot have"),
        (GRANT + 'socket = "s"', ":5: `socket` is no setting here"),
        ("[[quota]]\nrate = 1", ":1: `identities` or `keys`"),
        ('[[quota]]\nkeys = ["a"]\nrate = nan', ":3: `rate` must be a number"),
        ('[[quota]]\nkeys = ["a"]\nburst = 5', ":3: `burst` needs a `rate`"),
        ("\0s\0", "save it as UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_line(tmp_path, text, complaint):
    (tmp_path / "c.toml").write_text(text)
    assert complaint in fails("--check-config", "--config", tmp_path / "c.toml")


@pytest.mark.parametrize("page", ["reference/settings.md", "guide/access.md"])
def test_the_manuals_examples_are_valid_as_windows_saves_them(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in (each for each in examples if "[tls]" not in each):
        (tmp_path / "c.toml").write_text(example, encoding="utf-8-sig", newline="\r\n")
        subprocess.run([PUDICAD, "--check-config", "--config", tmp_path / "c.toml"], check=True)


def test_it_refuses_to_run_with_less_than_is_required(tmp_path):
    (tmp_path / "c.toml").write_text(
        'socket = "s"\nbackend = "user"\n[store]\npath = "keys.db"\n[audit]\npath = "audit"'
    )
    assert "debug-registers is required" in fails("--config", tmp_path / "c.toml")
    dev = ["--dev", tmp_path, "--require"]
    assert "registers-only is required" in fails(*dev, "registers-only", "--engine", "portable")
    assert "set to off" in fails(*dev, "transactional", "--transactions", "off")


@pytest.mark.skipif("rtm" in CPU_FLAGS, reason="this CPU has RTM")
def test_without_rtm_it_says_so_and_counts_nothing(tmp_path, api):
    complaint = fails("--dev", tmp_path, "--require", "transactional")
    assert "RTM" in complaint and "tsx=on" in complaint
    status = api.GetStatus()
    assert not status.protection.transactional
    assert all(core.transactions == pb.TransactionCounters() for core in status.cores)


@pytest.mark.parametrize("named", ["auto", "registers", *ENGINES])
def test_it_runs_the_engine_that_is_named_or_says_why_not(start_daemon, tmp_path, named):
    engine = named if named in ENGINES else BEST
    if engine not in RUNNABLE or (named, engine) == ("registers", "portable"):
        assert "which this CPU lacks" in fails("--dev", tmp_path, "--engine", named)
        return
    daemon = start_daemon("--engine", named)
    status = json.loads(daemon.cli("status", "--json").stdout)
    said = status["engine"], status["register_engine"], status["protection"]["registers_only"]
    assert said == (
        ("portable", "", False) if engine == "portable" else ("registers", engine, True)
    )


def test_status_tells_the_truth_about_this_host(api):
    status = api.GetStatus()
    assert status.protection.virtualized == ("hypervisor" in CPU_FLAGS)
    assert status.protection.registers_only == (status.engine == "registers")
    assert (status.backend, status.caller) == ("user", [f"uid:{os.geteuid()}"])
    assert [core.cpu for core in status.cores] == sorted(os.sched_getaffinity(0))
    for core in status.cores:
        listed = Path(f"/sys/devices/system/cpu/cpu{core.cpu}/topology/thread_siblings_list")
        assert bool(core.smt_siblings) == (listed.read_text().strip() != str(core.cpu))
    assert any("SMT" in w for w in status.warnings) == any(c.smt_siblings for c in status.cores)


def test_key_threads_are_pinned_take_no_signal_and_dump_no_core(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    statuses = [(task / "status").read_text() for task in (process / "task").iterdir()]
    threads = {int(m[1]): s for s in statuses if (m := re.search(r"Name:\spudica-key-(\d+)", s))}
    assert threads.keys() == os.sched_getaffinity(0)
    for cpu, status in threads.items():
        assert f"Cpus_allowed_list:\t{cpu}\n" in status
        assert "SigBlk:\tfffffffffffbfeff" in status  # All but SIGKILL and SIGSTOP.
    assert re.search(r"Max core file size\s+0\s+0", (process / "limits").read_text())


def test_a_second_daemon_is_refused_and_harms_nothing(daemon, tmp_path):
    assert "keys.db" in fails("--dev", daemon.folder)
    (tmp_path / "c.toml").write_text(f'socket = "{daemon.socket}"')
    assert "already in use" in fails("--dev", tmp_path, "--config", tmp_path / "c.toml")
    assert health(daemon.connect()) == "SERVING"


def test_reflection_describes_the_api(api):
    database = ProtoReflectionDescriptorDatabase(api.channel)
    assert {SERVICE.full_name, "grpc.health.v1.Health"} <= set(database.get_services())
    (service,) = database.FindFileContainingSymbol(SERVICE.full_name).service
    assert len(service.method) == len(SERVICE.methods)
    assert database.FindFileContainingSymbol("grpc.health.v1.Health").service


def test_a_sealed_daemon_serves_only_its_status(start_daemon):
    daemon = start_daemon()
    api = daemon.api
    api.CreateKey(id="k", type="p256")
    api.Sign(key={"id": "k"}, data=b"")
    daemon.cli("seal")
    assert health(api) == health(api, SERVICE.full_name) == "NOT_SERVING"
    assert api.GetStatus().sealed
    for method in SERVICE.methods:
        if method.name not in ("GetStatus", "GetMetrics"):
            with refused("UNAVAILABLE", "SEALED", "pudica unseal"):
                list(api.raw.SignStream(iter(()))) if method.client_streaming else getattr(
                    api, method.name
                )()
    daemon.cli("unseal", "--passphrase-file", daemon.folder / "passphrase")
    assert health(api) == health(api, SERVICE.full_name) == "SERVING"
    assert api.Sign(key={"id": "k"}, data=b"").signature


def test_watchers_hear_of_each_change_of_health(start_daemon):
    daemon = start_daemon()
    stub = health_pb2_grpc.HealthStub(daemon.api.channel)
    kept, dropped, unknown = (
        stub.Watch(health_pb2.HealthCheckRequest(service=name), timeout=300)
        for name in ("", SERVICE.full_name, "other")
    )
    status = health_pb2.HealthCheckResponse
    assert next(kept).status == next(dropped).status == status.SERVING
    assert next(unknown).status == status.SERVICE_UNKNOWN
    dropped.cancel()
    daemon.cli("seal")
    assert next(kept).status == status.NOT_SERVING
    daemon.cli("unseal", "--passphrase-file", daemon.folder / "passphrase")
    assert next(kept).status == status.SERVING
    daemon.process.terminate()
    assert next(kept).status == status.NOT_SERVING
    assert daemon.process.wait(timeout=120) == 0


def test_health_refuses_what_it_cannot_answer_and_goes_on(api):
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        health(api, "other")
    for request in (b"\xff", b"\x78\x00" * 2_000_000):
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            api.channel.unary_unary("/grpc.health.v1.Health/Check")(request, timeout=60)
    assert health(api) == "SERVING"


def test_the_number_of_watchers_is_limited(start_daemon):
    api = start_daemon(config="[limits]\nstreams = 5000\n").api
    stub = health_pb2_grpc.HealthStub(api.channel)
    watches = [stub.Watch(health_pb2.HealthCheckRequest(), timeout=300) for _ in range(4096)]
    assert all(next(watch).status for watch in watches)
    with pytest.raises(grpc.RpcError, match="too many are watching"):
        next(stub.Watch(health_pb2.HealthCheckRequest(), timeout=300))
    assert health(api) == "SERVING"


def test_stopping_finishes_what_is_in_flight(start_daemon):
    daemon = start_daemon("--cores", "0")
    request = {"key": {"id": import_key(daemon.api, "k", key_of("rsa-4096")).id}, "data": b""}
    idle = Stream(daemon.api)
    assert idle.sign(**request).signature
    done = daemon.api.GetStatus().cores[0].operations
    batch = daemon.api.raw.SignBatch.future(pb.SignBatchRequest(requests=[request] * 100))
    wait_for(lambda: daemon.api.GetStatus().cores[0].operations > done + 5, "the batch to start")
    daemon.process.send_signal(signal.SIGTERM)
    assert [bool(item.signature) for item in batch.result().results] == [True] * 100
    assert daemon.process.wait(60) == 0
    assert not daemon.socket.exists()
    idle.close()


def test_stopping_waits_for_a_cancelled_stream_to_finish(start_daemon):
    daemon = start_daemon(prefix=readable_by_us())
    daemon.api.CreateKey(id="k", type="p256")
    idle = Stream(daemon.api)
    assert idle.sign(key={"id": "k"}, data=b"").signature
    with stopped_thread(daemon, "pudica-grpc"):
        daemon.process.terminate()
        wait_for(lambda: "stopping" in daemon.log, "the daemon to begin stopping")
        time.sleep(3)  # Idle streams get one second, and are then cancelled.
    assert daemon.process.wait(60) == 0, daemon.log
    idle.close()
