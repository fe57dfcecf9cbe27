"""What every command does with the file that -o names."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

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
