"""Bundles keep extended attributes, ACLs and holes; GNU tar and umoci are the oracles."""

import os
import random
import struct
from pathlib import Path

import pytest

from support.abilities import lacks
from support.bundles import Uses, image_parts, lay_out, within
from support.programs import PAGEIN, pagein, require, run

NET_RAW = struct.pack("<5I", 0x02000000, 1 << 13, 0, 0, 0)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        lacks(f"a way to set {name} in the temporary folder ({error.strerror})")


def acl(*rules):
    """The kernel's form of an ACL. A rule is a tag, permissions, and for a named user an id."""
    return struct.pack("<I", 2) + b"".join(
        struct.pack("<HHi", tag, permissions, *(user or [-1])) for tag, permissions, *user in rules)


def describe(top):
    return {str(path.relative_to(top)): (path.stat().st_mode,
                                         {name: os.getxattr(path, name)
                                          for name in os.listxattr(path)
                                          if name != "security.selinux"})
            for path in Path(top).rglob("*")}


def unpack_each_form():
    """Yields where each form of the bundle has the folder `tree`."""
    pagein("footprint", "run.pagein", "--dir", "out", "--tar", "a.tar", "--oci", "a.oci")
    yield within("out", "tree")
    lay_out({"untarred": None, "layout": None})
    assert run("tar", "--xattrs", "--xattrs-include=*", "--acls", "-xpf", "a.tar",
               "-C", "untarred").stderr == ""
    yield within("untarred", "tree")
    run("tar", "-xf", "a.oci", "-C", "layout")
    run(require("umoci"), "unpack", *(["--rootless"] if os.getuid() else []),
        "--image", "layout:latest", "unpacked")
    yield within("unpacked/rootfs", "tree")


def test_each_form_keeps_attributes_and_acls():
    lay_out({"file": b"x", "read-only": b"x", "shared": b"x", "folder/plain": b"x"}, "tree")
    os.link("tree/file", "tree/linked")
    set_attribute("tree/file", "user.bytes", bytes(range(256)))
    set_attribute("tree/read-only", "user.a", b"1")
    os.chmod("tree/read-only", 0o444)
    set_attribute("tree/folder", "user.b", b"2")
    rules = acl((1, 6), (2, 6, os.getuid()), (4, 0), (16, 6), (32, 0))
    set_attribute("tree/shared", "system.posix_acl_access", rules)
    set_attribute("tree/folder", "system.posix_acl_default", rules)
    Uses().use_tree("tree").save("run.pagein")
    for top in unpack_each_form():
        assert describe(top) == describe("tree"), top


def test_each_form_keeps_a_capability_and_lends_it_to_no_copy():
    lay_out({"capable": b"x", "copy": b"x", "alike": b"x"}, "tree")
    os.link("tree/capable", "tree/linked")
    sample = Uses()
    for path in Path("tree").iterdir():
        os.utime(path, (1, 1))
        sample.use(path, "execute")
    sample.save("run.pagein")
    set_attribute("tree/capable", "security.capability", NET_RAW)
    for top in unpack_each_form():
        assert describe(top) == describe("tree"), top

    said = run("setpriv", "--bounding-set=-setfcap", "--inh-caps=-setfcap", PAGEIN, "footprint",
               "run.pagein", "--dir", "weaker").stderr
    assert "/capable lacks its capabilities" in said and "/copy" not in said


def test_attributes_that_are_private_or_the_hosts_are_left_out():
    lay_out({"file": b"x"})
    for name, value in {"user.xdg.origin.url": b"https://example.org/?made-up", "user.kept": b"",
                        "user.password": b"made-up", "user.overlay.opaque": b"y"}.items():
        set_attribute("file", name, value)
    Uses().use("file").save("run.pagein")
    said = pagein("footprint", "run.pagein", "--dir", "out").stderr
    assert describe(within("out"))["file"][1] == {"user.kept": b""}
    assert "user.xdg.origin.url, which may be private" in said and "user.password" in said


@pytest.mark.parametrize("seed", range(2))
def test_holes_take_no_room(seed):
    chance, size = random.Random(seed), 6 << 20
    starts = {"hollow": [], "head": [0], "tail": [size - 5000],
              "many": [chance.randrange(size - 5000) for _ in range(9)]}
    lay_out({"tree/z after": b"x", "untarred": None})
    for name, offsets in starts.items():
        with open(f"tree/{name}", "wb") as file:
            file.truncate(size)
            for offset in offsets:
                os.pwrite(file.fileno(), chance.randbytes(5000), offset)
    if os.stat("tree/hollow").st_blocks:
        lacks("sparse files in the temporary folder")
    Uses().use_tree("tree").save("run.pagein")
    pagein("footprint", "run.pagein", "--dir", "out", "--tar", "a.tar", "--oci", "a.oci")
    run("tar", "-xf", "a.tar", "-C", "untarred")
    assert os.path.getsize("a.tar") < 1 << 20
    layer = image_parts("a.oci")[1]
    for path in Path("tree").iterdir():
        assert layer.extractfile(str(path.absolute())[1:]).read() == path.read_bytes()
        for copy in within("out", path), within("untarred", path):
            assert copy.read_bytes() == path.read_bytes() and copy.stat().st_blocks < 1000
