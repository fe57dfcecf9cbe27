"""The call profile beside callgrind's. Each way in which they differ is a function here."""

import collections
import os
import re

from support.calls import Place, callgrind_calls, record
from support.programs import ROOT, fixture, pagein, require, run

SQL = """
create table t(a, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
insert into t select i * 7919 % 1003, hex(i) from n;
create index by_b on t(b);
select count(*) from t x join t y on x.b = y.b;
"""


def place_of(function):
    return Place(os.path.basename(function["module"]), int(function["address"], 16))


def counts_of(profile):
    first, *rest = profile.functions
    callers = [(Place(place_of(first).module, None), first), *((place_of(f), f) for f in rest)]
    return {(caller, place_of(arc)): arc["calls"]
            for caller, function in callers for arc in function["callees"]}


def without_init_and_fini(counts, profile):
    """Callgrind knows no module for these two sections, unless they have symbols."""
    modules = {function["module"] for function in profile.functions}
    places = {Place(os.path.basename(module), int(address, 16)) for module in modules
              for address in re.findall(r" \.(?:init|fini) +PROGBITS +(\w+)",
                                        run("readelf", "-SW", module).stdout)}
    return {arc: count for arc, count in counts.items() if arc[1] not in places}


def through_stubs(counts):
    """Callgrind skips the stubs in .plt, but takes those in .plt.got for functions of no module."""
    targets = {caller: callee for caller, callee in counts if caller.module == "???"}
    result = collections.Counter()
    for (caller, callee), count in counts.items():
        if caller not in targets and targets.get(callee, callee).module != "???":
            result[caller, targets.get(callee, callee)] += count
    return result


def with_cold_parts_joined(counts, names):
    """Callgrind takes a jump to a function's .cold part for a call."""
    owners = {callee: caller for caller, callee in counts
              if ".cold" in names[callee] and caller != callee}
    result = collections.Counter()
    for (caller, callee), count in counts.items():
        if callee not in owners:
            result[owners.get(caller, caller), callee] += count
    return result


def differences(*command):
    """Returns our profile, and the two counts of each arc where they differ."""
    profile = record(*command)
    theirs, names = callgrind_calls(*command)
    theirs = without_init_and_fini(with_cold_parts_joined(through_stubs(theirs), names), profile)
    ours = without_init_and_fini(counts_of(profile), profile)
    names.update((place_of(function), function["function"]) for function in profile.functions)
    return profile, {(names.get(arc[0], arc[0]), names[arc[1]]): (ours.get(arc), theirs.get(arc))
                     for arc in {*ours, *theirs} if ours.get(arc) != theirs.get(arc)}


def test_sqlite():
    profile, differing = differences(require("sqlite3"), ":memory:", SQL)
    assert profile.all["calls"] > 100_000
    # Only loops back to a function's first instruction differ, as in the test of those below.
    assert all(caller == callee and (ours or 0) < theirs
               for (caller, callee), (ours, theirs) in differing.items()), differing


def test_cplusplus_with_exceptions():
    run(require("g++"), "-O2", ROOT / "tests/fixtures/shapes.cpp", "-o", "shapes")
    profile, differing = differences("./shapes", 2000)
    assert profile.callers("recover()") == {"main": 20}
    assert profile.callers("attempt(long)") == {"main": 2000}
    assert profile.callers("__cxa_throw") == {"fail(long)": 20}
    assert differing == {}


def test_a_jump_to_the_start_of_the_same_function_is_a_loop_and_not_a_call():
    _, differing = differences(fixture("callers"), "tails", "recursion", "stubs", "long_jumps")
    assert differing == {("loops", "loops"): (None, 8)}


def annotated(*options):
    result = run(require("callgrind_annotate"), "--threshold=100", *options, "exported")
    assert result.stderr == ""
    rows = re.findall(r"^ *([\d,]+) (?:\(.*?\))? +([\d,]+) (?:\(.*?\))? +\?\?\?:(.*) \[",
                      result.stdout, re.M)
    return sorted((re.sub(r" #\d+$", "", name), int(instructions.replace(",", "")),
                   int(pages.replace(",", ""))) for instructions, pages, name in rows)


def test_callgrind_annotate_reads_the_same_costs_from_an_export():
    profile = record(fixture("callers"), "recursion", "pages", "stubs")
    pagein("export", "run.pagein", "--format", "callgrind", "-o", "exported")
    for cost, options in ("self", []), ("total", ["--inclusive=yes"]):
        assert annotated(*options) == sorted(
            (each["function"], each[cost]["instructions"], each[cost]["pages"])
            for each in profile.functions)
