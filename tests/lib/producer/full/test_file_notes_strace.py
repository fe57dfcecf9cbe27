"""File notes beside what strace sees."""

import os
import re
from pathlib import Path

from support.bundles import every_recorder, footprint, record
from support.programs import require, run


@every_recorder
def test_it_has_all_that_strace_sees_and_no_other_content(recorder, monkeypatch):
    monkeypatch.setenv("PWD", os.getcwd())
    Path("words").write_text("b\na\n")
    command = ["sh", "-c", "sort words | grep -c . && ls /usr/share/doc >/dev/null; date -d @0"]
    run(require("strace"), "-f", "-ff", "-o", "trace", "-e", "trace=%file", *command)
    seen = set()
    for line in "".join(path.read_text() for path in Path().glob("trace.*")).splitlines():
        call = re.match(r'\w+\((?:AT_FDCWD, )?"([^"]+)".* = \d', line)
        if call and not re.match("/(proc|sys|dev)(/|$)", call[1]):
            seen.add(os.path.realpath(call[1]))
    record(recorder, *command)
    rows = footprint("run.pagein")
    assert len(seen) > 10 and seen <= {row["path"] for row in rows.values()}
    unseen = [row for row in rows.values() if row["type"] == "file" and row["path"] not in seen]
    assert [row["uses"][0] for row in unseen] == ["interpret"]
