import json
import random
from pathlib import Path

import pytest

from support.format import PAGE, Run, pb
from support.programs import ROOT, pagein, require, run
from support.sample_runs import MAIN, fault_run, load_program, report, touch_run


def diff(before, after):
    return json.loads(pagein("diff", before, after, "--json").stdout)


def changes(rows, key):
    return {(row["change"], row[key]) for row in rows}


def data_run(name, pages, base=0x400000, path="/data/table", kind="touch", lost=False):
    made = Run(producer=pb.PRODUCER_VALGRIND if kind == "touch" else pb.PRODUCER_EBPF)
    space = made.process(100, ["app"])
    made.map(space, base, 1000 * PAGE, "r", made.file(path))
    for page in pages:
        made.event(kind, space, base + page * PAGE + 8, "read", tid=100)
    if lost:
        made.loss(5, "the ring was full")
    made.save(name)
    return name


@pytest.mark.parametrize("seed", range(6))
def test_pages_are_the_difference_of_the_sets_wherever_they_are_loaded(seed):
    rng = random.Random(seed)
    old, new = (set(rng.sample(range(200), 80)) for _ in range(2))
    kind = ["touch", "minor"][seed % 2]
    result = diff(data_run("a", old, rng.randrange(1, 1 << 30) * PAGE, "/a/table", kind),
                  data_run("b", new, rng.randrange(1, 1 << 30) * PAGE, "/b/table", kind))
    assert changes(result["pages"], "offset") == (
        {("added", page * PAGE) for page in new - old}
        | {("removed", page * PAGE) for page in old - new})
    assert [(row["old_file"], row["file"]) for row in result["files"]] == [("/a/table", "/b/table")]


def build(program, names, called):
    Path(program).parent.mkdir()
    body = "".join(f"void {name}(void) {{ n++; }}\n" for name in names)
    Path("app.c").write_text(
        f"volatile int n; volatile char big[64][4096] __attribute__((aligned(4096)));\n{body}"
        "void hog(void) { for (int i = 0; i < 64; i++) big[i][0] = 1; }\n"
        f"int main(void) {{ {''.join(f'{name}();' for name in called)} return 0; }}")
    run("gcc", "-O1", "-fno-inline", "-fno-toplevel-reorder", "-falign-functions=4096", "app.c",
        "-o", program)


@pytest.mark.parametrize("mode", [[], ["--functions"]])
def test_a_relinked_build_at_another_path(mode):
    require("valgrind")
    names = [f"f{i}" for i in range(30)]
    build("old/app", names, names[:10])
    build("new/app-2", names[::-1], names[1:10] + ["hog"])
    pagein("record", *mode, "-o", "a", "old/app")
    pagein("record", *mode, "-o", "b", "new/app-2")
    result = diff("a", "b")
    program = str(Path("new/app-2").resolve())
    file, = (row for row in result["files"] if row["file"] == program)
    assert (file["old_file"], file["rebuilt"]) == (str(Path("old/app").resolve()), True)
    functions = [row for row in result["functions"] if row["file"] == program]
    heir = set() if mode else {("changed", "f1")}  # now the first to touch the page of n
    assert changes(functions, "function") == {("added", "hog"), ("removed", "f0")} | heir
    assert changes([row for row in result["pages"] if row["file"] == program], "symbol") == {
        ("added", "hog"), ("removed", "f0")}
    assert not [row for row in result["files"] if row["change"] in ("added", "removed")]
    if not mode:
        assert (functions[0]["function"], functions[0]["memory_pages_after"]) == ("hog", 64)
        assert result["after"]["pages"] == report("b")["totals"]["touched_pages"]
    assert "hog" in pagein("diff", "a", "b").stdout


def test_suffixes_and_library_versions_are_no_change():
    for name, path, symbol in ("a", "/x/libq.so.1.2", "_Z2goi.llvm.123"), \
                              ("b", "/y/libq.so.1.3", "_Z2goi.llvm.456"):
        made = Run()
        space = made.process(100, ["app"])
        file = made.file(path, [(0, 0, PAGE, PAGE, "rx")])
        made.map(space, 0x400000, PAGE, "rx", file)
        made.symbol(file, symbol, 0, 16)
        made.event("touch", space, 0x400000, "exec", ip=0x400000, tid=100)
        made.save(name)
    assert "No file, function or page" in pagein("diff", "a", "b").stdout
    assert changes(diff(data_run("c", []), "b")["functions"], "function") == {("added", "go(int)")}


@pytest.mark.parametrize("after, limit, status", [
    (105, "5", 0), (106, "5", 1), (106, "6%", 0), (101, "0", 1), (50, "0", 0), (101, "0.5", 1),
    (95, "-10", 1), (100, "many", 2), (100, "nan", 2), (100, "", 2), (100, "5%%", 2)])
def test_gate(after, limit, status):
    result = pagein("diff", data_run("a", range(100)), data_run("b", range(after)),
                    "--fail-above", limit, status=status)
    assert bool(result.stderr) == bool(status)


def test_the_gate_does_not_pass_a_run_with_losses():
    words = ["diff", data_run("a", range(9)), data_run("b", range(5), lost=True)]
    assert "ring was full" in pagein(*words).stderr
    assert "cannot vouch" in pagein(*words, "--fail-above", 5, status=1).stderr


def test_kinds_of_run():
    touch_run().save("touches")
    fault_run().save("faults")
    text = ROOT / "tests/samples/pagein.4242"
    assert diff("faults", "faults")["after"] == {
        "peak_resident_bytes": 3 * PAGE,
        "bytes": 3 * PAGE, "pages": 3, "faults": 5, "minor_faults": 2, "major_faults": 3}
    assert diff(text, text)["after"]["pages"] == report(text)["totals"]["touched_pages"] > 0
    assert "in the same way" in pagein("diff", "touches", "faults", status=1).stderr
    assert "absent" in pagein("diff", "touches", "absent", status=1).stderr


def test_a_folders_name_does_not_make_a_program_a_library():
    for name in "old", "new":
        made = Run()
        space, _ = load_program(made, f"/home/a.sort.so.d/{name}")
        made.event("touch", space, MAIN, "exec", ip=MAIN)
        made.save(name)
    assert [(row["old_file"], row["file"]) for row in diff("old", "new")["files"]] == \
        [("/home/a.sort.so.d/old", "/home/a.sort.so.d/new")]
