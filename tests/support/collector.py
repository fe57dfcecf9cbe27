"""Starts a real collector, whose keys are in the test's own home.

    with Collector() as collector:
        pagein("record", "--host", collector.host, "--", "true")
        rows = events(collector.url())
        source = collector.push("demo.pagein")

Leaving the block stops it with SIGTERM, and checks that it ended well.
"""

import json
import re
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from support.programs import BUILD, pagein, wait_for

COLLECTOR = BUILD / "bin/pagein-collector"


class Collector:
    """`prefix` goes before its command line, as ("ip", "netns", "exec", "NAME") would."""

    def __init__(self, *options, listen="127.0.0.1:0", data=None, prefix=(), env=None):
        folder = Path(tempfile.mkdtemp(prefix="collector-", dir=Path.home()))
        self.data = Path(data or folder / "data").absolute()
        self.options, self.prefix, self.env = options, prefix, env
        self.host = listen
        self._log = folder / "log"
        self.process = None
        self.start()

    def start(self):
        """After stop() or kill(), it comes back on the same port."""
        with self._log.open("a") as log:
            self._earlier_log = self.log()
            self.process = subprocess.Popen(
                [*map(str, self.prefix), COLLECTOR, "--listen", self.host, "--data", self.data,
                 *map(str, self.options)],
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True,
                env=self.env)
        with self.process.stdout as output:
            line = re.fullmatch(r"listening on (.*:(\d+))\n", output.readline())
        assert line, self.log()
        self.host, self.port = line[1], int(line[2])

    def stop(self):
        is_frozen = self.process.poll() is None and \
            ") T " in Path(f"/proc/{self.process.pid}/stat").read_text()
        self.process.terminate()
        # A SIGCONT that came while it exits would cancel the stop that LeakSanitizer waits for.
        if is_frozen:
            self.process.send_signal(signal.SIGCONT)
        assert self.process.wait(60) == 0, self.log()

    def kill(self):
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        try:
            if self.process.returncode is None:
                self.stop()
        finally:
            self.process.kill()

    def log(self):
        """All that it has written to stderr."""
        return self._log.read_text()

    def url(self, run="last"):
        return f"pagein://{self.host}/{run}"

    def runs(self, *options):
        return json.loads(pagein("runs", "--host", self.host, "--json", *options).stdout)

    def push(self, path):
        """Returns the run's SOURCE."""
        return pagein("push", path, "--host", self.host).stdout.strip()

    def fetch(self, path):
        """A page of the HTTP port, which the options must open: "--metrics", "127.0.0.1:0"."""
        roots = wait_for(lambda: re.findall(r"metrics on (http://.*)/metrics",
                                            self.log().removeprefix(self._earlier_log)),
                         "the metrics port")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(roots[-1] + path, timeout=60) as response:
            return response.read().decode()

    def metrics(self):
        return {name.removeprefix("pagein_"): float(value) for name, value in
                (line.split() for line in self.fetch("/metrics").splitlines() if line[0] != "#")}
