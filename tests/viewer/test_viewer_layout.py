"""The viewer's Layout tab: each file's wasted code, and its pages before and after ordering."""

from support.ordering import compile_objects, executed_pages, order, record, scattered, section, use
from support.programs import ROOT, run
from support.window import Window

WASTED = (0xe0, 0x70, 0x1a)


def area_of(picture, colour):
    return dict(map(reversed, picture.convert("RGB").getcolors(1 << 24))).get(colour, 0)


def test_it_shows_what_a_real_link_then_gives():
    link = [*compile_objects(), use("lld"), "-o", "app"]
    run(*link)
    record("./app", *scattered())
    measured = section(order("lld", link=link))["pages_measured"]

    with Window("run.pagein", "--view", "layout") as window:
        def settled():
            rows = [row for row in window.rows("Wasted code") if row["cells"][-1].endswith("/app")]
            return [row for row in rows if row["cells"][3] == str(before)]

        def halves():
            picture = window.picture(window.find("Layout before and after"))
            width, height = picture.size
            return [area_of(picture.crop((0, top, width, top + height // 2)), WASTED)
                    for top in (0, height // 2)]

        before = executed_pages("run.pagein", "app")
        row = window.wait(settled, "the program's row")[0]
        assert abs(int(row["cells"][4]) - measured) <= 1
        window.click_on(row)
        window.wait(lambda: (found := halves())[0] > 4 * found[1] > 0, "less waste after")


def test_it_keeps_to_the_chosen_process():
    record("sh", "-c", "/bin/true; /bin/echo; :")
    with Window("run.pagein", "--view", "layout") as window:
        def programs():
            names = {row["cells"][-1].rpartition("/")[2] for row in window.rows("Wasted code")}
            return names & {"true", "echo"}

        window.wait(lambda: programs() == {"true", "echo"}, "both programs")
        window.click_on(window.wait(lambda: [row for row in window.rows("Processes")
                                             if row["cells"][0] == "echo"], "the process")[0])
        window.wait(lambda: programs() == {"echo"}, "one program")


def test_a_run_of_faults_says_why_it_has_nothing():
    with Window(ROOT / "tests/samples/guest-swap.pagein", "--view", "layout") as window:
        window.wait_for_text("does not say which code ran")
