"""`pagein footprint`: shaping a bundle, writing it, and checking it."""

import json
import os
import random
import shutil
import stat
import tarfile
from pathlib import Path

import pytest

from support.bundles import Uses, check, footprint, lay_out, local, record, statuses, within
from support.programs import PAGEIN, ROOT, pagein, run

ODD_NAMES = [b"two words", b"new\nline", b"\xff\xfe latin", "é composed".encode(),
             "e\u0301 decomposed".encode(), b"-dash", b"back\\slash", b"x" * 255, b"\x1b[31mred",
             b"/".join([b"long" * 30] * 4)]


def describe(top):
    """All that a bundle must keep of a tree."""
    found, inodes = {}, {}
    for path in sorted(Path(top).rglob("*")):
        status = path.lstat()
        content = (os.readlink(path) if path.is_symlink() else
                   path.read_bytes() if path.is_file() else None)
        name = str(path.relative_to(top))
        found[name] = (status.st_mode, status.st_mtime_ns, content,
                       inodes.setdefault(status.st_ino, name))
    return found


@pytest.fixture
def odd_tree():
    chance = random.Random(3)
    lay_out({name: chance.randbytes(chance.randrange(3000)) for name in ODD_NAMES}, "tree")
    lay_out({"large": chance.randbytes(600000), "empty": b"", "closed/file": b"x", "hollow": None,
             "dangling": "../" + "far" * 60, "odd link": os.fsdecode(b"\xff\xfe latin")}, "tree")
    os.link("tree/large", "tree/twin")
    os.mkfifo("tree/pipe")
    for name, mode in ("large", 0o751), ("empty", 0o400), ("closed", 0o555), ("hollow", 0o1777):
        os.chmod(f"tree/{name}", mode)
    for path in Path("tree").rglob("*"):
        os.utime(path, ns=(0, chance.randrange(10**18)), follow_symlinks=False)
    Uses().use(".").use_tree("tree").save("run.pagein")
    return describe("tree")


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.xz"])
def test_an_archive_keeps_everything_and_is_the_same_each_time(odd_tree, name):
    pagein("footprint", "run.pagein", "--under", "tree", "--tar", name)
    os.mkdir("out")
    run("tar", "-xpf", name, "-C", "out")
    assert describe(within("out", "tree")) == odd_tree
    with tarfile.open(name, "r:" + name[6:]) as archive:
        assert {(member.uid, member.gid, member.uname) for member in archive} == {(0, 0, "")}

    # The folders above have times from no recording, and other tests make files in them.
    sample = Uses().use(".").use_tree("tree")
    for folder in Path.cwd().parents[:-1]:
        sample.use(folder, "search")
    sample.save("run.pagein")
    pagein("footprint", "run.pagein", "--tar", name)
    run(PAGEIN, "footprint", "run.pagein", "--tar", "b" + name,
        env={**os.environ, "LC_ALL": "C", "TZ": "Asia/Tokyo"}, umask=0o077)
    assert Path(name).read_bytes() == Path("b" + name).read_bytes()
    assert name.endswith(".tar") or Path(name).read_bytes()[:8] in (
        b"\x1f\x8b\x08" + bytes(5), b"\xfd7zXZ\0\0\4")


def test_a_folder_keeps_everything_and_replaces_nothing(odd_tree):
    pagein("footprint", "run.pagein", "--dir", "new/out", umask=0o077)
    assert describe(within("new/out", "tree")) == odd_tree
    assert "not empty" in pagein("footprint", "run.pagein", "--dir", "tree", status=1).stderr
    assert describe("tree") == odd_tree


def test_names_stay_text_in_the_list(odd_tree):
    text = pagein("footprint", "run.pagein").stdout
    assert "\x1b" not in text and "new\\x0aline" in text and "\\xff\\xfe latin" in text


