"""The README's first command, on a machine with no display."""

from support.programs import ROOT, run


def test_the_demo_prints_a_report(monkeypatch):
    for name in ["DISPLAY", "WAYLAND_DISPLAY", "VALGRIND_LIB"]:
        monkeypatch.delenv(name, raising=False)
    result = run(ROOT / "scripts/demo", "echo", "from the program", timeout=1000)
    assert result.stdout.startswith("from the program\n")
    assert "libc.so.6" in result.stdout
