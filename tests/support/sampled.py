"""Runs fixtures/sampled.c under pagein-probe --interval, on this machine or in a guest."""

import contextlib
import re

import pytest

from support.abilities import needs_ebpf, needs_root
from support.probe import PROBE
from support.programs import fixture, wait_for
from support.recorders import start
from support.usages import Growing, rounds_of, swept_rounds

# This many pages are never cleared with clear_refs.
LARGE = 100 << 10
SWEPT_ROUNDS = 7


def huge_kib(pid):
    with open(f"/proc/{pid}/smaps_rollup") as file:
        return int(re.search(r"AnonHugePages: *(\d+)", file.read())[1])


class _Sampled:
    """A subclass has `pid`, `recording`, ask() and catch_up()."""

    def await_rounds(self, count, choose=list, pid=None):
        """Waits until `choose` picks enough of a process's rounds, and returns those."""
        def find():
            self.catch_up()
            rounds = choose(rounds_of(self.recording, pid or self.pid))
            return len(rounds) >= count and rounds
        return wait_for(find, "rounds of samples", timeout=180)

    def await_swept_rounds(self, after_ns=0):
        """The machine may reclaim a page of libc at any time, and this waits out the pause."""
        def choose(rounds):
            later = [each for each in rounds if each.first_ns > after_ns]
            return [each for each in swept_rounds(later, self.ask("sweeps"))
                    if not each.are_files_paused]
        return self.await_rounds(SWEPT_ROUNDS, choose)


class Sampled(_Sampled):
    """The fixture, with the probe attached to it or else running it as its command."""

    def __init__(self, stack, words, interval, attaches, probe_prefix):
        needs_ebpf()
        needs_root("advise the kernel about another process's pages")
        probe = [*probe_prefix, PROBE, "-o", "run", "--interval", interval]
        self.program = stack.enter_context(
            start(*([] if attaches else [*probe, "--"]), fixture("sampled"), *words))
        self.pid, self.child = map(int, self.program.stdout.readline().split()[1:])
        self.probe = self.program
        if attaches:
            self.probe = stack.enter_context(start(*probe, "--tree", "--pid", self.pid))
            stack.callback(self.probe.terminate)
            assert "recording with" in self.probe.stderr.readline()
        self.recording = Growing("run")

    def catch_up(self):
        return self.recording.catch_up()

    def ask(self, line):
        print(line, file=self.program.stdin, flush=True)
        return self.program.stdout.readline()

    def stop(self):
        """Stops the probe that was attached, and returns what else it has said."""
        self.probe.terminate()
        said = self.probe.communicate()[1]
        assert self.probe.returncode == 0, said
        return said


@pytest.fixture(name="sample")
def sample_fixture():
    """Gives a function that starts a Sampled, which ends with the test."""
    with contextlib.ExitStack() as stack:
        def begin(*words, interval="30ms", attaches=True, probe_prefix=()):
            return Sampled(stack, words, interval, attaches, probe_prefix)
        yield begin


class SampledInGuest(_Sampled):
    """The fixture, in a new cgroup at CGROUP. The probe starts with attach()."""

    CGROUP = "/sys/fs/cgroup/sampled"

    def __init__(self, guest, *words):
        self._guest = guest
        self._line_count = 0
        guest.run(f"""mkdir {self.CGROUP}; cd /tmp; rm -f in out run said; mkfifo in; touch out
            sh -c 'echo $$ >{self.CGROUP}/cgroup.procs; cd /disk
                exec sampled {" ".join(words)}' <>in >out &
            """)
        self.pid, self.child = map(int, self._read_line().split()[1:])
        self.recording = Growing("run")

    def _read_line(self):
        self._line_count += 1
        self._guest.run(f"until [ $(wc -l </tmp/out) = {self._line_count} ]; do usleep 20000; done"
                        "; tail -n 1 /tmp/out >/tmp/line")
        return self._guest.fetch("/tmp/line", "line").read_text()

    def attach(self, *target):
        """The fixture is stopped meanwhile, since it would take half of the emulator's time."""
        self._guest.run(f"""cd /tmp; kill -STOP {self.pid}
            pagein-probe -o run --mode tracepoints --interval 200ms \\
                {" ".join(map(str, target))} 2>said &
            echo $! >probe
            until grep -q "recording with" said; do kill -0 $! || {{ cat said; exit 1; }}
                sleep 0.5; done
            kill -CONT {self.pid}""")

    def catch_up(self):
        self._guest.run("usleep 300000; cp /tmp/run /tmp/copy")
        self._guest.fetch("/tmp/copy", "run")
        return self.recording.catch_up()

    def ask(self, line):
        self._guest.run(f"echo {line} >/tmp/in")
        return self._read_line()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._guest.run(f"""kill $(cat /tmp/probe) || true; echo 1 >{self.CGROUP}/cgroup.kill
            while [ -e /proc/$(cat /tmp/probe)/exe ]; do usleep 50000; done
            until rmdir {self.CGROUP}; do usleep 50000; done""")
