"""Prepares Debian's Redis, PostgreSQL and Java for a test, without installing a service."""

import os
import shutil
from pathlib import Path

from support.abilities import needs_root
from support.debian import unpacked
from support.programs import ROOT, require, run

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
REDIS_OPTIONS = ["--port", 0, "--unixsocket", "socket", "--save", ""]


def redis_server():
    """The server is the same binary as this tool, whose package starts no service."""
    os.symlink(require("redis-check-rdb"), "redis-server")
    return ["./redis-server", *REDIS_OPTIONS]


def make_postgresql(folder):
    """Puts the server and a new database `data` into a folder, and returns the programs' folder."""
    needs_root("run PostgreSQL as another user")
    require("psql")
    package = unpacked("packages/postgresql", lambda depends: depends("postgresql"))
    shutil.chown(folder, NOBODY)
    shutil.copytree(package / "usr", f"{folder}/usr", symlinks=True,
                    ignore=shutil.ignore_patterns("bitcode", "locale"))
    (tools,) = Path(folder).glob("usr/lib/postgresql/*/bin")
    run(*AS_NOBODY, tools / "initdb", "--no-sync", "--locale=C", "-U", "test", f"{folder}/data",
        cwd=folder, env={**os.environ, "TZ": "GMT"})
    return tools


def java_keeper(folder):
    """Compiles fixtures/workloads/Keeper.java into a folder, and returns the JVM's real path."""
    compiler = Path(require("javac")).resolve()
    run(compiler, "-d", folder, ROOT / "tests/fixtures/workloads/Keeper.java")
    return compiler.with_name("java")
