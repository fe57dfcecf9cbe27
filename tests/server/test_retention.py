"""Checkpoints, and what retention removes."""

import random
import sqlite3

import pytest
import zstandard

from support.client import Client, Refused, batches_in, read_run, send_run
from support.collector import Collector
from support.delivery import sample_run
from support.format import PAGE, Run, frame, pb, read
from support.programs import events, pagein, wait_for
from support.sample_runs import churning_run


def test_a_long_run_is_cut_at_a_checkpoint_and_reads_on_truly():
    sample = churning_run(100)
    whole = events(sample.save("whole.pagein"))
    with Collector("--max-size", "64K") as collector, Client(collector.port) as producer:
        producer.open_run(sample.header)
        producer.send_batches(sample.batches)
        [row] = wait_for(lambda: [row for row in collector.runs() if row["size_bytes"] <= 65536],
                         "retention")
        assert (row["state"], row["events"]) == ("live", 20000) and row["trimmed_batches"] > 50
        producer.send(sample.frames()[-1])
        producer.await_ack(ended=True)

        pagein("pull", collector.url(), "-o", "rest.pagein")
        rest = events("rest.pagein")
        assert 0 < len(rest) == 20000 - 200 * read("rest.pagein").checkpoints[0].batch_count
        assert rest == whole[-len(rest):]
    with Collector() as other:
        assert "retention cut" in pagein("push", "rest.pagein", "--host", other.host,
                                         status=1).stderr


def test_a_reader_starts_at_the_checkpoint_before_its_time():
    sample = churning_run(100)
    with Collector("--max-size", "320K", "--metrics", "127.0.0.1:0") as collector:
        send_run(collector, sample)
        wait_for(lambda: collector.metrics()["checkpoints_total"] >= 4, "checkpoints")
        assert read_run(collector)[0].batch.number == 1
        for time_ns in sample.batches[60].first_time_ns, 2**64 - 1:
            frames = read_run(collector, from_time_ns=time_ns)
            checkpoint = frames[0].checkpoint
            assert 0 < checkpoint.time_ns <= time_ns
            assert batches_in(frames) == sample.batches[checkpoint.batch_count:]


def test_large_checkpoints_are_thinned_out_and_sizes_add_up():
    chance, sample = random.Random(1), Run(producer=pb.PRODUCER_EBPF)
    space = sample.process()
    for batch in range(70):
        for _ in range(200):
            sample.event("minor", space, chance.randrange(1500) * PAGE, ip=chance.getrandbits(47),
                         frame=chance.getrandbits(24))
        sample.flush()
    with Collector("--max-size", "300K", "--metrics", "127.0.0.1:0") as collector:
        send_run(collector, sample)
        wait_for(lambda: collector.metrics()["checkpoints_total"] >= 4, "checkpoints")
    database = sqlite3.connect(collector.data / "pagein.db")
    [(size, trimmed, last)] = database.execute(
        "SELECT size_bytes, trimmed_batch_count, tail_after_batch FROM runs")
    kept = [count for count, in database.execute("SELECT DISTINCT batch_count FROM checkpoints")]
    assert trimmed == 0 and len(kept) == 3 and last in kept
    assert size == sum(database.execute(f"SELECT sum(length(frame)) FROM {table}").fetchone()[0]
                       for table in ("headers", "batches", "checkpoints", "ends"))


def test_a_checkpoint_tells_of_the_gaps_and_bad_batches_before_it():
    sample = churning_run(100)
    sample.batches[3].body = zstandard.compress(b"\xff" * 100)
    frames = sample.frames()
    with Collector("--max-size", "64K") as collector, Client(collector.port) as producer:
        producer.open_run(sample.header)
        producer.send(*frames[1:2], frame(gap=pb.Gap()), *frames[3:-1])
        producer.await_ack(100)
        wait_for(lambda: collector.runs()[0]["size_bytes"] <= 65536, "retention")
        assert "400 events" in pagein("dump", collector.url()).stderr


def test_a_run_that_would_take_all_memory_gets_no_checkpoints():
    bomb = Run(producer=pb.PRODUCER_EBPF)
    space = bomb.process()
    for index in range(1 << 16):
        bomb.event("map", space, index << 21, extra_pages=511)
    with Collector("--max-size", "1K", "--metrics", "127.0.0.1:0") as collector, \
            Client(collector.port) as producer:
        for version in range(3, 33):
            with Client(collector.port, greet=False) as stranger, pytest.raises(Refused):
                stranger.send(hello=pb.Hello(protocol_version=version))
                stranger.receive()
        assert "no more such lines" in collector.log()
        producer.open_run(bomb.header)
        producer.send(*bomb.frames(end=False)[1:])
        wait_for(lambda: "run 1 gets no more checkpoints" in collector.log(), "the refusal")
        assert collector.metrics()["checkpoint_failures_total"] == 1
        assert collector.runs()[0]["events"] == 1 << 16


def test_the_oldest_runs_go_first_and_their_room_is_given_back():
    with Collector() as collector:
        for seed in range(4):
            send_run(collector, churning_run(30, seed))
        limit = sum(row["size_bytes"] for row in collector.runs()) * 6 // 10
        collector.stop()
        before = (collector.data / "pagein.db").stat().st_size
    with Collector("--max-size", limit, data=collector.data) as collector:
        wait_for(lambda: sum(row["size_bytes"] for row in collector.runs()) <= limit, "retention")
        runs = collector.runs()
        assert 1 not in [row["run"] for row in runs]
        assert (runs[-1]["run"], runs[-1]["trimmed_batches"]) == (4, 0)
        wait_for(lambda: (collector.data / "pagein.db").stat().st_size < before, "the room")


def test_age_removes_old_runs_and_cuts_live_ones():
    live = churning_run(100)
    with Collector() as collector:
        send_run(collector, sample_run())
        send_run(collector, sample_run())
    database = sqlite3.connect(collector.data / "pagein.db")
    with database:
        database.execute("UPDATE runs SET updated_s = updated_s - 7200 WHERE run = 1")
    database.close()
    with Collector("--max-age", "1h", data=collector.data) as collector:
        wait_for(lambda: [row["run"] for row in collector.runs()] == [2], "retention")

    with Collector("--max-age", "1s") as collector, Client(collector.port) as producer:
        producer.open_run(live.header)
        batches = iter(live.batches)

        def is_cut():
            if batch := next(batches, None):
                producer.send_batches([batch])
            return collector.runs()[0]["trimmed_batches"]

        wait_for(is_cut, "retention")
        assert read_run(collector)[0].HasField("checkpoint")
