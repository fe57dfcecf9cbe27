"""A function of the Code tab opens its source, with the touches or faults of each line."""

import os
import shutil
from pathlib import Path

from support.abilities import needs_ebpf
from support.programs import ROOT, pagein, run
from support.window import Window

SOURCE = Path("src/two_loops.c")


def record(*flags):
    """The source is named to the compiler by a relative path, as most builds do."""
    SOURCE.parent.mkdir()
    shutil.copy2(ROOT / "tests/fixtures/two_loops.c", SOURCE)
    run("gcc", "-O1", *flags, SOURCE, "-o", "loops")
    pagein("record", "--stacks", 8, "-o", "run.pagein", "--", "./loops")
    return Path("run.pagein").absolute()


def line_of(words):
    lines = (ROOT / "tests/fixtures/two_loops.c").read_text().splitlines()
    return next([str(number), " " + line] for number, line in enumerate(lines, 1) if words in line)


def open_fill(window):
    window.activate(window.wait(lambda: [row for row in window.rows("Code")
                                         if row["cells"][-2] == "fill"], "the function")[0])
    window.wait_for_text("fill in loops")


def reopen_fill(window):
    window.press("Escape")
    open_fill(window)


def climb_to(window, leaf, function):
    """Goes down the flame graph's heaviest stack to its leaf, and then up to a function."""
    window.press(*["Down"] * 30)
    focus = window.wait_for_description("Flame graph", leaf)
    while not focus.startswith(function):
        window.press("Up")
        focus = window.wait(lambda: (now := window.find("Flame graph")["description"]) != focus
                            and now, "a caller")


def wait_for_counts(window, wanted):
    window.wait(lambda: [row for row in window.cells("Source lines") if row[0]] == wanted, wanted)


def test_lines_have_their_counts_from_the_table_and_from_the_flame_graph(monkeypatch):
    recording = record("-g")
    monkeypatch.chdir(Path.home())
    with Window(recording, "--view", "code") as window:
        open_fill(window)
        wait_for_counts(window, [["30", *line_of("the first <loop>")],
                                 ["70", *line_of("the second loop")]])
        window.wait_for_text("100 first touches over the whole run")
        assert not [text for text in window.texts() if "newer" in text or "cannot" in text]

        window.press("Escape")
        x, y, _, _ = window.find("Flame graph")["box"]
        window.click(x + 20, y + 15)
        climb_to(window, "fill in loops", "main in loops")
        window.press("Return")
        window.wait(lambda: ["100", *line_of("the call")] in window.cells("Source lines"),
                    "the line that calls")


def test_a_source_that_is_newer_missing_or_unfit_is_said_to_be():
    recording = record("-g")
    os.utime(SOURCE, (Path("loops").stat().st_mtime + 10,) * 2)
    # GIO leaks when its file dialog looks up a file's type.
    with Window(recording, "--view", "code", LSAN_OPTIONS="detect_leaks=0") as window:
        open_fill(window)
        window.wait_for_text(f"This file is newer than {Path('loops').absolute()}")

        def make_huge():
            SOURCE.touch()
            os.truncate(SOURCE, 9 << 20)

        for spoil, words in [(lambda: None, "No such file"),
                             (lambda: os.mkfifo(SOURCE), "not a regular file"),
                             (make_huge, "larger than 8 MiB"),
                             (lambda: SOURCE.symlink_to("/dev/zero"), "not a regular file"),
                             (lambda: SOURCE.write_bytes(b"a\0b"), "not text"),
                             (lambda: SOURCE.write_bytes(b"\xff\n"), "past the end")]:
            SOURCE.unlink(missing_ok=True)
            spoil()
            reopen_fill(window)
            window.wait_for_text(words)
            wait_for_counts(window, [["30", line_of("the first <loop>")[0], " "],
                                     ["70", line_of("the second loop")[0], " "]])

        window.click_on(window.find("Choose the file…"))
        window.choose_file("Choose the source", ROOT / "tests/fixtures/two_loops.c")
        wait_for_counts(window, [["30", *line_of("the first <loop>")],
                                 ["70", *line_of("the second loop")]])


def test_a_binary_without_lines_and_another_build_each_say_how_to_get_them():
    recording = record()
    with Window(recording, "--view", "code") as window:
        open_fill(window)
        assert "Build it with -g" in window.wait_for_text("has no line table")
    run("gcc", "-g", "-DSECOND_PAGES=5", SOURCE, "-o", "loops")
    with Window(recording, "--view", "code") as window:
        open_fill(window)
        assert "PAGEIN_SYSROOT" in window.wait_for_text("its build id is")
        assert not window.rows("Source lines")


def test_a_python_function_opens_its_script():
    needs_ebpf()
    Path("grow.py").write_text(
        "import mmap\n"
        "def grow_memory():\n"
        "    memory = mmap.mmap(-1, 3000 * 4096, mmap.MAP_PRIVATE)\n"
        "    memory.madvise(mmap.MADV_NOHUGEPAGE)\n"
        "    for page in range(3000):\n"
        "        memory[page * 4096] = 1\n"
        "grow_memory()\n")
    pagein("record", "--native", "--stacks", 64, "--", "/usr/bin/python3", "grow.py")
    with Window("run.pagein", "--view", "code") as window:
        window.wait_for_text("faults over the whole run")
        climb_to(window, "[zero]", "grow_memory in grow.py")
        window.press("Return")
        count, number, text = window.wait(lambda: window.cells("Source lines")[5:], "the lines")[0]
        assert (number, text.strip()) == ("6", "memory[page * 4096] = 1")
        assert 3000 <= int(count.replace(",", "")) < 3020
