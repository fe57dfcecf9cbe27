"""What every command does with the file that -o names."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.format import read
from support.programs import PAGEIN, pagein, run, wait_for
from support.sample_runs import touch_run

EXPORT = ["export", "run", "--format", "callgrind", "-o"]


@pytest.fixture
def content():
    touch_run(calls=True).save("run")
    text = pagein(*EXPORT, "-").stdout
    assert text.startswith("# callgrind")
    return text


@pytest.mark.parametrize("words", ["run -o ./run", "run -o soft", "hard -o run", "- -o run <run",
                                   "run -o - >>run"])
@pytest.mark.parametrize("command", ["pull", "export --format callgrind"])
def test_an_input_is_never_written(command, words):
    before = Path(touch_run(calls=True).save("run")).read_bytes()
    os.symlink("run", "soft")
    os.link("run", "hard")
    assert "would overwrite" in run("sh", "-c", f'"$0" {command} {words}', PAGEIN, status=2).stderr
    assert Path("run").read_bytes() == before


def test_a_failed_write_leaves_the_old_file(content):
    Path("out").write_text("old")
    result = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh", PAGEIN, *EXPORT, "out",
                 status=1)
    assert "cannot write out: File too large" in result.stderr
    assert (Path("out").read_text(), sorted(os.listdir())) == ("old", ["out", "run"])
    assert "No space left" in pagein(*EXPORT, "/dev/full", status=1).stderr
    assert "No such file" in pagein(*EXPORT, "none/out", status=1).stderr


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_and_modes_are_kept(content, link):
    Path("out").touch(0o640)
    link("out", "link")
    pagein(*EXPORT, "link")
    assert (Path("out").read_text(), os.stat("out").st_mode & 0o777) == (content, 0o640)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_only_the_old_file(ending):
    start = Path(touch_run().save("run", end=False)).read_bytes()
    Path("out").write_text("old")
    command = ["env", "--default-signal", PAGEIN, "export", "-", "--format=perfetto", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as export:
        export.stdin.write(start)
        export.stdin.flush()
        files = f"/proc/{export.pid}/fd"
        wait_for(lambda: f"{Path.cwd()}/" in run("ls", "-l", files, status=None).stdout, "-o")
        export.send_signal(ending)
        assert export.wait() == -ending
    assert (Path("out").read_text(), sorted(os.listdir())) == ("old", ["out", "run"])


def test_a_new_file_may_have_the_longest_name_and_follows_the_umask(content):
    name = "n" * 255
    pagein(*EXPORT, name, umask=0o027)
    assert (Path(name).read_text(), os.stat(name).st_mode & 0o777) == (content, 0o640)


def shell(script, **options):
    return run("sh", "-c", script, PAGEIN, **options)


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize("command", ["pull", "pull --follow", "export --format callgrind"])
def test_a_stream_is_written_where_it_stands(command, name):
    touch_run(calls=True).save("run")
    shell(f'"$0" {command} run -o alone')
    Path("log").write_bytes(b"before\n")
    shell(f'{{ "$0" {command} run -o {name}; echo after; }} >>log')
    assert Path("log").read_bytes() == b"before\n" + Path("alone").read_bytes() + b"after\n"
    assert not Path("-").exists()


@pytest.mark.parametrize("words", ["-o - >&-", "-o /dev/stdout >&-", "-o - <&- >&-",
                                   "-o /dev/fd/3"])
@pytest.mark.parametrize("command", ["pull", "export --format callgrind"])
def test_a_closed_descriptor_is_not_taken_for_the_source(command, words):
    before = Path(touch_run(calls=True).save("run")).read_bytes()
    result = shell(f'"$0" {command} run {words}', status=None)
    assert result.returncode in (1, 2) and "cannot write" in result.stderr
    assert Path("run").read_bytes() == before


def test_messages_do_not_land_in_the_output_when_stderr_is_closed():
    cut = Path(touch_run().save("run", end=False)).read_bytes()
    shell('"$0" pull - -o copy <run 2>&-', status=1)
    assert Path("copy").read_bytes() == cut


VALUABLE = {"program": Path("/bin/true").read_bytes(), "script": b"#!/bin/sh\n",
            "perf": b"PERFILE2" + bytes(96), "key": b"[pagein key]\nversion=1\n",
            "library": b"!<arch>\n" + bytes(60), "database": b"SQLite format 3\0" + bytes(84)}


@pytest.mark.parametrize("kind", VALUABLE)
@pytest.mark.parametrize("command", ["pull", "pull --follow", "export --format callgrind"])
def test_a_valuable_file_of_another_kind_is_kept(command, kind):
    touch_run(calls=True).save("run")
    Path("out").write_bytes(VALUABLE[kind])
    assert "would overwrite" in shell(f'"$0" {command} run -o out', status=2).stderr
    assert Path("out").read_bytes() == VALUABLE[kind]


def test_only_a_recording_replaces_a_recording(content):
    other = Path(touch_run().save("other")).read_bytes()
    assert "would overwrite a recording" in pagein(*EXPORT, "other", status=2).stderr
    assert Path("other").read_bytes() == other
    pagein("pull", "run", "-o", "other")
    assert Path("other").read_bytes() == Path("run").read_bytes()
    assert os.stat("other").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["pull", "export --format callgrind"])
@pytest.mark.parametrize("link", ["true", "ln out other-name"])
def test_a_failed_write_leaves_a_file_whatever_its_names(command, link):
    touch_run(calls=True).save("run")
    Path("out").write_text("old")
    shell(f'{link}; trap "" XFSZ; ulimit -f 0; exec "$0" {command} run -o out', status=1)
    assert Path("out").read_text() == "old"


def test_a_link_that_leads_nowhere_gets_its_file_only_on_success(content):
    os.symlink("target", "link")
    shell('trap "" XFSZ; ulimit -f 0; exec "$0" export run --format callgrind -o link', status=1)
    assert not Path("target").exists()
    pagein(*EXPORT, "link")
    assert Path("link").is_symlink() and Path("target").read_text() == content


@pytest.mark.parametrize("mode", ["", "--files", "--functions"])
@pytest.mark.parametrize("words", [
    "-o app -- ./app", "-o app -- app", "-o notes -- sh -c 'cat <notes; touch ran'",
    "-o old.pagein -- touch ran old.pagein", "-o old.pagein -- env A=old.pagein touch ran",
    "-o old.pagein -- touch ran <old.pagein", "-o old.pagein -- touch ran >>old.pagein",
])
def test_a_recorder_replaces_nothing_that_the_command_may_need(mode, words):
    touch_run().save("old.pagein")
    Path("notes").write_text("keep")
    Path("app").write_text("#!/bin/sh\ntouch ran\n")
    os.chmod("app", 0o755)
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    result = shell(f'PATH=.:$PATH; "$0" record {mode} {words}', status=None)
    assert result.returncode != 0 and "name another file" in result.stderr
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


@pytest.mark.parametrize("mode", ["", "--files", "--functions"])
@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_recording_on_standard_output_is_kept_apart_from_the_commands(mode, name):
    result = shell(f'"$0" record {mode} -o {name} -- echo some words | cat >run')
    assert result.stderr == "some words\n" and os.listdir() == ["run"]
    assert read("run").header.command == [b"echo", b"some", b"words"]
    pagein("pull", "run", "-o", "copy")


def test_a_databases_log_is_kept_even_while_it_is_empty():
    touch_run().save("run")
    Path("store.db").write_bytes(VALUABLE["database"])
    Path("store.db-wal").touch()
    assert "would overwrite a database" in pagein("pull", "run", "-o", "store.db-wal",
                                                  status=2).stderr
