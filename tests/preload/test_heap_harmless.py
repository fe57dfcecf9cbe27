"""The library of --heap changes nothing that a program can see of its heap. No probe runs here."""

import os
from pathlib import Path

import pytest

from support.heap import ALLOCATORS, LIBRARY, survivors
from support.programs import require, run

PRELOADED = os.environ | {"LD_PRELOAD": str(LIBRARY)}
PLUGIN = """#include <new>
#include <string>
extern "C" int length() { return std::string(100, 'x').size(); }
extern "C" int throws()
{
    try { operator delete(operator new(1ul << 60)); } catch (std::bad_alloc &) { return 1; }
    return 0;
}"""


def offsets(output):
    starts = [int(line.split()[0]) for line in output.splitlines()[:-1]]
    return [starts[0] % 4096, *(start - starts[0] for start in starts)]


@pytest.mark.parametrize("is_cpp", [False, True])
def test_blocks_lie_where_they_would_without_it(is_cpp):
    command = survivors(is_cpp=is_cpp), "plain"
    assert offsets(run(*command, env=PRELOADED).stdout) == offsets(run(*command).stdout)


def test_it_leaves_no_thread_and_no_descriptor():
    command = "sh", "-c", "ls /proc/$$/fd; grep Threads /proc/$$/status; true"
    assert run(*command, env=PRELOADED).stdout == run(*command).stdout


@pytest.mark.parametrize("name", ["glibc", "jemalloc"])
def test_a_cpp_plugin_of_a_c_program(name):
    Path("plugin.cpp").write_text(PLUGIN)
    run(require("g++"), "-shared", "-fPIC", "plugin.cpp", "-o", "plugin.so")
    script = "import ctypes; p = ctypes.CDLL('./plugin.so'); print(p.length(), p.throws())"
    environment = os.environ | {"LD_PRELOAD": f"{LIBRARY} {ALLOCATORS[name] or ''}"}
    assert run("/usr/bin/python3", "-c", script, env=environment).stdout == "100 1\n"
