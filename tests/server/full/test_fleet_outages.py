"""Each event counts once in ClickHouse, whatever is killed, lost or late."""

import copy
import random
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest

from support.clickhouse import Cluster, Relay, drain
from support.client import Client
from support.fleet_runs import assert_equals_reports, busy_run
from support.format import FILE_HEAD, PAGE
from support.programs import events, pagein, wait_for
from support.sample_runs import HEAP, MAIN


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("clickhouse"), 2) as cluster:
        yield cluster


@pytest.fixture
def fleet(cluster):
    return cluster.fleet()


def push_start(collector, run, batch_count):
    """The run stays open for more, unless that was all of it."""
    frames = run.frames()
    is_whole = batch_count >= len(run.batches)
    Path("part.pagein").write_bytes(FILE_HEAD + b"".join(frames[:None if is_whole else
                                                                1 + batch_count]))
    return pagein("push", "part.pagein", "--host", collector.host, status=None).stdout.strip()


def assert_counted_once(fleet, runs):
    assert_equals_reports(fleet, [run.save(f"{i}.pagein") for i, run in enumerate(runs)])
    assert fleet.event_counts() == (sum(run.event_count for run in runs),) * 2


def stored_rows(fleet, shard):
    return int(fleet.sql("SELECT count() FROM {db}.events", shard)[0][0])


def test_two_collectors_and_two_shards_are_each_killed_in_mid_insert(fleet):
    runs = [busy_run(seed, 20, 400) for seed in range(4)]
    trap, caught, released = threading.Event(), threading.Event(), threading.Event()
    watched = []

    def mishap(relay_key):
        def choose(table):
            if table == "events" and relay_key in watched and trap.is_set():
                trap.clear()
                caught.set()
                released.wait(60)
        return choose

    relays = {(c, s): Relay(fleet.shards[s], mishap((c, s))) for c in (0, 1) for s in (0, 1)}
    with relays[0, 0], relays[0, 1], relays[1, 0], relays[1, 1], \
            fleet.collector(to=[relays[0, 0], relays[0, 1]]) as one, \
            fleet.collector(to=[relays[1, 0], relays[1, 1]]) as other:
        collectors, pushed = (one, other), 0

        def push_more():
            nonlocal pushed
            pushed += 1
            for i, run in enumerate(runs):
                push_start(collectors[i % 2], run, pushed)

        for side, index in (1, 0), (0, 0), (1, 1), (0, 1):
            victim = fleet.shards[index] if side else collectors[index]
            for collector in collectors:
                wait_for(lambda: collector.metrics()["forward_servers_up"] == 2, "both shards")
            watched[:] = [key for key in relays if key[side] == index]
            caught.clear()
            released.clear()
            trap.set()
            push_more()
            while not caught.wait(1.5):
                assert pushed < 14
                push_more()
            # Its counts are stored, its events are on their way, and nothing is acknowledged.
            victim.kill()
            released.set()
            if side:
                push_more()
                drain(one)
                drain(other)
            victim.start()
        pushed = 20
        push_more()
        drain(one)
        drain(other)
        assert_equals_reports(fleet, [each.url(run) for each in collectors for run in (1, 2)])
    assert_counted_once(fleet, runs)
    assert stored_rows(fleet, 0) and stored_rows(fleet, 1)
    assert stored_rows(fleet, 0) + stored_rows(fleet, 1) > fleet.event_counts()[0]


