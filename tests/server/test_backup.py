"""Backups of a collector's store: pagein's own, and those that SQLite's tools or cp make."""

import contextlib
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support.client import Client, batches_in, read_run, send_run
from support.collector import COLLECTOR, Collector
from support.delivery import sample_run
from support.programs import ROOT, run, wait_for


def opened(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


def ask(path, sql):
    with opened(path) as store:
        return store.execute(sql).fetchall()


def tool(folder, *options, **more):
    return run(COLLECTOR, "--data", folder, *options, **more)


def send(collector, count):
    return [send_run(collector, sample_run()) for _ in range(count)]


def assert_holds(collector, numbers):
    assert sorted(row["run"] for row in collector.runs()) == numbers
    assert [len(batches_in(read_run(collector, run=number))) for number in numbers] == \
        [5] * len(numbers)
    assert ask(collector.data / "pagein.db", "PRAGMA integrity_check") == [("ok",)]


def with_option(collector, path):
    tool(collector.data, "--backup", path)


def in_steps(collector, path):
    """As sqlite3's .backup does it, but a page at a time, which stands in for a large store."""
    deadline = time.monotonic() + 60

    def check(*progress):
        assert time.monotonic() < deadline, "the copy does not end"

    with opened(collector.data / "pagein.db") as store, opened(path) as copy:
        store.backup(copy, pages=1, progress=check)


def with_vacuum(collector, path):
    ask(collector.data / "pagein.db", f"VACUUM INTO '{path}'")


def while_stopped(collector, path):
    collector.stop()
    shutil.copy(collector.data / "pagein.db", path)
    collector.start()


def while_idle(collector, path):
    """The file alone is whole only while its log is empty, as it is after a start."""
    collector.stop()
    collector.start()
    shutil.copy(collector.data / "pagein.db", path)
    for _ in range(18):  # These fill the log, which then starts afresh.
        with Client(collector.port) as client:
            client.open_run(sample_run(command=[b"x" * 60_000] * 16).header)


@contextlib.contextmanager
def busy(collector):
    """Commits batches without a pause. Yields a list of the acknowledged ones."""
    sample, acknowledged, done = sample_run(batch_count=1), [], threading.Event()
    batch = sample.batches[0]

    def produce():
        while not done.is_set():
            acknowledged.append(client.send_batches([batch]).batch_count)
            batch.number, batch.events_before = batch.number + 1, batch.number * batch.event_count

    with Client(collector.port) as client:
        client.open_run(sample.header)
        thread = threading.Thread(target=produce)
        thread.start()
        try:
            wait_for(lambda: acknowledged, "a first batch")
            yield acknowledged
            count = len(acknowledged)
            wait_for(lambda: len(acknowledged) > count, "ingest to go on")
        finally:
            done.set()
            thread.join()


def pad(folder, size_mib):
    ask(Path(folder, "pagein.db"), f"CREATE TABLE padding AS SELECT zeroblob({size_mib << 20})")


@pytest.mark.parametrize("back_up", [with_option, in_steps, with_vacuum])
def test_a_backup_of_a_busy_collector_ends_and_has_what_was_acknowledged(back_up):
    with Collector() as collector:
        pad(collector.data, 20)
        with busy(collector) as acknowledged:
            before = acknowledged[-1]
            back_up(collector, "copy")
    assert ask("copy", "PRAGMA integrity_check") == [("ok",)]
    (stored, counted), = ask("copy", "SELECT count(*), batch_count FROM batches, runs")
    assert stored == counted >= before


def test_a_reader_that_keeps_a_snapshot_holds_up_no_commit():
    with Collector() as collector, busy(collector) as acknowledged:
        with opened(collector.data / "pagein.db") as store:
            store.execute("BEGIN")
            (count,), = store.execute("SELECT count(*) FROM batches")
            wait_for(lambda: acknowledged[-1] > count + 20, "more commits")
    assert "in steps" not in collector.log()


@pytest.mark.parametrize("back_up", [with_option, in_steps, with_vacuum, while_stopped, while_idle])
def test_a_backup_that_is_copied_over_a_crashed_store_gives_its_runs(back_up):
    with Collector() as collector:
        kept = send(collector, 2)
        back_up(collector, "copy")
        highest = send(collector, 2)[-1]
        collector.kill()
        log = (collector.data / "pagein.db-wal").read_bytes()
        shutil.copyfile("copy", collector.data / "pagein.db")
        assert "earlier store's log" in tool(collector.data, "--backup", "x", status=1).stderr
        collector.start()
        assert_holds(collector, kept)
        assert (collector.data / "pagein.db.stale-1-wal").read_bytes() == log
        assert "was replaced after a crash" in collector.log()
        assert send(collector, 1) == [highest + 1]
        collector.kill()
        collector.start()
        assert_holds(collector, kept + [highest + 1])


def test_a_copy_is_told_from_a_log_that_the_first_release_left():
    shutil.copytree(ROOT / "tests/samples/collector-2", "first")
    with opened("first/pagein.db") as store:
        with opened("copy") as copy:
            store.backup(copy)
        store.executescript("DELETE FROM runs WHERE run = 1; PRAGMA user_version = 2")
        for name in "crashed", "restored":
            run("cp", "-r", "first", name)
    shutil.copyfile("copy", "restored/pagein.db")
    for name, numbers in ("crashed", [2]), ("restored", [1, 2]):
        with Collector(data=name) as collector:
            assert sorted(row["run"] for row in collector.runs()) == numbers


def test_no_crash_loses_what_was_acknowledged():
    """Whatever others did to the store meanwhile, and wherever the log last started afresh."""
    chance, numbers = random.Random(1), []
    meddling = ["PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_checkpoint(PASSIVE)", "ANALYZE",
                "VACUUM", "CREATE TABLE t AS SELECT zeroblob(5e6); DROP TABLE t"]
    with Collector() as collector:
        for life in range(10):
            for _ in range(chance.randint(1, 3)):
                with opened(collector.data / "pagein.db") as store:
                    store.executescript(chance.choice(meddling))
                numbers += send(collector, chance.randrange(3))
            collector.kill()
            if life % 2:
                moved = collector.data.with_name(f"moved{life}")
                collector.data = shutil.copytree(collector.data, moved)
            collector.start()
        assert_holds(collector, numbers)
    assert "replaced" not in collector.log()


def test_a_restore_keeps_the_earlier_store_and_producers_resume():
    sample = sample_run()
    with Collector() as collector:
        send(collector, 1)
        with Client(collector.port) as producer:
            producer.open_run(sample.header)
            producer.send_batches(sample.batches[:2])
            said = tool(collector.data, "--backup", "copy").stderr
            producer.send_batches(sample.batches[2:4])
        assert "2 runs" in said and str(Path.home() / ".config/pagein") in said
        assert os.stat("copy").st_mode & 0o777 == 0o600
        send(collector, 1)
        assert "in use" in tool(collector.data, "--restore", "copy", status=1).stderr
        collector.kill()
        (collector.data / "high-water").unlink()
        assert "the number 4" in tool(collector.data, "--restore", "copy").stderr
        assert ask(collector.data / "pagein.db.replaced-1", "SELECT run FROM runs ORDER BY 1") == \
            [(1,), (2,), (3,)]
        collector.start()
        assert [send_run(collector, sample), *send(collector, 1)] == [2, 4]
        assert_holds(collector, [1, 2, 4])


@pytest.mark.parametrize("sample", ["keys-1/data", "collector-2"])
def test_released_stores_go_through_a_pipe(sample):
    shutil.copytree(ROOT / "tests/samples" / sample, "old")
    run("bash", "-c", f"set -o pipefail; {COLLECTOR} --data old --backup - | "
        f"{COLLECTOR} --data new --restore -")
    for table in "runs", "batches", "checkpoints":
        assert ask("new/pagein.db", f"SELECT * FROM {table}") == \
            ask("old/pagein.db", f"SELECT * FROM {table}")
    assert sorted(os.listdir("new")) == ["high-water", "pagein.db"]
    assert not list(Path("old").glob("pagein-part-*"))


def test_a_backup_replaces_nothing_and_is_whole_or_absent():
    Collector(data="data").stop()
    pad("data", 50)
    Path("notes").write_text("mine")
    Path("link").symlink_to("absent")
    before = sorted(os.listdir())
    for path in "notes", "link", "data", "data/pagein.db":
        assert "File exists" in tool("data", "--backup", path, status=1).stderr
    assert "give the collector's --data" in tool("none", "--backup", "copy", status=1).stderr
    assert "cannot copy" in tool("data", "--backup", "copy", status=1, preexec_fn=lambda: (
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))).stderr
    assert "No space" in run("sh", "-c", f"{COLLECTOR} --data data --backup - >/dev/full",
                             status=1).stderr
    assert sorted(os.listdir()) == before and Path("notes").read_text() == "mine"

    with subprocess.Popen([COLLECTOR, "--data", "data", "--restore", "-"],
                          stdin=subprocess.PIPE) as restore:
        restore.stdin.write(bytes(1 << 20))
        assert list(Path("data").glob("pagein-part-*"))
        restore.terminate()
        assert restore.wait() == -signal.SIGTERM
    assert not list(Path("data").glob("pagein-part-*"))