def test_shaping():
    lay_out({"lib/a.so": b"a", "lib/b.pyc": b"b", "lib/cache/c": b"c", "library/d": b"d",
             "short": "lib", "extra/e": b"e", "extra/in/f": b"f", "to-extra": "extra"})
    Uses().use_tree("lib").use("library/d").use("short", "follow").save("run.pagein")

    def files(*options):
        rows = local(footprint("run.pagein", *options))
        return " ".join(path for path, row in rows.items() if row["type"] != "folder")

    assert files() == "lib/a.so lib/b.pyc lib/cache/c library/d short"
    assert files("--under", "lib") == files("--under", "short/") == "lib/a.so lib/b.pyc lib/cache/c"
    assert files("--under", "lib/cache", "--under", "library") == "lib/cache/c library/d"
    assert files("--exclude", "*.pyc", "--exclude", "cache/") == "lib/a.so library/d short"
    assert files("--exclude", "*/lib/*") == "library/d short"
    assert files("--exclude", "./library", "--exclude", "lib/cache", "--exclude",
                 os.path.abspath("short/*.so")) == "lib/b.pyc short"
    assert files("--exclude", "../../*.so", "--exclude", "/*.pyc") == "lib/cache/c library/d short"
    said = pagein("footprint", "run.pagein", "--exclude", "lib", "--exclude", "c",
                  "--exclude", "typo").stderr
    assert said.count("matches nothing") == 1 and "'typo'" in said
    assert files("--exclude", "lib*", "--include", "lib/cache/c") == "lib/cache/c short"
    assert files("--under", "library", "--include", "to-extra") == (
        "extra/e extra/in/f library/d to-extra")
    pagein("footprint", "run.pagein", "--exclude", "lib", "--include", "lib/cache/c",
           "--dir", "out")
    assert sorted(describe(within("out"))) == [
        "lib", "lib/cache", "lib/cache/c", "library", "library/d", "short"]
    assert "No such file" in pagein("footprint", "run.pagein", "--include", "no", status=1).stderr
    pagein("footprint", "run.pagein", "--include", "/proc/cpuinfo", status=2)


def test_a_union_sums_and_keeps_what_one_run_made_and_another_needed():
    lay_out({"shared": bytes(1000), "made": b"x", "only": b"y"})
    first = Uses().use("shared").use("shared", "read", io_bytes=300, ranges=[0, 100, 100, 200])
    first.use("made", "create").use("made").save("1.pagein")
    second = Uses().use("shared").use("shared", "read", io_bytes=250, ranges=[50, 250])
    second.use("made").use("only").save("2.pagein")
    assert statuses("1.pagein") == {"shared": "packed"}
    rows = local(footprint("1.pagein", "2.pagein"))
    assert rows == local(footprint("2.pagein", "1.pagein"))
    assert {path: row["changed"] for path, row in rows.items()} == dict.fromkeys(
        ["made", "only", "shared"])
    assert (rows["shared"]["read_bytes"], rows["shared"]["touched_share"]) == (550, 0.4)


def test_why_names_the_process_and_the_way():
    lay_out({"real/file": b"x", "link": "real/file", "unused": b""})
    script = "echo $$; test -e real/file; exec cat link"
    pid = record("valgrind", "sh", "-c", script).stdout.split()[0]
    rows = json.loads(pagein("footprint", "run.pagein", "--why", "link", "--json").stdout)
    assert [(Path(row["path"]).name, row["pid"], row["program"], row["uses"], row["asked"])
            for row in rows] == [("link", int(pid), "cat", ["follow"], "link"),
                                 ("file", int(pid), "sh", ["stat"], "real/file"),
                                 ("file", int(pid), "cat", ["open", "read"], "link")]
    text = pagein("footprint", "run.pagein", "--why", "/lib64/ld-linux-x86-64.so.2").stdout
    assert "is packed" in text and "interpret" in text
    assert "no recorded process" in pagein("footprint", "run.pagein", "--why", "unused",
                                           status=1).stderr


def test_a_program_that_is_installed_twice_is_packed_once():
    content = bytes(100000)
    names = "a", "copy", "data", "linked", "newer", "private"
    lay_out({**dict.fromkeys(names, content), "other": content[1:] + b"x"}, "tree")
    os.link("tree/linked", "tree/linked too")
    os.chmod("tree/private", 0o700)
    sample = Uses()
    for path in Path("tree").iterdir():
        os.utime(path, (0, 2 if path.name == "newer" else 1))
        sample.use(path, "open" if path.name in ("data", "linked too") else "execute")
    sample.save("run.pagein")
    pagein("footprint", "run.pagein", "--dir", "out")
    expected = describe("tree")
    assert describe(within("out", "tree")) == {**expected, "copy": expected["a"]}


