"""Asks lib/symbols and other people's tools what lies at the addresses of a binary."""

import collections
import json
import os
import re

from support.programs import BUILD, pagein, require, run

Answer = collections.namedtuple("Answer", "symbol frames")
Frame = collections.namedtuple("Frame", "function source line")


def functions_of(path):
    """The addresses of each function, by its name."""
    rows = (line.split(None, 3) for line in run("nm", "-S", path).stdout.splitlines())
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTwW"}


def ours(path, addresses, **options):
    """An Answer for each linked address. Sources are given by their last part."""
    text = run(BUILD / "tests/name_frames", path, **options,
               input="".join(f"{address:x}\n" for address in addresses)).stdout
    answers = []
    for symbol, *fields in (line.split("\t") for line in text.splitlines()):
        answers.append(Answer(symbol, [
            Frame(fields[at], os.path.basename(fields[at + 1]), int(fields[at + 2]))
            for at in range(0, len(fields), 3)]))
    return answers


def llvms(path, addresses):
    """The frames that llvm-symbolizer gives for each linked address."""
    text = run(require("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={path}",
               input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [[Frame(frame["FunctionName"], os.path.basename(frame["FileName"]) * bool(frame["Line"]),
                   frame["Line"]) for frame in json.loads(line)["Symbol"]]
            for line in text.splitlines()]


def without_outer_name(frames):
    """llvm-symbolizer takes the outermost function's name from the symbol table."""
    return [*frames[:-1], frames[-1][1:]] if frames else [("", 0)]


def assert_frames_equal_llvms(path, addresses, reference=None, **options):
    """`reference` is the same build in a plainer form. Returns the deepest count of frames."""
    answers = ours(path, addresses, **options)
    for address, answer, theirs in zip(addresses, answers, llvms(reference or path, addresses),
                                       strict=True):
        assert without_outer_name(answer.frames) == without_outer_name(theirs), hex(address)
    return max(len(answer.frames) for answer in answers)


def stubs_of(path):
    """The addresses of the stubs that objdump finds in the PLT, by name."""
    return {name: int(address, 16) for address, name
            in re.findall(r"(?m)^(\w+) <(\w+@plt)>:", run("objdump", "-d", path).stdout)}


def by_function(source, *options):
    """The touches or faults of each function in a run."""
    counts = collections.Counter()
    for row in json.loads(pagein("report", source, "--by", "function", "--json", *options).stdout):
        counts[row["function"]] += sum(
            row.get(key) or 0 for key in ("touches", "minor_faults", "major_faults"))
    return counts
