"""Whatever happens between a producer and its collector, every event is stored once."""

import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

from support.collector import Collector
from support.delivery import (Producer, Relay, closed_port, fill, numbers_in, sample_run,
                              saved_path, small_disk, stored_numbers)
from support.programs import PAGEIN, events, pagein, wait_for


def everything(producer):
    return list(range(1, producer.count + 1))


def wait_until_stored(collector, producer):
    wait_for(lambda: [row["events"] for row in collector.runs()] == [producer.count], "the commit")


def leftovers():
    return list(Path.home().rglob("*.pagein")) + list(Path().glob("run-*"))


def test_a_real_program_reaches_the_collector_as_it_does_its_file():
    with Collector() as collector:
        result = pagein("record", "--host", f"localhost:{collector.port}", "-o", "ls.pagein", "--",
                        "ls", "/")
        assert "cannot" not in result.stderr
        pagein("pull", collector.url(), "-o", "pulled.pagein")
    assert Path("pulled.pagein").read_bytes() == Path("ls.pagein").read_bytes()
    assert len(events("pulled.pagein")) > 100


def test_a_program_that_is_killed_leaves_its_whole_run():
    with Collector() as collector, subprocess.Popen(
            [PAGEIN, "record", "--host", collector.host, "-o", "sh.pagein", "--",
             "sh", "-c", "echo $$; read line"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as record:
        os.kill(int(record.stdout.readline()), signal.SIGKILL)
        record.wait(60)
        assert [row["state"] for row in collector.runs()] == ["complete"]
        assert len(events("sh.pagein")) > 100 and events(collector.url()) == events("sh.pagein")


def test_a_collector_that_starts_late_and_is_killed_at_any_moment():
    chance = random.Random(1)
    with closed_port() as host, Producer("--host", host) as producer:
        producer.add(100)
        wait_for(leftovers, "the spool")
        with Collector(listen=host) as collector:
            for _ in range(4):
                wait_until_stored(collector, producer)
                for _ in range(chance.randrange(1, 30)):
                    producer.add(chance.randrange(1, 2000), noisy=True)
                collector.kill()
                producer.add(50)
                collector.start()
            wait_until_stored(collector, producer)
            assert producer.finish() == ""
            assert [row["state"] for row in collector.runs()] == ["complete"]
            assert stored_numbers(collector) == everything(producer)
    assert not leftovers()


def test_links_that_are_cut_at_any_byte():
    chance = random.Random(2)
    budgets = [chance.randrange(1, 2000) for _ in range(2)] + \
        [chance.randrange(20000, 60000) for _ in range(4)]
    with Collector() as collector:
        with Relay(collector.port, budgets) as relay, Producer("--host", relay.host) as producer:
            for _ in range(100):
                producer.add(100, noisy=True)
            wait_until_stored(collector, producer)
            assert producer.finish() == ""
            assert relay.connection_count > len(budgets)
        with Relay(collector.port, budgets[2:]) as relay:
            pagein("pull", f"pagein://{relay.host}/1", "-o", "pulled.pagein")
            assert relay.connection_count == 5
        assert numbers_in("pulled.pagein") == everything(producer)


def test_a_collector_that_comes_back_empty_gets_the_whole_run():
    with Collector() as collector, Producer("--host", collector.host) as producer:
        producer.add(40000, noisy=True)
        producer.add(10)
        wait_until_stored(collector, producer)
        collector.kill()
        shutil.rmtree(collector.data)
        collector.start()
        wait_until_stored(collector, producer)
        producer.add(10)
        assert producer.finish() == ""
        assert stored_numbers(collector) == everything(producer)


def test_a_collector_that_stays_away_leaves_a_whole_recording_to_push():
    with Collector() as collector, Producer("--host", collector.host) as producer:
        producer.add(100)
        wait_until_stored(collector, producer)
        collector.kill()
        producer.add(100)
        path = saved_path(producer.finish())
        assert path.parent == Path.cwd() and leftovers() == [Path(path.name)]
        assert numbers_in(path) == everything(producer)
        collector.start()
        assert collector.push(path) == collector.url(1)
        assert stored_numbers(collector) == everything(producer)


def test_the_recording_is_the_given_file_or_lies_where_there_is_room():
    Path("gone").mkdir()
    with closed_port() as host, Producer("--host", host, "-o", "given.pagein") as named, \
            Producer("--host", host, cwd="gone") as homeless:
        named.add(10)
        homeless.add(20)
        Path("gone").rmdir()
        Path("gone").touch()
        homeless.process.stdin.close()
        assert saved_path(named.finish()) == Path("given.pagein").absolute()
        path = saved_path(homeless.finish())
    assert leftovers() == [path] and path.parent == Path.home() / ".local/state/pagein"
    assert numbers_in(path) == everything(homeless)


def test_a_killed_producer_leaves_its_spool():
    with closed_port() as host, Producer("--host", host) as producer:
        producer.add(10)
        wait_for(lambda: leftovers() and pagein("dump", leftovers()[0], status=None).stdout,
                 "the spool")
        os.kill(producer.process.pid, signal.SIGKILL)
    assert numbers_in(leftovers()[0]) == everything(producer)


def test_the_producers_full_disk_is_reported_and_heals():
    with small_disk(1 << 20) as (prefix, disk), \
            Producer("-o", "disk/run.pagein", prefix=prefix) as producer:
        producer.add(10)
        fill(disk / "filler")
        producer.add(2000, noisy=True)
        producer.add(2000, noisy=True)
        assert producer.log().count("No space left on device") == 1
        assert numbers_in(disk / "run.pagein") == list(range(1, 11))
        (disk / "filler").unlink()
        wait_for(lambda: "room for the run on disk again" in producer.log(), "the healing")
        producer.finish()
        assert numbers_in(disk / "run.pagein") == everything(producer)


def test_a_disk_that_stays_full_has_its_run_saved_elsewhere():
    with small_disk(1 << 16) as (prefix, _), \
            Producer("-o", "disk/run.pagein", prefix=prefix) as producer:
        producer.add(10)
        producer.add(5000, noisy=True)
        messages = producer.finish(status=1)
    [path] = Path.cwd().glob("saved-*.pagein")
    assert f"saved in {path} instead" in messages
    assert numbers_in(path) == everything(producer)


def test_the_collectors_full_disk_is_reported_harms_nothing_and_heals():
    with small_disk(8 << 20) as (prefix, disk), \
            Collector("--metrics", "127.0.0.1:0", data="disk/data", prefix=prefix) as collector, \
            Producer("--host", collector.host) as producer:
        producer.add(100)
        wait_until_stored(collector, producer)
        fill(disk / "filler")
        producer.add(5000, noisy=True)
        wait_for(lambda: collector.metrics()["store_writable"] == 0, "the failure")
        assert "full" in collector.log()
        assert stored_numbers(collector, status=None) == list(range(1, 101))
        assert "full" in pagein("push", sample_run().save("a.pagein"), "--host", collector.host,
                                status=1).stderr

        (disk / "filler").unlink()
        wait_until_stored(collector, producer)
        assert producer.finish() == ""
        assert collector.fetch("/healthz") == "ok\n" and "written again" in collector.log()
        assert stored_numbers(collector) == everything(producer)


def test_a_store_that_fills_its_disk_can_still_remove_runs():
    with small_disk(8 << 20) as (prefix, _), \
            Collector(data="disk/data", prefix=prefix) as collector:
        for name in "ab":
            with Producer("-o", name) as producer:
                for _ in range(50):
                    producer.add(2000, noisy=True)
                producer.finish()
        collector.push("a")
        assert "full" in pagein("push", "b", "--host", collector.host, status=1).stderr
        pagein("rm", collector.url(1))
        wait_for(lambda: pagein("push", "b", "--host", collector.host, status=None).returncode == 0,
                 "room")
        assert stored_numbers(collector) == everything(producer)
