"""A collector's client, from proto/pagein.proto and docs/reference/protocol.md alone."""

import configparser
import hashlib
import socket
import ssl
from pathlib import Path

from support.format import frame, pb, read_frame


class Refused(Exception):
    def __init__(self, refusal):
        super().__init__(f"{pb.Refusal.Cause.Name(refusal.cause)}: {refusal.message}")


def read_key(path):
    """The `collector` and the `secret` of a key file, given by its path or by its default name."""
    parser = configparser.ConfigParser()
    parser.read_string((Path.home() / ".config/pagein" / path).read_text())
    key = parser["pagein key"]
    return bytes.fromhex(key["collector"]), bytes.fromhex(key["secret"])


def connect(port, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.minimum_version = context.maximum_version = version
    return context.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=60))


class Client:
    def __init__(self, port, keys=("send.key", "read.key"), greet=True, **hello):
        self.socket = connect(port)
        self._input = self.socket.makefile("rb")
        keys = [read_key(key) for key in keys]
        pin = hashlib.sha256(self.socket.getpeercert(binary_form=True)).digest()
        assert all(collector == pin for collector, _ in keys)
        if greet:
            self.send(hello=pb.Hello(**{"protocol_version": 1, **hello},
                                     secrets=[secret for _, secret in keys]))
            self.welcome = self.expect("welcome")

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.close()

    def close(self):
        self._input.close()
        self.socket.close()

    def send(self, *encoded, **body):
        self.socket.sendall(b"".join(encoded) + (frame(**body) if body else b""))

    def receive(self):
        """The next frame other than a ping; None once the collector has closed."""
        while (received := read_frame(self._input)) and received.HasField("ping"):
            pass
        if received and received.HasField("refusal"):
            raise Refused(received.refusal)
        return received

    def expect(self, kind):
        received = self.receive()
        assert received and received.WhichOneof("body") == kind, received
        return getattr(received, kind)

    def open_run(self, header):
        self.send(header=header)
        return self.expect("ack")

    def await_ack(self, batch_count=0, ended=False):
        while (ack := self.expect("ack")).batch_count < batch_count or ack.ended < ended:
            pass
        return ack

    def send_batches(self, batches):
        self.send(*(frame(batch=batch) for batch in batches))
        return self.await_ack(batches[-1].number)

    def send_run(self, run):
        """Sends all of a support.format.Run, and returns its number."""
        stored = self.open_run(run.header).batch_count
        self.send(*run.frames()[1 + stored:])
        return self.await_ack(ended=True).run

    def read_run(self, **request):
        """Returns the RunInfo. rest() gives what follows."""
        self.send(read_run=pb.ReadRun(**request))
        return self.expect("run_info")

    def rest(self):
        return list(iter(self.receive, None))

    def next_list(self):
        parts = [self.expect("run_list")]
        while parts[-1].more:
            parts.append(self.expect("run_list"))
        return [info for part in parts for info in part.runs]


def send_run(collector, run):
    with Client(collector.port) as client:
        return client.send_run(run)


def read_run(collector, **request):
    """The frames after the RunInfo."""
    with Client(collector.port) as client:
        client.read_run(**request)
        return client.rest()


def batches_in(frames):
    return [each.batch for each in frames if each.HasField("batch")]
