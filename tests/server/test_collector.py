"""The collector, as a client written from the protocol's page sees it, and its commands."""

import http.client
import random
import re
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest

from support.client import Client, Refused, batches_in, read_run, send_run
from support.collector import COLLECTOR, Collector
from support.delivery import closed_port, sample_run
from support.format import FILE_HEAD, frame, pb, read
from support.programs import PAGEIN, ROOT, events, pagein, run, wait_for


@pytest.fixture
def collector():
    with Collector() as started:
        yield started


def test_a_run_comes_back_as_it_was_sent_and_outlives_a_restart(collector):
    sample = sample_run()
    number = send_run(collector, sample)
    collector.stop()
    collector.start()
    assert [frame(batch=batch) for batch in batches_in(read_run(collector, run=number))] == \
        sample.frames()[1:-1]
    pagein("pull", collector.url(number), "-o", "pulled.pagein")
    assert Path("pulled.pagein").read_bytes() == sample.encode()
    assert events(collector.url()) == events("pulled.pagein")


def test_readers_that_join_at_any_moment_get_every_batch_once(collector):
    sample, chance = sample_run(batch_count=300, events_per_batch=2), random.Random(1)
    early = Client(collector.port)
    early.send(read_run=pb.ReadRun(wait=True, follow=True))
    readers = [early]
    with Client(collector.port) as producer:
        producer.open_run(sample.header)
        for encoded in sample.frames()[1:]:
            producer.send(encoded)
            if chance.random() < 0.05:
                readers.append(Client(collector.port))
                readers[-1].send(read_run=pb.ReadRun(follow=True))
        producer.await_ack(ended=True)
    for reader in readers:
        frames = reader.rest()
        assert batches_in(frames) == sample.batches
        assert frames[0].run_info.header == sample.header and frames[-1].HasField("end")


def test_a_live_run_ends_where_it_stands_unless_it_is_followed(collector):
    sample = sample_run()
    with Client(collector.port) as producer, Client(collector.port) as follower:
        producer.open_run(sample.header)
        producer.send_batches(sample.batches[:2])
        assert len(events(collector.url())) == 40
        assert "still live" in pagein("pull", collector.url(), "-o", "part.pagein").stderr
        assert "is live" in pagein("rm", collector.url(), status=1).stderr
        assert batches_in(read_run(collector, after_batch=1)) == sample.batches[1:2]

        follower.read_run(follow=True, after_batch=2)
        assert follower.expect("caught_up").state == pb.RunInfo.LIVE
        producer.send_batches(sample.batches[2:3])
        assert follower.expect("batch") == sample.batches[2]
        producer.close()
        assert follower.expect("caught_up").state == pb.RunInfo.INTERRUPTED
        assert "cut short after batch 3" in pagein("dump", collector.url(), status=1).stderr

        pagein("rm", collector.url())
        with pytest.raises(Refused, match="NO_SUCH_RUN"):
            follower.rest()


def test_a_follower_outlasts_a_killed_collector(collector):
    sample = sample_run()
    with Client(collector.port) as producer:
        producer.open_run(sample.header)
        producer.send_batches(sample.batches[:2])
        pull = subprocess.Popen([PAGEIN, "pull", "--follow", collector.url(), "-o", "f.pagein"],
                                stderr=subprocess.PIPE, text=True)
        so_far = FILE_HEAD + b"".join(sample.frames()[:3])
        wait_for(lambda: Path("f.pagein").exists() and Path("f.pagein").read_bytes() == so_far,
                 "the first batches")
        collector.kill()
    assert "lost the collector" in pull.stderr.readline()
    collector.start()
    send_run(collector, sample_run())
    send_run(collector, sample)
    assert pull.wait(60) == 0
    assert Path("f.pagein").read_bytes() == sample.encode()


def test_pushing_completes_a_run_and_is_harmless_twice(collector):
    sample = sample_run()
    Path("cut.pagein").write_bytes(sample.encode(end=False)[:-10])
    assert "cut short" in pagein("push", "cut.pagein", "--host", collector.host, status=1).stderr
    assert [(row["state"], row["events"]) for row in collector.runs()] == [("interrupted", 80)]
    sample.save("whole.pagein")
    assert collector.push("whole.pagein") == collector.push("whole.pagein") == collector.url(1)
    assert [(row["state"], row["events"]) for row in collector.runs()] == [("complete", 100)]
    assert batches_in(read_run(collector)) == sample.batches


def test_what_a_damaged_file_lacks_is_counted_and_shown(collector):
    frames = sample_run().frames()
    Path("holes.pagein").write_bytes(FILE_HEAD + b"".join(frames[:2] + frames[3:5] + frames[6:]))
    assert "missing" in pagein("push", "holes.pagein", "--host", collector.host, status=1).stderr
    assert [(row["events"], row["lost"]) for row in collector.runs()] == [(60, 40)]
    message = pagein("dump", collector.url(), status=1).stderr
    assert "batch 2 is missing, with 20 events; batch 5 is missing, with 20 events" in message


