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
import re
import socket
import sqlite3
import subprocess
import threading
import urllib.parse
from xml.sax.saxutils import escape

from support.abilities import lacks_package
from support.collector import Collector
from support.programs import BUILD, ROOT, pagein, run, wait_for

SCRIPT = ROOT / "scripts/clickhouse"
LACKS_PACKAGE = 69
PASSWORD = "PASSWORD"  # of the users that tests add


def grants_in(page):
    """The statements that a page of the manual gives for each user."""
    grants = {}
    for rights, user in re.findall(r"(?m)^(GRANT .*) TO (\w+);", page):
        grants.setdefault(user, []).append(rights)
    return grants


class Shard:
    def __init__(self, cluster, number, urls):
        self.cluster, self.number = cluster, number
        self.url, self.https = urls["http"], urls["https"]
        self.port = urllib.parse.urlsplit(self.url).port
        self.process = None

    def start(self):
        with open(self.cluster.folder / f"{self.number}/log", "a") as log:
            self.process = subprocess.Popen(
                [SCRIPT, self.cluster.folder, "--only", str(self.number)], env=self.cluster.env,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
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
    """Debian's ClickHouse, or with `current`, 26.7. Its settings can be edited before fleet()."""

    def __init__(self, folder, shard_count, current=False):
        self.folder, self.env = folder, {**os.environ, "PAGEIN_BUILD": str(BUILD)}
        made = run(SCRIPT, folder, "--shards", shard_count, "--only", 0, *["--current"] * current,
                   env=self.env, status=None, timeout=600)
        if made.returncode == LACKS_PACKAGE:
            lacks_package(made.stderr)
        assert made.returncode == 0, made.stderr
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

    def add_user(self, name, grants=(), **settings):
        """Returns its credentials. Without `grants`, it has every right."""
        profile = "".join(f"<{key}>{value}</{key}>" for key, value in settings.items())
        rights = "".join(f"<query>{escape(grant)}</query>" for grant in grants)
        users = self.folder / "users.xml"
        users.write_text(
            users.read_text().replace("<profiles>", f"<profiles><{name}>{profile}</{name}>")
            .replace("<users>", f"<users><{name}><password>{PASSWORD}</password>"
                     f"<networks><ip>127.0.0.1</ip></networks><profile>{name}</profile>"
                     f"<quota>default</quota>{rights and f'<grants>{rights}</grants>'}</{name}>"))
        (self.folder / name).write_text(f"{name}:{PASSWORD}\n")
        return self.folder / name

    def reach_shards_as(self, name):
        for config in self.folder.glob("*/config.xml"):
            config.write_text(re.sub("<user>.*</password>",
                                     f"<user>{name}</user><password>{PASSWORD}</password>",
                                     config.read_text()))

    def fleet(self):
        for shard in self.shards:
            if not shard.process or shard.process.poll() is not None:
                shard.start()
        return Fleet(self, f"fleet{next(self._numbers)}")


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

    def command(self, *arguments, credentials=None, **more):
        return pagein("fleet", *arguments, *self.options(self.shards[0], credentials=credentials),
                      **more)

    def ask(self, *arguments, **more):
        return json.loads(self.command(*arguments, "--json", "--top", 5000, **more).stdout)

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


def forward(collector, *runs):
    sources = [collector.push(run.save("next.pagein")) for run in runs]
    drain(collector)
    return sources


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
