"""Stripped Go programs, against Go's own reading of the same build with its symbols."""

import os
from pathlib import Path

from support.naming import functions_of, llvms, ours
from support.programs import BUILD, require, run

SOURCE = """package main
{imports}
type shelf struct{{ bytes []byte }}
//go:noinline
func (s *shelf) fill(count int) {{
    for page := 0; page < count; page++ {{
        s.bytes[page*4096] = 1
    }}
}}
func main() {{ (&shelf{{make([]byte, 300*4096)}}).fill(300); {call} }}
"""
FILL = "main.(*shelf).fill"
FILL_LINE = 7


def build_go(*options, cgo=False, **variables):
    """Builds `full`, and strips it to `app`."""
    Path("app.go").write_text(SOURCE.format(
        imports='/* int twice(int x) { return 2 * x; } */ import "C"' * cgo,
        call="C.twice(1)" * cgo))
    run(require("go"), "build", "-o", "full", *options, "app.go", timeout=600, env={
        **os.environ, "GOCACHE": str(BUILD / "go-cache"), "GOPROXY": "off", "GOFLAGS": "",
        "CGO_ENABLED": "1", **variables})
    run("strip", "full", "-o", "app")


def check_go_names():
    """Holds the table in `app` against the symbols and the DWARF of `full`."""
    functions = {name.removesuffix(".abi0"): span for name, span in functions_of("full").items()
                 if name.startswith(("main.", "runtime.m", "runtime.gc")) and span}
    assert FILL in functions and len(functions) > 100
    for end in 0, -1:
        answers = ours("app", [span[end] for span in functions.values()])
        assert [answer.symbol for answer in answers] == list(functions)
    addresses = [*functions[FILL], *functions["runtime.main"]]
    assert [answer.frames[0][1:] for answer in ours("app", addresses)] == [
        frames[0][1:] for frames in llvms("full", addresses)]
