"""`pagein footprint` for a small real server: what its recording shows, and --check --client."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs_namespaces, needs_root
from support.bundles import (every_recorder, image_parts, lay_out, recording_words, statuses,
                             within)
from support.images import await_server, started
from support.programs import BUILD, PAGEIN, fixture, install_pagein, pagein, run, wait_for
from support.servers import AS_NOBODY, NOBODY


class Site:
    """The server's files, in a working directory that any user can reach."""

    def __init__(self):
        lay_out({"page": b"hello\n", "other": b"hello\n", "logs/requests": b"an old request\n",
                 "logs/errors": b"an old error\n", "state": None, "run": None, "scratch": None})
        shutil.copy(fixture("server"), "server")
        os.chmod(".", 0o755)
        for name in "page", "logs/requests", "logs/errors", "state", "scratch":
            os.chown(name, NOBODY, NOBODY)
            os.chmod(name, 0o700)
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.port = placeholder.getsockname()[1]

    def command(self, *words):
        return ["./server", str(self.port), *words]

    def client(self, name="page"):
        return (f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{self.port} && echo {name} >&3 && "
                "grep hello <&3'")

    def ask(self):
        return run("sh", "-c", self.client(), status=None)

    def record(self, *words, recording=None):
        """The server itself gets the signal that stops it."""
        recording = recording or recording_words("ptrace")
        with started([*recording, *self.command(*words)]) as recorder:
            await_server(recorder, self.ask)
            os.kill(int(Path("state/pid").read_text()), signal.SIGTERM)
            assert recorder.wait(60) == 0

    def check(self, *options, client=None, words=None, status=1):
        result = pagein("footprint", "run.pagein", "--json", *options, "--check", "--client",
                        client or self.client(), *(["--", *self.command(*words)] if words else []),
                        status=status)
        assert os.listdir("scratch") == [] and self.processes() == []
        return {**json.loads(result.stdout), "said": result.stderr}

    def processes(self):
        """The processes of a check, apart from pagein itself and the client."""
        return run("pgrep", "-f", f"{os.getcwd()}/scratch|^./server {self.port} drop",
                   status=None).stdout.split()


@pytest.fixture
def site(monkeypatch):
    needs_root("run a server that drops root")
    needs_namespaces()
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        made = Site()
        monkeypatch.setenv("TMPDIR", f"{folder}/scratch")
        yield made


def missed(verdict):
    return {Path(row["path"]).name: row["status"] for row in verdict["missed"]}


def messages(verdict):
    return {Path(each["source"]).name: each["lines"] for each in verdict["messages"]}


@every_recorder
def test_a_server_that_drops_root_works_in_its_bundle(site, recorder):
    site.record("drop", "socket", recording=recording_words(recorder))
    rows = statuses("run.pagein", "--all")
    assert [rows[name] for name in ("logs/requests", "logs/errors", "run/socket", "run",
                                    "state/pid")] == ["emptied", "emptied", "created", "passage",
                                                      "created"]
    verdict = site.check("--oci", "a.oci", "--dir", "out", status=0)
    assert (verdict["outcome"], verdict["server_status"], verdict["missed"]) == ("passed", 0, [])
    assert f"port {site.port} of the loopback" in verdict["said"]
    assert "background" not in verdict["said"]
    config, _ = image_parts("a.oci")
    assert list(config["ExposedPorts"]) == [f"{site.port}/tcp"] and "User" not in config
    assert [path.read_bytes() for path in within("out", "logs").iterdir()] == [b"", b""]
    assert os.listdir(within("out", "state")) == []


def test_a_failed_check_gives_the_messages_and_the_files(site):
    site.record("drop")
    verdict = site.check("--ready", site.client(), client=site.client("other"))
    assert (verdict["outcome"], missed(verdict)) == ("client-failed", {"other": "unrecorded"})
    assert messages(verdict)["requests"] == ["sent page", "no other"]

    verdict = site.check("--exclude", "state")
    assert (verdict["outcome"], verdict["server_status"]) == ("server-ended", 1)
    assert messages(verdict)["the server"] == ["state/pid: No such file or directory"]
    assert missed(verdict)["state"] == "excluded"

    assert missed(site.check("--owners", "root")) == {"requests": "refused"}
    verdict = site.check("--exclude", "server")
    assert verdict["server_status"] == 127 and "./server" in messages(verdict)["the server"][0]
    assert site.check("--ready", "false", "--timeout", "1s")["outcome"] == "not-ready"


def test_a_variable_is_on_no_command_line(site, monkeypatch):
    site.record("drop")
    monkeypatch.setenv("TOKEN", "hunter2")
    site.check("--env", "TOKEN", status=0, client=f"{site.client()} && cat /proc/*/cmdline >lines")
    lines = Path("lines").read_text()
    assert "--enter-sandbox" in lines and "hunter2" not in lines


