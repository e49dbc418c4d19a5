"""/metrics, the rules, the dashboards and `pudica top`, with Debian's Prometheus and promtool."""

import contextlib
import json
import math
import os
import re
import subprocess
import time
import urllib.error

import grpc
import pytest
from observe.prometheus import RULES, Prometheus, metrics_port, scrape
from rtm.modelled import Model
from support.api import ROOT, refused
from support.daemon import PUDICA, PUDICAD, wait_for

ME = f"uid:{os.geteuid()}"
METRICS = ("--metrics", "127.0.0.1:0")
DASHBOARDS = sorted((ROOT / "deploy/grafana").glob("*.json"))
# These describe the machine that runs the tests.
OF_THE_HOST = {"PudicaAuditSpaceLow"}


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def sign(api, key_id, times=1):
    """Whatever comes of it."""
    for _ in range(times):
        with contextlib.suppress(grpc.RpcError):
            api.Sign(key={"id": key_id}, data=b"")


def value(daemon, series):
    return float(re.search(rf"^{re.escape(series)} (\S+)$", scrape(daemon), re.MULTILINE)[1])


def queries():
    for path in DASHBOARDS:
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel["targets"]:
                yield target["expr"].replace("$node", ".+").replace("$__rate_interval", "1m")


@pytest.fixture(scope="module")
def watched(start_module_daemon, tmp_path_factory):
    """It has a TLS listener, a key with a quota, and a caller who may only use the key `free`."""
    ca = tmp_path_factory.mktemp("ca")
    for words in (["init"], ["issue", "s", "--server", "--ip", "127.0.0.1"], ["issue", "guest"]):
        subprocess.run([PUDICA, "ca", words[0], ca, *words[1:]], check=True)
    config = f"""
        [tls]
        listen = "127.0.0.1:0"
        certificate = "{ca}/s.pem"
        key = "{ca}/s.key"
        client_ca = "{ca}/ca.pem"
        [[grant]]
        identities = "dns:guest"
        keys = "free"
        roles = "use"
    """
    daemon = start_module_daemon(*METRICS, config=config)
    for key_id in ("free", "scarce"):
        daemon.api.CreateKey(id=key_id, type="p256")
    daemon.cli("key", "update", "scarce", "--rate", "1", "--burst", "1")
    endpoint = re.search(r"ready on .*(127\.0\.0\.1:\d+)", daemon.log)[1]
    files = (f"--tls-ca={ca}/ca.pem", f"--tls-cert={ca}/guest.pem", f"--tls-key={ca}/guest.key")
    daemon.as_guest = lambda *words: daemon.cli(
        *words, f"--endpoint={endpoint}", *files, check=False
    )
    return daemon


def test_promtool_passes_the_rules_and_their_tests():
    promtool("check", "config", "prometheus.yml", cwd=RULES.parent)
    promtool("test", "rules", "pudica.rules.test.yml", cwd=RULES.parent)


def test_each_alert_has_a_test_and_a_runbook_section():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    tests = RULES.with_name("pudica.rules.test.yml").read_text()
    assert alerts == set(re.findall(r'alertname(?:="|: )(\w+)', tests))
    runbook = (ROOT / "docs/guide/runbook.md").read_text()
    assert alerts == set(re.findall(r"## (Pudica\w+)", runbook))


@pytest.mark.parametrize("hurried", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_quiet_run_fires_nothing_and_a_flood_names_its_caller(watched, tmp_path, hurried):
    with Prometheus(tmp_path, watched, hurried=hurried) as prometheus:
        end = time.monotonic() + (5 if hurried else 150)
        while time.monotonic() < end:
            watched.api.Sign(key={"id": "free"}, data=b"")
            time.sleep(0.05)
            assert prometheus.firing().keys() <= OF_THE_HOST
        assert prometheus.query("rate(pudica_key_operations_total[1m]) > 0")

        def flood():
            sign(watched.api, "scarce", 50)
            assert watched.as_guest("key", "public", "scarce").returncode == 1
            time.sleep(0.3)
            return prometheus.firing().get("PudicaClientFlood")

        assert wait_for(flood, "the flood alert", 300)["identity"] == ME

        assert len(DASHBOARDS) == 3
        for query in queries():
            values = [float(each["value"][1]) for each in prometheus.query(query)]
            assert not all(map(math.isnan, values)), query
        rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}