def test_an_image_refuses_a_name_that_would_remove_a_file():
    lay_out({"tree/.wh.file": b"x", "tree/file": b"x"})
    Uses().use_tree("tree").save("run.pagein")
    words = "footprint", "run.pagein", "--oci", "a.oci"
    assert "/.wh.file" in pagein(*words, status=1).stderr and not Path("a.oci").exists()
    pagein(*words, "--exclude", ".wh.*")


def test_changes_are_reported():
    names = "same", "grown", "touched", "gone", "chmodded"
    lay_out({**dict.fromkeys(names, b"x"), "link": "same", "folder/file": b"x", "other/file": b"y"})
    sample = Uses()
    for name in *names, "link", "folder", "folder/file":
        sample.use(name)
    sample.save("run.pagein")
    before = os.stat("grown")
    Path("grown").write_bytes(b"xx")
    os.utime("grown", ns=(0, before.st_mtime_ns))
    os.utime("touched", (1, 1))
    os.chmod("chmodded", 0o700)
    os.remove("gone")
    os.remove("link")
    shutil.rmtree("folder")
    lay_out({"link": "grown", "folder": "other"})
    rows = local(footprint("run.pagein"))
    assert {path: row["changed"] or row["status"] for path, row in rows.items()} == {
        "same": "packed", "grown": "since", "touched": "since", "chmodded": "since",
        "link": "since", "folder": "since", "gone": "missing", "folder/file": "missing"}
    said = pagein("footprint", "run.pagein", "--dir", "out", status=1).stderr
    assert "/grown has changed" in said and "/gone is gone" in said and "/same" not in said
    assert within("out", "grown").read_bytes() == b"xx"


def test_another_hosts_files_come_from_the_sysroot_alone():
    lay_out({"root/etc/passwd": b"theirs", "root/escape": os.path.abspath("outside"),
             "root/up": "../outside", "outside/file": b"ours", "victim": None})
    sample = Uses(host=b"elsewhere")
    regular, link = stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777
    for path in (b"/etc/passwd", b"/escape/file", b"/up/file", b"/../outside/file", b"outside/file",
                 b"/etc/../../outside/file", b"//etc/passwd", b"/etc/passwd\0/x", b"",
                 b"/a" * 300):
        sample.use(path, mode=regular)
    # Stand-ins come from the recording alone: a link, and then a file behind it.
    sample.use(b"/etc/trap", "name", mode=link, target=os.fsencode(os.path.abspath("victim")))
    sample.use(b"/etc/trap/planted", "name", mode=regular).save("run.pagein")

    assert "/etc/passwd" in footprint("run.pagein")
    for option in "--tar", "--dir", "--oci":
        assert "--sysroot" in pagein("footprint", "run.pagein", option, "out", status=1).stderr
    words = "footprint", "run.pagein", "--sysroot", "root", "--dir", "out", "--tar", "a.tar"
    for path in "/escape/file", "/up/file", "/../outside/file":
        assert "cannot include" in pagein(*words, "--include", path, status=1).stderr
    result = pagein(*words, status=1)
    assert "some paths are ignored" in result.stderr
    assert {name: facts[2] for name, facts in describe("out").items()} == {
        "etc": None, "etc/passwd": b"theirs", "escape": os.path.abspath("outside"),
        "up": "../outside"}
    with tarfile.open("a.tar") as archive:
        assert sorted(archive.getnames()) == sorted(describe("out"))
    assert (os.listdir("victim"), os.listdir("outside")) == ([], ["file"])


