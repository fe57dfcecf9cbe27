"""The usual ways of building and shipping debug information, for one small program."""

import os
import random
import re
import shutil
from pathlib import Path

from support.naming import assert_frames_equal_llvms, functions_of, ours
from support.programs import ROOT, require, run

SOURCES = [ROOT / "tests/fixtures/inlines.c", ROOT / "tests/fixtures/inlines_main.c"]


def build(command, *flags):
    """Builds `app` here, from objects, so that each has its own .dwo file if it has any."""
    compiler, *words = command.split()
    for word in words:
        if word.startswith("-fuse-ld="):
            require("ld." + word.split("=")[1])
    language = ["-x", "c++"] if "++" in compiler else []
    run(require(compiler), "-O2", "-g", *words, *flags, "-c", *language, *SOURCES)
    run(compiler, "-O2", "-g", *words, *flags, *(source.stem + ".o" for source in SOURCES),
        "-o", "app")


def split_off(debug_file, link=True):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "app", debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, "app")


def by_build_id():
    number = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    return f".build-id/{number[:2]}/{number[2:]}.debug"


def compress(method):
    run("objcopy", f"--compress-debug-sections={method}", "app")


def pack(tool):
    run(require(tool), "-e", "app", "-o", "app.dwp")
    for path in Path().glob("*.dwo"):
        path.unlink()


def share_with_dwz(name):
    shutil.copy("app", "twin")
    Path("debug/.dwz").mkdir(parents=True)
    run(require("dwz"), "-m", "debug/.dwz/common", "-M", name, "app", "twin")


def as_a_package():
    share_with_dwz("/.dwz/common")
    compress("zlib")
    split_off("debug/" + by_build_id(), link=False)


SHIPPING = {
    "whole": lambda: None,
    "zlib": lambda: compress("zlib"),
    "zlib-gnu": lambda: compress("zlib-gnu"),
    "zstd": lambda: compress("zstd"),
    "link": lambda: split_off("app.debug"),
    "link-in-folder": lambda: split_off(".debug/app.dbg"),
    "build-id": lambda: split_off("debug/" + by_build_id(), link=False),
    "dwz": lambda: share_with_dwz("debug/.dwz/common"),
    "package": as_a_package,
    "dwp": lambda: pack("dwp"),
    "llvm-dwp": lambda: pack("llvm-dwp"),
    "moved": lambda: None,
}


def check_build(command, shipping):
    """Each byte of the program's own code has the symbol of nm, and the frames of llvm."""
    build(command, *[f"-fdebug-prefix-map={Path.cwd()}=/nowhere"] * (shipping == "moved"))
    Path("plain").mkdir()
    if "-gsplit-dwarf" in command:
        # The same code with its DWARF in one piece, since llvm 14 misreads some of gcc's.
        os.chdir("plain")
        build(command.replace("-gsplit-dwarf", ""))
        os.chdir("..")
    else:
        shutil.copy("app", "plain")
    functions = {name: span for name, span in functions_of("plain/app").items()
                 if re.search("fill_pages|fill_more|^main", name)}
    SHIPPING[shipping]()
    addresses = [address for span in functions.values() for address in span]
    environment = {**os.environ, "PAGEIN_DEBUG_DIRS": "debug"}
    assert assert_frames_equal_llvms("app", addresses, "plain/app", env=environment) >= 3
    if shipping not in ("build-id", "package"):
        assert [answer.symbol for answer in ours("app", addresses)] == [
            name for name, span in functions.items() for _ in span]


def damaged(path, section, count):
    """Yields `count` times, each time with other bytes changed near the start of a section."""
    whole = Path(path).read_bytes()
    row = re.search(rf"{section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    offset, size = int(row[1], 16), int(row[2], 16)
    generator = random.Random(1)
    for _ in range(count):
        content = bytearray(whole)
        for _ in range(3):
            content[offset + generator.randrange(min(size, 200))] = generator.choice(
                [0, 0xff, generator.randrange(256)])
        Path(path).write_bytes(content)
        yield
