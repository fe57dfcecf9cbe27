"""Makes programs whose used functions and variables are scattered, and orders them."""

import json
import random
import shlex
from pathlib import Path

from support.programs import PAGE, events, pagein, require, run

SECTIONS = ["-O2", "-ffunction-sections", "-fdata-sections"]
COUNT = 120
FUNCTION_BYTES = 1000

# `./app 3 7` calls f3 and f7, each of which uses a variable of every kind.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
int call(int);
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) printf("%d\\n", call(atoi(argv[i])));
}
"""


def write_sources():
    lines = []
    for i in range(COUNT):
        lines += [f"const int constant{i}[256] = {{{i}}}; int data{i}[256] = {{{i}, 1}};",
                  f"int zero{i}[256];",
                  f"__attribute__((noinline)) int f{i}(int x) {{",
                  f'  __asm__ volatile(".fill {FUNCTION_BYTES + i % 16}, 1, 0xf8");',
                  f"  return constant{i}[x & 1] + data{i}[x & 1]++ + zero{i}[x & 1]++; }}"]
    table = ", ".join(f"f{i}" for i in range(COUNT))
    lines += [f"static int (*const table[])(int) = {{{table}}};",
              "int call(int i) { return table[i](i); }"]
    Path("many.c").write_text("\n".join(lines) + "\n")
    Path("main.c").write_text(MAIN)


def compile_objects(flags=SECTIONS, compiler="gcc"):
    write_sources()
    run(compiler, *flags, "-c", "many.c", "main.c")
    return [compiler, "main.o", "many.o"]


def scattered(seed=1, count=20):
    return random.Random(seed).sample(range(COUNT), count)


def use(linker):
    require(f"ld.{linker}")
    return f"-fuse-ld={linker}"


def record(*command, output="run.pagein", options=()):
    return pagein("record", *options, "-o", output, "--", *command).stdout


def order(linker, *sources, binary="app", link=None, output="app.order"):
    options = ["--link", link if isinstance(link, str) else shlex.join(link)] if link else []
    return json.loads(pagein("order", *(sources or ["run.pagein"]), "--binary", binary, "--linker",
                             linker, "-o", output, "--json", *options).stdout)


def section(result, name=".text"):
    return next(row for row in result["sections"] if row["section"] == name)


def notes(result):
    return {note["kind"]: note["text"] for note in result["notes"]}


def symbols(binary):
    """The names of a binary's symbols by address, as nm has them."""
    return [line.split()[-1] for line in run("nm", "-n", binary).stdout.splitlines()]


def lie_together(binary, names):
    found = symbols(binary)
    first = found.index(names[0])
    return found[first:first + len(names)] == names


def executed_pages(recording, binary):
    """By the recorder's page events, which the order does not look at for code."""
    return len({int(row["page"], 16) // PAGE for row in events(recording)
                if row["access"] == "exec" and row["mapping"] == str(Path(binary).resolve())})
