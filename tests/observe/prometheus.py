"""A real Prometheus server on loopback, with the shipped rules."""

import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from support.api import ROOT
from support.daemon import free_port, wait_for

RULES = ROOT / "deploy/prometheus/pudica.rules.yml"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def metrics_port(daemon):
    return int(re.search(r"metrics are on port (\d+)", daemon.log)[1])


def scrape(daemon, path="/metrics"):
    with DIRECT.open(f"http://127.0.0.1:{metrics_port(daemon)}{path}", timeout=60) as response:
        return response.read().decode()


class Prometheus:
    """With `hurried`, each minute in the rules is two seconds. The thresholds stay as they are."""

    def __init__(self, folder, *daemons, hurried):
        rules = RULES.read_text()
        if hurried:
            rules = re.sub(r"(\[|for: )(\d+)m\b", lambda m: f"{m[1]}{2 * int(m[2])}s", rules)
        (folder / "rules.yml").write_text(rules)
        period = "400ms" if hurried else "5s"
        target = {"targets": [f"127.0.0.1:{metrics_port(each)}" for each in daemons]}
        config = {
            "global": {"scrape_interval": period, "evaluation_interval": period},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "pudica", "static_configs": [target]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.address = f"127.0.0.1:{free_port()}"
        flags = [
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={self.address}",
            "--log.level=warn",
        ]
        self.process = subprocess.Popen(["prometheus", *flags])

    def __enter__(self):
        try:
            wait_for(self._is_scraping, "Prometheus")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _is_scraping(self):
        assert self.process.poll() is None
        try:
            return self.query("up == 1") and not self.query('ALERTS{alertname="PudicaAbsent"}')
        except urllib.error.URLError:
            return False

    def get(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with DIRECT.open(url, timeout=60) as response:
            return json.load(response)["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def firing(self):
        """The labels of each alert that fires, by its name."""
        series = self.query('ALERTS{alertstate="firing"}')
        return {each["metric"]["alertname"]: each["metric"] for each in series}
