"""The dashboard's and the alerts' queries, on a real Prometheus that scrapes a real server."""

import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import httpx
import pytest
from calls import audio_of
from peers import wait_for
from serving import running
from tone import tone_service

from legato.stream_server.config import ServerConfig

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text())
# What Grafana fills in.
VARIABLES = {"model": "tone", "key": "owner", "__rate_interval": "1m", "__range": "1h"}

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="it is not installed")


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Calls Prometheus' API, once it has scraped both before and after some speech and an error."""
    folder = tmp_path_factory.mktemp("prometheus")
    config, log = folder / "prometheus.yaml", folder / "log"
    command = [
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--web.listen-address=127.0.0.1:0",
        "--scrape.discovery-reload-interval=100ms",
    ]

    def ask(path, **parameters):
        response = httpx.get(f"http://{address}/api/v1/{path}", params=parameters, timeout=60)
        return response.raise_for_status().json()["data"]

    with tone_service() as service, running(service, ServerConfig(api_key="key")) as url:
        job = {
            "job_name": "legato",
            "scrape_interval": "500ms",
            "authorization": {"credentials": "key"},
            "static_configs": [{"targets": [urlsplit(url).netloc]}],
        }
        rule_files = [str(DEPLOY / "alerts.yaml")]
        config.write_text(json.dumps({"scrape_configs": [job], "rule_files": rule_files}))
        assert httpx.get(f"{url}/metrics").status_code == 401
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as prometheus:
            try:
                wait_for(lambda: "ready to receive web requests" in log.read_text())
                address = re.search(r'"Listening on".* address=(\S+)', log.read_text())[1]
                wait_for(lambda: ask("query", query="up == 1")["result"])
                audio_of(url, "Hello there.", "/v1/stream?api_key=key")
                wait_for(lambda: ask("query", query="legato_streams_completed_total > 0")["result"])
                yield ask
            finally:
                prometheus.kill()


def values(ask, query):
    return [float(each["value"][1]) for each in ask("query", query=query)["result"]]


def test_every_query_of_the_dashboard_gives_numbers(ask):
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            found = values(ask, Template(target["expr"]).substitute(VARIABLES))
            assert found, target
            assert all(map(math.isfinite, found)), target
    for menu in DASHBOARD["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu["query"]).groups()
        assert ask(f"label/{label}/values", **{"match[]": metric}) == [VARIABLES[menu["name"]]]


def test_every_alert_measures_something_that_the_server_exports(ask):
    (group,) = ask("rules")["groups"]
    assert len(group["rules"]) == 6
    for rule in group["rules"]:
        measure, _ = re.split(r" (?:>|==) ", rule["query"])
        (value,) = values(ask, measure)
        assert math.isfinite(value), rule


def test_alerts_fire_for_what_is_ill_and_not_for_what_is_well():
    command = ["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
