import os
import signal

import pytest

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
