"""What the Valgrind tool, eBPF and ptrace record of a command's files."""

import os
import random
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs_perf_events
from support.bundles import every_recorder, footprint, lay_out, local, record, recording_words
from support.file_user import check_known_uses, lay_out_tree
from support.format import read
from support.probe import PROBE
from support.programs import BUILD, PAGEIN, fixture, pagein, require, run
from support.tool import TOOL, both_architectures


@every_recorder
@both_architectures
def test_each_kind_of_use_is_recorded(recorder, bits):
    lay_out_tree()
    program = fixture("file_user", bits, "-D_FILE_OFFSET_BITS=64")
    record(recorder, program)
    rows = footprint("run.pagein", "--all")

    check_known_uses(rows, recorder)
    assert (rows["data/log"]["changed"], rows["data/parts"]["changed"]) == ("by the run", None)
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", program).stdout)[1]
    assert "execute" in rows[str(program)]["uses"]
    for interpreter in loader, "/bin/sh":
        assert "interpret" in rows[os.path.realpath(interpreter)]["uses"]
    foreign = f"/valgrind|vgpreload|^/usr/lib/debug|^run.pagein|^{re.escape(str(BUILD))}"
    assert [path for path in rows if re.search(foreign, path)] == []


@every_recorder
def test_random_paths_lead_to_the_same_files_in_the_bundle(recorder):
    """The kernel is the oracle: each file has a size of its own, which stat() tells."""
    chance = random.Random(9)
    names = ["a", "b", "c", "d", "e"]

    def wander(length):
        return "/".join(chance.choices(names + [".", "..", ""], [3] * 5 + [1, 2, 1], k=length))

    top = Path("1/2/3/4/top").absolute()
    folders = [top]
    top.mkdir(parents=True)
    for folder in folders:
        for name in names:
            kind = chance.random()
            if kind < 0.3 and len(folders) < 40 or len(folders) < 3:
                folders.append(folder / name)
                folders[-1].mkdir()
            elif kind < 0.6:
                (folder / name).write_bytes(bytes(chance.randrange(1, 5000)))
            else:
                start = chance.choice(["./", "./", f"{chance.choice(folders)}/"])
                (folder / name).symlink_to(start + wander(chance.randint(1, 2)))
    paths = ["./" + wander(chance.randint(1, 5)) for _ in range(4000)]
    options = {"input": "\n".join(paths) + "\n", "cwd": top}
    program = fixture("file_user", "-static")
    sizes = record(recorder, program, "sizes", output=Path("run.pagein").absolute(),
                   **options).stdout
    reached = {os.path.realpath(top / path)
               for path, size in zip(paths, sizes.split()) if size != "0"}
    rows = footprint("run.pagein", "--dir", "bundle", "--under", top)
    assert len(reached) > 10 and len([row for row in rows.values() if row["type"] == "link"]) > 10
    assert reached <= {row["path"] for row in rows.values()}

    # Put the bundle's tree in the place of the real one.
    top.rename(top.with_name("real"))
    Path(f"bundle{top}").rename(top)
    assert run(program, "sizes", **options).stdout == sizes


@every_recorder
def test_what_is_used_in_a_renamed_folder_is_packed_under_its_old_name(recorder):
    tree = {"old/read": b"1", "old/unused": b"2", "old/inner/deep": b"3", "old/listed/name": b"4"}
    lay_out(tree, "work")
    script = """rename "old", "between"; rename "between", "new"; rename "new/inner", "out";
        open F, $_ or die for "new/read", "out/deep", ">new/made"; opendir D, "new/listed";
        readdir D or die"""
    record(recorder, "perl", "-e", script, cwd="work", output="../run.pagein")
    shutil.rmtree("work")
    lay_out(tree, "work")
    pagein("footprint", "run.pagein", "--under", "work", "--dir", "bundle")
    top = Path(f"bundle{os.getcwd()}/work")
    assert {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*")
            if path.is_file()} == {"old/read": b"1", "old/inner/deep": b"3"}
    assert os.listdir(top / "old/listed") == ["name"]


@pytest.mark.parametrize("recorder", ["ebpf", "ptrace"])
@both_architectures
def test_a_change_of_folder_is_followed_from_where_it_began(recorder, bits):
    """Each step passes a link that lies only in the folder that the step leaves."""
    links = {"start": "here", "here/forth": "../there", "there/back": "../here",
             "here/aside": "../side", "side/threaded": "../after", "after/unshared": "../here",
             "after/forked": "../there", "after/last": "../side"}
    lay_out(links)
    record(recorder, fixture("wanderer", bits))
    assert not read("run.pagein").notes("file_gap")
    rows = local(footprint("run.pagein", "--all"))
    assert {path for path, row in rows.items() if "follow" in row["uses"]} == set(links)
    assert {path for path, row in rows.items() if "enter" in row["uses"]} == \
        {"here", "there", "side", "after", "after/brief"}


@every_recorder
def test_redirected_streams_are_the_callers_business(recorder):
    lay_out({"input": b"text\n"})
    run("sh", "-c", '"$@" <input >output', "sh", *recording_words(recorder),
        "cat", "-", "/dev/stdin")
    assert Path("output").read_text() == "text\ntext\n"
    assert local(footprint("run.pagein", "--all")) == {}


def test_a_user_without_privileges_gets_it_all_from_ptrace():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        probe = shutil.copy(PROBE, folder)
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
        run(probe, "--files", "-o", "run.pagein", "--", "cat", "/etc/passwd", cwd=folder, **user)
        row = footprint(f"{folder}/run.pagein")["/etc/passwd"]
    assert row["read_bytes"] == os.path.getsize("/etc/passwd")


@pytest.mark.parametrize("words", [
    [PAGEIN, "record", "--no-files"], [PAGEIN, "record", "--native", "--no-files"],
    [PAGEIN, "record", "--functions"], [PROBE, "--mode", "perf"]], ids=lambda words: words[-1])
def test_a_run_without_file_notes_lists_its_mappings_and_does_not_pack(words):
    if "--native" in words or "perf" in words:
        needs_perf_events()
    run(*words, "-o", "run.pagein", "--", "cat", "/etc/passwd")
    assert not read("run.pagein").notes("file_use")
    result = pagein("footprint", "run.pagein")
    assert "libc.so" in result.stdout and "passwd" not in result.stdout
    assert "only those that it mapped" in result.stderr
    assert "--files" in pagein("footprint", "run.pagein", "--tar", "a.tar", status=1).stderr
    assert not Path("a.tar").exists()


def test_what_cannot_be_seen_is_said():
    run(*TOOL, "--pagein-out=run.pagein", "sh", "-c", "/bin/true; :")
    assert "a program ran outside Valgrind" in pagein("footprint", "run.pagein").stderr
    record("valgrind", "sh", "-c", "/bin/true; :")
    assert pagein("footprint", "run.pagein").stderr == ""
    record("ptrace", "test", "-e", "/proc/self/root/etc/passwd")
    assert "through /proc/self" in pagein("footprint", "run.pagein").stderr
    if run(require("unshare"), "-r", "true", status=None).returncode != 0:
        lacks("the right to make user namespaces")
    record("ptrace", "unshare", "-r", "--root=/", "true")
    assert "changed its root" in pagein("footprint", "run.pagein").stderr
