"""The tree that fixtures/file_user.c uses, and what a recorder must see of that."""

import os

from support.bundles import lay_out, local
from support.programs import PAGE

TREE = {
    "hop": "hop2", "data/parts": bytes(10000), "data/copied": bytes(2000), "data/log": b"old\n",
    "data/replaced": b"old\n", "data/mapped": bytes(8 * PAGE), "data/taken": b"",
    "data/behind": b"", "data/unused": b"", "data/first": b"", "swapped": "data/first",
    "far": "deep/down",
    "deep/down/beside": b"", "deep/down/from-there": b"", "deep/down/inner/unfollowed": "nowhere",
    "deep/down/inner/only-read": "../../../data/unused", "listed/file": b"x", "listed/folder": None,
    "listed/link": "file", "sh": "/bin/sh",
}

# The status, then the uses that must be among those recorded.
EXPECTED = {
    "hop": "packed follow", "hop2": "packed follow", "data": "passage search",
    "data/parts": "packed open read", "data/copied": "packed open read",
    "data/copy": "created create write", "data/log": "packed open write",
    "data/new": "created create write", "data/replaced": "created create write",
    "data/mapped": "packed open map", "data/taken": "packed stat", "data/behind": "packed stat",
    "data/first": "packed open", "brief": "created create remove",
    "briefer": "created create follow remove", "draft": "created create remove",
    "draft/file": "created create", "final": "created create", "final/file": "created open",
    "far": "packed follow", "deep": "passage search", "deep/down": "packed enter",
    "deep/down/beside": "packed stat", "deep/down/from-there": "packed stat",
    "deep/down/inner": "packed open", "deep/down/inner/unfollowed": "packed stat",
    "deep/down/inner/only-read": "packed read-link", "deep/down/inner/absent": "failed fail",
    "deep/down/script": "packed execute read", "sh": "packed follow", "listed": "packed list",
    "listed/file": "name name", "listed/folder": "name name", "listed/link": "name name",
}


def lay_out_tree():
    lay_out({**TREE, "hop2": os.path.abspath("data"),
             "deep/down/script": f"#! {os.path.abspath('sh')} -e\n:\n".encode()})
    os.chmod("deep/down/script", 0o755)


def check_known_uses(rows, recorder):
    # A link that is replaced at once may be seen with either target; what was opened is certain.
    found = {path: row for path, row in local(rows).items()
             if path not in ("swapped", "data/unused")}
    assert found.keys() == EXPECTED.keys()
    for path, row in found.items():
        status, *uses = EXPECTED[path].split()
        assert (row["status"], set(uses) - set(row["uses"])) == (status, set()), path

    def amounts(path):
        return [rows[path][key] for key in ("read_bytes", "touched_bytes", "written_bytes")]

    assert amounts("data/parts") == [100 + 100 + 30 + 10 + 7, 150 + 37 + 10, 0]
    assert amounts("data/copied") == [500, 500, 0] and amounts("data/copy") == [0, 0, 500]
    assert amounts("data/mapped") == [0, 2 * PAGE if recorder == "valgrind" else None, 0]
    assert rows["deep/down/inner/absent"]["error"] == "ENOENT"
