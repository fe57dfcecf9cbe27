"""Records Debian's nginx, Redis and PostgreSQL as installed, and runs images under runc."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.abilities import lacks, needs_namespaces, needs_root
from support.bundles import recording_words
from support.debian import unpacked
from support.programs import PAGEIN, require, run, wait_for

# This does what the packages' own scripts would do, but within one mount namespace.
INSTALL = r"""
ip link set lo up
mount -t tmpfs tmpfs "$1"
for top in etc usr var; do
    mkdir "$1/$top" "$1/$top-work"
    mount -t overlay -o "lowerdir=/$top,upperdir=$1/$top,workdir=$1/$top-work" overlay /$top
done
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /etc/nginx /var/log/nginx /var/www
for folder in /etc/nginx /var/log/nginx /var/www; do mount -t tmpfs -o mode=755 tmpfs $folder; done
cp -a --remove-destination "$2/etc" "$2/usr" "$2/var" /
ln -s /etc/nginx/sites-available/default /etc/nginx/sites-enabled/
install -D -m 644 /usr/share/nginx/html/index.html /var/www/html/index.nginx-debian.html
for log in /var/log/nginx/access.log /var/log/nginx/error.log; do
    echo "an earlier visitor" >$log; chown www-data:adm $log; chmod 640 $log
done
for user in redis postgres; do id $user || useradd --system --user-group $user; done >&2
for folder in /var/lib/redis /var/log/redis /run/redis /var/lib/database /run/postgresql; do
    mkdir -p $folder; mount -t tmpfs -o mode=750 tmpfs $folder
done
chown -R redis:redis /etc/redis /var/lib/redis /var/log/redis /run/redis
chown postgres:postgres /var/lib/database /run/postgresql
ln -s "$(ls -d "$2"/usr/lib/postgresql/*/bin | sed "s|^$2||")" /usr/lib/postgresql/bin
cd /
TZ=GMT setpriv --reuid postgres --regid postgres --clear-groups \
    /usr/lib/postgresql/bin/initdb --no-sync --locale=C /var/lib/database >&2
echo ready
exec cat
"""
DOCKERS_RIGHTS = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_KILL", "CAP_SETGID",
                  "CAP_SETUID", "CAP_NET_BIND_SERVICE"]
CURL = "curl -fsS --noproxy '*' http://127.0.0.1/"
PSQL = "psql -XAtq -h 127.0.0.1 -U postgres -c"


def as_user(name):
    return ["setpriv", "--reuid", name, "--regid", name, "--init-groups"]


class Server(NamedTuple):
    command: list
    ready: str  # Each of the three shell commands is a client.
    exercise: str
    question: str
    answer: str  # The image's answer to the question has this in it.
    options: list  # `pagein footprint` needs these.


SERVERS = {
    "nginx": Server(["nginx", "-g", "daemon off;"], CURL, CURL, CURL, "Welcome to nginx!", []),
    "Redis": Server(
        [*as_user("redis"), "redis-server", "/etc/redis/redis.conf", "--daemonize", "no"],
        "redis-cli -e ping", "redis-cli -e set kept 41",
        "redis-cli -e incr kept && redis-cli -e save", "42\nOK", ["--data", "/var/lib/redis"]),
    "PostgreSQL": Server(
        [*as_user("postgres"), "/usr/lib/postgresql/bin/postgres", "-D", "/var/lib/database"],
        f"{PSQL} 'select 1'",
        f"{PSQL} 'drop table if exists kept; create table kept as select 41 as n'",
        f"{PSQL} 'create table more as select 1 as n; select sum(n) from (table kept union all "
        "table more) as both_tables'", "42", ["--data", "/var/lib/database"]),
}


class Host:
    """A view of this machine in which the servers are installed. It has a network of its own."""

    def __init__(self, pid):
        self._entering = ["nsenter", "--target", str(pid), "--mount", "--net"]

    def words(self, *command):
        return [*self._entering, f"--wd={os.getcwd()}", "env",
                f"PATH=/usr/sbin:{os.environ['PATH']}", *map(str, command)]

    def run(self, *command, **options):
        return run(*self.words(*command), **options)

    def record(self, server, recorder, stop=signal.SIGTERM):
        """Leaves run.pagein in the working directory. The recorder gets the signal `stop`."""
        words = recording_words(recorder, os.path.abspath("run.pagein"))
        with started(self.words("env", "--chdir=/", *words, *server.command)) as recording:
            await_server(recording, lambda: self.run("sh", "-c", server.ready, status=None))
            self.run("sh", "-c", server.exercise)
            recording.send_signal(stop)
            assert recording.wait(120) == 0

    def footprint(self, *arguments, **options):
        return self.run(PAGEIN, "footprint", "run.pagein", *arguments, **options)


@contextlib.contextmanager
def started(words, **options):
    """Starts a command in a new process group, which is killed if the command outlasts this."""
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def await_server(process, ask):
    wait_for(lambda: process.poll() is not None or ask().returncode == 0, "the server", 120)
    assert process.poll() is None


@contextlib.contextmanager
def installed_servers():
    needs_root("install servers in a mount namespace")
    needs_namespaces()
    if "overlay" not in Path("/proc/filesystems").read_text():
        lacks("the overlay file system")
    for program in "curl", "redis-cli", "psql", "ip":
        require(program)
    packages = unpacked("packages/servers", lambda depends: [
        "nginx", "nginx-common", "redis-server", *depends("postgresql")])
    with tempfile.TemporaryDirectory() as layers, subprocess.Popen(
            ["unshare", "--mount", "--net", "sh", "-ec", INSTALL, "sh", layers, packages],
            env={**os.environ, "PATH": f"/usr/sbin:{os.environ['PATH']}"},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "ready\n"
        yield Host(holder.pid)


def ask_image(image, ready, question):
    """Runs an image under runc, asks it a question, and stops it. Returns the answer."""
    os.mkdir("layout")
    run("tar", "-xf", image, "-C", "layout")
    run(require("umoci"), "unpack", "--image", "layout:latest", "unpacked")
    config = json.loads(Path("unpacked/config.json").read_text())
    process = config["process"]
    process["terminal"] = False
    # umoci grants fewer rights than engines do, and too few to drop root.
    rights = DOCKERS_RIGHTS if process["user"]["uid"] == 0 else []
    process["capabilities"] = dict.fromkeys(["bounding", "effective", "permitted"], rights)
    Path("unpacked/config.json").write_text(json.dumps(config))
    stop = config["annotations"].get("org.opencontainers.image.stopSignal") or "SIGTERM"

    runc = [require("runc"), "--root", os.path.abspath("runc")]
    name, pid_file = f"pagein-test-{os.getpid()}", Path("container.pid").absolute()
    with started([*runc, "run", "--bundle", "unpacked", "--pid-file", pid_file, name]) as container:
        try:
            wait_for(lambda: pid_file.exists() or container.poll() is not None, "the container")
            client = ["nsenter", "--target", pid_file.read_text(), "--net", "sh", "-c"]
            await_server(container, lambda: run(*client, ready, status=None))
            answer = run(*client, question).stdout
            run(*runc, "kill", name, stop)
            assert container.wait(60) == 0
        finally:
            run(*runc, "delete", "--force", name, status=None)
    return answer