def test_numbers_are_never_reused(collector):
    assert [send_run(collector, sample_run()) for _ in range(2)] == [1, 2]
    pagein("rm", "--host", collector.host, "1", "last")
    assert "no runs yet" in pagein("dump", collector.url(), status=1).stderr
    collector.stop()
    collector.start()
    assert send_run(collector, sample_run()) == 3
    assert "no run 2" in pagein("rm", collector.url(2), status=1).stderr


def test_runs_are_filtered_and_their_names_stay_text(collector):
    send_run(collector, sample_run(label=b"release-1", host=b"web1", command=[b"ls", b"-l"]))
    send_run(collector, sample_run(label=b"release-2", host=b"db1", start_wall_ns=2**62))
    send_run(collector, sample_run(label=b"\x1b[2J\xff\n", command=[b"a\x07b"]))

    def numbers(*options):
        return [row["run"] for row in collector.runs(*options)]

    assert numbers("--label", "release-*") == [1, 2]
    assert numbers("--machine", "web?") == numbers("--command", "ls -l") == [1]
    assert numbers("--since", "1h", "--state", "complete") == [2]
    assert numbers("--state", "live") == []
    table = pagein("runs", "--host", collector.host).stdout
    assert table.count("\n") == 4 and r"\x1b[2J\xff\x0a" in table and "\x07" not in table


def test_a_long_list_is_whole_and_a_watcher_sees_changes(collector):
    for _ in range(7):
        send_run(collector, sample_run(1, 1, command=[b"x" * 60000]))
    assert [row["run"] for row in collector.runs()] == list(range(1, 8))
    with Client(collector.port) as watcher:
        watcher.send(list_runs=pb.ListRuns(watch=True, limit=2))
        assert [info.run for info in watcher.next_list()] == [7, 6]
        send_run(collector, sample_run())
        wait_for(lambda: [(info.run, info.state) for info in watcher.next_list()] ==
                 [(8, pb.RunInfo.COMPLETE), (7, pb.RunInfo.COMPLETE)], "the new run")


def test_metrics_count_what_happened():
    with Collector("--metrics", "127.0.0.1:0") as collector:
        sample = sample_run()
        sample.loss(7, "a ring was full")
        send_run(collector, sample)
        with pytest.raises(Refused):
            Client(collector.port, keys=())
        metrics = collector.metrics()
        assert (metrics["events_total"], metrics["lost_events_total"]) == (100, 7)
        assert metrics["committed_bytes_total"] == sum(map(len, sample.frames()[1:]))
        assert metrics['refusals_total{cause="key"}'] == 1
        assert collector.fetch("/healthz") == "ok\n"


