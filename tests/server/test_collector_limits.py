"""Past a limit, one connection is refused and the others go on."""

import random
import socket
import struct

import pytest
import zstandard

from support.client import Client, Refused, batches_in, read_run, send_run
from support.collector import Collector
from support.delivery import sample_run
from support.format import MARKER, frame, pb, wrap
from support.programs import wait_for


def changed(batch, **fields):
    copy = pb.Batch()
    copy.CopyFrom(batch)
    for name, value in fields.items():
        setattr(copy, name, value)
    return frame(batch=copy)


def test_a_bad_frame_is_refused_and_stores_nothing():
    sample = sample_run()
    second = sample.batches[1]
    unsized = zstandard.ZstdCompressor(write_content_size=False).compress(b"x")
    with Collector() as collector, Client(collector.port) as bystander:
        bystander.open_run(sample.header)
        bystander.send_batches(sample.batches[:1])
        for encoded, cause in [
                (MARKER + struct.pack("<II", (8 << 20) + 1, 0), "LIMIT"),
                (changed(second, body=zstandard.compress(bytes((16 << 20) + 1))), "LIMIT"),
                (changed(second, event_count=65537), "LIMIT"),
                (changed(second, body=unsized), "MALFORMED"),
                (changed(second, number=0), "MALFORMED"),
                (changed(second, number=3), "MALFORMED"),
                (changed(second, events_before=19), "MALFORMED"),
                (frame(gap=pb.Gap()) + changed(second, number=2**64 - 1), "MALFORMED"),
                (frame(gap=pb.Gap()) + changed(second, number=3, events_before=0), "MALFORMED"),
                (frame(end=pb.RunEnd(batch_count=0)), "MALFORMED"),
                (frame(end=pb.RunEnd(batch_count=2, event_count=40)), "MALFORMED"),
                (frame(checkpoint=pb.Checkpoint()), "MALFORMED"),
                (frame(batch=second)[:-1] + b"?", "MALFORMED"),
                (wrap(b"\x12\xff"), "MALFORMED"),
                (b"GET / HTTP/1.0\r\n\r\n", "MALFORMED")]:
            with Client(collector.port) as client, pytest.raises(Refused, match=cause):
                assert client.open_run(sample.header).batch_count == 1
                client.send(encoded)
                client.receive()

        for header, cause in [(pb.RunHeader(id=b"short"), "MALFORMED"),
                              (pb.RunHeader(id=bytes(16), page_size=5000), "MALFORMED"),
                              (pb.RunHeader(id=bytes(16), label=bytes(65537)), "LIMIT"),
                              (pb.RunHeader(id=bytes(16), command=[bytes(65536)] * 17), "LIMIT")]:
            with Client(collector.port) as client, pytest.raises(Refused, match=cause):
                client.open_run(header)

        bystander.send(wrap(b"\xfa\x07\x00"))  # a frame of a later version
        bystander.send_batches(sample.batches)
        assert batches_in(read_run(collector)) == sample.batches
        assert len(collector.runs()) == 1


def test_mangled_requests_harm_nobody():
    chance, sample = random.Random(1), sample_run()
    requests = [each[12:] for each in sample.frames() + [
        frame(read_run=pb.ReadRun(run=1, after_batch=2, from_time_ns=5, id=bytes(16))),
        frame(list_runs=pb.ListRuns(limit=3, watch=True)), frame(gap=pb.Gap())]]
    with Collector() as collector:
        for _ in range(60):
            messages = [bytearray(each) for each in [requests[0]] * chance.randrange(2) +
                        chance.sample(requests, 3)]
            for message in chance.sample(messages, 2):
                message[chance.randrange(min(len(message), 30))] = chance.randrange(256)
            with Client(collector.port) as client:
                client.send(*(wrap(bytes(message)) for message in messages))
        good = sample_run()
        assert batches_in(read_run(collector, run=send_run(collector, good))) == good.batches


def test_connections_are_limited_and_idle_strangers_take_no_place():
    with Collector("--max-connections", 2) as collector:
        idle = [socket.create_connection(("127.0.0.1", collector.port), 60) for _ in range(30)]
        with Client(collector.port), Client(collector.port):
            with pytest.raises(Refused, match="BUSY.* 2 connections"):
                Client(collector.port)
        assert idle[0].recv(1) == b""

        def admitted():
            try:
                return Client(collector.port)
            except Refused:
                return None

        wait_for(admitted, "a free place").close()
