"""What gdb, vgdb and a reader of DT_DEBUG see of a process under the tool."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support.plugins import plugin, running_host
from support.programs import BUILD, events, pagein, require, run

DT_DEBUG = 21


def link_map(pid, word="Q"):
    """Path, bias and dynamic section of each module, by DT_DEBUG alone."""
    headers = run("readelf", "-lW", f"/proc/{pid}/exe").stdout
    dynamic = int(re.search(r"DYNAMIC +\S+ (\S+)", headers)[1], 16)
    size = struct.calcsize(word)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        def words(address, count):
            return struct.unpack(word * count, os.pread(memory.fileno(), size * count, address))

        while (entry := words(dynamic, 2))[0] != DT_DEBUG:
            assert entry[0] != 0
            dynamic += 2 * size
        version, link, breakpoint, state = words(entry[1], 4)
        assert (version & 0xffffffff, state & 0xffffffff) == (1, 0)
        assert os.pread(memory.fileno(), 17, breakpoint) == b"\x90" * 16 + b"\xc3"
        found, before = [], 0
        while link:
            bias, name, module_dynamic, following, previous = words(link, 5)
            assert previous == before
            path = os.pread(memory.fileno(), 4096, name).split(b"\0")[0].decode()
            found.append((path, bias, module_dynamic))
            before, link = link, following
    return found


def code_files(pid):
    """The kernel's list of the files whose code is mapped, or has been for Valgrind to read."""
    paths = set(re.findall(r" (/\S+)$", Path(f"/proc/{pid}/maps").read_text(), re.M))
    return {path for path in paths - {os.readlink(f"/proc/{pid}/exe")}
            if os.path.isfile(path) and Path(path).read_bytes()[:4] == b"\x7fELF"}


@pytest.mark.parametrize("flags, word", [((), "Q"), (("-m32",), "I"), (("-fuse-ld=lld",), "Q")])
def test_dt_debug_lists_what_the_kernel_has_mapped(flags, word):
    library = plugin("work", *flags)
    with running_host(flags=flags) as host:
        for order, is_loaded in (f"open {library}", True), ("close", False):
            host.obey(order)
            tool, *modules = link_map(host.pid, word)
            assert tool[0] == ""
            assert sorted(path for path, _, _ in modules) == sorted(code_files(host.pid))
            assert (str(library) in code_files(host.pid)) == is_loaded
            for path, bias, dynamic in modules:
                headers = run("readelf", "-lW", path).stdout
                assert dynamic - bias == int(re.search(r"DYNAMIC +\S+ (\S+)", headers)[1], 16)


def test_gdb_lists_the_modules_names_the_tool_and_stops_at_a_dlopen():
    library = plugin("work")
    commands = ["handle all nostop noprint pass", "catch load plugin", r"echo attached\n",
                "continue", "backtrace", "info sharedlibrary", "info address work", "detach"]
    with running_host() as host:
        gdb = [require("gdb"), "-nx", "-batch", "-iex", "set auto-load off",
               "-p", str(host.pid), *(word for command in commands for word in ("-ex", command))]
        with subprocess.Popen(gdb, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              text=True) as debugger:
            assert "attached\n" in debugger.stdout
            host.obey(f"open {library}")
            text = debugger.stdout.read()
        _, *modules = link_map(host.pid)
    assert f"Inferior loaded {library}" in text
    assert re.search(r"#0 .*_dl_debug_state", text) and "vgPlain_scheduler" in text
    assert re.findall(r"^0x\S+ +0x\S+ +Yes.* (/\S+)$", text, re.M) == \
        [path for path, _, _ in modules]
    linked = int(re.search(r"(\S+) T work", run("nm", library).stdout)[1], 16)
    assert f"{modules[-1][1] + linked:#x}" in re.search(r'Symbol "work".*', text)[0]


def test_monitor_commands_mark_reset_and_count():
    with running_host() as host:
        def monitor(*words):
            return run(require("vgdb"), f"--pid={host.pid}", *words).stdout

        host.obey(f"open {plugin('work')}")
        host.obey("call work")
        counts = dict(re.findall(r"(\w+): (\d+)", monitor("counts")))
        assert "mark NAME" in monitor("help")
        assert "needs a name" in monitor("mark")
        monitor("mark", "second", "round")
        monitor("reset")
        host.obey("call work")

    touches = [event for event in events("host.pagein") if event["event"] == "touch"]
    assert sum(event["variable"] == "pages" for event in touches) == 80
    before = [event for event in touches
              if int(event["instructions"]) < int(counts["instructions"])]
    assert 0 <= int(counts["touches"]) - len(before) <= 1  # the system call under way may touch
    report = pagein("report", "host.pagein", "--by", "function", "--from", "second round").stdout
    assert re.search(r"^ +4[01] .* hidden ", report, re.M)


def test_the_rendezvous_is_exported():
    symbols = run("nm", "-D", BUILD / "libexec/pagein/pagein-amd64-linux").stdout
    assert sorted(symbols.split()[2::3]) == ["_dl_debug_state", "_r_debug"]
