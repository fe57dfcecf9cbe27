"""Runs the commands in docs/: every block that is fenced as `sh`.

A page's blocks run in order in one shell, which has a network and a display of its own. Its folder
is a CMake project with a built ./app and a typical.input; `cmake` blocks extend its CMakeLists.txt.
Comments of the form <!-- test: WORD TEXT --> just before a block say more:

    setup COMMAND       runs this first
    expect REGEX        the block's output must match; every page needs one
    guest               runs it in a guest that has swap, and to which the shell's machine is `lab`
    meanwhile COMMAND   the block is a probe: once it records, runs this, and then stops the probe
    clickhouse URL      from here on, URL is a current ClickHouse whose users have the page's grants
"""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from support.abilities import needs_root
from support.clickhouse import Cluster, grants_in
from support.guest import FORWARDED, SWAP_DEVICE, Guest, kernel_folder
from support.programs import BUILD, ROOT, fixture, require, run, wait_for
from support.window import display

CLONE_NEWNET = 0x40000000
KERNEL = "6.12"
WORDS = {"setup", "expect", "guest", "meanwhile", "clickhouse"}

PRELUDE = r"""
set -eT -o pipefail
declare -A listening
trap 'started[${!:-0}]=1' DEBUG
head() { command head "$@" && cat >/dev/null; }
await_collector() {
    local log=$1
    until [[ $(grep -c '^listening on' "$log") -gt ${listening[$log]-0} ]]; do
        kill -0 $!; sleep 0.05
    done
    listening[$log]=$((${listening[$log]-0} + 1))
}
"""
CHECK_JOBS = r"""
unset 'started[0]'
for job in "${!started[@]}"; do [[ $job == 0 ]] || kill -0 $job || wait $job; done
"""


class Block(NamedTuple):
    language: str
    text: str
    notes: list

    def get(self, word):
        return [text for name, text in self.notes if name == word]


def blocks_of(page):
    found = re.findall(r"(?m)((?:^ *<!-- test: .*-->\n+)*)^ *```(\w*)\n((?s:.*?))^ *```\n", page)
    blocks = [Block(language, text, re.findall(r"<!-- test: (\w+) ?(.*?) ?-->", comments))
              for comments, language, text in found]
    notes = [word for block in blocks if block.language == "sh" for word, _ in block.notes]
    assert set(notes) <= WORDS and len(notes) == len(re.findall(r"(?m)^ *<!-- test:", page))
    return [block for block in blocks if block.language in ("sh", "cmake")]


PAGES = sorted(str(path.relative_to(ROOT / "docs")) for path in ROOT.glob("docs/**/*.md")
               if "```sh\n" in path.read_text())


