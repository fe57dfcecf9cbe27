"""Names and source lines from debug files, and the names of generated code."""

import functools
import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from support.calls import Profile
from support.plugins import plugin, record_host, running_host
from support.programs import ROOT, events, pagein, require, run, wait_for

SOURCE = ROOT / "tests/fixtures/plugin.c"


def line_of(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if comment in text)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def put_debug_file(library, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", library, path)


def record_stripped(*options):
    run("strip", plugin("work"), "-o", "stripped.so")
    return record_host("open ./stripped.so", "call work", options=options)


def busiest_line(source, *options):
    result = pagein("report", source, "--by", "line", "--json", *options)
    rows = [row for row in json.loads(result.stdout) if row["file"].endswith("stripped.so")]
    return rows[0], result.stderr


def assert_named(source, *options):
    row, messages = busiest_line(source, *options)
    assert messages == ""
    assert row["touches"] == 40
    assert [(frame["function"], frame["source"], frame["line"])
            for frame in [row, *row["inlined_in"]]] == [
        ("poke", str(SOURCE), line_of("the store")),
        ("poke_all", str(SOURCE), line_of("the inner call")),
        ("hidden", str(SOURCE), line_of("the outer call"))]


def test_a_debug_file_is_found_in_each_usual_place():
    source = record_stripped()
    assert busiest_line(source)[0]["source"] is None
    number = build_id("stripped.so")
    by_id = f".build-id/{number[:2]}/{number[2:]}.debug"
    for path, options in [(f"a/{by_id}", ["--debug-dir", "a", "--debug-dir", "."]),
                          ("b/stripped.so.debug", ["--debug-dir", "b"]),
                          (f"c/usr/lib/debug/{by_id}", ["--sysroot", "c"]),
                          (".debug/stripped.so.debug", [])]:
        put_debug_file(plugin("work"), path)
        assert_named(source, *options)

    os.remove("stripped.so")
    assert " hidden " in pagein("report", source, "--by", "function", "--debug-dir", "a").stdout
    text = pagein("dump", source, "--debug-dir", "a").stdout
    assert text.count(f"hidden (plugin.c:{line_of('the store')})") == 40


def test_debuginfod_is_asked_only_for_lines(monkeypatch):
    source = record_stripped()
    put_debug_file(plugin("work"), f"served/buildid/{build_id('stripped.so')}/debuginfo")
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=os.path.abspath("served"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        pagein("report", source)
        pagein("dump", source)
        assert asked == []
        assert_named(source)
        server.shutdown()


def test_another_build_is_refused_by_name():
    source = record_stripped()
    recorded, other = build_id("stripped.so"), plugin("other")
    put_debug_file(other, "debug/stripped.so.debug")
    shutil.copy(other, "stripped.so")
    row, messages = busiest_line(source, "--debug-dir", "debug")
    assert (row["function"], row["source"]) == (None, None)
    for path in "debug/stripped.so.debug", os.path.abspath("stripped.so"):
        assert f"{path} is not used: its build id is {build_id(other)}, but " in messages
    assert f"had {recorded}" in messages
    assert "needs a folder" in pagein("dump", source, "--sysroot", "nowhere", status=2).stderr


def test_a_run_without_names_takes_them_from_a_sysroot():
    source = record_stripped("--no-symbols")
    home = Path("root" + os.getcwd())
    put_debug_file(plugin("work"), home / "stripped.so.debug")
    os.rename("stripped.so", home / "stripped.so")
    assert busiest_line(source)[0]["function"] is None
    assert_named(source, "--sysroot", "root")
    assert pagein("dump", source, "--sysroot", "root").stdout.count("hidden (plugin.c:") == 40

    os.utime(home / "stripped.so", (1, 1))
    row, messages = busiest_line(source, "--sysroot", "root")
    assert row["function"] is None and "its size or time is not that of" in messages


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlined_frames_of_cpp_equal_llvms(compiler):
    Path("maps.cc").write_text("""
        #include <algorithm>
        #include <map>
        #include <vector>
        namespace shop { struct Stock { __attribute__((noinline)) static int fill() {
            static std::vector<long> bins(1); bins.reserve(50000);
            std::fill_n(std::back_inserter(bins), 40000, 7);
            std::map<int, std::vector<int>> shelves;
            for (int i = 0; i < 300; i++) shelves[i * 7 % 300].resize(i * 3, i);
            return shelves.size() != 300; } }; }
        int main() { return shop::Stock::fill(); }""")
    run(require(compiler), "-O2", "-g", "-no-pie", "maps.cc", "-o", "maps")
    pagein("record", "-o", "maps.pagein", "--", "./maps")
    dump = pagein("dump", "maps.pagein", "--format", "jsonl", "--lines").stdout
    rows = {row["ip"]: row for row in map(json.loads, dump.splitlines())
            if 0x400000 <= int(row["ip"], 16) < 0x500000 and row["source"]}
    assert any(row["function"] == "shop::Stock::fill()" and len(row["inlined"] or []) > 1
               for row in rows.values())
    answers = run(require("llvm-symbolizer"), "--output-style=JSON", "--obj=maps", *rows).stdout
    for row, answer in zip(rows.values(), json.loads(answers), strict=True):
        places = [(row["source"], row["line"]),
                  *((site["call_source"], site["call_line"]) for site in row["inlined"] or [])]
        assert [(os.path.basename(path), line) for path, line in places] == \
            [(os.path.basename(frame["FileName"]), frame["Line"]) for frame in answer["Symbol"]]
    assert {row["inlined"].count(" at ") for row in events("maps.pagein", "--lines")} >= \
        {len(row["inlined"] or []) for row in rows.values()}


def test_generated_code_has_the_name_of_its_time():
    def named():
        rows = pagein("dump", "host.pagein", status=None).stdout
        return re.findall(r" D .*: (\w+ version)$", rows, re.M)

    with running_host() as host:
        host.obey("generate first version")
        wait_for(named, "the first name to be stored")
        host.obey("generate second version")
    assert named()[-1] == "second version" and named()[0] == "first version"
    rows = json.loads(pagein("report", "host.pagein", "--by", "function", "--json").stdout)
    assert {row["function"] for row in rows if row["file"] == f"/tmp/perf-{host.pid}.map"} == \
        {"first version", "second version"}


def test_generated_code_keeps_its_name_in_calls_when_other_code_is_replaced():
    with running_host("--pagein-calls=yes") as host:
        host.obey("steady")
        host.obey("generate first version")
        wait_for(lambda: "first version" in pagein("dump", "host.pagein", status=None).stdout,
                 "the first name to be stored")
        host.obey("generate second version")
        host.obey("steady")
    assert Profile("host.pagein")["steady"]["calls"] == 2


def test_a_map_that_is_a_link_is_not_read():
    with running_host() as host:
        os.symlink(os.path.abspath("elsewhere"), f"/tmp/perf-{host.pid}.map")
        host.obey("generate planted")
    assert "planted" in Path("elsewhere").read_text()
    assert "planted" not in pagein("dump", "host.pagein").stdout
