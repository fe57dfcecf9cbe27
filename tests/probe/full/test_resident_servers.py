"""What `pagein memory` says of real servers and runtimes, against the kernel and against Redis."""

import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from support.abilities import needs_root
from support.programs import require, run, wait_for
from support.recorders import start
from support.rollups import (MIB, WORKLOADS, attached, check_total, descendants, measure, memory,
                             probe_words, record_steps)
from support.servers import AS_NOBODY, java_keeper, make_postgresql, redis_server

BOTH_WAYS = pytest.mark.parametrize("is_attached", [False, True], ids=["started", "attached"])


@pytest.fixture(autouse=True)
def frames_can_be_read():
    needs_root("read frames in pagemap")


@contextlib.contextmanager
def serving(command, is_ready, is_attached):
    """Records a server, and yields its pid once it is ready."""
    with start(*([] if is_attached else probe_words("--")), *command) as program:
        try:
            wait_for(lambda: run(*is_ready, status=None).returncode == 0, "the server")
            pid = program.pid if is_attached else descendants(program.pid)[0]
            with attached(pid) if is_attached else contextlib.nullcontext():
                yield pid
                os.kill(pid, signal.SIGINT)
                program.communicate()
        finally:
            program.send_signal(signal.SIGINT)


def redis(*words):
    return run(require("redis-cli"), "-s", "socket", *words).stdout


def serving_redis(is_attached, *options):
    return serving([*redis_server(), *options], [require("redis-cli"), "-s", "socket", "ping"],
                   is_attached)


def benchmark(*words):
    run(require("redis-benchmark"), "-s", "socket", "-q", "-P", 32, "-c", 2, *words)


@BOTH_WAYS
def test_node(is_attached):
    found, expected_bytes = record_steps([require("node"), WORKLOADS / "keeper.js"], is_attached)
    check_total(found, expected_bytes)
    assert found["resident_bytes"] - found["earlier_bytes"] > 40 * MIB


@BOTH_WAYS
def test_a_jvm(is_attached):
    found, expected_bytes = record_steps([java_keeper("."), "-cp", ".", "Keeper"], is_attached)
    check_total(found, expected_bytes)
    assert found["resident_bytes"] - found["earlier_bytes"] > 30 * MIB


@BOTH_WAYS
def test_redis(is_attached):
    with serving_redis(is_attached) as pid:
        benchmark("-t", "set", "-n", 60000, "-r", 60000, "-d", 3000)
        redis("flushall")
        redis("memory", "purge")
        benchmark("-t", "set,lpush", "-n", 60000, "-r", 60000, "-d", 500)
        moment, expected_bytes = measure(pid)
    found = memory("run", "--at", moment)
    check_total(found, expected_bytes)
    assert 40 * MIB < expected_bytes < found["peak_resident_bytes"] - 40 * MIB


@BOTH_WAYS
def test_postgresql(is_attached):
    """Three sessions have read the same table, so each has the same shared buffers."""
    with tempfile.TemporaryDirectory() as folder:
        tools = make_postgresql(folder)
        where = ["-h", folder, "-U", "test", "postgres"]
        server = [*AS_NOBODY, tools / "postgres", "-D", f"{folder}/data", "-k", folder, "-h", "",
                  "-F", "-c", "autovacuum=off"]
        with serving(server, ["psql", "-c", "select", *where], is_attached) as pid, \
                contextlib.ExitStack() as sessions:
            run(tools / "pgbench", "--initialize", "--scale", 2, *where)
            for _ in range(3):
                session = sessions.enter_context(start("psql", "-At", *where))
                print("select count(*) from pgbench_accounts;", file=session.stdin, flush=True)
                assert session.stdout.readline() == "200000\n"
            moment, expected_bytes = measure(pid)
    found = memory("run", "--at", moment)
    check_total(found, expected_bytes)
    assert found["shared_bytes"] > 20 * MIB


def test_redis_under_writes_during_a_snapshot():
    """Redis's own figure is clean only for values under a page, since it frees larger ones."""
    def persistence(key):
        return int(re.search(rf"^{key}:(\d+)", redis("info", "persistence"), re.M)[1])

    with serving_redis(True) as pid:
        benchmark("-t", "set", "-n", 60000, "-r", 20000, "-d", 3500)
        # The child is slowed until it has been stopped, and does all of its work after the writes.
        redis("config", "set", "rdb-key-save-delay", 100)
        redis("bgsave")
        (child,) = descendants(pid)
        os.kill(child, signal.SIGSTOP)
        benchmark("-n", 15000, "-r", 20000, "setrange", "key:__rand_int__", 9, "x")
        os.kill(child, signal.SIGCONT)
        wait_for(lambda: not Path(f"/proc/{child}").exists()
                 and not persistence("rdb_bgsave_in_progress"), "the snapshot")
        expected_bytes = persistence("rdb_last_cow_size")
    found = memory("run", "--at", "end")
    print(f"{found['copied_bytes']} bytes were copied, and Redis says {expected_bytes}")
    assert expected_bytes > 20 * MIB
    assert abs(found["copied_bytes"] - expected_bytes) <= 0.1 * expected_bytes
    assert sum(copy["copied_bytes"] for copy in found["copies"] if "setrangeCommand" in
               [frame["function"] for frame in copy["frames"]]) > 0.8 * expected_bytes
