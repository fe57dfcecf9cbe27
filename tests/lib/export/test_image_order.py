"""The order of files for images. mksquashfs and eStargz's converter read the lists themselves."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from support.estargz import prefetched_files
from support.programs import pagein, require, run

ODD_NAMES = ["z z", "#hash", " lead", "back\\slash", "tab\tbed", "end\\", "cr\r", 'quo"te', "é😀",
             "*", "d/*x", "d/a 5", "..dots"]
NOT_UTF8 = os.fsdecode(b"bad\xff")


def content_of(name):
    return random.Random(os.fsencode(name)).randbytes(5000)


def make_root(names):
    for name in names:
        Path("root", name).parent.mkdir(parents=True, exist_ok=True)
        Path("root", name).write_bytes(content_of(name))


def write_plan(*lines):
    Path("plan").write_text("\n".join(["# A comment", "pagein-plan 1", *lines, ""]))


def reads(names):
    return ["read /" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(name)) for name in names]


def export(format, *options, source="plan", **run_options):
    return pagein("export", source, "--format", format, "-o", "list", *options,
                  **run_options).stderr


def order_in_squashfs(names):
    """Makes an image that is not compressed, and finds each file's content in it."""
    result = run(require("mksquashfs"), "root", "image", "-sort", "list", "-noD", "-noF",
                 "-no-fragments", "-noappend", "-quiet", "-no-progress", errors="replace")
    assert result.stderr == ""
    image = Path("image").read_bytes()
    return sorted(names, key=lambda name: image.index(content_of(name)))


def nydus_files():
    """nydus takes this version, absolute paths, and ranges that are pairs of unsigned numbers."""
    document = json.loads(Path("list").read_bytes())
    assert list(document) == ["version", "files"] and document["version"] == "v1"
    assert all(set(file) <= {"path", "ranges"} for file in document["files"])
    return [(file["path"], file.get("ranges")) for file in document["files"]]


def test_a_squashfs_has_the_order_whatever_the_names():
    names, unlisted = [*ODD_NAMES, NOT_UTF8], ["a", "d/*", "d/b", "new\nline"]
    make_root(names + unlisted)
    write_plan("look /a", "list /d", *reads(["new\nline", "d/*", *names, names[0]]))
    assert re.fullmatch(r"pagein: /new\\x0aline and 1 more: left out, .* a newline, .*\n",
                        export("squashfs"))
    assert order_in_squashfs(names + unlisted)[:len(names)] == names
    assert run("unsquashfs", "-cat", "image", "z z", text=False).stdout == content_of("z z")


def test_estargz_fetches_just_the_listed_files_first():
    names = [*ODD_NAMES, "new\nline", "usr/lib/x"]
    make_root([*names, "a", NOT_UTF8])
    Path("root/lib").symlink_to("/usr/lib")
    write_plan(*reads([NOT_UTF8, *names[:-1], "lib/x"]))
    assert re.fullmatch(r"pagein: /bad\\xff: left out, .* not UTF-8\n",
                        export("estargz", "--root", "root"))
    assert prefetched_files("root", Path("list").resolve()) == names


def test_links_are_resolved_within_the_root():
    names = ["usr/lib/z", "usr/lib/y", "usr/lib/x", "a"]
    make_root(names)
    Path("root/lib").symlink_to("/usr/lib")
    Path("root/up").symlink_to("../../../lib/x")
    Path("root/loop").symlink_to("loop")
    Path("root/out").symlink_to("/etc/passwd")
    os.link("root/usr/lib/z", "root/twin")
    write_plan(*reads(["lib/z", "out", "loop", "loop/x", "usr", "usr//lib/./y", "up", "twin",
                       "usr/lib/z", "a/b"]))
    assert export("squashfs", "--root", "root") == (
        "pagein: /out and 4 more: left out, since root has no such regular file\n")
    assert order_in_squashfs(names) == names


def test_files_beyond_the_priorities_still_come_before_the_unlisted():
    make_root(["a", "y", "z"])
    for number in range(32767):
        os.mknod(f"root/{number}")
    write_plan("read /z", *(f"read /{number}" for number in range(32767)), "read /y")
    assert "/32766 and 1 more: given the last of" in export("squashfs")
    assert order_in_squashfs(["a", "y", "z"]) == ["z", "y", "a"]


def test_nydus_has_each_file_once_with_the_ranges_that_it_holds():
    make_root(["b", "a", "whole", "other", "past", *ODD_NAMES])
    write_plan("read /b 4K+4K", "read /a 0+10 8K+4K", "read /b 0+100 50+100", "read /whole 0+1",
               "read /whole", "read /other size=9000 0+1", "read /past 5000+1", "read /gone",
               *reads(ODD_NAMES))
    said = export("nydus", "--root", "root")
    assert nydus_files() == [("/b", [[0, 150], [4096, 904]]), ("/a", [[0, 10]]), ("/whole", None),
                             ("/other", None), *((f"/{name}", None) for name in ODD_NAMES)]
    assert re.fullmatch(r"pagein: /gone: left out.*\npagein: /other: listed whole.*\n"
                        r"pagein: /a and 1 more: the ranges that begin past.*\n", said)
    write_plan("read /a size=5000 4K+4K", "read /b 4K+4K", *reads([NOT_UTF8]))
    assert "not UTF-8" in export("nydus")
    assert nydus_files() == [("/a", [[4096, 904]]), ("/b", [[4096, 4096]])]


def test_a_recording_gives_what_was_read_and_takes_filters():
    Path("data").write_bytes(os.urandom(1 << 16))
    make_root(["z", "a"])
    pagein("record", "--files", "-o", "run", "--", "sh", "-c",
           "cat root/z; dd if=data bs=4k count=1; dd if=data bs=4k skip=2 count=1; cat root/a",
           errors="replace")

    def own_files():
        return [(os.path.relpath(path), ranges) for path, ranges in nydus_files()
                if path.startswith(os.getcwd())]

    export("nydus", source="run")
    data = ("data", [[0, 4096], [8192, 4096]])
    assert own_files() == [("root/z", [[0, 5000]]), data, ("root/a", [[0, 5000]])]
    export("nydus", "--process", "dd", source="run")
    assert own_files() == [data]


@pytest.mark.parametrize("line, options, status, message", [
    ("read /a", ["squashfs", "--until", "1s"], 2, "give --until to `pagein prefetch make`"),
    ("read /a", ["squashfs", "--thread", "1"], 2, "whole processes"),
    ("read /a", ["squashfs", "--root", "plan"], 2, "--root needs a folder"),
    ("read /a", ["folded", "--root", "."], 2, "--root is for squashfs"),
    ("read /a", ["folded"], 2, "plan is a plan"),
    ("read /a", ["estargz", "--root", "."], 1, "--root must be the folder"),
    ("look /a", ["nydus"], 1, "reads no file"),
    ("raed /a", ["nydus"], 1, "in line 3"),
])
def test_a_refusal_names_its_cause_and_keeps_the_older_list(line, options, status, message):
    write_plan(line)
    Path("list").write_text("older")
    assert message in export(*options, status=status)
    assert Path("list").read_text() == "older"
