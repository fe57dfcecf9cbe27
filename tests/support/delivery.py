"""A producer that a test drives, and the things that can come between it and its collector."""

import contextlib
import itertools
import os
import re
import select
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import zstandard

from support.abilities import lacks
from support.format import FILE_HEAD, Run, pb, read_frame
from support.programs import BUILD, pagein, require, run


def sample_run(batch_count=5, events_per_batch=20, **header):
    sample = Run(**header)
    space = sample.process()
    sample.map(space, 0x10000, 4096 * batch_count * events_per_batch)
    for page in range(batch_count * events_per_batch):
        sample.event("touch", space, 0x10000 + 4096 * page, "write", instructions=page + 1)
        if (page + 1) % events_per_batch == 0:
            sample.flush()
    return sample


class Producer:
    """tests/tools/produce.c. Its events are numbered from 1, so any loss or repeat shows."""

    def __init__(self, *options, prefix=(), **popen):
        self._log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(
            [*prefix, BUILD / "tests/produce", *options], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=self._log, text=True, **popen)
        self.count = 0

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self.process.wait()

    def add(self, count, noisy=False):
        print(count, "noisy" * noisy, file=self.process.stdin, flush=True)
        self.count = int(self.process.stdout.readline())

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def finish(self, status=0):
        """Returns its messages."""
        self.process.stdin.close()
        assert self.process.wait(120) == status, self.log()
        return self.log()


def saved_path(messages):
    """The recording that a producer's one message names."""
    assert messages.count("\n") == 1 and "`pagein push " in messages, messages
    return Path(re.search(r"saved in (\S+), and", messages)[1])


def numbers_in(path):
    """The numbers of a Producer's events in a recording."""
    numbers = []
    with open(path, "rb") as stream:
        assert stream.read(len(FILE_HEAD)) == FILE_HEAD
        for each in iter(lambda: read_frame(stream), None):
            if each.HasField("batch"):
                body = pb.BatchBody.FromString(zstandard.decompress(each.batch.body))
                numbers += itertools.accumulate(body.instructions)
    return numbers


def stored_numbers(collector, run="last", status=0):
    pagein("pull", collector.url(run), "-o", "pulled.pagein", status=status)
    return numbers_in("pulled.pagein")


@contextlib.contextmanager
def closed_port():
    """HOST:PORT on which nothing listens, and which a collector may still take."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


class Relay:
    """Stands between clients and a port. `budgets` gives the bytes after which each is cut."""

    def __init__(self, port, budgets=()):
        self._port, self._budgets = port, list(budgets)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.host = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connection_count = 0
        self._frozen_count = 0
        self._closing = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._closing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def freeze(self):
        """The open connections stay open, and carry nothing more."""
        self._frozen_count = self.connection_count

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.connection_count += 1
                budget = self._budgets.pop(0) if self._budgets else 1 << 60
                threading.Thread(target=self._carry, daemon=True,
                                 args=(client, self.connection_count, budget)).start()

    def _carry(self, client, number, budget):
        with contextlib.suppress(OSError), client, \
                socket.create_connection(("127.0.0.1", self._port)) as server:
            while budget > 0:
                source = select.select([client, server], [], [])[0][0]
                if number <= self._frozen_count:
                    self._closing.wait()
                if not (data := source.recv(min(budget, 1 << 16))):
                    return
                (server if source is client else client).sendall(data)
                budget -= len(data)


@contextlib.contextmanager
def small_disk(size_bytes):
    """Yields a command prefix under which ./disk is that small, and its path from outside."""
    require("unshare")
    mount = f"mount -t tmpfs -o size={size_bytes} none disk"
    Path("disk").mkdir()
    if run("unshare", "-rm", "sh", "-c", mount, status=None).returncode != 0:
        lacks("the right to mount a tmpfs in a user namespace")
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", f"{mount} && echo && exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield (["nsenter", "-t", str(holder.pid), "-U", "-m", "-w", "--preserve-credentials"],
               Path(f"/proc/{holder.pid}/cwd/disk"))


def fill(path):
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
