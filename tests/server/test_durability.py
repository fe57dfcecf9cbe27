"""What the collector has acknowledged is on its disk, however it joins or delays its writes."""

import random
import resource
import sqlite3

import pytest

from support.client import Client, Refused, batches_in, read_run
from support.collector import Collector
from support.delivery import sample_run, small_disk
from support.format import compress, pb
from support.programs import require


def noisy_batches(sizes_bytes):
    """The collector stores a body without decoding it, so these hold only random bytes."""
    seeded = random.Random(1)
    return [pb.Batch(number=number, body=compress(seeded.randbytes(size_bytes)))
            for number, size_bytes in enumerate(sizes_bytes, 1)]


def check_store_after_a_kill(collector, batches):
    collector.kill()
    collector.start()
    assert batches_in(read_run(collector, run=1)) == batches
    collector.stop()
    with sqlite3.connect(collector.data / "pagein.db") as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_batches_of_every_size_outlive_a_kill_after_the_log_has_filled():
    batches = noisy_batches([10, 4000, 124 << 10, 200 << 10, 7 << 20] * 3 + [10])
    with Collector() as collector, Client(collector.port) as producer:
        producer.open_run(sample_run().header)
        producer.send_batches(batches)
        check_store_after_a_kill(collector, batches)


@pytest.mark.parametrize("size_bytes", [20 << 10, 500 << 10])
def test_a_write_that_fails_is_not_acknowledged_and_harms_no_other(size_bytes):
    header, batches = sample_run().header, noisy_batches([1000, size_bytes, 1000])
    with Collector() as collector:
        with Client(collector.port) as producer:
            producer.open_run(header)
            producer.send_batches(batches[:1])
            limit_bytes = (collector.data / "pagein.db-wal").stat().st_size + 10_000
            before = resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (limit_bytes, before[1]))
            with pytest.raises(Refused, match="STORE"):
                producer.send_batches(batches[1:2])
        resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, before)
        with Client(collector.port) as producer:
            assert producer.open_run(header).batch_count == 1
            producer.send_batches(batches[1:])
        check_store_after_a_kill(collector, batches)


def test_a_burst_that_fits_the_disk_is_not_refused_for_sharing_a_commit():
    """The disk has room for these batches once, but not in both the log and the file."""
    batches = noisy_batches([64 << 10] * 60)
    # A transaction begins by measuring the disk, and batches pile up while that is delayed.
    slowly = [require("strace"), "-Df", "--seccomp-bpf", "-o", "calls", "-e", "trace=statfs",
              "-e", "inject=statfs:delay_exit=50ms", "-E", "ASAN_OPTIONS=detect_leaks=0"]
    with small_disk(8 << 20) as (prefix, _), \
            Collector(data="disk/data", prefix=prefix + slowly) as collector, \
            Client(collector.port) as producer:
        producer.open_run(sample_run().header)
        producer.send_batches(batches)
        assert batches_in(read_run(collector, run=1)) == batches
