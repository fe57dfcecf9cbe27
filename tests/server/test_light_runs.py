"""A light run reaches only programs that understand it, and keeps its totals on the way."""

import contextlib
import socket
import sqlite3
import ssl
import subprocess
from pathlib import Path

import pytest

from support.client import Client, Refused, send_run
from support.collector import Collector
from support.format import PAGE, Run, file_head, frame, pb, read, read_frame, unpack
from support.light_runs import facts, twins
from support.programs import PAGEIN, pagein, wait_for
from support.sample_runs import report


def version_of(path):
    return Path(path).read_bytes()[8]


def test_only_a_light_run_has_files_of_version_2():
    with Collector() as collector:
        for run, version in zip(twins(), (1, 2)):
            pagein("pull", collector.push(run.save("run")), "-o", "pulled")
            pagein("import", "run", "-o", "imported")
            assert version_of("pulled") == version_of("imported") == version
            assert read("pulled").events == read("run").events
        assert [row["light"] for row in collector.runs()] == [False, True]


def test_a_store_bars_older_collectors_once_it_has_a_light_run():
    with Collector() as collector:
        for run, version in zip(twins(), (2, 3)):
            send_run(collector, run)
            collector.stop()
            with contextlib.closing(sqlite3.connect(collector.data / "pagein.db")) as store:
                assert store.execute("PRAGMA user_version").fetchall() == [(version,)]
            collector.start()
        assert len(collector.runs()) == 2


def test_a_reader_gets_no_run_that_requires_what_it_does_not_know():
    with Collector() as collector:
        whole, light = (send_run(collector, run) for run in twins())
        with Client(collector.port) as old:
            assert old.read_run(run=whole).run == whole
        for known_facts in 0, facts("faults", "swapping"):
            with Client(collector.port, known_facts=known_facts) as old, \
                    pytest.raises(Refused, match="VERSION: .*--light.*newer pagein"):
                old.read_run(run=light, follow=True)
        with Client(collector.port, known_facts=facts("counted")) as new:
            assert new.read_run(run=light).run == light


def test_a_collector_takes_no_run_that_requires_what_it_does_not_know():
    with Collector() as collector:
        with Client(collector.port, protocol_version=2) as client, \
                pytest.raises(Refused, match="VERSION: .*upgrade the collector"):
            assert client.welcome.protocol_version == 2
            client.open_run(Run(required_facts=1 << 60).header)
        assert collector.runs() == []


@pytest.mark.parametrize("is_light", [False, True])
def test_only_a_light_run_asks_for_a_new_collector(is_light):
    path = twins()[is_light].save("run")
    Collector().stop()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path.home() / ".config/pagein/collector/identity.pem")
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(
            [PAGEIN, "push", path, "--host", f"127.0.0.1:{listener.getsockname()[1]}"],
            stderr=subprocess.PIPE, text=True) as sender:
        listener.settimeout(60)
        with context.wrap_socket(listener.accept()[0], server_side=True) as peer, \
                peer.makefile("rb") as stream:
            hello = read_frame(stream).hello
            peer.sendall(frame(refusal=pb.Refusal(cause=pb.Refusal.VERSION, message="no")))
            assert ("too old for --light runs" in sender.stderr.read()) == is_light
    assert hello.protocol_version == 1 + is_light and hello.known_facts & facts("counted")


def test_a_checkpoint_keeps_the_totals_and_the_sizes():
    run = twins(tick_count=16, storm_ticks=(1,))[1]
    with Collector("--max-size", "32K", "--metrics", "127.0.0.1:0") as collector:
        send_run(collector, run)
        wait_for(lambda: collector.metrics()["checkpoints_total"] >= 1, "a checkpoint")
        with Client(collector.port, known_facts=facts("counted")) as reader:
            reader.read_run(from_time_ns=2**64 - 1)
            frames = reader.rest()
    checkpoint = frames[0].checkpoint
    [saved] = [item.note.saved_state.run for item in unpack(checkpoint.body)
               if item.note.saved_state.HasField("run")]
    earlier = [item for batch in run.batches[:checkpoint.batch_count]
               for item in unpack(batch.body)]
    for kind in pb.KIND_MINOR, pb.KIND_MAJOR, pb.KIND_SWAP_OUT, pb.KIND_CACHE_ADD:
        assert saved.totals_by_kind[kind] == sum(
            item.count or 1 + item.extra_pages for item in earlier if item.kind == kind) > 0

    Path("cut").write_bytes(file_head(run.header) + frame(header=run.header)
                            + frame(checkpoint=checkpoint) + run.frames()[-1])
    assert [row["peak_resident_bytes"] for row in report("cut", status=None)["processes"]] == [
        checkpoint.batch_count * pid * PAGE for pid in (100, 200)]
