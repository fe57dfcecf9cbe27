"""Outages that take a while to notice, and runs too large for memory."""

import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from support.client import Client, batches_in
from support.collector import Collector
from support.delivery import (Producer, Relay, fill, numbers_in, saved_path, small_disk,
                              stored_numbers)
from support.programs import pagein, wait_for

MILLION = 1_000_000  # noisy events take over 40 bytes each


@pytest.fixture(autouse=True)
def freed_memory_is_reused(private_home, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=86:quarantine_size_mb=1")


def resident_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) >> 10


def everything(producer):
    return list(range(1, producer.count + 1))


def wait_until_stored(collector, producer):
    wait_for(lambda: [row["events"] + row["lost"] for row in collector.runs()] == [producer.count],
             "the commit")


def test_a_half_open_link_is_given_up_on():
    with Collector() as collector, Relay(collector.port) as relay, \
            Producer("--host", relay.host) as producer:
        producer.add(10)
        wait_until_stored(collector, producer)
        relay.freeze()
        producer.add(200_000, noisy=True)
        wait_until_stored(collector, producer)
        assert producer.finish() == ""
        assert relay.connection_count >= 2
        assert stored_numbers(collector) == everything(producer)


def test_a_stalled_collector_holds_up_nobody_and_takes_no_memory():
    with Collector() as collector, Producer("--host", collector.host) as producer:
        producer.add(100_000, noisy=True)
        wait_until_stored(collector, producer)
        collector.process.send_signal(signal.SIGSTOP)
        before_mb = resident_mb(producer.process)
        producer.add(2 * MILLION, noisy=True)
        assert resident_mb(producer.process) - before_mb < 30
        messages = producer.finish()
        assert "does not answer" in messages
        collector.process.send_signal(signal.SIGCONT)
        collector.push(saved_path(messages.splitlines(keepends=True)[-1]))
        assert stored_numbers(collector) == everything(producer)


def test_a_long_run_forgets_what_is_committed_and_counts_what_an_empty_store_lacks():
    with Collector() as collector, Producer("--host", collector.host) as producer:
        producer.add(2 * MILLION, noisy=True)
        wait_until_stored(collector, producer)
        wait_for(lambda: not list(Path.home().rglob("*.pagein")), "the spool's removal")
        collector.kill()
        producer.add(10)
        messages = producer.finish()
        assert "the part that is not there" in messages
        path = saved_path(messages)
        assert numbers_in(path) == everything(producer)[-10:]

        collector.start()
        collector.push(path)
        assert stored_numbers(collector) == everything(producer)
        collector.stop()
        shutil.rmtree(collector.data)
        collector.start()
        pagein("push", path, "--host", collector.host, status=1)
        assert [(row["events"], row["lost"]) for row in collector.runs()] == [(10, 2 * MILLION)]


def test_what_a_full_disk_truly_loses_is_counted_in_the_stream():
    with small_disk(64 << 20) as (prefix, disk), \
            Producer("-o", "disk/run.pagein", prefix=prefix) as producer:
        producer.add(10)
        fill(disk / "filler")
        producer.add(MILLION, noisy=True)
        (disk / "filler").unlink()
        wait_for(lambda: "room for the run on disk again" in producer.log(), "the healing")
        producer.add(10)
        producer.finish(status=1)
        numbers = numbers_in(disk / "run.pagein")
        kept = len(numbers) - 10
        assert 10 < kept < MILLION and numbers == everything(producer)[:kept] + numbers[-10:]
        assert numbers[-1] == producer.count
        message = pagein("report", disk / "run.pagein").stderr.replace(",", "")
        assert f"{producer.count - len(numbers)} events" in message and "disk was full" in message


def test_readers_that_stall_slow_nobody_and_do_not_grow_the_collector():
    with Collector() as collector, Producer("--host", collector.host) as producer:
        producer.add(500_000, noisy=True)
        wait_until_stored(collector, producer)
        stored = collector.runs()[0]["batches"]
        readers = [Client(collector.port) for _ in range(10)]
        for reader in readers:
            reader.read_run(follow=True, after_batch=stored)
            reader.expect("caught_up")
        before_mb = resident_mb(collector.process)
        producer.add(MILLION, noisy=True)
        assert producer.finish() == ""
        assert resident_mb(collector.process) - before_mb < 100  # of the 400 that they are owed
        total = collector.runs()[0]["batches"]
        for reader in readers[:2]:
            assert [batch.number for batch in batches_in(reader.rest())] == \
                list(range(stored + 1, total + 1))


def test_many_fast_producers_are_held_back_and_lose_nothing():
    with Collector() as collector:
        producers = [Producer("--host", collector.host) for _ in range(16)]
        collector.process.send_signal(signal.SIGSTOP)
        for producer in producers:
            producer.add(100_000, noisy=True)
        collector.process.send_signal(signal.SIGCONT)
        wait_for(lambda: [row["events"] for row in collector.runs()] == [100_000] * 16, "commits")
        for producer in producers:
            producer.finish()
        assert stored_numbers(collector, 7) == everything(producers[0])


def test_a_handshake_has_a_time_limit_and_a_quiet_producer_has_none():
    with Collector("--metrics", "127.0.0.1:0") as collector, \
            Producer("--host", collector.host) as producer:
        producer.add(1)
        wait_for(lambda: collector.metrics()["events_total"] == 1, "the commit")
        with socket.create_connection(("127.0.0.1", collector.port), 60) as silent, \
                Client(collector.port, greet=False) as wordless:
            assert silent.recv(1) == b""
            assert wordless.receive() is None
        assert producer.finish() == ""
        assert collector.metrics()["connections_total"] == 3


def test_an_unknown_host_leaves_a_recording():
    with small_disk(4096) as (prefix, _):
        # With a network of its own, the name server is never asked.
        with Producer("--host", "collector.invalid", prefix=[*prefix, "unshare", "-n"]) as producer:
            producer.add(10)
            messages = producer.finish()
    assert "unknown host" in messages
    assert numbers_in(saved_path(messages)) == everything(producer)
