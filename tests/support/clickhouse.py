"""A real ClickHouse from scripts/clickhouse, and a relay that mistreats inserts on their way.

    with Cluster(folder, shard_count=2) as cluster:
        fleet = cluster.fleet()                      # a database of its own
        with fleet.collector() as collector:
            collector.push("demo.pagein")
            drain(collector)
            fleet.ask("functions")["rows"]
"""

import base64
import contextlib
import http.client
import http.server
import itertools
import json
import os
import platform
import socket
import sqlite3
import subprocess
import sys
import threading
import urllib.parse

from support.abilities import lacks_package
from support import clickhouse_engine
from support.collector import Collector
from support.programs import BUILD, ROOT, pagein, require, run, wait_for

SCRIPT = ROOT / "scripts/clickhouse"


class Shard:
    def __init__(self, cluster, number, urls):
        self.cluster, self.number = cluster, number
        self.url, self.https = urls["http"], urls["https"]
        self.port = urllib.parse.urlsplit(self.url).port
        self.process = None

    def start(self):
        self.process = subprocess.Popen(
            [SCRIPT, self.cluster.folder, "--only", str(self.number)], env=self.cluster.env,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers, f"shard {self.number}")

    def _answers(self):
        assert self.process.poll() is None, f"see {self.cluster.folder}/{self.number}/log"
        with contextlib.suppress(OSError):
            return self.sql("SELECT 1")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, path, body):
        """The status and the body of the answer."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request("POST", path, body, {"Authorization": self.cluster.authorization})
            answer = link.getresponse()
            return answer.status, answer.read()

    def sql(self, statement):
        """The rows, as lists of strings."""
        status, body = self.post("/?wait_end_of_query=1", statement.encode())
        assert status == 200, body
        return [line.split("\t") for line in body.decode().splitlines()]


class Cluster:
    def __init__(self, folder, shard_count):
        self.folder, self.env = folder, {**os.environ, "PAGEIN_BUILD": str(BUILD)}
        made = run(SCRIPT, folder, "--shards", shard_count, "--only", 0, env=self.env, status=None)
        if made.returncode:
            lacks_package(made.stderr)
        self.credentials = folder / "credentials"
        self.authorization = b"Basic " + base64.b64encode(self.credentials.read_bytes().strip())
        self.shards = [Shard(self, number, urls) for number, urls in
                       enumerate(json.loads((folder / "shards.json").read_text()), 1)]
        self._numbers = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for shard in self.shards:
            if shard.process:
                shard.kill()

    def fleet(self):
        for shard in self.shards:
            if not shard.process or shard.process.poll() is not None:
                shard.start()
        return Fleet(self, f"fleet{next(self._numbers)}")


class CurrentEngine(Cluster):
    """One shard, which is clickhouse_engine.py. It takes any password."""

    def __init__(self, folder):
        package = clickhouse_engine.PACKAGE.format(
            "x64" if platform.machine() == "x86_64" else "arm64")
        home = BUILD / f"chdb-{clickhouse_engine.VERSION}"
        if not (home / "package.json").exists():
            run(require("npm"), "install", "--prefix", home, "--ignore-scripts", "--no-audit",
                f"{package}@{clickhouse_engine.VERSION}", timeout=300)
        self.folder, self.credentials, self.authorization = folder, folder / "credentials", ""
        self.credentials.write_text("pagein:any\n")
        process = subprocess.Popen(
            [sys.executable, "-I", clickhouse_engine.__file__,
             home / "node_modules" / package / "libchdb.so", folder], stdout=subprocess.PIPE)
        with process.stdout:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}"
        self.shards = [Shard(self, 1, {"http": url, "https": None})]
        self.shards[0].process = process
        self._numbers = itertools.count(1)


class Fleet:
    def __init__(self, cluster, database):
        self.cluster, self.shards, self.database = cluster, cluster.shards, database

    def options(self, *servers, credentials=None):
        """Each server has a `url`, or is one."""
        return [word for each in servers for word in (
            "--clickhouse", f"{getattr(each, 'url', each)}/?database={self.database}")] + [
            "--clickhouse-credentials", credentials or self.cluster.credentials]

    def collector(self, *options, to=None, credentials=None, **more):
        return Collector(*self.options(*(to or self.shards), credentials=credentials), *options,
                         "--clickhouse-interval", "1s", "--metrics", "127.0.0.1:0", **more)

    def command(self, *arguments, **more):
        return pagein("fleet", *arguments, *self.options(self.shards[0]), **more)

    def ask(self, *arguments):
        return json.loads(self.command(*arguments, "--json", "--top", 5000).stdout)

    def sql(self, statement, shard=0):
        return self.shards[shard].sql(statement.replace("{db}", self.database))

    def event_counts(self):
        """The rows of `events` that are not void, and how many of those differ."""
        return tuple(map(int, self.sql(
            "SELECT count(), uniqExact(copy, number) FROM {db}.events_all"
            " WHERE insert_id GLOBAL NOT IN (SELECT insert_id FROM {db}.voided_all)")[0]))


def drain(collector):
    """Waits until ClickHouse has acknowledged all that the collector holds."""
    def is_drained():
        assert collector.process.poll() is None, collector.log()
        with contextlib.closing(sqlite3.connect(f"file:{collector.data}/pagein.db?mode=ro",
                                                uri=True)) as store:
            return not store.execute("SELECT 1 FROM unforwarded JOIN runs USING (run)"
                                     " WHERE ended OR batch_count > sent_batches").fetchall()
    try:
        wait_for(is_drained, "forwarding", timeout=90)
    except AssertionError:
        print(collector.log())
        raise


class Relay(http.server.ThreadingHTTPServer):
    """Stands before a shard. `mishap(table)` chooses the fate of each insert of rows:

    None       passed on
    "mute"     stored, and not acknowledged
    "late"     not acknowledged, and stored only at deliver()
    "cut"      its first half reaches the server
    """

    def __init__(self, shard, mishap):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.shard, self.mishap, self.late, self.paths = shard, mishap, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, *request):
        """A collector that is killed leaves in mid-request."""

    def deliver(self):
        while self.late:
            assert self.shard.post(*self.late.pop())[0] == 200


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        relay, size = self.server, int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        relay.paths.append(self.path)
        insert = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query).get("query")
        fate = insert and relay.mishap(insert[0].split()[2].split(".")[1])
        if fate == "late":
            relay.late.append((self.path, body))
        elif fate == "cut":
            with socket.create_connection(("127.0.0.1", relay.shard.port)) as link:
                link.sendall(b"POST %s HTTP/1.1\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n"
                             % (self.path.encode(), relay.shard.cluster.authorization, size)
                             + body[:size // 2])
        else:
            status, answer = relay.shard.post(self.path, body)
            if not fate:
                self.send_response(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

    def log_message(self, *message):
        pass
