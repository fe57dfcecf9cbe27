"""`pagein doctor` finds what is really wrong, and its fixes work."""

import ctypes
import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from support.abilities import lacks
from support.collector import Collector
from support.programs import BUILD, PAGEIN, install_pagein, pagein, run

PR_SET_THP_DISABLE = 41


@pytest.fixture
def collector():
    with Collector() as running:
        yield running


@pytest.fixture
def alone():
    """An installation of the command alone, whose examination is quick."""
    return install_pagein("prefix")


def examine(program, host, check, *arguments, status=0, **options):
    result = run(program, "doctor", "--json", "--host", host, *arguments, status=status, **options)
    rows = json.loads(result.stdout)
    assert all((row["status"] == "ok") == (row["fix"] is None) for row in rows)
    return [row for row in rows if row["check"] == check]


def statuses(rows):
    return [row["status"] for row in rows]


def keys():
    return Path.home() / ".config/pagein"


def test_a_working_installation_passes_and_nothing_is_left(collector, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.getcwd())
    text = pagein("doctor", "--host", collector.host).stdout
    assert len(re.findall(r"(?m)^Valgrind +ok ", text)) == 2
    assert re.search(r"(?m)^Keys +ok .*read\.key may read\nKeys +ok .*send\.key may send$", text)
    assert re.search(rf"(?m)^Collector +ok +{collector.host} lets you send and read$", text)
    mode = re.search(r"(\w+): yes", run(BUILD / "bin/pagein-probe", "--check", status=None).stdout)
    assert re.search(rf"(?m)^Kernel .*{os.uname().release}.*{mode[1] if mode else 'nothing'}", text)
    assert os.listdir() == collector.runs() == []


def test_the_fix_for_a_tool_that_valgrind_cannot_find_works(collector, monkeypatch):
    monkeypatch.setenv("VALGRIND_LIB", os.getcwd())
    monkeypatch.setenv("PATH", str(PAGEIN.parent), prepend=":")
    rows = examine(PAGEIN, collector.host, "Valgrind")
    assert statuses(rows)[:2] == ["ok", "warning"]
    run("sh", "-c", f"{rows[1]['fix']}; valgrind --tool=pagein true")


def test_another_tools_option_is_named(collector, monkeypatch):
    monkeypatch.setenv("VALGRIND_OPTS", "--leak-check=full")
    row = examine(PAGEIN, collector.host, "Valgrind")[1]
    assert row["status"] == "warning" and "--leak-check=full" in row["finding"]
    monkeypatch.setenv("VALGRIND_OPTS", row["fix"].split()[-1])
    assert examine(PAGEIN, collector.host, "Valgrind")[1]["status"] == "ok"


def test_missing_parts_warn_and_broken_ones_fail(collector, alone):
    for check, package in ("Valgrind", "pagein-agent"), ("Kernel", "pagein-probe"):
        [row] = examine(alone, collector.host, check)
        assert row["status"] == "warning" and package in row["fix"]

    tool = alone.parents[1] / "libexec/pagein"
    (tool / "pagein-sender").symlink_to(BUILD / "libexec/pagein/pagein-sender")
    (tool / "valgrind").symlink_to("/no/such/valgrind")
    [row] = examine(alone, collector.host, "Valgrind", status=1)
    assert "/no/such/valgrind, which is gone" in row["finding"]
    (tool / "valgrind").unlink()
    (tool / "valgrind").symlink_to(os.path.relpath(shutil.which("valgrind"), tool))
    rows = examine(alone, collector.host, "Valgrind", status=1)
    assert "failed to start tool 'pagein'" in rows[0]["finding"]


def test_huge_pages_that_are_off_for_this_process_are_seen(collector, alone):
    modes = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    mode = re.search(r"\[(\w+)]", modes.read_text())[1] if modes.exists() else "never"
    if mode == "never":
        lacks("transparent huge pages")
    [row] = examine(alone, collector.host, "Huge pages")
    assert row["status"] == "ok" and row["finding"].endswith(f"mode {mode}")
    [row] = examine(alone, collector.host, "Huge pages",
                    preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0))
    assert row["status"] == "warning" and "for this process" in row["finding"]


def test_bad_keys_are_named(collector, alone):
    odd = keys() / "it's $open.key"
    shutil.copy(keys() / "send.key", odd)
    odd.chmod(0o644)
    rows = examine(alone, collector.host, "Keys")
    assert statuses(rows) == ["warning", "ok", "ok"]
    run("sh", "-c", rows[0]["fix"])
    assert statuses(examine(alone, collector.host, "Keys")) == ["ok"] * 3

    odd.write_text("not a key\n")
    row = examine(alone, collector.host, "Keys", status=1)[0]
    assert row["status"] == "failed" and odd.name in row["finding"]
    [row] = examine(alone, collector.host, "Keys", "--key-file", "absent.key", status=1)
    assert "absent.key" in row["finding"]
    [row] = examine(alone, collector.host, "Keys", status=1,
                    env=os.environ | {"XDG_CONFIG_HOME": str(odd)})
    assert "Not a directory" in row["finding"]


def test_each_right_is_tried_at_the_collector(collector, alone):
    (keys() / "read.key").unlink()
    [row] = examine(alone, collector.host, "Collector")
    assert row["finding"].endswith("send, but not read") and "read.key" in row["fix"]

    pagein("key", "add", "web1", "--send", "--read")
    assert statuses(examine(alone, collector.host, "Collector", "--key-file", "web1.key")) == ["ok"]
    (keys() / "send.key").unlink()
    [row] = examine(alone, collector.host, "Collector", status=1)
    assert "neither send nor read" in row["finding"] and "pagein key add" in row["fix"]


def test_a_collector_that_is_away_fails(alone):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        [row] = examine(alone, "127.0.0.1:%d" % closed.getsockname()[1], "Collector", status=1)
    assert "Connection refused" in row["finding"] and "--listen" in row["fix"]


def test_a_collector_that_was_not_tried_is_not_blamed(collector, alone):
    [row] = examine(alone, collector.host, "Collector", "--key-file", "absent.key", status=1)
    assert row["status"] == "warning" and "was not tried" in row["finding"]
