"""`pagein modules`, on recordings of a real loader."""

import json
import os
import re

import pytest

from support.plugins import plugin, record_host
from support.programs import ROOT, events, fixture, pagein, run


def modules(source):
    return json.loads(pagein("modules", source, "--json").stdout)


def of_file(rows, path):
    return [row for row in rows if row["file"] == str(path)]


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_an_address_that_is_used_again_has_the_name_of_its_time(flags):
    first, second = plugin("first", *flags), plugin("second", *flags)
    source = record_host(f"open {first}", "call first", "close", f"open {second}", "call second",
                         flags=flags)
    rows = modules(source)
    (earlier,), (later,) = of_file(rows, first), of_file(rows, second)
    assert earlier["address"] == later["address"]
    assert earlier["loaded_ns"] < earlier["unloaded_ns"] < later["loaded_ns"]
    assert later["unloaded_ns"] is None
    for row in earlier, later:
        assert (row["loaded_by"], row["caller"]) == ("run-time", "open_plugin")
        assert row["caller_file"] == str(fixture("plugin_host", *flags))
        assert row["build_id"] in run("readelf", "-n", row["file"]).stdout
        assert not row["hardly_used"]

    touches = [event for event in events(source) if event["event"] == "touch"]
    stores = [event for event in touches if event["variable"] == "pages"]
    assert len(stores) == 80
    in_file = [event for event in touches if event["mapping"] == str(first)]
    start = int(earlier["address"], 16)
    in_bss = [event for event in touches if event["section"] == ".bss" and
              0 <= int(event["page"], 16) - start < earlier["mapped_pages"] * 4096]
    pages = {event["page"] for event in in_file + in_bss}
    assert earlier["touched_pages"] == len(pages)


@pytest.mark.parametrize("options", [(), ("--no-symbols",)])
def test_start_up_libraries_are_those_that_ldd_lists(options):
    flags = ("-Wl,--no-as-needed", "-lm")
    program = fixture("plugin_host", *flags)
    rows = [row for row in modules(record_host("fork", flags=flags, options=options))
            if not row["valgrind"]]
    needed = {os.path.realpath(path) for path in re.findall(r"/\S+", run("ldd", program).stdout)}
    parent = {row["file"]: row["loaded_by"] for row in rows if row["pid"] == rows[0]["pid"]}
    assert parent == {str(program): "exec",
                      **{path: "exec" if "/ld-" in path else "start-up" for path in needed}}
    child = [row for row in rows if row["pid"] != rows[0]["pid"]]
    assert sorted((row["file"], row["loaded_by"]) for row in child) == \
        sorted((path, "fork") for path in parent)
    assert [os.path.basename(row["file"]) for row in rows if row["hardly_used"]] == ["libm.so.6"]
    assert not any(row["caller_file"] for row in rows)


def test_a_library_that_a_plugin_needs_has_the_same_caller():
    needed = plugin("needed", "-fuse-ld=lld")
    idle = plugin("idle", "-Wl,--no-as-needed", str(needed))
    text = pagein("modules", record_host(f"open {idle}")).stdout
    everything, hardly_used = text.split("Loaded but hardly used")
    for path in idle, needed:
        assert re.search(rf"open_plugin \(plugin_host\) +{path}\n", hardly_used)
    assert "libc.so" in everything and "libc.so" not in hardly_used
    assert "vgpreload" not in text


def test_a_run_of_faults_counts_faulted_pages():
    rows = modules(ROOT / "tests/samples/guest-swap.pagein")
    assert any(row["loaded_by"] == "exec" and row["faulted_pages"] for row in rows)
    assert {(row["touched_pages"], row["hardly_used"]) for row in rows} == {(None, None)}


def test_a_text_file_is_refused():
    result = pagein("modules", ROOT / "tests/samples/pagein.4242", status=1)
    assert "does not say what was loaded" in result.stderr
