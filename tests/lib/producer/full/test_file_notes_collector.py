"""File notes on their way through the collector."""

import json
import os
import random
import sys

from support.bundles import Uses, footprint
from support.client import Client
from support.collector import Collector
from support.format import PAGE, read
from support.programs import pagein, wait_for


def test_they_survive_the_collector_and_dump():
    with Collector() as collector:
        pagein("record", "-o", "run.pagein", "--host", collector.host, "--", "cat", "/etc/passwd")
        assert footprint(collector.url(), "--all") == footprint("run.pagein", "--all")
        lines = pagein("dump", collector.url(), "--files", "--format", "jsonl").stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    assert [os.fsencode(row["path"]) for row in rows] == [
        item.note.file_use.path for item in read("run.pagein").items
        if item.note and item.note.HasField("file_use")]
    assert [(row["use"], row["io_bytes"]) for row in rows if row["path"] == "/etc/passwd"] == [
        ("open", None), ("read", os.path.getsize("/etc/passwd"))]
    table = pagein("dump", "run.pagein", "--files").stdout.splitlines()
    assert table[0].split(",") == list(rows[0]) and len(table) == len(rows) + 1


def test_those_that_retention_cut_are_said_to_be_missing():
    chance, sample = random.Random(1), Uses().use("/etc/passwd")
    for _ in range(100):
        for _ in range(200):
            sample.event("touch", sample.space, PAGE, ip=chance.getrandbits(47))
        sample.flush()
    sample.use(os.path.realpath(sys.executable))
    with Collector("--max-size", "64K") as collector:
        with Client(collector.port) as producer:
            producer.open_run(sample.header)
            sample.flush()
            producer.send_batches(sample.batches)
            wait_for(lambda: collector.runs()[0]["trimmed_batches"] > 50, "retention")
            producer.send(sample.frames()[-1])
            producer.await_ack(ended=True)
        result = pagein("footprint", collector.url(), "--tar", "a.tar", "--json", status=1)
    assert "files may be missing: a run begins at a checkpoint" in result.stderr
    assert "python" in result.stdout and "passwd" not in result.stdout
