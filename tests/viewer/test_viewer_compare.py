"""--compare shows what `pagein diff` finds, and a flame graph of the change."""

import json
from pathlib import Path

from support.format import PAGE, Run
from support.programs import pagein, run
from support.sample_runs import HEAP, MAIN, PARSE, fault_run, load_program, touch_run
from support.window import VIEWER, Window, display

MORE = (0xe0, 0x70, 0x1a)
FEWER = (0x3f, 0x7f, 0xd6)


def save(path, program, main_pages, parse_pages, end=True):
    recording = Run()
    space, _ = load_program(recording, program)
    stacks = [(MAIN, recording.stack(MAIN))] * main_pages
    stacks += [(PARSE, recording.stack(PARSE, MAIN))] * parse_pages
    for page, (ip, stack) in enumerate(stacks):
        recording.event("touch", space, HEAP + page * PAGE, "write", ip=ip, stack=stack)
    if parse_pages:
        recording.event("touch", space, PARSE, "exec", ip=PARSE, stack=stacks[-1][1])
    return recording.save(path, end=end)


def show_table(window, title):
    window.click_on(window.wait(lambda: [node for node in window.nodes() if node["role"]
                                         == "page tab" and title in node["name"]], title)[0])


def area_of(window, colour):
    picture = window.picture(window.find("Flame graph of the change")).convert("RGB")
    return dict(map(reversed, picture.getcolors(1 << 24))).get(colour, 0)


def test_the_tables_are_those_of_diff_and_a_renamed_program_keeps_its_stacks():
    save("a.pagein", "/old/one", 10, 0)
    save("b.pagein", "/new/<two>", 10, 40)
    diff = json.loads(pagein("diff", "a.pagein", "b.pagein", "--json").stdout)
    assert (diff["before"]["pages"], diff["after"]["pages"]) == (10, 51)

    with Window("a.pagein", "--compare", "b.pagein") as window:
        window.wait_for_text("10 before, 51 after")
        window.wait_for_text("+164 KiB (+410.00%)")
        files = [row["file"] for row in diff["files"] if row["change"] != "none"]
        window.wait(lambda: [row[4] for row in window.cells("Changed files")] == files, files)
        first, *_ = window.cells("Changed files")
        assert first[:4] == ["changed", "+160 KiB", "40.0 KiB", "200 KiB"]
        window.click_on_title("Changed files", 4)
        window.wait(lambda: [row[4] for row in window.cells("Changed files")] == sorted(files)
                    != files, "the files by name")
        for title, table, wanted in [
                ("Functions", "Changed functions",
                 [[row["change"], row["function"], row["file"]] for row in diff["functions"]]),
                ("Pages", "Changed pages",
                 [[row["change"], row["symbol"], row["file"]] for row in diff["pages"]])]:
            show_table(window, title)
            assert wanted
            window.wait(lambda: [[row[0], *row[-2:]] for row in window.cells(table)] == wanted,
                        wanted)

        x, y, _, _ = window.find("Flame graph of the change")["box"]
        window.click(x + 20, y + 35)
        window.wait_for_description("Flame graph of the change",
                                    "main in <two>\n10 first touches before, 51 after (+41)")
        window.wait(lambda: area_of(window, MORE) and not area_of(window, FEWER), "new code")
        window.click_on(window.find("Swap the runs"))
        window.wait_for_text("51 before, 10 after")
        window.wait(lambda: area_of(window, FEWER) and not area_of(window, MORE), "removed code")

        window.click_on(window.find("Stop comparing"))
        window.wait_for_description("Overview chart", "First touches: 10 in all")
        assert "Compare" not in [node["name"] for node in window.nodes()]


def test_a_run_that_cannot_be_compared_gets_the_message_of_diff():
    touch_run().save("touches.pagein")
    fault_run().save("faults.pagein")
    Path("noise.pagein").write_bytes(bytes(range(256)))
    with display() as screen:
        for other in "faults.pagein", "noise.pagein", "missing.pagein":
            wanted = pagein("diff", "touches.pagein", other, status=1).stderr.partition(": ")[2]
            said = run(VIEWER, "touches.pagein", "--compare", other, "--screenshot", "shot.png",
                       env=screen, status=1).stderr
            assert said.endswith(wanted) and said.count("\n") == 1 and other in said
    with Window("touches.pagein", "--compare", "faults.pagein") as window:
        window.wait_for_text("record both in the same way")


def test_the_menu_compares_and_a_cut_run_is_said_to_be(tmp_path):
    save("a.pagein", "/demo", 10, 0)
    save("cut.pagein", "/demo", 4, 0, end=False)
    # GIO leaks when its file dialog looks up a file's type.
    with Window("a.pagein", LSAN_OPTIONS="detect_leaks=0") as window:
        window.wait_for_text("Complete")
        window.click_on(window.find("Menu"))
        window.click_on(window.find("Compare with a recording…"))
        window.choose_file("Compare with", tmp_path / "cut.pagein")
        window.wait_for_text("10 before, 4 after")
        window.wait_for_text("cut short")
