"""Reads the viewer's Memory tab, and holds it against `pagein memory`."""

import re

from support.format import pb
from support.residents import World, memory_of

MIB = 1 << 20


def service():
    """`app` has most at 4 s, and then gives `scratch` back. `<b>job` comes at 6 s. Each second,
    a child of `app` copies another 512 KiB, and the cgroup's bill has grown by 1 MiB."""
    world = World("samples", "stacks", "bill")
    app = world.start()
    app.fault("load", 0, 2048)
    app.fault("cache", 2048, 1024)
    child = app.fork("app")
    for second in range(1, 11):
        app.use(0, 2048)
        world.sample()
        child.fault("update", 128 * second, 128, cause="copy")
        world.run.note(bill=pb.Bill(cgroup=b"/<web>", current_bytes=(40 + second) * MIB,
                                    anonymous_bytes=30 * MIB, kernel_bytes=second * MIB))
        if second == 3:
            app.fault("scratch", 4096, 3072)
        if second == 4:
            app.free(4096, 3072)
        if second == 6:
            world.start("<b>job").fault("plugin", 0, 512)
        if second == 2:
            world.run.flush()
    return world.run


def wait_for_story(window, source, *options):
    """Waits until the tab has every sentence of the command, and returns the command's report."""
    report = memory_of(source, *options)
    assert report["summary"]

    def missing():
        shown = "\n".join(window.texts())
        return [sentence for sentence in report["summary"] if sentence not in shown]

    try:
        window.wait(lambda: not missing(), "the story")
    except AssertionError as failure:
        raise AssertionError(f"{missing()} is not in {window.texts()}") from failure
    return report


def wait_for_moment(window, other_than=None):
    """The moment that the user has chosen, as `--at` takes it."""
    def moment():
        found = re.search(r"resident at (\d+\.\d{6}) s$", "\n".join(window.texts()), re.M)
        return found and found[1] + "s" != other_than and found[1] + "s"
    return window.wait(moment, "a chosen moment")


def press_button(window, name):
    """A tab and a column's title may have the same name as one of the tab's own buttons."""
    window.click_on(window.wait(lambda: [node for node in window.nodes() if node["name"] == name
                                         and "button" in node["role"]], name)[-1])


def wait_for_owners(window, wanted):
    """`wanted` has the resident size and the name of each owner, without its callers."""
    window.wait(lambda: [(row[1], row[2].partition(" ← ")[0])
                         for row in window.cells("Owners")] == wanted, wanted)