def test_no_other_server_can_pass_the_check(site):
    site.record("drop")
    with started(site.command("socket")) as other:
        await_server(other, site.ask)
        assert site.check("--exclude", "logs")["outcome"] == "server-ended"
        assert site.check(status=0)["passed"]
        assert site.check(client="test -S run/socket")["outcome"] == "needs-no-server"
    os.remove("run/socket")
    site.check("--include", "run", words=["drop", "socket"], status=0,
               client=f"{' '.join(AS_NOBODY)} test -S $PAGEIN_ROOT{os.getcwd()}/run/socket && "
                      f"{site.client()}")


@every_recorder
def test_sockets_tell_a_server_from_a_client(recorder):
    script = '''if True:
        import socket, sys
        open("log", "a")
        for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "\\0name"):
            socket.socket(family).bind(address)
        if sys.argv[1] == "udp":
            socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 53))
        if sys.argv[1] == "tcp":
            first, second = socket.socket(socket.AF_INET6), socket.socket()
            first.bind(("::", 443))
            second.bind(("", 80))
            first.listen()
            second.listen()
        '''
    needs_root("make a network namespace")
    lay_out({"log": b"old"})
    kinds = {"none": ("packed", []), "udp": ("emptied", []),
             "tcp": ("emptied", ["80/tcp", "443/tcp"])}
    for kind in ["tcp"] if recorder == "valgrind" else kinds:
        run("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
            *recording_words(recorder), "/usr/bin/python3", "-IS", "-c", script, kind)
        said = pagein("footprint", "run.pagein", "--under", ".", "--oci", "a.oci").stderr
        ports = list(image_parts("a.oci")[0].get("ExposedPorts", []))
        assert (statuses("run.pagein")["log"], ports) == kinds[kind] and "loopback" not in said


def test_the_server_must_stop_on_its_signal(site):
    site.record("drop")
    assert site.check("--stop-signal", "QUIT", words=["drop", "quit"], status=0)["passed"]
    verdict = site.check("--timeout", "12s", words=["drop", "quit"])
    assert (verdict["outcome"], verdict["server_status"]) == ("not-stopped", None)
    verdict = site.check(words=["drop", "sour"])
    assert (verdict["outcome"], verdict["server_status"]) == ("stopped-badly", 3)
    assert "--init" in site.check(words=["drop", "bare"], status=0)["said"]


def test_a_server_that_goes_into_the_background_is_no_container(site):
    site.record("drop", "daemon")
    verdict = site.check("--oci", "a.oci")
    assert (verdict["outcome"], verdict["server_status"]) == ("server-ended", 0)
    assert "left a process in the background" in verdict["said"]
    verdict = site.check("--oci", "a.oci", "--cmd", " ".join(site.command("drop")), status=0)
    assert "background" not in verdict["said"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_check_leaves_no_process(site, number):
    site.record("drop")
    client = f"{site.client()} && touch answered && sleep 100"
    with started([PAGEIN, "footprint", "run.pagein", "--check", "--client", client],
                 stderr=subprocess.DEVNULL) as check:
        wait_for(Path("answered").exists, "the client")
        assert site.processes()
        check.send_signal(number)
        assert check.wait(60) == -number
    if number == signal.SIGINT:
        assert os.listdir("scratch") == [] and site.processes() == []
    wait_for(lambda: not site.processes(), "the end of the server")


def test_a_user_who_is_not_root_packs_and_checks_a_server(site):
    if run(*AS_NOBODY, "unshare", "--map-root-user", "--net", "true", status=None).returncode:
        lacks("user namespaces for a user who is not root")
    shutil.copy(BUILD / "bin/pagein-probe", install_pagein("prefix").parent)
    os.chown(".", NOBODY, NOBODY)
    program = [*AS_NOBODY, "prefix/bin/pagein"]
    site.record(recording=[*program, "record", "--files", "-o", "run.pagein", "--"])
    client = f"[ $(id -u) = {NOBODY} ] && {site.client()}"
    run(*program, "footprint", "run.pagein", "--oci", "a.oci", "--check", "--client", client)
    config, layer = image_parts("a.oci")
    assert config["User"] == str(NOBODY)
    assert layer.getmember(f"{os.getcwd()[1:]}/state").uid == NOBODY
    assert site.check(status=0)["passed"]
    assert site.check("--user", "1")["outcome"] == "server-ended"
    for options in ["--user", "1"], ["--owners", "root", "--user", NOBODY]:
        assert "only root can check" in run(*program, "footprint", "run.pagein", *options,
                                            "--check", "--client", client, status=1).stderr

    os.remove("prefix/bin/pagein-probe")
    checking = *program, "footprint", "run.pagein", "--check", "--client", client
    run(*checking)
    assert "could not be traced" in run(*checking, "--exclude", "state", status=1).stderr


def test_a_file_that_was_prepared_for_the_server_is_packed_empty(site):
    lay_out({"state/pid": b"1", "state/latest": b"an old request"})
    for name in "state/pid", "state/latest":
        os.chown(name, NOBODY, NOBODY)
    os.chown("state", 0, 0)
    os.chmod("state", 0o755)
    site.record("drop")
    site.check("--dir", "out", status=0)
    assert [path.read_bytes() for path in within("out", "state").iterdir()] == [b"", b""]