def refusal(*options, status=1):
    result = run(COLLECTOR, "--listen", "127.0.0.1:0", *options, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def test_a_collector_that_cannot_start_says_why(collector):
    assert "in use by another collector" in refusal("--data", collector.data)
    assert "Address already in use" in refusal("--listen", collector.host)
    Path("file").touch()
    assert "cannot write to file/data" in refusal("--data", "file/data")
    assert "--keys" in refusal("--keys", "file/keys")
    for wrong in "--max-age=30", "--max-size=lots", "--listen=:70000", "--nonsense", "extra":
        assert "--help" in refusal(wrong, status=2)


def test_a_store_that_is_newer_or_foreign_is_left_alone(collector):
    collector.stop()
    path = collector.data / "pagein.db"
    for change, message in ("user_version = 4", "newer pagein"), ("application_id = 1", "not a"):
        database = sqlite3.connect(path)
        database.execute(f"PRAGMA {change}")
        database.close()
        before = path.read_bytes()
        assert message in refusal("--data", collector.data)
        assert path.read_bytes() == before
    path.write_text("not a database " * 100)
    assert "not a database" in refusal("--data", collector.data)


def test_a_released_store_and_its_keys_still_work():
    shutil.copytree(ROOT / "tests/samples/keys-1", "old")
    with Collector("--keys", "old/keys", data="old/data") as collector:
        key = "--key-file", "old/keys/read.key"
        assert [(row["label"], row["state"], row["events"], row["trimmed_batches"] > 0)
                for row in collector.runs(*key)] == [("cut", "complete", 2000, True),
                                                     ("short", "complete", 100, False)]
        assert [int(row["instructions"]) for row in events(collector.url(2), *key)] == \
            list(range(1, 101))
        pagein("pull", collector.url(1), "-o", "cut.pagein", *key)
        assert read("cut.pagein").checkpoints
        assert events("cut.pagein")[-1]["mapping"] == "[anon]"
        assert pagein("push", sample_run().save("new.pagein"), "--host", collector.host,
                      "--key-file", "old/keys/send.key").stdout.endswith("/3\n")


def test_commands_name_what_is_wrong_with_a_collector():
    with closed_port() as host:
        assert "Connection refused" in pagein("runs", "--host", host, status=1).stderr
    for url in "pagein://", "pagein://lab", "pagein://lab/0", "pagein://lab:0/1", "pagein://a b/1":
        assert "is not" in pagein("dump", url, status=2).stderr
    path = sample_run().save("a.pagein")
    assert "would overwrite" in pagein("pull", path, "-o", "./a.pagein", status=2).stderr
    assert len(events(path)) == 100


@pytest.mark.parametrize("ended", [True, False])
def test_pushing_a_better_copy_does_not_claim_to_fill_a_gap(collector, ended):
    sample = sample_run()
    frames = sample.frames(end=ended)
    Path("holes.pagein").write_bytes(FILE_HEAD + b"".join(frames[:2] + frames[3:]))
    pagein("push", "holes.pagein", "--host", collector.host, status=1)
    sample.save("whole.pagein")
    message = pagein("push", "whole.pagein", "--host", collector.host, status=1).stderr
    assert "gaps of 20 events" in message and "has all" not in message
    pagein("rm", collector.url())
    assert events(collector.push("whole.pagein")) == events("whole.pagein")


def test_a_damaged_store_is_one_message_and_spares_other_runs(collector):
    send_run(collector, sample_run(batch_count=300))
    intact = sample_run(batch_count=300)
    send_run(collector, intact)
    collector.stop()
    store = collector.data / "pagein.db"
    database = sqlite3.connect(store)
    [(page, size)] = database.execute("SELECT pageno, pgsize FROM dbstat WHERE name = 'batches'"
                                      " AND pagetype = 'leaf' ORDER BY path LIMIT 1")
    database.close()
    with store.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    collector.start()
    [message] = pagein("report", collector.url(1), status=1, timeout=30).stderr.splitlines()
    assert "store is damaged" in message
    assert batches_in(read_run(collector, run=2)) == intact.batches


def test_dump_follows_a_run_from_before_its_start_to_its_end(collector):
    sample = sample_run()
    expected = pagein("dump", sample.save("run"), "--format", "jsonl").stdout.splitlines(True)
    with subprocess.Popen([PAGEIN, "dump", "--follow", "--format", "jsonl", collector.url()],
                          stdout=subprocess.PIPE, text=True) as dump, \
            Client(collector.port) as producer:
        producer.open_run(sample.header)
        for index, batch in enumerate(sample.batches):
            producer.send_batches([batch])
            assert [dump.stdout.readline() for _ in range(20)] == expected[20 * index:][:20]
        producer.send(sample.frames()[-1])
        assert (dump.stdout.read(), dump.wait(60)) == ("", 0)


def test_a_recording_that_is_being_written_is_not_replaced(collector):
    first, second = sample_run(), sample_run(batch_count=1)
    send_run(collector, second)
    with Client(collector.port) as producer:
        producer.open_run(first.header)
        with subprocess.Popen([PAGEIN, "pull", "--follow", collector.url(), "-o", "out"]) as pull:
            wait_for(lambda: Path("out").exists() and Path("out").stat().st_size, "the file")
            refused = pagein("pull", collector.url(1), "-o", "out", status=None)
            producer.send(*first.frames()[1:])
    assert refused.returncode == 1 and "another process is writing it" in refused.stderr
    assert (pull.returncode, Path("out").read_bytes()) == (0, first.encode())
    pagein("pull", collector.url(1), "-o", "out")
    assert Path("out").read_bytes() == second.encode()


def test_the_http_port_keeps_to_the_rules_of_http():
    """One connection carries all requests, so a stray body would spoil the next answer."""
    with Collector("--metrics", "127.0.0.1:0") as collector:
        assert collector.fetch("/healthz?from=monitor") == "ok\n"
        port = int(re.search(r"metrics on http://.*:(\d+)", collector.log())[1])
        with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rb") as got:
            def ask(method, path):
                link.sendall(f"{method} {path} HTTP/1.1\r\nHost: here\r\n\r\n".encode())
                version, status, _ = got.readline().split(None, 2)
                assert version == b"HTTP/1.1"
                headers = http.client.parse_headers(got)
                got.read(0 if method == "HEAD" else int(headers["Content-Length"]))
                return int(status), headers["Content-Type"], headers["Content-Length"], \
                    headers["Allow"]

            for path, status in ("/healthz", 200), ("/metrics", 200), ("/absent", 404):
                head = ask("HEAD", path)
                assert head[0] == status and head == ask("GET", path)
            assert ask("POST", "/healthz")[::3] == (405, "GET, HEAD")
