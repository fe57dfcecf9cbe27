"""pagein-probe --all --light, while processes and files come and go and its collector restarts.

bench/soak.py does the same with a million processes.
"""

import pytest

from support.guest import NEWEST
from support.soak import soak


def test_totals_agree_with_vmstat_through_a_restart_of_the_collector(tmp_path):
    result = soak(NEWEST, tmp_path, 3000, 3)
    assert (result.run["state"], result.run["lost"]) == ("complete", 0), result.log
    first, *_, last = result.looks
    assert result.faults == pytest.approx(last.faults - first.faults, rel=0.01)
