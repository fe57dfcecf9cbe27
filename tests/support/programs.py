"""Finds, builds and runs the programs that the tests use."""

import csv
import functools
import io
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.abilities import lacks_package

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PAGEIN_BUILD", ROOT / "build/sanitize")).resolve()
PAGEIN = BUILD / "bin/pagein"
PAGE = 4096

_fixtures = tempfile.TemporaryDirectory(prefix="pagein-fixtures-")


def require(program):
    """The path of a program from a package. Without it a test is skipped, or in CI fails."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not path:
        lacks_package(f"{program} is not installed; run scripts/setup test")
    return path


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([os.fspath(word) if isinstance(word, os.PathLike) else str(word)
                             for word in command], capture_output=True, timeout=timeout, **options)
    if status is not None:
        assert result.returncode == status, f"{command}\n{result.stderr}"
    return result


def pagein(*arguments, **options):
    return run(PAGEIN, *arguments, **options)


def install_pagein(prefix):
    """Copies the two parts of the command under `prefix`, and returns the path to run."""
    for part in "libexec/pagein/pagein", "bin/pagein":
        Path(prefix, part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / part, Path(prefix, part))
    return Path(prefix, part).absolute()


def events(source, *options, **run_options):
    """The rows of `pagein dump --format csv`, as dictionaries."""
    text = pagein("dump", source, "--format", "csv", *options, **run_options).stdout
    return list(csv.DictReader(io.StringIO(text, newline="")))


@functools.cache
def fixture(name, *flags):
    """Compiles tests/fixtures/NAME.c, and returns the program's path."""
    program = Path(tempfile.mkdtemp(dir=_fixtures.name)) / name
    run("gcc", "-O1", "-g", "-D_GNU_SOURCE", "-pthread", "-I", ROOT / "agent/include",
        ROOT / f"tests/fixtures/{name}.c", "-o", program, *flags)
    return program


def wait_for(condition, what, timeout=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value
