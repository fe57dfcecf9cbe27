"""A bundle is right or `pagein footprint` fails, and no output of it harms another file."""

import os
import pty
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from support.bundles import (Uses, check, every_recorder, footprint, lay_out, local, record,
                             within)
from support.format import pb
from support.programs import PAGEIN, pagein, run, wait_for


def pack(*options, status):
    return pagein("footprint", "run.pagein", "--tar", "a.tar", *options, status=status).stderr


@pytest.mark.parametrize("fault", ["counted loss", "uncounted loss", "unseen uses", "odd path",
                                   "cut short", "gone"])
def test_packing_and_checking_fail_for_a_bundle_that_may_lack_files(fault):
    lay_out({"file": b"x"})
    record("ptrace", "true")
    assert check("--check", "--", "true", status=0)["same"]
    sample = Uses().use("file")
    if fault.endswith("loss"):
        sample.loss(int(fault == "counted loss"), "a buffer was full")
    elif fault == "unseen uses":
        sample.note(file_gap=pb.FileGap(cause=b"a process set up io_uring"))
    elif fault == "odd path":
        sample.use(b"/a" * 300)
    elif fault == "gone":
        os.remove("file")
    sample.save("other.pagein", end=fault != "cut short")
    assert "the bundle" in pack("other.pagein", status=1).splitlines()[-1]
    assert check("other.pagein", "--check", "--", "true", status=1)["same"]
    pack("other.pagein", "--allow-gaps", status=int(fault in ("cut short", "gone")))


def test_packing_fails_for_a_run_that_is_still_being_recorded():
    os.mkfifo("gate")
    with subprocess.Popen([PAGEIN, "record", "--files", "-o", "run.pagein", "--",
                           "cat", "gate"]) as recorder, open("gate", "w"):
        wait_for(lambda: "libc" in pagein("footprint", "run.pagein", status=None).stdout, "notes")
        assert "still being recorded" in pack(status=1)
    assert recorder.returncode == 0
    pack(status=0)


@every_recorder
def test_inputs_that_the_run_changed_fail_the_packing_until_they_are_put_back(recorder):
    names = "appended", "rewritten", "mapped", "cut", "replaced", "chmodded", "removed"
    lay_out({**dict.fromkeys(names, b"old\n"), "same": b"old\n", "output": b"old\n"}, "work")
    shutil.copytree("work", "saved")
    script = """open F, "+<", $_ and <F> for qw(appended rewritten replaced chmodded removed same);
        open F, ">>appended"; print F "new"; open F, ">rewritten"; print F "new\n";
        open F, ">output"; print F "new"; open F, ">draft"; rename "draft", "replaced";
        open F, "+<cut"; truncate F, 1; chmod 0700, "chmodded"; unlink "removed";
        open F, "+<mapped"; open Z, "/dev/zero";
        syscall(0, fileno Z, syscall(9, 0, 4, 3, 1, fileno F, 0), 4) == 4 or die"""
    record(recorder, "perl", "-e", script, cwd="work", output="../run.pagein")

    def changed():
        return {Path(path).name for path, row in local(footprint("run.pagein")).items()
                if row["changed"] == "by the run" or row["status"] == "removed"}

    assert changed() == set(names)
    assert "--allow-changes" in pack(status=1)
    pack("--allow-changes", status=0)
    for name in names:
        assert name in changed()
        shutil.copy2(f"saved/{name}", "work")
    assert changed() == set()
    pack("--dir", "out", status=0)
    assert {within("out", f"work/{name}").read_bytes() for name in names} == {b"old\n"}


def test_a_stand_in_lists_but_does_not_pass_for_the_real_thing():
    lay_out({"data/used": b"1\n", "data/module.py": b"x = 1\n", "data/tool": b"#!/bin/sh\nexit 1\n",
             "data/inner/file": b"x", "data/alias": "used", "data/other": "tool"})
    os.chmod("data/tool", 0o755)
    os.mkfifo("data/pipe")
    script = "ls -p data; cat data/used"
    record("ptrace", "sh", "-c", script)
    assert check("--check", "--", "sh", "-c", script, "--", status=0)["missed"] == []
    pagein("footprint", "run.pagein", "--dir", "out")
    data = within("out", "data")
    assert (data / "alias").read_text() == "1\n"
    for attempt in ("cat module.py", "cat other", "cat pipe", "cat inner/*", "./tool", ". ./tool",
                    "test -f module.py", "echo >>module.py",
                    f"{sys.executable} -c 'import module'"):
        assert run("sh", "-c", attempt, cwd=data, status=None).returncode != 0, attempt


