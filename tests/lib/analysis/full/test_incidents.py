"""Findings of incidents that are staged in a guest, beside busy bystanders.

Whoever stages an incident knows its cause and its start, and that is what the findings must say.
"""

import re

import pytest

from support.incidents import DETAILS, Stage
from support.scenes import HEALTHY, INCIDENTS

SECOND = 10**9
LONGEST_LEAD = 15 * SECOND
MEMORY_MIB = 440
ALL, WATCHED = "--all --stacks 32", "--cgroup /sys/fs/cgroup/watched"
BYSTANDERS = {"/idle", "/capped", "/clients"}


def by(name, cgroup, file=None):
    return {"name": name, "cgroup": cgroup, "file": file}


# Each row has a kernel, the probe's options, a scene, and then for each incident in that scene its
# beginning, its kind, one of its victims and its culprit.
CASES = [
    ("6.1", ALL, "a checksum evicts a mapped database",
     [("reader", "cache-pressure", "sqlite3", by("cksum", "/nightly", "/disk/archive.tar"))]),
    ("6.1", ALL, "the machine kills an innocent",
     [("leak", "oom-kill", "python3", by("perl", "/jobs"))]),
    ("6.1", ALL, "programs start from a cold disk",
     [("compiler", "cold-start", "cc1", None), ("python", "cold-start", "python3", None)]),
    ("6.1", ALL, "Redis saves under writes",
     [("fork", "copy-on-write", "redis-server", by("redis-server", "/cache"))]),
    ("6.1", ALL, "a job fills its cgroup",
     [("limit", "cgroup-limit", "sqlite3", by("perl", "/shop"))]),
    ("6.1", ALL, "a file in tmpfs grows", [("hog", "memory-pressure", "sqlite3", None)]),
    ("6.1", WATCHED, "an unrecorded tar evicts a database that reads",
     [("reader", "cache-pressure", "sqlite3", by("tar", "/nightly"))]),
    ("6.12", ALL, "a buffer pushes a heap into swap",
     [("hog", "memory-pressure", "python3", by("dd", "/jobs"))]),
    ("6.12", ALL, "a limit is lowered above two cgroups",
     [("limit", "cgroup-limit", "python3", by(None, "/shop"))]),
    ("6.12", ALL, "a leak reaches memory.max",
     [("leak", "oom-kill", "python3", by("python3", "/api"))]),
    ("6.12", ALL, "workers write to what they inherit, and allocators churn",
     [("fork", "copy-on-write", "python3", by("python3", "/api")),
      ("munmap", "churn", "python3", by("python3", "/jobs")),
      ("trim", "churn", "perl", by("perl", "/jobs"))]),
    ("6.12", ALL, "throttling, and a lock",
     [("throttle", "stall", "perl", by(None, "/api")),
      ("lock", "stall", "mapper", by("mapper", "/jobs"))]),
    ("6.12", WATCHED + " --mode tracepoints", "an unrecorded leak",
     [("hog", "memory-pressure", "sqlite3", by("perl", "/jobs"))]),
] + [(["6.1", "6.12"][index % 2], ALL, name, []) for index, name in enumerate(HEALTHY)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The Incidents of each scene. Each kernel boots once."""
    incidents = {}
    for kernel in dict.fromkeys(case[0] for case in CASES):
        cases = [case[1:3] for case in CASES if case[0] == kernel]
        with Stage(kernel, tmp_path_factory.mktemp("stage"), MEMORY_MIB) as stage:
            for options in dict(cases):
                incidents |= stage.play(options, {name: (INCIDENTS | HEALTHY)[name]
                                                  for own, name in cases if own == options})
    return incidents


@pytest.fixture(params=DETAILS)
def staged(request, recorded):
    """The Incident of each scene, from a full recording, a light one, or one that only counts."""
    return {scene: incident for (scene, detail), incident in recorded.items()
            if detail == request.param}


def blame_of(finding):
    culprit = finding["culprit"]
    return culprit and by(culprit["name"], culprit["cgroup"], culprit["file"])


def finding_of(incident, kind):
    return next(finding for finding in incident.report["findings"] if finding["kind"] == kind)


@pytest.mark.parametrize("scene, truths", [case[2:] for case in CASES if case[3]],
                         ids=[case[2] for case in CASES if case[3]])
def test_an_incident_is_named(staged, scene, truths):
    incident = staged[scene]
    findings = incident.report["findings"]
    told = "\n".join(f"{finding['kind']}: {finding['text']}" for finding in findings)
    for beginning, kind, victim, culprit in truths:
        starts_ns = [finding["from_ns"] for finding in findings
                     if finding["kind"] == kind
                     and victim in (each["name"] for each in finding["victims"])
                     and culprit == blame_of(finding)]
        assert starts_ns, told
        # On a busy host a culprit can be harmless for long, and a finding leaves that time out.
        earliest_ns = incident.begins_ns[beginning]
        latest_ns = max(earliest_ns, incident.begins_ns.get("harm", 0) - LONGEST_LEAD)
        assert earliest_ns - 5 * SECOND < min(starts_ns) < latest_ns + 5 * SECOND, told
    accused = {finding["culprit"]["cgroup"] for finding in findings if finding["culprit"]}
    assert not accused & BYSTANDERS, told


@pytest.mark.parametrize("scene", HEALTHY)
def test_a_healthy_run_accuses_nobody(staged, scene):
    report = staged[scene].report
    assert report["totals"]["faults"] > 0
    assert [finding["text"] for finding in report["findings"] if finding["culprit"]] == []


def test_a_kill_has_the_stack_that_leaked_and_not_the_one_that_churned(staged):
    incident = staged["a leak reaches memory.max"]
    kill = finding_of(incident, "oom-kill")
    assert kill is incident.report["findings"][0] and "memory.max of 90.0 MiB" in kill["text"]
    assert len(kill["victims"]) == int(re.search(r"^oom_kill (\d+)", incident.output, re.M)[1])
    sizes = {name: sum(stack["size_bytes"] for stack in kill["stacks"]
                       if name in (frame["function"] for frame in stack["frames"]))
             for name in ("remember", "scratch")}
    assert sizes["remember"] > 30 << 20 and sizes["remember"] > sizes["scratch"], kill["stacks"]


def test_copied_memory_is_what_redis_measures(staged):
    incident = staged["Redis saves under writes"]
    text = finding_of(incident, "copy-on-write")["text"]
    copied_mib = float(re.search(r"copying (\S+) MiB", text)[1])
    own_mib = int(re.search(r"rdb_last_cow_size:(\d+)", incident.output)[1]) / (1 << 20)
    assert copied_mib == pytest.approx(own_mib, rel=0.15)


def test_throttling_is_what_the_kernel_counts_as_pressure(staged):
    incident = staged["throttling, and a lock"]
    pressure_ns = 1000 * int(re.search(r"^some .* total=(\d+)", incident.output, re.M)[1])
    lost_ns = sum(finding["waited_ns"] for finding in incident.report["findings"]
                  if finding["culprit"] and finding["culprit"]["cgroup"] == "/api")
    assert lost_ns == pytest.approx(pressure_ns, rel=0.3)