@pytest.mark.parametrize("seed", range(3))
def test_random_notes_reach_nothing_outside_the_root_or_the_output(seed):
    chance = random.Random(seed)
    outside = os.path.abspath("outside")
    lay_out({"outside/a": b"ours", "outside/b/a": b"ours", "root/a/a": b"theirs", "root/b": outside,
             "root/a/b": "../../outside", "root/c/c/a": b"theirs"})
    before, sample = describe("outside"), Uses(host=b"elsewhere")

    def path():
        return "/".join(chance.choices(["a", "b", "c", "..", ""], [4, 4, 4, 1, 1],
                                       k=chance.randint(1, 4))).encode()

    def number():
        return chance.choice([0, 1, 4096, 2**63, 2**64 - 1])

    sample.use(b"/a/a")
    for _ in range(150):
        sample.use(b"/" + path(), chance.choice([chance.randrange(20), "name", "name"]),
                   mode=chance.choice([0, 0o100644, 0o40755, 0o120777, 0o60666, 2**32 - 1]),
                   target=chance.choice([b"", outside.encode(), path()]), size_bytes=number(),
                   modified_ns=number(), io_bytes=number(), error=chance.randrange(200),
                   ranges=[number() for _ in range(chance.randrange(5))])
    sample.save("run.pagein")
    for options in ["--all"], ["--all", "--sysroot", "root", "--dir", "out", "--json"]:
        result = pagein("footprint", "run.pagein", *options, status=None)
        assert result.returncode in (0, 1) and "cannot write" not in result.stderr, result.stderr
    assert describe("outside") == before
    contents = {facts[2] for facts in describe("out").values() if stat.S_ISREG(facts[0])}
    assert contents == {b"theirs"}


def test_a_users_set_user_id_program_does_not_become_roots():
    lay_out({"program": b"x"})
    if os.getuid() == 0:
        os.chown("program", 1000, 1000)
    os.chmod("program", 0o6755)
    Uses().use("program").save("run.pagein")
    said = pagein("footprint", "run.pagein", "--tar", "a.tar").stderr
    assert "/program is packed without its set-id bit" in said
    with tarfile.open("a.tar") as archive:
        program = archive.getmembers()[-1]
    assert (program.mode, program.uid) == (0o755, 1000 if os.getuid() == 0 else 0)


def test_check_compares_and_names_what_is_missed(monkeypatch, tmp_path_factory):
    lay_out({"data/used": b"1\n", "data/listed": b"2\n", "unrecorded": b"3\n"})
    script = "ls data; cat data/used; echo warning >&2; exit 4"
    record("valgrind", "sh", "-c", script, status=4)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("scratch")))
    assert check("--check", "--", "sh", "-c", script, status=0) == {
        "same": True, "exit_status": 4, "differences": [], "missed": []}

    def missed(verdict):
        return {Path(row["path"]).name: row["status"] for row in verdict["missed"]}

    verdict = check("--exclude", "used", "--check", "--", "cat", "data/used", "data/listed",
                    "unrecorded", status=1)
    assert missed(verdict) == {"used": "excluded", "listed": "name", "unrecorded": "unrecorded"}
    assert [(row["what"], row["outside"]) for row in verdict["differences"]] == [
        ("exit status", "0"), ("stdout, line 1", "1"), ("stderr, line 1", None)]
    assert missed(check("--check", "--", "uname", status=1))["uname"] == "unrecorded"
    text = pagein("footprint", "run.pagein", "--check", "--", "cat", "data/listed", status=1).stdout
    assert "Not the same" in text and os.path.abspath("data/listed") in text
    assert os.listdir(os.environ["TMPDIR"]) == []


def test_a_failed_write_is_reported_and_keeps_the_old_file(odd_tree):
    for option in "--tar", "--oci":
        assert "No space left" in pagein("footprint", "run.pagein", option, "/dev/full",
                                         status=1).stderr
    Path("old").write_text("old")
    for option, name in ("--tar", "old"), ("--oci", "old"), ("--dir", "out"):
        result = run("sh", "-c", 'trap "" XFSZ; ulimit -f 100; exec "$@"', "sh", PAGEIN,
                     "footprint", "run.pagein", option, name, status=1)
        assert "File too large" in result.stderr
    assert Path("old").read_text() == "old"
    assert sorted(os.listdir()) == ["old", "run.pagein", "tree"]


@pytest.mark.parametrize("words, status, part", [
    (["--check"], 2, "needs a command"), (["--why", "x", "--tar", "a"], 2, "--why"),
    (["--tar", "run.pagein"], 2, "overwrite an input"),
    (["--tar", "a", "--oci", "a"], 2, "a file each"),
    (["--tar", "-", "--json"], 2, "standard output"), (["--sysroot", "no"], 2, "needs a folder"),
    ([ROOT / "tests/samples/pagein.4242"], 1, "pagein record --files"),
    (["--tar", "no/a"], 1, "no/a")])
def test_mistakes_are_named(words, status, part):
    Uses().save("run.pagein")
    assert part in pagein("footprint", "run.pagein", *words, status=status).stderr