def test_a_bad_backup_is_refused_and_the_store_is_left_as_it_was():
    with Collector() as collector:
        send(collector, 3)
        tool(collector.data, "--backup", "good")
        collector.kill()
    good = Path("good").read_bytes()
    for name, content in {"empty": b"", "text": b"words\n" * 100, "cut": good[:-4096],
                          "holed": good[:-4096] + bytes(4096), "newer": good,
                          "flipped": good}.items():
        Path(name).write_bytes(content)
    ask("newer", "PRAGMA user_version = 99")
    ask("flipped", "UPDATE batches SET frame = CAST(substr(frame, 1, 12)"
        " || zeroblob(length(frame) - 12) AS BLOB) WHERE number = 2")
    ask("other", "CREATE TABLE runs (run)")
    shutil.copytree(collector.data, "crashed")
    before = {path: path.read_bytes() for path in collector.data.iterdir()}
    for name, message in {"empty": "not a pagein store", "text": "not a database",
                          "cut": "malformed", "holed": "damaged", "newer": "version 99",
                          "flipped": "checksum",
                          "other": "not a pagein store", "absent": "No such file",
                          "crashed": "Is a directory", "crashed/pagein.db": "not whole"}.items():
        said = tool(collector.data, "--restore", name, status=1).stderr
        assert message in said and name in said
    assert {path: path.read_bytes() for path in collector.data.iterdir()} == before
