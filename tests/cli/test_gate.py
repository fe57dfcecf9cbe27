"""`pagein diff --fail-above` passes only on runs that show the work done within the limit."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.abilities import lacks
from support.client import Client
from support.collector import Collector
from support.format import PAGE, Run, pb
from support.programs import fixture, pagein, require
from support.recorders import OF_FAULTS, record
from support.sample_runs import HEAP, MAIN, load_program

MIB = 1 << 20


def work(pages=20, end=("exit", 0), child_end=None, **header):
    """A shell that replaces itself with the program, which may start a child."""
    run = Run(command=[b"sh"], **header)
    shell = run.process(100, ["sh"])
    run.exit(shell, ending="exec")
    space = run.process(100, ["app"], parent_space=shell, origin=pb.ORIGIN_EXEC)
    run.map(space, HEAP, 100 * PAGE)
    kind = "touch" if run.header.producer == pb.PRODUCER_VALGRIND else "minor"
    for page in range(pages):
        run.event(kind, space, HEAP + page * PAGE, "write", tid=100)
    if child_end:
        run.exit(run.fork(space, 101), child_end[1], child_end[0])
    if end:
        run.exit(space, end[1], end[0])
    return run


def gate(before, after, status, limit=0):
    before.save("a")
    after.save("b")
    return pagein("diff", "a", "b", "--fail-above", limit, status=status).stderr


@pytest.mark.parametrize("end", [
    ("exit", 1), ("exit", 127), ("signal", signal.SIGSEGV), ("signal", signal.SIGINT),
    ("killed", 0), ("recorder-failed", 0), None])
def test_a_program_that_stopped_early_is_no_saving(end):
    assert "cannot vouch" in gate(work(), work(5, end), 1)
    assert "cannot vouch" in gate(work(50, end), work(), 1)


@pytest.mark.parametrize("end, status, words", [
    (("exit", 0), 0, ""), (("exit", 1), 0, "failed alike"), (None, 0, "do not say how"),
    (("signal", signal.SIGTERM), 0, "failed alike"), (("exit", 127), 1, "did not do its work"),
    (("signal", signal.SIGABRT), 1, "did not do its work")])
def test_runs_that_end_alike(end, status, words):
    said = gate(work(end=end), work(end=end), status)
    assert words in said and bool(said) == bool(words)


@pytest.mark.parametrize("failure", [("signal", signal.SIGSEGV), ("signal", signal.SIGTERM),
                                     ("exit", 1)])
def test_a_child_that_failed_under_a_script_that_did_not(failure):
    for usual in ("exit", 0), ("killed", 0):
        assert "more processes failed" in gate(work(child_end=usual), work(child_end=failure), 1)
    assert not gate(work(child_end=failure), work(child_end=failure), 0)
    assert not gate(work(child_end=failure), work(child_end=("signal", signal.SIGPIPE)), 0)


def test_runs_that_cannot_tell_a_huge_page_from_a_small_one():
    facts = sum(1 << fact for fact in (pb.FACT_MAPPINGS, pb.FACT_FAULTS))
    blind, seeing = (work(producer=pb.PRODUCER_PERF, facts=facts | more)
                     for more in (0, 1 << pb.FACT_PAGE_SIZES))
    assert "--data-page-size" in gate(blind, blind, 1)
    assert "holds sizes of pages" in gate(seeing, blind, 1)
    assert "the limit is kept" in gate(seeing, seeing, 0)


def test_runs_without_pages():
    assert "holds no pages" in gate(work(), work(0), 1)
    assert "holds no pages" in gate(work(0), work(0), 1)
    files = work(0, producer=pb.PRODUCER_SYSTEM_CALLS)
    assert "holds no first touches" in gate(work(), files, 1)
    assert "holds no first touches" in gate(files, files, 1)


def test_runs_that_are_cut_short_or_still_recorded():
    work().save("whole")
    work(5).save("cut", end=False)
    assert "cannot vouch for cut" in pagein("diff", "whole", "cut", "--fail-above", 0,
                                            status=1).stderr
    live = work(5)
    live.flush()
    with Collector() as collector, Client(collector.port) as client:
        client.open_run(live.header)
        client.send_batches(live.batches)
        assert "wait for it to end" in pagein("diff", "whole", collector.url(), "--fail-above", 0,
                                              status=1).stderr


def test_recorders_that_see_different_pages_are_not_compared():
    ebpf, perf = work(producer=pb.PRODUCER_EBPF), work(producer=pb.PRODUCER_PERF)
    unpopulated = work(producer=pb.PRODUCER_EBPF, limitations=[b"Pages mapped without a trap ..."])
    assert "first run, from eBPF" in gate(ebpf, perf, 1)
    assert "second run, from eBPF" in gate(perf, ebpf, 1)
    assert "pages mapped without a trap" in gate(ebpf, unpopulated, 1)
    assert "pages mapped without a trap" in gate(unpopulated, unpopulated, 0)
    assert not gate(ebpf, ebpf, 0)


def test_a_huge_page_counts_as_its_bytes():
    def huge(count):
        run = Run(producer=pb.PRODUCER_EBPF)
        space, _ = load_program(run)
        run.map(space, 1 << 30, 1 << 30)
        for address in range(1 << 30, (1 << 30) + count * 2 * MIB, 2 * MIB):
            run.event("minor", space, address + 5 * PAGE, "write", ip=MAIN, tid=100)
            run.event("map", space, address, extra_pages=511)
        for page in range(64):
            run.event("minor", space, HEAP + page * PAGE, "write", ip=MAIN, tid=100)
        return run

    assert "from 2.2 MiB to 20.2 MiB" in gate(huge(1), huge(10), 1, limit=20)
    result = json.loads(pagein("diff", "a", "b", "--json").stdout)
    for row in result["files"][0], result["functions"][0]:
        assert row["bytes_after"] - row["bytes_before"] == 18 * MIB


@pytest.mark.parametrize("mode", OF_FAULTS)
def test_the_kernels_huge_pages(mode):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        lacks("transparent huge pages")
    for size in 2, 100:
        record(mode, fixture("fills_huge"), size)
        os.rename("run", f"{size}.pagein")
    result = json.loads(pagein("diff", "2.pagein", "100.pagein", "--json").stdout)
    row = result["files"][0]
    assert row["file"] == "[anon]"
    assert abs(row["bytes_after"] - row["bytes_before"] - 98 * MIB) < 8 * PAGE


def test_a_real_program_that_cannot_open_its_input():
    require("valgrind")
    Path("input").write_text("line\n" * 1000)
    pagein("record", "-o", "a", "sort", "input")
    pagein("record", "-o", "b", "sort", "input")
    pagein("record", "-o", "c", "sort", "absent", status=2)
    assert not pagein("diff", "a", "b", "--fail-above", 2).stderr
    assert "exited with 2" in pagein("diff", "a", "c", "--fail-above", 2, status=1).stderr
