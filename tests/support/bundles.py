"""Records the uses of files, really or by hand, and reads `pagein footprint`."""

import io
import json
import os
import socket
import tarfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs_ebpf
from support.format import Run, enum, pb
from support.programs import PAGEIN, pagein, require, run

RECORDERS = {"valgrind": [], "ebpf": ["--native"], "ptrace": ["--files"]}
every_recorder = pytest.mark.parametrize("recorder", RECORDERS)


def recording_words(recorder, output="run.pagein"):
    if recorder == "ebpf":
        needs_ebpf()
    return [PAGEIN, "record", *RECORDERS[recorder], "-o", output, "--"]


def record(recorder, *command, output="run.pagein", **options):
    return run(*recording_words(recorder, output), *command, **options)


def footprint(*arguments, **options):
    """The rows by path; those within the working directory, by their relative path."""
    rows = json.loads(pagein("footprint", *arguments, "--json", **options).stdout)
    return {row["path"].removeprefix(os.getcwd() + "/"): row for row in rows}


def local(rows):
    return {path: row for path, row in rows.items() if not path.startswith("/")}


def statuses(*arguments, **options):
    return {path: row["status"] for path, row in local(footprint(*arguments, **options)).items()}


def within(bundle, path=""):
    return Path(f"{bundle}{os.getcwd()}", path)


def image_parts(path):
    """An image's configuration, and its layer as an open archive."""
    with tarfile.open(path) as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        layer = io.BytesIO(image.extractfile(*manifest["Layers"]).read())
        config = json.load(image.extractfile(manifest["Config"]))["config"]
    return config, tarfile.open(fileobj=layer)


def lay_out(tree, root="."):
    """A value is a file's bytes, a link's target as a string, or None for a folder."""
    for name, content in tree.items():
        path = Path(root, os.fsdecode(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir(exist_ok=True)
        elif isinstance(content, str):
            path.symlink_to(content)
        else:
            path.write_bytes(content)


def needs_bubblewrap(bwrap):
    result = run(bwrap, "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true",
                 status=None)
    if result.returncode != 0:
        lacks(f"the right to make namespaces ({result.stderr.strip()})")
    return bwrap


def check(*arguments, status):
    needs_bubblewrap(require("bwrap"))
    return json.loads(pagein("footprint", "run.pagein", "--json", *arguments, status=status).stdout)


class Uses(Run):
    """A run of one process on this host, whose file notes are written by hand."""

    def __init__(self, **header):
        super().__init__(**{"host": socket.gethostname().encode(), "file_uses": True,
                            "directory": os.getcwdb(), "command": [b"demo"], **header})
        self.space = self.process()

    def use(self, path, use="open", **fields):
        """Unless the path is given as bytes, it is made absolute and described as it is now."""
        if not isinstance(path, bytes):
            path = os.fsencode(Path(path).absolute())
            status = os.lstat(path)
            fields = {"mode": status.st_mode, "size_bytes": status.st_size,
                      "modified_ns": status.st_mtime_ns,
                      "target": os.readlink(path) if os.path.islink(path) else b"", **fields}
        self.note(self.space, file_use=pb.FileUse(path=path, use=enum("USE", use), **fields))
        return self

    def use_tree(self, top):
        for path in sorted(Path(top).rglob("*")):
            self.use(path)
        return self.use(top)