def test_a_stand_in_keeps_its_type_for_a_program_that_goes_by_types():
    lay_out({"data/a": b"1\n", "data/inner/b": b"2\n", "data/link": "a"})
    command = "sh", "-c", "find data -type f | sort; find data -type l"
    record("ptrace", *command)
    assert check("--check", "--dir", "out", "--", *command, status=0)["same"]
    file = within("out", "data/a")
    assert file.stat().st_mode == stat.S_IFREG
    file.chmod(0o400)
    assert "pagein did not pack this file" in file.read_text()


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("words", [
    "--tar input", "--oci ./hard", "--tar soft", "--tar input --exclude input", "--tar .env",
    "--oci result", "--include extra --tar extra/file", "--tar other.pagein", "--tar - >>input",
    "--tar /dev/stdout >>run.pagein", ">>run.pagein", "--json 1<>run.pagein", "--dir -",
    "--tar a --oci ./a", "--tar a --oci to-a", "--tar - --oci /dev/stdout", "--tar a --dir a",
    "--tar empty/a --dir empty", "--oci /dev/stdout --json", "--dir ''"])
def test_no_output_replaces_what_was_not_meant(words):
    lay_out({"input": b"1", "soft": "input", ".env": b"2", "result": b"3", "extra/file": b"4",
             "to-a": "a", "empty": None})
    os.link("input", "hard")
    Uses().save("other.pagein")
    Uses().use("input").use(".env").use("result", "create").save("run.pagein")
    before = snapshot()
    run("sh", "-c", f'"$0" footprint run.pagein {words}', PAGEIN, status=2)
    assert snapshot() == before


def test_an_archive_goes_to_a_pipe_or_over_an_older_one_but_not_to_a_terminal():
    lay_out({"input": b"1", "a": b"older"})
    Uses().use("input").use(".", "list").use("a", "name").save("run.pagein")
    for option in "--tar", "--oci":
        pagein("footprint", "run.pagein", option, "a")
        piped = pagein("footprint", "run.pagein", option, "-", text=False).stdout
        assert piped == Path("a").read_bytes()
    ours, theirs = pty.openpty()
    with open(ours), open(theirs, "w") as terminal:
        assert subprocess.run([PAGEIN, "footprint", "run.pagein", "--tar", "-"], stdout=terminal,
                              check=False).returncode == 2


def test_no_output_appears_unless_all_can_be_written():
    lay_out({"input": b"1", "old": b"old", "empty": None})
    Uses().use("input").save("run.pagein")
    before = snapshot()
    for words in ("--dir new/out --tar old --oci /dev/full", "--dir empty --oci old --tar no/a",
                  "--tar old --dir input", "--tar old --dir input/out"):
        pagein("footprint", "run.pagein", *words.split(), status=1)
        assert snapshot() == before
    inode = os.stat("empty").st_ino
    pagein("footprint", "../run.pagein", "--dir", ".", cwd="empty")
    assert os.stat("empty").st_ino == inode and within("empty", "input").read_bytes() == b"1"
    assert os.listdir("empty") == [Path.cwd().parts[1]]


@pytest.mark.parametrize("folder", ["new", "empty"])
def test_an_interrupted_folder_leaves_nothing(folder):
    """The progress of a large bundle goes to a full pipe, which holds the writer up."""
    lay_out({"empty": None, "input": b"1"})
    os.truncate("input", 1 << 30)
    Uses().use("input").save("run.pagein")
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    os.write(theirs, bytes(1 << 20))
    for end in ours, theirs:
        os.set_blocking(end, True)
    with subprocess.Popen([PAGEIN, "footprint", "run.pagein", "--dir", folder],
                          stderr=theirs) as packer, open(ours, "rb") as said:
        os.close(theirs)
        wait_for(lambda: [*Path().glob("pagein-part-*"), *Path("empty").iterdir()], "a draft")
        packer.terminate()
        said.read()
    assert packer.returncode == -signal.SIGTERM
    assert sorted(map(str, Path().rglob("*"))) == ["empty", "input", "run.pagein"]
