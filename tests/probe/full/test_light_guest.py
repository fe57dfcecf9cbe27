"""pagein-probe --light, on a whole machine and on a cgroup."""

import pytest

from support.guest import NEWEST, Guest
from support.probe import PROBE
from support.programs import fixture
from support.recorders import rows_by
from support.soak import soak


def test_totals_agree_with_vmstat_through_a_restart_of_the_collector(tmp_path):
    """bench/soak.py does the same with a million processes."""
    result = soak(NEWEST, tmp_path, 3000, 3)
    assert (result.run["state"], result.run["lost"]) == ("complete", 0), result.log
    first, *_, last = result.looks
    assert result.faults == pytest.approx(last.faults - first.faults, rel=0.01)


def test_a_process_that_returns_to_the_cgroup_brings_no_faults_from_outside(tmp_path):
    with Guest(NEWEST, tmp_path, [PROBE, fixture("churn", "-static")]) as guest:
        guest.run("""
            cd /sys/fs/cgroup; mkdir in out
            pagein-probe --cgroup in --light -o /disk/run 2>/tmp/log &
            until grep -qs 'recording with' /tmp/log; do kill -0 $!; sleep 0.2; done
            churn wander in/cgroup.procs out/cgroup.procs in/cgroup.procs out/cgroup.procs
            kill -INT $!; wait $!""")
        guest.fetch("/disk/run", "run")
    assert 1000 + 3000 <= sum(row["faults"] for row in rows_by("process")) < 4050