def test_modelled_aborts_fire_the_alert_for_their_cause(start_daemon, tmp_path):
    model = Model(tmp_path)
    config = "fixed_steps = true"
    daemon = start_daemon(
        *METRICS, "--cores", str(max(os.sched_getaffinity(0))), config=config, prefix=model.prefix
    )
    daemon.api.CreateKey(id="k", type="p256")
    core = str(daemon.api.GetStatus().cores[0].cpu)

    def alerts():
        sign(daemon.api, "k", 5)
        time.sleep(0.1)
        firing = prometheus.firing()
        return {name: firing[name]["core"] for name in firing.keys() & attacks.values()}

    attacks = {"capacity": "PudicaCacheClogging", "conflict": "PudicaArenaProbed"}
    with Prometheus(tmp_path, daemon, hurried=True) as prometheus:
        for cause, alert in attacks.items():
            model.abort(30, cause)
            wait_for(lambda expected={alert: core}: alerts() == expected, f"{alert} alone")
        model.abort(0)


def test_the_series_pass_promtool_and_are_all_documented(watched):
    sign(watched.api, "scarce", 3)
    text = scrape(watched)
    promtool("check", "metrics", input=text)
    served = set(re.findall(r"# TYPE (\S+)", text))
    manual = (ROOT / "docs/reference/metrics.md").read_text()
    assert served == set(re.findall(r"`(pudica_\w+)", manual))
    used = re.findall(r"(?<![:\w])pudica_\w+", RULES.read_text() + " ".join(queries()))
    assert {name.removesuffix("_bucket") for name in used} <= served


def test_each_item_counts_and_a_callers_text_makes_no_series(watched):
    signed = 'pudica_requests_total{method="SignBatch",code="OK"}'
    missing = signed.replace("OK", "NOT_FOUND")
    names = [f'label "{i}" \\' for i in range(5)]
    requests = [{"key": {"id": "free"}, "data": b""}] * 3
    watched.api.SignBatch(requests=requests + [{"key": {"label": n}, "data": b""} for n in names])
    assert (value(watched, signed), value(watched, missing)) == (3, 5)
    assert value(watched, 'pudica_request_duration_seconds_count{method="SignBatch"}') == 1
    assert "label" not in scrape(watched)


def test_metrics_say_sealed_and_claim_no_more_than_status(start_daemon):
    daemon = start_daemon(*METRICS, "--transactions", "off")
    daemon.cli("seal")
    with refused("UNAVAILABLE", "SEALED"):
        daemon.api.Sign(key={"id": "k"}, data=b"")
    protection = daemon.api.GetStatus().protection
    expected = {
        "pudica_sealed": 1,
        "pudica_serving": 0,
        'pudica_errors_total{reason="SEALED"}': 1,
        'pudica_protection{fact="debug_registers"}': 0,
        'pudica_protection{fact="transactional"}': 0,
        'pudica_protection{fact="registers_only"}': protection.registers_only,
    }
    assert {series: value(daemon, series) for series in expected} == expected
    assert set(re.findall(r"^pudica_transaction_.* (\S+)$", scrape(daemon), re.MULTILINE)) == {"0"}
    assert "SEALED" in daemon.cli("top", "--interval", "0.1", text=True).stdout


def test_only_metrics_are_served_and_a_taken_port_is_named(watched, tmp_path_factory):
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scrape(watched, "/passphrase")
    taken = f"127.0.0.1:{metrics_port(watched)}"
    command = [PUDICAD, "--dev", tmp_path_factory.mktemp("d"), "--metrics", taken]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert taken in result.stderr
    assert "in use" in result.stderr


def test_top_shows_who_floods_which_key(watched):
    def top(*flags):
        command = [PUDICA, "top", "--interval", "0.5", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=watched.env) as run:
            while run.poll() is None:
                sign(watched.api, "scarce", 5)
            assert run.returncode == 0
            return run.stdout.read()

    def busy_frames():
        frames = [json.loads(line) for line in top("--json", "--count", "2").splitlines()]
        return frames[-1]["keys"] and frames

    # On a busy host, half a second can pass with no request from this thread.
    frames = wait_for(busy_frames, "traffic in a frame")
    assert len(frames) == 2
    caller, key = frames[1]["callers"][0], frames[1]["keys"][0]
    assert (caller["identity"], key["key"]) == (ME, "scarce")
    assert caller["requests"] > caller["over_quota"] == key["over_quota"] > 0
    assert 0 < frames[1]["latency_p50_seconds"] <= frames[1]["latency_p99_seconds"]
    screen = re.compile(rf"Serving.*CORE.*{ME}.*scarce.*QUOTA_EXCEEDED", re.DOTALL)
    wait_for(lambda: screen.search(top()), "the flood on the screen")
    assert b"admin" in watched.as_guest("top").stderr
