"""The rules of findings that only a light run needs. full/test_incidents.py has real ones."""

import json

from support.format import PAGE, Run, pb
from support.light_runs import TICK_NS, facts
from support.programs import pagein

MIB = 1 << 20
FACTS = facts("mappings", "faults", "minor-faults", "major-faults", "latencies", "causes", "kills",
              "counted")


def light_run():
    return Run(producer=pb.PRODUCER_EBPF, facts=FACTS, required_facts=facts("counted"))


def write(run, space, cause, count):
    run.add("minor", space, cause=cause, access=pb.ACCESS_WRITE, count=count, latency_ns=3000)


def findings_of(run):
    return json.loads(pagein("report", run.save("run.pagein"), "--json").stdout)["findings"]


def copies_after(fork_count):
    """A parent's count comes after the children whose forks caused it have ended."""
    run = light_run()
    parent = run.process()
    for number in range(fork_count):
        run.exit(run.fork(parent, 200 + number, inherits_pages=True))
    run.time_ns += TICK_NS // 2
    write(run, parent, pb.CAUSE_COPY, 8192)
    return [finding["text"] for finding in findings_of(run)]


def test_the_copies_of_one_fork_are_a_finding_and_those_of_many_are_not():
    [text] = copies_after(1)
    assert "copying 32.0 MiB" in text
    assert copies_after(1000) == []


def kinds_after(grown_bytes):
    run = light_run()
    space = run.process()
    for tick in range(1, 11):
        run.time_ns += TICK_NS
        run.note(space, size=pb.Size(anonymous_bytes=8 * MIB + tick * grown_bytes,
                                     grown_bytes=grown_bytes, dip_bytes=MIB,
                                     release=pb.RELEASE_UNMAP))
        write(run, space, pb.CAUSE_ZERO, 256 * MIB // PAGE)
    return [finding["kind"] for finding in findings_of(run)]


def test_faults_are_churn_only_if_the_process_does_not_grow_by_them():
    assert kinds_after(0) == ["churn"]
    assert kinds_after(256 * MIB) == []


def test_a_kill_names_the_samples_whose_memory_stayed():
    run = light_run()
    space, size_bytes = run.process(), 0
    run.note(space, map=pb.Mapping(start=0x1000, size_bytes=PAGE, protection=5, file=run.file(
        "/app", [(0x1000, 0, PAGE, PAGE, "rx")]), kind=pb.MAPPING_KIND_FILE))
    run.symbol(1, "keeps", 0x1000, 16)
    run.symbol(1, "borrows", 0x1010, 16)
    for _ in range(50):
        for ip, change_mib in (0x1010, 3), (0, -3), (0x1000, 1), (0, 1):
            run.time_ns += TICK_NS // 5
            size_bytes += change_mib * MIB
            run.note(space, size=pb.Size(resident_bytes=size_bytes, anonymous_bytes=size_bytes,
                                         grown_bytes=change_mib * MIB, ip=ip))
    run.note(space, kill=pb.Kill(cgroup=b"/", limit_bytes=size_bytes, resident_bytes=size_bytes))
    write(run, space, pb.CAUSE_ZERO, 1)
    [kill] = findings_of(run)
    [stack] = kill["stacks"]
    assert stack["frames"][0]["function"] == "keeps"
    # A finding leaves out the trickle with which the growth began.
    assert 98 * MIB <= stack["size_bytes"] <= 100 * MIB
