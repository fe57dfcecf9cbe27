"""What the probe records for findings, as far as that needs no shortage of memory."""

from support.format import pb, read
from support.programs import fixture
from support.recorders import record
from support.sample_runs import report


def test_the_holder_of_a_lock_is_named():
    record("tracepoints", fixture("mapper"), 2)
    recording = read("run")
    names = {thread.tid: thread.name for thread in recording.notes("thread") if thread.name}
    stalls = [stall for stall in recording.notes("stall") if stall.kind == pb.STALL_KIND_LOCK]
    held = [stall for stall in stalls if stall.holder_name == b"protector"]
    assert held and all(names[stall.holder_tid] == b"protector" for stall in held)
    assert all(stall.holder_tid != stall.tid for stall in stalls)

    outside_ns = sum(stall.duration_ns for stall in recording.notes("stall") if not stall.in_fault)
    whole = report("run")
    assert whole["waiting"]["waited_ns"] == whole["totals"]["latency_ns"] + outside_ns
