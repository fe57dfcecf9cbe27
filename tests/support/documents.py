"""Runs to make documents of, and readers of the HTML and the Markdown that come of them."""

import dataclasses
import html.parser
import os

from support.format import PAGE, Run, pb
from support.programs import pagein, require, run
from support.sample_runs import BASE

HEAP = 1 << 32
SECOND = 10**9
FACTS = ["mappings", "faults", "minor_faults", "major_faults", "kernel_faults", "latencies",
         "frames", "populated", "page_cache", "page_sizes", "stalls", "kills"]

# Each name, and how people must see it.
HOSTILE = {name: name for name in [
    "</script><script>document.title='taken'</script>", "<img src=x onerror=alert(1)>", "<!--",
    '"><svg onload=alert(1)>', "&amp; &#35;", "a|b", "a\\|b", "`tick`", "``", "*bold* _it_ ~~x~~",
    "[x](http://example.invalid)", "![x](y)", "@name", "#12", "GH-12", ":smile:", "$x$", "1. one",
    "https://example.invalid/a", "www.example.invalid", "me@example.invalid", "{} %s", "a\\"]}
HOSTILE.update({"two\nlines\n# head": "two\\x0alines\\x0a# head",
                os.fsdecode(b"bad\xff"): "bad\\xff", "abc\u202edef": "abc\\xe2\\x80\\xaedef"})


def start_program(recording, name, pid, functions, cgroup="/", **fields):
    """Starts a process that has a page of code for each function. Returns its space."""
    space = recording.process(pid, [name], name=os.fsencode(name), cgroup=os.fsencode(cgroup),
                              **fields)
    size = len(functions) * PAGE
    file = recording.file(f"/opt/{name}", [(0, 0, size, size, "rx")], size_bytes=size)
    recording.map(space, BASE, size, "rx", file)
    recording.map(space, HEAP, 1 << 30, kind="heap")
    for index, function in enumerate(functions):
        recording.symbol(file, function, index * PAGE, PAGE)
    return space


def add_faults(recording, space, calls, pages, latency_ns=1000):
    """Faults on pages of the heap. `calls` are the indices of functions, the innermost first."""
    ips = [BASE + index * PAGE + 8 for index in calls]
    stack = recording.stack(*ips)
    for page in pages:
        recording.event("minor", space, HEAP + page * PAGE, "write", ip=ips[0], tid=space,
                        stack=stack, frame=space * 100_000 + page, latency_ns=latency_ns)


def add_stalls(recording, space):
    """The process spends half of ten seconds in compaction."""
    for _ in range(50):
        recording.time_ns += SECOND // 5
        recording.note(space, stall=pb.Stall(kind=pb.STALL_KIND_COMPACTION, tid=space,
                                             duration_ns=SECOND // 10))


def probe_run(**header):
    return Run(producer=pb.PRODUCER_EBPF, stack_depth=32, **{
        "facts": sum(1 << getattr(pb, f"FACT_{fact.upper()}") for fact in FACTS), **header})


def troubled_run(server="server", hog="hog", grow="grow", has_trouble=True, **header):
    """`server` stalls from 10 s to 20 s. At 40 s, `hog` has grown by 4 MiB and is killed."""
    recording = probe_run(**header)
    first = start_program(recording, server, 10, ["main", "serve", "parse", "log"], "/web")
    add_faults(recording, first, [2, 1, 0], range(900), 2000)
    add_faults(recording, first, [3, 1, 0], range(900, 980), 90_000)
    add_faults(recording, first, [3, 0], range(980, 1000), 90_000)
    if has_trouble:
        recording.time_ns = recording.header.start_time_ns + 10 * SECOND
        add_stalls(recording, first)
        recording.time_ns = recording.header.start_time_ns + 40 * SECOND
        second = start_program(recording, hog, 20, [grow] + [f"step{n}" for n in range(11)],
                               "/batch")
        add_faults(recording, second, range(12), range(1024))
        recording.note(second, kill=pb.Kill(cgroup=b"/batch", limit_bytes=4 << 20,
                                            resident_bytes=4 << 20))
        recording.exit(second, 9, "signal")
    return recording


def named_run(names, extra_faults=0):
    """Each name is that of a process, its file and its function. All of them stall together."""
    recording = probe_run(command=[os.fsencode(name) for name in names[:3]],
                          label=os.fsencode(names[0]), limitations=map(os.fsencode, names))
    for index, name in enumerate(names):
        space = start_program(recording, name, 100 + index, [name], f"/{name}")
        add_faults(recording, space, [0, 0], range(50 + extra_faults))
        recording.mark(space, name)
        recording.time_ns += 100 * SECOND
        add_stalls(recording, space)
    return recording


@dataclasses.dataclass
class Element:
    tag: str
    attributes: dict
    children: list

    def all(self, *tags):
        """The elements below this one, or those of them that have one of `tags`."""
        for child in self.children:
            if isinstance(child, Element):
                yield from [child] * (child.tag in tags or not tags)
                yield from child.all(*tags)

    def text(self, without=("style", "script")):
        return "".join(child if isinstance(child, str) else
                       "\0" if child.tag in without else child.text(without)
                       for child in self.children)

    def tables(self):
        """Each table as a list of rows, which map the columns' titles to the cells' texts."""
        return [[dict(zip([title.text() for title in table.all("th")],
                          [cell.text() for cell in row.all("td")], strict=True))
                 for row in list(table.all("tr"))[1:]] for table in self.all("table")]


class _Parser(html.parser.HTMLParser):
    """It insists that each element is closed in its turn, except for a table's groups of rows."""

    def __init__(self):
        super().__init__()
        self.path = [Element("", {}, [])]

    def handle_starttag(self, tag, attributes):
        self.path[-1].children.append(Element(tag, dict(attributes), []))
        if tag not in ("meta", "input", "tbody"):
            self.path.append(self.path[-1].children[-1])

    def handle_endtag(self, tag):
        assert tag == "tbody" or self.path.pop().tag == tag

    def handle_data(self, data):
        self.path[-1].children.append(data)


def parse_html(text):
    parser = _Parser()
    parser.feed(text)
    [root] = parser.path
    return root


def parse_markdown(text):
    """As GitHub's own parser reads it, with raw HTML let through so that a test would see it."""
    extensions = ["table", "autolink", "strikethrough", "tasklist", "footnotes"]
    return parse_html(run(require("cmark-gfm"), "--unsafe",
                          *(word for name in extensions for word in ("-e", name)),
                          input=text).stdout)


def document(format, *words, **options):
    """Runs a command of pagein with --format, and returns the root of what it printed."""
    text = pagein(*words, "--format", format, **options).stdout
    return (parse_html if format == "html" else parse_markdown)(text)
