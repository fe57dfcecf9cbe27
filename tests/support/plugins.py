"""A program that loads libraries when it is told to, and libraries for it."""

import contextlib
import subprocess
from pathlib import Path

from support.programs import fixture, pagein


def plugin(function, *flags):
    return fixture("plugin", "-shared", "-fPIC", f"-DWORK={function}", *flags)


def record_host(*orders, options=(), flags=()):
    """Records the host as it obeys the orders, and returns the recording's path."""
    pagein("record", "-o", "host.pagein", *options, "--", fixture("plugin_host", *flags),
           input="".join(order + "\n" for order in orders))
    return "host.pagein"


class Host(subprocess.Popen):
    def send(self, order):
        self.stdin.write(order + "\n")
        self.stdin.flush()

    def obey(self, order):
        self.send(order)
        assert self.stdout.readline() == "done\n"


@contextlib.contextmanager
def running_host(*options, flags=()):
    """The host under the tool, waiting for orders. It leaves host.pagein."""
    command = ["valgrind", "-q", "--tool=pagein", "--pagein-out=host.pagein",
               *options, fixture("plugin_host", *flags)]
    with Host(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        try:
            host.obey("nothing")
            yield host
            host.stdin.close()
            assert host.wait(60) == 0
        finally:
            host.kill()
            Path(f"/tmp/perf-{host.pid}.map").unlink(missing_ok=True)
