import collections
import os
import signal

import pytest

from support.abilities import LACKS
from support.programs import BUILD

# A shell's background job, and nohup, ignore these, and every program under test would too.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def private_home(tmp_path, tmp_path_factory, monkeypatch):
    """Each test runs in a folder of its own, with a home of its own."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "VALGRIND_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("DEBUGINFOD_URLS", "")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("VALGRIND_LIB", str(BUILD / "libexec/pagein"))
    # A sanitizer's report must not pass for the product's own exit status 1.
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=86")
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=86:print_stacktrace=1")
    monkeypatch.chdir(tmp_path)


# ---- Skips ----

# tests/CMakeLists.txt tells ctest that this status means "skipped".
STATUS_ALL_SKIPPED = 77

_outcomes = collections.Counter()
_skips = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A test that skips without naming an ability that the machine lacks has failed."""
    report = (yield).get_result()
    if report.skipped and LACKS not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped without support/abilities.py: {report.longrepr}"


def pytest_runtest_logreport(report):
    if report.skipped:
        suite = report.nodeid.split("::")[0]
        _skips.append(f"{suite}: {report.longrepr[2].removeprefix('Skipped: ')}\n")
    if report.when == "call" or not report.passed:
        _outcomes[report.outcome] += 1


def pytest_sessionfinish(session):
    """Adds a line for each skipped test to $PAGEIN_SKIPS, which scripts/test prints at its end."""
    if _skips and os.environ.get("PAGEIN_SKIPS"):
        with open(os.environ["PAGEIN_SKIPS"], "a") as listing:
            listing.write("".join(_skips))
    if set(_outcomes) == {"skipped"} and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = STATUS_ALL_SKIPPED
