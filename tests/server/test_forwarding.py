"""What needs no ClickHouse: the store's migration, and the messages. full/ has the rest."""

import contextlib
import http.server
import shutil
import socket
import sqlite3
import threading
from pathlib import Path

import pytest

from support.collector import COLLECTOR, Collector
from support.programs import ROOT, events, pagein, run, wait_for
from support.sample_runs import fault_run


@pytest.fixture
def closed_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def schema_of(folder):
    with contextlib.closing(sqlite3.connect(Path(folder, "pagein.db"))) as store:
        return [set(store.execute(query)) for query in
                ("PRAGMA user_version", "SELECT name, sql FROM sqlite_schema")]


def test_a_new_store_has_the_schema_that_was_released():
    shutil.copytree(ROOT / "tests/samples/collector-2", "old")
    Collector(data="new").stop()
    assert schema_of("new") == schema_of("old")


def test_a_store_of_version_2_keeps_its_runs_and_its_progress(closed_url):
    shutil.copytree(ROOT / "tests/samples/collector-2", "old")
    with Collector("--clickhouse", closed_url, "--metrics", "127.0.0.1:0", data="old") as collector:
        assert [(row["label"], row["events"]) for row in collector.runs()] == \
            [("forwarded", 11), ("waiting", 11)]
        assert len(events(collector.url(1))) == 11
        assert wait_for(lambda: collector.metrics()["forward_lag_events"], "the lag") == 11


def test_a_wrong_url_is_told_and_ingest_goes_on(closed_url):
    class Site(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(404 if "absent" in self.path else 200)
            self.end_headers()
            self.wfile.write(b"<html>" if "page" in self.path else b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        root = f"http://127.0.0.1:{site.server_port}"
        messages = {closed_url: f"cannot reach ClickHouse at {closed_url}: Connection refused",
                    "127.0.0.1:1": "is not a ClickHouse URL",
                    "file:///dev/null": "is not a ClickHouse URL",
                    closed_url.replace("//", "//me:sesame@"): "would show in `ps`",
                    closed_url + "/?password=sesame": "credentials belong in",
                    closed_url + "/?database=a;b": "cannot name a database",
                    root + "/absent": "does not answer as ClickHouse does (HTTP status 404)",
                    root + "/page": "does not answer as ClickHouse does (HTTP status 200)"}
        for url, message in messages.items():
            answer = pagein("fleet", "hosts", "--clickhouse", url, status=None)
            assert answer.returncode in (1, 2) and message in answer.stderr
            assert "sesame" not in answer.stderr
        messages[root + "/empty"] = "does not list its settings"
        with Collector(*(f"--clickhouse={url}" for url in messages),
                       "--metrics", "127.0.0.1:0") as collector:
            assert len(events(collector.push(fault_run().save("a.pagein")))) == 11
            wait_for(lambda: all(each in collector.log() for each in messages.values()), "the log")
            wait_for(lambda: collector.metrics()["forward_lag_events"] == 11, "the lag")
            assert "sesame" not in collector.log()
        site.shutdown()


def test_retention_warns_before_it_drops_what_was_not_forwarded(closed_url):
    with Collector("--clickhouse", closed_url, "--max-age", "3s",
                   "--metrics", "127.0.0.1:0") as collector:
        collector.push(fault_run().save("a.pagein"))
        wait_for(lambda: "retention removed run 1" in collector.log(), "the removal")
        log = collector.log()
        assert log.index("11 events wait for ClickHouse") < \
            log.index("about to drop 11 events of run 1") < log.index("retention removed")
        assert collector.metrics()["forward_dropped_events_total"] == 11


def test_wrong_usage_is_named(closed_url):
    for words, message in (("host", "does not know"), ("diff a", "two labels"),
                           ("diff a b --by runs", "--by is one of"), ("hosts --totals", "are for"),
                           ("hosts --measure pain", "--measure is one of"),
                           ("hosts --since noon", "not a time"), ("hosts --top 0", "from 1 to"),
                           ("hosts --since 1h --until 2h", "before --since")):
        assert message in pagein("fleet", *words.split(), "--clickhouse", closed_url,
                                 status=2).stderr
    assert "need --clickhouse URL" in run(COLLECTOR, "--clickhouse-max-age=1d", status=2).stderr
    for text in "", "password", "a:b\nc:d\n", "a:" + "b" * 5000:
        Path("secret").write_text(text)
        assert "secret must hold one line" in pagein(
            "fleet", "hosts", "--clickhouse", closed_url, "--clickhouse-credentials", "secret",
            status=1).stderr
