"""What Grafana's stat panels show. Their queries run in promtool; Grafana itself does not run."""

import json
import subprocess

import pytest
from support.api import ROOT

DASHBOARDS = [json.loads(path.read_text()) for path in (ROOT / "deploy/grafana").glob("*.json")]
PANELS = {
    f"{dashboard['uid']} {panel['title']}": panel
    for dashboard in DASHBOARDS
    for panel in dashboard["panels"]
    if panel["type"] == "stat"
}


@pytest.mark.parametrize("name", sorted(PANELS))
def test_it_shows_the_present_and_colours_only_by_meaning(name):
    # Over a range, a stat shows the last value that there was, however old.
    assert all(target.get("instant") for target in PANELS[name]["targets"])
    # By default, it is red from 80.
    assert PANELS[name]["fieldConfig"]["defaults"]["color"]["mode"] == "fixed"


def test_a_node_that_was_never_reached_can_be_chosen():
    for dashboard in DASHBOARDS:
        (node,) = (each for each in dashboard["templating"]["list"] if each["name"] == "node")
        assert node["query"] == 'label_values(up{job="pudica"}, instance)'


@pytest.mark.parametrize("name", ["pudica-overview Serving", "pudica-nodes Serving"])
def test_a_dead_node_is_shown_as_down(name, tmp_path):
    panel = PANELS[name]
    shown = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
    value_of = {(look["text"], look["color"]): int(value) for value, look in shown.items()}
    nodes = {
        "well": ("1 1 1", "1 1 1", ("yes", "green")),
        "sealed": ("1 1 1", "1 1 0", ("no", "red")),
        "dead": ("1 1 0", "1 1 stale", ("down", "red")),
        "unborn": ("0 0 0", "_ _ _", ("down", "red")),
    }
    series = [
        {"series": f'{metric}{{job="pudica", instance="{node}"}}', "values": values}
        for node, (up, serving, _) in nodes.items()
        for metric, values in (("up", up), ("pudica_serving", serving))
    ]
    query = {
        "expr": panel["targets"][0]["expr"].replace("$node", ".+"),
        "eval_time": "30s",
        "exp_samples": [
            {"labels": f'{{instance="{node}"}}', "value": value_of[look]}
            for node, (_, _, look) in nodes.items()
        ],
    }
    test = {"interval": "15s", "input_series": series, "promql_expr_test": [query]}
    (tmp_path / "test.yml").write_text(json.dumps({"evaluation_interval": "15s", "tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)
