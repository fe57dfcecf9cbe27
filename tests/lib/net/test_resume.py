"""Readers through outages: what they are told, where they go on, and how they are cancelled."""

import select
import socket
import ssl
import subprocess
from pathlib import Path

from support.client import Client, send_run
from support.collector import Collector
from support.delivery import sample_run
from support.format import FILE_HEAD, frame, pack, pb, read_frame
from support.programs import BUILD, PAGEIN, wait_for

SAMPLE = sample_run()
INFO = frame(run_info=pb.RunInfo(run=7, header=SAMPLE.header, batch_count=5))
HEADER, REST = SAMPLE.frames()[0], SAMPLE.frames()[3:]


def parts(batch_count):
    return [frame(checkpoint=pb.Checkpoint(batch_count=batch_count, event_count=20 * batch_count,
                                           time_ns=99, part=part, part_count=3, body=pack([])))
            for part in range(3)]


def pull(*answers):
    """Plays a collector, with a list of frames for each connection."""
    Collector().stop()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path.home() / ".config/pagein/collector/identity.pem")
    requests = []
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(
            [PAGEIN, "pull", f"pagein://127.0.0.1:{listener.getsockname()[1]}/last", "-o", "out"],
            stderr=subprocess.PIPE, text=True) as reader:
        for frames in answers:
            wait_for(lambda: select.select([listener], [], [], 0)[0] or reader.poll() is not None,
                     "the reader")
            if reader.returncode is not None:
                break
            with context.wrap_socket(listener.accept()[0], server_side=True) as peer, \
                    peer.makefile("rb") as stream:
                assert read_frame(stream).HasField("hello")
                peer.sendall(frame(welcome=pb.Welcome(protocol_version=1, may_read=True)))
                requests.append(read_frame(stream).read_run)
                peer.sendall(b"".join(frames))
        try:
            reader.wait(60)
        finally:
            reader.kill()
        return requests, reader.returncode, reader.stderr.read()


def test_each_part_and_batch_is_given_once():
    requests, status, _ = pull([INFO, *parts(2)[:2]], [INFO, *parts(2), REST[0]], [INFO, *REST[1:]])
    assert status == 0
    assert Path("out").read_bytes() == FILE_HEAD + b"".join([HEADER, *parts(2), *REST])
    assert [(each.id, each.from_time_ns, each.after_batch) for each in requests] == \
        [(b"", 0, 0), (SAMPLE.header.id, 99, 0), (SAMPLE.header.id, 0, 3)]


def test_parts_of_two_checkpoints_are_never_mixed():
    _, status, messages = pull([INFO, *parts(1)[:2]], [INFO, *parts(2), *REST])
    assert status == 1 and "checkpoint that was being read is gone" in messages
    assert not Path("out").exists()


def test_a_collector_that_answers_and_never_delivers_is_given_up_on():
    refusal = frame(refusal=pb.Refusal(cause=pb.Refusal.STORE, message="the disk fails"))
    requests, status, messages = pull(*[[INFO, refusal]] * 40)
    assert status == 1 and 1 < len(requests) < 40
    assert messages.splitlines()[-1].endswith("/7: the disk fails")
    assert not Path("out").exists()


def watch(target):
    return subprocess.Popen([BUILD / "tests/watch", target], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, text=True)


def hear(watcher, *lines):
    """Reads until it has seen these lines, in this order."""
    for line in lines:
        assert line + "\n" in watcher.stdout, line


def cancel(watcher):
    watcher.stdin.close()
    hear(watcher, "cancelled")
    assert watcher.wait(60) == 0


def test_watchers_are_told_of_each_state_and_can_be_cancelled_in_any():
    with Collector() as collector, watch(collector.host) as lister, \
            watch(collector.url()) as follower, watch(collector.url()) as impatient:
        hear(lister, "runs")
        cancel(impatient)
        with Client(collector.port) as producer:
            producer.open_run(SAMPLE.header)
            producer.send_batches(SAMPLE.batches[:1])
            hear(follower, collector.url(1), "batch 1")
        hear(follower, "interrupted")

        collector.kill()
        hear(follower, "reconnecting")
        hear(lister, "reconnecting")
        collector.start()
        for _ in range(2):
            send_run(collector, sample_run())
        hear(lister, "connected", "runs 2 3")
        with Client(collector.port) as producer:
            producer.open_run(SAMPLE.header)
            producer.send_batches(SAMPLE.batches[1:2])
            hear(follower, "connected", "batch 2")
            cancel(follower)
        collector.kill()
        hear(lister, "reconnecting")
        cancel(lister)