@contextmanager
def own_network():
    needs_root("make a network namespace")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            run(require("ip"), "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


class Shell:
    """Its jobs are in a pid namespace, so all of them end with it."""

    def __init__(self, folder, environment):
        self._logs = Path(tempfile.mkdtemp(dir=Path.home()))
        self._process = subprocess.Popen(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash"], cwd=folder,
            env=environment, text=True, bufsize=1, stdin=subprocess.PIPE)
        self._process.stdin.write(PRELUDE)

    def close(self):
        self._process.kill()
        self._process.communicate()

    def run(self, script):
        log = self._logs / str(len(os.listdir(self._logs)))
        done = log.with_suffix(".done")
        # A person sees that a collector has started before typing the next command.
        script = re.sub(r"(?m)^pagein-collector\b.*&( +#.*)?$", rf"\g<0>\nawait_collector {log}",
                        script)
        self._process.stdin.write(f"{{\n{script}\n}} </dev/null >{log} 2>&1; : >{done}\n")
        wait_for(lambda: done.exists() or self._process.poll() is not None, script, timeout=300)
        assert done.exists(), script + "".join(
            path.read_text(errors="replace") for path in sorted(self._logs.iterdir()))
        return log.read_text(errors="replace")


def make_project(folder):
    shutil.copy(ROOT / "tests/fixtures/app.c", folder)
    shutil.copy(fixture("app"), folder)
    (folder / "typical.input").write_text("a typical input\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n")


def boot(folder):
    """It has the keys of any collector that the page has started."""
    hosts = Path.home() / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{FORWARDED.split(':')[0]} lab\n")
    files = {"/etc/hosts": hosts, "/disk-files/app": folder / "app",
             "/disk-files/typical.input": folder / "typical.input"}
    files |= {f"/root/.config/pagein/{key.name}": key
              for key in Path.home().glob(".config/pagein/*.key")}
    files |= {f"/{path.relative_to(BUILD)}": path
              for path in BUILD.glob("libexec/pagein/huge/*/*.so")}
    programs = [BUILD / "bin/pagein", BUILD / "bin/pagein-probe", BUILD / "bin/pagein-collector",
                fixture("pager")]
    guest = Guest(KERNEL, Path.home(), programs, files, memory_mib=1024, port=7246)
    guest.run(f"mkswap {SWAP_DEVICE}; swapon {SWAP_DEVICE}; cp /disk-files/* /disk")
    return guest


def script_of(block):
    text = re.sub(r"\bsudo ", "", block.text)
    for command in block.get("meanwhile"):
        text = (f": >probe.log; trap 'cat probe.log' EXIT; {text.strip()} 2>probe.log &\n"
                "until grep -q 'recording with' probe.log; do kill -0 $!; sleep 0.2; done\n"
                f"{command}\nkill $!; wait $!\n")
    return "\n".join([*block.get("setup"), text])


def follow(page):
    blocks = blocks_of(page)
    assert any(block.get("expect") for block in blocks), "the page expects nothing"
    if any(block.get("guest") for block in blocks):
        kernel_folder(KERNEL)
    with ExitStack() as stack:
        # Not in the test's own folder, which may lie in memory, where nothing starts cold.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="guide-", dir=BUILD)))
        make_project(folder)
        environment = stack.enter_context(display())
        urls = [url for block in blocks for url in block.get("clickhouse")]
        if urls:
            cluster = stack.enter_context(Cluster(Path.home() / "clickhouse", 1, current=True))
        stack.enter_context(own_network())
        if urls:
            for user, grants in grants_in(page).items():
                cluster.add_user(user, grants)
            blocks = blocks_of(page.replace(urls[0], cluster.fleet().shards[0].url))
        shell = Shell(folder, environment | {"PATH": f"{BUILD}/bin:/usr/bin:/usr/sbin",
                                             "CPATH": str(ROOT / "agent/include")})
        stack.callback(shell.close)
        guest = None
        for block in blocks:
            if block.language == "cmake":
                with open(folder / "CMakeLists.txt", "a") as project:
                    project.write(block.text)
                continue
            if block.get("guest"):
                guest = guest or stack.enter_context(boot(folder))
                output = guest.run("set -o pipefail; cd /disk; exec 2>&1\n" + script_of(block))
            else:
                assert "sudo " not in block.text, "what needs root belongs in a guest"
                output = shell.run(script_of(block))
            print(block.text + output)
            for pattern in block.get("expect"):
                assert re.search(pattern, output, re.MULTILINE), f"{block.text}\n{output}"
        shell.run(CHECK_JOBS)


@pytest.mark.parametrize("name", PAGES)
def test_a_guide_can_be_followed(name):
    follow((ROOT / "docs" / name).read_text())


@pytest.mark.parametrize("commands", [
    "pagein report absent.pagein\necho fine",
    "pagein report absent.pagein | cat\necho fine",
    "pagein report --no-such-option &\nwhile kill -0 $!; do sleep 0.1; done; echo fine",
    "echo something else",
])
def test_a_wrong_guide_is_caught(commands):
    follow("<!-- test: expect fine -->\n```sh\necho fine\n```\n")
    with pytest.raises(AssertionError):
        follow(f"<!-- test: expect fine -->\n```sh\n{commands}\n```\n")