@pytest.mark.parametrize("seed", [1])
def test_inserts_that_are_cut_late_or_not_acknowledged_count_once(fleet, seed):
    chance, runs = random.Random(seed), [busy_run(seed + i, 12) for i in range(2)]
    fates = [(table, fate) for table in ("voided", "runs", "counts", "events")
             for fate in ("mute", "late", "cut")]
    chance.shuffle(fates)
    resting = False

    def mishap(table):
        """After each mishap an insert gets through, which keeps the collector's pauses short."""
        nonlocal resting
        if resting:
            resting = table != "events"
        elif fates and (fates[-1][0] == table or (fates[-1][0] == "voided" and table == "events")):
            if fates[-1][0] != table:
                return "mute"
            resting = True
            return fates.pop()[1]

    with Relay(fleet.shards[0], mishap) as first, Relay(fleet.shards[1], mishap) as second, \
            fleet.collector(to=[first, second]) as collector:
        for step in range(24):
            push_start(collector, runs[step % 2], step // 2 + 1)
            if fates:
                drain(collector)
        drain(collector)
        assert not fates
        first.deliver()
        second.deliver()
    assert_counted_once(fleet, runs)
    assert stored_rows(fleet, 0) + stored_rows(fleet, 1) > fleet.event_counts()[0]


def test_an_insert_of_many_requests_counts_once_if_one_of_them_fails(fleet):
    run = busy_run(1, 1)
    for i in range(20_000):
        run.event("minor", 1, HEAP + i % 64 * PAGE, ip=MAIN + i % 2 * PAGE, latency_ns=i)
    run.flush()
    for _ in range(13):
        run.batches.append(copy.deepcopy(run.batches[1]))
        run.batches[-1].number, run.batches[-1].events_before = len(run.batches), run.event_count
        run.event_count += 20_000
    fates = iter(["late"])
    with Relay(fleet.shards[0], lambda table: table == "events" and next(fates, None)) as relay, \
            fleet.collector(to=[relay, fleet.shards[1]], credentials="later") as collector:
        fleet.shards[1].kill()
        collector.push(run.save("long.pagein"))
        shutil.copy(fleet.cluster.credentials, "later")
        drain(collector)
        fleet.shards[1].start()
        relay.deliver()
        wait_for(lambda: collector.metrics()["forward_servers_up"] == 2, "both shards")
    assert_counted_once(fleet, [run])
    assert stored_rows(fleet, 0) == run.event_count + 2**18


def test_an_outage_shows_as_lag_and_is_made_up_for(fleet):
    run = busy_run(1)
    with fleet.collector() as collector:
        push_start(collector, run, 2)
        drain(collector)
        wait_for(lambda: collector.metrics()["forward_servers_up"] == 2, "both shards")
        fleet.shards[1].kill()
        assert "needs every shard" in fleet.command("hosts", status=1).stderr
        fleet.shards[0].kill()
        push_start(collector, run, 6)
        wait_for(lambda: collector.metrics()["forward_lag_seconds"] >= 2, "the lag")
        metrics = collector.metrics()
        assert metrics["forward_lag_events"] == run.event_count - run.batches[2].events_before
        assert metrics["forward_servers_up"] == 0
        for shard in fleet.shards:
            shard.start()
        wait_for(lambda: collector.metrics()["forward_lag_events"] == 0, "catching up")
        assert collector.metrics()["forward_lag_seconds"] == 0
    assert_counted_once(fleet, [run])


def test_a_frozen_server_holds_up_neither_ingest_nor_a_stop(fleet):
    runs = [busy_run(1), busy_run(2)]
    with fleet.collector() as collector:
        push_start(collector, runs[0], 6)
        drain(collector)
        try:
            for shard in fleet.shards:
                shard.process.send_signal(signal.SIGSTOP)
            assert len(events(push_start(collector, runs[1], 6))) == runs[1].event_count
            wait_for(lambda: collector.metrics()["forward_lag_seconds"] >= 3, "a stuck insert")
            collector.process.terminate()
            assert collector.process.wait(20) == 0
        finally:
            for shard in fleet.shards:
                shard.process.send_signal(signal.SIGCONT)
        collector.start()
        drain(collector)
    assert_counted_once(fleet, runs)


def test_a_restart_takes_its_names_from_a_checkpoint(fleet):
    run = busy_run(1, 40, 400)
    run.flush()
    with fleet.collector("--max-size", "100K") as collector:
        with Client(collector.port) as producer:
            producer.open_run(run.header)
            for first in range(0, 35, 5):
                producer.send_batches(run.batches[first:first + 5])
                drain(collector)
            wait_for(lambda: collector.runs()[0]["size_bytes"] <= 100 << 10, "retention")
            assert collector.runs()[0]["trimmed_batches"]
            collector.kill()
        collector.start()
        with Client(collector.port) as producer:
            producer.open_run(run.header)
            producer.send_batches(run.batches[35:])
            drain(collector)
        assert "about to drop" not in collector.log()
    assert_counted_once(fleet, [run])


def test_what_retention_drops_is_told_first_and_counts_as_lost(fleet):
    run = busy_run(1, 40, 400)
    run.flush()
    # Its producer stays, since retention may remove all of a run that is not live.
    with fleet.collector("--max-size", "100K", credentials="later") as collector, \
            Client(collector.port) as producer:
        producer.open_run(run.header)
        producer.send_batches(run.batches[:-1])
        wait_for(lambda: 0 < collector.runs()[0]["size_bytes"] <= 100 << 10, "a cut")
        shutil.copy(fleet.cluster.credentials, "later")
        drain(collector)
        producer.send_batches(run.batches[-1:])
        drain(collector)
        dropped = sum(map(int, re.findall(r"about to drop (\d+) events of run 1", collector.log())))
        assert collector.metrics()["forward_dropped_events_total"] == dropped > 0
    assert fleet.ask("hosts")["total"]["lost"] == dropped
    assert fleet.event_counts() == (run.event_count - dropped,) * 2


def test_a_store_from_a_backup_repeats_nothing(fleet):
    run = busy_run(1, 8)
    with fleet.collector() as collector:
        push_start(collector, run, 2)
        drain(collector)
        collector.stop()
        shutil.copytree(collector.data, "backup")
        collector.start()
        for batch_count in 4, 6:
            push_start(collector, run, batch_count)
            drain(collector)
        collector.stop()
        shutil.rmtree(collector.data)
        shutil.copytree("backup", collector.data)
        collector.start()
        push_start(collector, run, 8)
        drain(collector)
        assert "ClickHouse is ahead" in collector.log()
    assert_counted_once(fleet, [run])
